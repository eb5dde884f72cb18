"""The sums and footnotes that a spreadsheet has under its table."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from canonode.tables.cells import as_text
from canonode.tables.numbers import parse_numbers
from canonode.tables.table import Table
from canonode.wording import counted

_TOTALS = re.compile(r"(?i)((grand |sub-?)?totals?|sum|summe|gesamt\w*|average|mean)( \(.*\))?:?")
_MOST_ROWS = 5


def without_totals(table: Table, known: Callable[[list[str]], set[str]] | None) -> Table:
    """Drop a row of totals near the end and the rows under it, unless one of them could be data.

    `known` picks the cells that are ends of edges, and is None for the edge table itself.
    """
    start = None
    for row in range(table.n_rows - 1, max(table.n_rows - 1 - _MOST_ROWS, 1), -1):
        cells = [as_text(column[row].as_py()) for column in table.columns]
        filled = [cell for cell in cells if cell is not None]
        if None not in cells[:2] if known is None else known(filled[:1]):
            break
        if filled and _TOTALS.fullmatch(filled[0]):
            if known is None or (None in cells and not known(filled)) or _adds_up(table, row):
                start = row
        elif len(filled) > 1:
            break
    if start is not None:
        below = table.n_rows - start - 1
        under = f" and {counted(below, 'row')} under it" if below else ""
        table.notes.append(f"{table.at(start)}: skipped the row of totals{under}.")
        table.columns = [column[:start] for column in table.columns]
    return table


def _adds_up(table: Table, row: int) -> bool:
    for position, column in enumerate(table.columns):
        numbers = parse_numbers(column, table.decimals.get(position)).to_numpy(zero_copy_only=False)
        if numbers[row] and np.isclose(np.nansum(numbers[:row]), numbers[row], rtol=1e-3, atol=0):
            return True
    return False
