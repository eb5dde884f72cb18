"""The label column of a table or a graph, joined by id to nodes that are already known."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.graph.node_columns import NodeColumns, take_cells
from canonode.graph.record import ArrowNodes, Graph, arrow_nodes, gaps_of, key_columns
from canonode.reading.database.catalogue import is_database
from canonode.reading.formats.recognition import load
from canonode.reading.graph_reader import input_options, read_database
from canonode.reading.labels import label_values
from canonode.reading.node_tables import Joined, settle_nodes, table_rows
from canonode.reading.parsed_graph import ParsedGraph
from canonode.store.stored_graph import is_store, open_store
from canonode.tables.cells import column_of
from canonode.tables.options import ColumnKey, Options, option
from canonode.tables.table import Sheet, Table, find_column, folded
from canonode.wording import counted, listed

_DIALECT = ("header", "delimiter", "encoding", "decimal", "sheet", "gaps")


class JoinedLabels(NamedTuple):
    """A label for each id, and how they were found.

    Attributes:
        values: Integers, floats or text, with null for a node without a label.
        name: The column's header.
        source: A line that says how the input was understood.
        notes: What reading dropped, merged or assumed.
    """

    values: pa.Array
    name: str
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
    is `read_graph`'s header, delimiter, encoding, decimal, sheet and gaps.
    """
    for name in dialect.keys() - set(_DIALECT):
        raise InputError(f"There is no option {name!r} for labels. Use node_id, {', '.join(_DIALECT)}.")
    options = input_options({"nodes": "labels", "label": column, "node_id": node_id, **dialect})[1][-1]
    table = settle_nodes(_open(source, column, options), options, pa.array(ids))
    position = _label_position(table, column, sides is not None)
    part = Joined(table, label=position, ignored=set(range(len(table.names))))
    rows = table_rows(part, ids, sides, options, f"name the id column with {option('node_id')}")
    notes = list(table.notes)
    if n_lost := int((part.nodes >= len(ids)).sum()):
        examples = listed(part.ids.filter(part.nodes >= len(ids)).unique()[:3].to_pylist())
        notes.append(f"{table.origin}: left out {counted(n_lost, 'row')} of unknown ids, such as {examples}.")
    cells = take_cells(table.columns[position], rows)
    values, value_notes = label_values(
        cells, table.origin, table.decimals.get(position), options.gaps or table.gaps
    )
    roles = ", ".join([*part.roles, f"label {table.title(position)}"])
    described = f"{table.origin}: {table.description}; {counted(table.n_rows, 'row')}; {roles}"
    return JoinedLabels(values, table.names[position], described, (*notes, *value_notes))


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
    has_frames = isinstance(source, Mapping) and any(hasattr(one, "columns") for one in source.values())
    if has_frames or is_database(source):
        name = None if column is None else str(column)
        graph = read_database(source, label=name, gaps=options.gaps)
        table = _graph_table("the database", arrow_nodes(graph), None)
        return replace(table, names=[*table.names[:-1], name or table.names[-1]])
    if isinstance(source, Mapping) and all(cell is None or np.isscalar(cell) for cell in source.values()):
        source = pa.table({"id": column_of(source.keys()), "label": column_of(source.values())})
    if isinstance(source, Graph):
        return _graph_table("the graph", arrow_nodes(source), column)
    if is_store(source):
        return _graph_table(os.fspath(source), open_store(source), column)
    loaded = load(source, options, "the label table", False)
    if not isinstance(loaded, ParsedGraph):
        return loaded
    if (own := loaded.attributes) is not None:
        loaded.update_nodes(columns=NodeColumns.of(pa.table(own.columns, names=own.names)))
    return _graph_table(loaded.origin, loaded.nodes, column)


def _graph_table(origin: str, nodes: ArrowNodes, column: ColumnKey | None) -> Table:
    """The ids, and last the node column of that name, or else the graph's labels, which have no name."""
    keys, columns, numbers, classes = key_columns(nodes), nodes.columns, nodes.labels, nodes.classes
    names = [] if columns is None else columns.schema.names
    wanted, notes = None if column is None else folded(str(column)), []
    if columns is not None and wanted is not None and wanted in map(folded, names):
        at = list(map(folded, names)).index(wanted)
        one = replace(columns, schema=pa.schema([columns.schema[at]]), places=[columns.places[at]])
        name, cells = names[at], one.take(slice(None)).column(0)
    elif numbers is not None:
        known = pa.array(np.arange(numbers.max() + 1) if classes is None else classes)
        name, cells = "label", pa.chunked_array([known.take(pa.array(numbers, mask=numbers < 0))])
        if wanted not in (None, "label", "labels"):
            notes.append(f"{origin} has no node column {column!r}; took the labels that it holds.")
    else:
        raise InputError(
            f"{origin} holds no labels. Its node columns are: {listed(names, 12) or 'none'}. Name one with "
            f"{option('label')}, or give the table that holds the labels."
        )
    return Table(
        origin=origin,
        description="graph",
        names=[*keys.column_names, name],
        columns=[*keys.columns, cells],
        id_column=0,
        gaps=gaps_of(nodes),
        notes=notes,
    )
