"""Bounded samples of nodes' neighbours, and the graph convolutions that they estimate."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from canonode.kernels.sparse import Csr, sparse_product


@dataclass(frozen=True)
class Neighbours:
    """An undirected graph as CSR arrays, which may be read-only maps: only what a sample needs is read.

    Attributes:
        weights: From entries' positions to their weights. None if every edge weighs 1.
        strengths: Each node's sum of weights, if there are weights.
    """

    starts: NDArray[Any]
    columns: NDArray[Any]
    weights: Callable[[NDArray[np.int64]], NDArray[np.float32]] | None = None
    strengths: NDArray[Any] | None = None

    def sample(self, targets: NDArray[np.int64], fanout: int, key: int) -> Hop:
        """At most `fanout` edges into each target. They depend on `key` and on that node alone."""
        degrees = self._degrees(targets)
        counts = np.minimum(degrees, fanout)
        firsts = np.cumsum(counts) - counts
        rows = np.repeat(np.arange(len(targets)), counts)
        # Even strides from a random start never repeat an edge, and give every edge the same chance.
        offsets = (keyed_uniform(key, targets) * degrees).astype(np.int64)
        strides = (np.arange(len(rows)) - firsts[rows]) * degrees[rows] + offsets[rows]
        positions = self.starts[targets].astype(np.int64)[rows] + strides // counts[rows]
        weights = np.ones(len(rows), np.float32) if self.weights is None else self.weights(positions)
        # Each row begins with its loop.
        ends = np.insert(self.columns[positions].astype(np.int64), firsts, targets)
        sources, columns = np.unique(ends, return_inverse=True)
        return Hop(
            sources=sources,
            starts=np.append(0, np.cumsum(counts + 1)),
            columns=columns,
            positions=np.insert(positions, firsts, 0),
            weights=np.insert(weights, firsts, 0),
            stands_for=np.maximum(degrees / fanout, 1),
            strengths=self._degrees(sources) if self.strengths is None else self.strengths[sources],
        )

    def _degrees(self, nodes: NDArray[np.int64]) -> NDArray[np.int64]:
        degrees: NDArray[np.int64] = (self.starts[nodes + 1] - self.starts[nodes]).astype(np.int64)
        return degrees


@dataclass(frozen=True)
class Hop:
    """Sampled edges from `sources` into some targets, as a CSR pattern with a row for each target.

    Attributes:
        positions: Each entry's place among all the graph's entries.
        weights: Each entry's weight, or 0 for a loop.
        stands_for: For each target, its edges over its sampled edges.
        strengths: Each source's sum of weights in the whole graph.
    """

    sources: NDArray[np.int64]
    starts: NDArray[np.int64]
    columns: NDArray[np.int64]
    positions: NDArray[np.int64]
    weights: NDArray[np.float32]
    stands_for: NDArray[np.float64]
    strengths: NDArray[Any]

    def view(self, edge_drop: float, key: int, device: torch.device) -> Csr:
        """An estimate of the targets' rows of the convolution, after dropping edges at this rate."""
        rows, kept_share = self._rows, 1 - edge_drop
        surprise = (keyed_uniform(key, self.positions) >= edge_drop) - kept_share
        # Dropping many edges changes their sum less than dropping a few would. With the square root, a
        # sample's sum has the mean of the whole sum, and varies between views as much as that does.
        weights = self.weights * (
            self.stands_for[rows] * kept_share + np.sqrt(self.stands_for)[rows] * surprise
        )
        weights = np.maximum(weights, 0)
        weights[self.starts[:-1]] = 1
        in_degrees = np.bincount(rows, weights)
        # A source's other edges are not read, so they count by their expected weight.
        out_degrees = 1 + kept_share * self.strengths[self.columns] + edge_drop * self.weights
        values = (weights / np.sqrt(in_degrees[rows] * out_degrees)).astype(np.float32)
        return Csr(*(torch.from_numpy(part).to(device) for part in (self.starts, self.columns, values)))

    def product(self, view: Csr, dense: Tensor) -> Tensor:
        """`view @ dense` with gradients, for one of this hop's views and a row for each source."""
        order, starts, rows = (torch.from_numpy(part).to(dense.device) for part in self._by_source)
        return sparse_product(view, Csr(starts, rows, view.values[order]), dense)

    @cached_property
    def _rows(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @cached_property
    def _by_source(self) -> tuple[NDArray[np.int64], ...]:
        order = np.argsort(self.columns, kind="stable")
        return order, np.append(0, np.cumsum(np.bincount(self.columns))), self._rows[order]


def keyed_uniform(key: int, positions: NDArray[np.int64]) -> NDArray[np.float64]:
    """Those entries of a random sequence in [0, 1), without the ones between: SplitMix64."""
    state = positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(key)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    uniform: NDArray[np.float64] = ((state ^ (state >> np.uint64(31))) >> np.uint64(32)) / 2.0**32
    return uniform
