"""An edge table to a parsed graph: which node each cell means."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.files.allowance import require_room, require_room_for_ids
from canonode.graph.edges import Edges
from canonode.graph.record import Nodes
from canonode.reading.edge_details import with_details
from canonode.reading.ends import Sampled, find_ends
from canonode.reading.parsed_graph import ParsedGraph, ignored_columns, side_column
from canonode.reading.spelling import same_ids
from canonode.reading.weights import Weights, read_weights
from canonode.tables.cells import is_text
from canonode.tables.ids import as_integers, as_keys, id_column
from canonode.tables.numbers import is_missing
from canonode.tables.options import Options, option
from canonode.tables.remembered import TABLE, reading_of
from canonode.tables.table import Table
from canonode.tables.vocabulary import kind_of
from canonode.wording import counted, listed


def parse_edge_table(table: Table, options: Options) -> ParsedGraph:
    ends = find_ends(table, options)
    require_room(40 * table.n_rows, f"Reading the {table.n_rows:,} edges of {table.origin}")
    weights = read_weights(table, ends, options)
    columns = end_columns(table, ends)
    if options.bipartite:
        (first, (sources,)), (second, (targets,)) = _encode(table, columns[:1]), _encode(table, columns[1:])
        ids, targets = [first, second], targets + len(first)
    else:
        first, (sources, targets) = _encode(table, columns)
        ids = [first]
        if suggests_two_kinds(table, ends):
            is_source, is_target = np.zeros(len(first), bool), np.zeros(len(first), bool)
            is_source[sources] = is_target[targets] = True
            hint_at_two_kinds(table, ends, int((is_source & is_target).sum()))
    parsed = without_edges(table, ends, ids, weights, options)
    return with_details(replace(parsed, edges=Edges(sources, targets, weights.values)), table, ends, options)


def without_edges(
    table: Table, ends: tuple[int, int], ids: list[pa.Array], weights: Weights, options: Options
) -> ParsedGraph:
    """A table's nodes, from the distinct ids of each side. Its edges have their columns, but no rows."""
    source, target = ends
    _refuse_gap_words(table, ends, all_ids := pa.concat_arrays(ids), options)
    headers = table.names[source].lower(), table.names[target].lower()
    names = headers if table.named else ("source", "target")
    sides = side_column(names, list(map(len, ids))) if options.bipartite else None
    no_rows = np.zeros(0, np.int32)
    chosen: dict[str, Any] = {"source": table.names[source], "target": table.names[target]}
    chosen["weight"] = False if weights.position is None else table.names[weights.position]
    return ParsedGraph(
        origin=table.origin,
        description=(
            f"{table.description}; {counted(table.n_rows, 'row')}; source {table.title(source)}, "
            f"target {table.title(target)}, {weights.description}"
        ),
        nodes=Nodes(ids=all_ids, sides=sides, notes=tuple(table.notes)),
        edges=Edges(no_rows, no_rows, None if weights.values is None else np.zeros(0)),
        end_names=names,
        ignored=ignored_columns(table, options),
        reading=reading_of(replace(options, **chosen), TABLE, table),
    )


def end_columns(table: Table, ends: tuple[int, int]) -> list[pa.ChunkedArray]:
    """Both ends of the edges, as ids of one type."""
    columns = [end_column(table, position) for position in ends]
    if columns[0].type == columns[1].type:
        return columns
    for kind in () if any(map(is_text, columns)) else (pa.int64(), pa.uint64()):
        with suppress(pa.ArrowInvalid):
            return [column.cast(kind) for column in columns]
    return [column.cast(pa.large_string()) for column in columns]


def end_column(table: Table, position: int) -> pa.ChunkedArray:
    """One end of the edges as ids, refusing a row that lacks it."""
    column = id_column(table.columns[position], table.at)
    if column.null_count:
        row = pc.index(pc.is_null(column), True).as_py()
        raise InputError(
            f"{table.at(row)}: {table.title(position)} is blank in the row "
            f"{listed([other[row].as_py() for other in table.columns])}, but an edge needs both ends. Fill "
            "or remove the row; a node without edges belongs in a node table."
        )
    return column


