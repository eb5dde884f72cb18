"""Graphs that list their nodes and edges with attributes, from GraphML to NetworkX's objects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from canonode.errors import InputError
from canonode.files.limits import MAX_COLUMNS, check_count
from canonode.graph.edges import Edges
from canonode.graph.record import Nodes
from canonode.reading.edge_details import with_details
from canonode.reading.edge_table import end_column
from canonode.reading.parsed_graph import ParsedGraph, ignored_columns
from canonode.reading.weights import read_weights
from canonode.tables.cells import column_of, columns_of, is_text
from canonode.tables.ids import as_keys
from canonode.tables.options import Options, option
from canonode.tables.table import Table, columns_named, find_column, folded
from canonode.wording import counted, listed, shown


class Element(NamedTuple):
    """A node with its id, or an edge with its two ends."""

    line: int
    ids: tuple[Any, ...]
    data: dict[str, Any]
    is_directed: bool = False


def parse_elements(
    origin: str,
    description: str,
    nodes: list[Element],
    edges: list[Element],
    options: Options,
    declared: Mapping[str, Mapping[str, Any]] | None = None,
    **rules: Sequence[str],
) -> ParsedGraph:
    """`declared` has the defaults of "node" and "edge", and the `rules` are those of `parse_lists`."""

    def table(tag: str, rows: list[Element], id_names: list[str]) -> Table:
        defaults = (declared or {}).get(tag, {})
        check_count(origin, len(defaults), MAX_COLUMNS, "keys")
        given = {name: value for name, value in defaults.items() if value is not None}
        found = columns_of(origin, [given | row.data if given else row.data for row in rows])
        order = [name for name in {**defaults, **found} if name in found]
        ids = [column_of(row.ids[i] for row in rows) for i in range(len(id_names))]
        return Table(
            origin=origin,
            description=description,
            names=[*id_names, *order],
            columns=[*ids, *map(found.get, order)],
            place=lambda i: f"line {rows[i].line}",
        )

    # Among directed edges, one without a direction leads both ways.
    if directed := any(edge.is_directed for edge in edges):
        edges += [edge._replace(ids=edge.ids[::-1]) for edge in edges if not edge.is_directed]
    listing, links = table("node", nodes, ["<node id>"]), table("edge", edges, ["<source>", "<target>"])
    return parse_lists(listing, links, options, directed if edges else None, **rules)


def parse_lists(
    nodes: Table,
    edges: Table,
    options: Options,
    directed: bool | None,
    names: Sequence[str] = (),
    drawing: Sequence[str] = (),
) -> ParsedGraph:
    """The first column of `nodes` holds the ids, and the first two of `edges` hold the ends.

    The first attribute of `names` that tells the nodes apart takes the place of those ids. Those of
    `drawing` make no features.
    """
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
    attributes = replace(nodes, names=nodes.names[1:], columns=[c.take(padding) for c in nodes.columns[1:]])
    if (position := _naming_column(attributes, options, names, edges.notes)) is not None:
        ids = attributes.columns.pop(position).combine_chunks()
        nodes.description += f", ids from {attributes.names.pop(position)!r}"
    asked = list(map(folded, options.headers))
    if drawn := [n for n in attributes.names if n.split(".")[0] in drawing and folded(n) not in asked]:
        remedy = f"To use one as a feature, give it a role with {option('roles')}"
        edges.notes.append(f"{nodes.origin}: left out {listed(drawn, 8)}, which are for drawing. {remedy}.")
    parsed = ParsedGraph(
        origin=nodes.origin,
        description=(
            f"{nodes.description}; {counted(len(ids), 'node')}, {counted(edges.n_rows, 'edge')}; "
            f"{weights.description}"
        ),
        nodes=Nodes(ids=as_keys(ids) if is_text(ids) else ids, notes=tuple(edges.notes)),
        edges=Edges(sources, targets, weights.values),
        directed=directed,
        attributes=attributes,
        drawing=drawn,
        ignored=ignored_columns(edges, options),
    )
    return with_details(parsed, edges, (0, 1), options)


def _naming_column(table: Table, options: Options, names: Sequence[str], notes: list[str]) -> int | None:
    """The node attribute to take the ids from. None keeps the graph's own, which "id" asks for."""
    asked = options.own_id
    if asked == "id" and not columns_named([table], asked):
        return None
    is_strict = asked is not None and not options.has_node_tables and "own_id" not in options.remembered
    wanted = [asked, *(name for name in names if name != options.label)]
    for name in wanted if is_strict else (name for name in wanted if name and columns_named([table], name)):
        cells = table.columns[position := find_column(table, str(name), "node_id")]
        if not pa.types.is_nested(cells.type) and pc.count_distinct(as_keys(cells)).as_py() == len(cells):
            return position
        problem = f"{table.origin}: {name!r} is blank or repeated for some nodes, so it cannot be their id."
        if is_strict:
            raise InputError(f"{problem} Correct it, or drop {option('node_id')}.")
        notes.append(problem)
    return None
