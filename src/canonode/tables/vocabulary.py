"""What headers usually mean."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

# The first row holds the words that mean little else; the second is consulted only without those.
_END_WORDS = (
    (
        {"source", "src", "from", "origin", "sender", "citing", "quelle", "von", "origen", "origem"}
        | {"payer", "caller"},
        {"target", "dst", "dest", "destination", "to", "tgt", "trg", "receiver", "recipient", "cited"}
        | {"ziel", "nach", "cible", "destino", "payee", "callee"},
    ),
    (
        {"start", "head", "parent", "subject", "follower", "left", "row", "u", "i"},
        {"end", "tail", "child", "object", "followee", "followed", "right", "col", "column", "v", "j"},
    ),
)
_ID_WORDS = {"id", "ids", "key", "uid", "uuid", "identifier"}
_NODE_WORDS = _ID_WORDS | {"node", "nodes", "vertex", "name"}
_KIND_WORDS = {
    *("user", "item", "customer", "product", "movie", "film", "actor", "author", "paper", "book", "person"),
    *("company", "gene", "protein", "drug", "disease", "page", "tag", "word", "document", "artist", "song"),
    *("member", "group", "account", "student", "course", "buyer", "seller", "friend", "city", "country"),
}
_STEMS = _KIND_WORDS.union(_NODE_WORDS, *_END_WORDS[0])
_TIME_WORDS = {"date", "time", "timestamp", "year", "day", "valid", "effective", "active"}
_MOMENT_WORDS = {"at", "ts", "datetime"}
_RELATION_WORDS = {"type", "kind", "relation", "rel", "r", "predicate"}
_WEIGHT_WORDS = {"weight", "weights", "wt", "wgt", "gewicht", "poids", "peso"}
_AMOUNT_WORDS = {
    *("w", "value", "count", "score", "strength", "rating", "similarity", "frequency", "freq", "amount")
}
_FILLER_WORDS = _NODE_WORDS | {"idx", "index", "no", "a", "b", "x", "y", "first", "second", "other"}
# As RecBole, Neo4j, Neptune and Gephi declare a column's type: `rating:float`.
_TYPE = re.compile(r"(?i)(?<=\w):(token|float|double|int|integer|long|short|string)(_seq|\[\])?$")


def words(header: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _TYPE.sub("", header))
    found: list[str] = []
    for word in re.findall(r"[^\W\d_]+", spaced.casefold()):
        # In an upper- or lower-case header nothing marks where "fromnodeid" splits.
        stem = re.sub(r"(node)?(id)?$", "", word, count=1)
        found += [stem, "id"] if stem != word and stem in _STEMS else ["id" if word == "nodeid" else word]
    return found


def named_ends(headers: Sequence[str]) -> tuple[int | None, int | None]:
    """The positions of the headers that say "source" and "target", the plainest of each."""
    split = [words(header) for header in headers]

    def plainest(wanted: set[str]) -> int | None:
        found = [
            i for i, parts in enumerate(split) if wanted.intersection(parts) and _TIME_WORDS.isdisjoint(parts)
        ]
        return min(found, key=lambda i: (len(set(split[i]) - _ID_WORDS), "id" not in split[i]), default=None)

    for tier, (source_words, target_words) in enumerate(_END_WORDS):
        source, target = plainest(source_words), plainest(target_words)
        # "start" and "end" are as often dates, so the second tier has to lead the table or name ids.
        if source is None or target is None or source == target:
            continue
        # In "source, sent_to_crm" the words meet by chance, and the table's first two columns say more.
        is_alike = kind_of(headers[source]) == kind_of(headers[target])
        if source < 2 or (names_id(headers[source]) and names_id(headers[target])):
            return source, target
        if tier == 0 and (is_alike or not all(map(names_id, headers[:2]))):
            return source, target
    return None, None


def kind_of(header: str) -> str:
    """The kind of node that a header names: "user" for `userId_2`, nothing for `source`."""
    neutral = _FILLER_WORDS.union(*_END_WORDS[0], *_END_WORDS[1])
    return " ".join(word.removesuffix("s") for word in words(header) if word not in neutral)


def names_id(header: str) -> bool:
    parts = words(header)
    return bool(parts) and (parts[-1] in _ID_WORDS or parts[0] == "id" or parts in (["node"], ["vertex"]))


def names_node(header: str) -> bool:
    """Whether a cell reads like the header of a column of nodes."""
    parts = words(header)
    known = _STEMS.union(*_END_WORDS[1]) - {"u", "v", "i", "j"}
    return names_id(header) or (len(parts) <= 3 and not known.isdisjoint(parts))


def names_weight(header: str) -> bool:
    parts = words(header)
    return not _WEIGHT_WORDS.isdisjoint(parts[:1] + parts[-1:])


def _ends_with(known: set[str]) -> Callable[[str], bool]:
    return lambda header: not known.isdisjoint(words(header)[-1:])


names_amount = _ends_with(_AMOUNT_WORDS)
names_sign = _ends_with({"sign", "polarity", "vote"})
names_time = _ends_with(_MOMENT_WORDS | {"date", "time", "timestamp", "year", "when"})
# When, how or how much two nodes are connected.
names_detail = _ends_with(_MOMENT_WORDS | _RELATION_WORDS | _TIME_WORDS | _AMOUNT_WORDS | {"duration"})


def names_relation(header: str) -> bool:
    parts = [word for word in words(header) if word not in _NODE_WORDS]
    return not (_RELATION_WORDS | {"relationship", "interaction"}).isdisjoint(parts[-1:])


def are_twins(one: str, other: str) -> bool:
    """Whether two headers differ only as `author1` and `author2` or `a.name` and `b.name` do."""
    stems = {re.sub(r"\d+|(?<![a-z])[ab](?![a-z])", "#", name.casefold()) for name in (one, other)}
    return len(stems) == 1 and stems != {"column #"}


def names_index(header: str) -> bool:
    """Whether a header is one that pandas or R gives to a frame's index, or stands for a blank one."""
    return re.fullmatch(r"unnamed: 0(\.\d)?|column 0|level_0|index|\.\.\.1", header.casefold()) is not None


def names_row_number(header: str) -> bool:
    events = "row|edge|link|order|transaction|review|rating|trip|ride|event|message|payment|purchase"
    pattern = rf"#|idx|nr?o?\.?|({events}|interaction|record)[ _]?(id|no|number)|id"
    return re.fullmatch(pattern, header.casefold()) is not None


def is_plain_header(cells: Sequence[str]) -> bool:
    """Whether a row is a header whatever stands around it."""
    filled = [cell for cell in cells if cell]
    if len(filled) < 2 or any(len(cell.split()) > 2 for cell in filled[:2]):
        return False
    lead = [cell if len(words(cell)) <= 3 and not re.search(r"\d", cell) else "" for cell in cells[:8]]
    return (names_id(filled[0]) and not re.search(r"\d", filled[0])) or named_ends(lead)[0] is not None
