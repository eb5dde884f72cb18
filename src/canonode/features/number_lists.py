"""Columns whose cells are lists of numbers, typed or written out like `[0.1, 0.2]`."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.features.terms import list_lengths
from canonode.tables.cells import one_array
from canonode.tables.numbers import parse_numbers
from canonode.tables.parsed_column import ParsedColumn, as_floats, as_text, filled, without_gaps


class NumberLists(NamedTuple):
    """All the lists' items end to end, NaN for gaps, and each row's length, 0 where it has no list."""

    items: NDArray[np.float64]
    lengths: NDArray[np.int64]

    def matrix(self, width: int) -> NDArray[np.float64]:
        rows = np.full((len(self.lengths), width), np.nan)
        rows[self.lengths > 0] = self.items.reshape(-1, width)
        return rows


def read_number_lists(column: ParsedColumn) -> NumberLists | None:
    """None if any item is neither a number nor a gap."""
    lists = column.cells
    if not column.is_list:
        text = pc.utf8_trim(as_text(column.cells, column.gaps), "[](){} \t\r\n")
        # Where semicolons or bars divide the items, a comma is a decimal mark.
        divided = pc.match_substring_regex(text, "[;|]")
        text = pc.if_else(divided, pc.replace_substring(text, ",", "."), text)
        lists = pc.split_pattern_regex(pc.if_else(pc.equal(text, ""), None, text), r"\s*[,;|]\s*|\s+")
    items = one_array(lists.flatten())
    items = without_gaps(items, column.gaps) if column.gaps else items
    numbers = parse_numbers(items, ".")
    if (
        numbers.null_count
        and (filled(items, column.gaps) & numbers.is_null().to_numpy(zero_copy_only=False)).any()
    ):
        return None
    return NumberLists(as_floats(numbers), list_lengths(lists))


def looks_like_tags(column: ParsedColumn, lists: NumberLists) -> bool:
    """Whole numbers are tags, unless they come in lists of one length that read as coordinates."""
    items = lists.items[~np.isnan(lists.items)]
    if (items != np.round(items)).any():
        return False
    lengths = np.unique(lists.lengths[lists.lengths > 0])
    if len(lengths) != 1:
        return True
    if column.is_list and pa.types.is_floating(column.cells.type.value_type):
        return False
    ordered = np.sort(lists.items.reshape(-1, lengths[0]), axis=1)
    rows_with_repeats = (np.diff(ordered, axis=1) == 0).any(axis=1).mean()
    return bool(rows_with_repeats < 0.5 and items.min(initial=0) >= 0)
