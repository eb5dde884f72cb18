"""One table from the tables of its part files. No column is copied, so mapped parts stay on the disk."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import accumulate, chain, islice
from typing import Any

import pyarrow as pa

from canonode.errors import InputError
from canonode.files.part_files import PartFile
from canonode.files.unpacking import EmptyFileError, empty_file
from canonode.tables.cells import column_of
from canonode.tables.header import SAMPLE_ROWS
from canonode.tables.ids import as_integers
from canonode.tables.numbers import is_numeric
from canonode.tables.options import Options
from canonode.tables.table import Sheet, Table, folded
from canonode.tables.vocabulary import is_plain_header
from canonode.wording import counted, listed

_RUN = 2**16


def join_parts(
    origin: str, listing: Sequence[PartFile], load: Callable[[str], object], options: Options
) -> Table | Sheet:
    files, parts = [], []
    for file in listing:
        # Spark leaves empty text files, but an empty Parquet file is a write that failed.
        with nullcontext() if file.path.endswith(".parquet") else suppress(EmptyFileError):
            if not isinstance(part := load(file.path), Table | Sheet):
                raise InputError(f"{file.path} holds a whole graph, not a part of a table. Give it alone.")
            files.append(file)
            parts.append(part)
    if not parts:
        raise empty_file(origin)
    sheets = [part for part in parts if isinstance(part, Sheet)]
    top = sheets[0].rows[0] if sheets else []
    names, is_guess = set(map(folded, top)), options.header is None and options.layout is None

    def has_header(sheet: Sheet) -> bool:
        """If the first part has one: some tools write it there alone."""
        row = sheet.rows[0]
        is_alike = 2 * len(names & set(map(folded, row))) > len(names) and not any(map(is_numeric, row))
        return row == top or is_alike or is_plain_header(row)

    def build(header: bool) -> Table:
        def is_headed(sheet: Sheet) -> bool:
            return has_header(sheet) if header else is_guess and is_plain_header(sheet.rows[0])

        tables = [part.build(is_headed(part)) if isinstance(part, Sheet) else part for part in parts]
        return _stacked(origin, files, tables)

    # The first part may be too short to show what its first row is.
    body = (row for sheet in sheets for row in sheet.rows[has_header(sheet) :] if len(row) == len(top))
    rows = [top, *islice(body, SAMPLE_ROWS - 1)]
    # Words that open every part, and stand nowhere else, are the header whatever they say.
    opens_all = len(sheets) > 1 and all(map(has_header, sheets))
    is_header = opens_all and not any(map(is_numeric, top)) and set(top).isdisjoint(chain(*rows[1:]))
    if len(sheets) < len(parts) or (is_header and is_guess):
        return build(True)
    return sheets[0]._replace(rows=rows, build=build)


def _stacked(origin: str, files: Sequence[PartFile], tables: list[Table]) -> Table:
    first, own = tables[0], []
    names: dict[str, str] = {}
    for table in tables:
        headers = table.names if table.named or len(table.names) != len(first.names) else first.names
        own.append(dict(zip(map(folded, headers), table.columns, strict=True)))
        if 2 * len(own[-1].keys() & own[0].keys()) <= min(len(own[-1]), len(own[0])):
            raise InputError(
                f"{first.origin} has the columns {listed(first.names)}, but {table.origin} has "
                f"{listed(table.names)}, so they are not parts of one table. Give only those that are."
            )
        names |= {folded(name): name for name in headers if folded(name) not in names}
    lengths = [table.n_rows for table in tables]
    starts, columns = [0, *accumulate(lengths)], [_chained([o.get(n) for o in own], lengths) for n in names]
    notes = [note for table in tables for note in table.notes]
    notes[5:] = [f"{origin}: {counted(len(notes) - 5, 'more note')} on its parts."] * (len(notes) > 5)
    if first.named and (bare := [table.origin for table in tables if not table.named]):
        notes.append(f"{origin}: found no header in {listed(bare)}, and read the first row there as data.")
    if partial := [name for key, name in names.items() if not all(key in cells for cells in own)]:
        notes.append(f"{origin}: some parts lack {listed(partial)}, and have gaps there.")
    for key in dict.fromkeys(key for file in files for key in file.cells if folded(key) not in names):
        # Without a header a number could pass for the weight, so the cell keeps its name.
        cells = [file.cells.get(key) if first.named else f"{key}={file.cells.get(key)}" for file in files]
        values = as_integers(text := pa.array(cells, pa.string())) or text
        names[folded(key)] = key if first.named else ""
        columns.append(pa.chunked_array(chain(*map(_runs, values, lengths))))

    def place(row: int) -> str:
        number = bisect_right(starts, row, hi=len(tables)) - 1
        return f"{tables[number].place(row - starts[number])} of {tables[number].origin}"

    return replace(
        first,
        origin=origin,
        description=f"{first.description}, in {counted(len(tables), 'part')}",
        names=list(names.values()),
        columns=columns,
        place=place,
        decimals={at: mark for t in tables if t.names == first.names for at, mark in t.decimals.items()},
        index=None if first.index is None else _chained([table.index for table in tables], lengths),
        notes=notes,
    )


def _chained(pieces: list[pa.ChunkedArray | None], lengths: list[int]) -> pa.ChunkedArray:
    """The pieces in the type that holds them all, with gaps for those that are None."""
    filled = [piece for piece in pieces if piece is not None and piece.null_count < len(piece)]
    try:
        schemas = [pa.schema({"": piece.type}) for piece in filled] or [pa.schema({"": pa.string()})]
        gap = pa.scalar(None, pa.unify_schemas(schemas, promote_options="permissive").field(0).type)
        runs = [
            _runs(gap, n) if piece is None or piece.null_count == n else piece.cast(gap.type).chunks
            for piece, n in zip(pieces, lengths, strict=True)
        ]
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError):
        cells = ([None] * n if p is None else p.to_pylist() for p, n in zip(pieces, lengths, strict=True))
        return column_of(cell for piece in cells for cell in piece)
    return pa.chunked_array(chain(*runs), gap.type)


def _runs(value: Any, length: int) -> list[pa.Array]:
    """One value many times, as views of one short array."""
    run = pa.repeat(value, min(length, _RUN))
    return [run[: length - start] for start in range(0, length + 1, _RUN)]
