"""The names that a reader would know the nodes and the label by."""

from __future__ import annotations

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from canonode.tables.cells import is_text, plain
from canonode.tables.table import folded

_HEADER = re.compile(r"name|title|label|caption|handle|login", re.IGNORECASE)
# For all names together, so that a column of whole articles cannot make the page too large to open.
_MOST_CHARACTERS = 30_000_000
_LONGEST_USUAL = 60
_LABEL = re.compile(r""", label (?:(['"])(.+?)\1|(column \d+))(?=, |$)""")


def find_names(columns: pa.Table | None) -> list[str] | None:
    """Each node's name from the likeliest column that has one, or "". Sides often have a column each."""
    if columns is None:
        return None
    candidates = [
        (likeness, -position, cells)
        for position, (header, column) in enumerate(zip(columns.column_names, columns.columns, strict=True))
        if is_text(cells := plain(column)) and (likeness := _likeness(header, cells.drop_null()))
    ]
    if not candidates:
        return None
    names, longest = [""] * columns.num_rows, _MOST_CHARACTERS // columns.num_rows
    for *_, cells in sorted(candidates, reverse=True):
        names = [name or cell or "" for name, cell in zip(names, cells.to_pylist(), strict=True)]
    return [name if len(name) <= longest else f"{name[: longest - 1]}…" for name in names]


def label_column(sources: Sequence[str]) -> str:
    """The label's header, or "". Graphs and stores keep it only in their lines on what was read."""
    found = next(filter(None, map(_LABEL.search, sources)), None)
    return found[2] or found[3] if found else ""


def _likeness(header: str, cells: pa.ChunkedArray) -> float:
    """Above 0 for mostly distinct words. Without a telling header they must be short, and no lists."""
    if not len(cells):
        return 0

    def share(pattern: str) -> float:
        return float(pc.sum(pc.match_substring_regex(cells, pattern)).as_py() / len(cells))

    distinct = float(pc.count_distinct(cells).as_py() / len(cells))
    if _HEADER.search(header):
        is_distinct = distinct > 0.5 or folded(header) == "name"
        return 1 + distinct if is_distinct and share(r"\pL") > 0.5 else 0
    is_short = pc.mean(pc.utf8_length(cells)).as_py() <= _LONGEST_USUAL
    is_worded = share(r"\pL\pL") > 0.9 and share(r"[|;\[{]|\d{4}|\S,\S") < 0.2
    return distinct if distinct > 0.9 and is_short and is_worded else 0
