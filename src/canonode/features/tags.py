"""Telling delimited tags from titles and prose."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.features.terms import DELIMITERS, UNSPACED, TermCounts, count_tags, split_cells
from canonode.tables.parsed_column import ParsedColumn


def find_tags(column: ParsedColumn, probe: ParsedColumn) -> tuple[TermCounts, str] | None:
    """Tags are short and recur in other company. The clauses of prose do neither."""
    if share_matching(probe, r"(?s)^\[.*\]$") > 0.9:
        # NumPy prints its lists without commas.
        mark = "' '" if share_matching(probe, "' '") > share_matching(probe, ",") else ","
        return count_tags(column, mark), mark
    delimiter = commonest_delimiter(probe)
    if delimiter is None or (share := share_matching(probe, re.escape(delimiter))) < 0.05:
        return None
    tags = count_tags(column, delimiter)
    rows, words = tags.rows_with_term(), words_in(tags.terms)
    if not rows.any():
        return None
    recurring = rows[rows > 1].sum() / rows.sum()
    mean_words = np.average(words, weights=rows)
    single_words = mean_words < 1.1 and share_matching(probe, UNSPACED) < 0.2
    is_tags = (recurring >= 0.5 and mean_words <= 3) or (single_words and share >= 0.5)
    return (tags, delimiter) if is_tags and not _are_titles(column, delimiter) else None


def commonest_delimiter(column: ParsedColumn) -> str | None:
    shares = {delimiter: share_matching(column, re.escape(delimiter)) for delimiter in DELIMITERS}
    return max(shares, key=shares.__getitem__) if any(shares.values()) else None


def _are_titles(column: ParsedColumn, delimiter: str) -> bool:
    """A tag can stand anywhere in its list. The phrase that opens "Compact scale, black" only ever opens."""
    parts = split_cells(column, delimiter).drop_null()
    heads = pc.utf8_trim_whitespace(pc.list_element(parts, 0))
    tails = pc.utf8_trim_whitespace(pc.list_slice(parts, 1).flatten())
    is_short = len(tails) <= 2 * len(heads)
    return bool(
        is_short and words_in(heads).mean() > 1.5 and pc.is_in(heads, tails).true_count < len(heads) / 10
    )


def share_matching(probe: ParsedColumn, pattern: str) -> float:
    return float(pc.match_substring_regex(probe.cells, pattern).true_count / len(probe.cells))


def words_in(text: pa.Array) -> NDArray[np.float64]:
    """About how many words each text has, taking three characters of an unspaced script for one."""
    spaced = pc.count_substring(text, " ").to_numpy() + 1
    return np.asarray(np.maximum(spaced, pc.count_substring_regex(text, UNSPACED).to_numpy() / 3))
