"""Python values and Arrow columns, brought to the few types that the rest expects."""

from __future__ import annotations

import datetime
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from canonode.files.limits import MAX_COLUMNS, check_count

_CONTROL = r"[\x00-\x08\x0e-\x1f]"
_UNFIT = (pa.ArrowException, OverflowError, TypeError, ValueError)


def is_text(column: pa.Array | pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text without the spaces around it, and null for blank."""
    text = pc.utf8_trim_whitespace(column)
    lengths = pc.binary_length(text)
    return pc.if_else(pc.equal(lengths, 0), None, text) if pc.min(lengths).as_py() == 0 else text


def plain(column: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """Undo the forms that Arrow cannot take from or compare: dictionaries, views, runs, extensions."""
    chunks = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    kind = _plain_type(chunks.type)
    is_bytes = "binary" in str(chunks.type) and kind == pa.large_string()
    if not isinstance(chunks.type, pa.BaseExtensionType | pa.RunEndEncodedType):
        with suppress(*_UNFIT):
            cast = chunks if kind == chunks.type else chunks.cast(kind)
            if not (is_bytes and pc.any(pc.match_substring_regex(cast, _CONTROL)).as_py()):
                return cast
    return column_of(chunks.to_pylist())


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if pa.types.is_string_view(kind) or re.match(r"\w*binary", str(kind)):
        return pa.large_string()
    if pa.types.is_float16(kind):
        return pa.float32()
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    if is_list and _plain_type(kind.value_type) != kind.value_type:
        return pa.large_list(_plain_type(kind.value_type))
    return kind


def one_array(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Reduce Arrow's many layouts for the same values to one."""
    if isinstance(cells.type, pa.BaseExtensionType):
        cells = cells.cast(cells.type.storage_type)
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if cells.type in (pa.string(), pa.string_view()):
        cells = cells.cast(pa.large_string())
    elif pa.types.is_list(cells.type) or pa.types.is_fixed_size_list(cells.type):
        cells = cells.cast(pa.large_list(cells.type.value_type))
    if isinstance(cells, pa.ChunkedArray):
        return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    return cells


def column_of(values: Iterable[Any]) -> pa.ChunkedArray:
    """Keep the values' type where they share one, and make them text where they do not."""
    cells = [_python_value(value) for value in values]
    kinds = {type(cell) for cell in cells} - {type(None)}
    if kinds == {datetime.date, datetime.datetime}:
        midnight = datetime.time()
        cells = [datetime.datetime.combine(c, midnight) if type(c) is datetime.date else c for c in cells]
    elif list in kinds and len(kinds) > 1:
        cells = [cell if cell is None or isinstance(cell, list) else [cell] for cell in cells]
    # Arrow would read a boolean among numbers as 1, and a number among dates as a date.
    elif len(kinds) > 1 and kinds != {int, float}:
        return _text_column(cells)
    for kind in (None, pa.uint64()) if kinds == {int} else (None,):
        with suppress(*_UNFIT):
            column = pa.chunked_array([pa.array(cells, kind)])
            if not isinstance(column.type, pa.BaseExtensionType | pa.StructType):
                return column
    if list in kinds:
        return pa.chunked_array([[None if cell is None else [as_text(v) for v in cell] for cell in cells]])
    return _text_column(cells)


def columns_of(origin: str, records: Sequence[Mapping[Any, Any]]) -> dict[str, pa.ChunkedArray]:
    """A column for each key of the records, with nested keys spelled "outer.inner"."""
    flat = [_flattened(record) for record in records]
    names = dict.fromkeys(name for record in flat for name in record)
    check_count(origin, len(names), MAX_COLUMNS, "different keys")
    return {name: column_of(record.get(name) for record in flat) for name in names}


def as_text(value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    text = json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, dict) else str(value)
    # JSON can spell half of a surrogate pair, which UTF-8 cannot hold.
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _text_column(cells: list[Any]) -> pa.ChunkedArray:
    return pa.chunked_array([pa.array([as_text(cell) for cell in cells], pa.string())])


def _flattened(record: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat.update(_flattened(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def _python_value(value: Any) -> Any:
    if type(value) in (str, int):
        return value
    if hasattr(value, "tolist") and not isinstance(value, np.datetime64):
        value = value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, bytes):
        # Bytes that are no text, such as a hash, are spelled in hexadecimal, which `bytes.fromhex` undoes.
        text = value.decode(errors="ignore")
        return text if text.encode() == value and not re.search(_CONTROL, text) else value.hex()
    is_pandas_gap = type(value).__name__ in ("NAType", "NaTType")
    return None if is_pandas_gap or (isinstance(value, float) and math.isnan(value)) else value
