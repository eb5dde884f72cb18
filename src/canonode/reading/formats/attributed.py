"""Graphs that list their nodes and edges with attributes: GraphML, node-link JSON and NetworkX."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from canonode.errors import InputError
from canonode.graph.edges import Edges
from canonode.graph.record import Nodes
from canonode.reading.edge_details import with_details
from canonode.reading.edge_table import end_column
from canonode.reading.parsed_graph import ParsedGraph, ignored_columns
from canonode.reading.weights import read_weights
from canonode.tables.cells import is_text
from canonode.tables.ids import as_keys
from canonode.tables.options import Options, option
from canonode.tables.table import Table
from canonode.wording import counted, shown


def parse_lists(nodes: Table, edges: Table, options: Options, directed: bool | None) -> ParsedGraph:
    """The first column of `nodes` holds the ids, and the first two of `edges` hold the ends."""
    if options.directed and directed is False:
        raise InputError(
            f"{nodes.origin} is an undirected graph, so which end of an edge comes first means nothing. Drop "
            f"{option('directed', True)}, or build or save it as a directed graph."
        )
    ids = end_column(nodes, 0).combine_chunks()
    keys = as_keys(ids)
    first_uses = pc.index_in(keys, keys).to_numpy()
    if len(repeats := np.flatnonzero(first_uses != np.arange(len(keys)))):
        row = int(repeats[0])
        raise InputError(
            f"{nodes.at(row)}: the id {shown(ids[row].as_py())} is also that of "
            f"{nodes.place(int(first_uses[row]))}. Give each node an id of its own."
        )
    ends = pa.concat_arrays([as_keys(end_column(edges, position)) for position in (0, 1)])
    undeclared = ends.filter(pc.invert(pc.is_in(ends, keys))).unique()
    rows = np.arange(len(ids) + len(undeclared))
    padding = pa.array(rows, mask=rows >= len(ids))
    if len(undeclared):
        ids = keys = pa.concat_arrays([keys, undeclared])
        edges.notes.append(f"{edges.origin}: added {counted(len(undeclared), 'node')} that only edges name.")
    sources, targets = np.split(pc.index_in(ends, keys).to_numpy(), 2)
    if directed is False:
        # Parallel edges then add up, whichever way round each is listed.
        sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)
    weights = read_weights(edges, (0, 1), options, gaps_allowed=True)
    parsed = ParsedGraph(
        origin=nodes.origin,
        description=(
            f"{nodes.description}; {counted(len(ids), 'node')}, {counted(edges.n_rows, 'edge')}; "
            f"{weights.description}"
        ),
        nodes=Nodes(ids=as_keys(ids) if is_text(ids) else ids, notes=tuple(edges.notes)),
        edges=Edges(sources, targets, weights.values),
        directed=directed,
        attributes=replace(
            nodes, names=nodes.names[1:], columns=[cells.take(padding) for cells in nodes.columns[1:]]
        ),
        ignored=ignored_columns(edges, options),
    )
    return with_details(parsed, edges, (0, 1), options)
