"""A network and its node tables, put into order as a `Graph`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from canonode.errors import InputError
from canonode.graph import Graph, Matrix, Split, merge_edges
from canonode.io.ids import as_keys, as_numpy, canonical_order, without_zero_fractions
from canonode.io.labels import Labels, encode_labels
from canonode.io.network import Network
from canonode.io.nodes import Joined, assign_roles, join
from canonode.io.options import Options
from canonode.io.spelling import suspect_ids
from canonode.io.table import Table, folded, unique_names
from canonode.io.vocabulary import named_ends
from canonode.io.wording import counted, listed, shown


def assemble(network: Network, tables: Sequence[tuple[Table, Options]], options: Options) -> Graph:
    n_own = len(network.ids)
    own = [] if network.attributes is None or not network.attributes.names else [network.attributes]
    parts = assign_roles([*own, *(table for table, _ in tables)], options, network.origin)
    for part in parts[: len(own)]:
        part.nodes = np.arange(n_own)
        if not network.attributes_are_features:
            part.ignored = set(range(len(part.table.names)))
    joined = parts[len(own) :]
    for part, (_, table_options) in zip(joined, tables, strict=True):
        try:
            join(part, network, table_options)
        except InputError as error:
            if named_ends(part.table.names)[0] is None:
                raise
            raise InputError(f"{error} Or, if these are the edges, give them first.") from error
    if len(network.ids) < 2:
        state = f"has only the node {listed(network.ids.to_pylist())}" if len(network.ids) else "is empty"
        raise InputError(
            f"{network.origin} {state} ({network.description}). Give a graph of at least 2 nodes."
        )
    order = _order(network, n_own)
    rank = np.empty(len(order), np.int32 if len(order) < 2**31 else np.int64)
    rank[order] = np.arange(len(order))
    adjacency = _adjacency(network, rank)
    rows = [_rows_by_node(part, rank) for part in parts]
    notes = network.notes + [note for part in joined for note in part.table.notes]
    if not network.keeps_order:
        notes += [f"{note[0].upper()}{note[1:]}." for note in suspect_ids(network.ids)]
    notes += _coverage_notes(network, joined, rows[len(own) :], order, n_own)
    labels = _labels(parts, rows, network.ids.take(order))
    if labels is None and network.labels is not None:
        numbers = np.pad(network.labels.numbers, (0, len(order) - n_own), constant_values=-1)
        labels = Labels(numbers[order], network.labels.classes)
    if labels is not None and (unlabelled := int((labels.numbers < 0).sum())):
        notes.append(f"No label for {counted(unlabelled, 'node')}.")
    split = network.split
    return Graph(
        ids=as_numpy(network.ids.take(order)),
        adjacency=adjacency,
        features=_features(network.features, order),
        columns=_columns(parts, rows, notes),
        labels=None if labels is None else labels.numbers,
        classes=None if labels is None else labels.classes,
        split=None if split is None else Split(*(rank[nodes].astype(np.int64) for nodes in split)),
        sides=None if network.sides is None else np.array(network.end_names, object)[network.sides[order]],
        sources=(
            ", ".join([f"{network.origin}: {network.description}", *(parts[0].roles if own else [])]),
            *(_describe(part) for part in joined),
        ),
        notes=tuple(notes),
    )


def _order(network: Network, n_own: int) -> NDArray[np.int64]:
    if network.keeps_order:
        return np.concatenate([np.arange(n_own), n_own + canonical_order(as_keys(network.ids[n_own:]))])
    keys = as_keys(network.ids)
    order = canonical_order(keys)
    if pc.all(pc.match_substring_regex(keys, r"^-?\d+([.,]0+)?$")).as_py():
        # `12.0` sorts as 12 does; the first sort breaks ties between the two.
        order = order[canonical_order(without_zero_fractions(keys).take(order))]
    return order if network.sides is None else order[np.argsort(network.sides[order], kind="stable")]


def _adjacency(network: Network, rank: NDArray[Any]) -> sparse.csr_array:
    merged = merge_edges(rank[network.sources], rank[network.targets], network.weights, len(rank))
    weighted, notes = network.weights is not None, []
    if merged.loops:
        notes.append(f"dropped {counted(merged.loops, 'self-loop')}")
    if merged.zeros:
        notes.append(f"dropped {counted(merged.zeros, 'edge')} of weight 0")
    if merged.repeats:
        notes.append(f"merged {counted(merged.repeats, 'repeated edge')}" + ", adding the weights" * weighted)
    if merged.mutual:
        notes.append(
            f"merged {counted(merged.mutual, 'pair')} listed both ways"
            + ", keeping the larger weight" * weighted
        )
    one_way = merged.adjacency.nnz // 2 - merged.mutual
    if network.directed or (network.directed is None and one_way and network.sides is None):
        notes.append(f"edges are treated as undirected; {one_way:,} had one direction only")
    if not merged.adjacency.nnz:
        notes.append("there are no edges")
    network.notes += [f"{network.origin}: {note}." for note in notes]
    return merged.adjacency


def _rows_by_node(part: Joined, rank: NDArray[Any]) -> NDArray[np.int64]:
    rows = np.full(len(rank), -1)
    rows[rank[part.nodes]] = np.arange(len(part.nodes))
    return rows


def _aligned(column: pa.ChunkedArray, rows: NDArray[np.int64]) -> pa.ChunkedArray:
    return column.take(pa.array(rows, mask=rows < 0))


def _coverage_notes(
    network: Network, parts: list[Joined], rows: list[NDArray[np.int64]], order: NDArray[np.int64], n_own: int
) -> list[str]:
    notes = []
    for part, own_rows in zip(parts, rows, strict=True):
        lacking = own_rows < 0
        if network.sides is not None:
            lacking &= np.isin(network.sides[order], network.sides[part.nodes])
        for nodes, text in (
            (order[lacking], "no row for {}"),
            (order[(own_rows >= 0) & (order >= n_own)], "{} with a row but no edge"),
        ):
            if len(nodes):
                examples = listed(network.ids.take(nodes[:3]).to_pylist())
                notes.append(
                    f"{part.table.origin}: {text.format(counted(len(nodes), 'node'))}, such as {examples}."
                )
    return notes


def _labels(parts: list[Joined], rows: list[NDArray[np.int64]], ids: pa.Array) -> Labels | None:
    found = [
        (part.table.origin, _aligned(part.table.columns[part.label], own_rows))
        for part, own_rows in zip(parts, rows, strict=True)
        if part.label is not None
    ]
    if not found:
        return None
    origin, column = found[0]
    for other_origin, other in found[1:]:
        if not pa.types.is_nested(column.type) and not pa.types.is_nested(other.type):
            column, other = as_keys(column), as_keys(other)
            differs = pc.not_equal(without_zero_fractions(column), without_zero_fractions(other))
            if differs.true_count:
                node = pc.index(differs, True).as_py()
                raise InputError(
                    f"The node {shown(ids[node].as_py())} has the label {shown(column[node].as_py())} in "
                    f"{origin}, but {shown(other[node].as_py())} in {other_origin}. Correct one, or rename "
                    "one column."
                )
            column = pc.coalesce(column, other)
    return encode_labels(column, origin)


@dataclass
class _Column:
    name: str
    cells: pa.ChunkedArray
    metadata: dict[str, str]
    covered: NDArray[np.bool_]


def _columns(parts: list[Joined], rows: list[NDArray[np.int64]], notes: list[str]) -> pa.Table | None:
    columns: list[_Column] = []
    by_name: dict[str, _Column] = {}
    for part, own_rows in zip(parts, rows, strict=True):
        table, covered = part.table, own_rows >= 0
        indices = pa.array(own_rows, mask=~covered)
        for position in part.read_as.keys() - set(part.kept):
            notes.append(
                f"{table.origin}: {table.title(position)} is the id, the label or ignored, so its role has "
                "no effect."
            )
        for position in part.kept:
            cells = table.columns[position].take(indices)
            told = {"decimal": table.decimals.get(position), "role": part.read_as.get(position)}
            new = _Column(table.names[position], cells, {k: v for k, v in told.items() if v}, covered)
            old = by_name.setdefault(folded(new.name), new)
            # Files that share a column but no node are parts of one table.
            is_alike = old is not new and (old.cells.type, old.metadata) == (cells.type, new.metadata)
            if is_alike and not (old.covered & covered).any():
                old.cells, old.covered = pc.coalesce(old.cells, cells), old.covered | covered
            else:
                columns.append(new)
    if not columns:
        return None
    names = unique_names(column.name for column in columns)
    if renamed := [name for name, column in zip(names, columns, strict=True) if name != column.name]:
        notes.append(f"The node files share column names; the later columns are called {listed(renamed)}.")
    fields = [
        pa.field(name, column.cells.type, metadata=column.metadata or None)
        for name, column in zip(names, columns, strict=True)
    ]
    return pa.table([column.cells for column in columns], schema=pa.schema(fields))


def _features(features: Matrix | None, order: NDArray[np.int64]) -> Matrix | None:
    if features is None or (len(order) == features.shape[0] and np.array_equal(order, np.arange(len(order)))):
        return features
    added = len(order) - features.shape[0]
    if isinstance(features, np.ndarray):
        return np.pad(features, ((0, added), (0, 0)))[order]
    features.resize((len(order), features.shape[1]))
    return features[order]


def _describe(part: Joined) -> str:
    table = part.table
    roles = list(part.roles)
    if part.ignored:
        roles.append("ignored " + listed([table.names[position] for position in sorted(part.ignored)]))
    roles.append(counted(len(part.kept), "other column"))
    return f"{table.origin}: {table.description}; {counted(table.n_rows, 'row')}; {', '.join(roles)}"
