"""Node tables, joined by id to nodes that are already known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.graph.node_columns import take_cells
from canonode.graph.record import ArrowNodes, Nodes
from canonode.reading.node_ids import cells_at, find_id_column, find_sides, header_at, title_at
from canonode.tables.header import node_table
from canonode.tables.ids import as_integers, as_keys, id_column, loose_keys, match_ids
from canonode.tables.numbers import is_missing
from canonode.tables.options import ColumnKey, Options, option
from canonode.tables.table import Sheet, Table, columns_named, find_columns
from canonode.tables.vocabulary import names_id
from canonode.wording import counted, joined_phrases, listed, shown

_BY_ROW = f"If the rows are the nodes in the order of their numbers, pass {option('node_id', 'row')}."


@dataclass
class Joined:
    """A node table with the id and node of each row, and the roles that options gave its columns."""

    table: Table
    id_position: int = 0
    ids: pa.ChunkedArray = None
    nodes: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    label: int | None = None
    ignored: set[int] = field(default_factory=set)
    keys: set[int] = field(default_factory=set)
    read_as: dict[int, str] = field(default_factory=dict)
    roles: list[str] = field(default_factory=list)

    @property
    def kept(self) -> list[int]:
        dropped = self.ignored | self.keys | {self.label}
        return [position for position in range(len(self.table.names)) if position not in dropped]


def settle_nodes(loaded: Table | Sheet, options: Options, ids: pa.Array) -> Table:
    """Decide by the known `ids` whether a node table's first row is its header."""
    table = node_table(loaded, options, lambda cells: among_ids(cells, ids))
    if options.decimal:
        table.decimals = dict.fromkeys(range(len(table.names)), options.decimal)
    if options.node_id == "row" and not columns_named([table], "row"):
        _number_rows(table, as_integers(as_keys(ids)), options)
    return table


def _number_rows(table: Table, ids: pa.Array | None, options: Options) -> None:
    """The rows count from 0, or from 1 if no node is 0."""
    low, high = (-1, -1) if ids is None else pc.min_max(ids).as_py().values()
    first = int(low > 0)
    if low < 0 or (high - first >= table.n_rows and not options.bipartite):
        found = "are not numbered" if low < 0 else f"are numbered up to {high:,}"
        raise InputError(
            f"{table.origin} has {counted(table.n_rows, 'row')}, but the nodes {found}. For "
            f"{option('node_id', 'row')}, give each number a filled row, or add a column of ids."
            + f" If the first row is a node, pass {option('header', False)}."
            * table.named
        )
    table.index = pa.chunked_array([np.arange(table.n_rows) + first])
    table.notes.append(f"{table.origin}: numbered its rows from {first}. Blank rows get no number.")


def among_ids(cells: list[str], ids: pa.Array | pa.ChunkedArray) -> set[str]:
    keys = pa.array(cells, pa.large_string())
    loose, known = loose_keys(keys), loose_keys(as_keys(ids))
    return set(keys.filter(pc.is_in(loose, known.filter(pc.is_in(known, loose)))).to_pylist())


def assign_roles(tables: Sequence[Table], options: Options, origin: str) -> list[Joined]:
    joined = [Joined(table) for table in tables]

    def find(column: ColumnKey, name: str) -> list[tuple[Joined, int]]:
        if not tables:
            raise InputError(
                f"{option(name)} names the node column {column!r}, but {origin} has no node columns. "
                f"Give the table that holds it with {option('nodes')}."
            )
        return [(joined[number], position) for number, position in find_columns(tables, column, name)]

    for part, position in [] if options.label is None else find(options.label, "label"):
        part.label = position
        part.roles.append(f"label {part.table.title(position)}")
    for column in options.ignore:
        for part, position in find(column, "ignore"):
            part.ignored.add(position)
    for column, role in options.roles:
        for part, position in find(column, "roles"):
            part.read_as[position] = role
    # A copy of the label column in another file must not reach the features either.
    for name in [p.table.names[p.label] for p in joined if p.label is not None and p.table.named]:
        for number, position in columns_named(tables, name):
            joined[number].label = position
    return joined


