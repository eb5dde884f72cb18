"""How far to smooth and what each channel weighs, as read from one graph."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from canonode.kernels.algebra import effective_rank, inverse_root, unit_rows
from canonode.kernels.dense import cross_product
from canonode.kernels.smoothing import Operator
from canonode.methods.graph_cca.canonical import Signal
from canonode.scale.space import RowMatrix, Space

NARROW = 96
DIFFUSION_WIDTH = 160
_STEPS = 8
# Where neighbours agree this much, as positions do, a node's own row adds nothing to its diffusion.
_SMOOTH_ALREADY = 0.9
_DETAIL_WIDTH = 32
_HALF_SUPPORT_DEGREE = 10
# A channel lighter than this changes nothing, so it is not computed.
_LIGHTEST = 0.1
# The steps that settle the community channel, times the mean degree: a dense graph mixes sooner.
_SETTLING = 64


@dataclass(frozen=True)
class Mix:
    """Model files store these fields. The defaults are those of format 1.

    Attributes:
        extra_degree: The mean degree.
        trust: See `Signal`.
        weakness: Near 1 if neighbours share less than one direction of the features, and near 0 if more.
        settling: The plain steps that end the community channel if the features are weak, and else 0.
    """

    agreement: float
    teleport: float
    steps: int
    extra_degree: float
    weights: dict[str, float]
    diffusion_width: int | None = None
    trust: float = 1.0
    weakness: float = 0.0
    settling: int = 0


def read_mix(space: Space, coordinates: RowMatrix, signal: Signal, without: Collection[str]) -> Mix:
    trust, chance, variety, redundancy = signal
    agreement = _agreement(space, space.map(lambda block: block[:, :DIFFUSION_WIDTH], coordinates))
    mean_degree = 2 * space.n_edges / space.n_nodes
    rank = effective_rank(space.covariance(space.map(lambda block: block[:, :NARROW], coordinates))[1])
    weakness = 1 / (1 + ((trust * agreement) ** 2 * rank) ** 2)
    # The mean cosine across an edge is the share of a row that neighbours can supply. The less that
    # is, the more the features and the edges each say something that the other does not.
    distinct = max(1 - abs(agreement), 0.4)
    # Channels that rest on the edges near a node are mostly noise where those are few.
    support = mean_degree / (mean_degree + _HALF_SUPPORT_DEGREE)
    # Many features that go together mean something even if no edge follows them. Noise has no such pattern.
    richness = min(variety * redundancy**2 / 45, 1)
    roles = 5 * support**2 * trust * max(chance, 0.6 / rank)
    weights = {
        "own": 0.56 * min(variety / 50, 1) ** 0.5 + 3 * (1 - trust) * richness**2,
        "neighbours": 0.6 * support * trust * (1 - chance) * (1 + 2 * weakness),
        "diffusion": 1.1 * trust,
        "community": max(2 * distinct * support**2 * (1 - chance), 1.5 * weakness),
        "degree": max(0.1 * support, 0.3 * roles),
        "roles": 0.8 * roles,
        "sketch": 0.85,
    }
    if space.agreed(weights["roles"] < _LIGHTEST):
        del weights["roles"]
    is_smooth = space.agreed(agreement > _SMOOTH_ALREADY)
    if is_smooth:
        weights["diffusion"] = math.hypot(weights["diffusion"], weights.pop("own"))
    settling = min(max(round(_SETTLING / max(mean_degree, 1)), 2), 16) * space.agreed(weakness > 0.5)
    steps = _STEPS // 2 if is_smooth else min(settling + 2, _STEPS) if settling else _STEPS
    return Mix(
        agreement,
        0.25 * distinct,
        steps,
        float(space.mean(space.degrees)),
        {name: weight for name, weight in weights.items() if name not in without},
        DIFFUSION_WIDTH,
        trust,
        weakness,
        settling,
    )


def checked_mix(space: Space, mix: Mix, channels: dict[str, RowMatrix], generator: torch.Generator) -> Mix:
    """The same mix, with less weight on the channels that turned out to hold noise."""
    # The last columns are the most whitened, so they hold the finest detail.
    finest = space.map(lambda block: unit_rows(block[:, -_DETAIL_WIDTH:]), channels["sketch"])
    detail = _agreement(space, finest)
    factors = {"sketch": min(max(0.5 + 1.25 * detail, 0.3), 1.0)}
    # If the edges follow neither the features nor any groups, they are noise themselves.
    order = 1.0
    if space.agreed(mix.trust < 0.5):
        order = max(_orderliness(space, channels["community"], mix.extra_degree, generator), 0.02)
    weights = {
        name: weight * factors.get(name, 1.0) * (1.0 if name == "own" else order)
        for name, weight in mix.weights.items()
    }
    return replace(mix, weights=weights)


def _agreement(space: Space, matrix: RowMatrix) -> float:
    """The mean product of a row with its neighbours' mean row, over the nodes that have both."""

    def sum_and_count(own: Tensor, neighbours: Tensor) -> Tensor:
        products = (own * neighbours).sum(1)
        return torch.stack([products.sum().double(), (products != 0).sum().double()])

    sample = space.sample()
    neighbours = sample.smooth(Operator.neighbour_mean(), matrix)
    total, count = sample.total(sum_and_count, matrix, neighbours).tolist()
    return float(total / max(count, 1))


def _orderliness(
    space: Space, communities: RowMatrix, extra_degree: float, generator: torch.Generator
) -> float:
    """0 if the best split among the `communities` is what a random graph has too, and 1 if clearly better.

    The eigenvalues of a random graph end at twice the root of a row's mean square, but for the first.
    """
    operator = Operator(loops=False, is_symmetric=True, extra_degree=extra_degree)
    # The communities are centred, which may or may not have removed the first eigenvector, so it is added.
    communities = space.map(
        lambda block, degrees: torch.cat([block, degrees / (degrees + extra_degree + 1e-12).sqrt()], 1),
        communities,
        space.degrees,
    )
    gram, across = (
        space.total(cross_product, communities, other)
        for other in (communities, space.smooth(operator, communities))
    )
    whitening = inverse_root(gram, 1e-4)
    second = torch.linalg.eigvalsh(whitening.T @ (across + across.T) @ whitening / 2)[-2]
    # Torch draws normal numbers in runs of 16, so only then is a row the same however the rows are cut.
    marks = space.drawn(lambda n_rows: torch.randn(n_rows, 16, generator=generator, dtype=torch.float32))
    before, after = (
        space.total(lambda block: block.square().sum(), rows)
        for rows in (marks, space.smooth(operator, marks))
    )
    # The figures below come from random graphs, where the communities reach 0.8 to 0.95 of that end.
    sparseness = max(1 - space.n_nodes / max(2 * space.n_edges, 1), 0.25) ** 0.25
    end = 2 * (after / before).sqrt() * sparseness
    # Faint groups and none overlap, so in between both the edges and the features count.
    return float(np.interp(float(second / end.clamp_min(1e-12)), [0.85, 0.89, 0.95, 1.05], [0, 0.7, 0.7, 1]))
