"""Scores for pairs of nodes, and how well they tell hidden edges from unconnected pairs."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score

from canonode.graph.record import Graph, Matrix
from canonode.links.shortlists import blocks_of

# Two row numbers in each row.
Pairs: TypeAlias = NDArray[np.int64]
Scores: TypeAlias = NDArray[np.float64]

_RANDOM_PAIRS = 5000
_DEGREE_POWER = 1 / 8


class LinkScore(NamedTuple):
    """Both are 1 for a perfect ranking, and about 0.5 for a guess among as many edges as other pairs."""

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


def pair_scores(vectors: Matrix, pairs: Pairs, graph: Graph) -> Scores:
    """How far each cosine is above that of a random pair, which counts for more between well-linked nodes.

    A cosine ignores how many edges a node has. As a factor, the degree does little for useless vectors.
    """
    rng = np.random.default_rng(0)
    drawn = np.stack([rng.choice(nodes, _RANDOM_PAIRS) for nodes in possible_ends(graph)], 1)
    excess = cosines(vectors, pairs) - cosines(vectors, drawn).mean()
    weights = (1.0 + np.diff(graph.adjacency.indptr)[pairs]).prod(1) ** _DEGREE_POWER
    return np.asarray(np.where(excess > 1e-9, excess * weights, excess))


def first_side(graph: Graph) -> NDArray[np.bool_] | None:
    """Which nodes are on the side of the edges' sources, such as the users. None without sides."""
    return None if graph.sides is None else np.asarray(graph.sides == graph.sides[0])


def possible_ends(graph: Graph) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The nodes that may stand first and second in a pair: all of them, or one side each."""
    if (is_first := first_side(graph)) is None:
        return np.arange(graph.n_nodes), np.arange(graph.n_nodes)
    return np.flatnonzero(is_first), np.flatnonzero(~is_first)


def cosines(vectors: Matrix, pairs: Pairs) -> Scores:
    """The cosine between the two vectors of each pair, which is 0 where one of them is all zeros."""
    n_values = vectors.shape[1] if isinstance(vectors, np.ndarray) else 1 + vectors.nnz // vectors.shape[0]
    scores = np.zeros(len(pairs))
    for block in blocks_of(np.full(len(pairs), n_values)):
        one, other = (vectors[ends].astype(np.float64) for ends in pairs[block].T)
        lengths = np.sqrt((one * one).sum(1) * (other * other).sum(1))
        np.divide((one * other).sum(1), lengths, out=scores[block], where=lengths > 0)
    # Rounding noise must not order pairs that are tied.
    return scores.round(9)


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
