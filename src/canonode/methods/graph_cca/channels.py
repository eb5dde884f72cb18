"""What the closed form puts side by side: a node's own coordinates, and its surroundings at three ranges."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch import Tensor

from canonode.kernels.algebra import Projection, row_lengths, unit_rows, unit_rows_
from canonode.kernels.memory import new_matrix
from canonode.kernels.smoothing import Operator
from canonode.scale.space import RowMatrix, Space

_STEPS = 8
# The neighbour and community channels use only the strongest coordinates.
_NARROW = 96
_COMMUNITY_STEPS = 4
_COMMUNITY_RIDGE = 0.1
_HALF_SUPPORT_DEGREE = 10


@dataclass(frozen=True)
class Mix:
    """How far to smooth and what each channel weighs, as read from one graph."""

    agreement: float
    teleport: float
    steps: int
    extra_degree: float
    weights: dict[str, float]

    @classmethod
    def read(cls, space: Space, coordinates: RowMatrix, trust: float, without: Collection[str]) -> Mix:
        def sum_and_count(own: Tensor, neighbours: Tensor) -> Tensor:
            cosines = (own * neighbours).sum(1)
            return torch.stack([cosines.sum().double(), (cosines != 0).sum().double()])

        neighbours = space.smooth(Operator.neighbour_mean(), coordinates)
        total, count = space.total(sum_and_count, coordinates, neighbours).tolist()
        agreement, mean_degree = total / max(count, 1), 2 * space.n_edges / space.n_nodes
        # The mean cosine across an edge is the share of a row that neighbours can supply. The less that
        # is, the more the features and the edges each say something that the other does not.
        distinct = max(1 - abs(agreement), 0.4)
        # Three channels rest on the edges near a node, and are mostly noise where those are few.
        support = mean_degree / (mean_degree + _HALF_SUPPORT_DEGREE)
        if "adaptation" in without:
            trust, distinct, support = 1.0, 0.5, 0.5
        # Where no direction agrees beyond chance, smoothing only blurs the features.
        blend = max(trust, 0.5)
        weights = {
            "own": 0.5 / blend,
            "neighbours": 0.6 * support,
            "diffusion": blend,
            "community": 2 * distinct * support**2,
            "degree": 0.2 * support,
        }
        kept = {name: weight for name, weight in weights.items() if name not in without}
        return cls(agreement, 0.25 * distinct, _STEPS, float(space.mean(space.degrees)), kept)


@dataclass(frozen=True)
class Channels:
    """The fitted channels. Model files store these fields, so a changed formula needs a new field."""

    mix: Mix
    community_scales: Tensor
    community: Projection
    degree: Projection

    @classmethod
    def fit(cls, space: Space, coordinates: RowMatrix, mix: Mix) -> tuple[Channels, RowMatrix]:
        variances = _variances(
            space.covariance(_first_columns(space, coordinates, _NARROW))[1], space
        ).float()
        scales = (variances + 1e-2 * variances.mean() + 1e-12).rsqrt()
        far, degrees = _far_smoothed(space, coordinates, scales, mix), _log_degrees(space)
        mean, moment = space.covariance(degrees)
        spread = max(float(_variances(moment, space)[0].clamp_min(0).sqrt()), 0.1)
        degree = Projection(mean, torch.eye(2, dtype=mean.dtype, device=mean.device) / spread)
        channels = cls(mix, scales, Projection.whitening(*space.covariance(far), _COMMUNITY_RIDGE), degree)
        return channels, channels._joined(space, coordinates, far, degrees)

    def __call__(self, space: Space, coordinates: RowMatrix) -> RowMatrix:
        far = _far_smoothed(space, coordinates, self.community_scales.to(space.device), self.mix)
        return self._joined(space, coordinates, far, _log_degrees(space))

    def _joined(self, space: Space, coordinates: RowMatrix, far: RowMatrix, degrees: RowMatrix) -> RowMatrix:
        diffusion = space.smooth(Operator.with_loops(), coordinates, self.mix.steps, self.mix.teleport)
        narrow = _first_columns(space, coordinates, len(self.community_scales))
        neighbours = space.smooth(Operator.neighbour_sum(), narrow)
        return space.map(self._join, coordinates, neighbours, diffusion, far, degrees)

    def _join(
        self, own: Tensor, neighbours: Tensor, diffusion: Tensor, far: Tensor, degrees: Tensor
    ) -> Tensor:
        parts = {
            "own": own,
            "neighbours": neighbours,
            "diffusion": diffusion,
            "community": self.community(far),
            "degree": self.degree(degrees),
        }
        names = [name for name in parts if name in self.mix.weights]
        widths = [parts[name].shape[1] for name in names]
        joined = new_matrix(len(own), sum(widths), own)
        for name, columns in zip(names, joined.split(widths, 1), strict=True):
            length = 1 if name in ("own", "degree") else row_lengths(parts[name])
            torch.mul(parts[name], self.mix.weights[name] / length, out=columns)
        return joined


def joined_width(n_coordinates: int) -> int:
    return 2 * n_coordinates + 2 * min(n_coordinates, _NARROW) + 2


def _far_smoothed(space: Space, coordinates: RowMatrix, scales: Tensor, mix: Mix) -> RowMatrix:
    """Evenly weighted coordinates, smoothed until the graph's communities are most of what is left."""
    even = space.map(lambda block: unit_rows_(block[:, : len(scales)] * scales), coordinates)
    return space.map(unit_rows, space.smooth(Operator.with_loops(mix.extra_degree), even, _COMMUNITY_STEPS))


def _log_degrees(space: Space) -> RowMatrix:
    """Two columns: the log of each node's degree, and the mean of that over its neighbours."""
    own = space.map(torch.log1p, space.degrees)
    return space.map(lambda *both: torch.cat(both, 1), own, space.smooth(Operator.neighbour_mean(), own))


def _first_columns(space: Space, matrix: RowMatrix, count: int) -> RowMatrix:
    return space.map(lambda block: block[:, :count], matrix)


def _variances(moment: Tensor, space: Space) -> Tensor:
    return moment.diagonal() * space.n_nodes / (space.n_nodes - 1)
