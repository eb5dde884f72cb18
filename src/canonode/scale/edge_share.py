"""A rank's edges, read from a store in blocks of rows."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from canonode.graph.edges import entries_of
from canonode.kernels.memory import as_tensor
from canonode.kernels.smoothing import damped, weights_in_units
from canonode.kernels.sparse import bag_sums
from canonode.scale.distributed.halo import Halo
from canonode.scale.distributed.ranks import Ranks
from canonode.scale.panels import spooled
from canonode.store.stored_graph import Store

MOST_ENTRIES_IN_A_BLOCK = 1 << 21


class EdgeShare:
    """The edges of the nodes in `rows`, with weights in multiples of `weight_unit`."""

    def __init__(
        self, store: Store, weight_unit: float, ranks: Ranks, bounds: Sequence[int], folder: Path
    ) -> None:
        self.rows = slice(bounds[ranks.rank], bounds[ranks.rank + 1])
        self._starts, self._first = store.starts, int(store.starts[self.rows.start])
        entries = slice(self._first, int(store.starts[self.rows.stop]))
        store.check_edges(entries)
        self._folder, self._all_neighbours = folder, store.neighbours
        self._neighbours = store.neighbours[entries]
        # Ranks that share their panels never need it. Copies of this share have the same.
        self._local = cache(partial(_localised, ranks, bounds, self._neighbours, folder))
        self._weights = None
        if store.weights is not None or weight_unit != 1:
            ones = np.broadcast_to(np.float32(1), store.neighbours.shape)
            given = (ones if store.weights is None else store.weights)[entries]
            self._weights = spooled(
                folder, (weights_in_units(run, weight_unit) for run in _runs(given)), "f4"
            )

    @property
    def halo(self) -> Halo:
        """All ranks must first ask for it together."""
        return self._local()[0]

    def for_links(self, hidden: NDArray[np.int64]) -> EdgeShare:
        """As in `Space`. The hidden edges stay where they are, and weigh nothing."""
        ones = np.broadcast_to(np.float32(1), self._neighbours.shape)
        runs = _runs(ones if self._weights is None else self._weights)
        rest, weights = copy.copy(self), spooled(self._folder, map(damped, runs), "f4")
        entries = entries_of(self._starts, self._all_neighbours, hidden) - self._first
        weights[entries[(entries >= 0) & (entries < len(ones))]] = 0
        rest._weights = weights
        return rest

    def blocks(self, most_rows: int) -> Iterator[slice]:
        """Runs of rows that are bounded in their edges too."""
        start = self.rows.start
        while start < self.rows.stop:
            ends = self._starts[start + 1 : min(start + most_rows, self.rows.stop) + 1]
            n_rows = int(np.searchsorted(ends, self._starts[start] + MOST_ENTRIES_IN_A_BLOCK, "right")) or 1
            yield slice(start, start + n_rows)
            start += n_rows

    def times(self, rows: slice, matrix: Tensor, *, is_whole: bool) -> Tensor:
        """These rows of the adjacency matrix, times a matrix of all nodes, or else of the halo's layout."""
        starts = self._starts[rows.start : rows.stop + 1] - self._first
        entries = slice(starts[0], starts[-1])
        columns = as_tensor((self._neighbours if is_whole else self._local()[1])[entries], matrix.device)
        weights = (
            None if self._weights is None else as_tensor(self._weights[entries], matrix.device).to(matrix)
        )
        return bag_sums(torch.from_numpy(starts - starts[0]).to(columns), columns, weights, matrix)

    def edge_list(self, device: torch.device) -> tuple[Tensor, Tensor]:
        """Sources above targets, as rows of a local matrix, and the weights."""
        counts = np.diff(self._starts[self.rows.start : self.rows.stop + 1])
        targets = np.repeat(np.arange(len(counts), dtype=self._neighbours.dtype), counts)
        weights = np.ones(len(targets), np.float32) if self._weights is None else self._weights
        return as_tensor(np.stack([self._local()[1], targets]), device), as_tensor(weights, device)

    def degrees(self, rows: slice) -> Tensor:
        starts = torch.from_numpy(self._starts[rows.start : rows.stop + 1] - self._first)
        if self._weights is None:
            return starts.diff().float()
        weights = torch.from_numpy(self._weights[int(starts[0]) : int(starts[-1])])
        return torch.segment_reduce(weights, "sum", offsets=starts - starts[0], unsafe=True)


def _localised(
    ranks: Ranks, bounds: Sequence[int], neighbours: NDArray[Any], folder: Path
) -> tuple[Halo, NDArray[Any]]:
    """The halo, and the `neighbours` as rows of its local matrices."""
    halo = Halo(ranks, bounds, neighbours)
    if ranks.size == 1:
        return halo, neighbours
    return halo, spooled(folder, map(halo.local, _runs(neighbours)), neighbours.dtype)


def _runs(values: NDArray[Any]) -> Iterator[NDArray[Any]]:
    step = MOST_ENTRIES_IN_A_BLOCK
    return (values[start : start + step] for start in range(0, len(values), step))
