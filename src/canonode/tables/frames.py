"""Typed tables: Parquet and Arrow files, and pandas, Polars and Arrow objects."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from canonode.errors import InputError
from canonode.files.limits import check_expansion, check_room, refusing_damage
from canonode.tables.cells import column_of, columns_of, plain
from canonode.tables.table import Table


def is_instance(value: object, module: str, name: str) -> bool:
    """`isinstance` for an optional package, without importing it: an instance proves that it is loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def plain_table(arrow: pa.Table) -> pa.Table:
    """Give each field of a record its own column, and every column a plain type."""
    metadata = arrow.schema.metadata
    while any(pa.types.is_struct(field.type) and field.type.num_fields for field in arrow.schema):
        arrow = arrow.flatten()
    return pa.table([plain(column) for column in arrow.columns], names=arrow.column_names, metadata=metadata)


def table_from_arrow(origin: str, description: str, arrow: pa.Table) -> Table:
    arrow = plain_table(arrow)
    table = Table(origin=origin, description=description, names=arrow.column_names, columns=arrow.columns)
    if all(re.fullmatch(r"(column_|f)?\d+", name) for name in arrow.column_names):
        table.named, table.names = False, [f"column {position}" for position in range(len(table.names))]
    return table


def load_parquet(origin: str, data: bytes | Path) -> pa.Table:
    """Parse a Parquet file, or the bytes of one, or those of an Arrow file or stream."""
    is_parquet = isinstance(data, Path) or not data.startswith((b"ARROW1", b"\xff\xff\xff\xff"))
    with (
        refusing_arrow_damage(origin, is_parquet),
        pa.OSFile(os.fsencode(data)) if isinstance(data, Path) else pa.BufferReader(data) as source,
    ):
        if is_parquet:
            file, _, unpacked = open_parquet(origin, source, pre_buffer=False)
            check_room(origin, unpacked)
            arrow = parquet_table(file)
            arrow.validate(full=True)
            return arrow
        schema, batches = open_arrow(origin, source)
        return pa.Table.from_batches(batches, schema)


def open_arrow(origin: str, source: pa.NativeFile) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """The schema of a file or stream, and its batches, each checked as it is unpacked."""
    is_file = source.read_at(6, 0) == b"ARROW1"
    source.seek(0)
    reader = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(source)

    def batches(unpacked: int = 0) -> Iterator[pa.RecordBatch]:
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            batch.validate(full=True)
            unpacked += sum(map(decoded_bytes, batch.columns))
            check_expansion(origin, source.size(), unpacked)
            yield batch

    return reader.schema, batches()


def open_parquet(origin: str, source: pa.NativeFile, **settings: Any) -> tuple[Any, int, int]:
    """The file, the number of values in it, and about how many bytes they take."""
    from pyarrow import parquet

    # Spark's old timestamps reach past the years that nanoseconds can count.
    file = parquet.ParquetFile(
        source, coerce_int96_timestamp_unit="us", page_checksum_verification=True, **settings
    )
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    _check_rows(file, n_in_groups := sum(group.num_rows for group in groups))
    # Arrow aborts if asked about a column whose statistics are damaged, so the schema answers where it can.
    sizes = {field.name: getattr(field.type, "list_size", 0) for field in file.schema_arrow}
    cells = 0
    for at, column in enumerate(file.schema):
        depth = column.max_repetition_level
        size = sizes.get(column.path.partition(".")[0], 0) if depth == 1 else depth == 0
        cells += size * n_in_groups or sum(group.column(at).num_values for group in groups)
    unpacked = max(cells, sum(group.total_byte_size for group in groups), file.metadata.num_rows)
    check_expansion(origin, source.size(), unpacked)
    # The metadata count a repeated text once. The first rows of a few groups show its length.
    if texts := [column.path for column in file.schema if column.physical_type == "BYTE_ARRAY"]:
        step, text = 1 + len(groups) // 8, 0
        for number in range(0, len(groups), step):
            for top in islice(file.iter_batches(128, [number], texts, use_threads=False), 1):
                n_rows = sum(group.num_rows for group in groups[number : number + step])
                text += sum(map(decoded_bytes, top.columns)) * n_rows // len(top)
        check_expansion(origin, source.size(), unpacked := max(unpacked, text))
    return file, cells, unpacked


def parquet_table(file: Any, columns: list[str] | None = None) -> pa.Table:
    _check_rows(file, len(table := file.read(columns)))
    return table


def parquet_batches(file: Any, size: int, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
    n_rows = 0
    for batch in file.iter_batches(size, columns=columns):
        n_rows += len(batch)
        yield batch
    _check_rows(file, n_rows)


def _check_rows(file: Any, n_rows: int) -> None:
    """No checksum covers the footer or a page's header, and Arrow skips a page of an unknown kind."""
    # Some old writers leave the total at 0.
    if file.metadata.num_rows not in (0, n_rows):
        raise ValueError(f"it counts {file.metadata.num_rows:,} rows, but has {n_rows:,}")


def decoded_bytes(cells: pa.Array) -> int:
    """The size once each cell has its own copy of a dictionary's text."""
    if pa.types.is_struct(cells.type):
        return sum(map(decoded_bytes, cells.flatten()))
    if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
        return decoded_bytes(cells.flatten())
    if pa.types.is_dictionary(cells.type) and re.search("string$|binary$", str(cells.type.value_type)):
        return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices), min_count=0).as_py())
    return int(cells.nbytes)


