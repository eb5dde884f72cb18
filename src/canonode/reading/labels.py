"""A label column to class numbers."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.tables.cells import is_text, plain, trimmed
from canonode.tables.ids import as_integers, as_keys, as_numpy, canonical_order, without_zero_fractions
from canonode.tables.numbers import is_missing

# A class number for each node, and the value behind each number.
Labels = tuple[NDArray[np.int64], NDArray[Any]]


def encode_labels(column: pa.Array | pa.ChunkedArray, origin: str) -> Labels:
    """Number the classes in the order of their values. Gaps, and -1 among several whole numbers, get -1."""
    cells = plain(column)
    if pa.types.is_nested(cells.type):
        raise InputError(
            f"The label column of {origin} holds {cells.type}. Choose one with one value in a cell."
        )
    if not is_text(cells):
        cells = pc.if_else(is_missing(cells), None, cells)
    keys = as_keys(trimmed(pa.chunked_array([as_keys(cells)])))
    whole = without_zero_fractions(pc.if_else(is_missing(keys), None, keys))
    classes = as_integers(whole.drop_null().unique())
    if classes is None:
        keys = pc.if_else(is_missing(keys, among_names=True), None, keys)
        classes = keys.drop_null().unique()
    else:
        keys = whole
        if len(classes) > 2 and pc.min(classes).as_py() == -1:
            classes = classes.filter(pc.not_equal(classes, -1))
    classes = classes.take(canonical_order(as_keys(classes)))
    numbers = np.array(pc.index_in(keys, as_keys(classes)).fill_null(-1), dtype=np.int64)
    return numbers, as_numpy(classes)
