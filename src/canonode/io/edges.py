"""An edge table to a network: which node each cell means."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.io.cells import is_text
from canonode.io.ends import find_ends
from canonode.io.ids import id_column
from canonode.io.network import Network, ignored_columns
from canonode.io.options import Options, option
from canonode.io.spelling import same_ids
from canonode.io.table import Table
from canonode.io.vocabulary import kind_of
from canonode.io.weights import read_weights
from canonode.io.wording import counted, listed


def network_from_table(table: Table, options: Options) -> Network:
    source, target = find_ends(table, options)
    spare = [position for position in range(len(table.names)) if position not in (source, target)]
    weights = read_weights(table, spare, options)
    ends = [end_column(table, position) for position in (source, target)]
    if ends[0].type != ends[1].type:
        ends = _one_type(ends)
    names = (
        (table.names[source].lower(), table.names[target].lower()) if table.named else ("source", "target")
    )
    sides = None
    if options.bipartite:
        (first, (sources,)), (second, (targets,)) = _encode(table, ends[:1]), _encode(table, ends[1:])
        ids, targets = pa.concat_arrays([first, second]), targets + len(first)
        sides = np.repeat(np.array([0, 1], np.int8), [len(first), len(second)])
    else:
        ids, (sources, targets) = _encode(table, ends)
        _hint_at_two_kinds(table, source, target, sources, targets, len(ids))
    return Network(
        origin=table.origin,
        description=(
            f"{table.description}; {counted(table.n_rows, 'row')}; source {table.title(source)}, "
            f"target {table.title(target)}, {weights.description}"
        ),
        ids=ids,
        sources=sources,
        targets=targets,
        weights=weights.values,
        end_names=names,
        sides=sides,
        ignored=ignored_columns(table, options),
        notes=table.notes,
    )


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


def _one_type(ends: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    if not any(map(is_text, ends)):
        for kind in (pa.int64(), pa.uint64()):
            try:
                return [end.cast(kind) for end in ends]
            except pa.ArrowInvalid:
                continue
    return [end.cast(pa.large_string()) for end in ends]


def _encode(table: Table, ends: list[pa.ChunkedArray]) -> tuple[pa.Array, list[NDArray[Any]]]:
    """The distinct ids of some columns of one type, and each cell's position among them."""
    kind = ends[0].type
    encoded = pa.chunked_array([chunk for end in ends for chunk in end.chunks], kind).dictionary_encode()
    if not len(encoded):
        return pa.array([], kind), [np.zeros(0, np.int32) for _ in ends]
    # Every chunk carries the one dictionary of them all.
    ids = encoded.chunks[-1].dictionary
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
    if (plainest := same_ids(ids)) is not None:
        kept, merged = np.unique(plainest, return_inverse=True)
        other = int(np.argmax(plainest != np.arange(len(ids))))
        table.notes.append(
            f"{table.origin}: merged {counted(len(ids) - len(kept), 'id')} spelled in two ways, such as "
            f"{ids[other].as_py()!a} and {ids[plainest[other]].as_py()!a}."
        )
        ids, codes = ids.take(kept), merged[codes]
    return ids, np.split(codes, len(ends))


def _hint_at_two_kinds(
    table: Table, source: int, target: int, sources: NDArray[Any], targets: NDArray[Any], n_ids: int
) -> None:
    kinds = kind_of(table.names[source]), kind_of(table.names[target])
    if not table.named or not all(kinds) or kinds[0] == kinds[1].removesuffix(" (2)") or "friend" in kinds:
        return
    is_source, is_target = np.zeros(n_ids, bool), np.zeros(n_ids, bool)
    is_source[sources] = is_target[targets] = True
    shared = int((is_source & is_target).sum())
    merged = f", and {counted(shared, 'id')} found in both became one node each" if shared else ""
    table.notes.append(
        f"{table.origin}: the headers {table.title(source)} and {table.title(target)} suggest two kinds of "
        f"node{merged}. If they are two kinds, pass {option('bipartite', True)}."
    )
