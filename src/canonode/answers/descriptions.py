"""What stands for a node in an answer: its id, its side, and the columns that a user asks to see."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.answers.answer_tables import OWN_NAMES, NamedColumn
from canonode.answers.given_vectors import rows_in
from canonode.errors import InputError
from canonode.graph.node_columns import take_cells
from canonode.graph.record import Graph
from canonode.reading.database.catalogue import is_database
from canonode.reading.graph_reader import load_nodes, node_inputs, read_database
from canonode.reading.node_tables import Joined, inverse_rows, settle_nodes, table_rows
from canonode.tables.ids import as_keys
from canonode.tables.options import ColumnKey, Options, option
from canonode.tables.table import Table, find_columns, unique_names
from canonode.vectors.vector_files import Vectors

Shown: TypeAlias = ColumnKey | Sequence[ColumnKey] | None


@dataclass(frozen=True)
class Descriptions:
    """Columns with a row for each vector. The first is the id."""

    columns: list[NamedColumn]

    @classmethod
    def of(cls, given: Vectors, graph: Graph | None, nodes: Any, show: Shown) -> Descriptions:
        keys = {"id": given.ids} | ({} if given.sides is None else {"side": given.sides})
        wanted = [] if show is None else [show] if isinstance(show, str | int) else list(show)
        if nodes is not None and not wanted:
            raise InputError(f"A node table is given, but no column of it. Name one with {option('show')}.")
        if len(sources := node_inputs({"nodes": nodes})) == 1 and is_database(sources[0]):
            graph, nodes = read_database(sources[0]), None
        shown = _from_graph(given, graph, wanted) if nodes is None else _from_tables(given, nodes, wanted)
        names = unique_names([*OWN_NAMES, *(name for name, _ in shown)])[len(OWN_NAMES) :]
        cells = [*map(pa.array, keys.values()), *(column for _, column in shown)]
        return cls(list(zip([*keys, *names], cells, strict=True)))

    @property
    def shown(self) -> list[NamedColumn]:
        return [(name, cells) for name, cells in self.columns if name not in ("id", "side")]

    def at(self, rows: NDArray[np.int64], role: str | None = None) -> list[NamedColumn]:
        """With a role such as "neighbour", the id is named so, and the rest like `neighbour_side`."""
        names = [name for name, _ in self.columns]
        if role is not None:
            names = [role, *(f"{role}_{name}" for name in names[1:])]
        return [(name, cells.take(rows)) for name, (_, cells) in zip(names, self.columns, strict=True)]


def _from_tables(given: Vectors, nodes: Any, wanted: list[ColumnKey]) -> list[NamedColumn]:
    """Columns of one name in several tables, such as one for each side, become one."""
    sources, ids = node_inputs({"nodes": nodes}), pa.array(given.ids)
    # As columns to ignore, the names tell a header from a first row.
    options = Options(ignore=tuple(wanted))
    tables = [settle_nodes(loaded, options, ids) for loaded in load_nodes(sources, [options] * len(sources))]
    places = [find_columns(tables, column, "show") for column in wanted]
    rows = {}
    for number in {number for found in places for number, _ in found}:
        part = Joined(tables[number], ignored=set(range(len(tables[number].names))))
        rows[number] = table_rows(part, given.ids, given.sides, Options(), "head their column 'id'")
    columns = []
    for found in places:
        parts = [take_cells(tables[number].columns[position], rows[number]) for number, position in found]
        if len({part.type for part in parts}) > 1:
            parts = [as_keys(part) for part in parts]
        columns.append((tables[found[0][0]].names[found[0][1]], reduce(pc.coalesce, parts)))
    return columns


def _from_graph(given: Vectors, graph: Graph | None, wanted: list[ColumnKey]) -> list[NamedColumn]:
    if not wanted:
        return []
    if graph is None or graph.columns is None:
        raise InputError(
            f"{option('show')} names the node column {wanted[0]!r}, but there is no node table. Give the one "
            f"that holds it with {option('nodes')}."
        )
    table = Table(
        origin="the graph", description="", names=graph.columns.column_names, columns=graph.columns.columns
    )
    rows = inverse_rows(rows_in(given, graph), len(given.ids))
    positions = [find_columns([table], column, "show")[0][1] for column in wanted]
    return [(table.names[position], take_cells(table.columns[position], rows)) for position in positions]
