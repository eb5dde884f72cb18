"""Writing a table of results as Parquet, CSV or TSV."""

from __future__ import annotations

import os

import pyarrow as pa
from pyarrow import csv

from canonode.files.atomic import atomic_output
from canonode.tables.cells import as_text
from canonode.tables.ids import as_keys, escape_formulas
from canonode.vectors.vector_blocks import TABLE_ENDINGS, checked_ending, text_style


def write_table(path: str | os.PathLike[str], table: pa.Table) -> None:
    """In CSV and TSV, text that a spreadsheet would run gets an apostrophe before it."""
    from pyarrow import parquet

    ending = checked_ending(path, TABLE_ENDINGS)
    with atomic_output(path) as temporary, temporary.open("wb") as file:
        if ending == ".parquet":
            parquet.write_table(table, file, write_page_checksum=True)
            return
        header = pa.table([[name] for name in table.column_names], names=table.column_names)
        for part in (header, table):
            cells = [column if _is_number(column) else _inert_text(column) for column in part.columns]
            style = text_style(ending, (column for column in cells if not _is_number(column)))
            csv.write_csv(pa.table(cells, names=table.column_names), file, style)


def _is_number(column: pa.Array | pa.ChunkedArray) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def _inert_text(column: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_nested(column.type):
        column = pa.array([as_text(cell) for cell in column.to_pylist()], pa.large_string())
    return escape_formulas(as_keys(column))
