"""Dropout on single entries of the features, joined with their product."""

from dataclasses import replace

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from canonode.graph.record import Matrix
from canonode.kernels.sparse import Csr, sparse_product


class DroppedFeatures:
    """Draws from the global generator, and only for the entries that are not zero."""

    def __init__(self, features: Matrix, device: torch.device) -> None:
        matrix = sparse.csr_array(features)
        self.width = matrix.shape[1]
        self._rows = Csr.from_scipy(matrix, device, torch.float32)
        numbered = sparse.csr_array((np.arange(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)
        self._columns = Csr.from_scipy(numbered.T, device, torch.int64)

    def times(self, weight: Tensor, rate: float) -> Tensor:
        if not torch.is_grad_enabled():
            return self._rows @ weight
        values = self._rows.values * (torch.rand_like(self._rows.values) >= rate) / (1 - rate)
        transposed = replace(self._columns, values=values.index_select(0, self._columns.values))
        return sparse_product(replace(self._rows, values=values), transposed, weight)
