"""A graph with some edges hidden, and as many unconnected pairs to tell them from."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from canonode.graph.record import Graph, graph_of
from canonode.links.pair_scores import Pairs, possible_ends

# With this many of each kind, the standard error of an AUC is at most about 0.003.
MOST_SCORED = 20_000


class HeldOut(NamedTuple):
    """`graph` lacks `n_hidden` edges, of which `edges` are all or a sample. No `non_edges` are hidden."""

    graph: Graph
    n_hidden: int
    edges: Pairs
    non_edges: Pairs

    @property
    def pairs(self) -> Pairs:
        return np.concatenate([self.edges, self.non_edges])


def hide_edges(graph: Graph, share: float, seed: int) -> HeldOut:
    """Hide a share of the edges in both directions: at least one, and never the last."""
    rng = np.random.default_rng(seed)
    upper = sparse.triu(graph.adjacency, format="csr")
    upper.sort_indices()
    n_hidden = max(min(max(round(share * graph.n_edges), 1), graph.n_edges - 1), 0)
    hidden = rng.choice(graph.n_edges, n_hidden, replace=False)
    scored = hidden[:MOST_SCORED]
    edges = np.stack([np.searchsorted(upper.indptr, scored, "right") - 1, upper.indices[scored]], 1)
    if graph.sides is not None:
        edges = np.where((graph.sides[edges[:, 0]] == graph.sides[0])[:, None], edges, edges[:, ::-1])
    non_edges = _draw_non_edges(graph, upper, len(edges), rng)
    upper.data[hidden] = 0
    upper.eliminate_zeros()
    visible = (upper + upper.T).tocsr()
    visible.sort_indices()
    return HeldOut(graph_of(graph, visible), n_hidden, edges.astype(np.int64), non_edges)


def _draw_non_edges(graph: Graph, upper: sparse.csr_array, count: int, rng: np.random.Generator) -> Pairs:
    """Number all possible pairs, and draw among the numbers that no edge has, so density costs nothing."""
    firsts, seconds = possible_ends(graph)
    if graph.sides is None:
        edges, lowest = upper, firsts + 1
    else:
        edges, lowest = graph.adjacency[firsts][:, seconds].sorted_indices(), np.zeros_like(firsts)
    starts = np.concatenate([[0], np.cumsum(len(seconds) - lowest)])
    taken = np.repeat(starts[:-1] - lowest, np.diff(edges.indptr)) + edges.indices
    n_free = int(starts[-1]) - len(taken)
    drawn = rng.choice(n_free, min(count, n_free), replace=False)
    numbers = drawn + np.searchsorted(taken - np.arange(len(taken)), drawn, "right")
    rows = np.searchsorted(starts, numbers, "right") - 1
    return np.stack([firsts[rows], seconds[numbers - starts[rows] + lowest[rows]]], 1)
