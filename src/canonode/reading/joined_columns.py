"""The kept columns of several node tables, laid side by side."""

from __future__ import annotations

import json
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from canonode.graph.node_columns import NodeColumns
from canonode.reading.node_tables import Joined
from canonode.tables.numbers import Gaps
from canonode.tables.table import folded, unique_names
from canonode.wording import listed


@dataclass
class _JoinedColumn:
    field: pa.Field
    places: list[tuple[int, int]]
    covered: NDArray[np.bool_]


def join_columns(
    parts: list[Joined], rows: list[NDArray[np.int64]], notes: list[str], gaps: Gaps
) -> NodeColumns | None:
    """`rows` has each node's row in each table, or -1."""
    columns: list[_JoinedColumn] = []
    by_name: dict[str, _JoinedColumn] = {}
    for number, (part, own_rows) in enumerate(zip(parts, rows, strict=True)):
        table, covered = part.table, own_rows >= 0
        for position in part.read_as.keys() - set(part.kept):
            notes.append(
                f"{table.origin}: {table.title(position)} is the id, the label or ignored, so its role has "
                "no effect."
            )
        for position in part.kept:
            decimal, role = table.decimals.get(position), part.read_as.get(position)
            field = column_field(table.names[position], table.columns[position].type, decimal, role, gaps)
            new = _JoinedColumn(field, [(number, position)], covered)
            old = by_name.setdefault(folded(field.name), new)
            # Files that share a column but no node are parts of one table.
            is_alike = old is not new and (old.field.type, old.field.metadata) == (field.type, field.metadata)
            if is_alike and not (old.covered & covered).any():
                old.places, old.covered = old.places + new.places, old.covered | covered
            else:
                columns.append(new)
    if not columns:
        return None
    names = unique_names(column.field.name for column in columns)
    if renamed := [name for name, column in zip(names, columns, strict=True) if name != column.field.name]:
        notes.append(f"The node files share column names; the later columns are called {listed(renamed)}.")
    schema = pa.schema([column.field.with_name(name) for name, column in zip(names, columns, strict=True)])
    return NodeColumns(schema, list(map(_kept_cells, parts)), rows, [column.places for column in columns])


def column_field(
    name: str, kind: pa.DataType, decimal: str | None, role: str | None, gaps: Gaps = None
) -> pa.Field:
    """Its metadata tells the featurizer what reading knows of the column."""
    known = {"decimal": decimal, "role": role, "gaps": gaps and json.dumps(gaps)}
    return pa.field(name, kind, metadata={key: value for key, value in known.items() if value} or None)


def _kept_cells(part: Joined) -> pa.Table:
    """The other columns are emptied, so that positions stay and nothing ignored reaches a store."""
    kept, nothing = set(part.kept), pa.nulls(part.table.n_rows)
    columns = [column if position in kept else nothing for position, column in enumerate(part.table.columns)]
    return pa.table(columns, names=part.table.names)
