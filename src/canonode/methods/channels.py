"""What the closed form puts side by side: a node's own coordinates, and its surroundings at three ranges."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch import Tensor

from canonode.kernels.algebra import Projection, unit_rows_
from canonode.kernels.memory import new_matrix
from canonode.kernels.smoothing import Smoother, diffuse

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
    def read(
        cls,
        coordinates: Tensor,
        trust: float,
        smoother: Smoother,
        mean_degree: float,
        without: Collection[str],
    ) -> Mix:
        cosines = (coordinates * (smoother.neighbour_mean() @ coordinates)).sum(1)
        agreement = float(cosines.sum() / (cosines != 0).sum().clamp_min(1))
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
        return cls(agreement, 0.25 * distinct, _STEPS, float(smoother.degrees.mean()), kept)


@dataclass(frozen=True)
class Channels:
    """The fitted channels. Model files store these fields, so a changed formula needs a new field."""

    mix: Mix
    community_scales: Tensor
    community: Projection
    degree: Projection

    @classmethod
    def fit(cls, coordinates: Tensor, smoother: Smoother, mix: Mix) -> tuple[Channels, Tensor]:
        variances = coordinates[:, :_NARROW].var(0)
        scales = (variances + 1e-2 * variances.mean() + 1e-12).rsqrt()
        far = _far_smoothed(coordinates, scales, smoother, mix)
        degrees = smoother.log_degrees()
        spread = degrees[:, 0].std().clamp_min(0.1)
        degree = Projection(
            degrees.mean(0), torch.eye(2, dtype=degrees.dtype, device=degrees.device) / spread
        )
        channels = cls(mix, scales, Projection.whitening(far, _COMMUNITY_RIDGE), degree)
        return channels, channels._join(coordinates, far, smoother)

    def __call__(self, coordinates: Tensor, smoother: Smoother) -> Tensor:
        return self._join(
            coordinates, _far_smoothed(coordinates, self.community_scales, smoother, self.mix), smoother
        )

    def _join(self, coordinates: Tensor, far: Tensor, smoother: Smoother) -> Tensor:
        mix = self.mix
        parts = {
            "own": coordinates,
            "neighbours": unit_rows_(smoother.neighbour_sum() @ coordinates[:, : len(self.community_scales)]),
            "diffusion": unit_rows_(diffuse(smoother.with_loops(), coordinates, mix.steps, mix.teleport)),
            "community": unit_rows_(self.community(far)),
            "degree": self.degree(smoother.log_degrees()),
        }
        names = [name for name in parts if name in mix.weights]
        widths = [parts[name].shape[1] for name in names]
        joined = new_matrix(len(coordinates), sum(widths), coordinates)
        for name, columns in zip(names, joined.split(widths, 1), strict=True):
            torch.mul(parts[name], mix.weights[name], out=columns)
        return joined


def _far_smoothed(coordinates: Tensor, scales: Tensor, smoother: Smoother, mix: Mix) -> Tensor:
    """Evenly weighted coordinates, smoothed until the graph's communities are most of what is left."""
    even = unit_rows_(coordinates[:, : len(scales)] * scales.to(coordinates.device))
    return unit_rows_(diffuse(smoother.with_loops(mix.extra_degree), even, _COMMUNITY_STEPS))
