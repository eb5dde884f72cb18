"""A label column as numbers or text, with null wherever a cell stands for no label."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from canonode.reading.labels import encode_labels, minus_one_note
from canonode.tables.cells import is_text, plain
from canonode.tables.ids import as_integers, as_keys, without_zero_fractions
from canonode.tables.numbers import Gaps, parse_numbers
from canonode.tables.parsed_column import without_gaps


def label_values(
    column: pa.Array | pa.ChunkedArray, origin: str, decimal: str | None = None, gaps: Gaps = None
) -> tuple[pa.Array, list[str]]:
    """The values, and notes. As in `encode_labels`, a -1 below two or more other numbers is a gap."""
    cells = plain(column)
    numbers = _numbers(cells.combine_chunks(), decimal, gaps)
    if numbers is None:
        notes: list[str] = []
        codes, classes = encode_labels(cells, origin, gaps, notes)
        return as_keys(pa.array(classes.tolist())).take(pa.array(codes, mask=codes < 0)), notes
    distinct = np.asarray(numbers.drop_null().unique())
    if gaps or len(distinct) <= 2 or distinct[distinct < 0].tolist() != [-1]:
        return numbers, []
    is_gap = pc.equal(numbers, -1)
    return pc.if_else(is_gap, None, numbers), [minus_one_note(origin, is_gap.true_count)]


def _numbers(cells: pa.Array, decimal: str | None, gaps: Gaps) -> pa.Array | None:
    """Integers where all are whole. None unless every label is a finite number."""
    if pa.types.is_integer(cells.type):
        return cells
    if not (is_text(cells) or pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type)):
        return None
    cells = without_gaps(cells, gaps)
    if is_text(cells):
        text = pc.utf8_trim_whitespace(as_keys(cells))
        if (integers := as_integers(text)) is not None:
            return integers
        # Codes such as 007 are names.
        if pc.any(pc.match_substring_regex(without_zero_fractions(text), r"^0\d")).as_py():
            return None
    numbers = parse_numbers(cells, decimal)
    values = np.asarray(numbers.drop_null())
    if numbers.null_count > cells.null_count or not np.isfinite(values).all():
        return None
    return numbers.cast(pa.int64()) if np.all((values % 1 == 0) & (np.abs(values) < 2**53)) else numbers
