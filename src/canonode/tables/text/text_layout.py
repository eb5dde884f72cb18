"""Finds the table in a text file, by blanking comments and titles. Line numbers stay as they were."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import islice, takewhile
from statistics import mode

from canonode.files.unpacking import empty_file
from canonode.tables.header import SAMPLE_ROWS, count_titles, usual_width
from canonode.tables.numbers import is_numeric
from canonode.tables.options import Options
from canonode.tables.table import folded
from canonode.tables.text.dialect import Dialect, Record, guess_dialect
from canonode.tables.vocabulary import is_plain_header, names_node
from canonode.wording import counted, shown

_SAMPLE_BYTES = 2**17
# "#python" may be an id, but a marker with a space or nothing after it starts a comment.
_PLAIN_COMMENT = r"[ \t]*[#%]+(?:[ \t].*|[-=*#%]*)$"
_TUPLE = r'\([^()"\n]*,[^()"\n]*\)'
_LIST_HEAD = r"([^\s,;:]+) ?(?::| ->)(?: |$)"
_NETWORKX_DATA = rb"(?m) \{(?:.*'weight': (?:np\.\w+\()?([^,})]+))?.*\}$"


@dataclass
class Skipped:
    """How many lines of each kind were blanked, and the first of them."""

    comments: int = 0
    first_comment: str = ""
    titles: int = 0
    first_title: str = ""
    headers: int = 0

    def notes(self, origin: str) -> list[str]:
        kinds = (
            (self.comments, "comment line", f", from {shown(self.first_comment)} on"),
            (self.titles, "line", f" above the table, from {shown(self.first_title)} on"),
            (self.headers, "repeat", " of the header"),
        )
        return [f"{origin}: skipped {counted(count, noun)}{rest}." for count, noun, rest in kinds if count]


@dataclass
class TextLayout:
    """A text file's bytes with only the table left in them, and its first rows."""

    data: bytes
    dialect: Dialect
    records: list[Record] = field(default_factory=list)
    skipped: Skipped = field(default_factory=Skipped)


def find_layout(origin: str, data: bytes, ending: str, options: Options) -> TextLayout:
    delimiter = options.delimiter
    if declared := re.match(rb'"?sep=(.)"?[,;\t]*(?=\n)', data):
        delimiter, data = delimiter or declared[1].decode(), data[declared.end() :]
    if re.match(rb"\s*```", data):
        data = re.sub(rb"(?m)^```\w*$", b"", data)
    lines = [line for line in _sample(data).split("\n") if line.strip()]
    lines = [line for line in lines if not (options.comments and re.match(_PLAIN_COMMENT, line))]
    if lines and (pair := re.search(rf"(?m)^{_TUPLE}([ ,;]) ?{_TUPLE}", "\n".join(lines[:5]))):
        # NetworkX writes a grid's nodes as (0, 1), without quotes.
        data, delimiter = re.sub(_TUPLE.encode(), rb'"\g<0>"', data), delimiter or pair[1]
        lines = [re.sub(_TUPLE, "node", line) for line in lines]
    if lines and all(re.fullmatch(r"[^,;\t]+ \{('.*)?\}", line) for line in lines):
        data = re.sub(_NETWORKX_DATA, lambda match: b" " + (match[1] or b"1"), data)
        lines, delimiter = ["1 2 1"], delimiter or " "
    if options.is_ragged and delimiter is None:
        if options.layout == "lists" and all(re.match(_LIST_HEAD, line) for line in lines):
            data, lines = re.sub(f"(?m)^{_LIST_HEAD}".encode(), rb"\1\t", data), ["a\tb"]
        # Rows of any length show their delimiter only by having it first.
        marks = [mark for line in lines for mark in re.findall(r"[\t;,|]", re.sub('".*?"', "", line))[:1]]
        delimiter = mode(marks) if 10 * len(marks) > len(lines) else " " if ending != ".csv" else ","
    unmarked = [line for line in lines if not (options.comments and line.lstrip().startswith(("#", "%")))]
    sample = "\n".join((unmarked if len(unmarked) * 2 >= len(lines) else lines)[:SAMPLE_ROWS])
    layout = TextLayout(data, guess_dialect(sample, delimiter, ending))
    records = list(layout.dialect.records(sample))
    if not records:
        raise empty_file(origin)
    if options.comments:
        _blank_comments(layout, records, options)
    layout.records = _first_records(layout)
    if not layout.records:
        raise empty_file(origin)
    _blank_titles(layout, options)
    _blank_repeated_headers(layout)
    return layout


def sampled_bytes(data: bytes) -> int:
    """How much of a file's top decides its layout, with room for the lines that are blanked."""
    return len(_sample(data).encode()) + _SAMPLE_BYTES


def _sample(data: bytes) -> str:
    """Whole lines from the top, reaching well past any opening comments."""
    opening = re.match(rb"(?:[#%] .*\n|\s*\n)*+", data)
    start = end = opening.end() if opening else 0
    for _ in range(30):
        end = data.find(b"\n", end) + 1 or len(data)
    end = max(end, data.find(b"\n", start + _SAMPLE_BYTES) + 1 or len(data))
    return data[:end].decode()


def _first_records(layout: TextLayout) -> list[Record]:
    sample = _sample(layout.data)
    records = list(islice(layout.dialect.records(sample), SAMPLE_ROWS))
    # The sample may end inside a quoted cell, whose lines would pass for rows.
    cut = next((number for number, record in enumerate(records) if record.unclosed), None)
    return records[:cut] if cut and len(sample) >= _SAMPLE_BYTES else records


