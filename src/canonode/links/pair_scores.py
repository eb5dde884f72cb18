"""Scores for pairs of nodes, and how well they tell hidden edges from unconnected pairs."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonode.graph.record import Graph, Matrix
from canonode.links.shortlists import blocks_of

# Two row numbers in each row.
Pairs: TypeAlias = NDArray[np.int64]
Scores: TypeAlias = NDArray[np.float64]


class LinkScore(NamedTuple):
    """How well a ranking tells hidden edges from unconnected pairs, in the `scores` of a `Verdict`.

    Both are 1 for a perfect ranking, and about 0.5 for a guess among as many edges as other pairs.

    Attributes:
        auc: The chance that an edge ranks above an unconnected pair.
        average_precision: The mean, over the edges, of the share of edges among the pairs ranked as high.

    Examples:
        >>> verdict.scores["vectors"].auc > 0.7
        True
    """

    auc: float
    average_precision: float


class Ranking(NamedTuple):
    """A result, with each edge's share of non-edges below it, and each non-edge's of edges above it."""

    score: LinkScore
    edges: Scores
    non_edges: Scores

    @classmethod
    def of(cls, scores: Scores, n_edges: int) -> Ranking:
        """The first `n_edges` scores are those of edges. A tie counts as half."""
        # Slow to import, and most users of this module only need its types.
        from scipy.stats import rankdata
        from sklearn.metrics import average_precision_score

        ranks, n_others = rankdata(scores), len(scores) - n_edges
        edges = (ranks[:n_edges] - rankdata(scores[:n_edges])) / n_others
        non_edges = 1 - (ranks[n_edges:] - rankdata(scores[n_edges:])) / n_edges
        precision = average_precision_score(np.arange(len(scores)) < n_edges, scores)
        return cls(LinkScore(float(edges.mean()), float(precision)), edges, non_edges)

    def standard_error(self, other: Ranking | None = None) -> float:
        """That of the AUC, or of its difference from another's on the same pairs, by DeLong's method."""
        parts = [self.edges, self.non_edges]
        if other is not None:
            parts = [self.edges - other.edges, self.non_edges - other.non_edges]
        return float(np.sqrt(sum(part.var() / max(len(part) - 1, 1) for part in parts)))


class Closeness:
    """The plain cosine of two nodes' vectors, which is 0 for a row of zeros, or else their dot product.

    In a bipartite graph, `similar` compares within a side. So a pair across the sides scores the mean
    cosine between one end and the nodes that link to the other, taken both ways.
    """

    def __init__(self, vectors: Matrix, graph: Graph, *, is_dot: bool = False) -> None:
        self.vectors, self.is_dot, self.means = vectors, is_dot, None
        # How many numbers each node's factor holds. The size of a sparse matrix counts its entries.
        self.costs = np.full(graph.n_nodes, 1 + vectors.size // graph.n_nodes)
        self.scales = np.ones(graph.n_nodes, np.float32)
        if is_dot:
            return
        for block in blocks_of(self.costs):
            wide = vectors[block].astype(np.float64)
            lengths = np.sqrt((wide * wide).sum(1))
            self.scales[block] = 1 / np.where(lengths > np.finfo(np.float32).tiny, lengths, np.inf)
        if graph.sides is not None:
            edges, degrees = graph.adjacency, np.diff(graph.adjacency.indptr)
            shares = self.scales[edges.indices] / (2 * degrees.repeat(degrees)).astype(np.float32)
            self.means = sparse.csr_array((shares, edges.indices, edges.indptr), edges.shape)
            self.costs *= 2 if isinstance(vectors, np.ndarray) else 1 + degrees

    def factors(self, rows: NDArray[np.int64], *, are_first: bool) -> Matrix:
        """A pair's score is the dot product of its first end's factor and its second end's."""
        own = sparse.diags_array(self.scales[rows], format="csr") @ self.vectors[rows]
        if self.means is None:
            return own
        parts = [own, self.means[rows] @ self.vectors][:: 1 if are_first else -1]
        return np.hstack(parts) if isinstance(own, np.ndarray) else sparse.hstack(parts, format="csr")

    def of(self, pairs: Pairs) -> Scores:
        scores = np.zeros(len(pairs))
        for block in blocks_of(self.costs[pairs].sum(1)):
            ends = (np.unique(rows, return_inverse=True) for rows in pairs[block].T)
            one, other = (
                self.factors(rows, are_first=not at)[places] for at, (rows, places) in enumerate(ends)
            )
            scores[block] = (one.astype(np.float64) * other).sum(1)
        # Rounding noise must not order pairs that are tied.
        return scores if self.is_dot else scores.round(6)


def first_side(graph: Graph) -> NDArray[np.bool_] | None:
    """Which nodes are on the side of the edges' sources, such as the users. None unless bipartite.

    It reads every edge, so keep the result.
    """
    if graph.sides is None:
        return None
    is_first, edges = np.asarray(graph.sides == graph.sides[0]), graph.adjacency
    others = graph.sides[~is_first]
    if not len(others) or (others != others[0]).any():
        return None
    return is_first if (is_first.repeat(np.diff(edges.indptr)) != is_first[edges.indices]).all() else None


def possible_ends(
    n_nodes: int, is_first: NDArray[np.bool_] | None
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The nodes that may stand first and second in a pair: all of them, or one side each."""
    if is_first is None:
        return np.arange(n_nodes), np.arange(n_nodes)
    return np.flatnonzero(is_first), np.flatnonzero(~is_first)


def common_neighbours(graph: Graph, pairs: Pairs) -> Scores:
    """The number of paths of two edges between each pair; in a bipartite graph, which has none, of three."""
    edges = graph.adjacency
    links = sparse.csr_array((np.ones(edges.nnz, np.float32), edges.indices, edges.indptr), edges.shape)
    degrees = np.diff(links.indptr)
    if graph.sides is None:
        starts, ends = np.where(degrees[pairs[:, 0]] >= degrees[pairs[:, 1]], pairs.T, pairs.T[::-1])
        return _sums_over_neighbours(links, starts, links, ends)
    reach = links @ degrees.astype(np.float64)
    starts, ends = min(pairs.T, pairs.T[::-1], key=lambda sides: reach[np.unique(sides[0])].sum())
    nodes, places = np.unique(starts, return_inverse=True)
    counts = np.zeros(len(pairs))
    for block in blocks_of(np.minimum(reach[nodes], graph.n_nodes)):
        chosen = np.flatnonzero((places >= block.start) & (places < block.stop))
        two_steps = (links[nodes[block]] @ links).sorted_indices()
        counts[chosen] = _sums_over_neighbours(two_steps, places[chosen] - block.start, links, ends[chosen])
    return counts


def _sums_over_neighbours(
    matrix: sparse.csr_array, rows: NDArray[Any], links: sparse.csr_array, nodes: NDArray[Any]
) -> Scores:
    """Each row's sum over its node's neighbours. A binary search spares reading the whole row of a hub."""
    sums, width = np.zeros(len(rows)), matrix.shape[1]
    if not matrix.nnz:
        return sums
    keys = np.repeat(np.arange(matrix.shape[0]) * width, np.diff(matrix.indptr)) + matrix.indices
    for block in blocks_of(np.diff(links.indptr)[nodes]):
        neighbours = links[nodes[block]].tocoo()
        wanted = rows[block][neighbours.row] * width + neighbours.col
        places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        found = np.where(keys[places] == wanted, matrix.data[places], 0)
        sums[block] = np.bincount(neighbours.row, found, neighbours.shape[0])
    return sums
