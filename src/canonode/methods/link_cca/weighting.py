"""How the directions and the node columns are weighed into vectors, as hidden edges choose it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from canonode.links.trial import Trial
from canonode.scale.space import RowMatrix, Space

_LEAST_RANK = 8
_RANK_TOLERANCE = 0.01
_DECAYS = (2.0, 1.0)
_DEGREE_POWERS = (0.0, 0.125, 0.25, 0.375, 0.5)
_COLUMN_WEIGHTS = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0)


@dataclass(frozen=True)
class Weighting:
    """The defaults serve a graph that is too small to hide edges from.

    Attributes:
        rank: How many directions are kept.
        decay: In a dot product, each direction counts by this power of its eigenvalue.
        degree_power: A node's vector is multiplied by this power of its degree.
        column_weight: The length of the node columns' part, beside a typical one of 1 for the directions.
    """

    rank: int
    decay: float = 2.0
    degree_power: float = 0.25
    column_weight: float = 0.5

    def strengths(self, values: Tensor, n_nodes: int) -> Tensor:
        """The factor of each direction, such that rows have a mean squared length of 1."""
        strengths = values[: self.rank] ** (self.decay / 2)
        scaled: Tensor = strengths * n_nodes**0.5 / strengths.norm().clamp_min(1e-30)
        return scaled

    def vectors(self, degrees: Tensor, weighted_directions: Tensor, content: Tensor | None = None) -> Tensor:
        parts = (
            [weighted_directions] if content is None else [weighted_directions, content * self.column_weight]
        )
        # A node without edges still has its columns.
        return torch.cat(parts, 1).mul_(torch.where(degrees > 0, degrees, 1) ** self.degree_power)


def choose_weighting(space: Space, trial: Trial, values: Tensor, *matrices: RowMatrix) -> Weighting:
    """Try one choice after another. `matrices` are the directions in `space`, and any content."""
    ranks = [rank for step in range(20) if (rank := _LEAST_RANK << step) < len(values)] + [len(values)]
    stages: list[list[dict[str, Any]]] = [
        [{"rank": rank, "decay": decay} for decay in _DECAYS for rank in ranks],
        [{"degree_power": power} for power in _DEGREE_POWERS],
    ]
    if len(matrices) > 1:
        mixing = [{"column_weight": weight} for weight in _COLUMN_WEIGHTS]
        stages = [mixing, *stages, mixing]
    rows = [space.take(matrix, trial.nodes) for matrix in (space.degrees, *matrices)]

    def merit(weighting: Weighting) -> float:
        directions = rows[1][:, : weighting.rank] * weighting.strengths(values, space.n_nodes)
        return trial.merit(weighting.vectors(rows[0], directions, *rows[2:]).cpu().numpy())

    best = Weighting(len(values))
    for stage in stages:
        options = [replace(best, **changes) for changes in stage]
        merits = np.array([merit(option) for option in options])
        # A lead within the trial's noise pays neither for more dimensions nor for a slower decay.
        is_good = merits >= merits.max() * (1 - _RANK_TOLERANCE * ("rank" in stage[0]))
        best = options[space.agreed(int(is_good.argmax()))]
    return best
