"""Which nodes may be suggested to a node: never itself, a neighbour, or one of its own side."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonode.links.shortlists import largest, marks


class Choices:
    """Shortlists are boolean matrices, with a row for each of some `rows` and a column for each node.

    Attributes:
        is_first: For a bipartite graph, which nodes are on its first side.
        groups: Which nodes choose among which others, of which the best linked come first.
    """

    def __init__(self, adjacency: sparse.csr_array, is_first: NDArray[np.bool_] | None) -> None:
        self.adjacency, self.is_first, self.degrees = adjacency, is_first, np.diff(adjacency.indptr)
        order = np.argsort(-self.degrees, kind="stable")
        if is_first is None:
            self.groups = [(np.ones(len(order), bool), order)]
        else:
            self.groups = [(side, order[~side[order]]) for side in (is_first, ~is_first)]

    def allowed(self, rows: NDArray[np.int64], shortlist: sparse.csr_array) -> sparse.csr_array:
        """The pairs of the shortlist that may be suggested, in the order of their columns."""
        taken = self.adjacency[rows].astype(bool) + marks(rows[:, None], len(self.degrees))
        kept = shortlist.astype(bool) > taken
        if self.is_first is not None:
            kept.data = self.is_first[rows].repeat(np.diff(kept.indptr)) != self.is_first[kept.indices]
            kept.eliminate_zeros()
        kept.sum_duplicates()
        return kept

    def best(self, rows: NDArray[np.int64], scores: sparse.csr_array, count: int) -> sparse.csr_array:
        """A shortlist of the highest scores, long enough that `count` of it are allowed."""
        return largest(scores, count + self.degrees[rows] + 1).astype(bool)

    def popular(self, rows: NDArray[np.int64], count: int) -> sparse.csr_array:
        """Each row's `count` allowed nodes with the most edges."""
        lists = np.full((len(rows), min(count, len(self.degrees))), -1)
        for is_member, others in self.groups:
            places = np.flatnonzero(is_member[rows])
            # Few rows are linked to more than a few of the most popular, so the rest go round again.
            width = 2 * count + 1
            while len(places) and len(others):
                head = others[:width]
                is_free = (self.adjacency[rows[places]][:, head].toarray() == 0) & (
                    head != rows[places, None]
                )
                owners, columns = np.nonzero(is_free & ((ranks := is_free.cumsum(1) - 1) < count))
                lists[places[owners], ranks[owners, columns]] = head[columns]
                places, width = places[(ranks[:, -1] + 1 < count) & (width < len(others))], 4 * width
        return marks(lists, len(self.degrees))
