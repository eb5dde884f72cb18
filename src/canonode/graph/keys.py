"""What tells nodes apart: an id, and in a bipartite graph a side."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from canonode.errors import InputError


def text_keys(ids: pa.Array, sides: pa.Array | None = None) -> pa.Array:
    """Text that identifies each node across graphs, whether a file held its id as a number or as text."""
    keys = ids.cast(pa.large_string())
    if not pa.types.is_integer(ids.type) and pc.all(pc.match_substring_regex(keys, r"^-?\d+\.0$")).as_py():
        # Whole numbers that passed through a spreadsheet.
        keys = pc.utf8_slice_codeunits(keys, 0, -2)
    if sides is None:
        return keys
    separator = pa.scalar("\x1f", pa.large_string())
    return pc.binary_join_element_wise(sides.cast(pa.large_string()), keys, separator)


def checked_ids(ids: ArrayLike) -> NDArray[Any]:
    """Convert ids to the form of `Graph.ids`, refusing gaps and repeats."""
    values = np.asarray(ids) if hasattr(ids, "dtype") else np.array(ids, dtype=object)
    if values.ndim != 1:
        raise InputError(f"ids has shape {values.shape}. Give a flat list with one id for each node.")
    values = values.copy() if values.dtype.kind in "iu" else _integers_or_text(values.tolist())
    check_distinct(values)
    return values


def check_distinct(ids: NDArray[Any], sides: NDArray[Any] | None = None) -> None:
    keys = ids.tolist() if sides is None else list(zip(ids.tolist(), sides.tolist(), strict=True))
    if len(set(keys)) < len(keys):
        repeated = next(key for key, count in Counter(keys).items() if count > 1)
        named = repr(repeated) if sides is None else f"{repeated[0]!r} of the side {repeated[1]!r}"
        raise InputError(
            f"The id {named} is given to more than one node. Make the ids unique, or use read_graph, which "
            "takes equal ids for one node."
        )


def _integers_or_text(items: list[Any]) -> NDArray[Any]:
    for position, item in enumerate(items):
        if item is None or (isinstance(item, float) and np.isnan(item)):
            raise InputError(f"The id at position {position} is {item}. Give every node an id.")
    items = [int(item) if isinstance(item, float) and item.is_integer() else item for item in items]
    if items and all(isinstance(item, int | np.integer) for item in items):
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= min(items) and max(items) <= np.iinfo(dtype).max:
                return np.array(items, dtype=dtype)
    text = [
        item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item) for item in items
    ]
    return np.array(text, dtype=object)
