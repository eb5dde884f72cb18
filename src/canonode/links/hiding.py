"""Hiding edges, and drawing unconnected pairs to tell them from."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonode.errors import InputError
from canonode.graph.edges import without_pairs
from canonode.graph.record import Graph, graph_of
from canonode.links.pair_scores import Pairs, first_side, possible_ends
from canonode.parameters import check_integer, check_number
from canonode.reading.graph_reader import as_graph
from canonode.wording import counted

# With this many of each kind, the standard error of an AUC is at most about 0.003.
MOST_SCORED = 20_000
# A model that tunes itself hides this share: enough to learn from, and too little to change the graph.
HIDDEN_SHARE = 0.1


class HeldOut(NamedTuple):
    """`graph` lacks `n_hidden` edges, of which `edges` are all or a sample. No `non_edges` are hidden."""

    graph: Graph
    n_hidden: int
    edges: Pairs
    non_edges: Pairs

    @property
    def pairs(self) -> Pairs:
        return np.concatenate([self.edges, self.non_edges])


def hide_edges(graph: Graph, share: float, seed: int | None) -> HeldOut:
    """Hide a share of the edges in both directions: at least one, and never the last."""
    rng = np.random.default_rng(seed)
    upper = sparse.triu(graph.adjacency, format="csr")
    upper.sort_indices()
    n_hidden = max(min(max(round(share * graph.n_edges), 1), graph.n_edges - 1), 0)
    hidden = rng.choice(graph.n_edges, n_hidden, replace=False)
    pairs = _ends(upper.indptr, upper.indices, hidden)
    edges = first_side_first(pairs[:MOST_SCORED], first_side(graph))
    non_edges = _draw_non_edges(graph, upper, len(edges), rng)
    return HeldOut(graph_of(graph, without_pairs(graph.adjacency, pairs)), n_hidden, edges, non_edges)


def hold_out(graph: Graph, share: float = 0.1, random_state: int | None = 0) -> tuple[Graph, Graph]:
    """Split the edges at random into a graph to fit on and one to test on. Both have all the nodes.

    Args:
        share: The share of the edges that go to the test.
        random_state: The seed. None draws a new one.
    """
    graph, share = as_graph(graph), check_number("share", share, positive=True, below=1)
    seed = random_state and check_integer("random_state", random_state, 0, 2**32 - 1)
    if graph.n_edges < 2:
        raise InputError(
            f"The graph has {counted(graph.n_edges, 'edge')}. Holding some out takes at least 2."
        )
    train = hide_edges(graph, share, seed).graph
    return train, graph_of(graph, graph.adjacency - train.adjacency)


def sample_edges(
    starts: NDArray[Any], neighbours: NDArray[Any], count: int, rng: np.random.Generator
) -> Pairs:
    """Distinct edges in a random order and direction, from an adjacency's arrays, which may be mapped."""
    # An edge has two entries, so twice as many are always enough.
    entries = rng.choice(len(neighbours), 2 * count, replace=False)
    pairs = _ends(starts, neighbours, entries)
    firsts = np.unique(pairs.min(1) * len(starts) + pairs.max(1), return_index=True)[1]
    return pairs[np.sort(firsts)[:count]]


def first_side_first(pairs: Pairs, is_first: NDArray[np.bool_] | None) -> Pairs:
    return pairs if is_first is None else np.where(is_first[pairs[:, :1]], pairs, pairs[:, ::-1])


def _ends(starts: NDArray[Any], neighbours: NDArray[Any], entries: NDArray[np.int64]) -> Pairs:
    return np.stack([np.searchsorted(starts, entries, "right") - 1, neighbours[entries]], 1, dtype=np.int64)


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
