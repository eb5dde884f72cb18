"""The node columns' part in a score of links."""

from __future__ import annotations

from canonode.kernels.algebra import unit_rows
from canonode.kernels.smoothing import Operator
from canonode.scale.space import RowMatrix, Space

_STEPS = 2


def smoothed_columns(space: Space, coordinates: RowMatrix) -> RowMatrix:
    """Smoothing gives a user the columns of their items, and an item those of its users."""
    return space.map(unit_rows, space.smooth(Operator.with_loops(), coordinates, _STEPS))
