"""Which readers are worth trying on a text column, judged from its distinct cells.

Each reader compiles several patterns, whatever the number of rows, so that thousands of short columns cannot
afford them all. These tests never rule out a reader that would succeed.
"""

from __future__ import annotations

import re
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from canonode.features.terms import DELIMITERS, UNSPACED
from canonode.tables.dates import may_be_date
from canonode.tables.numbers import USUAL_GAPS, Gaps, may_be_number
from canonode.tables.parsed_column import YES_AND_NO

# The start of a name such as "level_3". A currency, a month or a weekday could go on otherwise.
_NAME = re.compile(
    r"(?i)(?!inf|us|eur|gbp|chf|jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)"
    r"[a-z][a-z0-9_ -]"
)
_CLOCK = re.compile(r"\d:\d\d")
_BETWEEN_ITEMS = re.compile(r"[,;|\s]+")
_TAG_MARK = re.compile(rf"^\[|[{''.join(DELIMITERS)}]")
_UNSPACED = re.compile(UNSPACED)
_PHRASE = re.compile(rf"[^\t\n\f\r ][\t\n\f\r ]+[^\t\n\f\r ]|{UNSPACED}")
_YES_AND_NO = frozenset(YES_AND_NO)
_LONGEST_NUMBER = 400


class Spellings:
    """`cells` are text without gaps."""

    def __init__(self, cells: pa.Array) -> None:
        distinct, counts = pc.value_counts(cells).flatten()
        self.counts: dict[str, int] = dict(zip(distinct.to_pylist(), counts.to_numpy().tolist(), strict=True))
        self.n_cells = len(cells)

    def most_numbers(self) -> int:
        return sum(count for cell, count in self.counts.items() if reads_as_number(cell))

    def most_dates(self) -> int:
        return sum(count for cell, count in self.counts.items() if _reads_as_date(cell))

    def may_be_number_lists(self, gaps: Gaps) -> bool:
        """Some cell has several items, and none has a word among its first few."""
        if not _BETWEEN_ITEMS.search("".join(self.counts)):
            return False
        starts = [_BETWEEN_ITEMS.split(cell.strip("[](){} \t\r\n"), 3)[:3] for cell in self.counts]
        words = (item.lower() for items in starts for item in items if item.isalnum())
        return all(w in (gaps or USUAL_GAPS) or reads_as_number(w) for w in words)

    def may_be_tags(self) -> bool:
        return any(map(_TAG_MARK.search, self.counts))

    def share_of_phrases(self) -> float:
        return sum(count for cell, count in self.counts.items() if _PHRASE.search(cell)) / self.n_cells

    def mean_words(self) -> float:
        """Three characters of an unspaced script count as a word."""
        return sum(count * _words(cell.strip()) for cell, count in self.counts.items()) / self.n_cells


def reads_as_number(cell: str) -> bool:
    """Whether `read_numbers` might read it."""
    if cell.strip(" \t.").lower().replace("i\u0307", "i") in _YES_AND_NO:
        return True
    return len(cell) <= _LONGEST_NUMBER and not _NAME.match(cell) and _has_the_form(cell)


@lru_cache(2**12)
def _has_the_form(cell: str) -> bool:
    return bool(_CLOCK.search(cell)) or may_be_number(cell)


def _reads_as_date(cell: str) -> bool:
    return len(cell) <= _LONGEST_NUMBER and not _NAME.match(cell) and _cached_date_test(cell)


_cached_date_test = lru_cache(2**12)(may_be_date)


def _words(cell: str) -> float:
    return max(cell.count(" ") + 1, 0 if cell.isascii() else len(_UNSPACED.findall(cell)) / 3)
