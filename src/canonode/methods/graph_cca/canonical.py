"""The closed-form core: the directions of the features in which nodes agree with their neighbours."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from canonode.graph.record import Matrix
from canonode.kernels.algebra import (
    Projection,
    effective_rank,
    inverse_root,
    leading_eigenpairs,
    orthonormalised,
    unit_rows_,
)
from canonode.kernels.dense import cross_product, matmul
from canonode.kernels.smoothing import Operator
from canonode.methods.graph_cca.feature_rows import FeatureRows
from canonode.scale.space import RowMatrix, Space

RowMap: TypeAlias = Callable[[Space, RowMatrix], RowMatrix]

_POWER_ITERATIONS = 2
# In mean eigenvalues. A ridge leaves weak directions unwhitened, since they are mostly noise.
_SIGNAL_RIDGE = 3.0
_CHANCE_RIDGE = 7.0
_FAINT_CORRELATION = 0.1
# A direction that neighbours do not share may still matter, so it keeps this weight.
_LEAST_WEIGHT = 0.05
# Spreads the kinks of the lift over rows whose length is about 1.
_KINK_SPREAD = 0.7
# With more features than this the lift fades, as a linear map of them already says enough.
_FULL_LIFT_FEATURES = 16
_BASIS_SMOOTHING = 0.5


class Signal(NamedTuple):
    """What a fit found out about the features.

    Attributes:
        trust: From 0 where their correlations across edges are what chance gives, to 1 far above that.
        chance: The share of the squared correlations that chance explains.
        variety: The number of directions that they effectively fill.
        redundancy: 0 if they are unrelated to each other, as noise is, and near 1 if they overlap much.
    """

    trust: float
    chance: float
    variety: float
    redundancy: float


@dataclass(frozen=True)
class CanonicalMap:
    """A node's features ↦ a unit row of canonical coordinates, strongest first.

    Attributes:
        kinks: For few features, the random affine map whose positive parts are appended to them.
        projection: From those columns to the coordinates.
        correlations: The regularised correlations ρ between neighbours, strongest first. Only reported.
    """

    kinks: Tensor | None
    projection: Projection
    correlations: Tensor

    @classmethod
    def fit(
        cls,
        space: Space,
        matrix: RowMatrix,
        n_features: int,
        width: int,
        generator: torch.Generator,
        *,
        ridge: float,
        lift: bool,
        solve: bool,
    ) -> tuple[CanonicalMap, Signal]:
        """Find at most `width` coordinates. Without `solve` they are just the basis, for the ablation."""

        def fitted(kinks: Tensor | None) -> tuple[CanonicalMap, Signal]:
            features = space.map(lambda block: _lifted(block, kinks, space.device), matrix)
            mean = (space.total(FeatureRows.column_sums, features) / space.n_nodes).float()
            if kinks is not None:
                basis = _lift_basis(space, features, mean, n_features)
            else:
                basis = _smooth_basis(space, features, mean, width, generator)
            if kinks is None and len(mean) <= width:
                own = space.keep(space.map(lambda block: block.dense() - mean, features))
            else:
                own = _centred_in(space, features, mean, basis)
            directions, correlations, signal = _solve(space, own, ridge, generator)
            weight = matmul(basis, directions) if solve else basis
            return cls(kinks, Projection(mean, weight), correlations), signal

        plain, signal = fitted(None)
        # Where neighbours share only a faint signal, the lift would bury it in noise.
        is_faint = signal.trust > 0.5 and float(plain.correlations[0].abs()) < _FAINT_CORRELATION
        if space.agreed(lift and not is_faint):
            return fitted(_draw_kinks(n_features, width, generator))[0], signal
        return plain, signal

    @classmethod
    def principal(cls, space: Space, matrix: Matrix, width: int, generator: torch.Generator) -> CanonicalMap:
        """Just the main directions of the features, smoothed over the space's edges if it has any."""
        features = space.map(lambda block: FeatureRows(block, space.device), space.rows_of(matrix))
        mean = (space.total(FeatureRows.column_sums, features) / space.n_nodes).float()
        basis = _smooth_basis(space, features, mean, width, generator)
        return cls(None, Projection(mean, basis), torch.empty(0))

    def __call__(self, space: Space, matrix: RowMatrix) -> RowMatrix:
        return self.prepared(space.device)(space, matrix)

    def prepared(self, device: torch.device) -> RowMap:
        """The same map, with the work done that is the same for all nodes."""
        mean, weight = self.projection.mean.to(device), self.projection.weight.to(device)
        offset = mean @ weight

        def coordinates(block: Matrix) -> Tensor:
            features = _lifted(block, self.kinks, device)
            # A node without features would otherwise get minus the mean, and pass that on to its neighbours.
            return unit_rows_(features.times(weight).sub_(offset)).mul_(features.present()[:, None])

        return lambda space, matrix: space.keep(space.map(coordinates, matrix))


