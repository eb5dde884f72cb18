"""Which nodes may be suggested to a node: never itself, a neighbour, a dislike or one of its own side."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonode.graph.edges import stored_weights, without_pairs
from canonode.graph.record import Graph, listed_edges
from canonode.links.pair_scores import Pairs, first_side
from canonode.links.shortlists import largest, marks


class Choices:
    """Shortlists are boolean matrices, with a row for each of some `rows` and a column for each node.

    Attributes:
        links: Each node's links, which if they are directed are those that lead from it.
        adjacency: The same in both directions.
        taken: The links and the dislikes.
        popularity: How many links lead to each node.
        is_first: For a bipartite graph, which nodes are on its first side.
        groups: Which nodes choose among which others, of which the best linked come first.
    """

    def __init__(
        self,
        links: sparse.csr_array,
        is_first: NDArray[np.bool_] | None,
        is_directed: bool = False,
        dislikes: sparse.csr_array | None = None,
    ) -> None:
        self.links, self.is_first, self.is_directed, self.dislikes = links, is_first, is_directed, dislikes
        self.adjacency = links.maximum(links.T.tocsr()) if is_directed else links
        self.taken = links if dislikes is None else links + dislikes
        self.degrees = self.popularity = np.diff(self.adjacency.indptr)
        if is_directed:
            self.popularity = np.bincount(links.indices, minlength=len(self.degrees))
        order = np.argsort(-self.popularity, kind="stable")
        if is_first is None:
            self.groups = [(np.ones(len(order), bool), order)]
        else:
            self.groups = [(side, order[~side[order]]) for side in (is_first, ~is_first)]

    @classmethod
    def of(cls, graph: Graph) -> Choices:
        """For a graph of one relation."""
        edges, links, dislikes, directed = listed_edges(graph), graph.adjacency, None, is_directed(graph)
        if edges is not None and directed:
            own = edges.take(np.flatnonzero(edges.is_link))
            weights = np.ones(len(own), bool) if own.weights is None else own.weights.astype(np.float64)
            links = sparse.csr_array((weights, (own.sources, own.targets)), links.shape)
            links.data = stored_weights(links.data.astype(np.float64))
        if edges is not None and edges.weights is not None and (is_dislike := edges.weights < 0).any():
            ends = edges.sources[is_dislike], edges.targets[is_dislike]
            dislikes = sparse.csr_array((np.ones(len(ends[0]), bool), ends), links.shape)
            dislikes = dislikes if directed else dislikes + dislikes.T
        return cls(links, first_side(graph), directed, dislikes)

    @property
    def n_links(self) -> int:
        return int(self.links.nnz) // (1 if self.is_directed else 2)

    def with_links(self, links: sparse.csr_array) -> Choices:
        return Choices(links, self.is_first, self.is_directed, self.dislikes)

    def links_without(self, pairs: Pairs) -> sparse.csr_array:
        if not self.is_directed:
            return without_pairs(self.links, pairs)
        gone = sparse.csr_array((np.ones(len(pairs), bool), tuple(pairs.T)), self.links.shape)
        return self.links - self.links.multiply(gone)

    def allowed(self, rows: NDArray[np.int64], shortlist: sparse.csr_array) -> sparse.csr_array:
        """The pairs of the shortlist that may be suggested, in the order of their columns."""
        taken = self.taken[rows].astype(bool) + marks(rows[:, None], len(self.degrees))
        kept = shortlist.astype(bool) > taken
        if self.is_first is not None:
            kept.data = self.is_first[rows].repeat(np.diff(kept.indptr)) != self.is_first[kept.indices]
            kept.eliminate_zeros()
        kept.sum_duplicates()
        return kept

    def best(self, rows: NDArray[np.int64], scores: sparse.csr_array, count: int) -> sparse.csr_array:
        """A shortlist of the highest scores, long enough that `count` of it are allowed."""
        return largest(scores, count + self.taken.indptr[rows + 1] - self.taken.indptr[rows] + 1).astype(bool)

    def popular(self, rows: NDArray[np.int64], count: int) -> sparse.csr_array:
        """Each row's `count` allowed nodes with the most edges."""
        lists = np.full((len(rows), min(count, len(self.degrees))), -1)
        for is_member, others in self.groups:
            places = np.flatnonzero(is_member[rows])
            # Few rows are linked to more than a few of the most popular, so the rest go round again.
            width = 2 * count + 1
            while len(places) and len(others):
                head = others[:width]
                is_free = (self.taken[rows[places]][:, head].toarray() == 0) & (head != rows[places, None])
                owners, columns = np.nonzero(is_free & ((ranks := is_free.cumsum(1) - 1) < count))
                lists[places[owners], ranks[owners, columns]] = head[columns]
                places, width = places[(ranks[:, -1] + 1 < count) & (width < len(others))], 4 * width
        return marks(lists, len(self.degrees))


def is_directed(graph: Graph) -> bool:
    """Whether a link and its reverse differ. Between two kinds of node, a link has only one way to go."""
    edges = listed_edges(graph)
    if edges is None or not edges.directed:
        return False
    return graph.sides is None or bool((graph.sides == graph.sides[0]).all())
