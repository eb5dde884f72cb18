"""A label column as class numbers, or as numbers or text with null wherever there is no label."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.reading.spelling import near_twins
from canonode.tables.cells import is_text, plain, trimmed
from canonode.tables.ids import as_integers, as_keys, as_numpy, canonical_order, without_zero_fractions
from canonode.tables.numbers import Gaps, is_missing, parse_numbers
from canonode.tables.options import option
from canonode.tables.parsed_column import without_gaps
from canonode.wording import counted

# A class number for each node, and the value behind each number.
Labels = tuple[NDArray[np.int64], NDArray[Any]]


def encode_labels(
    column: pa.Array | pa.ChunkedArray, origin: str, gaps: Gaps = None, notes: list[str] | None = None
) -> Labels:
    """Number the classes by value. Gaps get -1; among the usual ones is -1 below several whole numbers."""
    cells, notes = plain(column), [] if notes is None else notes
    if pa.types.is_nested(cells.type):
        raise InputError(
            f"The label column of {origin} holds {cells.type}. Choose one with one value in a cell."
        )
    keys = as_keys(cells if is_text(cells) else without_gaps(cells, gaps))
    keys = as_keys(trimmed(pa.chunked_array([keys])))
    whole = without_zero_fractions(without_gaps(keys, gaps))
    classes = as_integers(whole.drop_null().unique())
    if classes is None:
        keys = pc.if_else(is_missing(keys, True, gaps), None, keys)
        classes = keys.drop_null().unique()
    else:
        keys = whole
        if gaps is None and len(classes) > 2 and pc.min(classes).as_py() == -1:
            classes = classes.filter(pc.not_equal(classes, -1))
            notes.append(_minus_one_note(origin, pc.equal(keys, "-1").true_count))
    classes = classes.take(canonical_order(as_keys(classes)))
    if is_text(classes) and (twins := near_twins(classes, "label")):
        notes.append(f"{origin}: {twins}. If they are one class, spell them alike.")
    numbers = np.array(pc.index_in(keys, as_keys(classes)).fill_null(-1), dtype=np.int64)
    return numbers, as_numpy(classes)


def _minus_one_note(origin: str, n_rows: int) -> str:
    rows = counted(n_rows, "row")
    return f"{origin}: took -1 for no label, in {rows}. If it is a real value, pass {option('gaps', '')}."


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
    return pc.if_else(is_gap, None, numbers), [_minus_one_note(origin, is_gap.true_count)]


def _numbers(cells: pa.Array, decimal: str | None, gaps: Gaps) -> pa.Array | None:
    """Integers where all are whole. None unless every label is a finite number."""
    if pa.types.is_integer(cells.type):
        return without_gaps(cells, gaps)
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
