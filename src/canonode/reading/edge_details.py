"""What an edge table says beside its ends and weights: times, relations and further columns."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.graph.edges import Edges
from canonode.graph.listed import ListedEdges
from canonode.reading.joined_columns import column_field
from canonode.tables.cells import one_array, plain
from canonode.tables.dates import is_typed_date, read_dates
from canonode.tables.ids import as_keys, id_column
from canonode.tables.options import Options, option
from canonode.tables.parsed_column import ParsedColumn, filled, read_numbers, shown_mark
from canonode.tables.table import Table, find_column
from canonode.wording import counted, shown

_SECONDS_A_DAY = 86_400


def with_details(edges: Edges, table: Table, options: Options) -> Edges:
    """The same edges, a row of the table each, with whatever the options ask to keep."""
    if not options.keeps_details:
        return edges
    times = relations = None
    names: tuple[str, ...] = ()
    if options.time is not None:
        times = read_times(table, find_column(table, options.time, "time"), options.decimal)
    if options.relation is not None:
        relations, names = read_relations(table, find_column(table, options.relation, "relation"))
    positions = sorted({find_column(table, column, "edge_columns") for column in options.edge_columns})
    fields, cells = zip(*_columns(table, positions, options), strict=True) if positions else ((), ())
    return ListedEdges(
        edges.sources,
        edges.targets,
        edges.weights,
        directed=options.directed,
        signed=options.signed,
        times=times,
        relations=relations,
        relation_names=names,
        columns=pa.table(list(cells), schema=pa.schema(fields)) if positions else None,
    )


def read_times(table: Table, position: int, decimal: str | None) -> NDArray[np.float64]:
    """As `ListedEdges.times`. The cells are all numbers or all dates, but for blanks."""
    cells = one_array(table.columns[position])
    column = ParsedColumn(table.names[position], cells, decimal or table.decimals.get(position))
    is_filled, times = filled(cells), np.full(len(cells), np.nan)
    if not (is_typed_date(column) or column.is_list):
        times = read_numbers(column, shown_mark(column))
    remedy = "Write it as YYYY-MM-DD HH:MM:SS or as a number like the others, or leave it blank"
    if (is_filled & np.isnan(times)).any() and (column.is_text or is_typed_date(column)):
        dates = read_dates(column)
        if np.count_nonzero(dates.ambiguous | ~np.isnan(dates.days)) >= np.count_nonzero(~np.isnan(times)):
            times = dates.days * _SECONDS_A_DAY
        if dates.ambiguous.any():
            remedy = "A date that could start with the day or the month needs the form YYYY-MM-DD"
    if len(unread := np.flatnonzero(is_filled & np.isnan(times))):
        raise InputError(
            f"{table.at(int(unread[0]))}: cannot read the time {shown(cells[unread[0]].as_py())} in "
            f"{table.title(position)} ({counted(len(unread), 'such row')}). {remedy}."
        )
    if len(cells) and not is_filled.any():
        raise InputError(f"{table.origin}: {table.title(position)} is empty. Drop {option('time')}.")
    if n_blank := int(np.count_nonzero(~is_filled)):
        table.notes.append(f"{table.origin}: no time for {counted(n_blank, 'edge')}.")
    return times


def read_relations(table: Table, position: int) -> tuple[NDArray[np.int32], tuple[str, ...]]:
    """As in `ListedEdges`. Blank cells are one relation, with the name ""."""
    keys = as_keys(id_column(plain(table.columns[position]), table.at)).fill_null("")
    names = keys.unique().sort()
    return pc.index_in(keys, names).to_numpy(), tuple(names.to_pylist())


def _columns(table: Table, positions: list[int], options: Options) -> Iterator[tuple[pa.Field, pa.Array]]:
    for position in positions:
        cells, decimal = plain(table.columns[position]), options.decimal or table.decimals.get(position)
        yield column_field(table.names[position], cells.type, decimal, None), cells
