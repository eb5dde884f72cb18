"""Dates and times, typed or spelled out, as days since 1970 in UTC."""

from __future__ import annotations

import math
import re
import unicodedata
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from canonode.tables.parsed_column import UNITS_PER_SECOND, ParsedColumn, as_floats, as_text, folded

DAY_FIRST, MONTH_FIRST = "day first", "month first"

_EPOCH = datetime(1970, 1, 1)
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_TIME = re.compile(
    r"(?:t|,? +(?:at +)?)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? *(?:([ap])\.?m\.?)?"
    r" *(?:z|utc|gmt)?(?:([+-])(\d\d):?(\d\d)?)?$"
)
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/年년] ?|\.(?=\d+\.))(\d\d?)(?:[-/.月월] ?(\d\d?))?[日일月]?")
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH = r"(?P<month>[a-z]{3,9})"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_NAMED = [
    re.compile("[-/., ]+".join(fields))
    for fields in (
        (_DAY, _MONTH, _YEAR),
        (_MONTH, _DAY, _YEAR),
        (r"(?P<year>\d{4})", _MONTH, _DAY),
        (_MONTH, r"(?P<year>\d{4})"),
    )
]


class Dates(NamedTuple):
    """`days` is NaN for cells that are not dates, and for the `ambiguous` ones, which have two readings."""

    days: NDArray[np.float64]
    order: str | None
    ambiguous: NDArray[np.bool_]


def is_typed_date(column: ParsedColumn) -> bool:
    return bool(pa.types.is_date(column.cells.type) or pa.types.is_timestamp(column.cells.type))


def read_dates(column: ParsedColumn, order: str | None = None) -> Dates:
    """Read 01/02/2024 in the order that the column's other cells prove, or failing that in `order`."""
    unambiguous = np.zeros(len(column.cells), dtype=bool)
    day_first, month_first = both_readings(column)
    if day_first is month_first:
        return Dates(day_first, None, unambiguous)
    no_day, no_month = np.isnan(day_first), np.isnan(month_first)
    only_day, only_month = (no_month & ~no_day).any(), (no_day & ~no_month).any()
    if only_day or only_month:
        order = None if only_day and only_month else DAY_FIRST if only_day else MONTH_FIRST
    if order is not None:
        preferred, other = (day_first, month_first) if order == DAY_FIRST else (month_first, day_first)
        return Dates(np.where(np.isnan(preferred), other, preferred), order, unambiguous)
    ambiguous = np.abs(day_first - month_first) > 0
    return Dates(np.where(ambiguous, np.nan, np.fmin(day_first, month_first)), None, ambiguous)


def both_readings(column: ParsedColumn) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The days with the day first and with the month first. Typed and ISO dates give one array twice."""
    if is_typed_date(column):
        return (days := _typed_days(column.cells)), days
    text = as_text(column.cells, column.gaps)
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            return (days := _typed_days(text.cast(pa.timestamp("us", zone)))), days
    encoded = text.dictionary_encode(null_encoding="encode")
    readings = np.array([_readings(cell or "") for cell in folded(encoded.dictionary).to_pylist()])
    day_first, month_first = readings[encoded.indices.to_numpy()].T
    return day_first, month_first


def may_be_date(cell: str) -> bool:
    """True of every cell that `read_dates` reads."""
    cell = unicodedata.normalize("NFKC", cell.strip()).casefold()
    return bool(re.match(r"\d{4}-\d\d-", cell)) or not all(map(math.isnan, _readings(cell)))


def _typed_days(cells: pa.Array) -> NDArray[np.float64]:
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    ticks = cells.view(pa.int64()).cast(pa.float64(), safe=False)
    return as_floats(ticks) / (86_400 * UNITS_PER_SECOND[cells.type.unit])


def _readings(cell: str) -> tuple[float, float]:
    """The cell's value with the day first and with the month first."""
    if len(cell) > 60:
        return np.nan, np.nan
    cell, clock = _WEEKDAY.sub("", cell), 0.0
    if time := _TIME.search(cell):
        cell, clock = cell[: time.start()], _seconds(time)
    if found := _YEAR_LAST.fullmatch(cell):
        first, separator, second, year = found.groups()
        day_first = _days(year, int(second), first, clock)
        if separator != ".":
            return day_first, _days(year, int(first), second, clock)
        # Dates with dots put the day first, and 1.2.10 is a version.
        days = day_first if len(year) == 4 or len(first + second) == 4 else np.nan
    elif found := _YEAR_FIRST.fullmatch(cell) or _COMPACT.fullmatch(cell):
        days = _days(found[1], int(found[2]), found[3], clock)
    elif found := next(filter(None, (pattern.fullmatch(cell) for pattern in _NAMED)), None):
        month = next((at for at, name in enumerate(_MONTHS, 1) if name.startswith(found["month"])), 0)
        days = _days(found["year"], month, found.groupdict().get("day"), clock)
    else:
        days = np.nan
    return days, days


def _seconds(time: re.Match[str]) -> float:
    hours, minutes, seconds, half, sign, zone_hours, zone_minutes = time.groups("0")
    hour = int(hours) if half == "0" else int(hours) % 12 + 12 * (half == "p")
    zone = (int(zone_hours) * 60 + int(zone_minutes)) * (-1 if sign == "-" else 1)
    return (hour * 60 + int(minutes) - zone) * 60 + float(seconds.replace(",", "."))


def _days(year: str, month: int, day: str | None, seconds: float) -> float:
    # POSIX's rule for years of two digits, which does not depend on today's date.
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        date = datetime(century + int(year), month, int(day or 1))
    except ValueError:
        return np.nan
    return (date - _EPOCH + timedelta(seconds=seconds)) / timedelta(days=1)
