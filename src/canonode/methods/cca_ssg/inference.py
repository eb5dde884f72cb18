"""Our encoders' exact output, one layer for all nodes at a time, in any space."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from canonode.graph.record import Matrix
from canonode.kernels.dense import matmul
from canonode.kernels.memory import as_tensor
from canonode.kernels.smoothing import Operator
from canonode.kernels.sparse import Csr
from canonode.nn import GCNEncoder, MLPEncoder
from canonode.scale.space import RowMatrix, Space

# A space in main memory may hold far more than the encoder's GPU does.
_VALUES_SENT_AT_ONCE = 1 << 26


def infer(
    encoder: GCNEncoder | MLPEncoder, space: Space, features: RowMatrix, *, record: bool = False
) -> RowMatrix:
    """With `record`, an MLP first takes its batch statistics from these features."""
    weights = [weight.detach() for weight in encoder.weights]
    if isinstance(encoder, GCNEncoder):
        values = _convolved(encoder, space, features, weights)
    else:
        values = space.keep(space.map(partial(_times, space.device, weights[0]), features))
        if record:
            _record_statistics(encoder, space, values, weights)
        for norm, weight in zip(encoder.norms, weights[1:], strict=True):
            values = space.map(partial(_normalised_times, norm, 1.0, weight), values)
    return space.map(partial(torch.add, encoder.output_bias.detach().to(space.device)), values)


def _convolved(encoder: GCNEncoder, space: Space, features: RowMatrix, weights: list[Tensor]) -> RowMatrix:
    def smoothed(matrix: RowMatrix) -> RowMatrix:
        return space.smooth(Operator.with_loops(), matrix)

    # The weight and the sum over neighbours commute, so the sum takes the narrower side.
    if weights[0].shape[0] < weights[0].shape[1]:
        values = smoothed(space.keep(space.map(partial(_dense, space.device), features)))
        values = space.map(partial(_times, space.device, weights[0]), values)
    else:
        values = smoothed(space.keep(space.map(partial(_times, space.device, weights[0]), features)))
    for bias, weight in zip(encoder.hidden_biases, weights[1:], strict=True):
        values = space.keep(space.map(partial(_rectified, bias.detach().to(space.device)), values))
        values = space.map(partial(_times, space.device, weight), smoothed(values))
    return values


def _record_statistics(encoder: MLPEncoder, space: Space, values: RowMatrix, weights: list[Tensor]) -> None:
    """As a pass in training mode does: that divides by N to normalise, and by N − 1 to record."""
    n_nodes = space.n_nodes
    for layer, norm in enumerate(encoder.norms, 1):
        mean = space.mean(values)
        squares = space.total(partial(_squared_deviations, mean), values)
        norm.get_buffer("running_mean").copy_(mean)
        norm.get_buffer("running_var").copy_(squares / (n_nodes - 1))
        if layer < len(encoder.norms):
            values = space.keep(
                space.map(partial(_normalised_times, norm, 1 - 1 / n_nodes, weights[layer]), values)
            )


def _squared_deviations(mean: Tensor, block: Tensor) -> Tensor:
    return (block - mean).square_().sum(0)


def _normalised_times(norm: Any, variance_share: float, weight: Tensor, block: Tensor) -> Tensor:
    scale = norm.weight.detach() * (norm.running_var * variance_share + norm.eps).rsqrt()
    mean, scale, bias = (part.to(block.device) for part in (norm.running_mean, scale, norm.bias.detach()))
    return _times(block.device, weight, (block - mean).mul_(scale).add_(bias).relu_())


def _rectified(bias: Tensor, block: Tensor) -> Tensor:
    return (block + bias).relu_()


def _dense(device: torch.device, block: Matrix | Tensor) -> Tensor:
    if isinstance(block, Tensor):
        return block.to(device)
    return as_tensor(block if isinstance(block, np.ndarray) else block.toarray(), device)


def _times(device: torch.device, weight: Tensor, block: Matrix | Tensor) -> Tensor:
    """The product on `device`, computed where the weight is."""
    if device == weight.device:
        return _product(weight, block)
    result = torch.empty((block.shape[0], weight.shape[1]), dtype=weight.dtype, device=device)
    step = max(_VALUES_SENT_AT_ONCE // max(weight.shape), 1)
    for start in range(0, len(result), step):
        result[start : start + step] = _product(weight, block[start : start + step])
    return result


def _product(weight: Tensor, block: Matrix | Tensor) -> Tensor:
    if sparse.issparse(block):
        return Csr.from_scipy(block, weight.device, weight.dtype) @ weight
    return matmul(_dense(weight.device, block), weight)
