"""Short walks between nodes: shared neighbours, and the votes of the nodes that are most alike."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonode.links.shortlists import largest, owners_of

# The most walks of two edges for each entry of the adjacency, and the same in mean degrees.
_MOST_WALKS, _MOST_WALKS_IN_DEGREES = 500, 4
_FREE_WALKS = 3 * 10**7
_TINY = np.float32(1e-9)


class Walks:
    """Walks that may start or end at a hub, but never pass through one.

    Sharing a hub says little, and the pairs of its neighbours would be most of the work. Hubs are the fewest
    nodes whose loss brings the number of walks within a fixed multiple of the edges.

    Attributes:
        strengths: Each node's sum of weights.
        costs: How many walks of two edges start at each node.
    """

    def __init__(self, adjacency: sparse.csr_array) -> None:
        self.adjacency, self.degrees = adjacency, np.diff(adjacency.indptr)
        self.strengths = np.maximum(adjacency.sum(1), _TINY)
        ascending = np.sort(self.degrees).astype(np.int64)
        allowed = adjacency.nnz * min(_MOST_WALKS, _MOST_WALKS_IN_DEGREES * ascending.mean())
        n_passable = np.searchsorted(np.cumsum(ascending**2), max(allowed, _FREE_WALKS), "right")
        # Where all degrees are alike, the node at the limit is no hub, and nor are its equals.
        least_hub = max(np.append(ascending, np.inf)[n_passable], 2 * ascending.mean())
        self._is_passable = self.degrees < least_hub
        self.costs = adjacency.astype(bool) @ (self.degrees * self._is_passable).astype(np.int64)
        self._norms = np.sqrt(np.maximum(adjacency.power(2) @ self.strengths**-0.5, _TINY))

    def onward(
        self, steps: sparse.csr_array, power: float, edges: sparse.csr_array | None = None
    ) -> sparse.csr_array:
        """Take each row's weighted nodes one step further, dividing by a power of their strengths."""
        middles = steps.indices
        shares = self._is_passable[middles] * self.strengths[middles] ** -power
        passing = sparse.csr_array((steps.data * shares, middles, steps.indptr), steps.shape, copy=True)
        passing.eliminate_zeros()
        return passing @ (self.adjacency if edges is None else edges)

    def most_alike(self, rows: NDArray[Any], count: int) -> sparse.csr_array:
        """For each row, the other nodes whose neighbours are most like its own, by their squared cosine."""
        shared = self.onward(self.adjacency[rows], 0.5)
        shared.data /= self._norms[shared.indices]
        best = largest(shared, count + 1)
        owners = rows[owners_of(best)]
        best.data = np.where(best.indices == owners, 0, best.data / self._norms[owners]) ** 2
        best.eliminate_zeros()
        return best
