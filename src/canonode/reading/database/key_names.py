"""What the names of tables and the headers of columns say about keys."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from canonode.tables.table import Table
from canonode.tables.vocabulary import names_id, names_index, words

# A name's words in the singular, without those that only say "key".
Stem = tuple[str, ...]

_ID_ENDINGS = {"id", "key", "sk", "pk", "fk"}
_KEY_WORDS = _ID_ENDINGS | {"ids", "uid", "uuid", "identifier", "no", "number", "code"}
_TABLE_WORDS = {"tbl", "dim", "fact", "stg", "raw", "df", "data", "dataset", "table"}
_SINGULARS = {"people": "person", "children": "child", "shelves": "shelf", "leaves": "leaf"}


class Header(NamedTuple):
    """`is_key` for any word such as "code", and `is_id` for those that mean nothing else."""

    stem: Stem = ()
    is_key: bool = False
    is_id: bool = False
    is_one_word: bool = False

    def fit(self, table: Stem) -> int:
        """How many letters of a table's name this is, or a key's ends with, as "billing_customer_id" does."""
        own, other = "".join(self.stem), "".join(table)
        ends_with = self.stem[-len(table) :] == table or (
            self.is_one_word and len(other) > 3 and own.endswith(other)
        )
        return len(other) * (own == other or (self.is_key and ends_with))


def headers_of(table: Table) -> dict[str, Header]:
    split = {name: words(name) if table.named and not names_index(name) else [] for name in table.names}
    # Every column may begin with its table's initials, as "o_custkey" does.
    firsts = {parts[0] for parts in split.values() if parts}
    has_prefix = len(split) > 1 and len(firsts) == 1 and len(min(firsts)) <= 2 and firsts != {"id"}
    return {name: _header(parts[has_prefix:] or parts) for name, parts in split.items()}


def table_stems(names: Sequence[str]) -> dict[str, Stem]:
    """Without words such as "dim", and those that most names share, as in "olist_orders_dataset"."""
    split = {name: words(name) for name in names}
    uses = Counter(word for parts in split.values() for word in {*parts[:1], *parts[-1:]})
    whole = set(map(stem_of, split.values()))
    shared = {w for w, n in uses.items() if n > max(2, len(names) / 2) and stem_of([w]) not in whole}
    return {
        name: stem_of(word for word in parts if word not in shared | _TABLE_WORDS) or stem_of(parts)
        for name, parts in split.items()
    }


def stem_of(parts: Iterable[str]) -> Stem:
    plain_words = (_SINGULARS.get(word, word) for word in parts if word not in _KEY_WORDS)
    return tuple(re.sub(r"(ies|ie|y)$", "i", word).rstrip("se") or word for word in plain_words)


def implied_kind(column: str) -> str | None:
    """What a header such as "userId" counts, for when no table lists those things."""
    kind = " ".join(word for word in words(column) if word not in _KEY_WORDS)
    return kind if kind and names_id(column) else None


def _header(parts: list[str]) -> Header:
    if glued := parts and parts[-1] not in _KEY_WORDS and re.fullmatch(r"(.{3,})(id|key)", parts[-1]):
        parts = [*parts[:-1], *glued.groups()]
    # A number under "number_of_posts" is an amount, whatever tables there are.
    is_key = not _KEY_WORDS.isdisjoint(parts) and (len(parts) == 1 or parts[0] not in ("number", "no"))
    is_id = is_key and (names_id(" ".join(parts)) or parts[-1] in _ID_ENDINGS)
    return Header(stem_of(parts), is_key, is_id, bool(glued))
