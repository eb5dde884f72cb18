"""The closed-form core: the directions of the features in which nodes agree with their neighbours."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from canonode.graph import Matrix
from canonode.kernels.algebra import (
    Projection,
    covariance,
    inverse_root,
    leading_eigenpairs,
    orthonormalised,
    unit_rows_,
)
from canonode.kernels.dense import cross_product, matmul
from canonode.kernels.memory import as_tensor
from canonode.kernels.smoothing import Smoother
from canonode.kernels.sparse import Csr

_POWER_ITERATIONS = 2
# In mean eigenvalues. It leaves weak directions unwhitened, since they are mostly noise.
_RIDGE = 3.0
# A direction that neighbours do not share may still matter, so it keeps this weight.
_LEAST_WEIGHT = 0.05
# Spreads the kinks of the lift over rows whose length is about 1.
_KINK_SPREAD = 0.7
# With more features than this the lift fades, as a linear map of them already says enough.
_FULL_LIFT_FEATURES = 16
_BASIS_SMOOTHING = 0.75


class _Features:
    """Products with a dense or sparse feature matrix."""

    def __init__(self, matrix: Matrix, device: torch.device) -> None:
        self.width = matrix.shape[1]
        self._matrix, self._device = matrix, device
        self._rows: Csr | Tensor
        if isinstance(matrix, np.ndarray):
            self._rows = as_tensor(matrix, device)
        else:
            self._rows = Csr.from_scipy(matrix, device, torch.float32)

    def times(self, weight: Tensor) -> Tensor:
        return self._rows @ weight if isinstance(self._rows, Csr) else matmul(self._rows, weight)

    @cached_property
    def _columns(self) -> Csr:
        return Csr.from_scipy(self._matrix.T, self._device, torch.float32)

    def transposed_times(self, values: Tensor) -> Tensor:
        if isinstance(self._rows, Csr):
            return self._columns @ values
        return cross_product(self._rows, values)

    def present(self) -> Tensor:
        """Which rows have any feature at all."""
        return self._rows.starts.diff() > 0 if isinstance(self._rows, Csr) else self._rows.any(1)


@dataclass(frozen=True)
class CanonicalMap:
    """A node's features ↦ a unit row of canonical coordinates, strongest first.

    Attributes:
        kinks: For few features, the random affine map whose positive parts are appended to them.
        projection: From those columns to the coordinates.
        correlations: The regularised correlation ρ of each coordinate between neighbours.
        trust: From 0 where the best ρ is what chance gives, to 1 where it is far above that.
    """

    kinks: Tensor | None
    projection: Projection
    correlations: Tensor
    trust: float

    @classmethod
    def fit(
        cls,
        matrix: Matrix,
        smoother: Smoother,
        width: int,
        generator: torch.Generator,
        *,
        lift: bool,
        solve: bool,
    ) -> CanonicalMap:
        """Find at most `width` coordinates. Without `solve` they are just the basis, for the ablation."""
        device = smoother.degrees.device
        kinks = _draw_kinks(matrix.shape[1], width, generator) if lift else None
        features = _lifted(matrix, kinks, device)
        if kinks is not None:
            basis = _lift_basis(features, matrix.shape[1], device)
        elif features.width <= width:
            basis = torch.eye(features.width, dtype=torch.float32, device=device)
        else:
            basis = _smooth_basis(features, smoother, width, generator)
        own = _centred_(features.times(basis))
        directions, correlations, trust = _solve(own, smoother.neighbour_sum(), generator)
        weight = matmul(basis, directions) if solve else basis
        share = torch.full((len(own), 1), 1 / len(own), dtype=torch.float32, device=device)
        return cls(kinks, Projection(features.transposed_times(share)[:, 0], weight), correlations, trust)

    def __call__(self, matrix: Matrix, device: torch.device) -> Tensor:
        features = _lifted(matrix, self.kinks, device)
        mean, weight = self.projection.mean.to(device), self.projection.weight.to(device)
        coordinates = unit_rows_(features.times(weight).sub_(mean @ weight))
        # A node without features would otherwise get minus the mean, and pass that on to its neighbours.
        return coordinates.mul_(features.present()[:, None])


def _solve(own: Tensor, neighbour_sum: Csr, generator: torch.Generator) -> tuple[Tensor, Tensor, float]:
    """Solve S w = ρ (C + r I) w, and weigh each w by its ρ as far as ρ can be trusted."""
    moment = covariance(own)[1]

    def across_edges(rows: Tensor) -> Tensor:
        product = cross_product(rows, neighbour_sum @ rows).double() / len(rows)
        return (product + product.T) / 2

    def eigenpairs(shared: Tensor, ridge: float) -> tuple[Tensor, Tensor]:
        whitening = inverse_root(moment, ridge)
        values, rotation = leading_eigenpairs(whitening.T @ shared @ whitening)
        return values, whitening @ rotation

    shared = across_edges(own)
    correlations = eigenpairs(shared, _RIDGE)[0]
    # A random sign on each row keeps C and breaks all true agreement, which shows what chance gives.
    signs = 2 * torch.randint(2, (len(own), 1), generator=generator).to(own) - 1
    chance = eigenpairs(across_edges(own * signs), _RIDGE)[0][0]
    best = correlations[0].abs().clamp_min(1e-12)
    # As the best correlation nears chance, fade back to the features as they are.
    trust = max(1 - float(chance / best) ** 4, 1e-3)
    values, directions = eigenpairs(shared, _RIDGE / trust)
    strengths = values.abs() / values[0].abs().clamp_min(1e-12)
    return (
        (directions * (trust * (strengths + _LEAST_WEIGHT) + 1 - trust)).float(),
        correlations.float(),
        trust,
    )


def _smooth_basis(features: _Features, smoother: Smoother, width: int, generator: torch.Generator) -> Tensor:
    """The main directions of the lightly smoothed features, by randomised power iteration."""
    operator = smoother.with_loops()
    basis = torch.randn(features.width, width, generator=generator, dtype=torch.float32).to(
        operator.values.device
    )
    for _ in range(_POWER_ITERATIONS):
        values = _centred_(features.times(basis))
        for _ in range(2):
            values.lerp_(operator @ values, _BASIS_SMOOTHING)
        basis = orthonormalised(features.transposed_times(_centred_(values)))
    return basis


def _draw_kinks(n_features: int, width: int, generator: torch.Generator) -> Tensor:
    """The weights of a random ReLU layer, with its biases as a last row."""
    kinks = torch.randn(n_features + 1, width - n_features, generator=generator, dtype=torch.float32)
    kinks[-1] *= _KINK_SPREAD
    return kinks


def _lifted(matrix: Matrix, kinks: Tensor | None, device: torch.device) -> _Features:
    if kinks is None:
        return _Features(matrix, device)
    plain = torch.tensor(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())
    return _Features(torch.cat([plain, matmul(plain, kinks[:-1]).add_(kinks[-1]).relu_()], 1).numpy(), device)


def _lift_basis(features: _Features, n_plain: int, device: torch.device) -> Tensor:
    """The plain columns, and with like variance the part of the lift that they do not already explain."""
    basis = torch.eye(features.width, dtype=torch.float32, device=device)
    moment = covariance(_centred_(features.times(basis)))[1]
    plain, mixed, lifted = moment[:n_plain, :n_plain], moment[:n_plain, n_plain:], moment[n_plain:, n_plain:]
    root = inverse_root(plain, 1e-3)
    explained = root.T @ mixed
    # The floor keeps rounding error from being blown up where the lift adds nothing, as on one-hot columns.
    unexplained = (lifted.trace() - explained.square().sum()).clamp_min(1e-2 * lifted.trace() + 1e-12)
    basis[:n_plain, n_plain:] = -root @ explained
    basis[:, n_plain:] *= (min(_FULL_LIFT_FEATURES / n_plain, 1) * plain.trace() / unexplained).sqrt().float()
    return basis


def _centred_(values: Tensor) -> Tensor:
    return values.sub_(values.mean(0))