def _encode(table: Table, ends: list[pa.ChunkedArray]) -> tuple[pa.Array, list[NDArray[Any]]]:
    """The distinct ids of some columns of one type, and each cell's position among them."""
    kind = ends[0].type
    if pa.types.is_signed_integer(kind) and (numbered := _encode_numbered(ends)):
        return numbered
    if not len(ends[0]):
        return pa.array([], kind), [np.zeros(0, np.int32) for _ in ends]
    # Every cell may be another id.
    require_room_for_ids(sum(map(len, ends)), sum(end.nbytes for end in ends))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        encoded = list(pool.map(pc.dictionary_encode, ends))
    # Every chunk carries the one dictionary of its column.
    distinct = [column.chunks[-1].dictionary for column in encoded]
    together = pa.concat_arrays(distinct).dictionary_encode()
    ids, merged = merge_spellings(table, together.dictionary)
    nodes = together.indices.to_numpy() if merged is None else merged[together.indices.to_numpy()]
    return ids, [
        np.concatenate([own.take(chunk.indices.to_numpy()) for chunk in column.chunks])
        for column, own in zip(encoded, np.split(nodes, [len(distinct[0])]), strict=False)
    ]


def _encode_numbered(ends: list[pa.ChunkedArray]) -> tuple[pa.Array, list[NDArray[Any]]] | None:
    """`_encode` for whole numbers from about 0 up, which a table looks up faster than a hash does."""
    chunks = [[chunk.to_numpy() for chunk in end.chunks if len(chunk)] for end in ends]
    cells = [chunk for end in chunks for chunk in end]
    largest = max((int(chunk.max()) for chunk in cells), default=-1)
    if not 0 <= largest < min(2 * len(ends[0]), 2**31 - 1) or min(chunk.min() for chunk in cells) < 0:
        return None
    is_used = np.zeros(largest + 1, bool)
    for chunk in cells:
        is_used[chunk] = True
    positions = np.cumsum(is_used, dtype=np.int32) - 1
    codes = [np.concatenate([positions.take(chunk) for chunk in end]) for end in chunks]
    return pa.array(np.flatnonzero(is_used)), codes


def merge_spellings(table: Table, ids: pa.Array) -> tuple[pa.Array, NDArray[np.int32] | None]:
    """The nodes' ids, and the node of each distinct id given; None where nothing moved."""
    if not is_text(ids):
        return ids, None
    # Sorted, so that no example in a note and no tie between spellings depends on the order of the rows.
    order = pc.sort_indices(ids).to_numpy()
    ids, merged = ids.take(order), np.arange(len(ids))
    if (plainest := same_ids(ids)) is not None:
        kept, merged = np.unique(plainest, return_inverse=True)
        other = int(np.argmax(plainest != np.arange(len(ids))))
        table.notes.append(
            f"{table.origin}: merged {counted(len(ids) - len(kept), 'id')} spelled in two ways, such as "
            f"{ids[other].as_py()!a} and {ids[plainest[other]].as_py()!a}."
        )
        ids = ids.take(kept)
    nodes = np.empty(len(order), np.int32)
    nodes[order] = merged
    return ids, nodes


def suggests_two_kinds(table: Table, ends: tuple[int, int]) -> bool:
    """Whether the headers name two kinds, or the ends are two numberings of which one runs further."""
    kinds = [kind_of(table.names[position]) for position in ends]
    if table.named and all(kinds) and kinds[0] != kinds[1].removesuffix(" (2)") and "friend" not in kinds:
        return True
    if not all(numbers := list(map(Sampled(table, ends).numbers, ends))):
        return False
    short, long = map(np.array, sorted(numbers, key=max))
    # Listing the smaller id of each edge first also makes one end run further.
    is_numbering = short.max() <= table.n_rows and ((short > long).any() or long.min() <= short.min())
    return bool(is_numbering and np.sum(long > 1.02 * short.max()) >= max(5, len(long) / 100))


def hint_at_two_kinds(table: Table, ends: tuple[int, int], shared: int) -> None:
    merged = f", and {counted(shared, 'id')} found in both became one node each" if shared else ""
    table.notes.append(
        f"{table.origin}: {table.title(ends[0])} and {table.title(ends[1])} look like two kinds of "
        f"node{merged}. If they are two kinds, pass {option('bipartite', True)}."
    )


def _refuse_gap_words(table: Table, ends: tuple[int, int], ids: pa.Array, options: Options) -> None:
    words = ids.filter(is_gap := is_missing(ids, gaps=options.gaps))
    if options.gaps is None and len(words) and as_integers(as_keys(ids.filter(pc.invert(is_gap)))) is None:
        # Among names, NA and null may be meant, but \N, #N/A and <NA> are not.
        words = words.filter(pc.match_substring_regex(words, r"^[\\#<]"))
    for end in ends if len(words) else ():
        if (row := pc.index(pc.is_in(table.columns[end].cast(words.type), words), True).as_py()) >= 0:
            raise InputError(
                f"{table.at(row)}: {table.title(end)} is the gap {table.columns[end][row]}, but an edge "
                f"needs both ends. Fill or remove such rows, or if it is an id, pass {option('gaps', '')}."
            )
