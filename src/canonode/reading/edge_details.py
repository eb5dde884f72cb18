"""What an edge table says beside its ends and weights: times, relations and further columns.

Columns are read a block at a time, since they may be mapped files that are larger than memory.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.graph.listed import Gather, gather_in_memory, row_slices
from canonode.reading.joined_columns import column_field
from canonode.reading.parsed_graph import ParsedGraph, as_listed, ignored_positions
from canonode.reading.unused_columns import UNIX_SECONDS
from canonode.reading.weights import decimal_of
from canonode.tables.cells import one_array, plain
from canonode.tables.dates import both_readings, is_typed_date
from canonode.tables.ids import as_keys, id_column
from canonode.tables.options import Options, option
from canonode.tables.parsed_column import ParsedColumn, filled, read_numbers, shown_mark, without_gaps
from canonode.tables.table import Table, find_column
from canonode.wording import counted, shown

_SECONDS_A_DAY = 86_400
_BLOCK_ROWS = 2**16
_SAMPLE_ROWS = 1000
# With fewer rows, it is no surprise if each has a relation of its own.
_MANY_ROWS = 20


def with_details(
    parsed: ParsedGraph,
    table: Table,
    ends: tuple[int, ...],
    options: Options,
    gather: Gather = gather_in_memory,
) -> ParsedGraph:
    """Add whatever the options ask to keep to a graph whose edges are the table's rows."""
    if not options.keeps_details:
        return parsed
    for column, name in options.detail_columns:
        if (position := find_column(table, column, name)) in (*ends, *ignored_positions(table, options)):
            raise InputError(
                f"{table.origin}: {table.title(position)} is "
                f"{'an end of the edges' if position in ends else 'ignored'}, so it cannot serve for "
                f"{option(name)}. Name another column."
            )
    table = replace(table, notes=[])
    edges, titles = as_listed(parsed.edges, options), ""
    if options.time is not None:
        position = find_column(table, options.time, "time")
        times, dated = read_times(table, position, options, gather)
        edges, titles = replace(edges, times=times, dated=dated), f", time {table.title(position)}"
    if options.relation is not None:
        position = find_column(table, options.relation, "relation")
        relations, names = read_relations(table, position, gather)
        edges = replace(edges, relations=relations, relation_names=names)
        titles += f", relation {table.title(position)}"
    if positions := sorted({find_column(table, column, "edge_columns") for column in options.edge_columns}):
        cells = {i: plain(table.columns[i]) for i in positions}
        marks = {i: options.decimal or table.decimals.get(i) for i in positions}
        fields = [column_field(table.names[i], cells[i].type, marks[i], None, options.gaps) for i in cells]
        edges = replace(edges, columns=pa.table(list(cells.values()), schema=pa.schema(fields)))
    parsed = replace(parsed, edges=edges, description=parsed.description + titles)
    parsed.note(*table.notes)
    return parsed


def read_times(
    table: Table, position: int, options: Options, gather: Gather = gather_in_memory
) -> tuple[NDArray[np.float64], bool]:
    """As `times` and `dated` of `ListedEdges`. The cells are all numbers or all dates, but for blanks."""
    table = replace(table, gaps=options.gaps or table.gaps)
    samples = (block.cells.filter(filled(block.cells))[:_SAMPLE_ROWS] for block in _blocks(table, position))
    if (cells := next(filter(len, samples), None)) is None and table.n_rows:
        raise _empty(table, position, "time")
    mark = options.decimal or table.decimals.get(position)
    if cells is not None and _are_dates(ParsedColumn(table.names[position], cells, mark)):
        return gather("times", _checked_times(table, position, *_dates(table, position))), True
    decimal = decimal_of(table, position, options) or "."
    blocks = (read_numbers(block, decimal) for block in _blocks(table, position))
    remedy = "Write all times as numbers, or all as dates such as 2024-03-25 14:30:00, or leave it blank"
    times = gather("times", _checked_times(table, position, blocks, remedy))
    low, high = UNIX_SECONDS
    return times, bool(len(times) and low <= np.nanmin(times) <= np.nanmax(times) <= high)


def _blocks(table: Table, position: int) -> Iterator[ParsedColumn]:
    for rows in row_slices(table.n_rows, _BLOCK_ROWS):
        cells = one_array(table.columns[position][rows])
        cells = without_gaps(cells, table.gaps) if table.gaps else cells
        yield ParsedColumn(table.names[position], cells, None)