def _solve(
    space: Space, own: RowMatrix, ridge: float, generator: torch.Generator
) -> tuple[Tensor, Tensor, Signal]:
    """Solve S w = ρ (C + r I) w, and weigh each w by its ρ. Where ρ is chance, take the principal axes."""
    moment = space.covariance(own)[1]

    def across_edges(space: Space, rows: RowMatrix) -> Tensor:
        product = space.total(cross_product, rows, space.smooth(Operator.neighbour_sum(), rows))
        return (product + product.T) / (2 * space.n_nodes)

    # A random sign on each row keeps C and breaks all true agreement, which shows what chance gives.
    signs = space.drawn(lambda n_rows: 2 * torch.randint(2, (n_rows, 1), generator=generator).float() - 1)
    shared, sample = across_edges(space, own), space.sample()
    # A sample counts each edge twice, once or never. The factor gives its noise the variance of all rows.
    share = sample.n_counted / space.n_nodes
    by_chance = across_edges(sample, space.map(torch.mul, own, signs)) * (2 / (share * (1 + share))) ** 0.5
    correlations, signal = _measure_signal(moment, shared, by_chance, space.n_edges)
    if space.agreed(signal.trust < 0.5):
        variances, axes = leading_eigenpairs(moment)
        return (
            (axes * (variances.abs() / variances[0].clamp_min(1e-30)).sqrt()).float(),
            correlations,
            signal,
        )
    # The more of the correlations is chance, the less the weak directions are whitened.
    whitening = inverse_root(moment, ridge + _CHANCE_RIDGE * signal.chance)
    values, rotation = leading_eigenpairs(whitening.T @ shared @ whitening)
    strengths = values.abs() / values[0].abs().clamp_min(1e-12)
    return (whitening @ rotation * (strengths + _LEAST_WEIGHT)).float(), correlations, signal


def _measure_signal(moment: Tensor, shared: Tensor, by_chance: Tensor, n_edges: int) -> tuple[Tensor, Signal]:
    whitening = inverse_root(moment, _SIGNAL_RIDGE)
    found, chance, own = (whitening.T @ matrix @ whitening for matrix in (shared, by_chance, moment))
    correlations = torch.linalg.eigvalsh(found)
    # Fourth powers heed the strongest directions. With few columns one draw of signs may show too little,
    # so three standard errors of a correlation are added.
    doubt = (chance @ chance).square().sum() + (own @ own).square().sum() * (9 / max(n_edges, 1)) ** 2
    variety = effective_rank(moment)
    return correlations[correlations.abs().argsort(descending=True, stable=True)].float(), Signal(
        trust=max(1 - 2 * float(doubt / correlations.pow(4).sum().clamp_min(1e-60)) ** 2, 0.0),
        chance=min(float(chance.square().sum() / found.square().sum().clamp_min(1e-30)), 1.0),
        variety=variety,
        redundancy=1 - variety / len(moment),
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
        basis = orthonormalised(space.total(FeatureRows.transposed_times, features, centred)).float()
    return basis


def _centred_in(space: Space, features: RowMatrix, mean: Tensor, basis: Tensor) -> RowMatrix:
    offset = mean @ basis
    return space.keep(space.map(lambda block: block.times(basis).sub_(offset), features))


def _draw_kinks(n_features: int, width: int, generator: torch.Generator) -> Tensor:
    """The weights of a random ReLU layer, with its biases as a last row."""
    kinks = torch.randn(n_features + 1, width - n_features, generator=generator, dtype=torch.float32)
    kinks[-1] *= _KINK_SPREAD
    return kinks


def _lifted(matrix: Matrix, kinks: Tensor | None, device: torch.device) -> FeatureRows:
    if kinks is None:
        return FeatureRows(matrix, device)
    plain = torch.tensor(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())
    return FeatureRows(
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
