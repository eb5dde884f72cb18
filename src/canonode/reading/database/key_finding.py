"""Which columns name a table's rows, and which point to other rows, where nothing declares it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from canonode.errors import InputError
from canonode.reading.database.catalogue import ForeignKey, NamedTable
from canonode.reading.database.key_names import Header, headers_of, implied_kind, stem_of, table_stems
from canonode.reading.database.key_values import (
    has_spaces,
    holds_codes,
    holds_whole_numbers,
    is_distinct,
    key_values,
    named_rows,
    share_among,
)
from canonode.wording import listed

# The share of a column's distinct values that a table must have, if the header names it and if not.
_NAMED_SHARE, _UNNAMED_SHARE = 0.5, 0.9
_AGREEING_SHARE = 0.8
# So many values must match without a header's help: those of a table's key, and of any other column.
_FEWEST_KEYS, _FEWEST_CODES = 3, 10
# These are of the same kind as the row's other end.
_PEERS = {("friend",), ("follower",), ("follow",), ("followed",), ("following",)}
_BOSSES = {stem_of(name.split()) for name in ("manager", "supervisor", "boss", "reports to", "reportsto")}
_STAFF = {stem_of([name]) for name in ("employee", "staff")}


class KeyFinder:
    """The `label`, a table and its column, is evidence for nothing. Numbers alone never join tables."""

    def __init__(self, tables: Sequence[NamedTable], label: tuple[str, str] | None = None) -> None:
        self.tables = tables
        self.stems = table_stems([named.name for named in tables])
        self.headers = {named.name: headers_of(named.table) for named in tables}
        if label is not None:
            del self.headers[label[0]][label[1]]
        self.codes: Callable[[NamedTable], list[str]] = cache(
            lambda named: [column for column in self.headers[named.name] if holds_codes(named, column)]
        )

    def named_key(self, named: NamedTable) -> tuple[str, ...]:
        """A column that is named for its own table, or just "id"."""
        headers, own = self.headers[named.name], self.stems[named.name]
        others = {stem for name, stem in self.stems.items() if name != named.name}
        has_other_ids = sum(header.is_id for header in headers.values()) > 2
        for column in sorted(headers, key=lambda name: (not headers[name].is_id, -len(headers[name].stem))):
            stem, is_key, is_id, _ = headers[column]
            # In a table of other ids, a repeated "order_item_id" counts the items of each order.
            if is_id and "".join(stem) in ("", "".join(own)) and not (stem and has_other_ids):
                return (column,)
            # "shop_orders" has the key "order_id", but "paper_author" has none beside a table of authors.
            is_own = stem == own or (own[len(own) - len(stem) :] == stem and stem not in others)
            if is_key and (is_own or "".join(stem) == "".join(own)) and is_distinct(named, column):
                return (column,)
        return ()

    def first_key(self, named: NamedTable) -> tuple[str, ...]:
        """A first column of distinct ids. It may yet turn out to be a foreign key."""
        has_row_numbers = named.table.named and named.table.names[:1] in (["column 0"], ["Unnamed: 0"])
        for column, header in list(self.headers[named.name].items())[: 1 + has_row_numbers]:
            is_bare = not named.table.named and holds_whole_numbers(named, column)
            if (header.is_key or is_bare or holds_codes(named, column)) and is_distinct(named, column):
                return (column,)
        return ()

    def borrows_key(self, named: NamedTable, unsure: Sequence[NamedTable]) -> bool:
        """Whether another table has a better claim to its key. Of the `unsure`, the longest has the best."""

        def claim(one: NamedTable) -> tuple[bool, int, int, str]:
            return one not in unsure, one.table.n_rows, -self._count_pointers(one), one.name

        targets = [other for other in self._keyed(named, named.key[0]) if other is not named]
        return any(claim(other) > claim(named) for other in self._matching(named, named.key[0], targets))

    def lists_only_some(self, named: NamedTable) -> bool:
        """Whether its key, such as "user_id", has many more values under that header in another table."""
        column = named.key[0]
        others = (one for one in self.tables if implied_kind(column) and column in self.headers[one.name])
        keys = key_values(named, named.key)
        return any(share_among(key_values(other, [column]), keys) < _UNNAMED_SHARE for other in others)

    def foreign_key(self, named: NamedTable, column: str) -> ForeignKey | None:
        """By its header and its values, or by a column of codes that tells the same rows."""
        keyed, header = self._keyed(named, column), self.headers[named.name][column]
        found = self._matching(named, column, keyed)
        may_be_id = (header.is_key or not named.table.named) and (column,) != named.key
        if not found and may_be_id and self.codes(named) and holds_whole_numbers(named, column):
            others = (other for other in keyed if other is not named)
            found = [one for one in others if self.copies(named, ForeignKey((column,), one.name), one)]
        return _only(named, column, [(other, self._target(named, column, other)) for other in found])

    def code_key(self, named: NamedTable, column: str) -> ForeignKey | None:
        """Codes that a column other than the key has once each, in a table that nothing joins to this one."""
        if column not in self.codes(named) or (column,) == named.key or has_spaces(named, column):
            return None
        joined = {key.table for key in named.foreign_keys if not key.targets}
        found = [
            (other, target)
            for other in self.tables
            if other is not named and other.name not in joined
            if all(key.table != named.name for key in other.foreign_keys)
            for target in self.codes(other)
            if _has_no_repeats(other, target) and _has_values(named, column, other, target, _FEWEST_CODES)
        ]
        # Distinct values on both sides do not say which is the list, and which points to it.
        return _only(named, column, found) if found and not _has_no_repeats(named, column) else None

    def copies(
        self, named: NamedTable, key: ForeignKey, other: NamedTable, *, numbers: bool = False
    ) -> list[tuple[str, str]]:
        """Columns of codes, or `numbers` too, each with the one in `other` that it repeats row by row."""

        def columns(one: NamedTable) -> list[str]:
            whole = (column for column in self.headers[one.name] if holds_whole_numbers(one, column))
            return [*self.codes(one), *(whole if numbers else ())]

        own = [column for column in columns(named) if column not in key.columns]
        return list(_agreeing(named, key, other, [(a, b) for a in own for b in columns(other)]))

    def _keyed(self, named: NamedTable, column: str) -> list[NamedTable]:
        """The tables that the column could point to."""
        is_key, header = (column,) == named.key, self.headers[named.name][column]
        if pa.types.is_nested(named.cells(column).type) or (is_key and header.is_key and not header.stem):
            return []
        return [other for other in self.tables if len(other.key) == 1 and not (is_key and other is named)]

    def _matching(self, named: NamedTable, column: str, keyed: list[NamedTable]) -> list[NamedTable]:
        header, is_code = self.headers[named.name][column], column in self.codes(named)
        by_name = [other for other in keyed if self._names(named, header, other, is_code)]
        if not by_name:
            coded = (other for other in keyed if is_code and other.key[0] in self.codes(other))
            return [other for other in coded if _has_values(named, column, other, other.key[0], _FEWEST_KEYS)]
        found, values = [], key_values(named, [column])
        for other in by_name:
            share = share_among(values, key_values(other, [self._target(named, column, other)]))
            if share >= _NAMED_SHARE and not self._counts_its_own(named, column, other):
                found.append(other)
        # "order_item_id" names "order_items" better than "items".
        fits = [header.fit(self.stems[other.name]) for other in found]
        return [other for other, fit in zip(found, fits, strict=True) if fit == max(fits)]

    def _names(self, named: NamedTable, header: Header, other: NamedTable, is_code: bool) -> bool:
        stem, key = self.stems[other.name], self.headers[other.name].get(other.key[0], Header())
        # A number under "rating" is an amount, whatever tables there are.
        may_name = is_code or header.is_key
        return bool(
            (may_name and header.fit(stem) and (other is not named or "".join(header.stem) != "".join(stem)))
            or (other is not named and header.stem and (header.stem, header.is_key) == (key.stem, key.is_key))
            or (other is named and header.stem == ("parent",))
            or (header.stem in _BOSSES and stem in _STAFF)
            or (may_name and header.stem in _PEERS and any(k.table == other.name for k in named.foreign_keys))
        )

    def _target(self, named: NamedTable, column: str, other: NamedTable) -> str:
        """An "order_number" points to the orders' "order_number", though their key is "id"."""
        is_shared = other is not named and named.table.named and column in self.headers[other.name]
        return column if is_shared and is_distinct(other, column) else other.key[0]

    def _counts_its_own(self, named: NamedTable, column: str, other: NamedTable) -> bool:
        """Whether the "resultId" of "sprint_results" names other rows than that of "results" does."""
        headers, theirs = self.headers[named.name], self.headers[other.name]
        pairs = [
            (name, name) for name in headers if name != column and headers[name].is_id and name in theirs
        ]
        stem = headers[column].stem
        if not pairs or self.stems[named.name][-len(stem) :] != stem or not is_distinct(named, column):
            return False
        return not any(_agreeing(named, ForeignKey((column,), other.name), other, pairs, as_ids=False))

    def _count_pointers(self, named: NamedTable) -> int:
        return sum(
            header.is_key or bool(self._matching(named, column, self._keyed(named, column)))
            for column, header in self.headers[named.name].items()
            if (column,) != named.key
        )


