"""The product of the node features with a first weight matrix, under masks of columns or of entries."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.autograd.function import once_differentiable

from canonode.graph.record import Matrix
from canonode.kernels.dense import linear, linear_map, matmul, new_staggered, uses_blas
from canonode.kernels.hardware import accumulator_dtype
from canonode.kernels.memory import as_tensor, converted, new_like, new_matrix
from canonode.kernels.propagation import Chain, Propagation
from canonode.kernels.sparse import Csr, sparse_product

# oneDNN compiles a kernel for each new shape, so groups of columns are padded to few sizes.
_GROUP_MULTIPLE = 32


class Inputs(Protocol):
    """Node features, laid out for repeated products."""

    def times(self, weight: Tensor) -> Tensor:
        """`features @ weight`, with gradients."""

    def masked_times(
        self, weight: Tensor, first: Tensor, second: Tensor, *, staggered: bool = False
    ) -> list[Chain]:
        """That product for two views, each keeping the feature columns in its boolean mask.

        Chains that will get a further operator read a `staggered` start faster.
        """


def prepare_inputs(features: Matrix, device: torch.device, dtype: torch.dtype) -> Inputs:
    if sparse.issparse(features):
        return SparseInputs(features, device, dtype)
    return DenseInputs(as_tensor(features, device).to(dtype))


class SparseInputs:
    def __init__(self, features: sparse.csr_array, device: torch.device, dtype: torch.dtype) -> None:
        self._features = features
        self._matrix = Csr.from_scipy(features, device, dtype)

    @cached_property
    def _transposed(self) -> Csr:
        return Csr.from_scipy(self._features.T, self._matrix.values.device, self._matrix.values.dtype)

    def times(self, weight: Tensor) -> Tensor:
        return linear_map(
            weight,
            lambda wide: self._matrix @ converted(wide, self._matrix.values.dtype),
            lambda gradient: converted(self._transposed @ gradient, accumulator_dtype(gradient.dtype)),
        )

    def masked_times(
        self, weight: Tensor, first: Tensor, second: Tensor, *, staggered: bool = False
    ) -> list[Chain]:
        # Masking feature columns equals masking rows of the weight, so the sparse matrix never changes.
        features = Propagation(self._matrix, self._transposed)
        narrow, wide = (partial(converted, dtype=like.dtype) for like in (self._matrix.values, weight))
        start = linear_map(weight, narrow, wide)
        return [Chain(start, (features,), kept) for kept in (first, second)]


class DenseInputs:
    def __init__(self, features: Tensor) -> None:
        self._features = features

    @cached_property
    def _by_column(self) -> Tensor:
        return self._features.T.contiguous()

    def times(self, weight: Tensor) -> Tensor:
        return linear(self._features, weight)

    def masked_times(
        self, weight: Tensor, first: Tensor, second: Tensor, *, staggered: bool = False
    ) -> list[Chain]:
        products = _SharedProduct.apply(weight, self._by_column, first, second, staggered)
        return [Chain(product) for product in products]


class _ColumnGroup:
    """The feature columns in a mask, padded with columns whose weights count as zero."""

    def __init__(self, by_column: Tensor, mask: Tensor) -> None:
        self.members = mask.nonzero().squeeze(1)
        padding = 0 if uses_blas(by_column) else -len(self.members) % _GROUP_MULTIPLE
        self._padded = torch.cat([self.members, self.members.new_zeros(padding)])
        self._values = new_matrix(len(self._padded), by_column.shape[1], by_column)
        torch.index_select(by_column, 0, self._padded, out=self._values)

    def times(self, weight: Tensor, add: Tensor | None = None, out: Tensor | None = None) -> Tensor:
        rows = weight.index_select(0, self._padded).to(self._values.dtype)
        rows[len(self.members) :] = 0
        return matmul(self._values.T, rows, add=add, out=out)

    def weight_gradient(self, gradient: Tensor) -> Tensor:
        return matmul(self._values, gradient)[: len(self.members)]


class _SharedProduct(torch.autograd.Function):
    """Two views keep mostly the same columns, so that part of the product is computed once."""

    @staticmethod
    def forward(
        context: Any, weight: Tensor, by_column: Tensor, first: Tensor, second: Tensor, staggered: bool
    ) -> tuple[Tensor, Tensor]:
        context.groups = [
            _ColumnGroup(by_column, mask) for mask in (first & second, first & ~second, second & ~first)
        ]
        context.shape = weight.shape
        both, only_first, only_second = context.groups
        new = new_staggered if staggered else new_matrix
        shared, other = (new(by_column.shape[1], weight.shape[1], by_column) for _ in range(2))
        both.times(weight, out=shared)
        return only_first.times(weight, shared, other), only_second.times(weight, shared, shared)

    @staticmethod
    @once_differentiable
    def backward(context: Any, of_first: Tensor, of_second: Tensor) -> tuple[Tensor | None, ...]:
        total = of_first.new_zeros(context.shape, dtype=accumulator_dtype(of_first.dtype))
        of_both = torch.add(of_first, of_second, out=new_like(of_first))
        for group, gradient in zip(context.groups, (of_both, of_first, of_second), strict=True):
            total.index_copy_(0, group.members, group.weight_gradient(gradient).to(total.dtype))
        return total, None, None, None, None


class DroppedFeatures:
    """Dropout on single entries, joined with the product.

    It draws from the global generator, and only for the entries that are not zero.
    """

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