def _blank_comments(layout: TextLayout, records: list[Record], options: Options) -> None:
    data, dialect, width = layout.data, layout.dialect, usual_width(records)
    last = max(data.rfind(b"#"), data.rfind(b"%"))
    # Most large files have comments only at the top, and the rest need not be searched.
    end = data.find(b"\n", last) + 1 or len(data)
    if last < 0 or not re.search(rb"\n[ \t]*[#%]", b"\n" + data[:end]):
        return
    end = len(data) if data.count(b'"', 0, end) % 2 else end
    mark = r"[ \t]+" if dialect.delimiter == " " else re.escape(dialect.delimiter)
    if sum(is_numeric(record.cells[0]) for record in records[1:]) >= 0.9 * max(len(records) - 1, 1):
        comment = r"[ \t]*[#%].*"
    elif options.is_ragged:
        comment = _PLAIN_COMMENT
    else:
        cell = rf"(?:(?!{mark}).)*"
        comment = rf'{_PLAIN_COMMENT}|(?!(?:{cell}{mark}){{{width - 1}}}{cell}[ \t]*$|.*{mark}")[ \t]*[#%].*'
        comment += "".join(f"|{re.escape(line)}$" for line in _opening_remarks(data, dialect, records))
    quoted = rf'(?:^|(?<={re.escape(dialect.delimiter)}))"(?:[^"]++|"")*+"(?={mark}|$)'
    comments: list[re.Match[bytes]] = []

    def blank(match: re.Match[bytes]) -> bytes:
        if match[1] is None:
            return match[0]
        comments.append(match)
        return b""

    pattern = rf"(?m)^({comment})" + (f"|{quoted}" if b'"' in data else "")
    layout.data = re.sub(pattern.encode(), blank, data[:end]) + data[end:]
    top = len(layout.data[:end]) - len(layout.data[:end].lstrip(b"\n"))
    opening = [match for match in comments[:top] if data.count(b"\n", 0, match.start()) < top]
    if opening and (header := _commented_header(opening[-1][0].decode(), layout, width, options)):
        line = data.count(b"\n", 0, opening[-1].start())
        layout.data = layout.data[:line] + header.encode() + layout.data[line:]
        comments.remove(opening[-1])
    if comments:
        layout.skipped.comments, layout.skipped.first_comment = len(comments), comments[0][0].decode()


def _opening_remarks(data: bytes, dialect: Dialect, records: list[Record]) -> list[str]:
    """Lines such as "#made today" at the very top of a table that has no hashtags and none of their words."""
    cells = {
        cell for record in records if not record.cells[0].startswith(("#", "%")) for cell in record.cells
    }
    if not cells or any(cell.startswith(("#", "%")) for cell in cells):
        return []
    opening = takewhile(lambda line: line[:1] in "#%", _sample(data).split("\n"))
    return [line for line in opening for record in dialect.records(line) if cells.isdisjoint(record.cells)]


def _commented_header(comment: str, layout: TextLayout, width: int, options: Options) -> str | None:
    """The header in a last opening comment such as "# FromNodeId ToNodeId", if it is one."""
    rows = [record.cells for record in _first_records(layout)]
    if not rows or is_plain_header(rows[0]) or options.header is False:
        return None
    if not any(map(is_numeric, rows[0])) and any(is_numeric(cell) for row in rows[1:3] for cell in row):
        return None
    asked = {folded(name) for name in options.headers}
    for line in (comment.lstrip("#% \t"), comment):
        cells = next((record.cells for record in layout.dialect.records(line)), [])
        if len(cells) != width or width < 2 or any(":" in cell for cell in cells[:2]):
            continue
        # Prose has a space after each comma.
        is_cut_alike = width > 2 and layout.dialect.delimiter != " " and ", " not in line
        is_named = (
            is_plain_header(cells)
            or all(map(names_node, cells[:2]))
            or cells[0] == "#"
            or (is_cut_alike and any(map(is_numeric, rows[0])) and not any(map(is_numeric, cells)))
            or "id" in map(folded, cells)
        )
        if is_named or asked & set(map(folded, cells)):
            return line if cells[0] != "#" or layout.dialect.delimiter != " " else None
    return None


def _blank_titles(layout: TextLayout, options: Options) -> None:
    titles = count_titles(layout.records, spaced=layout.dialect.delimiter == " ")
    # Any row could be a list, so above lists only an empty line marks a title.
    if titles and not (
        options.is_ragged and layout.records[titles].line == layout.records[titles - 1].line + 1
    ):
        skipped = layout.records[titles].line - 1
        *above, rest = layout.data.split(b"\n", skipped)
        first = above[layout.records[0].line - 1].decode()
        layout.data, layout.records = b"\n" * skipped + rest, layout.records[titles:]
        layout.skipped.titles, layout.skipped.first_title = titles, first


def _blank_repeated_headers(layout: TextLayout) -> None:
    """Files joined end to end repeat their header."""
    first = layout.records[0]
    if not (is_plain_header(first.cells) or all(map(names_node, first.cells[:2]))):
        return
    has_numeric_ends = any(is_numeric(record.cells[0]) for record in layout.records[1:3])
    if any(re.search(r"\d", cell) for cell in first.cells[:2]) and not has_numeric_ends:
        return
    header = _sample(layout.data).split("\n")[first.line - 1].encode()
    start = layout.data.find(header) + len(header)
    if layout.data.find(b"\n" + header + b"\n", start) >= 0:
        rest, repeats = re.subn(b"(?<=\n)" + re.escape(header) + b"(?=\n)", b"", layout.data[start:])
        layout.data = layout.data[:start] + rest
        layout.records = _first_records(layout)
        layout.skipped.headers = repeats
