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
# Threads that sum rows of their own need not wait for each other, but each needs a total of its own.
_OWN_TOTALS_BYTES = 8 << 20
STAGGER = 64


def uses_blas(like: Tensor) -> bool:
    """Whether products of this type go to the processor's BLAS, which reads strided matrices in place."""
    return like.is_cpu and like.dtype == torch.float32 and not _HAS_ONEDNN


def new_staggered(n_rows: int, n_columns: int, like: Tensor) -> Tensor:
    """Like `new_matrix`. Rows a power of two apart evict each other from the cache, so these are not."""
    if not uses_blas(like) or n_columns % (4 * STAGGER):
        return new_matrix(n_rows, n_columns, like)
    return new_matrix(n_rows, n_columns + STAGGER, like)[:, :n_columns]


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
    """Sums `block.T @ block` over blocks of rows, computing little more than one triangle."""

    def __init__(self, width: int, like: Tensor) -> None:
        self._width, self._like = width, like.new_empty(0, dtype=accumulator_dtype(like.dtype))
        threads = torch.get_num_threads()
        self._shares = threads if uses_blas(like) and 4 * threads * width**2 <= _OWN_TOTALS_BYTES else 1
        self._strips = [
            (panel, self._like.new_zeros(self._shares, panel.stop - panel.start, width - panel.start))
            for panel in _gram_panels(width)
        ]

    def add(self, block: Tensor) -> None:
        even = len(block) - len(block) % self._shares if self._shares > 1 else 0
        if even:
            shares = block[:even].unflatten(0, (self._shares, -1))
            for panel, strip in self._strips:
                strip.baddbmm_(shares[..., panel].mT, shares[..., panel.start :])
        if even < len(block):
            rest = block[even:]
            columns = rest.T.contiguous() if _prefers_onednn(rest.T, rest) else rest.T
            for panel, strip in self._strips:
                strip[0] += _product(columns[panel], columns[panel.start :].T)

    def result(self) -> Tensor:
        upper = new_matrix(self._width, self._width, self._like)
        for panel, strip in self._strips:
            torch.sum(strip, 0, out=upper[panel, panel.start :])
        return _mirrored_(upper)


def symmetric_product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right` where that is known to be symmetric, without gradients."""
    if not uses_blas(left):  # The other back ends lose more by several calls than they save.
        return matmul(left, right)
    upper = new_matrix(len(left), len(left), left)
    for panel in _gram_panels(len(left)):
        torch.mm(left[panel], right[:, panel.start :], out=upper[panel, panel.start :])
    return _mirrored_(upper)


def column_sums(matrix: Tensor) -> Tensor:
    """Sums down the columns in at least float32, without a converted copy of the matrix."""
    if matrix.dtype == accumulator_dtype(matrix.dtype):
        return matrix.sum(0)
    # Each short run's sum is rounded to bfloat16, but those errors average out.
    whole = len(matrix) - len(matrix) % _SUM_RUN
    runs = matrix[:whole].reshape(-1, _SUM_RUN, matrix.shape[1]).sum(1)
    return runs.float().sum(0) + matrix[whole:].float().sum(0)


def in_parts(mean: Tensor, dtype: torch.dtype) -> Tensor:
    """Rows that add up to the column means. One bfloat16 row would leave an offset that biases gradients."""
    rough = mean.to(dtype)
    return rough[None] if dtype == mean.dtype else torch.stack([rough, (mean - rough).to(dtype)])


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


def _gram_panels(width: int) -> list[slice]:
    return [slice(start, min(start + _GRAM_PANEL, width)) for start in range(0, width, _GRAM_PANEL)]


def _mirrored_(upper: Tensor) -> Tensor:
    for panel in _gram_panels(len(upper)):
        upper[panel.stop :, panel] = upper[panel, panel.stop :].T
    return upper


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
