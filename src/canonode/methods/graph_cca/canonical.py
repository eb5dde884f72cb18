"""The closed-form core: the directions of the features in which nodes agree with their neighbours."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from canonode.graph.record import Matrix
from canonode.kernels.algebra import (
    Projection,
    inverse_root,
    leading_eigenpairs,
    orthonormalised,
    unit_rows_,
)
from canonode.kernels.dense import cross_product, matmul
from canonode.kernels.memory import as_tensor
from canonode.kernels.smoothing import Operator
from canonode.kernels.sparse import Csr
from canonode.scale.space import RowMatrix, Space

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


class _FeatureRows:
    """Products with a dense or sparse feature matrix."""

    def __init__(self, matrix: Matrix, device: torch.device) -> None:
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

    def column_sums(self) -> Tensor:
        return self.transposed_times(torch.ones(self._matrix.shape[0], 1, device=self._device).float())[:, 0]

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
        space: Space,
        matrix: RowMatrix,
        n_features: int,
        width: int,
        generator: torch.Generator,
        *,
        lift: bool,
        solve: bool,
    ) -> CanonicalMap:
        """Find at most `width` coordinates. Without `solve` they are just the basis, for the ablation."""
        kinks = _draw_kinks(n_features, width, generator) if lift else None
        features = space.map(lambda block: _lifted(block, kinks, space.device), matrix)
        mean = (space.total(_FeatureRows.column_sums, features) / space.n_nodes).float()
        if kinks is not None:
            basis = _lift_basis(space, features, mean, n_features)
        else:
            basis = _smooth_basis(space, features, mean, width, generator)
        directions, correlations, trust = _solve(space, _centred_in(space, features, mean, basis), generator)
        return cls(
            kinks, Projection(mean, matmul(basis, directions) if solve else basis), correlations, trust
        )

    @classmethod
    def principal(cls, space: Space, matrix: Matrix, width: int, generator: torch.Generator) -> CanonicalMap:
        """Just the main directions of the features, smoothed over the space's edges if it has any."""
        features = space.map(lambda block: _FeatureRows(block, space.device), space.rows_of(matrix))
        mean = (space.total(_FeatureRows.column_sums, features) / space.n_nodes).float()
        basis = _smooth_basis(space, features, mean, width, generator)
        return cls(None, Projection(mean, basis), torch.empty(0), 1.0)

    def __call__(self, space: Space, matrix: RowMatrix) -> RowMatrix:
        mean, weight = self.projection.mean.to(space.device), self.projection.weight.to(space.device)
        offset = mean @ weight

        def coordinates(block: Matrix) -> Tensor:
            features = _lifted(block, self.kinks, space.device)
            # A node without features would otherwise get minus the mean, and pass that on to its neighbours.
            return unit_rows_(features.times(weight).sub_(offset)).mul_(features.present()[:, None])

        return space.keep(space.map(coordinates, matrix))


def _solve(space: Space, own: RowMatrix, generator: torch.Generator) -> tuple[Tensor, Tensor, float]:
    """Solve S w = ρ (C + r I) w, and weigh each w by its ρ as far as ρ can be trusted."""
    moment = space.covariance(own)[1]

    def across_edges(rows: RowMatrix) -> Tensor:
        product = space.total(cross_product, rows, space.smooth(Operator.neighbour_sum(), rows))
        return (product + product.T) / (2 * space.n_nodes)

    def eigenpairs(shared: Tensor, ridge: float) -> tuple[Tensor, Tensor]:
        whitening = inverse_root(moment, ridge)
        values, rotation = leading_eigenpairs(whitening.T @ shared @ whitening)
        return values, whitening @ rotation

    shared = across_edges(own)
    correlations = eigenpairs(shared, _RIDGE)[0]
    # A random sign on each row keeps C and breaks all true agreement, which shows what chance gives.
    signs = space.drawn(lambda n_rows: 2 * torch.randint(2, (n_rows, 1), generator=generator).float() - 1)
    chance = eigenpairs(across_edges(space.map(torch.mul, own, signs)), _RIDGE)[0][0]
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


def _smooth_basis(
    space: Space, features: RowMatrix, mean: Tensor, width: int, generator: torch.Generator
) -> Tensor:
    """The main directions of the lightly smoothed features, by randomised power iteration."""
    if len(mean) <= width:
        return torch.eye(len(mean), dtype=torch.float32, device=space.device)
    basis = torch.randn(len(mean), width, generator=generator, dtype=torch.float32).to(space.device)
    for _ in range(_POWER_ITERATIONS):
        values = _centred_in(space, features, mean, basis)
        for _ in range(2):
            values = space.smooth(Operator.with_loops(), values, teleport=1 - _BASIS_SMOOTHING)
        centred = space.map(space.mean(values).neg_().add, values)
        basis = orthonormalised(space.total(_FeatureRows.transposed_times, features, centred)).float()
    return basis


def _centred_in(space: Space, features: RowMatrix, mean: Tensor, basis: Tensor) -> RowMatrix:
    offset = mean @ basis
    return space.keep(space.map(lambda block: block.times(basis).sub_(offset), features))


def _draw_kinks(n_features: int, width: int, generator: torch.Generator) -> Tensor:
    """The weights of a random ReLU layer, with its biases as a last row."""
    kinks = torch.randn(n_features + 1, width - n_features, generator=generator, dtype=torch.float32)
    kinks[-1] *= _KINK_SPREAD
    return kinks


def _lifted(matrix: Matrix, kinks: Tensor | None, device: torch.device) -> _FeatureRows:
    if kinks is None:
        return _FeatureRows(matrix, device)
    plain = torch.tensor(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())
    return _FeatureRows(
        torch.cat([plain, matmul(plain, kinks[:-1]).add_(kinks[-1]).relu_()], 1).numpy(), device
    )


def _lift_basis(space: Space, features: RowMatrix, mean: Tensor, n_plain: int) -> Tensor:
    """The plain columns, and with like variance the part of the lift that they do not already explain."""
    basis = torch.eye(len(mean), dtype=torch.float32, device=space.device)
    moment = space.covariance(space.map(lambda block: block.times(basis), features))[1]
    plain, mixed, lifted = moment[:n_plain, :n_plain], moment[:n_plain, n_plain:], moment[n_plain:, n_plain:]
    root = inverse_root(plain, 1e-3)
    explained = root.T @ mixed
    # The floor keeps rounding error from being blown up where the lift adds nothing, as on one-hot columns.
    unexplained = (lifted.trace() - explained.square().sum()).clamp_min(1e-2 * lifted.trace() + 1e-12)
    basis[:n_plain, n_plain:] = -root @ explained
    basis[:, n_plain:] *= (min(_FULL_LIFT_FEATURES / n_plain, 1) * plain.trace() / unexplained).sqrt().float()
    return basis
