"""A quick test of vectors on a few hidden edges, at a cost that does not grow with the graph."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from canonode.links.hiding import HIDDEN_SHARE, first_side_first, sample_edges
from canonode.links.pair_scores import Pairs

_FEWEST_EDGES, _MOST_EDGES = 50, 4000
_MOST_OTHERS = 5000
# An edge at this place of its source's list counts half.
_HALF_PLACE = 10
_EDGES_AT_ONCE = 256


@dataclass(frozen=True)
class Trial:
    """Each hidden edge is ranked among a sample of the nodes that its source could have linked to instead.

    Attributes:
        hidden: The edges, as rows of the graph.
        nodes: The ascending rows whose vectors `merit` needs. The other fields count places in it.
        stands_for: How many of the graph's nodes each of the `others` stands for.
        is_rival: For each hidden edge, which of the `others` are neither its source nor linked to that.
        weights: Each edge's, such that each source counts about as much as another.
    """

    hidden: Pairs
    nodes: NDArray[np.int64]
    ends: Pairs
    others: NDArray[np.int64]
    stands_for: NDArray[np.float32]
    is_rival: NDArray[np.bool_]
    weights: NDArray[np.float64]

    @classmethod
    def draw(
        cls, starts: NDArray[Any], neighbours: NDArray[Any], is_first: NDArray[np.bool_] | None, seed: int
    ) -> Trial | None:
        """From the arrays of an adjacency matrix, which may be mapped. None if it has too few edges."""
        rng, count = np.random.default_rng(seed), min(int(HIDDEN_SHARE * len(neighbours) / 2), _MOST_EDGES)
        if count < _FEWEST_EDGES:
            return None
        hidden = first_side_first(sample_edges(starts, neighbours, count, rng), is_first)
        degrees = np.diff(starts)
        # Well-linked nodes are the likelier to come first, and so the more worth drawing.
        chances = (degrees + 1.0) if is_first is None else np.where(is_first, 0, degrees + 1.0)
        few = np.count_nonzero(chances) <= _MOST_OTHERS
        chances = np.minimum(chances * (1 if few else _MOST_OTHERS / chances.sum()), 1)
        others = np.flatnonzero(rng.random(len(chances)) < chances)
        place_of = np.full(len(chances), -1, np.int32)
        place_of[others] = np.arange(len(others))
        sources, source_of = np.unique(hidden[:, 0], return_inverse=True)
        # The last column takes the nodes that were not drawn.
        is_rival = np.ones((len(sources), len(others) + 1), bool)
        for marks, row in zip(is_rival, sources, strict=True):
            marks[place_of[np.append(neighbours[starts[row] : starts[row + 1]], row)]] = False
        nodes = np.union1d(hidden, others)
        return cls(
            hidden,
            nodes,
            np.searchsorted(nodes, hidden),
            np.searchsorted(nodes, others),
            (1 / chances[others]).astype(np.float32),
            is_rival[source_of, :-1],
            1 / np.maximum(HIDDEN_SHARE * degrees[hidden[:, 0]], 1),
        )

    def merit(self, vectors: NDArray[np.float32]) -> float:
        """A smooth recall, from 0 to 1, of the dot products of these vectors of the `nodes`."""
        others, places = vectors[self.others], np.zeros(len(self.ends))
        for start in range(0, len(self.ends), _EDGES_AT_ONCE):
            block = slice(start, start + _EDGES_AT_ONCE)
            sources, targets = vectors[self.ends[block].T]
            # A tie counts against the edge, so that vectors of zeros earn nothing.
            is_ahead = sources @ others.T >= np.einsum("ij,ij->i", sources, targets)[:, None]
            places[block] = (is_ahead & self.is_rival[block]).astype(np.float32) @ self.stands_for
        return float(np.average(_HALF_PLACE / (_HALF_PLACE + places), weights=self.weights))
