"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import io
import re
import zipfile
from typing import Any

from canonode.errors import InputError
from canonode.files.limits import MAX_SHEET_CELLS, check_archive, check_count, refusing_damage
from canonode.files.unpacking import ZIP_SIGNATURE, empty_file
from canonode.tables.cells import as_text, column_of
from canonode.tables.header import SAMPLE_ROWS, count_titles
from canonode.tables.options import Options, option
from canonode.tables.table import Sheet, Table, folded
from canonode.tables.text.dialect import Record
from canonode.tables.vocabulary import is_plain_header, named_ends, words
from canonode.wording import counted, listed

_EDGE_SHEETS = {"edges", "edge", "links", "ties", "relations", "relationships", "connections", "edgelist"}
_NODE_SHEETS = {"nodes", "node", "vertices", "elements", "attributes", "nodelist"}
_FILLED_CELL = re.compile(rb"<(?:\w+:)?c [^>]*?\br=[\"']([A-Z]+)(\d{1,18})[\"'][^>]*(?<!/)>")

# A row's number in the sheet, and its cells.
_SheetRows = list[tuple[int, list[Any]]]


def read_excel(origin: str, data: bytes, options: Options, as_edges: bool) -> Sheet:
    sheets, hidden = _load(origin, data)
    name = _choose(origin, sheets, hidden, options.sheet, as_edges)
    rows, notes = sheets[name], []
    if len(sheets) > 1 and options.sheet is None:
        notes.append(
            f"{origin}: read the sheet {name!r} of {listed(list(sheets))}. To choose, pass {option('sheet')}."
        )
    table_rows = [(line, cells) for line, cells in rows if not _is_comment(cells)]
    if not table_rows:
        raise empty_file(origin)
    table_rows = table_rows[count_titles(_records(_without_empty_columns(table_rows))) :]
    if skipped := len(rows) - len(table_rows):
        notes.append(f"{origin}: skipped {counted(skipped, 'row')} of titles and comments.")
    rows = _without_empty_columns(table_rows)
    sample = [record.cells for record in _records(rows)]

    def build(header: bool) -> Table:
        body = rows[int(header) :]
        return Table(
            origin=origin,
            description=f"workbook, sheet {name!r}, {'with a' if header else 'no'} header",
            names=sample[0] if header else [""] * len(sample[0]),
            columns=[column_of(cells[i] for _, cells in body) for i in range(len(sample[0]))],
            named=header,
            place=lambda row: f"row {body[row][0]}",
            notes=list(notes),
        )

    return Sheet(sample, build)


def _load(origin: str, data: bytes) -> tuple[dict[str, _SheetRows], set[str]]:
    """The rows that are not blank, for each sheet, and the names of the hidden sheets."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    state = "truncated, damaged, protected or not a workbook"
    with refusing_damage(origin, state, "Save it again without a password.", CalamineError):
        if data.startswith(ZIP_SIGNATURE):
            _check_size(origin, data)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {}
        for about in workbook.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet:
                grid = workbook.get_sheet_by_name(about.name).to_python(skip_empty_area=False)
                rows = [(line, [_cell(value) for value in row]) for line, row in enumerate(grid, start=1)]
                sheets[about.name] = [row for row in rows if any(cell is not None for cell in row[1])]
    if not any(sheets.values()):
        raise empty_file(origin)
    return sheets, {s.name for s in workbook.sheets_metadata if s.visible != SheetVisibleEnum.Visible}


def _check_size(origin: str, data: bytes) -> None:
    """The parser makes room for the whole rectangle out to the farthest cell that has a value."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_archive(origin, archive)
        for member in filter(re.compile(r"worksheets/[^/]+\.xml$").search, archive.namelist()):
            cells = _FILLED_CELL.findall(archive.read(member))
            letters = max((letters for letters, _ in cells), key=lambda text: (len(text), text), default=b"")
            width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[:9])))
            height = max((int(digits) for _, digits in cells), default=0)
            check_count(origin, width * height, MAX_SHEET_CELLS, "cells in the used range of a sheet")


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return value.strip() or None
    # A workbook has no integer type.
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _is_comment(cells: list[Any]) -> bool:
    filled = [cell for cell in cells if cell is not None]
    mark = "[#%]" if len(filled) == 1 else "[#%]+ "
    return isinstance(filled[0], str) and re.match(mark, filled[0]) is not None


def _records(rows: _SheetRows) -> list[Record]:
    return [Record(line, [as_text(cell) or "" for cell in cells]) for line, cells in rows[:SAMPLE_ROWS]]


def _without_empty_columns(rows: _SheetRows) -> _SheetRows:
    used = [i for i in range(len(rows[0][1])) if any(cells[i] is not None for _, cells in rows)]
    return [(line, [cells[i] for i in used]) for line, cells in rows]


def _choose(
    origin: str, sheets: dict[str, _SheetRows], hidden: set[str], asked: str | int | None, as_edges: bool
) -> str:
    names = list(sheets)
    if asked is not None:
        found = [name for name in names if folded(name) == folded(str(asked))]
        found += [name for at, name in enumerate(names) if str(asked) in (str(at), str(at - len(names)))]
        if not found:
            raise InputError(f"{origin} has no sheet {asked!r}. Give one of {listed(names, 12)}.")
        return found[0]

    def fitness(name: str) -> tuple[bool, ...]:
        top = [record.cells for record in _records(sheets[name][:10])]
        headers = [row for row in top if is_plain_header(row)]
        has_ends = any(named_ends(row)[0] is not None for row in headers)
        is_named = bool((_EDGE_SHEETS if as_edges else _NODE_SHEETS).intersection(words(name)))
        is_table = sum(sum(map(bool, row)) > 1 for row in top) > 1
        return bool(top), name not in hidden, is_named, bool(headers) and has_ends == as_edges, is_table

    return max(names, key=fitness)
