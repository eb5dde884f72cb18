"""Which column holds the edges' weights, and its values."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.graph.listed import Gather, gather_in_memory, row_slices
from canonode.reading.ends import Sampled, reserved_columns
from canonode.reading.parsed_graph import weight_rule
from canonode.reading.unused_columns import unused_note
from canonode.tables.cells import is_text
from canonode.tables.numbers import decimal_mark, is_missing, parse_numbers
from canonode.tables.options import Options, option
from canonode.tables.table import Table, columns_named, find_column
from canonode.tables.vocabulary import names_amount, names_sign, names_weight
from canonode.wording import counted, listed, shown

# Years, dates such as 20240325, and Unix times from 1990 on.
_TIMES = ((1900, 2100), (19_000_101, 21_001_231), (6.3e8, np.inf))
_BLOCK_ROWS = 2**20
_SIGN = "^([-+−])$"


class Weights(NamedTuple):
    values: NDArray[np.float64] | None
    description: str
    position: int | None = None


def read_weights(
    table: Table,
    ends: tuple[int, int],
    options: Options,
    gaps_allowed: bool = False,
    gather: Gather = gather_in_memory,
) -> Weights:
    """Find the weights in the columns beside an edge table's `ends`, and note the columns left unused.

    With `gaps_allowed`, an edge without a weight gets 1, as the graph formats define it.
    """
    taken = {*ends, *reserved_columns(table, options)}
    spare = [position for position in range(len(table.names)) if position not in taken]
    position = _weight_column(table, ends, spare, options)
    if unused := [other for other in spare if other != position]:
        table.notes.append(unused_note(table, unused, ends, may_weigh=position is options.weight is None))
    if position is None:
        if options.signed:
            raise InputError(
                f"{table.origin}: {option('signed', True)} takes the signs from the weights, but no column "
                f"is read as weights; the edges have {listed([table.names[i] for i in spare]) or 'no other'}"
                f". Name one with {option('weight')}, or drop --signed."
            )
        return Weights(None, "unweighted")
    values = gather("weights", _checked(table, position, options, gaps_allowed))
    return Weights(values, f"weight {table.title(position)}", position)


def decimal_of(table: Table, position: int, options: Options) -> str | None:
    """One decimal mark for a whole column of numbers, however far down the cell is that shows it."""
    column, decimal = table.columns[position], options.decimal or table.decimals.get(position)
    if decimal is None and is_text(column) and pc.any(pc.match_substring(column, ",")).as_py():
        marks = (decimal_mark(column[block]) for block in row_slices(len(column), _BLOCK_ROWS))
        if (decimal := next(filter(None, marks), None)) is None:
            table.notes.append(
                f"{table.origin}: took the commas in {table.title(position)} for thousands marks. If they "
                f"are decimal marks, pass {option('decimal', ',')}."
            )
    return decimal


def _checked(table: Table, position: int, options: Options, gaps_allowed: bool) -> Iterator[NDArray[Any]]:
    column, n_gaps, n_bad, first, value = table.columns[position], 0, 0, 0, np.nan
    signed, decimal = options.signed, decimal_of(table, position, options)
    # Among numbers, a lone minus is a gap.
    are_signs = signed and is_text(column) and pc.all(pc.match_substring_regex(column, _SIGN)).as_py()
    for rows in row_slices(len(column), _BLOCK_ROWS):
        block = pc.replace_substring_regex(column[rows], _SIGN, r"\11") if are_signs else column[rows]
        values = parse_numbers(block, decimal).to_numpy(zero_copy_only=False)
        is_gap = is_missing(block, gaps=options.gaps) if options.gaps and not are_signs else block.is_null()
        if n_here := pc.sum(is_gap).as_py():
            values, n_gaps = np.where(is_gap, 1 if gaps_allowed else np.nan, values), n_gaps + n_here
        bad = np.flatnonzero(~(np.isfinite(values) & ((values >= 0) | signed)))
        if len(bad) and not n_bad:
            first, value = rows.start + int(bad[0]), values[bad[0]]
        n_bad += len(bad)
        yield values
    if n_bad:
        (rule, remedy), cell = weight_rule(value, signed), column[first].as_py()
        is_word = cell and options.gaps and is_missing(column[first:][:1], gaps=options.gaps).true_count
        raise InputError(
            f"{table.at(first)}: the weight in {table.title(position)} is {'the gap ' if is_word else ''}"
            f"{shown(cell)}, but must be {rule} ({counted(n_bad, 'such row')}). {remedy}."
        )
    if n_gaps:
        table.notes.append(f"{table.origin}: gave the weight 1 to {counted(n_gaps, 'edge')} with none.")


def _weight_column(table: Table, ends: tuple[int, int], spare: list[int], options: Options) -> int | None:
    if (asked := options.weight) is not None:
        is_column = options.names_weights or columns_named([table], asked)
        return find_column(table, asked, "weight") if is_column else None
    spare = [position for position in spare if table.columns[position].null_count < table.n_rows]
    if not table.named:
        spare = [position for position in spare if position > (max(ends) if options.target is None else 1)]
        return spare[0] if spare and (options.signed or _weighs_edges(table, spare[0], ends)) else None
    if named := [position for position in spare if names_weight(table.names[position])]:
        return min(named, key=lambda position: len(table.names[position]))
    amounts = [i for i in spare if names_amount(table.names[i]) and _holds_amounts(table, i)]
    signs = [i for i in spare if options.signed and names_sign(table.names[i])]
    return next(iter(amounts + signs), None)


def _holds_amounts(table: Table, position: int) -> bool:
    sample = table.columns[position][:1000]
    numbers = parse_numbers(sample, table.decimals.get(position)).drop_null().to_numpy()
    if not len(numbers) or len(numbers) * 2 < is_missing(sample).false_count:
        return False
    is_time = any(first <= numbers.min() and numbers.max() <= last for first, last in _TIMES)
    return table.named or not (is_time and (numbers.min() > 1e7 or len(numbers) >= 20))


def _weighs_edges(table: Table, position: int, ends: tuple[int, int]) -> bool:
    """Whether a column without a header holds amounts of the edges, and not of one end or of the row."""
    if not _holds_amounts(table, position):
        return False
    seen, column = Sampled(table, {position, *ends}), f"{table.origin}: {table.title(position)}"
    # Only whole numbers are doubted, since fractions may well follow from an end, as 1 / degree does.
    numbers = set(seen.numbers(position))
    if numbers and (seen.counts_rows(position) or any(seen.follows(position, end, *ends) for end in ends)):
        table.notes.append(f"{column} follows from an end or the row alone, so it is not taken for weights.")
        return False
    if numbers >= {0, 1, 2}:
        table.notes.append(f"{column} is the weight. If it is a kind, pass {option('relation', position)}.")
    return True
