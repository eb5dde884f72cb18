"""Biases and rectifiers with gradients, in place or in reused memory."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from canonode.kernels.dense import column_sums
from canonode.kernels.memory import new_like, row_blocks


def add_bias_(values: Tensor, bias: Tensor) -> Tensor:
    """`values + bias` in place and in the type of `values`, with gradients."""
    result: Tensor = _Bias.apply(values, bias, False)
    return result


def add_bias_and_rectify_(values: Tensor, bias: Tensor) -> Tensor:
    """`relu(values + bias)` in place, with gradients."""
    result: Tensor = _Bias.apply(values, bias, True)
    return result


def leaky_rectify(values: Tensor, slope: Tensor) -> Tensor:
    """PReLU with one slope. Torch's own gradient for it takes longer than the layer's products."""
    result: Tensor = _Leaky.apply(values, slope)
    return result


class _Bias(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, bias: Tensor, rectifies: bool) -> Tensor:
        context.mark_dirty(values.add_(bias.to(values.dtype)))
        if rectifies:
            context.save_for_backward(values.relu_())
        return values

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        if context.saved_tensors:
            (output,) = context.saved_tensors
            gradient = torch.ops.aten.threshold_backward.grad_input(
                gradient, output, 0, grad_input=new_like(output)
            )
        return gradient, column_sums(gradient), None


class _Leaky(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, slope: Tensor) -> Tensor:
        context.save_for_backward(values)
        context.slope = slope.item()
        output: Tensor = torch.ops.aten.leaky_relu.out(values, context.slope, out=new_like(values))
        return output

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        (values,) = context.saved_tensors
        passed = new_like(values)
        sums = []
        for rows in row_blocks(values):
            scratch = torch.clamp_max(values[rows], 0, out=passed[rows])
            sums.append(column_sums(scratch.mul_(gradient[rows])))
            torch.ops.aten.leaky_relu_backward.grad_input(
                gradient[rows], values[rows], context.slope, False, grad_input=scratch
            )
        return passed, torch.stack(sums).sum()[None]
