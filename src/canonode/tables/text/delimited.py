"""CSV, TSV and space-separated text. Arrow parses it; only irregular files take the slow splitter."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from canonode.errors import InputError
from canonode.files.allowance import require_room
from canonode.files.limits import MAX_COLUMNS, check_count
from canonode.files.unpacking import Unpacked
from canonode.tables.cells import trimmed
from canonode.tables.numbers import decimal_mark, is_missing, is_numeric, parse_numbers
from canonode.tables.options import LISTS_ADVICE, Options, option
from canonode.tables.table import Sheet, Table
from canonode.tables.text.decoding import Encoding, decode
from canonode.tables.text.dialect import Dialect, Record
from canonode.tables.text.text_layout import Skipped, find_layout
from canonode.tables.vocabulary import is_plain_header
from canonode.wording import counted, listed

# A larger file that needs no tidying is parsed from the disk, so that it is not in memory twice.
_LARGE_BYTES = 2**25
_BATCH_CELLS = 2**18
_CELL_BYTES = 100


@dataclass
class ParsedText:
    """Every row of a text that is not blank, its first included.

    Attributes:
        rows: The first rows.
        spans: The number of cells with line breaks.
        line_of: Gives a row's line number. It is slow, and meant for errors.
    """

    columns: list[pa.ChunkedArray]
    rows: list[list[str]]
    dialect: Dialect
    skipped: Skipped
    spans: int
    has_commas: bool
    line_of: Callable[[int], int]


def read_delimited(content: Unpacked, options: Options) -> Sheet:
    data, encoding = decode(content.origin, content.data, options.encoding)
    as_stored = data is content.data and content.compression is None and content.path.is_file()
    content.data = data
    del data
    return text_sheet(content.origin, parse_text(content, options, as_stored), encoding, options)


def parse_text(content: Unpacked, options: Options, as_stored: bool = False, shift: int = 0) -> ParsedText:
    """Parse decoded content. `shift` is added to line numbers, for a piece from within a file."""
    origin, data = content.origin, content.take()
    layout = find_layout(origin, data, content.ending, options)
    dialect, skipped = layout.dialect, layout.skipped
    rows = [record.cells for record in layout.records]
    rows = rows if options.is_ragged else _even_rows(rows, dialect)
    check_count(origin, 1 if options.is_ragged else len(rows[0]), MAX_COLUMNS, "columns")
    tidy = _tidied(layout.data, dialect)
    source: bytes | Path = content.path if as_stored and tidy is data and len(data) > _LARGE_BYTES else tidy
    is_regular = len(rows[0]) == len(layout.records[0].cells) and suits_arrow(tidy, dialect)
    has_quotes, has_commas = dialect.quote.encode() in tidy, b"," in tidy
    del data, tidy, layout

    def records() -> Iterator[Record]:
        return dialect.records((source if isinstance(source, bytes) else source.read_bytes()).decode())

    def line_of(row: int) -> int:
        return next(islice(records(), row, None)).line + shift

    if options.is_ragged:
        cells = ([cell or None for cell in record.cells] for record in records())
        kind = pa.large_list(pa.string())
        lists = pa.chunked_array([pa.array(batch, kind) for batch in _batches(origin, cells)], kind)
        return ParsedText([lists], rows, dialect, skipped, 0, False, line_of)
    columns = _parse_quickly(source, dialect, len(rows[0]), has_quotes) if is_regular else None
    if columns is None:
        columns = _parse_slowly(origin, records(), dialect, rows[0], shift)
    spans = sum(pc.sum(pc.match_substring(c, "\n")).as_py() or 0 for c in columns) if has_quotes else 0
    return ParsedText(_without_blank_rows(columns), rows, dialect, skipped, spans, has_commas, line_of)


def text_sheet(origin: str, parsed: ParsedText, encoding: Encoding, options: Options) -> Sheet:
    columns, dialect = parsed.columns, parsed.dialect
    notes = parsed.skipped.notes(origin) + encoding.notes(origin)
    if parsed.spans:
        notes.append(f"{origin}: {counted(parsed.spans, 'quoted cell')} with line breaks inside.")
    while len(columns) > 1 and columns[-1].null_count == len(columns[-1]):
        columns.pop()
    rows = parsed.rows if options.is_ragged else [row[: len(columns)] for row in parsed.rows]
    format_name = f"text, {encoding.name}, {dialect}"

    def build(header: bool) -> Table:
        names = [re.sub(r"^[#%]+ *(?=\w)", "", rows[0][0]), *rows[0][1 : len(columns)]]
        table = Table(
            origin=origin,
            description=f"{format_name}, {'with a' if header else 'no'} header",
            names=names if header else [""] * len(columns),
            columns=[column[1:] for column in columns] if header else list(columns),
            named=header,
            place=lambda row: f"line {parsed.line_of(row + header)}",
            notes=list(notes),
        )
        if options.decimal is None and parsed.has_commas and dialect.delimiter != ",":
            _find_decimal_commas(table, dialect)
        return table

    return Sheet(rows, build, parsed.skipped.first_comment)


def _even_rows(rows: list[list[str]], dialect: Dialect) -> list[list[str]]:
    """The sample at the first row's width, which grows by one where R left its row names unnamed."""
    first, *body = rows
    if len(body) > 1 and all(len(row) == len(first) + 1 and row[-1] for row in body):
        names = [row[0] for row in body]
        is_counter = names == [str(number + 1) for number in range(len(body))]
        is_header = is_plain_header(first) or not any(map(is_numeric, first))
        are_names = len(set(names)) == len(names) and not is_plain_header(first)
        if is_header and (is_counter or (are_names and dialect.delimiter in " \t")):
            first = ["", *first]
    return [first, *((row + [""] * len(first))[: len(first)] for row in body)]


