"""Which two columns of an edge table hold the ends."""

from __future__ import annotations

import re
from itertools import combinations

import pyarrow as pa

from canonode.errors import InputError
from canonode.reading.formats.layout_choice import refuse_listed_targets
from canonode.tables.numbers import is_numeric
from canonode.tables.options import Options, option
from canonode.tables.table import Table, columns_named, find_column
from canonode.tables.vocabulary import (
    are_twins,
    named_ends,
    names_detail,
    names_id,
    names_index,
    names_row_number,
    names_weight,
)
from canonode.wording import counted, listed

_SAMPLE_ROWS = 2000
# A date or a fraction, which is seldom an id.
_MEASUREMENT = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{4}.*|-?\d*[.,]\d*[1-9]\d*")
_UNIX_TIME = re.compile(r"1\d{9}(?:\d{3})?")


def find_ends(table: Table, options: Options) -> tuple[int, int]:
    if len(table.names) < 2:
        raise InputError(
            f"{table.origin} has {counted(len(table.names), 'column')} ({table.description}), but an edge "
            "needs a source and a target. Give an edge table, or if the delimiter is wrong, pass "
            f"{option('delimiter')}."
        )
    source = None if options.source is None else find_column(table, options.source, "source")
    target = None if options.target is None else find_column(table, options.target, "target")
    if source is None or target is None:
        guess = _guess_ends(table, options)
        if source is None:
            source = guess[0] if guess[0] != target else guess[1]
        if target is None:
            target = guess[1] if guess[1] != source else guess[0]
    if source == target:
        raise InputError(
            f"{table.origin}: the source and the target are both {table.title(source)}. Name two columns."
        )
    if options.target is options.layout is None:
        refuse_listed_targets(table, source, target)
    return source, target


def reserved_columns(table: Table, options: Options) -> set[int]:
    """The positions that no guess may take for an end or the weight."""
    ignored = {position for name in options.ignore for _, position in columns_named([table], name)}
    return ignored | {find_column(table, column, name) for column, name in options.detail_columns}


def _guess_ends(table: Table, options: Options) -> tuple[int, int]:
    details = {find_column(table, column, name) for column, name in options.detail_columns}
    headers = ["" if position in details else name for position, name in enumerate(table.names)]
    source, target = named_ends(headers) if table.named else (None, None)
    if source is not None and target is not None:
        return source, target
    taken = reserved_columns(table, options)
    if options.weight is not None and options.weight is not False and str(options.weight).lower() != "none":
        taken.add(find_column(table, options.weight, "weight"))
    samples = [_sample(column) for column in table.columns[:12]]
    usable = [i for i in range(len(samples)) if i not in taken and not names_weight(table.names[i])]
    if len(usable) < 2 and (len(samples) > 2 or names_weight(table.names[1])):
        raise InputError(
            f"{table.origin} has the columns {listed(table.names)}, which leave no two for the ends of an "
            f"edge. Add the missing one, or name them with {option('source')} and {option('target')}."
        )
    if len(usable) <= 2:
        return (usable[0], usable[1]) if len(usable) == 2 else (0, 1)
    likely = [i for i in usable if not names_detail(table.names[i]) and not _all(_MEASUREMENT, samples[i])]
    if samples[usable[0]] & samples[usable[1]] and not any(names_detail(table.names[i]) for i in usable[:2]):
        # Fractions too can be ids, as in 1.1 and 1.2.
        likely = sorted({*usable[:2], *likely})
    usable = likely if len(likely) >= 2 else usable
    while len(usable) > 2 and _counts_rows(table, samples, *usable[:3]):
        usable = usable[1:]
    first, second = _evident_pair(table, samples, usable) or usable[:2]
    is_plain = (
        (len(usable) == 2 and second == first + 1)
        or samples[first] & samples[second]
        or are_twins(table.names[first], table.names[second])
    )
    if not is_plain and options.source is options.target is None:
        are_few = 2 * len(samples[1]) <= min(len(samples[0]), len(samples[2]))
        may_be_triples = (first, second) == (0, 1) and options.relation is None and are_few
        table.notes.append(
            f"{table.origin}: took {table.title(first)} and {table.title(second)} for the ends of the edges. "
            f"To choose, pass {option('source')} and {option('target')}."
            + f" If the rows are triples, pass {option('relation', 1)}."
            * may_be_triples
        )
    return first, second


def _evident_pair(table: Table, samples: list[set[str]], usable: list[int]) -> tuple[int, int] | None:
    """The columns whose headers or values show that they hold the same kind of thing."""
    pairs = list(combinations(usable, 2))
    for first, second in pairs:
        if first in usable[:2] and are_twins(table.names[first], table.names[second]):
            return first, second
    if samples[usable[0]] & samples[usable[1]]:
        return None
    for first, second in pairs:
        # Numbers coincide by chance, so they count only around the relation of a triple.
        is_triple = (first, second) == (0, 2) and not any(map(is_numeric, samples[1]))
        words = [{cell for cell in samples[i] if not is_numeric(cell)} for i in (first, second)]
        if _overlap(*words) > (0.02 if is_triple else 0.3) or (
            is_triple and _overlap(samples[0], samples[2]) > 0.3
        ):
            return first, second
    with_id = [i for i in usable if table.named and names_id(table.names[i])]
    return (with_id[0], with_id[1]) if len(with_id) == 2 else None


def _counts_rows(table: Table, samples: list[set[str]], first: int, second: int, third: int) -> bool:
    """Tell `id, a, b` from `id, parent_id, age`."""
    cells, n_rows = samples[first], min(table.n_rows, _SAMPLE_ROWS)
    if not table.named:
        is_counter = cells in ({str(row + start) for row in range(n_rows)} for start in (0, 1))
        is_order = n_rows >= 20 and (is_counter or _all(_UNIX_TIME, cells))
        return is_order and _overlap(samples[second], samples[third]) > max(
            0.3, _overlap(cells, samples[second])
        )
    if names_index(table.names[first]) and all(map(str.isdecimal, cells)):
        return True
    if not names_row_number(table.names[first]) or len(cells) < n_rows:
        return False
    ids = {names_id(table.names[i]) for i in (second, third)}
    numeric = {all(map(is_numeric, samples[i])) for i in (second, third)}
    return ids == {True} or len(ids) == len(numeric) == 1


def _sample(column: pa.ChunkedArray) -> set[str]:
    return {str(cell) for cell in column[:_SAMPLE_ROWS].drop_null().to_pylist()}


def _all(pattern: re.Pattern[str], cells: set[str]) -> bool:
    return bool(cells) and all(map(pattern.fullmatch, cells))


def _overlap(one: set[str], other: set[str]) -> float:
    shared = len(one & other)
    return shared / len(one | other) if shared > 2 else 0.0
