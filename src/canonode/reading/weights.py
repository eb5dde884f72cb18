"""Which column holds the edges' weights, and its values."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.reading.ends import reserved_columns
from canonode.tables.cells import is_text
from canonode.tables.numbers import decimal_mark, is_missing, parse_numbers
from canonode.tables.options import Options, option
from canonode.tables.table import Table, columns_named, find_column
from canonode.tables.vocabulary import names_amount, names_weight
from canonode.wording import counted, listed, shown

# Years, dates such as 20240325, and Unix times from 1990 on.
_TIMES = ((1900, 2100), (19_000_101, 21_001_231), (6.3e8, np.inf))
_BLOCK_ROWS = 2**20


class Weights(NamedTuple):
    values: NDArray[np.float64] | None
    description: str


def read_weights(
    table: Table,
    ends: tuple[int, int],
    options: Options,
    gaps_allowed: bool = False,
    gather: Callable[[Iterator[NDArray[np.float64]]], NDArray[np.float64]] = lambda blocks: np.concatenate(
        list(blocks)
    ),
) -> Weights:
    """Find the weights in the columns beside an edge table's `ends`, and note the columns left unused.

    With `gaps_allowed`, an edge without a weight gets 1, as the graph formats define it. `gather` joins
    the blocks of values.
    """
    taken = {*ends, *reserved_columns(table, options)}
    spare = [position for position in range(len(table.names)) if position not in taken]
    position = _weight_column(table, spare, options)
    if unused := [table.names[other] for other in spare if other != position]:
        hint = (
            f" To use one as weights, pass {option('weight')}." if position is options.weight is None else ""
        )
        table.notes.append(f"{table.origin}: did not use the edge columns {listed(unused)}.{hint}")
    if position is None:
        return Weights(None, "unweighted")
    column = table.columns[position]
    decimal = options.decimal or table.decimals.get(position)
    if gaps_allowed and column.null_count:
        table.notes.append(
            f"{table.origin}: gave the weight 1 to {counted(column.null_count, 'edge')} with none."
        )
    blocks = [column[start : start + _BLOCK_ROWS] for start in range(0, max(len(column), 1), _BLOCK_ROWS)]
    has_commas = decimal is None and is_text(column) and pc.any(pc.match_substring(column, ",")).as_py()
    if has_commas and (decimal := next(filter(None, map(decimal_mark, blocks)), None)) is None:
        table.notes.append(
            f"{table.origin}: took the commas in {table.title(position)} for thousands marks. If they are "
            f"decimal marks, pass {option('decimal', ',')}."
        )
    values = gather(_checked(table, position, blocks, decimal, gaps_allowed, options.signed))
    return Weights(values, f"weight {table.title(position)}")


def _checked(
    table: Table,
    position: int,
    blocks: list[pa.ChunkedArray],
    decimal: str | None,
    gaps_allowed: bool,
    signed: bool,
) -> Iterator[NDArray[np.float64]]:
    n_bad, first = 0, 0
    for number, block in enumerate(blocks):
        numbers = parse_numbers(block, decimal)
        if gaps_allowed and block.null_count:
            numbers = pc.if_else(pc.is_null(block).combine_chunks(), 1.0, numbers)
        values = numbers.to_numpy(zero_copy_only=False)
        bad = np.flatnonzero(~(np.isfinite(values) & ((values >= 0) | signed)))
        if len(bad) and not n_bad:
            first = number * _BLOCK_ROWS + int(bad[0])
        n_bad += len(bad)
        yield values
    if n_bad:
        raise InputError(
            f"{table.at(first)}: the weight in {table.title(position)} is "
            f"{shown(table.columns[position][first].as_py())}, but must be a finite number from 0 up "
            f"({counted(n_bad, 'such row')}). Correct it, or to read the graph without weights pass "
            f"{option('weight', 'none')}."
        )


def _weight_column(table: Table, spare: list[int], options: Options) -> int | None:
    asked = options.weight
    if asked is not None:
        is_off = asked is False or (str(asked).lower() == "none" and not columns_named([table], asked))
        return None if is_off else find_column(table, asked, "weight")
    spare = [position for position in spare if table.columns[position].null_count < table.n_rows]
    if not table.named:
        spare = [position for position in spare if position >= 2]
        return spare[0] if spare and _holds_amounts(table, spare[0]) else None
    named = [position for position in spare if names_weight(table.names[position])]
    if named:
        return min(named, key=lambda position: len(table.names[position]))
    return next((i for i in spare if names_amount(table.names[i]) and _holds_amounts(table, i)), None)


def _holds_amounts(table: Table, position: int) -> bool:
    sample = table.columns[position][:1000]
    numbers = parse_numbers(sample, table.decimals.get(position)).drop_null().to_numpy()
    if not len(numbers) or len(numbers) * 2 < is_missing(sample).false_count:
        return False
    is_time = any(first <= numbers.min() and numbers.max() <= last for first, last in _TIMES)
    return table.named or not (is_time and (numbers.min() > 1e7 or len(numbers) >= 20))
