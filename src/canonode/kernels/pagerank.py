"""Personalised PageRank, P = α (I − (1 − α) Â)⁻¹ for a symmetric Â, without the dense N×N matrix."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from torch import Tensor

from canonode.kernels.dense import linear_map
from canonode.kernels.sparse import Csr

_BLOCK_COLUMNS = 256


@dataclass(frozen=True)
class PageRank:
    """Products with P, wrong by at most `tolerance` times the length of the other factor."""

    operator: Csr
    teleport: float
    tolerance: float = 5e-3

    def __call__(self, dense: Tensor) -> Tensor:
        """P @ dense, with gradients."""
        # The recurrence is a polynomial in Â, so it is its own transpose.
        return linear_map(dense, self.solve, self.solve)

    def thresholded(self, threshold: float) -> sparse.csr_array:
        """P without its entries below `threshold`, found a block of columns at a time."""
        exact = PageRank(self.operator, self.teleport, threshold / 1000)
        n_nodes, blocks = self.operator.n_rows, []
        for start in range(0, n_nodes, _BLOCK_COLUMNS):
            columns = self.operator.values.new_zeros((n_nodes, min(_BLOCK_COLUMNS, n_nodes - start)))
            columns[start:].fill_diagonal_(1)
            block = exact.solve(columns).cpu().numpy()
            blocks.append(sparse.csr_array(np.where(block >= threshold, block, 0).T))
        return sparse.vstack(blocks, format="csr")

    def solve(self, start: Tensor) -> Tensor:
        """Chebyshev's recurrence, which needs a third of the steps of plain power iteration."""
        stay = 1 - self.teleport
        rate = stay / (1 + math.sqrt(1 - stay**2))
        previous, current, stride = start, start, 2.0
        for step in range(math.ceil(math.log(self.tolerance / 2) / math.log(rate))):
            following = (self.operator @ current).lerp_(start, self.teleport)
            if step:
                stride = 1 / (1 - stay**2 * stride / 4)
                following.lerp_(previous, 1 - stride)
            previous, current = current, following
        return current
