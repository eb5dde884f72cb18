"""The canonical directions of an edge's two ends: the leading eigenvectors of the scaled adjacency matrix."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from canonode.kernels.algebra import eigenpairs, inverse_root
from canonode.kernels.dense import GramSum, cross_product, matmul
from canonode.kernels.memory import reusing_memory, row_blocks
from canonode.kernels.smoothing import Operator
from canonode.scale.space import RowMatrix, Space

# The textbook CCA has 1/2, and spends its first directions on small remote pieces, whose ends agree
# perfectly but by few edges. A smaller power regularises it, so that a direction needs evidence too.
POWER = 3 / 8
_ROUNDS, _STEPS = 2, 5
_SCALING_STEPS = 6
_PROBED_COLUMNS = 16
_NORMALS_IN_A_RUN = 16
_MOST_EXACT_WIDTH = 64
# Relative to the largest. A weaker direction is rounding error, or one in which the ends disagree.
_WEAKEST = 1e-2


@dataclass(frozen=True)
class Spectrum:
    """Eigenpairs of Δ^-POWER A Δ^-POWER, largest first.

    Attributes:
        directions: Orthonormal columns.
        values: Their eigenvalues, or 0 for a useless direction.
    """

    directions: RowMatrix
    values: Tensor

    @classmethod
    def find(cls, space: Space, rank: int, generator: torch.Generator) -> Spectrum:
        """By subspace iteration, with a Chebyshev filter that keeps only the positive end of the spectrum."""
        width = min(rank, space.n_nodes)

        def draw(n_rows: int) -> Tensor:
            # Torch draws normal numbers in runs, and a broken run would make a row depend on its block.
            padded = width + -width % _NORMALS_IN_A_RUN
            rows = torch.randn(n_rows, padded, generator=generator, dtype=torch.float32)
            return rows[:, :width].contiguous()

        return cls._iterated(space, space.drawn(draw), 0.0, _ROUNDS)

    def leading(self, space: Space, rank: int) -> Spectrum:
        if rank == len(self.values):
            return self
        kept = space.keep(space.map(lambda block: block[:, :rank].contiguous(), self.directions))
        return Spectrum(kept, self.values[:rank])

    def refined(self, space: Space) -> Spectrum:
        """The spectrum of a graph that differs from this one's by a few edges."""
        return self._iterated(
            space, self.directions, float(self.values[-1] / self.values[0].clamp_min(1e-30)), 1
        )

    @classmethod
    def _iterated(cls, space: Space, columns: RowMatrix, cut: float, n_rounds: int) -> Spectrum:
        """`cut` is where the wanted eigenvalues end, relative to the largest."""
        largest = _largest_eigenvalue(space)
        operator = replace(Operator.neighbour_sum(), power=POWER, gain=1 / largest)
        with reusing_memory():
            for done in range(n_rounds):
                if done:
                    cut = _weakest_value(space, operator, columns)
                for step in range(_STEPS):
                    # The polynomial as a product over its roots, which are spread from -1 to the cut.
                    share = (1 + math.cos(math.pi * (step + 0.5) / _STEPS)) / 2
                    root = share * (min(max(cut, 0), 0.9) + 1) - 1
                    columns = space.smooth(operator, columns, teleport=root / (root - 1))
                columns = _times(space, columns, _whitening(space.total(_gram, columns)))
            moment = space.total(cross_product, columns, space.smooth(operator, columns))
            values, rotation = (part.flip(-1) for part in eigenpairs((moment + moment.T) / 2))
            values = torch.where(values > _WEAKEST, values * largest, 0).float()
            return cls(_times(space, columns, rotation), values)


def _largest_eigenvalue(space: Space) -> float:
    operator = replace(Operator.neighbour_sum(), power=POWER)
    column, growth = space.map(torch.sqrt, space.degrees), 1.0
    for _ in range(_SCALING_STEPS):
        length = max(float(space.total(cross_product, column, column)), 1e-30) ** 0.5
        column, growth = (
            space.smooth(operator, space.map(torch.tensor(1 / length).float().mul, column)),
            length,
        )
    return max(growth, 1e-6)


def _weakest_value(space: Space, operator: Operator, columns: RowMatrix) -> float:
    """Orthogonalising leaves the weakest directions in the last columns."""
    last = space.keep(space.map(lambda block: block[:, -_PROBED_COLUMNS:].contiguous(), columns))
    return float(space.total(cross_product, last, space.smooth(operator, last)).diagonal().min())


def _gram(block: Tensor) -> Tensor:
    """Whitening magnifies its rounding, so it is summed in float64 where that costs little."""
    like = block.new_empty(0, dtype=torch.float64 if block.shape[1] <= _MOST_EXACT_WIDTH else block.dtype)
    total = GramSum(block.shape[1], like)
    for rows in row_blocks(block):
        total.add(block[rows].to(like))
    return total.result()


def _whitening(gram: Tensor) -> Tensor:
    """The columns differ in length by orders of magnitude, so the ridge is relative to each."""
    scales = gram.diagonal().clamp_min(1e-60).rsqrt()
    cosines = gram * scales * scales[:, None]
    # With more columns than linked nodes, rounding makes the least eigenvalue negative.
    rounding = max(-float(torch.linalg.eigvalsh(cosines)[0]), 0)
    return scales[:, None] * inverse_root(cosines, 1e-5 + 2 * rounding)


def _times(space: Space, columns: RowMatrix, weight: Tensor) -> RowMatrix:
    narrow = weight.float()
    return space.keep(space.map(lambda block: matmul(block, narrow), columns))
