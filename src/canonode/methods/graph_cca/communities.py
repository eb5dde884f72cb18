"""The channel that smooths and whitens rows until the graph's communities are most of what is left."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from canonode.kernels.algebra import Projection, row_lengths, unit_rows, unit_rows_
from canonode.kernels.smoothing import Operator
from canonode.methods.graph_cca.mix import NARROW, Mix
from canonode.scale.space import RowMatrix, Space

_STEPS = 4
_RIDGE = 0.1
_WIDE_MEAN = Operator(loops=True, is_symmetric=False)
# The share of the rows' length that wide smoothing leaves in a graph that mixes fast, and in a slow one.
_FAST, _SLOW = 0.15, 0.4
_MOST_ROUNDS = 4
# A coarse fit first tries so few steps for the wide means, and stops there if they leave only this share.
_FEW_STEPS, _LITTLE_LEFT = 2, 0.4
# Of a unit row, after several steps in bfloat16.
_ROUNDING = 0.02


@dataclass(frozen=True)
class Round:
    """`recentring` is the share of their mean over a wide neighbourhood that the rows lose at its end.

    Smoothing shrinks the groups but not a common offset. A changed graph's mean is not quite the fitted
    one, so the offset would drown them. Where the graph mixes slowly the groups do not shrink, and that
    local mean is worth keeping. The neighbourhood is `reach` steps wide, or else as wide as the diffusion.
    """

    whitening: Projection
    recentring: float
    reach: int | None = None


@dataclass(frozen=True)
class Communities:
    """`scales` even out the strongest coordinates, and `settling` plain steps follow the last round."""

    scales: Tensor
    steps: int
    rounds: tuple[Round, ...]
    settling: int

    @classmethod
    def fit(
        cls, space: Space, coordinates: RowMatrix, sketched: RowMatrix, mix: Mix
    ) -> tuple[Communities, RowMatrix]:
        moment = space.covariance(space.map(lambda block: block[:, :NARROW], coordinates))[1]
        variances = moment.diagonal().float()
        scales = (variances + 1e-2 * variances.mean() + 1e-12).rsqrt()
        fitted = cls(scales, min(mix.settling or _STEPS, _STEPS), (), mix.settling)
        # Hard whitenings fit this very graph, and new nodes suffer. Trusted features need less.
        ridge = _RIDGE + 1.5 * mix.trust * bool(mix.settling)
        rows, n_rounds = fitted._start(space, coordinates, sketched, mix), 1 + bool(mix.settling)
        while len(fitted.rounds) < n_rounds:
            rows = fitted._smoothed(space, rows, mix)
            one = Round(Projection.whitening(*space.covariance(rows), ridge), 0.0)
            rows = space.map(one.whitening, rows)
            if mix.settling:
                rows = space.keep(space.map(unit_rows, rows))
                one, far = _with_recentring(space, one, rows, mix.steps)
                rows = space.keep(space.map(partial(_recentred, one.recentring), rows, far))
                del far
                if space.agreed(one.recentring == 0 and mix.trust < 0.5):
                    # The marks alone must find the communities, and have far to go.
                    fitted, n_rounds = replace(fitted, settling=2 * mix.settling), _MOST_ROUNDS
            fitted = replace(fitted, rounds=(*fitted.rounds, one))
        return fitted, fitted._settled(space, rows)

    def __call__(
        self, space: Space, coordinates: RowMatrix, sketched: RowMatrix | None, mix: Mix
    ) -> RowMatrix:
        rows = self._start(space, coordinates, sketched, mix)
        for one in self.rounds:
            rows = space.map(one.whitening, self._smoothed(space, rows, mix))
            if self.settling:
                rows = space.keep(space.map(unit_rows, rows))
                far = space.smooth(_WIDE_MEAN, rows, one.reach or mix.steps)
                rows = space.keep(space.map(partial(_recentred, one.recentring), rows, far))
                del far
        return self._settled(space, rows)

    def _start(self, space: Space, coordinates: RowMatrix, sketched: RowMatrix | None, mix: Mix) -> RowMatrix:
        def evened(block: Tensor) -> Tensor:
            return unit_rows_(block[:, : len(self.scales)] * self.scales.to(block.device))

        def with_marks(block: Tensor, marks: Tensor) -> Tensor:
            """Weak features have too few directions to find the communities by, so random ones join them."""
            start = unit_rows(marks[:, :NARROW]).mul_(mix.weakness)
            start[:, : len(self.scales)].add_(evened(block), alpha=mix.trust)
            return start

        if sketched is None:
            return space.map(evened, coordinates)
        return space.map(with_marks, coordinates, sketched)

    def _smoothed(self, space: Space, rows: RowMatrix, mix: Mix) -> RowMatrix:
        return space.map(unit_rows, space.smooth(Operator.with_loops(mix.extra_degree), rows, self.steps))

    def _settled(self, space: Space, rows: RowMatrix) -> RowMatrix:
        return space.smooth(Operator.with_loops(), rows, self.settling) if self.settling else rows


def _recentred(share: float, rows: Tensor, far: Tensor) -> Tensor:
    """In a tiny component a row equals its wide mean, and the rounding must not become a direction."""
    rest = torch.sub(rows, far, alpha=share)
    return rest.mul_((row_lengths(rest) / _ROUNDING - 1).clamp_(0, 1))


def _with_recentring(space: Space, one: Round, rows: RowMatrix, steps: int) -> tuple[Round, RowMatrix]:
    """Also gives the wide means of the unit `rows`."""

    def left_in(far: RowMatrix) -> float:
        before, after = (
            space.sample().total(lambda block: torch.linalg.vector_norm(block, dim=1).square().sum(), both)
            for both in (rows, far)
        )
        return float(float(after / before.clamp_min(1e-30)) ** 0.5)

    far = rows
    if space.is_coarse:
        far, steps = space.smooth(_WIDE_MEAN, rows, _FEW_STEPS), steps - _FEW_STEPS
        if space.agreed(left_in(far) < _LITTLE_LEFT):
            return replace(one, recentring=1.0, reach=_FEW_STEPS), far
    far = space.smooth(_WIDE_MEAN, far, steps)
    return replace(one, recentring=min(max((_SLOW - left_in(far)) / (_SLOW - _FAST), 0.0), 1.0)), far
