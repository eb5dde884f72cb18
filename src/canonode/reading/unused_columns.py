"""The note on edge columns that were not read, with the option that would keep each."""

from __future__ import annotations

import numpy as np

from canonode.tables.cells import one_array
from canonode.tables.dates import both_readings
from canonode.tables.numbers import parse_numbers
from canonode.tables.options import option
from canonode.tables.parsed_column import ParsedColumn, as_text, filled
from canonode.tables.table import Table
from canonode.tables.vocabulary import names_relation, names_sign, names_time
from canonode.wording import listed

_SAMPLE_ROWS = 200
_MOST_COLUMNS = 12
# From 1990 to 2100.
UNIX_SECONDS = (6.3e8, 4.1e9)


def unused_note(table: Table, unused: list[int], ends: tuple[int, int], may_weigh: bool) -> str:
    first: dict[str, int] = {}
    for position in unused[:_MOST_COLUMNS]:
        name = _fitting_option(table, position, ends, may_weigh)
        first.setdefault("edge_columns" if name in first else name, position)
    sentences = [f"{table.origin}: did not use the edge columns {listed([table.names[i] for i in unused])}."]
    if may_weigh and "edge_columns" in first:
        sentences.append(f"To use one as weights, pass {option('weight')}.")
    for name, position in first.items():
        how = True if name == "signed" else table.names[position] if table.named else position
        purpose = "describe the nodes by one" if name == "edge_columns" else f"keep {table.title(position)}"
        sentences.append(f"To {purpose}, pass {option(name, how)}.")
    return " ".join(sentences)


def _fitting_option(table: Table, position: int, ends: tuple[int, int], may_weigh: bool) -> str:
    header, cells = table.names[position], one_array(table.columns[position][:_SAMPLE_ROWS])
    if may_weigh and names_sign(header):
        return "signed"
    cells = cells.filter(filled(cells))
    if not len(cells):
        return "edge_columns"
    numbers = parse_numbers(cells, table.decimals.get(position)).to_numpy(zero_copy_only=False)
    is_number = ~np.isnan(numbers)
    if is_number.all():
        low, high = UNIX_SECONDS
        is_unix = any(low * unit <= numbers.min() and numbers.max() <= high * unit for unit in (1, 1000))
        is_time = names_time(header) or is_unix
    else:
        is_time = not np.isnan(np.fmax(*both_readings(ParsedColumn(header, cells, None)))).any()
    if is_time:
        return "time"
    is_middle = min(ends) + 1 == position == max(ends) - 1 and not (table.named and is_number.any())
    are_few = len(as_text(cells).unique()) <= max(len(cells) / 2, 10)
    return "relation" if are_few and (is_middle or names_relation(header)) else "edge_columns"
