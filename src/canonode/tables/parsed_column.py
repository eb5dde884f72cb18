"""Reading one table column as text, numbers or lists, whatever type its file gave it."""

from __future__ import annotations

import json
import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.tables.cells import one_array
from canonode.tables.numbers import Gaps, decimal_mark, is_missing, parse_numbers
from canonode.wording import shown

# English, German, French, Spanish, Italian, Portuguese and Dutch: spreadsheets write the user's language.
_TRUE_WORDS = (
    *("true", "t", "yes", "y", "on", "x", "✓", "✔", "wahr", "ja", "vrai", "oui"),
    *("verdadero", "sí", "si", "vero", "verdadeiro", "sim", "waar"),
)
_FALSE_WORDS = (
    *("false", "f", "no", "n", "off", "✗", "falsch", "nein", "faux", "non"),
    *("falso", "não", "onwaar", "nee"),
)
YES_AND_NO = _TRUE_WORDS + _FALSE_WORDS
UNITS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


class ParsedColumn(NamedTuple):
    """A table column. Its cells are one array without dictionary encoding, in which text is large_string."""

    name: str
    cells: pa.Array
    decimal: str | None
    role: str | None = None
    gaps: Gaps = None

    @property
    def is_text(self) -> bool:
        return bool(self.cells.type == pa.large_string())

    @property
    def is_list(self) -> bool:
        return bool(pa.types.is_large_list(self.cells.type))


def flat_table(table: pa.Table) -> pa.Table:
    """Give each field of a nested record a column of its own, named `record.field`."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def column_at(table: pa.Table, position: int, gaps: Gaps = None) -> ParsedColumn:
    """`gaps` serve where the column was read without any of its own."""
    field, cells = table.field(position), one_array(table.column(position))
    known = field.metadata or {}
    mark, role, words = (known.get(key, b"").decode() or None for key in (b"decimal", b"role", b"gaps"))
    if gaps := tuple(json.loads(words)) if words else gaps:
        cells = without_gaps(cells, gaps)
    return ParsedColumn(field.name, cells, mark, role, gaps)


def without_gaps(cells: pa.Array, gaps: Gaps) -> pa.Array:
    is_gap = is_missing(cells, gaps=gaps)
    return pc.if_else(is_gap, None, cells) if is_gap.true_count > cells.null_count else cells


def filled(cells: pa.Array, gaps: Gaps = None) -> NDArray[np.bool_]:
    return ~np.asarray(is_missing(cells, gaps=gaps).to_numpy(zero_copy_only=False), dtype=bool)


def as_text(cells: pa.Array, gaps: Gaps = None) -> pa.Array:
    """Trimmed text, with null for gaps. The items of a list are joined with commas."""
    if pa.types.is_large_list(cells.type):
        items = as_text(one_array(cells.values), gaps).fill_null("")
        lists = pa.LargeListArray.from_arrays(cells.offsets, items)
        text = pc.binary_join(lists, pa.scalar(", ", pa.large_string()))
        text = pc.if_else(cells.is_valid(), text, None)
    else:
        try:
            text = cells.cast(pa.large_string())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            text = pa.array([None if x is None else str(x) for x in cells.to_pylist()], pa.large_string())
    return without_gaps(pc.utf8_trim_whitespace(text), gaps)


def folded(text: pa.Array) -> pa.Array:
    """One spelling for text that differs only in case or Unicode form."""
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return pc.ascii_lower(text)
    spellings = [x and unicodedata.normalize("NFKC", x).casefold() for x in text.to_pylist()]
    return pa.array(spellings, pa.large_string())


def as_floats(values: pa.Array) -> NDArray[np.float64]:
    """NaN stands for nulls and infinities."""
    floats = values.to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(floats), floats, np.nan)


def shown_mark(column: ParsedColumn, fallback: str | None = None) -> str | None:
    """The decimal mark that the file declared or, where there are commas to explain, that the cells show."""
    if column.decimal or not column.is_text or not pc.any(pc.match_substring(column.cells, ",")).as_py():
        return column.decimal
    return decimal_mark(column.cells) or fallback


def read_numbers(column: ParsedColumn, decimal: str | None) -> NDArray[np.float64]:
    """Numbers, durations and times of day in seconds, and booleans as 0 and 1. Anything else is NaN."""
    cells = column.cells
    if pa.types.is_duration(cells.type) or pa.types.is_time(cells.type):
        ticks = cells.view(pa.int32() if pa.types.is_time32(cells.type) else pa.int64())
        return as_floats(ticks.cast(pa.float64(), safe=False)) / UNITS_PER_SECOND[cells.type.unit]
    values = parse_numbers(cells, decimal)
    if column.is_text and values.null_count > cells.null_count:
        words = pc.utf8_lower(pc.utf8_trim(cells, " \t."))
        at = pc.index_in(words, pa.array(YES_AND_NO, pa.large_string()))
        truth = pc.less(at, len(_TRUE_WORDS)).cast(pa.float64())
        # Among other numbers a lone "x" or "n" is a remark, not a 1 or a 0.
        if not pc.any(pc.invert(pc.is_in(values.drop_null(), pa.array([0.0, 1.0])))).as_py():
            values = pc.coalesce(values, truth)
        if pc.match_substring(words, ":").true_count:
            values = pc.coalesce(values, _clock_seconds(words))
    return as_floats(values)


def _clock_seconds(text: pa.Array) -> pa.Array:
    found = pc.extract_regex(
        text,
        r"^(?:(?P<days>-?\d{1,9}) days?,? \+?)?"
        r"(?P<hours>\d{1,9}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?$",
    )
    days, hours, minutes, seconds = (parse_numbers(part, ".") for part in found.flatten())
    hours = pc.add(pc.multiply(days.fill_null(0), 24), hours)
    return pc.add(pc.multiply(pc.add(pc.multiply(hours, 60), minutes), 60), seconds.fill_null(0))


def first_example(column: ParsedColumn, rows: NDArray[Any]) -> str:
    """The first of the marked cells, quoted and cut short for a message."""
    return shown(as_text(column.cells.slice(int(np.argmax(rows)), 1), column.gaps)[0].as_py())
