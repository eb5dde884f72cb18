"""A block of features, dense or sparse, behind one interface."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from canonode.graph.record import Matrix
from canonode.kernels.dense import cross_product, matmul
from canonode.kernels.memory import as_tensor
from canonode.kernels.sparse import Csr


class FeatureRows:
    def __init__(self, matrix: Matrix, device: torch.device) -> None:
        self._matrix, self._device = matrix, device
        self._rows: Csr | Tensor
        if isinstance(matrix, np.ndarray):
            self._rows = as_tensor(matrix, device)
        else:
            self._rows = Csr.from_scipy(matrix, device, torch.float32)

    def times(self, weight: Tensor) -> Tensor:
        return self._rows @ weight if isinstance(self._rows, Csr) else matmul(self._rows, weight)

    def dense(self) -> Tensor:
        matrix = self._matrix
        return as_tensor(matrix if isinstance(matrix, np.ndarray) else matrix.toarray(), self._device)

    @cached_property
    def _columns(self) -> Csr:
        return Csr.from_scipy(self._matrix.T, self._device, torch.float32)

    def transposed_times(self, values: Tensor) -> Tensor:
        if isinstance(self._rows, Csr):
            return self._columns @ values
        return cross_product(self._rows, values)

    def column_sums(self) -> Tensor:
        return self.transposed_times(torch.ones(self._matrix.shape[0], 1, device=self._device).float())[:, 0]

    def present(self) -> Tensor:
        """Which rows have any feature at all."""
        if isinstance(self._rows, Csr):
            return self._rows.starts.diff() > 0
        # Several times faster than `any`.
        return (self._rows.amax(1) != 0) | (self._rows.amin(1) != 0)
