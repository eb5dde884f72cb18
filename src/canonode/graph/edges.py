"""Edges as a table, and as the adjacency matrix that the methods take."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonode.errors import InputError
from canonode.graph.arrays import FLOAT32_MAX, matrix_entries, summed

# Scaling a symmetric matrix leaves its two halves a rounding error apart.
_ROUNDING = 1e-4


class MergeCounts(NamedTuple):
    """The number of connected pairs, and of the edges that merging dropped or joined."""

    pairs: int
    loops: int
    zeros: int
    repeats: int
    mutual: int


class Entries(NamedTuple):
    """The arrays of a CSR matrix with a row and a column for each node. They may be mapped files."""

    starts: NDArray[np.int64]
    neighbours: NDArray[Any]
    weights: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Edges:
    """A row for each edge as it was listed, with the row numbers of its ends. No weights means 1 for all."""

    sources: NDArray[Any]
    targets: NDArray[Any]
    weights: NDArray[Any] | None = None

    @classmethod
    def of(cls, adjacency: Any) -> Self:
        """The entries of a square SciPy or NumPy matrix, refusing those that cannot be weights."""
        entries = matrix_entries(summed(adjacency), "adjacency")
        if entries.shape[0] != entries.shape[1]:
            raise InputError(
                f"adjacency has shape {entries.shape}, but must be square, with a row and a column for each "
                "node. For a list of edges, or for two kinds of node, use read_graph."
            )
        edges = cls(entries.row, entries.col, None if np.all(entries.data == 1) else entries.data)
        if (bad := edges.first_bad_weight()) is not None:
            raise InputError(
                f"The edge between rows {entries.row[bad]} and {entries.col[bad]} has the weight "
                f"{entries.data[bad]}. Weights must be finite and at least 0: remove the edge, correct its "
                "weight, or use read_graph, with signed=True for dislikes or weight=False for no weights."
            )
        return edges

    def first_bad_weight(self, signed: bool = False) -> int | None:
        if self.weights is None:
            return None
        bad = np.flatnonzero(~(np.isfinite(self.weights) & ((self.weights >= 0) | signed)))
        return int(bad[0]) if len(bad) else None

    def renumbered(self, rows: NDArray[Any]) -> Self:
        return replace(self, sources=rows[self.sources], targets=rows[self.targets])

    def asymmetry(self, n_nodes: int) -> str | None:
        """In words, a pair of nodes whose two directions differ in weight, if there is one."""
        weights = np.ones(len(self.sources)) if self.weights is None else self.weights.astype(np.float64)
        forth = sparse.csr_array((weights, (self.sources, self.targets)), shape=(n_nodes, n_nodes))
        rows, columns = (forth * (1 - _ROUNDING) > forth.T).nonzero()
        if not len(rows):
            return None
        row, column = rows[0], columns[0]
        return f"[{row}, {column}] is {forth[row, column]:g}, but [{column}, {row}] is {forth[column, row]:g}"

    def adjacency(self, n_nodes: int) -> tuple[sparse.csr_array, MergeCounts]:
        """The edges in the form of `Graph.adjacency`, and what merging them took.

        Without weights every connected pair gets 1. With them, repeats in one direction add up, and the
        pair gets the larger of its two directions, so listing each edge both ways changes nothing.
        """
        keep, weights = self.sources != self.targets, self.weights
        values = keep if weights is None else np.where(keep, weights, 0).astype(np.float64)
        n_kept, n_positive = int(np.count_nonzero(keep)), int(np.count_nonzero(values))
        directed = sparse.coo_array((values, (self.sources, self.targets)), shape=(n_nodes, n_nodes)).tocsr()
        directed.eliminate_zeros()
        merged = directed.maximum(directed.T.tocsr())
        data = merged.data.astype(np.float32) if weights is None else stored_weights(merged.data)
        adjacency = sparse.csr_array((data, merged.indices, merged.indptr), shape=merged.shape)
        adjacency.sort_indices()
        return adjacency, MergeCounts(
            pairs=merged.nnz // 2,
            loops=len(keep) - n_kept,
            zeros=n_kept - n_positive,
            repeats=n_positive - directed.nnz,
            mutual=directed.nnz - merged.nnz // 2,
        )


def entries_of(starts: NDArray[Any], neighbours: NDArray[Any], pairs: NDArray[np.int64]) -> NDArray[np.int64]:
    """Where both directions of these edges lie in an adjacency's arrays, of which few values are read."""
    rows, wanted = np.concatenate([pairs, pairs[:, ::-1]]).T
    low, high = starts[rows].astype(np.int64), starts[rows + 1] - 1
    while (is_open := low < high).any():
        middle = (low + high) // 2
        is_before = is_open & (neighbours[middle] < wanted)
        low, high = np.where(is_before, middle + 1, low), np.where(is_before, high, middle)
    return np.asarray(low)


def without_pairs(adjacency: sparse.csr_array, pairs: NDArray[np.int64]) -> sparse.csr_array:
    """A copy without the edges that these rows of two ends name."""
    rest = adjacency.sorted_indices()
    rest.data[entries_of(rest.indptr, rest.indices, pairs)] = 0
    rest.eliminate_zeros()
    return rest


def stored_weights(totals: NDArray[np.float64]) -> NDArray[np.float32]:
    if (largest := totals.max(initial=0)) > FLOAT32_MAX:
        raise InputError(
            f"An edge's weight comes to {largest:.3g}, past the limit of {FLOAT32_MAX:.3g}. "
            "Divide all weights by a common factor."
        )
    # A tiny weight, such as a p-value, must not round to no edge.
    return np.maximum(totals.astype(np.float32), np.finfo(np.float32).tiny)
