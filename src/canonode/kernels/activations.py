"""Biases and rectifiers with gradients, in place or in reused memory."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from canonode.kernels.dense import column_sums
from canonode.kernels.memory import new_like, row_blocks


def add_bias_(values: Tensor, bias: Tensor) -> Tensor:
    """`values + bias` in place and in the type of `values`, with gradients."""
    result: Tensor = _Bias.apply(values, bias)
    return result


def add_bias_and_rectify_(values: Tensor, bias: Tensor) -> Tensor:
    """`relu(values + bias)` in place, with gradients."""
    result: Tensor = _BiasRelu.apply(values, bias)
    return result


def leaky_rectify(values: Tensor, slope: Tensor) -> Tensor:
    """PReLU with one slope. Torch's own gradient for it takes longer than the layer's products."""
    result: Tensor = _Leaky.apply(values, slope)
    return result


class _Bias(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, bias: Tensor) -> Tensor:
        context.mark_dirty(values)
        return values.add_(bias.to(values.dtype))

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        return gradient, column_sums(gradient)


class _BiasRelu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, bias: Tensor) -> Tensor:
        values.add_(bias.to(values.dtype)).relu_()
        context.mark_dirty(values)
        context.save_for_backward(values)
        return values

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        (output,) = context.saved_tensors
        passed = new_like(output)
        torch.ops.aten.threshold_backward.grad_input(gradient, output, 0, grad_input=passed)
        return passed, column_sums(passed)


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
