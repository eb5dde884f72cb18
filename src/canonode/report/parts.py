"""Bounded parts of a graph, which read only their own rows of a store."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonode.graph.node_columns import take_cells, take_rows
from canonode.graph.record import Graph, listed_edges, with_listed_edges
from canonode.links.one_relation import among
from canonode.store.stored_graph import Store

GraphSource: TypeAlias = Graph | Store
RowNumbers: TypeAlias = NDArray[np.int64]

_ENTRIES_AT_ONCE = 1 << 18
_SEEDS = 64
_GROWTH = 0.05


def degrees_of(source: GraphSource) -> NDArray[Any]:
    return np.diff(_csr_arrays(source)[0])


def sampled_rows(source: GraphSource, most: int) -> RowNumbers:
    """Rising row numbers, drawn evenly, except that rare labelled nodes get up to a quarter of them."""
    if source.n_nodes <= most:
        return np.arange(source.n_nodes)
    rng = np.random.default_rng(0)
    drawn = rng.choice(source.n_nodes, most, replace=False)
    if source.labels is not None and 4 * np.count_nonzero(source.labels >= 0) < source.n_nodes:
        labelled = rng.permutation(np.flatnonzero(source.labels >= 0))[: most // 4]
        drawn = np.concatenate([labelled, drawn[source.labels[drawn] < 0]])[:most]
    return np.sort(drawn)


def connected_rows(source: GraphSource, most_nodes: int, most_edges: int) -> RowNumbers:
    """Grow a part from random seeds, always by the nodes that are tied to it most closely.

    A random sample of nodes would keep hardly an edge.
    """
    rng, degrees = np.random.default_rng(0), degrees_of(source)
    neighbours = _csr_arrays(source)[1]
    ties = np.zeros(source.n_nodes, np.int32)
    is_outside = degrees > 0
    taken: list[RowNumbers] = []
    n_nodes = n_entries = 0
    while n_nodes < most_nodes and n_entries < 2 * most_edges and is_outside.any():
        step = min(max(int(_GROWTH * n_nodes), _SEEDS), most_nodes - n_nodes)
        added = np.flatnonzero(is_outside & (ties > 0))
        if len(added) > step:
            # By ties alone it would take only hubs, and by their share only leaves.
            closeness = ties[added] / np.sqrt(degrees[added] + 1.0)
            added = added[np.argpartition(-closeness, step)[:step]]
        elif len(added) < step // 4 + 1:
            rest = np.flatnonzero(is_outside)
            added = np.union1d(added, rng.choice(rest, min(step - len(added), len(rest)), replace=False))
        is_outside[added] = False
        n_entries += int(ties[added].sum())
        for _, entries in _entries_of(source, added):
            np.add.at(ties, neighbours[entries], np.int32(1))
        n_entries += int(ties[added].sum())
        n_nodes += len(added)
        taken.append(added)
    return np.sort(np.concatenate(taken)) if taken else np.arange(min(most_nodes, source.n_nodes))


def subgraph(source: GraphSource, rows: RowNumbers, *, edges: bool = True) -> Graph:
    """The nodes of some rising rows, with their data and, if asked, the edges among them."""
    take: Callable[[Any, RowNumbers], Any]
    adjacency = _edges_among(source, rows) if edges else sparse.csr_array((len(rows),) * 2, dtype=np.float32)
    if isinstance(source, Graph):
        take, features = np.take, source.features
        columns = source.columns and take_rows(source.columns, rows)
    else:
        source.require_node_data()
        take, features = take_cells, source.raw_features
        columns = source.columns and source.columns.take(rows)
    part = Graph(
        ids=np.array(take(source.ids, rows)),
        adjacency=adjacency,
        features=None if features is None else features[rows],
        columns=columns,
        labels=None if source.labels is None else source.labels[rows],
        classes=source.classes,
        sides=None if source.sides is None else np.array(take(source.sides, rows)),
    )
    listed = listed_edges(source) if edges else None
    return part if listed is None else with_listed_edges(part, among(listed, rows, source.n_nodes))


def _edges_among(source: GraphSource, rows: RowNumbers) -> sparse.csr_array:
    _, neighbours, weights = _csr_arrays(source)
    places = np.full(source.n_nodes, -1, np.int32)
    places[rows] = np.arange(len(rows))
    kept = [(np.zeros(0, np.float32), np.zeros(0, np.int32), np.zeros(0, np.int32))]
    for owners, entries in _entries_of(source, rows):
        others = places[neighbours[entries]]
        inside = np.flatnonzero(others >= 0)
        values = np.ones(len(inside), np.float32) if weights is None else weights[entries[inside]]
        kept.append((values, owners[inside].astype(np.int32), others[inside]))
    values, *ends = map(np.concatenate, zip(*kept, strict=True))
    return sparse.coo_array((values, tuple(ends)), shape=(len(rows),) * 2).tocsr()


def _entries_of(source: GraphSource, rows: RowNumbers) -> Iterator[tuple[RowNumbers, RowNumbers]]:
    """In pieces of bounded size, each edge of the rows: its position in `rows`, and in the CSR arrays."""
    starts = _csr_arrays(source)[0]
    ends = np.cumsum(starts[rows + 1] - starts[rows], dtype=np.int64)
    for first in range(0, int(ends[-1]), _ENTRIES_AT_ONCE):
        counted = np.arange(first, min(first + _ENTRIES_AT_ONCE, ends[-1]))
        owners = np.searchsorted(ends, counted, side="right")
        yield owners, starts[rows[owners] + 1] - (ends[owners] - counted)


def _csr_arrays(source: GraphSource) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.float32] | None]:
    if isinstance(source, Store):
        return source.starts, source.neighbours, source.weights
    return source.adjacency.indptr, source.adjacency.indices, source.adjacency.data
