"""A network and its node tables, put into order as a `Graph`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from canonode.errors import InputError
from canonode.graph.node_columns import take_cells
from canonode.graph.record import Graph, Matrix, Split, merge_edges
from canonode.reading.joined_columns import join_columns
from canonode.reading.labels import Labels, encode_labels
from canonode.reading.network import Network
from canonode.reading.node_tables import Joined, assign_roles, join
from canonode.reading.spelling import suspect_ids
from canonode.store.contents import Contents
from canonode.tables.ids import (
    as_keys,
    as_stored,
    canonical_order,
    has_zero_fractions,
    without_zero_fractions,
)
from canonode.tables.options import Options
from canonode.tables.table import Table
from canonode.tables.vocabulary import named_ends
from canonode.wording import counted, listed, shown


class MergeCounts(NamedTuple):
    """`MergedEdges` with the number of connected pairs in place of the matrix."""

    pairs: int
    loops: int
    zeros: int
    repeats: int
    mutual: int


class Arranged(NamedTuple):
    """A network whose node tables have joined it.

    Attributes:
        parts: The network's own attributes, if it has any, and then the `joined` tables.
        n_own: How many nodes the network had before.
        order: The network's nodes in canonical order.
        rank: The place of each in that order.
    """

    network: Network
    parts: list[Joined]
    joined: list[Joined]
    n_own: int
    order: NDArray[np.int64]
    rank: NDArray[Any]


def assemble(network: Network, tables: Sequence[tuple[Table, Options]], options: Options) -> Graph:
    arranged = arrange(network, tables, options)
    adjacency, counts = merged_in_memory(arranged)
    return contents_of(arranged, counts).graph(adjacency)


def arrange(network: Network, tables: Sequence[tuple[Table, Options]], options: Options) -> Arranged:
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
    return Arranged(network, parts, joined, n_own, order, rank)


def merged_in_memory(arranged: Arranged) -> tuple[sparse.csr_array, MergeCounts]:
    network, rank = arranged.network, arranged.rank
    merged = merge_edges(rank[network.sources], rank[network.targets], network.weights, len(rank))
    return merged.adjacency, MergeCounts(merged.adjacency.nnz // 2, *merged[1:])


def contents_of(arranged: Arranged, merged: MergeCounts) -> Contents:
    network, parts, joined, n_own, order, rank = arranged
    own, ids = parts[: len(parts) - len(joined)], network.ids.take(order)
    rows = [_rows_by_node(part, rank) for part in parts]
    notes = network.notes + _merge_notes(network, merged)
    notes += [note for part in joined for note in part.table.notes]
    if not network.keeps_order:
        notes += [f"{note[0].upper()}{note[1:]}." for note in suspect_ids(network.ids)]
    notes += _coverage_notes(network, joined, rows[len(own) :], order, n_own)
    labels = _labels(parts, rows, ids)
    if labels is None and network.labels is not None:
        numbers = np.pad(network.labels.numbers, (0, len(order) - n_own), constant_values=-1)
        labels = Labels(numbers[order], network.labels.classes)
    if labels is not None and (unlabelled := int((labels.numbers < 0).sum())):
        notes.append(f"No label for {counted(unlabelled, 'node')}.")
    split = network.split
    names = pa.array(network.end_names, pa.large_string())
    return Contents(
        ids=as_stored(ids),
        features=_features(network.features, order),
        columns=join_columns(parts, rows, notes),
        labels=None if labels is None else labels.numbers,
        classes=None if labels is None else labels.classes,
        split=None if split is None else Split(*(rank[nodes].astype(np.int64) for nodes in split)),
        sides=None if network.sides is None else names.take(network.sides[order]),
        sources=(
            ", ".join([f"{network.origin}: {network.description}", *(parts[0].roles if own else [])]),
            *(_describe(part) for part in joined),
        ),
        notes=tuple(notes),
    )


def _order(network: Network, n_own: int) -> NDArray[np.int64]:
    if network.keeps_order:
        return np.concatenate([np.arange(n_own), n_own + canonical_order(as_keys(network.ids[n_own:]))])
    if pa.types.is_integer(network.ids.type):
        order = np.argsort(network.ids.to_numpy())
    else:
        keys = as_keys(network.ids)
        order = canonical_order(keys)
        if has_zero_fractions(keys) and pc.all(pc.match_substring_regex(keys, r"^-?\d+([.,]0+)?$")).as_py():
            # `12.0` sorts as 12 does; the first sort breaks ties between the two.
            order = order[canonical_order(without_zero_fractions(keys).take(order))]
    return order if network.sides is None else order[np.argsort(network.sides[order], kind="stable")]


def _merge_notes(network: Network, merged: MergeCounts) -> list[str]:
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
    one_way = merged.pairs - merged.mutual
    if network.directed or (network.directed is None and one_way and network.sides is None):
        notes.append(f"edges are treated as undirected; {one_way:,} had one direction only")
    if not merged.pairs:
        notes.append("there are no edges")
    return [f"{network.origin}: {note}." for note in notes]


def _rows_by_node(part: Joined, rank: NDArray[Any]) -> NDArray[np.int64]:
    rows = np.full(len(rank), -1)
    rows[rank[part.nodes]] = np.arange(len(part.nodes))
    return rows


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
        (part.table.origin, take_cells(part.table.columns[part.label], own_rows))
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
