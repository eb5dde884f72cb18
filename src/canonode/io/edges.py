"""An edge table to a network: which columns are the ends, and which node each cell means."""

from __future__ import annotations

import re
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.io.cells import is_text
from canonode.io.header import is_numeric
from canonode.io.ids import id_column
from canonode.io.network import Network, ignored_columns
from canonode.io.options import Options, option
from canonode.io.spelling import same_ids
from canonode.io.table import Table, columns_named, find_column
from canonode.io.vocabulary import kind_of, named_ends, names_id, names_row_number, names_weight
from canonode.io.weights import read_weights
from canonode.io.wording import counted, listed

# A date or a fraction, which is seldom an id.
_MEASUREMENT = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{4}.*|-?\d*[.,]\d*[1-9]\d*")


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


def find_ends(table: Table, options: Options) -> tuple[int, int]:
    if len(table.names) < 2:
        raise InputError(
            f"{table.origin} has {counted(len(table.names), 'column')} ({table.description}), but an edge "
            "needs a source and a target. Give an edge table, or if the delimiter is wrong, pass "
            f"{option('delimiter')}."
        )
    source = None if options.source is None else find_column(table, options.source, "source")
    target = None if options.target is None else find_column(table, options.target, "target")
    if source is None or target is None:
        guess = _guess_ends(table, options)
        if source is None:
            source = guess[0] if guess[0] != target else guess[1]
        if target is None:
            target = guess[1] if guess[1] != source else guess[0]
    if source == target:
        raise InputError(
            f"{table.origin}: the source and the target are both {table.title(source)}. Name two columns."
        )
    return source, target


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


def _guess_ends(table: Table, options: Options) -> tuple[int, int]:
    source, target = named_ends(table.names) if table.named else (None, None)
    if source is not None and target is not None:
        return source, target
    _refuse_matrix(table)
    taken = {position for name in options.ignore for _, position in columns_named([table], name)}
    if options.weight is not None and options.weight is not False and str(options.weight).lower() != "none":
        taken.add(find_column(table, options.weight, "weight"))
    samples = [_sample(column) for column in table.columns[:12]]
    if _starts_with_row_numbers(table, samples):
        taken.add(0)
    usable = [i for i in range(len(samples)) if i not in taken and not names_weight(table.names[i])]
    if len(usable) < 2 and (len(samples) > 2 or names_weight(table.names[1])):
        raise InputError(
            f"{table.origin} has the columns {listed(table.names)}, which leave no two for the ends of an "
            f"edge. Add the missing one, or name them with {option('source')} and {option('target')}."
        )
    if len(usable) <= 2 or samples[usable[0]] & samples[usable[1]]:
        return (usable[0], usable[1]) if len(usable) >= 2 else (0, 1)
    likely = [i for i in usable if not samples[i] or not all(map(_MEASUREMENT.fullmatch, samples[i]))]
    usable = likely if len(likely) >= 2 else usable
    pairs = list(combinations(usable, 2))
    for first, second in pairs:
        shared = {cell for cell in samples[first] & samples[second] if not is_numeric(cell)}
        if len(shared) > max(2, 0.3 * len(samples[first] | samples[second])):
            return first, second
    with_id = [i for i in usable if table.named and names_id(table.names[i])]
    return (with_id[0], with_id[1]) if len(with_id) == 2 else pairs[0]


def _sample(column: pa.ChunkedArray) -> set[str]:
    return {str(cell) for cell in column[:2000].drop_null().to_pylist()}


def _starts_with_row_numbers(table: Table, samples: list[set[str]]) -> bool:
    """Tell `id, a, b` from `id, parent_id, kind`."""
    if len(samples) < 3 or not table.named or not names_row_number(table.names[0]):
        return False
    second, third = ((names_id(table.names[i]), all(map(is_numeric, samples[i]))) for i in (1, 2))
    is_unique = len(samples[0]) == min(table.n_rows, 2000)
    return is_unique and second == third and not names_weight(table.names[2])


def _refuse_matrix(table: Table) -> None:
    width = len(table.names)
    if width < 4 or table.n_rows not in (width - 1, width):
        return
    row_names = table.named and _sample(table.columns[0]) <= set(table.names[1:])
    cells = set().union(*(_sample(column) for column in table.columns[1:20]))
    if all(map(is_numeric, cells)) and (row_names or (width >= 6 and "0" in {cell[:1] for cell in cells})):
        raise InputError(
            f"{table.origin} looks like an adjacency matrix ({table.n_rows} rows, {width} columns), not a "
            "list of edges. Save it with a row for each edge, or load it and use Graph.from_arrays. If it "
            f"is a list of edges, pass {option('source')} and {option('target')}."
        )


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
    table.notes.append(
        f"{table.origin}: the headers {table.title(source)} and {table.title(target)} suggest two kinds of "
        f"node, and {counted(int((is_source & is_target).sum()), 'id')} found in both became one node each. "
        f"If they are two kinds, pass {option('bipartite', True)}."
    )
