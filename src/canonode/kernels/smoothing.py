"""Averaging over the neighbours of an undirected graph, without gradients."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from canonode.kernels.sparse import Csr

# Keeps a hub's sum of weights finite.
_HEAVIEST_EDGE = 1e25


def typical_weight(adjacency: sparse.csr_array) -> float:
    return float(np.median(adjacency.data)) if adjacency.nnz else 1.0


def in_units(adjacency: sparse.csr_array, unit: float) -> sparse.csr_array:
    """Weights as multiples of `unit`. Self-loops weigh 1, so the unit that a user chose must not matter."""
    weights = np.minimum(adjacency.data / np.float64(unit), _HEAVIEST_EDGE).astype(np.float32)
    return sparse.csr_array((weights, adjacency.indices, adjacency.indptr), shape=adjacency.shape)


class Smoother:
    """The operators that one weighted adjacency matrix gives."""

    def __init__(self, adjacency: sparse.csr_array, device: torch.device) -> None:
        loops = sparse.eye_array(adjacency.shape[0], dtype=np.float32, format="csr")
        self._plain = Csr.from_scipy(adjacency, device, torch.float32)
        self._looped = Csr.from_scipy(adjacency + loops, device, torch.float32)
        self.degrees = self._plain.row_sums()

    def neighbour_mean(self) -> Csr:
        """Δ⁻¹ A, which gives a node without edges zeros."""
        return self._plain.scaled(self.degrees.clamp_min(1e-30).reciprocal(), torch.ones_like(self.degrees))

    def neighbour_sum(self) -> Csr:
        """Δ^-1/2 A Δ^-1/2."""
        return _symmetric(self._plain, self.degrees.clamp_min(1e-30))

    def with_loops(self, extra_degree: float = 0.0) -> Csr:
        """The same with self-loops. Extra degree stops small dangling pieces from dominating."""
        return _symmetric(self._looped, self.degrees + (1 + extra_degree))

    def log_degrees(self) -> Tensor:
        """Two columns: the log of each node's degree, and the mean of that over its neighbours."""
        own = self.degrees.log1p()[:, None]
        return torch.cat([own, self.neighbour_mean() @ own], 1)


def diffuse(operator: Csr, start: Tensor, steps: int, teleport: float = 0.0) -> Tensor:
    """Repeated products. With `teleport`, that share returns to `start` each step: personalised PageRank."""
    current = start
    for _ in range(steps):
        current = operator @ current
        if teleport:
            current.lerp_(start, teleport)
    return current


def _symmetric(matrix: Csr, degrees: Tensor) -> Csr:
    scale = degrees.rsqrt()
    return matrix.scaled(scale, scale)
