"""Delimited text of any length, read by the usual parser a piece at a time.

Each piece is parsed behind a copy of the file's top, so that it gets the same guesses as the whole would.
"""

from __future__ import annotations

import codecs
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa

from canonode.errors import InputError
from canonode.files.mapped import write_tables
from canonode.files.unpacking import Unpacked, read_blocks, refuse_other_files
from canonode.tables.options import Options, option
from canonode.tables.table import Sheet
from canonode.tables.text.decoding import BLOCK_BYTES, Encoding, detect, is_plain, tidied, undecodable
from canonode.tables.text.delimited import ParsedText, parse_text, suits_arrow, text_sheet
from canonode.tables.text.dialect import Dialect
from canonode.tables.text.text_layout import find_layout, sampled_bytes


class _Text:
    """A file's text in runs of whole lines, as `decode` would give it."""

    def __init__(self, origin: str, named: str | None, size: int) -> None:
        self.origin, self.size = origin, size
        # Detected once a block needs it, so that a file of ASCII is read only once.
        self.encoding = Encoding(named) if named else None

    def __iter__(self) -> Iterator[bytes]:
        rest, n_lines = "", 0
        try:
            for block in self._blocks():
                text = rest + block
                cut = text.rfind("\n") + 1 or text.rstrip("\r").rfind("\r") + 1
                lines, rest = tidied(self.origin, text[:cut].encode()), text[cut:]
                n_lines += lines.count(b"\n")
                yield lines
            yield tidied(self.origin, rest.encode())
        except UnicodeError as error:
            raise undecodable(self.origin, error, (self.encoding or Encoding()).name, n_lines) from error

    def _blocks(self) -> Iterator[str]:
        blocks = (content.take() for content, _ in read_blocks(self.origin, self.size))
        for block in blocks:
            if self.encoding is None and is_plain(block):
                yield block.decode()
                continue
            from_the_top = (content.data for content, _ in read_blocks(self.origin, BLOCK_BYTES))
            self.encoding = self.encoding or detect(from_the_top)
            yield from codecs.iterdecode(chain([block], blocks), self.encoding.name)


def spool_text(head: Unpacked, options: Options, file: Path, size: int) -> Sheet:
    """What `read_delimited` gives for the file that starts with `head`, but mapped from `file`."""
    refuse_other_files(head.origin, head.data)
    text = _Text(head.origin, options.encoding, size)
    pieces = _pieces(head, options, text)
    top, _ = next(pieces)

    def parse(piece: bytes, shift: int) -> ParsedText:
        return parse_text(replace(head, data=top + piece), options, shift=shift)

    first = parse(b"", 0)
    whole, n_top = replace(first, skipped=replace(first.skipped)), len(first.columns[0])
    names, starts = [str(position) for position in range(len(first.columns))], [0, n_top]

    def tables() -> Iterator[pa.Table]:
        yield pa.table(first.columns, names=names)
        for piece, shift in pieces:
            parsed = parse(piece, shift)
            if (parsed.dialect, parsed.rows[:1]) != (first.dialect, first.rows[:1]):
                raise InputError(
                    f"{head.origin} is too irregular to be read in pieces. Pass {option('delimiter')}, "
                    "save it as plain CSV or Parquet, or allow more memory."
                )
            whole.spans += parsed.spans - first.spans
            whole.has_commas |= parsed.has_commas
            whole.skipped.comments += parsed.skipped.comments - first.skipped.comments
            whole.skipped.headers += parsed.skipped.headers - first.skipped.headers
            whole.skipped.first_comment = whole.skipped.first_comment or parsed.skipped.first_comment
            starts.append(starts[-1] + len(parsed.columns[0]) - n_top)
            yield pa.table(parsed.columns, names=names).slice(n_top).combine_chunks()

    def line_of(row: int) -> int:
        number = bisect_right(starts, row) - 1
        if not number:
            return first.line_of(row)
        piece = next(islice(_pieces(head, options, text), number, None))
        return parse(*piece).line_of(row - starts[number] + n_top)

    whole.columns, whole.line_of = write_tables(file, tables()).columns, line_of
    return text_sheet(head.origin, whole, text.encoding or Encoding(), options)


def _pieces(head: Unpacked, options: Options, text: _Text) -> Iterator[tuple[bytes, int]]:
    """The top and then the rest, in whole rows, each with the number of lines between the top and it."""
    data, dialect, shift = b"", None, 0
    for lines in text:
        data += lines
        if dialect is None:
            needed = sampled_bytes(data)
            if len(data) < 2 * needed:
                continue
            sample = data[: data.rfind(b"\n", 0, 2 * needed) + 1]
            found = find_layout(head.origin, sample, head.ending, options)
            if not (cut := _row_start(data, found.dialect, needed)):
                continue
            yield data[:cut], 0
            data, dialect = data[cut:], found.dialect
        if cut := _last_row_end(data, dialect):
            yield data[:cut], shift
            shift += data.count(b"\n", 0, cut)
            data = data[cut:]
    yield data, shift


def _last_row_end(data: bytes, dialect: Dialect) -> int:
    """A late place to cut that is not inside a quoted cell, or 0."""
    quote, cut = dialect.quote.encode(), data.rfind(b"\n") + 1
    if quote not in data:
        return cut
    inside = data.count(quote, 0, cut) % 2
    while inside and cut > len(data) // 2:
        above = data.rfind(b"\n", 0, cut - 1) + 1
        inside, cut = (inside + data.count(quote, above, cut)) % 2, above
    # Counting quotes proves nothing where one is stray.
    is_proven = not inside and suits_arrow(data[:cut], dialect)
    return cut if is_proven else _row_start(data, dialect, len(data) // 2)


def _row_start(data: bytes, dialect: Dialect, position: int) -> int:
    """Where the first row below a position starts, or 0."""
    above = data.count(b"\n", 0, position) + 1
    line = next((record.line for record in dialect.records(data.decode()) if record.line > above), 1)
    return len(data) - len(data.split(b"\n", line - 1)[-1])
