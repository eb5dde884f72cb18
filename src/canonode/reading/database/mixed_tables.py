"""Node tables of different things whose ids are alike only because each counts from 1."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import PurePath
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from canonode.errors import InputError
from canonode.graph.node_columns import take_cells
from canonode.reading.database.catalogue import ForeignKey, NamedTable
from canonode.reading.database.key_finding import KeyFinder
from canonode.reading.database.key_names import Stem, headers_of, stem_of
from canonode.reading.database.key_values import holds_whole_numbers, key_values
from canonode.reading.ends import find_ends
from canonode.reading.node_ids import INDEX, find_id_column, spread_rows
from canonode.reading.parsed_graph import ParsedGraph
from canonode.tables.ids import as_keys, id_column
from canonode.tables.options import Options, option
from canonode.tables.table import Table, columns_named
from canonode.tables.vocabulary import kind_of, words
from canonode.wording import shown

_SAMPLE_IDS = 2000
# Tables of the same nodes may lack a few of each other's ids, but this share is no slip.
_MANY = 0.1
_FEWEST_IDS = 50
# Each set has words for what may be the same nodes.
_SYNONYMS = [
    {stem_of([word]) for word in line.split()}
    for line in (
        "user customer client member person account profile buyer seller author student employee friend "
        "manager staff player subscriber participant respondent",
        "item product article listing",
        "paper article document publication page",
    )
]
# A file or an id column of such a name describes the graph's nodes, whatever those are.
_OF_ANY_NODES = {stem_of([word]) for word in ("node", "vertex", "label", "feature", "attribute")}


class _Listing(NamedTuple):
    """A node table whose ids are numbers. `kind` is what their header calls them, and `file` its name."""

    named: NamedTable
    ids: pa.ChunkedArray
    kind: Stem
    file: Stem


def spare_columns(edges: Table, options: Options) -> NamedTable:
    """Some rows of an edge table, without its ends."""
    sample, ends = NamedTable("edges", edges).sample.table, find_ends(replace(edges, notes=[]), options)
    kept = [position for position in range(len(edges.names)) if position not in ends]
    names, columns = [sample.names[at] for at in kept], [sample.columns[at] for at in kept]
    return NamedTable("edges", replace(sample, names=names, columns=columns))


def refuse_mixed_tables(
    parsed: ParsedGraph, spare: NamedTable | None, tables: Sequence[tuple[Table, Options]]
) -> None:
    """An id column that the user names is taken at its word."""
    if len(tables) < 2 or parsed.nodes.sides is not None or all(o.node_id is not None for _, o in tables):
        return
    found = [(_listing(str(at), *pair, parsed), pair[1]) for at, pair in enumerate(tables)]
    listings = [(listing, options) for listing, options in found if listing is not None]
    known = pa.chunked_array([parsed.nodes.ids])
    for (one, options), (other, _) in permutations(listings, 2):
        if options.node_id is not None or (one.kind and one.kind == other.kind):
            continue
        others = [listing.ids for listing, _ in listings if listing is not one]
        reason = _by_edges(one, spare, known) or _by_names(one, other) or _by_ids(one, other, known, others)
        if reason and len(shared := _among(one.ids, [other.ids])):
            raise InputError(
                f"{one.named.table.origin} and {other.named.table.origin} seem to list different things: "
                f"{reason}. Joined by their numbers, both would describe the node "
                f"{shown(shared[0].as_py())}. Give the folder that holds all the tables as a database, or "
                f"for two kinds of node pass {option('bipartite', True)}. If they do list the same nodes, "
                f"name their id columns with {option('node_id')}."
            )


def _listing(name: str, table: Table, options: Options, parsed: ParsedGraph) -> _Listing | None:
    if not table.n_rows:
        return None
    label = {at for _, at in columns_named([table], "" if options.label is None else options.label)}
    try:
        position = find_id_column(
            replace(table, notes=[]), parsed.nodes.ids, parsed.end_names, options, label
        )
    except InputError:
        # The join says so, and knows more about the cause.
        return None
    if position == INDEX:
        return None
    named = NamedTable(name, table, (column := table.names[position],))
    if not holds_whole_numbers(named, column):
        return None
    kind = stem_of(words(kind_of(column))) if headers_of(table)[column].is_key else ()
    file = stem_of(words(PurePath(table.origin).name.split(".")[0]))
    return _Listing(named, id_column(table.columns[position], table.at), kind, file)


def _by_edges(one: _Listing, spare: NamedTable | None, known: pa.ChunkedArray) -> str | None:
    """The edges have a further column that points to the table, which has far fewer of their ends."""
    if spare is None:
        return None
    finder = KeyFinder([spare, one.named])
    for column in (column for column in spare.table.names if holds_whole_numbers(spare, column)):
        header = finder.headers[spare.name][column]
        is_named = header.is_key and header.fit(one.kind or one.file)
        is_its_key = is_named or finder.copies(spare, ForeignKey((column,), one.named.name), one.named)
        values = pa.chunked_array([key_values(spare, [column]).dictionary])
        if is_its_key and _share_outside(known, [one.ids]) > _share_outside(values, [one.ids]) + _MANY:
            title = spare.table.title(spare.table.names.index(column))
            return f"the first describes {title} of the edges, and not their ends"
    return None


def _by_names(one: _Listing, other: _Listing) -> str | None:
    """Each file is named for the kind that its id column names, as "users" and "user_id" are."""
    are_named = all(listing.kind and listing.kind == listing.file for listing in (one, other))
    kinds = {one.kind[-1:], other.kind[-1:]}
    are_alike = len(kinds) == 1 or any(kinds <= names for names in _SYNONYMS)
    if are_named and not are_alike and _share_outside(one.ids, [other.ids]):
        return f"their ids are headed {one.named.key[0]!r} and {other.named.key[0]!r}"
    return None


def _by_ids(
    one: _Listing, other: _Listing, known: pa.ChunkedArray, others: list[pa.ChunkedArray]
) -> str | None:
    """The other table lists the graph's nodes and more, and this one neither covers them nor keeps to it."""
    if (
        len(one.ids) >= _FEWEST_IDS
        and _OF_ANY_NODES.isdisjoint([one.file, stem_of(words(one.named.key[0]))])
        and (lacking := _share_outside(known, [one.ids])) > _MANY > _share_outside(known, [other.ids])
        and (foreign := _share_outside(one.ids, [known, *others])) > _MANY
        and _share_outside(other.ids, [known, one.ids]) > _MANY
    ):
        return f"the first lacks {lacking:.0%} of the edges' ends, and {foreign:.0%} of its ids are its alone"
    return None


def _some(ids: pa.ChunkedArray) -> pa.Array:
    return as_keys(take_cells(ids, spread_rows(len(ids), _SAMPLE_IDS))).drop_null().unique()


def _among(ids: pa.ChunkedArray, columns: Sequence[pa.ChunkedArray]) -> pa.Array:
    """Those of a sample of the ids that some column has. The columns may be mapped files."""
    sample = _some(ids)
    chunks = (as_keys(chunk) for column in columns for chunk in column.chunks)
    found = [chunk.filter(pc.is_in(chunk, sample)) for chunk in chunks]
    return pa.chunked_array(found, sample.type).unique()


def _share_outside(ids: pa.ChunkedArray, columns: Sequence[pa.ChunkedArray]) -> float:
    return 1 - len(_among(ids, columns)) / n_ids if (n_ids := len(_some(ids))) else 0
