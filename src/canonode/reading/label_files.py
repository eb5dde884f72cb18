"""The label column of a table or a graph, joined by id to nodes that are already known."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.graph.node_columns import NodeColumns, take_cells
from canonode.graph.record import Graph
from canonode.reading.formats.recognition import load
from canonode.reading.graph_reader import read_inputs
from canonode.reading.label_values import label_values
from canonode.reading.network import Network
from canonode.reading.node_tables import Joined, join
from canonode.store.contents import Contents
from canonode.store.stored_graph import is_store, open_store
from canonode.tables.cells import column_of
from canonode.tables.options import ColumnKey, Options, option
from canonode.tables.table import Sheet, Table, find_column, folded
from canonode.wording import counted, listed

_DIALECT = ("header", "delimiter", "encoding", "decimal", "sheet")


class JoinedLabels(NamedTuple):
    """A label for each id, and how they were found.

    Attributes:
        values: Integers, floats or text, with null for a node without a label.
        name: The column's header.
        n_matched: How many of the table's `n_rows` belong to one of the ids.
        source: A line that says how the input was understood.
        notes: What reading dropped, merged or assumed.
    """

    values: pa.Array
    name: str
    n_rows: int
    n_matched: int
    source: str
    notes: tuple[str, ...]


def join_labels(
    source: Any,
    column: ColumnKey | None,
    ids: NDArray[Any],
    sides: NDArray[Any] | None = None,
    *,
    node_id: ColumnKey | None = None,
    **dialect: Any,
) -> JoinedLabels:
    """Join a label column to the ids, as `read_graph` joins a node table.

    `source` is a node table as a path or an object, a dict from id to label, a graph file, a store or a
    `Graph`. `column` may be None for a graph's own labels, and for a table of only ids and labels. `dialect`
    is `read_graph`'s header, delimiter, encoding, decimal and sheet.
    """
    for name in dialect.keys() - set(_DIALECT):
        raise InputError(f"There is no option {name!r} for labels. Use node_id, {', '.join(_DIALECT)}.")
    network = network_of_ids(ids, sides)

    def open_input(given: Any, options: Options, _name: str, as_edges: bool) -> Network | Table | Sheet:
        return network if as_edges else _open(source, column, options)

    arguments = {"edges": None, "nodes": "labels", "label": column, "node_id": node_id, **dialect}
    [(table, options)] = read_inputs(arguments, open_input)[1]
    position = _label_position(table, column, sides is not None)
    part = Joined(table, label=position, ignored=set(range(len(table.names))))
    rows = table_rows(part, network, options, f"name the id column with {option('node_id')}")
    matched, notes = np.flatnonzero(part.nodes < len(ids)), list(table.notes)
    if n_lost := table.n_rows - len(matched):
        examples = listed(network.ids[len(ids) :][:3].to_pylist())
        notes.append(f"{table.origin}: left out {counted(n_lost, 'row')} of unknown ids, such as {examples}.")
    cells = take_cells(table.columns[position], rows)
    values, value_notes = label_values(cells, table.origin, table.decimals.get(position))
    roles = ", ".join([*part.roles, f"label {table.title(position)}"])
    described = f"{table.origin}: {table.description}; {counted(table.n_rows, 'row')}; {roles}"
    return JoinedLabels(
        values, table.names[position], table.n_rows, len(matched), described, (*notes, *value_notes)
    )


def table_rows(part: Joined, network: Network, options: Options, remedy: str) -> NDArray[np.int64]:
    """The table's row for each of the network's nodes, or -1. The table's other ids are put after those."""
    n_known, examples = len(network.ids), network.ids[:4].to_pylist()
    try:
        join(part, network, options)
    except InputError as error:
        if not len(part.nodes) or part.nodes.min() < n_known:
            raise
        raise InputError(
            f"No id in {part.table.origin} matches a node. The nodes have {listed(examples)}; the table "
            f"({part.roles[0]}) has {listed(network.ids[n_known:][:4].to_pylist())}. Spell the ids alike, "
            f"or {remedy}."
        ) from error
    return inverse_rows(part.nodes, n_known)


