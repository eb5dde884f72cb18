"""Numbers and gaps, as people write them in cells."""

from __future__ import annotations

import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from canonode.tables.cells import is_text, one_array

_SURE_GAPS = [
    *("", "?", "\\n", "n/a", "n.a.", "n.a", "n/d", "k.a."),
    *("<na>", "nan", "-nan", "null", "(null)", "(blank)"),
    *("#n/a", "#na", "#nv", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "#name?"),
]
# Among names these may be meant: NA beside EU, or - beside +.
USUAL_GAPS = (*_SURE_GAPS, "-", "--", "---", "–", "—", ".", "..", "na", "nat", "none", "nil", "missing")
# The words that stand for no value, as `Options.gaps` has them. None is the usual ones.
Gaps = tuple[str, ...] | None

# Arrow and `re` both read the patterns below, so Unicode's classes are spelled out.
_SPACES = " \u00a0\u1680\u2000-\u200a\u202f\u205f\u3000"
_CURRENCY = "(?:(?:us|r|a|c)?[$¢-¥֏\u060b\u07fe\u07ff৲৳৻૱௹฿៛₠-\u20cf꠸\ufdfc﹩＄￠￡￥￦]|usd|eur|gbp|chf)"
# These leave only the sign, the digits and their marks.
_REWRITES = (
    (f"[{_SPACES}٬]", " "),
    ("[−–‐‑－]", "-"),
    ("[’ʼ]", "'"),
    ("[．٫]", "."),
    (rf"^([-+(]?){_CURRENCY} *", r"\1"),
    (rf" *(?:{_CURRENCY}|%)(\)?)$", r"\1"),
    (r"^\((.+)\)$", r"-\1"),
    (r"^([\d.,' ]*\d)-$", r"-\1"),
)
# The zero of the full-width, Arabic and Persian digits.
_OTHER_ZEROS = "０٠۰"


def _number_pattern(mark: str, group: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group} '_]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    return rf"^[+-]?(?:(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?|inf|infinity)$"


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_NUMBER_DATE_OR_TIME = re.compile("|".join([*_NUMBER.values(), r"[-+]?\d[\d.,' /:-]*"]))
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")
# Other scripts' digits are left for `parse_numbers` to judge.
_MAYBE_NUMBER = re.compile("|".join([*_NUMBER.values(), r"(?s:.*(?![0-9])\d.*)"]))


def is_numeric(cell: str) -> bool:
    """Whether a cell is no name: a number for `parse_numbers`, or digits and marks as in a date or a time."""
    return bool(re.search(r"\d", cell)) and may_be_number(cell, _NUMBER_DATE_OR_TIME)


def may_be_number(cell: str, grammar: re.Pattern[str] = _MAYBE_NUMBER) -> bool:
    """True of every cell that `parse_numbers` reads, and far quicker than it for a few cells."""
    if grammar.fullmatch(cell):
        return True
    if not re.search(r"(?i)\d|inf", cell):
        return False
    text = cell.strip().lower()
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return grammar.fullmatch(text) is not None


def parse_numbers(column: pa.Array | pa.ChunkedArray, decimal: str | None) -> pa.Array:
    """Read a column as float64, with null where a cell is blank or not a number.

    `decimal` is "." or ",". With None the column's own cells decide, and `1,234` alone is 1234.
    Thousands marks and currency signs are dropped, `(5)` is -5 and `5%` is 0.05. Infinities are kept.
    """
    cells = one_array(column)
    if not is_text(cells):
        kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
        if not any(is_kind(cells.type) for is_kind in kinds):
            return pa.nulls(len(cells), pa.float64())
        return _without_nan(cells.cast(pa.float64(), safe=False))
    # A cast fails slowly, one cell after another.
    is_word = len(cells) and re.match("(?i)(?!inf|nan)[a-z]", cells[0].as_py() or "")
    if not is_word and (decimal != "," or not pc.any(pc.match_substring(cells, ".")).as_py()):
        with suppress(pa.ArrowInvalid):
            return _without_nan(cells.cast(pa.float64()))
    encoded = cells.dictionary_encode()
    if len(encoded.dictionary) <= 20 and not any(map(may_be_number, encoded.dictionary.to_pylist())):
        return pa.nulls(len(cells), pa.float64())
    text = _tidy(encoded.dictionary)
    mark = decimal or _evident_mark(text) or "."
    plain = pc.if_else(pc.match_substring_regex(text, _NUMBER[mark]), text, None)
    plain = pc.replace_substring_regex(plain, r"^\+|[ '_,]" if mark == "." else r"^\+|[ '_.]", "")
    values = pc.replace_substring(plain, ",", ".").cast(pa.float64())
    values = pc.if_else(pc.match_substring(encoded.dictionary, "%"), pc.divide(values, 100.0), values)
    return values.take(encoded.indices)


def decimal_mark(column: pa.Array | pa.ChunkedArray) -> str | None:
    """The mark that a text column's numbers show: `1,5` and `1.5` show one, `15` and `1,500` do not."""
    return _evident_mark(_tidy(one_array(column).unique()))


def is_missing(
    column: pa.Array | pa.ChunkedArray, among_names: bool = False, gaps: Gaps = None
) -> pa.BooleanArray:
    """Which cells are null, NaN, blank, or one of `gaps`, or without those a usual word such as `N/A`."""
    cells = one_array(column)
    is_gap = pc.is_null(cells, nan_is_null=True)
    if is_text(cells):
        words = pa.array(gaps or (_SURE_GAPS if among_names else USUAL_GAPS), cells.type)
        lower = pc.utf8_lower if gaps else pc.ascii_lower
        is_gap = pc.or_(is_gap, pc.is_in(lower(pc.utf8_trim_whitespace(cells)), words))
    # The gap -999 is also -999.0, as text or as a number of the column's own precision.
    numbers = list(map(float, filter(_PLAIN_NUMBER.fullmatch, gaps or ())))
    if numbers and cells.type != pa.bool_():
        kind = cells.type if cells.type == pa.float32() else pa.float64()
        is_gap = pc.or_(is_gap, pc.is_in(parse_numbers(cells, None).cast(kind), pa.array(numbers, kind)))
    return is_gap


def _without_nan(values: pa.Array) -> pa.Array:
    is_nan = pc.is_nan(values)
    return pc.if_else(is_nan, None, values) if is_nan.true_count else values


def _tidy(text: pa.Array) -> pa.Array:
    # No number is this long, and free text would be slow to search.
    text = pc.if_else(pc.less_equal(pc.binary_length(text), 400), text, None)
    if pc.any(pc.match_substring_regex(text, "[０-９٠-٩۰-۹]")).as_py():
        for zero in _OTHER_ZEROS:
            for digit in range(10):
                text = pc.replace_substring(text, chr(ord(zero) + digit), str(digit))
    text = pc.ascii_lower(pc.utf8_trim_whitespace(text))
    for pattern, replacement in _REWRITES:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _evident_mark(text: pa.Array) -> str | None:
    with_point = pc.match_substring_regex(text, _NUMBER["."])
    with_comma = pc.match_substring_regex(text, _NUMBER[","])
    points = pc.and_not(with_point, with_comma).true_count
    commas = pc.and_not(with_comma, with_point).true_count
    if commas > points:
        return ","
    return "." if points else None
