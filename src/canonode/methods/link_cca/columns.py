"""The node columns' part in a score of links."""

from __future__ import annotations

import torch

from canonode.graph.record import Matrix
from canonode.kernels.algebra import unit_rows
from canonode.kernels.smoothing import Operator
from canonode.methods.graph_cca.canonical import CanonicalMap
from canonode.scale.space import RowMatrix, Space

_STEPS = 2


def fit_columns(space: Space, features: Matrix, width: int, generator: torch.Generator) -> CanonicalMap:
    """The main directions of the features, smoothed over the space's edges if it has any."""
    rows = space.rows_of(features)
    return CanonicalMap.fit(space, rows, features.shape[1], width, generator, lift=False, solve=False)


def smoothed_columns(space: Space, coordinates: RowMatrix) -> RowMatrix:
    """Smoothing gives a user the columns of their items, and an item those of its users."""
    return space.map(unit_rows, space.smooth(Operator.with_loops(), coordinates, _STEPS))
