"""Which column of a node table holds the ids, and which side of a bipartite graph its rows are on."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.graph.node_columns import take_cells
from canonode.tables.cells import is_text
from canonode.tables.ids import as_keys, id_column, loose_keys
from canonode.tables.options import Options, option
from canonode.tables.remembered import is_index
from canonode.tables.table import Table, columns_named, find_column, folded
from canonode.tables.vocabulary import kind_of, names_id
from canonode.wording import listed

INDEX = -1
_SAMPLE_ROWS = 3000


class _Candidate(NamedTuple):
    position: int
    keys: pa.Array
    matches: int
    distinct: int


def cells_at(table: Table, position: int) -> pa.ChunkedArray:
    return table.index if position == INDEX else table.columns[position]


def header_at(table: Table, position: int) -> str:
    return "" if position == INDEX else table.names[position]


def title_at(table: Table, position: int) -> str:
    return "the index" if position == INDEX else table.title(position)


def find_id_column(
    table: Table, ids: pa.Array, headers: Sequence[str], options: Options, reserved: set[int]
) -> int:
    """The position of the column whose values match the known `ids`, or `INDEX`.

    `headers` are what those ids were headed. The `reserved` columns, such as the label, are not considered.
    """
    if options.node_id is not None:
        return INDEX if is_index(table, options.node_id) else find_column(table, options.node_id, "node_id")
    if table.id_column is not None:
        return table.id_column
    positions = [position for position in range(len(table.names)) if position not in reserved]
    named = [position for position in positions if _is_named_as_id(table, position, headers)]
    if table.index is not None:
        is_counter = table.index.equals(pa.chunked_array([np.arange(table.n_rows)]))
        positions += [] if is_counter and named else [INDEX]
        named += [] if is_counter else [INDEX]
    if not positions:
        raise InputError(
            f"{table.origin} has no column left to hold the ids. Name it with {option('node_id')}."
        )
    fallback = (named or positions)[0]
    varied = {}
    if table.n_rows > _SAMPLE_ROWS:
        # A sample spares a long table the full comparison of columns that cannot tell its rows apart.
        sample = _id_columns(table, positions, spread_rows(table.n_rows, _SAMPLE_ROWS))
        varied = {at: cells for at, cells in sample.items() if len(cells.unique()) * 20 >= _SAMPLE_ROWS}
        if len(named) < 2 and varied.keys() <= {fallback}:
            return fallback
    known = loose_keys(as_keys(ids)).unique()
    if matching := _candidates(varied, known):
        positions = sorted({candidate.position for candidate in matching}.union(named, positions[:1]))
    candidates = [
        candidate
        for candidate in _candidates(_id_columns(table, positions, None), known)
        if candidate.position in (*named, fallback) or _is_convincing(candidate, table.n_rows, len(known))
    ]
    return _choose(table, candidates, named) if candidates else fallback


def _is_named_as_id(table: Table, position: int, headers: Sequence[str]) -> bool:
    if not table.named:
        return position == 0
    name = table.names[position]
    return names_id(name) or (bool(kind_of(name)) and kind_of(name) in map(kind_of, headers))


def spread_rows(n_rows: int, most: int) -> NDArray[np.int64]:
    return np.linspace(0, n_rows - 1, min(n_rows, most)).round().astype(np.int64)


def _id_columns(
    table: Table, positions: list[int], rows: NDArray[np.int64] | None
) -> dict[int, pa.ChunkedArray]:
    columns = {}
    for position in positions:
        cells = cells_at(table, position) if rows is None else take_cells(cells_at(table, position), rows)
        if not pa.types.is_floating(cells.type) or pc.all(pc.equal(pc.floor(cells[:99]), cells[:99])).as_py():
            with suppress(InputError):
                columns[position] = id_column(cells, table.at)
    return columns


def _candidates(columns: dict[int, pa.ChunkedArray], known: pa.Array) -> list[_Candidate]:
    distinct = [as_keys(cells.unique().drop_null()) for cells in columns.values()]
    if not distinct:
        return []
    # One look-up for all columns builds the hash table of the known ids once.
    hits = pc.is_in(loose_keys(pa.concat_arrays(distinct)), known)
    starts = np.cumsum([0, *map(len, distinct)])
    found = [
        _Candidate(position, cells, hits[start : start + len(keys)].true_count, len(keys))
        for (position, cells), keys, start in zip(columns.items(), distinct, starts, strict=False)
    ]
    return [candidate for candidate in found if candidate.matches]


def _is_convincing(candidate: _Candidate, n_rows: int, n_known: int) -> bool:
    """Ages and class numbers match a few small ids by accident."""
    return candidate.distinct * 2 > n_rows and candidate.matches * 2 >= min(candidate.distinct, n_known)


def _choose(table: Table, candidates: list[_Candidate], named: list[int]) -> int:
    best = max(candidates, key=lambda candidate: (candidate.matches, candidate.position in named))
    alternatives = [
        other
        for other in candidates
        if other.matches
        >= (0.5 if other.position in named and best.position not in named else 0.9) * best.matches
        and other.distinct >= 0.9 * best.distinct
        and not as_keys(other.keys).equals(as_keys(best.keys))
    ]
    if not alternatives:
        return best.position
    titles = " or ".join(title_at(table, candidate.position) for candidate in [best, *alternatives])
    is_outright = best.matches == best.distinct and all(
        other.matches < best.matches for other in alternatives
    )
    is_only_name = best.position in named and not any(other.position in named for other in alternatives)
    plain = [c.position for c in [best, *alternatives] if folded(header_at(table, c.position)) == "id"]
    if not (is_outright or is_only_name or plain == [best.position]):
        raise InputError(
            f"{table.origin}: the ids could be in {titles}, since the values of each match the edges' ends. "
            f"Name the column with {option('node_id')}."
        )
    table.notes.append(
        f"{table.origin}: the ids could be in {titles}; took the first. To choose, pass {option('node_id')}."
    )
    return best.position


def find_sides(
    table: Table, position: int, keys: pa.Array, ids: pa.Array, sides: pa.DictionaryArray
) -> tuple[NDArray[np.int32], int | None]:
    """Each row's side, and the position of the column that says so, if one does."""
    names = sides.dictionary.to_pylist()
    for _, column in columns_named([table], "side"):
        if is_text(table.columns[column]):
            named = pc.index_in(pc.utf8_lower(table.columns[column]), pa.array(names))
            if not named.null_count:
                return named.to_numpy().astype(np.int32), column
    for clue in (header_at(table, position), PurePath(table.origin).name.split(".")[0]):
        fitting = [
            side
            for side, name in enumerate(names)
            if folded(clue) == folded(name) or (kind_of(clue) and kind_of(clue) == kind_of(name))
        ]
        if len(fitting) == 1:
            return np.full(len(keys), fitting[0], np.int32), None
    known, loose = loose_keys(as_keys(ids)), loose_keys(keys)
    matches = [
        pc.is_in(loose, known.filter(pc.equal(sides.indices, side))).true_count for side in range(len(names))
    ]
    # Two numberings from 1 overlap, but only one of them is nearly the table's own.
    counts = np.bincount(sides.indices.to_numpy(), minlength=len(names))
    fits = np.divide(matches, len(keys) + counts - matches)
    second, best = np.sort(fits)[-2:]
    if sorted(matches)[-2] * 10 > max(matches):
        if second < best == 1 or (best > 0.9 and second < 0.8):
            side = int(np.argmax(fits))
            table.notes.append(f"{table.origin}: joined it to the side {names[side]!r}, whose ids it lists.")
            return np.full(len(keys), side, np.int32), None
        raise InputError(
            f"{table.origin}: its ids match nodes on {'both' if len(names) == 2 else 'several'} sides "
            f"({listed(names)}). Name its id column as "
            "that side's column in the edges, or add a column 'side' that holds the side's name."
        )
    return np.full(len(keys), np.argmax(matches), np.int32), None
