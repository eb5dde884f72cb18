"""Recall@10 of hidden edges, for a bounded sample of the nodes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from canonode.graph.record import Graph
from canonode.links.choices import Choices
from canonode.links.hiding import HeldOut
from canonode.links.pair_scores import Closeness, Scores, first_side, possible_ends
from canonode.links.quality import baseline_lists, hits_in
from canonode.links.shortlists import blocks_of, marks
from canonode.links.suggestions import suggest_links

TOP = 10
_FEWEST_ASKED, _MOST_ASKED = 200, 1000
# Between those bounds, the lists compare this many pairs of nodes.
_PAIRS_COMPARED = 10**8
_ROUNDING = 2e-6


class Recall(NamedTuple):
    """Each asked node's share of its hidden edges, at most ten, that are in its list."""

    shares: Scores
    # The two ends of one edge are not two independent trials.
    n_trials: int

    @property
    def mean(self) -> float:
        return float(self.shares.mean())

    def standard_error(self, other: Recall) -> float:
        """That of the difference from another's, on the same nodes."""
        return float(np.sqrt((self.shares - other.shares).var() / max(self.n_trials - 1, 1)))


@dataclass(frozen=True)
class Asked:
    """The `rows` that get a list, of nodes that `graph` does not link them to, and their hidden edges."""

    graph: Graph
    is_first: NDArray[np.bool_] | None
    rows: NDArray[np.int64]
    truth: sparse.csr_array
    n_trials: int

    @classmethod
    def draw(cls, held: HeldOut, seed: int) -> Asked:
        """Nodes with a hidden edge to find; in a bipartite graph, on the first side."""
        graph, edges = held.graph, held.findable
        if graph.sides is None:
            edges = np.concatenate([edges, edges[:, ::-1]])
        count = min(max(_PAIRS_COMPARED // graph.n_nodes, _FEWEST_ASKED), _MOST_ASKED)
        rows = np.sort(np.random.default_rng(seed).permutation(np.unique(edges[:, 0]))[:count])
        edges = edges[np.isin(edges[:, 0], rows)]
        entries = np.ones(len(edges), bool), (np.searchsorted(rows, edges[:, 0]), edges[:, 1])
        n_edges = len(np.unique(np.sort(edges), axis=0))
        truth = sparse.csr_array(entries, (len(rows), graph.n_nodes))
        return cls(graph, first_side(graph), rows, truth, min(len(rows), n_edges))

    def by_closeness(self, closeness: Closeness) -> Recall:
        pool = possible_ends(self.graph.n_nodes, self.is_first)[1]
        firsts = closeness.factors(self.rows, are_first=True)
        taken = self.graph.adjacency[self.rows].astype(bool) + marks(self.rows[:, None], self.graph.n_nodes)
        taken, (lists, best) = taken.tocsc(), self._gaps()
        for block in blocks_of(closeness.costs[pool] + len(self.rows)):
            others = pool[block]
            scores = safe_sparse_dot(firsts, closeness.factors(others, are_first=False).T, dense_output=True)
            scores[taken[:, others].nonzero()] = -np.inf
            scores = np.hstack([best, scores])
            places = scores.argpartition(-TOP - 1, axis=1)[:, -TOP - 1 :]
            kept = np.take_along_axis(lists, places.clip(max=TOP), 1)
            lists = np.where(places > TOP, others[(places - TOP - 1).clip(0)], kept)
            best = np.take_along_axis(scores, places, 1)
        return self._without_ties(lists, best)

    def by_suggest_links(self, vectors: NDArray[np.float32]) -> Recall:
        """Of the very lists that `canonode links` gives."""
        graph, (lists, scores) = replace(self.graph, ids=np.arange(self.graph.n_nodes)), self._gaps()
        if len(rows := self.rows[vectors[self.rows].any(axis=1)]):
            table = suggest_links(vectors, graph, TOP + 1, node=rows, exact=True)
            places = np.searchsorted(self.rows, table["id"].to_numpy()), table["rank"].to_numpy() - 1
            lists[places], scores[places] = table["suggestion"].to_numpy(), table["score"].to_numpy()
        return self._without_ties(lists, scores)

    def by_rules(self) -> dict[str, Recall]:
        """Of "popularity" and "common neighbours", as `recommend` measures them."""
        lists = baseline_lists(Choices(self.graph.adjacency, self.is_first), self.rows, TOP)
        return {name: self._recall(found) for name, found in lists.items()}

    def _gaps(self) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        shape = len(self.rows), TOP + 1
        return np.full(shape, -1), np.full(shape, -np.inf, np.float32)

    def _without_ties(self, lists: NDArray[np.int64], scores: NDArray[Any]) -> Recall:
        """The lists are one too long, and what ties with the last is no nearer than what was left out."""
        is_tied = np.isclose(scores, scores.min(1, keepdims=True), rtol=_ROUNDING, atol=0)
        return self._recall(np.where(is_tied, -1, lists))

    def _recall(self, lists: NDArray[np.int64]) -> Recall:
        shares = hits_in(lists, self.truth).sum(1) / np.minimum(np.diff(self.truth.indptr), TOP)
        return Recall(shares, self.n_trials)
