"""Second moments of two views, and their gradients, in as few large products as possible."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from canonode.kernels.dense import (
    GramSum,
    column_sums,
    cross_product,
    in_parts,
    linear,
    matmul,
    new_staggered,
    symmetric_product,
    uses_blas,
)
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
    *,
    centred: bool = False,
) -> PairMoments:
    """The moments of two views, or of `first @ weight` and `second @ weight`, with gradients.

    With many rows, the weight is folded into the moments of the inputs and the products are never
    formed. Using the difference in place of AᵀB makes all three matrices symmetric, which halves
    their cost, and keeps bfloat16 accurate when the views nearly agree.

    Views that are only a part of `n_rows` rows need the `total` that adds the other parts. Those that are
    `centred` already are read in place. The gradients of the two matrices must be symmetric.
    """
    n_rows = len(first) if n_rows is None else n_rows
    if weight is not None and n_rows <= _FOLD_ABOVE_ROWS_PER_COLUMN * first.shape[1]:
        first, second, weight = linear(first, weight), linear(second, weight), None
    with torch.no_grad():
        views = () if centred else (first, second)
        means = [in_parts(total(column_sums(view)) / n_rows, view.dtype) for view in views]
    moments = map(total, _Moments.apply(first, second, means, weight is not None))
    return PairMoments(*(moments if weight is None else _Folded.apply(weight.to(first.dtype), *moments)))


def gram(rows: Tensor) -> Tensor:
    """`rows.T @ rows`, with gradients."""
    result: Tensor = _Gram.apply(rows)
    return result


def squares_from_identity(moment: Tensor, scale: Tensor) -> Tensor:
    """‖I − S M S‖² for a symmetric M and the positive diagonal of S, with gradients."""
    result: Tensor = _FromIdentity.apply(moment, scale)
    return result


def _centred_blocks(
    first: Tensor, second: Tensor, means: list[Tensor]
) -> Iterator[tuple[slice, Tensor, Tensor, Tensor]]:
    """Blocks of A, B and A − B. Centring a cached block again is cheaper than storing it."""
    blocks = list(row_blocks(first))
    scratch = (
        [new_staggered(blocks[0].stop, first.shape[1], first) for _ in range(1 + len(means))]
        if blocks
        else []
    )
    for rows in blocks:
        views = [first[rows], second[rows]]
        difference, *centred = (part[: rows.stop - rows.start] for part in scratch)
        for at, mean in enumerate(means):
            views[at] = torch.sub(views[at], mean[0], out=centred[at])
            for remainder in mean[1:]:
                views[at] -= remainder
        yield rows, views[0], views[1], torch.sub(*views, out=difference)


class _Moments(torch.autograd.Function):
    """AᵀA, BᵀB and (A − B)ᵀ(A − B), the last either whole or as its diagonal."""

    @staticmethod
    def forward(
        context: Any, first: Tensor, second: Tensor, means: list[Tensor], whole: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        context.save_for_backward(first, second, *means)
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
        first, second, *means = context.saved_tensors
        # They are symmetric, and a transposed factor is read faster.
        of_first, of_second, of_difference = (2 * gradient.to(first.dtype).t() for gradient in gradients)
        # Centring needs no gradient of its own: these products already have zero column sums.
        new = new_matrix if first.is_contiguous() else new_staggered
        to_first, to_second = (new(len(first), first.shape[1], first) for _ in range(2))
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


class _FromIdentity(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, moment: Tensor, scale: Tensor) -> Tensor:
        excess = torch.mul(moment, scale, out=new_like(moment)).mul_(scale[:, None])
        excess.diagonal().sub_(1)
        squares: Tensor = torch.linalg.vector_norm(excess, dim=1).square_()
        context.save_for_backward(excess, squares, scale)
        return squares.sum()

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        excess, squares, scale = context.saved_tensors
        to_moment = torch.mul(excess, 2 * gradient * scale, out=new_like(excess)).mul_(scale[:, None])
        return to_moment, 4 * gradient * (squares + excess.diagonal()) / scale


class _Folded(torch.autograd.Function):
    """WᵀMW for two symmetric matrices M, and its diagonal for a third."""

    @staticmethod
    def forward(context: Any, weight: Tensor, *moments: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        first, second, difference = (matmul(moment.to(weight.dtype), weight) for moment in moments)
        context.save_for_backward(weight, first, second, difference)
        transposed, wide = weight.T if uses_blas(weight) else weight.T.contiguous(), moments[0].dtype
        return (
            symmetric_product(transposed, first).to(wide),
            symmetric_product(transposed, second).to(wide),
            column_sums(weight * difference),
        )

    @staticmethod
    @once_differentiable
    def backward(
        context: Any, of_first: Tensor, of_second: Tensor, of_distance: Tensor
    ) -> tuple[Tensor, ...]:
        weight, first, second, difference = context.saved_tensors
        of_distance = of_distance.to(weight.dtype)
        to_weight = difference * of_distance
        to_moments = []
        for half, gradient in ((first, of_first), (second, of_second)):
            narrow = gradient.to(weight.dtype)
            matmul(half, narrow.T, add=to_weight, out=to_weight)
            to_moments.append(symmetric_product(matmul(weight, narrow.T), weight.T))
        return to_weight.mul_(2), *to_moments, symmetric_product(weight * of_distance, weight.T)
