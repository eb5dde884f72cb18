"""The cells of key columns as text that can be compared, and the rows that they name."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.reading.database.catalogue import NamedTable
from canonode.tables.cells import is_text, one_array, plain
from canonode.tables.ids import INTEGER, as_keys, id_column, loose_keys
from canonode.tables.numbers import is_missing

_DAY = r"^(\d{4}-\d\d-\d\d)"
# An airport, a first name and a surname, which no program writes for a gap. Programs do write the last two.
_NAMES_LIKE_GAPS = ["NAN", "Nan", "Null", "nan", "null"]


def key_values(named: NamedTable, columns: Sequence[str], *, exact: bool = False) -> pa.DictionaryArray:
    """Each row's key, with null where a part is blank. The parts of a composite key are joined.

    Unless `exact`, the spellings of one value are equal: 1 and 1.0, or a date and its midnight.
    """
    if (known := named.read_keys.get((*columns, exact))) is not None:
        return known
    if len(columns) == 1:
        keys = _column_keys(named, columns[0], exact)
    else:
        parts = (key_values(named, [column], exact=exact) for column in columns)
        escaped = (
            pc.replace_substring_regex(part.dictionary, r"[|\\]", r"\\\0").take(part.indices)
            for part in parts
        )
        keys = pc.binary_join_element_wise(*escaped, pa.scalar("|", pa.large_string())).dictionary_encode()
    named.read_keys[*columns, exact] = keys
    return keys


def row_names(named: NamedTable, columns: Sequence[str]) -> pa.DictionaryArray:
    """`key_values` of columns that name rows. Where both 1 and 1.0 have a row, they are two names."""
    loose = key_values(named, columns)
    return loose if len(loose.dictionary) == len(loose) else key_values(named, columns, exact=True)


def is_distinct(named: NamedTable, column: str) -> bool:
    """Whether every row has a value of its own."""
    if pa.types.is_nested(named.cells(column).type):
        return False
    return all(
        len(row_names(part, [column]).dictionary) == part.table.n_rows for part in (named.sample, named)
    )


def named_rows(
    named: NamedTable, columns: Sequence[str], other: NamedTable, targets: Sequence[str]
) -> NDArray[np.int64]:
    """For each row, the row of `other` whose `targets` hold its key, or -1. Its exact spelling goes first."""
    loose = key_values(other, targets)
    rows = _rows_with(key_values(named, columns), loose)
    if (exact := row_names(other, targets)) is not loose:
        spelled = _rows_with(key_values(named, columns, exact=True), exact)
        rows = np.where(spelled < 0, rows, spelled)
    return rows


def share_among(values: pa.DictionaryArray, keys: pa.DictionaryArray) -> float:
    """The share of the distinct values that are keys."""
    few, many = sorted((values.dictionary, keys.dictionary), key=len)
    return float(pc.is_in(many, few).true_count / max(len(values.dictionary), 1))


def holds_codes(named: NamedTable, column: str) -> bool:
    """Whether the cells are text with letters, which is unlikely to match another table's by chance."""
    return is_text(named.cells(column)) and _sampled_share(named, column, r"\pL") > 0.5


def holds_whole_numbers(named: NamedTable, column: str) -> bool:
    cells = named.sample.cells(column)
    is_exact = pa.types.is_floating(cells.type) and (pc.max(pc.abs(cells)).as_py() or 0) <= 2**24
    may_be_whole = is_exact or is_text(cells)
    return pa.types.is_integer(cells.type) or (may_be_whole and _sampled_share(named, column, INTEGER) == 1)


def has_spaces(named: NamedTable, column: str) -> bool:
    return _sampled_share(named, column, r"\s") > 0.1


def _sampled_share(named: NamedTable, column: str, pattern: str) -> float:
    values = key_values(named.sample, [column]).dictionary
    return float(pc.match_substring_regex(values, pattern).true_count / max(len(values), 1))


def _column_keys(named: NamedTable, column: str, exact: bool) -> pa.DictionaryArray:
    cells = plain(named.cells(column))
    if pa.types.is_nested(cells.type) or pa.types.is_null(cells.type):
        cells = id_column(cells, named.table.at)
    # Each distinct value is spelled once, however many rows have it.
    encoded = one_array(cells).dictionary_encode()

    def at(position: int) -> str:
        return named.table.at(pc.index(encoded.indices, position).as_py())

    text = as_keys(id_column(pa.chunked_array([encoded.dictionary]), at))
    if not (gaps := named.table.gaps) and pa.types.is_integer(cells.type):
        return pa.DictionaryArray.from_arrays(encoded.indices, text)
    if not exact:
        text = loose_keys(text)
        if pc.any(pc.match_substring_regex(text, _DAY)).as_py():
            text = pc.replace_substring_regex(text, _DAY + r"[T ]([\d:]+)(?:\.0+)?(?:Z|\+00:?00)?$", r"\1 \2")
            text = pc.replace_substring_regex(text, _DAY + " 00:00(?::00)?$", r"\1")
    is_name = pc.is_in(text, pa.array(_NAMES_LIKE_GAPS[: None if exact else -2], text.type))
    is_gap = is_missing(text, gaps=gaps) if gaps else pc.and_not(is_missing(text, among_names=True), is_name)
    again = pc.if_else(is_gap, None, text).dictionary_encode()
    return pa.DictionaryArray.from_arrays(again.indices.take(encoded.indices), again.dictionary)


def _rows_with(values: pa.DictionaryArray, keys: pa.DictionaryArray) -> NDArray[np.int64]:
    # The last place takes the keys that no value has, and then stands for a blank value.
    rows = np.full(len(values.dictionary) + 1, -1)
    places = pc.index_in(keys.dictionary, values.dictionary).take(keys.indices)
    rows[np.asarray(places.fill_null(-1))] = np.arange(len(keys))
    rows[-1] = -1
    return rows.take(np.asarray(values.indices.fill_null(-1), np.int64))
