"""Steps along the edges in which each of a node's relations counts alike, however many edges it has."""

from __future__ import annotations

from functools import partial

import torch
from torch import Tensor

from canonode.kernels.algebra import inverse_root, leading_eigenpairs, row_lengths, unit_rows, unit_rows_
from canonode.kernels.dense import cross_product
from canonode.kernels.smoothing import Operator
from canonode.methods.graph_cca.relational.lanes import LaneEdges, Network
from canonode.scale.space import RowMatrix

_STAYING = 0.5
# In mean eigenvalues.
_RIDGE = 2.0
# A direction that no relation shares may still matter, so it keeps this weight.
_LEAST_WEIGHT = 0.05


class Walker:
    """It follows no dislike."""

    def __init__(self, laned: LaneEdges, network: Network) -> None:
        self.space, self.lanes = laned.space, laned.spaces[: laned.lanes.n_likes]
        identity = torch.eye(len(network.side_names), dtype=torch.float32, device=self.space.device)
        self._is_kind = self.space.map(
            lambda block: identity[torch.tensor(block, device=identity.device)],
            self.space.rows_of(network.sides),
        )

    def walked(self, rows: RowMatrix, steps: int, lanes: slice = slice(None)) -> RowMatrix:
        for step in range(steps):
            rows = self.step(rows, _STAYING, lanes)
            # Else all nodes of a kind would drift to one point.
            rows = self.unit_centred(rows) if step % 2 else rows
        return rows

    def groups(self, lane: int, rows: RowMatrix, steps: int) -> RowMatrix:
        """Where a walk in one lane alone settles. The rows are long only if it keeps to groups of nodes."""
        walked = self.walked(rows, steps, slice(lane, lane + 1))
        return self.lanes[lane].smooth(Operator.neighbour_mean(), walked, 2)

    def step(self, rows: RowMatrix, staying: float, lanes: slice = slice(None)) -> RowMatrix:
        def added(own: Tensor, *means: Tensor) -> Tensor:
            total = own * staying
            for mean in means:
                total += unit_rows(mean)
            return unit_rows_(total)

        means = (lane.smooth(Operator.neighbour_mean(), rows) for lane in self.lanes[lanes])
        return self.space.keep(self.space.map(added, rows, *means))

    def round_trip(self, lane: int, rows: RowMatrix) -> RowMatrix:
        """What a node's neighbours in one lane have among their own neighbours."""
        there = self.space.map(unit_rows, self.space.smooth(Operator.neighbour_sum(), rows))
        back = self.lanes[lane].smooth(Operator.neighbour_mean(), there)
        return self.unit_centred(self.space.map(unit_rows, back))

    def canonical_directions(self, rows: RowMatrix) -> Tensor:
        """The CCA between centred rows and their round trips, weighed by the correlations.

        Every relation adds its own correlations, so one that the rows do not follow has no say.
        """
        total = partial(self.space.total, cross_product, rows)
        shared = torch.stack([total(self.round_trip(lane, rows)) for lane in range(len(self.lanes))]).sum(0)
        whitening = inverse_root(total(rows), _RIDGE)
        values, rotation = leading_eigenpairs(whitening.T @ (shared + shared.T) @ whitening)
        directions = whitening @ rotation * (values.abs() / values[0].abs().clamp_min(1e-12) + _LEAST_WEIGHT)
        return torch.div(directions, directions.norm(dim=0).max()).float()

    def centred(self, rows: RowMatrix) -> RowMatrix:
        """Less their kind's mean in this graph. A row of zeros holds nothing, and stays so."""

        def sums_and_counts(block: Tensor, is_kind: Tensor) -> Tensor:
            return is_kind.T @ torch.cat([block, block.any(1, keepdim=True)], 1)

        totals = self.space.total(sums_and_counts, rows, self._is_kind)
        means = (totals[:, :-1] / totals[:, -1:].clamp_min(1)).float()
        return self.space.map(
            lambda block, is_kind: block - (is_kind * block.any(1, keepdim=True)) @ means, rows, self._is_kind
        )

    def unit_centred(self, rows: RowMatrix) -> RowMatrix:
        def scaled(block: Tensor) -> Tensor:
            # What is left of equal rows is rounding error, which must not grow to length 1.
            return block / row_lengths(block).clamp_min_(1e-2)

        return self.space.keep(self.space.map(scaled, self.centred(rows)))
