"""Telling what a table column holds."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.features.number_lists import NumberLists, looks_like_tags, read_number_lists
from canonode.features.spellings import Spellings, reads_as_number
from canonode.features.tags import commonest_delimiter, find_tags, share_matching
from canonode.features.terms import TermCounts, count_categories, count_tags, count_words
from canonode.tables.dates import is_typed_date, read_dates
from canonode.tables.numbers import USUAL_GAPS, Gaps, parse_numbers
from canonode.tables.options import option
from canonode.tables.parsed_column import (
    ParsedColumn,
    as_text,
    filled,
    first_example,
    read_numbers,
    shown_mark,
)

UNUSABLE = "unusable"

# The share of filled cells that must be numbers, or dates, for the others to count as gaps.
_MOSTLY = 0.8
_PROBE_ROWS = 300
_NUMBER_LIST = r"^\d+(?:\s*[,;|]\s*\d+)+$"
_SHORT_NUMBER = re.compile(r"-?\d{1,30}(?:\.\d{1,30})?")
_CODE_NAME = re.compile(
    r"^id |(?:^| )(?:id|uid|uuid|guid|key|idx|code|zip|zipcode|postcode|phone|isbn|pmid)(?: \d+)?$"
    r"|(?:^| )(?:postal|plz|ean|upc|sku|category|cluster|community|modularity class)$"
    r"|(?:user|node|item|page|account|customer|product|paper|author)id$"
)
_ROW_NUMBER_NAME = re.compile(r"(?:unnamed|column|index level)(?: \d+)?|index|row|row number|no|nr|")
# A frame's index, as pandas writes and reads it. Filtering leaves holes in it.
_INDEX_NAME = re.compile(r"(?:unnamed|column|level|index level) 0|index")
_TIME_NAME = re.compile(r"time|date|stamp|epoch|created|updated|(?:^| )(?:ts|at)$")


class Reading(NamedTuple):
    """A column's role and its values, read that way.

    `values` holds floats for numbers, dates and vectors, and counts for categories, tags and text.
    `spelling` is the decimal mark, order of day and month, or delimiter that the cells showed.
    `remark` says why the column, or part of it, is left out. `gap_words` are what the `gaps` were
    counted by.
    """

    role: str
    values: Any = None
    spelling: str | None = None
    remark: str = ""
    gaps: int = 0
    gap_words: Gaps = None


_IDENTIFIER = Reading("identifier", remark="only identifies its row")


def detect_role(column: ParsedColumn) -> Reading:
    if (values := _plain_numbers(column)) is not None:
        return _numbers_or_codes(column, values, None)._replace(gaps=column.cells.null_count)
    present = filled(column.cells, column.gaps)
    if has_na := column.gaps is None and _has_the_code_na(column, present):
        column = column._replace(gaps=tuple(word for word in USUAL_GAPS if word != "na"))
        present = filled(column.cells, column.gaps)
    reading = _detect(column, present)
    if has_na and reading.role == "category":
        remark = f"has NA among two-letter codes, so that is a value too. If not, pass {option('gaps', 'NA')}"
        reading = reading._replace(remark=remark)
    return reading._replace(gaps=int((~present).sum()), gap_words=column.gaps)


def _plain_numbers(column: ParsedColumn) -> NDArray[np.float64] | None:
    """Text that Arrow reads whole as finite numbers needs no other look. Wide tables are mostly that."""
    cells, is_usual = column.cells, not (column.role or column.gaps is not None or column.decimal == ",")
    # A cast fails slowly, so the first cell has to promise well.
    if is_usual and column.is_text and len(cells) and _SHORT_NUMBER.fullmatch(cells[0].as_py() or ""):
        with suppress(pa.ArrowInvalid):
            values: NDArray[np.float64] = cells.cast(pa.float64()).to_numpy(False, writable=True)
            if np.count_nonzero(np.isfinite(values)) == len(cells) - cells.null_count:
                return values
    return None


def _has_the_code_na(column: ParsedColumn, present: NDArray[np.bool_]) -> bool:
    """Namibia, or North America."""
    if not column.is_text or present.sum() + column.cells.null_count == len(present):
        return False
    # Numbers and free text are spared the look at every spelling.
    first = column.cells[int(present.argmax())].as_py() or ""
    if first[-1:].isdigit() or len(distinct := column.cells.unique()) > 1000:
        return False
    cells = {cell.strip() for cell in distinct.to_pylist() if cell}
    others = [cell for cell in cells if cell.lower() not in USUAL_GAPS]
    codes = [cell for cell in others if len(cell) == 2 and cell.isalpha() and cell.isupper()]
    return "NA" in cells and 2 * len(codes) > len(others) and not all(map(reads_as_number, codes))


def _detect(column: ParsedColumn, present: NDArray[np.bool_]) -> Reading:
    kind = column.cells.type
    if not present.any():
        return Reading(UNUSABLE, remark="has no values")
    is_nested = pa.types.is_nested(kind.value_type if column.is_list else kind)
    if is_nested or (not column.is_list and ("binary" in str(kind) or pa.types.is_interval(kind))):
        return Reading(UNUSABLE, remark=f"has the type {kind}, which cannot be read as features")
    if column.role == "drawing":
        return Reading(UNUSABLE, remark="is for drawing")
    if column.role is not None:
        return _as_told(column, present, column.role)
    if column.is_list:
        return _as_number_lists(column) or Reading("tags", count_tags(column, None))
    if is_typed_date(column):
        return Reading("date", read_dates(column).days)
    if not column.is_text:
        return _as_numbers(column, present) or Reading(UNUSABLE, remark="has no finite numbers")

    # A few rows, spread over the table, spare each reader a pass over a column that is plainly not its kind.
    rows = np.flatnonzero(present)
    probe = column._replace(cells=column.cells.take(rows[:: max(1, len(rows) // _PROBE_ROWS)]))
    # Numbers have too many spellings to look at each.
    spellings = None if all(map(reads_as_number, probe.cells[:4].to_pylist())) else Spellings(probe.cells)
    enough = _MOSTLY * len(rows) - 0.51 if len(probe.cells) == len(rows) else len(probe.cells) / 2
    if spellings is None:
        are_numbers = np.isnan(read_numbers(probe, column.decimal)).mean() <= 0.5
    else:
        are_numbers = spellings.most_numbers() >= enough
    if are_numbers and (found := _as_numbers(column, present)):
        return found
    spellings = spellings or Spellings(probe.cells)
    if spellings.most_dates() >= enough:
        dates = read_dates(probe)
        if (dates.ambiguous | ~np.isnan(dates.days)).mean() >= 0.5 and (
            found := _as_dates(column, present, (1 - _MOSTLY) * len(rows))
        ):
            return found
    lists = read_number_lists(probe) if spellings.may_be_number_lists(column.gaps) else None
    if lists and lists.lengths.max() > 1 and (found := _as_number_lists(column)):
        return found
    tags = find_tags(column, probe) if spellings.may_be_tags() else None
    return Reading("tags", *tags) if tags else _as_words(column, spellings, len(rows))


def _as_told(column: ParsedColumn, present: NDArray[np.bool_], role: str) -> Reading:
    if role in ("category", "text"):
        return Reading(role, (count_words if role == "text" else count_categories)(column))
    if role == "tags":
        text = column._replace(cells=as_text(column.cells, column.gaps))
        delimiter = commonest_delimiter(text) or ("/" if share_matching(text, "/") else " ")
        return Reading(role, count_tags(column, delimiter), None if column.is_list else delimiter)
    found = None
    if role == "number":
        mark = shown_mark(column)
        values = read_numbers(column, mark)
        if not np.isnan(values).all():
            found = _with_unread(Reading(role, values, mark), column, present & np.isnan(values))
    elif role == "date":
        found = _as_dates(column, present, most_unread=present.sum() - 1)
    elif (lists := read_number_lists(column)) and lists.lengths.any():
        found = _as_vectors(lists)
    if found is None:
        raise InputError(
            f"The column {column.name!r} holds no {role}s, but cells such as "
            f"{first_example(column, present)}. Convert them, or change {option('roles')}."
        )
    return found


def _as_numbers(column: ParsedColumn, present: NDArray[np.bool_]) -> Reading | None:
    mark = shown_mark(column)
    values = read_numbers(column, mark)
    unread = present & np.isnan(values)
    if column.is_text and unread.any():
        others = column.cells.filter(unread)
        # In "521,92,111" beside "521,111", the commas divide tags and are not thousands marks.
        lists = pc.match_substring_regex(others, _NUMBER_LIST).true_count
        are_lists = lists > len(others) / 2 and (lists > 1 or present.sum() < 50)
        if are_lists or unread.sum() > (1 - _MOSTLY) * present.sum() + 0.5:
            return None
        # Beside M, an F is not "false".
        if (
            parse_numbers(column.cells, mark).null_count == len(values)
            and np.isin(values[present & ~unread], (0, 1)).all()
        ):
            return None
    # Without a "no" among them, words such as X and Y are more likely two categories than two kinds of "yes".
    if np.isnan(values).all() or (np.nanmin(values) == np.nanmax(values) == 1 and _several_words(column)):
        return None
    reading = _numbers_or_codes(column, values, None if column.decimal else mark)
    return _with_unread(reading, column, unread) if reading.role == "number" else reading


def _several_words(column: ParsedColumn) -> bool:
    return bool(pc.utf8_is_alpha(count_categories(column).terms).true_count > 1)


def _numbers_or_codes(column: ParsedColumn, values: NDArray[np.float64], mark: str | None) -> Reading:
    """Whole numbers can be names. It takes a telling header or spelling to treat them so."""
    numbers = Reading("number", values, mark)
    seen = values[~np.isnan(values)]
    if not len(seen) or seen.min() < 0 or seen.max() <= 1 or (seen != np.round(seen)).any():
        return numbers
    name = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name).lower()))
    padded = (
        column.is_text and pc.match_substring_regex(column.cells, r"^0\d{3,}$").true_count > len(seen) / 20
    )
    if _CODE_NAME.search(name) or (padded and not _TIME_NAME.search(name)):
        return _category_or_identifier(count_categories(column), len(seen))
    counts_up = np.ptp(seen) == len(seen) - 1 and _ROW_NUMBER_NAME.fullmatch(name)
    numbered = len(seen) >= 20 and (counts_up or _INDEX_NAME.fullmatch(name))
    typed_floats = pa.types.is_floating(column.cells.type) or pa.types.is_duration(column.cells.type)
    long = np.median(seen) >= 1e14 and seen.max() < 2e19 and not typed_floats and not _TIME_NAME.search(name)
    if (numbered or long) and pc.count_distinct(column.cells).as_py() >= len(seen):
        return _IDENTIFIER
    return numbers


def _as_dates(column: ParsedColumn, present: NDArray[np.bool_], most_unread: float) -> Reading | None:
    dates = read_dates(column)
    unread = present & np.isnan(dates.days) & ~dates.ambiguous
    if unread.sum() > most_unread:
        return None
    if dates.ambiguous.any():
        return Reading(
            UNUSABLE,
            remark=f"has dates such as {first_example(column, dates.ambiguous)}, which could start with "
            "the day or the month: write them as YYYY-MM-DD",
        )
    reading = _with_unread(Reading("date", dates.days, dates.order), column, unread)
    if not column.is_text:
        return reading
    has_century = pc.match_substring_regex(column.cells, "(?:^|[^+])[0-9０-９]{4}").fill_null(True)
    if not (~np.isnan(dates.days) & ~np.asarray(has_century)).any():
        return reading
    remark = "has two-digit years, which are read as 1969 to 2068: write any others in full"
    return reading._replace(remark=", and ".join(filter(None, (reading.remark, remark))))


def _with_unread(reading: Reading, column: ParsedColumn, unread: NDArray[np.bool_]) -> Reading:
    return reading._replace(remark=unread_remark(column, unread, reading.role)) if unread.any() else reading


def unread_remark(column: ParsedColumn, unread: NDArray[np.bool_], role: str) -> str:
    count, example = int(unread.sum()), first_example(column, unread)
    if count == 1:
        return f"has 1 cell that is not a {role} and counts as a gap: {example}"
    return f"has {count:,} cells that are not {role}s and count as gaps, such as {example}"


def _as_number_lists(column: ParsedColumn) -> Reading | None:
    lists = read_number_lists(column)
    if lists is None:
        return None
    if looks_like_tags(column, lists):
        # Numbers divided by spaces alone are read as words, which comes to the same.
        divided = column.is_list or pc.any(pc.match_substring_regex(column.cells, "[,;|]")).as_py()
        return Reading("tags", count_tags(column, None)) if divided else Reading("text", count_words(column))
    return _as_vectors(lists)


def _as_vectors(lists: NumberLists) -> Reading:
    lengths = lists.lengths[lists.lengths > 0]
    if lengths.min() < lengths.max():
        return Reading(
            UNUSABLE,
            remark=f"has lists of {lengths.min():,} to {lengths.max():,} numbers: "
            "give every row's vector one length",
        )
    return Reading("vector", lists.matrix(int(lengths[0])))


def _as_words(column: ParsedColumn, probe: Spellings, n_filled: int) -> Reading:
    categories = count_categories(column)
    n_values = len(categories.terms)
    mean_words, phrases = probe.mean_words(), probe.share_of_phrases() >= 0.2
    # Values that recur are categories, unless they are sentences, whose words say more than their equality.
    if not phrases or n_values == 1 or (2 * n_values <= n_filled + 1 and mean_words < 4):
        return _category_or_identifier(categories, n_filled)
    words = count_words(column)
    rows = words.rows_with_term()
    if mean_words < 3 and not ((rows > 1) & (rows < n_filled)).any():
        return _category_or_identifier(categories, n_filled)
    return Reading("text", words)


def _category_or_identifier(categories: TermCounts, n_filled: int) -> Reading:
    alone = int((categories.rows_with_term() == 1).sum())
    return _IDENTIFIER if alone > max(1, 0.9 * n_filled) else Reading("category", categories)