def read_ids(part: Joined, known: ArrowNodes, headers: Sequence[str], options: Options) -> None:
    """Find the table's id column. `headers` are what the known ids were headed."""
    table = part.table
    if not table.n_rows:
        raise InputError(f"{table.origin} is empty: it has no rows. Leave it out, or give the full table.")
    position = find_id_column(
        table, known.ids, headers, options, set() if part.label is None else {part.label}
    )
    ids = id_column(cells_at(table, position), table.at)
    is_gap = np.asarray(ids.is_null())
    if options.gaps and (words := is_missing(ids, gaps=options.gaps)).true_count:
        # A gap that is a known node, such as 0, was meant for the other columns.
        is_gap = np.asarray(pc.and_not(words, pc.is_in(as_keys(ids), as_keys(known.ids))))
    if is_gap.any():
        row = int(is_gap.argmax())
        found = f"the gap {ids[row]}" if ids[row].is_valid else "blank"
        raise InputError(
            f"{table.at(row)}: the id in {title_at(table, position)} is {found}. Fill or remove the row, or "
            f"name the id column with {option('node_id')}."
        )
    is_guessed = options.node_id is None and not names_id(header_at(table, position))
    if is_guessed and known.sides is None and 2 < known.n_nodes <= table.n_rows <= 1.2 * known.n_nodes + 1:
        top = as_keys(ids[:1000])
        are_few = 2 * len(top.unique()) <= len(top) and 2 * len(ids.unique()) <= known.n_nodes
        are_fractions = pc.any(pc.match_substring_regex(top, r"^-?\d*\.\d*[1-9]")).as_py()
        if (are_few or are_fractions) and as_integers(as_keys(known.ids)) is not None:
            raise InputError(f"{table.origin} has no column of ids. {_BY_ROW} Or name one with --node-id.")
    part.id_position, part.ids = position, ids
    part.keys.add(position)
    part.roles.insert(0, f"id {title_at(table, position)}")


def join(part: Joined, known: ArrowNodes) -> ArrowNodes:
    """Find each row's node by its id. Gives the known nodes, and after them those that only the table has."""
    ids = known.ids if known.n_nodes else known.ids.cast(part.ids.type)
    if known.sides is None and all(pa.types.is_signed_integer(kind) for kind in (ids.type, part.ids.type)):
        # Integers have one spelling, and compare several times faster than their digits.
        encoded = pa.concat_arrays(
            [ids.cast(pa.int64()), *part.ids.cast(pa.int64()).chunks]
        ).dictionary_encode()
        part.nodes = encoded.indices[len(ids) :].to_numpy().astype(np.int64)
        return replace(known, ids=encoded.dictionary)
    keys = as_keys(part.ids)
    if known.sides is None:
        part.nodes, ids = _find_or_add(keys, ids, np.arange(len(ids)), part.table)
        return replace(known, ids=ids)
    row_sides, column = find_sides(part.table, part.id_position, keys, ids, known.sides)
    names, sides = known.sides.dictionary, known.sides.indices.to_numpy()
    part.keys |= set() if column is None else {column}
    part.roles.append("side " + joined_phrases([*map(repr, names.take(np.unique(row_sides)).to_pylist())]))
    part.nodes = np.empty(len(keys), np.int64)
    for side in np.unique(row_sides):
        rows = np.flatnonzero(row_sides == side)
        part.nodes[rows], ids = _find_or_add(keys.take(rows), ids, np.flatnonzero(sides == side), part.table)
        sides = np.append(sides, np.full(len(ids) - len(sides), side, sides.dtype))
    return replace(known, ids=ids, sides=pa.DictionaryArray.from_arrays(sides, names))


