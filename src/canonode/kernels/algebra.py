"""Small decompositions of moment matrices, and the row-wise steps between them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from canonode.kernels.dense import GramSum, matmul
from canonode.kernels.memory import new_like, row_blocks

Floats: TypeAlias = NDArray[np.float64]

# Rows are of order 1, so anything shorter than this is rounding error and has no direction.
_SHORTEST_ROW = 1e-6


def unit_rows_(matrix: Tensor) -> Tensor:
    return matrix.div_(row_lengths(matrix))


def unit_rows(matrix: Tensor) -> Tensor:
    return torch.div(matrix, row_lengths(matrix), out=new_like(matrix))


def row_lengths(matrix: Tensor) -> Tensor:
    """A column that is safe to divide by."""
    lengths: Tensor = torch.linalg.vector_norm(matrix, dim=1, keepdim=True)
    return lengths.clamp_min_(_SHORTEST_ROW)


def covariance(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """The column means, and the covariance in float64."""
    mean = matrix.mean(0)
    total = GramSum(matrix.shape[1], matrix)
    for rows in row_blocks(matrix):
        total.add(matrix[rows] - mean)
    return mean, total.result().double() / len(matrix)


def effective_rank(moment: Tensor) -> float:
    """How many directions of equal variance would be as spread out as this covariance. At least 1."""
    return max(float(moment.trace() ** 2 / moment.square().sum().clamp_min(1e-60)), 1.0)


def inverse_root(moment: Tensor, ridge: float) -> Tensor:
    """R with Rᵀ (moment + ridge · its mean eigenvalue · I) R = I. Cholesky is the cheapest way to one."""
    identity = torch.eye(len(moment), dtype=moment.dtype, device=moment.device)
    shift = ridge * moment.diagonal().mean() + _SHORTEST_ROW**2
    factor = torch.linalg.cholesky(moment + shift * identity, upper=True)
    root: Tensor = torch.linalg.solve_triangular(factor, identity, upper=True)
    return root


def orthonormalised(columns: Tensor) -> Tensor:
    wide = columns.double()
    wide /= wide.norm().clamp_min(1e-30)
    return (wide @ inverse_root(wide.T @ wide, 1e-10)).to(columns.dtype)


def eigenpairs(symmetric: Tensor) -> tuple[Tensor, Tensor]:
    """By rising eigenvalue."""
    # MKL can fail to converge on many eigenvalues that are nearly zero, unless they are moved away from it.
    shift = 1e-12 * symmetric.norm()
    values, vectors = torch.linalg.eigh(symmetric + torch.diag(shift.expand(len(symmetric))))
    return values - shift, vectors


def leading_eigenpairs(symmetric: Tensor) -> tuple[Tensor, Tensor]:
    """All eigenpairs by falling magnitude, each vector signed so that its largest entry is positive."""
    values, vectors = eigenpairs(symmetric)
    order = values.abs().argsort(descending=True, stable=True)
    vectors = vectors[:, order]
    return values[order], vectors * vectors.gather(0, vectors.abs().argmax(0, keepdim=True)).sign()


@dataclass(frozen=True)
class Projection:
    """x ↦ (x − mean) @ weight."""

    mean: Tensor
    weight: Tensor

    @classmethod
    def whitening(cls, mean: Tensor, moment: Tensor, ridge: float) -> Projection:
        """Evens out the variance of all directions, except those weaker than `ridge` times the average."""
        return cls(mean, inverse_root(moment, ridge).to(mean.dtype))

    @classmethod
    def principal(cls, mean: Tensor, moment: Tensor, width: int) -> Projection:
        """The `width` directions of most variance, followed by zeros if there are fewer."""
        directions = leading_eigenpairs(moment)[1][:, :width].to(mean.dtype)
        return cls(mean, torch.nn.functional.pad(directions, (0, width - directions.shape[1])))

    def __call__(self, matrix: Tensor) -> Tensor:
        return self.prepared(matrix.device)(matrix)

    def prepared(self, device: torch.device) -> Callable[[Tensor], Tensor]:
        """The same map, with the work done that is the same for all rows."""
        weight = self.weight.to(device)
        offset = self.mean.to(device) @ weight
        return lambda matrix: matmul(matrix, weight).sub_(offset)
