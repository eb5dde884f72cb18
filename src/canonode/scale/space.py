"""Matrices with a row for each node, and the few operations that a method needs on them.

A method written with these runs unchanged in memory, in row blocks and across ranks.
"""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from scipy import sparse
from torch import Tensor

from canonode.graph.edges import Entries, without_pairs
from canonode.graph.record import Matrix
from canonode.kernels.algebra import covariance
from canonode.kernels.hardware import gathers_bfloat16
from canonode.kernels.memory import converted
from canonode.kernels.smoothing import Operator, Smoother, damped

# From twice this many nodes on, a fit works coarsely, and takes at least this many rows for a covariance.
_SAMPLED_ROWS = 2**17
_ROWS_IN_A_RUN = 2048
_PROBE_ROWS = 2**13
# Narrower rows fill one cache line in either type.
_WIDEST_EXACT = 16


class RowMatrix:
    """Gives any run of its rows, which the taker must leave unchanged."""

    def __init__(self, block: Callable[[slice], Any]) -> None:
        self.block = block

    def part(self, rows: slice, columns: slice) -> Tensor:
        values: Tensor = self.block(rows)[:, columns]
        return values


class Space(ABC):
    """One graph's nodes and edges. A `function` gets the same rows of each matrix.

    Attributes:
        rows: The nodes that this process works on.
        degrees: One column, with each node's sum of weights.
        starts: With `neighbours`, the CSR arrays of the whole graph's adjacency.
    """

    n_nodes: int
    n_edges: int
    device: torch.device
    rows: slice
    degrees: RowMatrix
    starts: NDArray[Any]
    neighbours: NDArray[Any]
    _stride = 1
    _is_sample = False
    _has_bfloat16 = False

    def coarse(self) -> Self:
        """The same space, which on a large graph smooths in bfloat16 and takes covariances from a sample.

        A matrix of either space serves in the other.
        """
        other = copy.copy(self)
        other._stride = max(self.n_nodes // _SAMPLED_ROWS, 1)
        # Ranks on unlike processors must exchange rows of one type.
        other._has_bfloat16 = other.is_coarse and bool(self.agreed(gathers_bfloat16(self.device)))
        return other

    def coarse_for(self, features: Matrix) -> Self:
        """`coarse`, unless the features vary mostly between the sample's runs, as a few items' may."""

        def variance(rows: NDArray[Any]) -> float:
            some = features[rows]
            squares, sums = (some * some).sum(dtype=np.float64), some.sum(0, dtype=np.float64)
            return float(squares / len(rows) - np.square(sums / len(rows)).sum())

        if not (other := self.coarse()).is_coarse:
            return other
        counted = np.r_[*other.sample()._counted(slice(0, self.n_nodes))]
        within, anywhere = (
            np.linspace(0, n - 1, _PROBE_ROWS, dtype=int) for n in (len(counted), self.n_nodes)
        )
        return self if self.agreed(2 * variance(counted[within]) < variance(anywhere)) else other

    @property
    def is_coarse(self) -> bool:
        return self._stride > 1

    def sample(self) -> Self:
        """The same space for statistics. If it is coarse, only `n_counted` rows are summed or smoothed."""
        other = copy.copy(self)
        other._is_sample = self.is_coarse
        return other

    @property
    def n_counted(self) -> int:
        return sum(run.stop - run.start for run in self._counted(slice(0, self.n_nodes)))

    @abstractmethod
    def rows_of(self, matrix: Matrix) -> RowMatrix:
        """A NumPy or SciPy matrix of all nodes, whose blocks stay of that kind."""

    @abstractmethod
    def drawn(self, draw: Callable[[int], Tensor]) -> RowMatrix:
        """Random rows that depend on their position alone. `draw(n)` gives the next n."""

    @abstractmethod
    def map(self, function: Callable[..., Any], *matrices: RowMatrix) -> RowMatrix:
        """A row-by-row function of the matrices. It may run again each time that the result is used."""

    @abstractmethod
    def keep(self, matrix: RowMatrix) -> RowMatrix:
        """The same float32 matrix, computed only once."""

    @abstractmethod
    def total(self, function: Callable[..., Tensor], *matrices: RowMatrix) -> Tensor:
        """In float64 and for all nodes, a function that is a sum over rows."""

    @abstractmethod
    def take(self, matrix: RowMatrix, wanted: NDArray[np.int64]) -> Tensor:
        """Some ascending rows of a float32 matrix, on every rank."""

    @abstractmethod
    def agreed(self, choice: int) -> int:
        """The first rank's choice in the first attempt, as another may round and so choose differently."""

    @abstractmethod
    def covariance(self, matrix: RowMatrix) -> tuple[Tensor, Tensor]:
        """The column means, and the covariance in float64."""

    @abstractmethod
    def smooth(
        self, operator: Operator, matrix: RowMatrix, steps: int = 1, teleport: float = 0.0
    ) -> RowMatrix:
        """Repeated products, of which the share `teleport` returns to `matrix` each step, as in PageRank."""

    @abstractmethod
    def for_links(self, hidden: NDArray[np.int64]) -> Space:
        """The same nodes with `damped` weights, and without the edges between the `hidden` pairs of rows.

        A matrix of either space serves in the other.
        """

    @abstractmethod
    def along(self, entries: Entries) -> Space:
        """The same nodes with other edges, such as those of one relation. They need not be symmetric.

        A matrix of either space serves in the other.
        """

    @abstractmethod
    def new_array(self, length: int, dtype: DTypeLike) -> NDArray[Any]:
        """Zeros for this process alone, which are on disk where the graph is."""

    def mean(self, matrix: RowMatrix) -> Tensor:
        return (self.total(lambda block: block.sum(0), matrix) / self.n_counted).float()

    def _counted(self, rows: slice) -> list[slice]:
        """The parts of these rows that are summed, however the graph's rows are cut."""
        if not self._is_sample:
            return [rows]
        period = self._stride * _ROWS_IN_A_RUN
        starts = range(rows.start - rows.start % period, rows.stop, period)
        runs = (slice(max(start, rows.start), min(start + _ROWS_IN_A_RUN, rows.stop)) for start in starts)
        return [run for run in runs if run.start < run.stop]

    def _panel_dtype(self, width: int) -> torch.dtype:
        """The type that rows wait in, and that smoothing reads. Their sums are float32 in any case."""
        return torch.bfloat16 if self._has_bfloat16 and width > _WIDEST_EXACT else torch.float32


class WholeSpace(Space):
    """A graph in memory: one block, and everything computed at once."""

    def __init__(self, adjacency: sparse.csr_array, device: torch.device) -> None:
        self.n_nodes, self.n_edges, self.device = adjacency.shape[0], adjacency.nnz // 2, device
        self.rows = slice(0, self.n_nodes)
        self._adjacency, self._smoother = adjacency, Smoother(adjacency, device)
        self.starts, self.neighbours = adjacency.indptr, adjacency.indices
        self.degrees = _held(self._smoother.degrees[:, None])

    def whole(self, matrix: RowMatrix) -> Tensor:
        values: Tensor = matrix.block(self.rows)
        return values

    def rows_of(self, matrix: Matrix) -> RowMatrix:
        return _held(matrix)

    def drawn(self, draw: Callable[[int], Tensor]) -> RowMatrix:
        return _held(draw(self.n_nodes).to(self.device))

    def map(self, function: Callable[..., Any], *matrices: RowMatrix) -> RowMatrix:
        return _held(function(*map(self.whole, matrices)))

    def keep(self, matrix: RowMatrix) -> RowMatrix:
        return matrix

    def total(self, function: Callable[..., Tensor], *matrices: RowMatrix) -> Tensor:
        return function(*map(self._summed, matrices)).double()

    def take(self, matrix: RowMatrix, wanted: NDArray[np.int64]) -> Tensor:
        return self.whole(matrix)[wanted]

    def agreed(self, choice: int) -> int:
        return choice

    def covariance(self, matrix: RowMatrix) -> tuple[Tensor, Tensor]:
        return covariance(self.sample()._summed(matrix))

    def smooth(
        self, operator: Operator, matrix: RowMatrix, steps: int = 1, teleport: float = 0.0
    ) -> RowMatrix:
        current = start = self.whole(matrix)
        dtype = self._panel_dtype(start.shape[1])
        for _ in range(steps):
            current = converted(self._smoother.matrix(operator) @ converted(current, dtype), start.dtype)
            if teleport:
                current.lerp_(start, teleport)
        return _held(current)

    def for_links(self, hidden: NDArray[np.int64]) -> WholeSpace:
        rest = without_pairs(self._adjacency, hidden)
        rest.data = damped(rest.data)
        return WholeSpace(rest, self.device)

    def along(self, entries: Entries) -> WholeSpace:
        return WholeSpace(sparse.csr_array(entries[::-1], (self.n_nodes,) * 2), self.device)

    def new_array(self, length: int, dtype: DTypeLike) -> NDArray[Any]:
        return np.zeros(length, dtype)

    def _summed(self, matrix: RowMatrix) -> Tensor:
        whole = self.whole(matrix)
        return torch.cat([whole[run] for run in self._counted(self.rows)]) if self._is_sample else whole


def _held(whole: Any) -> RowMatrix:
    return RowMatrix(lambda _: whole)
