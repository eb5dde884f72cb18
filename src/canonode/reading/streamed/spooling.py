"""Tables larger than memory, copied to an Arrow file and mapped. The usual readers then work on the map."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from canonode.errors import InputError
from canonode.files.mapped import write_tables
from canonode.files.unpacking import Unpacked, read_blocks
from canonode.reading.formats.recognition import format_of
from canonode.tables.frames import (
    open_arrow,
    open_parquet,
    parquet_batches,
    plain_table,
    refusing_arrow_damage,
)

_HEAD_BYTES = 2**21


class Head(NamedTuple):
    """The start of a file, and its format, which is None for delimited text."""

    content: Unpacked
    kind: str | None

    @property
    def streams(self) -> bool:
        return self.kind is None or (self.kind in ("Parquet", "Arrow") and self.content.compression is None)


def peek(given: Any) -> Head | None:
    """None for an object, a missing or empty file, or a pipe, which can be read only once."""
    if not isinstance(given, str | os.PathLike) or not os.path.isfile(Path(given).expanduser()):  # noqa: PTH113
        return None
    with closing(read_blocks(given, _HEAD_BYTES)) as blocks:
        return next((Head(content, format_of(content)) for content, _ in blocks), None)


def typed_batches(head: Head, size: int) -> Generator[pa.Table, None, None]:
    """At least one table, with plain types."""
    origin, path, is_parquet = head.content.origin, str(head.content.path), head.kind == "Parquet"
    opener = pa.OSFile if is_parquet else pa.memory_map
    with refusing_arrow_damage(origin, is_parquet), opener(path) as source:
        if is_parquet:
            # A buffer, because Arrow would otherwise hold a whole row group, which may be the whole file.
            file, cells, unpacked = open_parquet(origin, source, buffer_size=2**16, pre_buffer=False)
            # Long texts count eight times, since they may all lie in a few rows.
            rows = size * file.metadata.num_rows // max(8 * (unpacked - 8 * cells), unpacked, 4 * cells, 1)
            schema, batches = file.schema_arrow, parquet_batches(file, max(rows, 1))
        else:
            schema, whole = open_arrow(origin, source)
            steps = ((batch, max(1, size * len(batch) // max(batch.nbytes, 1))) for batch in whole)
            batches = (batch.slice(at, step) for batch, step in steps for at in range(0, len(batch), step))
        is_empty = True
        for batch in batches:
            batch.validate(full=True)
            is_empty = False
            yield plain_table(pa.table(batch).replace_schema_metadata(schema.metadata))
        if is_empty:
            yield plain_table(schema.empty_table())


def write_alike(origin: str, file: Path, tables: Iterator[pa.Table]) -> pa.Table:
    """Write converted batches, whose types their cells may have decided."""

    def checked() -> Iterator[pa.Table]:
        schema = None
        for table in tables:
            schema = table.schema if schema is None else schema
            for field, other in zip(schema, table.schema, strict=True):
                if field.type != other.type:
                    raise InputError(
                        f"{origin} cannot be read in pieces: the column {field.name!r} reads as "
                        f"{field.type} in some rows and as {other.type} in others. Store it as text, or "
                        "allow more memory."
                    )
            yield table

    return write_tables(file, checked())