def _are_dates(sample: ParsedColumn) -> bool:
    if is_typed_date(sample):
        return True
    numbers = read_numbers(sample, shown_mark(sample))
    n_dates = np.count_nonzero(~np.isnan(np.fmax(*both_readings(sample))))
    if not np.isnan(numbers).any():
        # Such as 20240325.
        return bool(n_dates == len(numbers) and 19_000_101 <= numbers.min() <= numbers.max() <= 21_001_231)
    return bool(n_dates >= np.count_nonzero(~np.isnan(numbers)))


def _dates(table: Table, position: int) -> tuple[Iterator[NDArray[np.float64]], str]:
    """Blocks of seconds, and the remedy for a cell that gave none.

    The first date that has only one reading, as 25/03/2024 does, decides the order of day and month for all.
    """
    reading, remedy = None, "Write it as YYYY-MM-DD HH:MM:SS, or leave it blank"
    for block in _blocks(table, position):
        day_first, month_first = both_readings(block)
        if len(proofs := np.flatnonzero(np.isnan(day_first) != np.isnan(month_first))):
            reading = int(np.isnan(day_first[proofs[0]]))
            proof = shown(block.cells[proofs[0]].as_py())
            remedy = f"The {('day', 'month')[reading]} comes first in {proof}, and must in all. {remedy}"
            break
        if (np.abs(day_first - month_first) > 0).any():
            remedy = "A date that could start with the day or the month needs the form YYYY-MM-DD"

    def seconds(block: ParsedColumn) -> NDArray[np.float64]:
        both = both_readings(block)
        days = np.where(both[0] == both[1], both[0], np.nan) if reading is None else both[reading]
        # Whole seconds come back whole from the fractions of a day.
        return np.round(days * _SECONDS_A_DAY, 5)

    return map(seconds, _blocks(table, position)), remedy


def _checked_times(
    table: Table, position: int, blocks: Iterator[NDArray[np.float64]], remedy: str
) -> Iterator[NDArray[np.float64]]:
    n_blank, n_unread, first = 0, 0, 0
    for number, (block, times) in enumerate(zip(_blocks(table, position), blocks, strict=True)):
        is_filled = filled(block.cells)
        if len(unread := np.flatnonzero(is_filled & np.isnan(times))) and not n_unread:
            first = number * _BLOCK_ROWS + int(unread[0])
        n_blank, n_unread = n_blank + int(np.count_nonzero(~is_filled)), n_unread + len(unread)
        yield times
    if n_unread:
        raise InputError(
            f"{table.at(first)}: cannot read the time {shown(table.columns[position][first].as_py())} in "
            f"{table.title(position)} ({counted(n_unread, 'such row')}). {remedy}."
        )
    if n_blank:
        table.notes.append(f"{table.origin}: no time for {counted(n_blank, 'edge')}.")


def read_relations(
    table: Table, position: int, gather: Gather = gather_in_memory
) -> tuple[NDArray[np.int32], tuple[str, ...]]:
    """As in `ListedEdges`. Blank cells are one relation, with the name ""."""
    if pa.types.is_nested(kind := table.columns[position].type):
        raise InputError(
            f"{table.origin}: {table.title(position)} holds {kind}, but an edge has one relation. Give a "
            f"row for each, or pass {option('edge_columns')} in place of --relation."
        )

    def keys(rows: slice) -> pa.Array:
        cells = id_column(plain(table.columns[position][rows]), lambda row: table.at(rows.start + row))
        return as_keys(cells).fill_null("")

    blocks = row_slices(table.n_rows, _BLOCK_ROWS)
    names = sorted({name for rows in blocks for name in keys(rows).unique().to_pylist()})
    if names == [""]:
        raise _empty(table, position, "relation")
    if "" in names[:1]:
        table.notes.append(
            f"{table.origin}: the edges with a blank {table.title(position)} are one relation."
        )
    if table.n_rows >= _MANY_ROWS and 2 * len(names) > table.n_rows:
        table.notes.append(
            f"{table.origin}: {table.title(position)} has {len(names):,} values in {table.n_rows:,} rows, so "
            f"it hardly holds kinds of edge. Drop {option('relation')}, and keep it as an edge column."
        )
    known = pa.array(names, pa.large_string())
    return gather("relations", (pc.index_in(keys(rows), known).to_numpy() for rows in blocks)), tuple(names)


def _empty(table: Table, position: int, name: str) -> InputError:
    return InputError(f"{table.origin}: {table.title(position)} is empty. Drop {option(name)}.")