def table_rows(
    part: Joined, ids: NDArray[Any], sides: NDArray[Any] | None, options: Options, remedy: str
) -> NDArray[np.int64]:
    """The table's row for each of some nodes, or -1. Its other ids get the node numbers after theirs."""
    known: ArrowNodes = Nodes(ids=pa.array(ids))
    headers = ["source", "target"]
    if sides is not None:
        encoded = pc.utf8_lower(pa.array(sides, pa.large_string())).dictionary_encode()
        headers = encoded.dictionary.to_pylist() + ["other"] * (len(encoded.dictionary) < 2)
        known = replace(known, sides=pa.DictionaryArray.from_arrays(encoded.indices, pa.array(headers)))
    read_ids(part, known, headers, options)
    join(part, known)
    if 0 < len(ids) <= part.nodes.min():
        raise InputError(
            f"No id in {part.table.origin} matches a node. The nodes have {listed(ids[:4].tolist())}; the "
            f"table ({part.roles[0]}) has {listed(part.ids[:4].to_pylist())}. Spell the ids alike, or "
            f"{remedy}."
        )
    check_repeats(part)
    return inverse_rows(part.nodes, len(ids))


def inverse_rows(nodes: NDArray[np.int64], n_nodes: int) -> NDArray[np.int64]:
    """From the node of each table row, the table row of each node, or -1."""
    matched = np.flatnonzero((nodes >= 0) & (nodes < n_nodes))
    rows = np.full(n_nodes, -1)
    rows[nodes[matched]] = matched
    return rows


def _find_or_add(
    keys: pa.Array, ids: pa.Array, on_side: NDArray[np.int64], table: Table
) -> tuple[NDArray[np.int64], pa.Array]:
    """The node of each key among the nodes `on_side`, and the ids with the new keys after them."""
    known = as_keys(ids).take(on_side)
    found = match_ids(keys, known)
    is_new = found < 0
    nodes = np.append(on_side, -1)[found]
    respelled = pc.not_equal(keys.filter(~is_new), known.take(found[~is_new]))
    if respelled.true_count:
        row = np.flatnonzero(~is_new)[pc.index(respelled, True).as_py()]
        table.notes.append(
            f"{table.origin}: joined {counted(respelled.true_count, 'id')} spelled another way, such as "
            f"{shown(keys[row].as_py())} for {shown(known[found[row]].as_py())}."
        )
    if is_new.any():
        new = keys.filter(is_new)
        if respelled.true_count and as_integers(known) is not None:
            new = pc.replace_substring_regex(new, r"^(-?\d+)[.,]0+$", r"\1")
        encoded = new.dictionary_encode()
        nodes[is_new] = len(ids) + encoded.indices.to_numpy()
        grown = pa.concat_arrays([as_keys(ids), encoded.dictionary])
        integers = as_integers(grown) if pa.types.is_integer(ids.type) else None
        ids = grown if integers is None else integers
    return nodes, ids


def check_repeats(part: Joined, other_remedy: str = "") -> None:
    table, ids = part.table, part.ids
    if np.bincount(part.nodes).max() < 2:
        return
    firsts = pc.index_in(part.nodes, pa.array(part.nodes)).to_numpy()
    repeats = np.flatnonzero(firsts != np.arange(len(firsts)))
    for position in part.kept + ([] if part.label is None else [part.label]):
        before, after = (take_cells(table.columns[position], rows) for rows in (firsts[repeats], repeats))
        if before.equals(after):
            continue
        for row, old, new in zip(repeats, before.to_pylist(), after.to_pylist(), strict=True):
            # NaN equals nothing, but is spelled like itself.
            if repr(old) != repr(new):
                raise InputError(
                    f"{table.at(int(row))}: the id {shown(ids[row].as_py())} is repeated with {shown(new)} "
                    f"in {table.title(position)}, but {table.place(int(firsts[row]))} has {shown(old)}. Keep "
                    f"one row for each node. {_BY_ROW}{other_remedy}"
                )
    table.notes.append(
        f"{table.origin}: merged {counted(len(repeats), 'repeated row')} with the same values."
    )
