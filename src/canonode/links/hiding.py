"""Hiding edges, and drawing unconnected pairs to tell them from."""

from __future__ import annotations

from math import comb
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonode.graph.edges import without_pairs
from canonode.graph.record import Graph, graph_of
from canonode.links.pair_scores import Pairs, first_side, possible_ends

# With this many of each kind, the standard error of an AUC is at most about 0.003.
MOST_SCORED = 20_000
# A model that tunes itself hides this share: enough to learn from, and too little to change the graph.
HIDDEN_SHARE = 0.1
_FARTHEST_PLACE = 60


class HeldOut(NamedTuple):
    """A graph without some of its edges, and the pairs to score on it.

    Attributes:
        findable: The hidden edges that leave each end a visible one. The other ends are nodes without
            edges, unlike any that the user's fit has, and they often share one vector.
        edges: All or a sample of those.
        non_edges: For each of the `edges`, its first end with an unlinked node of about the other's degree.
        n_unlinked: How many possible pairs the whole graph does not link.
    """

    graph: Graph
    n_hidden: int
    findable: Pairs
    edges: Pairs
    non_edges: Pairs
    n_unlinked: int

    @property
    def pairs(self) -> Pairs:
        return np.concatenate([self.edges, self.non_edges])

    @property
    def is_nearly_complete(self) -> bool:
        return self.n_unlinked < self.n_hidden


def hide_edges(graph: Graph, share: float, seed: int | None) -> HeldOut:
    """Hide a share of the edges, and draw unlinked pairs that degree alone cannot tell from them."""
    rng, is_first = np.random.default_rng(seed), first_side(graph)
    visible, hidden = split_edges(graph, share, rng)
    degrees, (firsts, seconds) = np.diff(visible.adjacency.indptr), possible_ends(graph.n_nodes, is_first)
    findable = first_side_first(rng.permuted(hidden[degrees[hidden].min(1) > 0], axis=1), is_first)
    sample = findable[:MOST_SCORED]
    partners = _draw_partners(graph, degrees, seconds[degrees[seconds] > 0], sample, rng)
    edges, non_edges = sample[partners >= 0], np.stack([sample[:, 0], partners], 1)[partners >= 0]
    n_pairs = comb(graph.n_nodes, 2) if is_first is None else len(firsts) * len(seconds)
    return HeldOut(visible, len(hidden), findable, edges, non_edges, n_pairs - graph.n_edges)


def count_to_hide(n_links: int, share: float) -> int:
    """At least one, and never the last."""
    return max(min(max(round(share * n_links), 1), n_links - 1), 0)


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


def split_edges(graph: Graph, share: float, rng: np.random.Generator) -> tuple[Graph, Pairs]:
    """The graph without a random share of its edges, in both directions, and those edges."""
    upper = sparse.triu(graph.adjacency, format="csr")
    upper.sort_indices()
    n_hidden = count_to_hide(graph.n_edges, share)
    hidden = _ends(upper.indptr, upper.indices, rng.choice(graph.n_edges, n_hidden, replace=False))
    return graph_of(graph, without_pairs(graph.adjacency, hidden)), hidden


def _draw_partners(
    graph: Graph, degrees: NDArray[Any], pool: NDArray[np.int64], edges: Pairs, rng: np.random.Generator
) -> NDArray[np.int64]:
    """For each edge's first end, an unlinked node near the other end in the order of `degrees`, or -1."""
    order = pool[np.lexsort((rng.random(len(pool)), degrees[pool]))]
    places, partners = np.zeros(graph.n_nodes, np.int64), np.full(len(edges), -1)
    places[order] = np.arange(len(order))
    taken = np.empty(0, np.int64)
    for reach in range(2, _FARTHEST_PLACE):
        if not len(pending := np.flatnonzero(partners < 0)):
            break
        sources, targets = edges[pending].T
        # A step past either end of the order comes back, so that each node is drawn as often as another.
        steps = (places[targets] + rng.integers(-reach, reach + 1, len(pending))) % (2 * len(order))
        drawn = order[np.minimum(steps, 2 * len(order) - 1 - steps)]
        keys = np.minimum(sources, drawn) * graph.n_nodes + np.maximum(sources, drawn)
        free = np.flatnonzero(
            (drawn != sources) & (graph.adjacency[sources, drawn] == 0) & ~np.isin(keys, taken)
        )
        free = free[np.unique(keys[free], return_index=True)[1]]
        partners[pending[free]], taken = drawn[free], np.append(taken, keys[free])
    return partners
