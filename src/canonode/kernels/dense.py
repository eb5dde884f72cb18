"""Dense products, sent to whichever of torch's back ends is fastest for the type."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from canonode.kernels.hardware import accumulator_dtype
from canonode.kernels.memory import new_matrix, row_blocks

# Torch sends float32 to MKL, which leaves AVX-512 unused on AMD processors. Elsewhere MKL is the faster.
_HAS_ONEDNN = (
    torch.backends.cpu.get_cpu_capability() == "AVX512"
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    and "Intel" not in str(getattr(torch.cpu, "get_capabilities", dict)())
)
_ONEDNN_MIN_WORK = 1 << 22
_GRAM_PANEL = 128
_SUM_RUN = 32


def matmul(left: Tensor, right: Tensor, *, add: Tensor | None = None, out: Tensor | None = None) -> Tensor:
    """`left @ right + add` for a tall `left`, without gradients. `out` may be `add` itself."""
    if out is None:
        out = new_matrix(left.shape[0], right.shape[1], left)
    if not _prefers_onednn(left, right):
        return torch.mm(left, right, out=out) if add is None else torch.addmm(add, left, right, out=out)
    for rows in row_blocks(out):
        if add is None:
            out[rows] = _product(left[rows], right)
        else:
            torch.add(add[rows], _product(left[rows], right), out=out[rows])
    return out


def add_product_(total: Tensor, left: Tensor, right: Tensor) -> None:
    """`total += left @ right`, without gradients. `total` may have a wider type."""
    if total.dtype == left.dtype and not _prefers_onednn(left, right):
        total.addmm_(left, right)
    else:
        total += _product(left, right)


def cross_product(left: Tensor, right: Tensor) -> Tensor:
    """`left.T @ right`, summed over blocks of rows in at least float32."""
    total = left.new_zeros((left.shape[1], right.shape[1]), dtype=accumulator_dtype(left.dtype))
    for rows in row_blocks(right):
        add_product_(total, left[rows].T, right[rows])
    return total


class GramSum:
    """Sums `block.T @ block` over blocks of rows, computing little more than the upper triangle."""

    def __init__(self, width: int, like: Tensor) -> None:
        self._upper = like.new_zeros((width, width), dtype=accumulator_dtype(like.dtype))

    def add(self, block: Tensor) -> None:
        columns = block.T.contiguous() if _prefers_onednn(block.T, block) else block.T
        for start in range(0, len(columns), _GRAM_PANEL):
            panel = slice(start, start + _GRAM_PANEL)
            self._upper[panel, start:] += _product(columns[panel], columns[start:].T)

    def result(self) -> Tensor:
        for start in range(0, len(self._upper), _GRAM_PANEL):
            end = start + _GRAM_PANEL
            self._upper[end:, start:end] = self._upper[start:end, end:].T
        return self._upper


def column_sums(matrix: Tensor) -> Tensor:
    """Sums down the columns in at least float32, without a converted copy of the matrix."""
    if matrix.dtype == accumulator_dtype(matrix.dtype):
        return matrix.sum(0)
    # Each short run's sum is rounded to bfloat16, but those errors average out.
    whole = len(matrix) - len(matrix) % _SUM_RUN
    runs = matrix[:whole].reshape(-1, _SUM_RUN, matrix.shape[1]).sum(1)
    return runs.float().sum(0) + matrix[whole:].float().sum(0)


def linear(inputs: Tensor, weight: Tensor) -> Tensor:
    """`inputs @ weight` in the type of `inputs`, with gradients. The weight keeps its own type."""
    result: Tensor = _Linear.apply(inputs, weight)
    return result


def linear_map(
    values: Tensor, apply: Callable[[Tensor], Tensor], transposed: Callable[[Tensor], Tensor]
) -> Tensor:
    """`apply(values)` with gradients, for a linear function and its transpose, which need have none."""
    result: Tensor = _LinearMap.apply(values, apply, transposed)
    return result


def _prefers_onednn(left: Tensor, right: Tensor) -> bool:
    return (
        _HAS_ONEDNN
        and left.dtype == torch.float32
        and left.is_cpu
        and left.numel() * right.shape[1] >= _ONEDNN_MIN_WORK
    )


def _product(left: Tensor, right: Tensor) -> Tensor:
    if not _prefers_onednn(left, right):
        return left @ right
    # A weight with gaps between its rows falls to a reference kernel, a thousand times slower.
    weight = right.T if right.T.is_contiguous() else right.contiguous().T
    result: Tensor = torch.ops.mkldnn._linear_pointwise(left.detach(), weight.detach(), None, "none", [], "")
    return result


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        narrow = weight.to(inputs.dtype)
        context.save_for_backward(inputs, narrow)
        return matmul(inputs, narrow)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        inputs, weight = context.saved_tensors
        wants_inputs, wants_weight = context.needs_input_grad
        return (
            matmul(gradient, weight.T) if wants_inputs else None,
            cross_product(inputs, gradient) if wants_weight else None,
        )


class _LinearMap(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, apply: Callable[[Tensor], Tensor], transposed: Any) -> Tensor:
        context.transposed = transposed
        return apply(values)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.transposed(gradient), None, None
