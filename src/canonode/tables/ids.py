"""Node ids: their two types, their canonical order, and spellings that mean the same id."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.tables.cells import as_text, is_text

INTEGER = r"^(?:0|-?[1-9][0-9]*)$"
_WHOLE_DECIMAL = r"^(0|-?[1-9][0-9]*)[.,]0+$"
# As C and NumPy's savetxt write any number. Spreadsheets and R keep fewer digits.
_SAVED_FLOAT = r"^-?[0-9]\.[0-9]{6,}e\+[0-9]{2}$"
# Text that a spreadsheet would run. Leading apostrophes count, so that the escape can be undone.
_FORMULA = r"'*(?:[\t\r]|\s*[-=+@＝＋－＠])"


def id_column(column: pa.ChunkedArray, at: Callable[[int], str]) -> pa.ChunkedArray:
    """Bring a column to integers or text. Whole floats are integers that passed through a spreadsheet."""
    kind = column.type
    if is_text(column) and len(column) and re.match(_SAVED_FLOAT, column[0].as_py() or ""):
        return pa.chunked_array([_without_exponents(as_keys(column))]).cast(kind)
    if is_text(column) or pa.types.is_integer(kind):
        return column
    if pa.types.is_floating(kind):
        column = pc.if_else(pc.is_nan(column), None, column).cast(pa.float64())
        inexact = pc.greater(pc.abs(column), 2.0 ** (53 if kind == pa.float64() else 24))
        if pc.any(inexact).as_py():
            row = pc.index(inexact, True).as_py()
            raise InputError(
                f"{at(row)}: the id {column[row].as_py()!r} is a floating-point number too large to be "
                "exact, so different ids may have merged. Store the ids as text or as integers."
            )
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
    if pa.types.is_nested(kind):
        raise InputError(f"{at(0)}: the id column holds {kind}. Give ids as text or integers, one in a cell.")
    return pa.chunked_array([pa.array([as_text(cell) for cell in column.to_pylist()], pa.string())])


def as_keys(ids: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Ids as text, in which integers and their digits are equal."""
    keys = ids.cast(pa.large_string())
    return keys.combine_chunks() if isinstance(keys, pa.ChunkedArray) else keys


def as_integers(keys: pa.Array) -> pa.Array | None:
    """The keys as integers, if that loses nothing."""
    if pc.all(pc.match_substring_regex(keys, INTEGER)).as_py():
        for kind in (pa.int64(), pa.uint64()):
            with suppress(pa.ArrowInvalid):
                return keys.cast(kind)
    return None


def as_stored(ids: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Ids as int64, uint64 or large text."""
    if not pa.types.is_integer(ids.type):
        return as_keys(ids)
    return ids if ids.type == pa.uint64() else ids.cast(pa.int64())


def as_numpy(ids: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """Ids in the form of `Graph.ids`."""
    return np.array((as_stored(ids) if pa.types.is_integer(ids.type) else ids).to_numpy(zero_copy_only=False))


def canonical_order(keys: pa.Array) -> NDArray[np.int64]:
    """Integers by value, then all other text by code point."""
    is_integer = pc.match_substring_regex(keys, INTEGER)
    if not is_integer.true_count:
        return np.asarray(pc.sort_indices(keys), dtype=np.int64)
    integral = is_integer.to_numpy(zero_copy_only=False)
    digits = keys.filter(is_integer)
    try:
        by_value = np.argsort(digits.cast(pa.int64()).to_numpy(), kind="stable")
    except pa.ArrowInvalid:
        sign = np.where(pc.starts_with(digits, "-"), -1, 1)
        by_value = np.lexsort(sign * np.array([pc.rank(digits), pc.binary_length(digits)], np.int64))
    by_text = pc.sort_indices(keys.filter(pc.invert(is_integer))).to_numpy()
    return np.concatenate([np.flatnonzero(integral)[by_value], np.flatnonzero(~integral)[by_text]])


def without_zero_fractions(keys: pa.Array) -> pa.Array:
    """`12.0` and `1.200000e+01` as `12`."""
    return _without_exponents(pc.replace_substring_regex(keys, _WHOLE_DECIMAL, r"\1"))


def _without_exponents(keys: pa.Array) -> pa.Array:
    """Only whole numbers of which every digit is written out."""
    if not pc.any(is_float := pc.match_substring_regex(keys, _SAVED_FLOAT)).as_py():
        return keys
    values = np.asarray(pc.if_else(is_float, keys, None).cast(pa.float64()).fill_null(0.5))
    digits = np.asarray(pc.binary_length(keys).fill_null(0)) - len(".e+00") - (values < 0)
    is_exact = (values % 1 == 0) & (np.abs(values) < np.minimum(10.0 ** digits.clip(max=16), 2**53))
    return pc.coalesce(pa.array(values, mask=~is_exact).cast(pa.int64()).cast(keys.type), keys)


def has_zero_fractions(keys: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(keys, f"{_WHOLE_DECIMAL}|{_SAVED_FLOAT}")).as_py())


def escape_formulas(text: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run. A negative number is not such text."""
    escaped = pc.replace_substring_regex(text, f"^({_FORMULA})", r"'\1", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(text, r"^-[0-9]+(\.[0-9]+)?$"), text, escaped)


def unescape_formulas(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(text, f"^'{_FORMULA}"), pc.utf8_slice_codeunits(text, 1), text)


def loose_keys(keys: pa.Array) -> pa.Array:
    """Keys without what spreadsheets and editors add to them: `.0`, an escape, spaces, decomposed accents."""
    if not pc.all(pc.string_is_ascii(keys)).as_py():
        keys = pc.utf8_normalize(keys, "NFC")
    keys = pc.utf8_trim_whitespace(keys)
    if pc.any(pc.starts_with(keys, "'")).as_py():
        keys = unescape_formulas(keys)
    return without_zero_fractions(keys) if has_zero_fractions(keys) else keys


def match_ids(keys: pa.Array, known: pa.Array) -> NDArray[np.int64]:
    """The position of each key among the known ones, or -1.

    A key with no exact match takes a loose one, unless that node is already spelled exactly among the keys.
    """
    positions = np.array(pc.index_in(keys, known).fill_null(-1), dtype=np.int64)
    lost = np.flatnonzero(positions < 0)
    if len(lost):
        free = np.ones(len(known), bool)
        free[positions[positions >= 0]] = False
        candidates = np.append(np.flatnonzero(free), -1)
        loose = pc.index_in(loose_keys(keys.take(lost)), loose_keys(known.filter(free)))
        positions[lost] = candidates[np.asarray(loose.fill_null(-1))]
    return positions