def refusing_arrow_damage(origin: str, is_parquet: bool) -> AbstractContextManager[None]:
    state = f"truncated, damaged or not {'a Parquet' if is_parquet else 'an Arrow'} file"
    return refusing_damage(origin, state, "Copy or write it again.", pa.ArrowException)


def stored_table(origin: str, description: str, arrow: pa.Table) -> Table:
    """An Arrow table, with the index that pandas may have put into its last column or its metadata."""
    index, state = None, "a table with damaged pandas metadata"
    with refusing_damage(origin, state, "Write it again.", KeyError, TypeError):
        levels = list(_pandas_index(arrow))
    for name, cells in reversed(levels):
        if name in arrow.column_names:
            arrow = arrow.drop_columns([name])
        if name is None or name.startswith(("__index_level_", "__null_dask_index__")):
            index = plain(cells)
        else:
            arrow = arrow.add_column(0, name, cells)
    table = table_from_arrow(origin, description, arrow)
    table.index = index
    return table


def _pandas_index(arrow: pa.Table) -> Iterator[tuple[str | None, pa.ChunkedArray]]:
    for level in (arrow.schema.pandas_metadata or {}).get("index_columns", []):
        if not isinstance(level, dict):
            if level in arrow.column_names:
                yield level, arrow[level]
            continue
        counter = range(level["start"], level["stop"], level["step"])
        if len(counter) == arrow.num_rows and level["name"] not in arrow.column_names:
            cells = pa.chunked_array([np.arange(counter.start, counter.stop, counter.step)])
            yield None if level["name"] is None else str(level["name"]), cells


def table_from_object(origin: str, given: Any) -> Table | None:
    """Convert a data frame or the like; None if the object is no table."""
    if is_instance(given, "pandas", "Series") or is_instance(given, "polars", "Series"):
        given = given.to_frame()
    if is_instance(given, "polars", "LazyFrame"):
        given = given.collect()
    if is_instance(given, "pandas", "DataFrame"):
        return table_from_pandas(origin, given)
    if is_instance(given, "polars", "DataFrame"):
        return table_from_arrow(origin, "Polars table", given.to_arrow())
    if isinstance(given, pa.Table | pa.RecordBatch) or hasattr(given, "__arrow_c_stream__"):
        return stored_table(origin, "Arrow table", pa.table(given))
    if isinstance(given, np.ndarray) and given.ndim == 2:
        # Two long rows are an edge index, as PyTorch Geometric lays it out.
        given = given.T if len(given) == 2 and given.shape[1] > 3 and given.dtype.kind in "iu" else given
        columns = {
            str(i): pa.array(c) if c.dtype.kind in "biuf" else column_of(c) for i, c in enumerate(given.T)
        }
    elif isinstance(given, Mapping) and all(
        np.ndim(c) if hasattr(c, "ndim") else type(c) is list for c in given.values()
    ):
        columns = {str(name): column_of(cells) for name, cells in given.items()}
    elif isinstance(given, list | tuple) and all(isinstance(row, Mapping) for row in given):
        columns = columns_of(origin, given)
    elif isinstance(given, list | tuple) and all(isinstance(row, list | tuple) for row in given):
        columns = columns_of(origin, [dict(enumerate(row)) for row in given])
    else:
        return None
    if len(lengths := {len(column) for column in columns.values()}) > 1:
        raise InputError(f"The columns of {origin} have the lengths {sorted(lengths)}. Give them one length.")
    return table_from_arrow(origin, type(given).__name__, pa.table(columns))


def table_from_pandas(origin: str, frame: Any) -> Table:
    """A named index becomes the first columns; an unnamed one is kept aside, in case it holds the ids."""
    index = frame.index
    is_named = index.nlevels > 1 or index.name is not None
    levels = [index.get_level_values(level) for level in range(index.nlevels)] if is_named else []
    levels = [level for level in levels if level.name is None or level.name not in frame.columns]
    names = ["" if level.name is None else level.name for level in levels] + list(frame.columns)
    columns = [_from_series(series) for series in (*levels, *(series for _, series in frame.items()))]
    headers = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in names]
    table = table_from_arrow(origin, "pandas table", pa.table(columns, names=headers))
    table.index = None if is_named else _from_series(index)
    return table


def _from_series(series: Any) -> pa.ChunkedArray:
    if hasattr(series, "sparse"):
        series = series.sparse.to_dense()
    try:
        column = plain(pa.array(series, from_pandas=True))
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return column_of(series)
    is_safe = series.dtype != object or pa.types.is_string(column.type) or pa.types.is_nested(column.type)
    return column if is_safe else column_of(series)
