"""Node tables, joined to the network's nodes on id."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.graph.node_columns import take_cells
from canonode.reading.network import Network
from canonode.reading.node_ids import cells_at, find_id_column, find_sides, title_at
from canonode.tables.ids import as_integers, as_keys, id_column, match_ids
from canonode.tables.options import ColumnKey, Options, option
from canonode.tables.table import Table, columns_named, find_columns
from canonode.wording import counted, listed, shown


@dataclass
class Joined:
    """A node table with the node of each row, and the roles that options gave its columns."""

    table: Table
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
    for name in [
        part.table.names[part.label] for part in joined if part.label is not None and part.table.named
    ]:
        for number, position in columns_named(tables, name):
            joined[number].label = position
    return joined


def join(part: Joined, network: Network, options: Options) -> None:
    """Find each row's node, adding to the network the nodes that it lacks."""
    table = part.table
    if not table.n_rows:
        raise InputError(f"{table.origin} is empty: it has no rows. Leave it out, or give the full table.")
    position = find_id_column(table, network, options, set() if part.label is None else {part.label})
    ids = id_column(cells_at(table, position), table.at)
    if ids.null_count:
        row = pc.index(pc.is_null(ids), True).as_py()
        raise InputError(
            f"{table.at(row)}: the id in {title_at(table, position)} is blank. Fill or remove the row, or "
            f"name the id column with {option('node_id')}."
        )
    if not len(network.ids):
        network.ids = network.ids.cast(ids.type)
    # Integers have one spelling, and compare several times faster than their digits.
    by_value = all(pa.types.is_signed_integer(kind) for kind in (ids.type, network.ids.type))
    by_value = by_value and network.sides is None and not network.numbered_from_one
    keys = ids.cast(pa.int64()).combine_chunks() if by_value else as_keys(ids)
    _count_from_zero_if_needed(network, keys, table)
    part.keys.add(position)
    part.roles.insert(0, f"id {title_at(table, position)}")
    sides = np.zeros(len(keys), np.int8)
    if network.sides is not None:
        sides, column = find_sides(table, position, keys, network)
        part.keys |= set() if column is None else {column}
        part.roles.append("side " + " and ".join(repr(network.end_names[side]) for side in np.unique(sides)))
    n_known, examples = len(network.ids), network.ids[:4].to_pylist()
    part.nodes = np.empty(len(keys), np.int64)
    if by_value:
        # The known ids come first, so they keep their positions.
        encoded = pa.concat_arrays([network.ids.cast(pa.int64()), keys]).dictionary_encode()
        network.ids, part.nodes[:] = encoded.dictionary, encoded.indices[n_known:].to_numpy()
    else:
        for side in np.unique(sides):
            rows = np.flatnonzero(sides == side)
            part.nodes[rows] = _find_or_add(keys.take(rows), network, side, table)
    if n_known and part.nodes.min() >= n_known:
        raise InputError(
            f"No id in {table.origin} matches an edge's end in {network.origin}. The edges have "
            f"{listed(examples)}; {title_at(table, position)} has {listed(ids[:4].to_pylist())}. Spell the "
            f"ids alike, or name the right columns with {option('node_id')}, --source and --target."
        )
    _check_repeats(part, ids)


def _find_or_add(keys: pa.Array, network: Network, side: int, table: Table) -> NDArray[np.int64]:
    on_side = np.arange(len(network.ids)) if network.sides is None else np.flatnonzero(network.sides == side)
    known = as_keys(network.ids).take(on_side)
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
        nodes[is_new] = len(network.ids) + encoded.indices.to_numpy()
        ids = pa.concat_arrays([as_keys(network.ids), encoded.dictionary])
        integers = as_integers(ids) if pa.types.is_integer(network.ids.type) else None
        network.ids = ids if integers is None else integers
        if network.sides is not None:
            network.sides = np.append(network.sides, np.full(len(encoded.dictionary), side, np.int8))
    return nodes


def _count_from_zero_if_needed(network: Network, keys: pa.Array, table: Table) -> None:
    """Matrix Market counts from 1, but the table beside a matrix from SciPy counts from 0."""
    integers = as_integers(keys) if network.numbered_from_one else None
    if integers is not None and pc.min(integers).as_py() == 0 and pc.max(integers).as_py() < len(network.ids):
        network.ids = pc.subtract(network.ids, 1)
        network.notes.append(f"{network.origin}: numbered its nodes from 0, as {table.origin} does.")
    network.numbered_from_one = False


def _check_repeats(part: Joined, ids: pa.ChunkedArray) -> None:
    table = part.table
    if np.bincount(part.nodes).max() < 2:
        return
    _, first_rows, inverse = np.unique(part.nodes, return_index=True, return_inverse=True)
    repeats = np.flatnonzero(first_rows[inverse] != np.arange(len(part.nodes)))
    originals = first_rows[inverse[repeats]]
    for position in part.kept + ([] if part.label is None else [part.label]):
        before, after = (take_cells(table.columns[position], rows) for rows in (originals, repeats))
        if before.equals(after):
            continue
        for original, row, old, new in zip(
            originals, repeats, before.to_pylist(), after.to_pylist(), strict=True
        ):
            # NaN equals nothing, but is spelled like itself.
            if repr(old) != repr(new):
                raise InputError(
                    f"{table.at(int(row))}: the id {shown(ids[row].as_py())} is repeated with {shown(new)} "
                    f"in {table.title(position)}, but {table.place(int(original))} has {shown(old)}. Keep "
                    "one row for each node."
                )
    table.notes.append(
        f"{table.origin}: merged {counted(len(repeats), 'repeated row')} with the same values."
    )
