"""The node column, if any, that a reader would know the nodes by."""

from __future__ import annotations

import re

import pyarrow as pa
import pyarrow.compute as pc

from canonode.tables.cells import is_text, plain

_HEADER = re.compile(r"name|title|label|caption|handle|login", re.IGNORECASE)
_LONGEST_SHOWN = 120
_LONGEST_USUAL = 60


def find_names(columns: pa.Table | None) -> list[str] | None:
    """Each node's name, or "" where it has none."""
    if columns is None:
        return None
    candidates = [
        (likeness, -position, cells)
        for position, (header, column) in enumerate(zip(columns.column_names, columns.columns, strict=True))
        if is_text(cells := plain(column)) and (likeness := _likeness(header, cells.drop_null()))
    ]
    if not candidates:
        return None
    names = (name or "" for name in max(candidates)[2].to_pylist())
    return [name if len(name) <= _LONGEST_SHOWN else f"{name[: _LONGEST_SHOWN - 1]}…" for name in names]


def _likeness(header: str, cells: pa.ChunkedArray) -> float:
    """Above 0 for mostly distinct words. Without a telling header they must be short, and no lists."""
    if not len(cells):
        return 0

    def share(pattern: str) -> float:
        return float(pc.sum(pc.match_substring_regex(cells, pattern)).as_py() / len(cells))

    distinct = float(pc.count_distinct(cells).as_py() / len(cells))
    if _HEADER.search(header):
        return 1 + distinct if distinct > 0.5 and share(r"\pL") > 0.5 else 0
    is_short = pc.mean(pc.utf8_length(cells)).as_py() <= _LONGEST_USUAL
    is_worded = share(r"\pL\pL") > 0.9 and share(r"[|;\[{]|\d{4}|\S,\S") < 0.2
    return distinct if distinct > 0.9 and is_short and is_worded else 0
