"""A label column as numbers or text, with null wherever a cell stands for no label."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from canonode.reading.labels import encode_labels
from canonode.tables.cells import is_text, plain
from canonode.tables.ids import as_integers, as_keys, without_zero_fractions
from canonode.tables.numbers import is_missing, parse_numbers
from canonode.wording import counted


def label_values(
    column: pa.Array | pa.ChunkedArray, origin: str, decimal: str | None = None
) -> tuple[pa.Array, list[str]]:
    """The values, and notes. As in `encode_labels`, a -1 below two or more other numbers is a gap."""
    cells = plain(column)
    numbers = _numbers(cells.combine_chunks(), decimal)
    if numbers is None:
        codes, classes = encode_labels(cells, origin)
        return as_keys(pa.array(classes.tolist())).take(pa.array(codes, mask=codes < 0)), []
    distinct = np.asarray(numbers.drop_null().unique())
    if len(distinct) <= 2 or distinct[distinct < 0].tolist() != [-1]:
        return numbers, []
    is_gap = pc.equal(numbers, -1)
    note = (
        f"{origin}: took -1 for no label, in {counted(is_gap.true_count, 'row')}. If it is a real value, "
        "write it as a word or add 1 to every label."
    )
    return pc.if_else(is_gap, None, numbers), [note]


def _numbers(cells: pa.Array, decimal: str | None) -> pa.Array | None:
    """Integers where all are whole. None unless every label is a finite number."""
    if pa.types.is_integer(cells.type):
        return cells
    if not (is_text(cells) or pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type)):
        return None
    cells = pc.if_else(is_missing(cells), None, cells)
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