def _tidied(data: bytes, dialect: Dialect) -> bytes:
    """Make runs of spaces single, where no quoted cell could hold one."""
    if dialect.delimiter != " " or dialect.quote.encode() in data:
        return data
    data = data.replace(b"\t", b" ")
    while b"  " in data:
        data = data.replace(b"  ", b" ")
    return data.replace(b" \n", b"\n").replace(b"\n ", b"\n").strip(b" ")


def suits_arrow(data: bytes, dialect: Dialect) -> bool:
    """Whether Arrow reads the same cells as `Dialect.records`. It takes a stray quote in silence."""
    mark, quote = re.escape(dialect.delimiter), dialect.quote
    if len(dialect.delimiter.encode()) > 1:
        return False
    if quote.encode() not in data:
        return True
    if dialect.delimiter == " " and re.search(rb"\t|  |(?m:^ | $)", data):
        return False
    quoted = rf"(?:{quote}(?:[^{quote}]|{quote}{quote})*{quote})"
    cell = rf"(?:{quoted}| *(?:[^{quote}{mark}\n ][^{mark}\n]*)?)"
    # RE2 checks this in one pass, many times faster than Python's engine.
    well_quoted = rf"\A{cell}(?:[{mark}\n]{cell})*\z"
    offsets = pa.array([0, len(data)], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(data)])
    return bool(pc.match_substring_regex(whole, well_quoted)[0].as_py())


def _parse_quickly(
    source: bytes | Path, dialect: Dialect, width: int, has_quotes: bool
) -> list[pa.ChunkedArray] | None:
    names = [str(position) for position in range(width)]
    parsing = csv.ParseOptions(
        delimiter=dialect.delimiter, quote_char=dialect.quote, newlines_in_values=has_quotes
    )
    try:
        with pa.BufferReader(source) if isinstance(source, bytes) else pa.OSFile(str(source)) as stream:
            columns = csv.read_csv(
                stream,
                csv.ReadOptions(column_names=names, block_size=2**24 if width > 50 else 2**22),
                parsing,
                csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            ).columns
    except pa.ArrowInvalid:
        return None
    for position in range(width):
        columns[position] = trimmed(columns[position])
    return list(columns)


def _parse_slowly(
    origin: str, records: Iterator[Record], dialect: Dialect, first: list[str], shift: int
) -> list[pa.ChunkedArray]:
    top, width = next(records), len(first)
    # A delimiter after the last cell is harmless, whichever rows have one.
    needed = max(position for position, cell in enumerate(first) if cell) + 1

    def checked(record: Record) -> list[str]:
        cells, at = record.cells, f"{origin}, line {record.line + shift}"
        if record.unclosed and dialect.delimiter != "\t":
            raise InputError(f"{at}: a quote opens and never closes in {listed(cells)}. Close or remove it.")
        if len(cells) < needed or any(cells[width:]):
            raise InputError(
                f"{at}: the row has {counted(len(cells), 'cell')} ({listed(cells)}), but line {top.line} has "
                f"{width}. Give every row the same cells, quoting any that hold the delimiter. If the file "
                f"is not {dialect}, pass {option('delimiter')}. {LISTS_ADVICE}"
            )
        return (cells + [""] * (width - len(cells)))[:width]

    batches = [
        [pa.array(column, pa.string()) for column in zip(*batch, strict=True)]
        for batch in _batches(origin, chain([first], map(checked, records)))
    ]
    return [trimmed(pa.chunked_array(chunks)) for chunks in zip(*batches, strict=True)]


def _batches(origin: str, rows: Iterator[Sequence[str | None]]) -> Iterator[list[Sequence[str | None]]]:
    """A few rows at a time, since a cell takes ten times the memory in Python that it takes in Arrow."""
    batch, n_cells = [], 0
    for row in rows:
        batch.append(row)
        if (n_cells := n_cells + len(row)) >= _BATCH_CELLS:
            require_room(_CELL_BYTES * n_cells, f"Reading {origin}")
            yield batch
            batch, n_cells = [], 0
    if batch:
        yield batch


def _without_blank_rows(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    if not all(column.null_count for column in columns):
        return columns
    filled = reduce(pc.or_, map(pc.is_valid, columns))
    return [column.filter(filled) for column in columns]


def _find_decimal_commas(table: Table, dialect: Dialect) -> None:
    """Let the columns that show their decimal mark speak for those that do not, such as one of `1,250`."""
    samples = [column[:2000] for column in table.columns]
    marks = {}
    for position, sample in enumerate(samples):
        if pc.any(pc.match_substring_regex(sample, r"\d[.,]\d")).as_py():
            mark = decimal_mark(sample)
            n_numbers = len(sample) - parse_numbers(sample, mark).null_count
            if n_numbers >= 0.9 * is_missing(sample).false_count:
                marks[position] = mark
    with_commas = (at for at in marks if pc.any(pc.match_substring(samples[at], ",")).as_py())
    undecided = [position for position in with_commas if marks[position] is None]
    if "," not in marks.values():
        if "." in marks.values() or not undecided or dialect.delimiter != ";":
            return
        table.notes.append(
            f"{table.origin}: took the commas in {table.title(undecided[0])} for decimal marks, as is usual "
            f"with semicolons. If they mark thousands, pass {option('decimal', '.')}."
        )
    table.decimals = {position: "," for position in range(len(samples)) if marks.get(position) != "."}
    table.description += ", decimal commas"