def inverse_rows(nodes: NDArray[np.int64], n_nodes: int) -> NDArray[np.int64]:
    """From the node of each table row, the table row of each node, or -1."""
    matched = np.flatnonzero((nodes >= 0) & (nodes < n_nodes))
    rows = np.full(n_nodes, -1)
    rows[nodes[matched]] = matched
    return rows


def network_of_ids(ids: NDArray[Any], sides: NDArray[Any] | None) -> Network:
    no_edges = np.zeros(0, np.int64)
    network = Network(
        origin="the nodes", description="", ids=pa.array(ids), sources=no_edges, targets=no_edges
    )
    if sides is None:
        return network
    encoded = pc.utf8_lower(pa.array(sides, pa.large_string())).dictionary_encode()
    names = encoded.dictionary.to_pylist()
    if len(names) > 2:
        raise InputError(f"The nodes are on the sides {listed(names)}. A bipartite graph has two.")
    network.end_names = (names[0], names[1] if len(names) > 1 else "other")
    network.sides = encoded.indices.to_numpy().astype(np.int8)
    return network


def _label_position(table: Table, column: ColumnKey | None, has_sides: bool) -> int:
    if table.id_column is not None and table.description == "graph":
        return len(table.names) - 1
    if column is not None:
        return find_column(table, column, "label")
    positions = [at for at, name in enumerate(table.names) if not (has_sides and folded(name) == "side")]
    if not 1 <= len(positions) <= 2:
        raise InputError(
            f"{table.origin} has the columns {listed(table.names, 12)}. Name the one that holds the labels "
            f"with {option('label')}."
        )
    return positions[0] if folded(table.names[positions[-1]]) == "id" else positions[-1]


def _open(source: Any, column: ColumnKey | None, options: Options) -> Table | Sheet:
    if isinstance(source, Mapping) and all(cell is None or np.isscalar(cell) for cell in source.values()):
        source = pa.table({"id": column_of(source.keys()), "label": column_of(source.values())})
    if isinstance(source, Graph):
        graph = Contents.of(source)
        keys = {"id": graph.ids} | ({} if graph.sides is None else {"side": graph.sides})
        return _graph_table("the graph", keys, column, graph.columns, graph.labels, graph.classes)
    if is_store(source):
        store = open_store(source)
        keys = store.keys(slice(None))
        return _graph_table(os.fspath(source), keys, column, store.columns, store.labels, store.classes)
    loaded = load(source, options, "the label table", False)
    if not isinstance(loaded, Network):
        return loaded
    own = loaded.attributes
    columns = None if own is None else NodeColumns.of(pa.table(own.columns, names=own.names))
    return _graph_table(loaded.origin, {"id": loaded.ids}, column, columns, *(loaded.labels or (None, None)))


def _graph_table(
    origin: str,
    keys: dict[str, pa.Array],
    column: ColumnKey | None,
    columns: NodeColumns | None,
    numbers: NDArray[np.int64] | None,
    classes: NDArray[Any] | None,
) -> Table:
    """The ids, and last the node column of that name, or else the graph's labels, which have no name."""
    names = [] if columns is None else columns.schema.names
    found = [
        at for at, name in enumerate(names) if column is not None and folded(name) == folded(str(column))
    ]
    notes = []
    if columns is not None and found:
        one = replace(
            columns, schema=pa.schema([columns.schema[found[0]]]), places=[columns.places[found[0]]]
        )
        name, cells = names[found[0]], one.take(slice(None)).column(0)
    elif numbers is not None:
        known = pa.array(np.arange(numbers.max() + 1) if classes is None else classes)
        name, cells = "label", pa.chunked_array([known.take(pa.array(numbers, mask=numbers < 0))])
        if column is not None and folded(str(column)) not in ("label", "labels"):
            notes.append(f"{origin} has no node column {column!r}; took the labels that it holds.")
    else:
        raise InputError(
            f"{origin} holds no labels. Its node columns are: {listed(names, 12) or 'none'}. Name one with "
            f"{option('label')}, or give the table that holds the labels."
        )
    return Table(
        origin=origin,
        description="graph",
        names=[*keys, name],
        columns=[*(pa.chunked_array([key]) for key in keys.values()), cells],
        id_column=0,
        notes=notes,
    )
