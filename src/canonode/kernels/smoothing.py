"""Averaging over the neighbours of an undirected graph, without gradients."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from canonode.kernels.sparse import Csr

# Keeps a hub's sum of weights finite.
_HEAVIEST_EDGE = 1e25


def typical_weight(adjacency: sparse.csr_array) -> float:
    return float(np.median(adjacency.data)) if adjacency.nnz else 1.0


def in_units(adjacency: sparse.csr_array, unit: float) -> sparse.csr_array:
    weights = weights_in_units(adjacency.data, unit)
    return sparse.csr_array((weights, adjacency.indices, adjacency.indptr), shape=adjacency.shape)


def weights_in_units(weights: NDArray[np.float32], unit: float) -> NDArray[np.float32]:
    """Weights as multiples of `unit`. Self-loops weigh 1, so the unit that a user chose must not matter."""
    return np.minimum(weights / np.float64(unit), _HEAVIEST_EDGE).astype(np.float32)


def damped(weights: NDArray[np.float32]) -> NDArray[np.float32]:
    """For weights in units: a thousand plays of a song are more evidence than one, but not a thousandfold."""
    return np.asarray(np.log1p(weights, dtype=np.float64) / np.log(2), np.float32)


@dataclass(frozen=True)
class Operator:
    """The adjacency matrix, with or without self-loops, scaled by degrees.

    A symmetric one divides both rows and columns by this `power` of the degrees, and multiplies by `gain`.
    """

    loops: bool
    is_symmetric: bool
    extra_degree: float = 0.0
    power: float = 0.5
    gain: float = 1.0

    @classmethod
    def neighbour_mean(cls) -> Operator:
        """Δ⁻¹ A, which gives a node without edges zeros."""
        return cls(loops=False, is_symmetric=False)

    @classmethod
    def neighbour_sum(cls) -> Operator:
        """Δ^-1/2 A Δ^-1/2."""
        return cls(loops=False, is_symmetric=True)

    @classmethod
    def with_loops(cls, extra_degree: float = 0.0) -> Operator:
        """The same with self-loops. Extra degree stops small dangling pieces from dominating."""
        return cls(loops=True, is_symmetric=True, extra_degree=extra_degree)

    def scales(self, degrees: Tensor) -> tuple[Tensor, Tensor]:
        """The factors of the rows, and of the columns."""
        counted = (degrees + (self.loops + self.extra_degree)).clamp_min_(1e-30)
        if self.is_symmetric:
            return counted.pow_(-self.power) * self.gain, counted
        return counted.reciprocal_(), torch.ones_like(degrees)


class Smoother:
    """The operators that one weighted adjacency matrix gives."""

    def __init__(self, adjacency: sparse.csr_array, device: torch.device) -> None:
        self._adjacency, self._plain = adjacency, Csr.from_scipy(adjacency, device, torch.float32)
        self._matrices: dict[Operator, Csr] = {}
        self.degrees = self._plain.row_sums()

    @cached_property
    def _looped(self) -> Csr:
        loops = sparse.eye_array(self._adjacency.shape[0], dtype=np.float32, format="csr")
        return Csr.from_scipy(self._adjacency + loops, self.degrees.device, torch.float32)

    def matrix(self, operator: Operator) -> Csr:
        if operator not in self._matrices:
            unscaled = self._looped if operator.loops else self._plain
            self._matrices[operator] = unscaled.scaled(*operator.scales(self.degrees))
        return self._matrices[operator]
