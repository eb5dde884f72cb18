"""Which columns name a table's rows, and which point to other rows, where nothing declares it."""

from __future__ import annotations

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from canonode.errors import InputError
from canonode.reading.database.catalogue import ForeignKey, NamedTable
from canonode.tables.cells import is_text, plain
from canonode.tables.ids import as_keys, id_column, loose_keys
from canonode.tables.numbers import is_missing
from canonode.tables.table import Table, find_column, folded
from canonode.tables.vocabulary import names_id, words
from canonode.wording import listed

_KEY_WORDS = {"id", "ids", "key", "uid", "uuid", "identifier", "no", "number", "code"}
# The share of a column's distinct values that a table must have, if the header names it and if not.
_NAMED_SHARE, _UNNAMED_SHARE = 0.5, 0.9
_FEWEST_UNNAMED_VALUES = 3
# These are of the same kind as the row's other end.
_PEERS = {("friend",), ("follower",), ("follow",), ("followed",), ("following",)}
_SINGULARS = {"people": "person", "children": "child"}


def key_values(table: Table, columns: Sequence[str]) -> pa.Array:
    """Each row's key as text, with null where a part is blank. The parts of a composite key are joined."""
    parts = []
    for column in columns:
        cells = id_column(plain(table.columns[find_column(table, column, "key")]), table.at)
        keys = loose_keys(as_keys(cells))
        parts.append(pc.if_else(is_missing(keys, among_names=True), None, keys))
    if len(parts) == 1:
        return parts[0]
    escaped = (pc.replace_substring_regex(part, r"[|\\]", r"\\\0") for part in parts)
    return pc.binary_join_element_wise(*escaped, pa.scalar("|", pa.large_string()))


def guess_key(named: NamedTable, tables: Sequence[NamedTable]) -> tuple[str, ...]:
    """A column that is named for its own table or just "id", or else a first column of distinct text."""
    table, own = named.table, _stem(named.name)
    for column in sorted(table.names, key=lambda column: (words(column)[-1:] != ["id"], -len(_stem(column)))):
        stem = _stem(column)
        # In a table of other ids, a repeated "order_item_id" counts the items of each order.
        is_counter = bool(stem) and sum(map(names_id, table.names)) > 2 and not _is_distinct(table, column)
        if stem in ((), own) and names_id(column) and not is_counter:
            return (column,)
        # "olist_orders" has the key "order_id", but "paper_author" has none beside a table of authors.
        is_own = own[len(own) - len(stem) :] == stem and all(
            _stem(other.name) != stem for other in tables if other is not named
        )
        if is_own and _is_key_name(column) and _is_distinct(table, column):
            return (column,)
    first = table.names[0] if table.names else ""
    points_away = any(_names(first, other.name) for other in tables if other is not named)
    return (
        (first,)
        if first and not points_away and _is_distinct(table, first) and _is_code(table, first)
        else ()
    )


def guess_foreign_key(named: NamedTable, column: str, tables: Sequence[NamedTable]) -> ForeignKey | None:
    """By its header and its values. Numbers are never matched by their values alone."""
    table, is_key = named.table, (column,) == named.key
    cells = table.columns[table.names.index(column)]
    if pa.types.is_nested(cells.type) or (is_key and not _stem(column)):
        return None
    keyed = [other for other in tables if len(other.key) == 1 and not (is_key and other is named)]
    is_code = _is_code(table, column)
    # A number under "rating" or "number_of_posts" is an amount, whatever tables there are.
    may_name = is_code or (_is_key_name(column) and words(column)[0] not in ("number", "no"))
    by_name = [
        other
        for other in keyed
        if (
            may_name
            and _names(column, other.name)
            and (other is not named or _stem(column) != _stem(other.name))
        )
        or (not is_key and _stem(column) and folded(column) == folded(other.key[0]))
        or (other is named and _stem(column) == ("parent",))
        or (may_name and _stem(column) in _PEERS and other.name in (key.table for key in named.foreign_keys))
    ]
    if not by_name and (is_key or not is_code):
        return None
    values = key_values(table, [column]).drop_null().unique()
    if len(values) < (1 if by_name else _FEWEST_UNNAMED_VALUES):
        return None
    least = len(values) * (_NAMED_SHARE if by_name else _UNNAMED_SHARE)
    found = [
        other
        for other in by_name or keyed
        if pc.is_in(values, key_values(other.table, other.key)).true_count >= least
    ]
    if by_name and found:
        # "order_item_id" names "order_items" better than "items".
        fits = [len(_stem(other.name)) * _names(column, other.name) for other in found]
        found = [other for other, fit in zip(found, fits, strict=True) if fit == max(fits)]
    if len(found) > 1:
        candidates = [f"{other.name}.{other.key[0]}" for other in found]
        raise InputError(
            f"{table.origin}: the column {column!r} could point to {listed(candidates, 20)}. Choose with "
            f"--key '{named.name}.{column}={candidates[0]}' (keys= in Python), or pass --ignore."
        )
    return ForeignKey((column,), found[0].name) if found else None


def implied_kind(column: str) -> str | None:
    """What a header such as "userId" counts, for when no table lists those things."""
    kind = " ".join(word for word in words(column) if word not in _KEY_WORDS)
    return kind if kind and names_id(column) else None


def _stem(name: str) -> tuple[str, ...]:
    """Its words in the singular, without those that only say "key"."""
    plain_words = (_SINGULARS.get(word, word) for word in words(name) if word not in _KEY_WORDS)
    return tuple(re.sub(r"(ies|ie|y)$", "i", word).rstrip("se") or word for word in plain_words)


def _is_key_name(column: str) -> bool:
    return not _KEY_WORDS.isdisjoint(words(column))


def _names(column: str, table: str) -> bool:
    """Whether a header is a table's name, or a key's that ends with it, as "billing_customer_id" does."""
    stem, other = _stem(column), _stem(table)
    return bool(other) and (stem[-len(other) :] if _is_key_name(column) else stem) == other


def _is_distinct(table: Table, column: str) -> bool:
    if pa.types.is_nested(table.columns[table.names.index(column)].type):
        return False
    return len(key_values(table, [column]).drop_null().unique()) == table.n_rows


def _is_code(table: Table, column: str) -> bool:
    """Whether the cells are text with letters, which is unlikely to match another table's by chance."""
    cells = table.columns[table.names.index(column)]
    if not is_text(cells):
        return False
    filled = key_values(table, [column]).drop_null()
    return bool(2 * pc.match_substring_regex(filled, r"\pL").true_count > len(filled))
