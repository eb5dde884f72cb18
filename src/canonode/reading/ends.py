"""Which two columns of an edge table hold the ends."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from itertools import combinations

from canonode.errors import InputError
from canonode.reading.formats.layout_choice import refuse_listed_targets
from canonode.reading.parsed_graph import ignored_positions
from canonode.tables.numbers import is_numeric
from canonode.tables.options import Options, option
from canonode.tables.table import Table, find_column
from canonode.tables.vocabulary import (
    are_twins,
    named_ends,
    names_detail,
    names_id,
    names_index,
    names_node,
    names_row_number,
    names_weight,
)
from canonode.wording import counted, listed

_SAMPLE_ROWS = 2000
_RUN_ROWS = 100
# Points of evidence for a pair of columns. Any pair but the first must win by `_CLEAR`.
_SURE, _SHARED, _LIKELY, _CLOSE, _LEAD, _CLEAR = 9.0, 5.0, 4.0, 2.0, 1.5, 1.0
_WHOLE = re.compile(r"\d{1,18}(?:\.0)?")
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
        first, second = _guess_ends(table, options)
        source = (first if first != target else second) if source is None else source
        target = (second if second != source else first) if target is None else target
    if source == target:
        raise InputError(
            f"{table.origin}: the source and the target are both {table.title(source)}. Name two columns."
        )
    if options.target is options.layout is None:
        refuse_listed_targets(table, source, target)
    return source, target


def reserved_columns(table: Table, options: Options) -> set[int]:
    """The positions that no guess may take for an end or the weight."""
    details = {find_column(table, column, name) for column, name in options.detail_columns}
    return details | ignored_positions(table, options)


class Sampled:
    """A sample of some columns: their `cells` as text, and their distinct `values` without gaps."""

    def __init__(self, table: Table, positions: Iterable[int]) -> None:
        # The head alone would show few sources if the rows are sorted.
        starts = range(table.n_rows - _RUN_ROWS, _SAMPLE_ROWS, -max(table.n_rows // 20, _RUN_ROWS))
        runs = [slice(_SAMPLE_ROWS), *(slice(start, start + _RUN_ROWS) for start in starts)]
        self.table, self.n_rows = table, min(table.n_rows, _SAMPLE_ROWS) + len(starts) * _RUN_ROWS
        self.cells = {
            i: [str(x) for run in runs for x in table.columns[i][run].to_pylist()] for i in positions
        }
        self.values = {i: set(cells) - {"None", "\\N"} for i, cells in self.cells.items()}

    def numbers(self, position: int) -> list[int]:
        """A column's cells if they are all whole numbers from 0 up, with -1 for a gap, and else none."""
        cells = self.cells[position] if _all(_WHOLE, values := self.values[position]) else []
        return [int(cell.removesuffix(".0")) if cell in values else -1 for cell in cells]

    def counts_rows(self, position: int) -> bool:
        head = sorted(self.numbers(position)[:_SAMPLE_ROWS])
        return len(head) >= 20 and head[0] <= 1 and head == list(range(head[0], head[0] + len(head)))

    def follows(self, position: int, leader: int, *others: int) -> bool:
        """Whether one column is a function of another, beyond chance. Rows alike in `others` count once."""
        sampled = list(zip(*(self.cells[i] for i in (position, leader, *others)), strict=True))
        rows = [row[:2] for row in (set(sampled) if others else sampled) if row[0] in self.values[position]]
        n_repeats = len(rows) - len({lead for _, lead in rows})
        chance = sum((count / len(rows)) ** 2 for count in Counter(cell for cell, _ in rows).values())
        return len(rows) - len(set(rows)) >= 0.99 * n_repeats and bool(chance**n_repeats < 0.01)


def _guess_ends(table: Table, options: Options) -> tuple[int, int]:
    details = {find_column(table, column, name) for column, name in options.detail_columns}
    headers = ["" if position in details else name for position, name in enumerate(table.names)]
    source, target = named_ends(headers) if table.named else (None, None)
    if source is not None and target is not None:
        return source, target
    taken = reserved_columns(table, options)
    if options.weight is not None and options.names_weights:
        taken.add(find_column(table, options.weight, "weight"))
    usable = [i for i, name in enumerate(table.names[:16]) if i not in taken and not names_weight(name)]
    if len(usable) < 2 and (len(table.names) > 2 or names_weight(table.names[1])):
        raise InputError(
            f"{table.origin} has the columns {listed(table.names)}, which leave no two for the ends of an "
            f"edge. Add the missing one, or name them with {option('source')} and {option('target')}."
        )
    if len(usable) <= 2:
        return (usable[0], usable[1]) if len(usable) == 2 else (0, 1)
    return _best_pair(seen := Sampled(table, usable), _candidates(seen, usable), options)


def _best_pair(seen: Sampled, usable: list[int], options: Options) -> tuple[int, int]:
    table, lead, scores = seen.table, (usable[0], usable[1]), _scores(seen, usable, options)
    best = max(scores, key=scores.__getitem__)
    close = [best] + [
        pair
        for pair, score in scores.items()
        # The names beside two columns of ids are the same reading over again.
        if pair != best and score > scores[best] - _CLEAR and not all(map(seen.follows, pair, best))
    ]
    is_tied = best != lead and len(close) > 1
    if options.source is not None or options.target is not None:
        return lead if is_tied else best
    keys = table.names if table.named else range(len(table.names))
    readings = [f"{option('source', keys[i])} and {option('target', keys[j])}" for i, j in close[:4]]
    if is_tied:
        raise InputError(f"{table.origin}: cannot tell which are the ends. Pass {'; or '.join(readings)}.")
    if best != lead or not (scores[best] >= _SHARED + _LEAD or usable == [best[0], best[0] + 1]):
        advice = "; or ".join(readings[1:]) or f"{option('source')} and {option('target')}"
        if usable[:3] == [0, 1, 2] and best == lead and options.relation is None and _has_few_kinds(seen):
            advice += f". If the rows are triples, pass {option('relation', 1)}"
        titles = " and ".join(map(table.title, best))
        table.notes.append(
            f"{table.origin}: took {titles} for the ends of the edges. To choose, pass {advice}."
        )
    return best


