"""Sparse-times-dense products on CSR structures."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import embedding_bag

from canonode.kernels.memory import as_tensor, new_matrix, row_blocks

# A product with at most so many bytes is never cut into blocks of rows.
_ONE_BLOCK_BYTES = 4 << 20


@dataclass(frozen=True)
class Csr:
    """A compressed sparse row matrix. Its column count is whatever it is multiplied with."""

    starts: Tensor
    columns: Tensor
    values: Tensor

    @classmethod
    def from_scipy(cls, matrix: Any, device: torch.device, dtype: torch.dtype) -> Csr:
        matrix = matrix if isinstance(matrix, sparse.csr_array) else sparse.csr_array(matrix)
        index_type = np.int32 if max(matrix.nnz, *matrix.shape) < 2**31 else np.int64
        starts, columns = (part.astype(index_type, copy=False) for part in (matrix.indptr, matrix.indices))
        return cls(
            as_tensor(starts, device), as_tensor(columns, device), as_tensor(matrix.data, device).to(dtype)
        )

    @property
    def n_rows(self) -> int:
        return self.starts.shape[0] - 1

    def rows(self) -> Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self.starts.diff(), output_size=len(self.columns))

    def row_sums(self) -> Tensor:
        return torch.segment_reduce(self.values, "sum", offsets=self.starts, unsafe=True)

    def scaled(self, by_row: Tensor, by_column: Tensor, rows: Tensor | None = None) -> Csr:
        """diag(by_row) @ self @ diag(by_column). Pass `self.rows()` if it is at hand."""
        values = self.values * by_row.index_select(0, self.rows() if rows is None else rows)
        return replace(self, values=values * by_column.index_select(0, self.columns))

    def to(self, dtype: torch.dtype) -> Csr:
        return replace(self, values=self.values.to(dtype))

    def __matmul__(self, dense: Tensor) -> Tensor:
        """The product in the type of `dense`, without gradients."""
        dense = dense.detach().contiguous()
        values = self.values.detach().to(dense.dtype)
        if values.numel() and 0 < self.n_rows * dense.shape[1] * dense.element_size() <= _ONE_BLOCK_BYTES:
            return bag_sums(self.starts, self.columns, values, dense)
        out = new_matrix(self.n_rows, dense.shape[1], dense)
        if out.numel() == 0 or len(values) == 0:
            return out.zero_()
        for rows in row_blocks(out):
            starts = self.starts[rows.start : rows.stop + 1]
            entries = slice(int(starts[0]), int(starts[-1]))
            block = bag_sums(starts - entries.start, self.columns[entries], values[entries], dense)
            if len(block) == len(out):
                return block
            out[rows] = block
        return out


def bag_sums(starts: Tensor, columns: Tensor, values: Tensor | None, dense: Tensor) -> Tensor:
    """A CSR matrix times `dense`. Without values, its entries are 1."""
    if dense.numel() >= 2**31:  # Some back ends compute addresses in the type of the indices.
        starts, columns = starts.long(), columns.long()
    # A weighted bag of embeddings is this very product, and far faster than torch.sparse.
    return embedding_bag(
        columns, dense, starts, mode="sum", per_sample_weights=values, include_last_offset=True
    )


def sparse_product(matrix: Csr, transposed: Csr, dense: Tensor) -> Tensor:
    """`matrix @ dense` with gradients, which need the transpose in CSR form too."""
    result: Tensor = _SparseProduct.apply(dense, matrix.values, matrix, transposed)
    return result


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, dense: Tensor, values: Tensor, matrix: Csr, transposed: Csr) -> Tensor:
        context.matrix, context.transposed = matrix, transposed
        if values.requires_grad:
            context.save_for_backward(dense)
        return matrix @ dense

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        wants_dense, wants_values = context.needs_input_grad[:2]
        of_values = None
        if wants_values:
            (dense,) = context.saved_tensors
            of_values = (gradient[context.matrix.rows()] * dense[context.matrix.columns]).sum(1)
        return context.transposed @ gradient if wants_dense else None, of_values, None, None