def _has_values(named: NamedTable, column: str, other: NamedTable, target: str, fewest: int) -> bool:
    keys = key_values(other, [target])
    return (
        share_among(key_values(named.sample, [column]), keys) >= _NAMED_SHARE
        and len((values := key_values(named, [column])).dictionary) >= fewest
        and share_among(values, keys) >= _UNNAMED_SHARE
    )


def _has_no_repeats(named: NamedTable, column: str) -> bool:
    parts = (key_values(part, [column]) for part in (named.sample, named))
    return all(len(keys.dictionary) == len(keys) - keys.null_count for keys in parts)


def _agreeing(
    named: NamedTable, key: ForeignKey, other: NamedTable, pairs: list[tuple[str, str]], as_ids: bool = True
) -> Iterator[tuple[str, str]]:
    """The pairs of columns that are equal in the rows that the key joins. Ids also tell those rows apart."""
    theirs, own = np.unique(named_rows(named.sample, key.columns, other, key.targets or other.key), True)
    own, theirs = own[theirs >= 0], theirs[theirs >= 0]
    if len(own) < _NAMED_SHARE * len(key_values(named.sample, key.columns).dictionary):
        return
    ends = named.sample.take(own), other.take(theirs)
    for pair in pairs:
        one, two = (
            key_values(end, [column]).dictionary_decode() for end, column in zip(ends, pair, strict=True)
        )
        equal = one.filter(pc.equal(one, two))
        is_telling = not as_ids or len(equal.unique()) >= max(_FEWEST_KEYS, len(own) / 2)
        if is_telling and len(equal) >= _AGREEING_SHARE * (len(one) - one.null_count):
            yield pair


def _only(named: NamedTable, column: str, found: list[tuple[NamedTable, str]]) -> ForeignKey | None:
    if len(found) > 1:
        candidates = [f"{other.name}.{target}" for other, target in found]
        raise InputError(
            f"{named.table.origin}: the column {column!r} could point to {listed(candidates, 20)}. Choose "
            f"with --key '{named.name}.{column}={candidates[0]}' (keys= in Python), or pass --ignore."
        )
    for other, target in found:
        return ForeignKey((column,), other.name, () if (target,) == other.key else (target,))
    return None