def _candidates(seen: Sampled, usable: list[int]) -> list[int]:
    """The columns without those that tell when or how much, and without the rows' own keys."""
    names, values = seen.table.names, seen.values
    likely = [i for i in usable if not names_detail(names[i]) and not _all(_MEASUREMENT, values[i])]
    if values[usable[0]] & values[usable[1]] and not any(names_detail(names[i]) for i in usable[:2]):
        # Fractions too can be ids, as in 1.1 and 1.2.
        likely = sorted({*usable[:2], *likely})
    usable = likely if len(likely) >= 2 else usable
    while len(usable) > 2 and _keys_rows(seen, *usable):
        usable = usable[1:]
    return usable


def _keys_rows(seen: Sampled, first: int, *rest: int) -> bool:
    """Tell `id, a, b` from `id, parent_id, age`."""
    names, keys, (second, third) = seen.table.names, seen.values[first], (seen.values[i] for i in rest[:2])
    if not seen.table.named:
        is_order = seen.counts_rows(first) or (seen.n_rows >= 20 and _all(_UNIX_TIME, keys))
        return is_order and _overlap(second, third) > max(0.3, _overlap(keys, second))
    if names_index(names[first]) and seen.numbers(first):
        return True
    ids = [names_id(names[i]) for i in rest]
    are_alike = ids[0] == ids[1] and (ids[0] or all(map(is_numeric, second)) == all(map(is_numeric, third)))
    is_own_id = names_id(names[first]) and sum(ids) > 1 and not second <= keys
    is_key = are_alike if names_row_number(names[first]) else is_own_id
    # Among very many nodes, the sample alone may well have no id twice.
    return is_key and len(set(map(str, head := seen.table.columns[first][: 2**16].to_pylist()))) == len(head)


def _scores(seen: Sampled, usable: list[int], options: Options) -> dict[tuple[int, int], float]:
    """For each pair of columns, the best evidence that they are the ends, less the faults of that graph."""
    names, values, lead, pairs = seen.table.names, seen.values, usable[:2], list(combinations(usable, 2))
    words = {i: {cell for cell in values[i] if not is_numeric(cell)} for i in usable}
    twins = next(((i, j) for i, j in pairs if i in lead and are_twins(names[i], names[j])), None)
    handful = min(10, sorted(len(values[i]) for i in usable)[-2] / 5)
    named, scores = seen.table.named, dict[tuple[int, int], float]()
    for i, j in pairs:
        is_lead, shares = [i, j] == lead, bool(values[i] & values[j])
        evidence = max(
            _SURE * ((i, j) == twins),
            # Numbers coincide by chance, so they count fully only in the first two columns.
            _SHARED * (_overlap(words[i], words[j]) > 0.3 or (is_lead and shares)),
            _LIKELY * (names_id(names[i]) and names_id(names[j])),
            _LEAD * (named and names_node(names[i]) and names_node(names[j])),
            _CLOSE * ([i, j] == usable[1:3] and not named and _overlap(values[i], values[j]) > 0.3),
            _as_triples(seen, words, options, scores[0, 1]) if (i, j) == (0, 2) and 1 in usable else 0,
        )
        is_renaming = not shares and seen.follows(i, j) and seen.follows(j, i)
        faults = _CLEAR * (min(len(values[i]), len(values[j])) <= handful) + _SHARED * is_renaming
        scores[i, j] = evidence + _LEAD * is_lead - faults
    return scores


def _as_triples(seen: Sampled, words: dict[int, set[str]], options: Options, rival: float) -> float:
    """The evidence that the first three columns are a head, a relation and a tail. In doubt, a tie."""
    heads, kinds, tails = (seen.values[i] for i in range(3))
    if words[1] == kinds and (_overlap(words[0], words[2]) > 0.02 or _overlap(heads, tails) > 0.3):
        return _SHARED + _CLEAR
    if seen.table.named or options.bipartite or not _has_few_kinds(seen) or _all(_UNIX_TIME, tails):
        return 0
    head, kind, tail = (max(seen.numbers(i), default=0) for i in range(3))
    if words[1] == kinds and head and tail and len(str(head)) == len(str(tail)):
        if len(kinds) == 1 or max(map(len, tails)) > 4:
            return _LIKELY
        # Short numbers after a word may as well be amounts, which start near 0 and end anywhere.
        are_amounts = 4 * min(seen.numbers(2)) < tail and min(head, tail) < 0.9 * max(head, tail)
        return 0 if are_amounts else rival + _CLEAR / 2
    if words[1] == kinds:
        # A word that is new in each row is rather a title.
        return _LIKELY * bool(words[0] and words[2] and len(tails) < seen.n_rows)
    if seen.n_rows < 100 or not 0 < 4 * kind <= min(head, tail):
        return 0
    return _SURE if min(head, tail) > 0.9 * max(head, tail) else rival + _CLEAR / 2


def _has_few_kinds(seen: Sampled) -> bool:
    return 2 * len(seen.values[1]) <= min(len(seen.values[0]), len(seen.values[2]))


def _all(pattern: re.Pattern[str], cells: set[str]) -> bool:
    return bool(cells) and all(map(pattern.fullmatch, cells))


def _overlap(one: set[str], other: set[str]) -> float:
    shared = len(one & other)
    return shared / len(one | other) if shared > 2 else 0.0
