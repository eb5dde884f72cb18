"""Lookups of rows whose gradients are lookups or sparse products too, and never a scatter."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from canonode.kernels.dense import linear_map
from canonode.kernels.hardware import accumulator_dtype
from canonode.kernels.memory import new_like
from canonode.kernels.sparse import Csr

_GATHERED_VALUES = {"cpu": 1 << 17, "cuda": 1 << 26}


def reordered(matrix: Tensor, order: Tensor) -> Tensor:
    """The rows in the order of a permutation, with gradients."""
    return linear_map(matrix, partial(_rows, order), lambda gradient: _rows(order.argsort(), gradient))


def edge_products(values: Tensor, edges: Csr, reverse: Tensor) -> Tensor:
    """z_i·z_j for each entry (i, j) of a symmetric pattern, in which `reverse` finds the entry (j, i)."""
    result: Tensor = _EdgeProducts.apply(values, edges, reverse)
    return result


def _rows(order: Tensor, matrix: Tensor) -> Tensor:
    return torch.index_select(matrix, 0, order, out=new_like(matrix))


class _EdgeProducts(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, edges: Csr, reverse: Tensor) -> Tensor:
        context.edges, context.reverse = edges, reverse
        context.save_for_backward(values)
        rows = edges.rows()
        products = values.new_empty(len(rows), dtype=accumulator_dtype(values.dtype))
        upper = (rows <= edges.columns).nonzero().squeeze(1)
        for block in upper.split(max(_GATHERED_VALUES[values.device.type] // values.shape[1], 1)):
            ends = values.index_select(0, rows[block]).mul_(values.index_select(0, edges.columns[block]))
            products[block] = ends.sum(1, dtype=products.dtype)
        products[reverse[upper]] = products[upper]
        return products

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (values,) = context.saved_tensors
        return replace(context.edges, values=gradient + gradient[context.reverse]) @ values, None, None
