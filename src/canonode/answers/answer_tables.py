"""The form of an answer: an Arrow table, with a format version and details in its metadata."""

from __future__ import annotations

from typing import TypeAlias

import pyarrow as pa

from canonode.tables.table import unique_names

NamedColumn: TypeAlias = "tuple[str, pa.Array | pa.ChunkedArray]"

FORMAT_VERSION = 1
FIGURES = ("cosine", "score", "confidence")
# A user's column of one of these names is renamed, so that programs can rely on them.
OWN_NAMES = ("id", "side", "rank", "neighbour", "suggestion", "cluster", "label", *FIGURES)
_PREFIX = "canonode."


def answer_table(columns: list[NamedColumn], **details: str) -> pa.Table:
    metadata = {_PREFIX + key: value for key, value in {"answers": str(FORMAT_VERSION), **details}.items()}
    names = unique_names(name for name, _ in columns)
    return pa.table([cells for _, cells in columns], names=names, metadata=metadata)


def detail_of(table: pa.Table, key: str) -> str:
    return str(table.schema.metadata[(_PREFIX + key).encode()].decode())
