"""How a text file separates and quotes its cells."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

_NAMES = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma", " ": "space"}


class Record(NamedTuple):
    line: int
    cells: list[str]
    unclosed: bool = False


class Dialect(NamedTuple):
    """A space as the delimiter stands for any run of spaces and tabs."""

    delimiter: str
    quote: str = '"'

    def __str__(self) -> str:
        return f"{_NAMES.get(self.delimiter, repr(self.delimiter))}-separated"

    def records(self, text: str) -> Iterator[Record]:
        """The rows that are not blank. Slow, but it knows line numbers and forgives stray quotes."""
        start, line = 0, 1
        while start < len(text):
            end = text.find("\n", start)
            end = len(text) if end < 0 else end
            row, unclosed = text[start:end], False
            if self.quote in row:
                cells, end, unclosed = self._quoted_cells(text, start)
            elif self.delimiter == " ":
                cells = re.split(r"[ \t]+", row.strip())
            else:
                cells = row.split(self.delimiter)
            cells = [cell.strip() for cell in cells]
            if any(cells):
                yield Record(line, cells, unclosed)
            line += text.count("\n", start, end) + 1
            start = end + 1

    def _quoted_cells(self, text: str, start: int) -> tuple[list[str], int, bool]:
        cells, unclosed, quote = [], False, self.quote
        while match := _cell_pattern(self).match(text, start):
            if match["doubled"] is not None:
                cells.append(match["doubled"].replace(quote * 2, quote))
            elif match["escaped"] is not None:
                cells.append(re.sub(rf"\\([\\{quote}])", r"\1", match["escaped"]))
            else:
                cells.append(match["bare"])
                unclosed |= match["bare"].startswith(quote) and match["bare"].count(quote) == 1
            start = match.end()
            if not match["more"]:
                break
        return cells, start, unclosed


@cache
def _cell_pattern(dialect: Dialect) -> re.Pattern[str]:
    quote, is_space = dialect.quote, dialect.delimiter == " "
    mark = r"[ \t]" if is_space else re.escape(dialect.delimiter)
    pad = " *" if dialect.delimiter == "\t" else r"[ \t]*"
    ends = rf"(?={mark}|\n|\Z)" if is_space else rf"{pad}(?={mark}|\n|\Z)"
    after = r"(?:[ \t]*(?=\n|\Z)|(?P<more>[ \t]+))" if is_space else rf"(?P<more>{mark})?"
    return re.compile(
        rf"{pad}(?:{quote}(?P<doubled>(?:[^{quote}]++|{quote}{quote})*+){quote}{ends}"
        rf"|{quote}(?P<escaped>(?:[^{quote}\\]++|\\.)*+){quote}{ends}"
        rf"|(?P<bare>(?:(?!{mark}).)*)){after}"
    )


def guess_dialect(sample: str, delimiter: str | None, ending: str) -> Dialect:
    """Choose the delimiter that gives the most rows the same number of cells."""
    single_quoted = len(re.findall(r"(?m)(?:^|[,;\t| ])'[^'\n]*'(?:$|[,;\t| ])", sample))
    quote = "'" if '"' not in sample and single_quoted > sample.strip().count("\n") * 0.8 else '"'
    if delimiter is not None:
        return Dialect(delimiter, quote)
    # On a tie the earlier wins: commas also occur in numbers, lists and prose.
    marks = ["\t", ";", ",", "|", "::"]
    fits = {mark: _fit(sample, Dialect(mark, quote)) for mark in marks if mark in sample}
    best = max(fits, key=lambda mark: fits[mark].share, default=",")
    fit = fits.get(best, _Fit(0, 1))
    spaced = _fit(sample, Dialect(" ", quote))
    if best == "\t" and fit.share >= 0.5:
        is_spaced = spaced.share > fit.share and spaced.width == fit.width
    elif best == "," and spaced.width > 2 and ending != ".csv" and not re.search(r"\D,|,\D", sample):
        # Every comma may be a decimal mark.
        is_spaced = spaced.share >= max(fit.share, 0.5)
    else:
        is_spaced = spaced.share >= 0.5 and spaced.share > 2 * fit.share
    return Dialect(" " if is_spaced else best if fit.share > 0.2 else ",", quote)


class _Fit(NamedTuple):
    share: float
    width: int


def _fit(sample: str, dialect: Dialect) -> _Fit:
    widths = [len(record.cells) for record in dialect.records(sample)]
    common = Counter(width for width in widths if width > 1).most_common(1)
    if not common:
        return _Fit(0, 1)
    width, count = common[0]
    # A row of another width is half as bad as one that does not split: it may be merely ragged.
    ragged = 0 if dialect.delimiter == " " else sum(1 < other != width for other in widths)
    return _Fit((count + ragged / 2) / len(widths), width)
