"""Sums and halo exchanges with gradients, for a loss whose rows are spread over ranks.

Every rank computes the same loss and differentiates it, and gradients flow back through each sum to all
ranks. So the ranks' gradients for a parameter add up to the true one times their number.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from canonode.kernels.dense import linear_map
from canonode.kernels.hardware import accumulator_dtype
from canonode.kernels.memory import new_matrix
from canonode.kernels.propagation import Propagation
from canonode.scale.distributed.halo import Halo
from canonode.scale.distributed.ranks import Ranks


def summed(ranks: Ranks, part: Tensor) -> Tensor:
    """The sum of all ranks' parts, with gradients."""

    def total(own: Tensor) -> Tensor:
        return ranks.sum_(own.clone(memory_format=torch.contiguous_format))

    return part if ranks.size == 1 else linear_map(part, total, total)


def average_gradients_(ranks: Ranks, parameters: Iterable[Tensor]) -> None:
    """Turns each rank's gradients into the true ones, with a single message."""
    gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
    if ranks.size == 1:
        return
    flat = torch.cat([gradient.flatten() for gradient in gradients])
    ranks.sum_(flat)
    for gradient, total in zip(gradients, flat.split([part.numel() for part in gradients]), strict=True):
        torch.div(total.view_as(gradient), ranks.size, out=gradient)


def normalised_together(ranks: Ranks, n_rows: int, norm: Any, values: Tensor) -> Tensor:
    """What the BatchNorm1d `norm` gives in training, by the statistics of all ranks' rows."""
    wide = values.to(accumulator_dtype(values.dtype))
    deviations = wide - summed(ranks, wide.sum(0)) / n_rows
    variance = summed(ranks, deviations.square().sum(0)) / n_rows
    return torch.addcmul(norm.bias, deviations, norm.weight * (variance + norm.eps).rsqrt()).to(values.dtype)


def with_halo(halo: Halo, own: Tensor) -> Tensor:
    """A rank's own rows, followed by the foreign ones that its edges reach. Without gradients."""
    rows = own
    if halo.n_rows > halo.n_own:
        rows = new_matrix(halo.n_rows, own.shape[1], own)
        rows[: halo.n_own] = own
    return halo.fill_(rows)


def propagated(halo: Halo, propagation: Propagation, own: Tensor) -> Tensor:
    """This rank's rows of the convolution of all ranks' rows, with gradients."""
    transposed = propagation.transposed
    return linear_map(
        own,
        lambda rows: propagation.matrix @ with_halo(halo, rows.detach()),
        lambda gradient: halo.add_back_(transposed @ gradient),
    )
