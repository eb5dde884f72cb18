"""Second moments of two views, and their gradients, in as few large products as possible."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from canonode.kernels.dense import GramSum, column_sums, cross_product, linear, matmul
from canonode.kernels.hardware import accumulator_dtype
from canonode.kernels.memory import new_like, new_matrix, row_blocks

# Folding saves four products with the rows, and costs twelve with the weight.
_FOLD_ABOVE_ROWS_PER_COLUMN = 4

# From a sum over the rows at hand to the sum over all rows, with gradients.
Total: TypeAlias = Callable[[Tensor], Tensor]


class PairMoments(NamedTuple):
    """With A and B the centred views: AᵀA, BᵀB, and the diagonal of (A − B)ᵀ(A − B)."""

    first: Tensor
    second: Tensor
    distance: Tensor


def pair_moments(
    first: Tensor,
    second: Tensor,
    weight: Tensor | None = None,
    n_rows: int | None = None,
    total: Total = lambda part: part,
) -> PairMoments:
    """The moments of two views, or of `first @ weight` and `second @ weight`, with gradients.

    With many rows, the weight is folded into the moments of the inputs and the products are never
    formed. Using the difference in place of AᵀB makes all three matrices symmetric, which halves
    their cost, and keeps bfloat16 accurate when the views nearly agree.

    Views that are only a part of `n_rows` rows need the `total` that adds the other parts.
    """
    n_rows = len(first) if n_rows is None else n_rows
    if weight is not None and n_rows <= _FOLD_ABOVE_ROWS_PER_COLUMN * first.shape[1]:
        first, second, weight = linear(first, weight), linear(second, weight), None
    with torch.no_grad():
        means = torch.stack([_in_parts(total(column_sums(view)) / n_rows, view) for view in (first, second)])
    moments = map(total, _Moments.apply(first, second, means, weight is not None))
    return PairMoments(*(moments if weight is None else _Folded.apply(weight.to(first.dtype), *moments)))


def gram(rows: Tensor) -> Tensor:
    """`rows.T @ rows`, with gradients."""
    result: Tensor = _Gram.apply(rows)
    return result


def _in_parts(mean: Tensor, view: Tensor) -> Tensor:
    """Rows that add up to the column means. One bfloat16 row would leave an offset that biases gradients."""
    rough = mean.to(view.dtype)
    return rough[None] if rough.dtype == mean.dtype else torch.stack([rough, (mean - rough).to(view.dtype)])


def _centred_blocks(
    first: Tensor, second: Tensor, means: Tensor
) -> Iterator[tuple[slice, Tensor, Tensor, Tensor]]:
    """Blocks of A, B and A − B. Centring a cached block again is cheaper than storing it."""
    blocks = list(row_blocks(first))
    scratch = new_matrix(3 * blocks[0].stop if blocks else 0, first.shape[1], first).chunk(3)
    for rows in blocks:
        a, b, difference = (part[: rows.stop - rows.start] for part in scratch)
        for view, mean, centred in zip((first, second), means, (a, b), strict=True):
            torch.sub(view[rows], mean[0], out=centred)
            for remainder in mean[1:]:
                centred -= remainder
        yield rows, a, b, torch.sub(a, b, out=difference)


class _Moments(torch.autograd.Function):
    """AᵀA, BᵀB and (A − B)ᵀ(A − B), the last either whole or as its diagonal."""

    @staticmethod
    def forward(
        context: Any, first: Tensor, second: Tensor, means: Tensor, whole: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        context.save_for_backward(first, second, means)
        width = first.shape[1]
        of_first, of_second, of_difference = (GramSum(width, first) for _ in range(3))
        diagonal = first.new_zeros(width, dtype=accumulator_dtype(first.dtype))
        for _, a, b, difference in _centred_blocks(first, second, means):
            of_first.add(a)
            of_second.add(b)
            if whole:
                of_difference.add(difference)
            else:
                diagonal += column_sums(difference.mul_(difference))
        return of_first.result(), of_second.result(), of_difference.result() if whole else diagonal

    @staticmethod
    @once_differentiable
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        first, second, means = context.saved_tensors
        of_first, of_second, of_difference = (
            (gradient + gradient.t()).to(first.dtype) for gradient in gradients
        )
        # Centring needs no gradient of its own: these products already have zero column sums.
        to_first, to_second = new_like(first), new_like(second)
        for rows, a, b, difference in _centred_blocks(first, second, means):
            if of_difference.dim() == 2:
                matmul(difference, of_difference, out=to_first[rows])
            else:
                torch.mul(difference, of_difference, out=to_first[rows])
            torch.neg(to_first[rows], out=to_second[rows])
            matmul(a, of_first, add=to_first[rows], out=to_first[rows])
            matmul(b, of_second, add=to_second[rows], out=to_second[rows])
        return to_first, to_second, None, None


class _Gram(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor) -> Tensor:
        context.save_for_backward(rows)
        return cross_product(rows, rows)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> Tensor:
        (rows,) = context.saved_tensors
        return matmul(rows, (gradient + gradient.T).to(rows.dtype))


class _Folded(torch.autograd.Function):
    """WᵀMW for two symmetric matrices M, and its diagonal for a third."""

    @staticmethod
    def forward(context: Any, weight: Tensor, *moments: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        first, second, difference = (matmul(moment.to(weight.dtype), weight) for moment in moments)
        context.save_for_backward(weight, first, second, difference)
        transposed, wide = weight.T.contiguous(), moments[0].dtype
        return (
            matmul(transposed, first).to(wide),
            matmul(transposed, second).to(wide),
            column_sums(weight * difference),
        )

    @staticmethod
    @once_differentiable
    def backward(
        context: Any, of_first: Tensor, of_second: Tensor, of_distance: Tensor
    ) -> tuple[Tensor, ...]:
        weight, first, second, difference = context.saved_tensors
        of_distance = of_distance.to(weight.dtype)
        to_weight = difference * (2 * of_distance)
        to_moments = []
        for half, gradient in ((first, of_first), (second, of_second)):
            narrow = gradient.to(weight.dtype)
            matmul(half, narrow + narrow.T, add=to_weight, out=to_weight)
            to_moments.append(matmul(matmul(weight, narrow), weight.T))
        return to_weight, *to_moments, matmul(weight * of_distance, weight.T)
