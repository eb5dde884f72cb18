"""What the baselines put on top of an encoder for training only, and their losses."""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize, softplus

from canonode.kernels.activations import add_bias_
from canonode.kernels.contrast import log_partitions
from canonode.kernels.dense import linear
from canonode.kernels.hardware import accumulator_dtype


class Affine(torch.nn.Module):
    """`torch.nn.Linear` on our kernels, with its first weights drawn from a given generator."""

    def __init__(self, in_features: int, out_features: int, generator: torch.Generator) -> None:
        super().__init__()
        bound = in_features**-0.5
        self.weight = _uniform((in_features, out_features), bound, generator)
        self.bias = _uniform((out_features,), bound, generator)

    def forward(self, values: Tensor) -> Tensor:
        return add_bias_(linear(values, self.weight), self.bias)


class Projector(torch.nn.Module):
    """Two affine layers with ELU between. Only inner products of its outputs have a meaning."""

    def __init__(self, width: int, hidden: int, generator: torch.Generator) -> None:
        super().__init__()
        self.first, self.second = Affine(width, hidden, generator), Affine(hidden, width, generator)

    def forward(self, values: Tensor) -> Tensor:
        hidden = torch.nn.functional.elu(self.first(values))
        if hidden.shape[1] + 1 >= values.shape[1]:
            projected: Tensor = self.second(hidden)
            return projected
        # The outputs span only as many dimensions as the narrow layer has. Coordinates in that span have
        # the same inner products and gradients, and make the work on all pairs that much smaller.
        span = torch.linalg.qr(torch.vstack([self.second.weight, self.second.bias]).detach().T).Q
        return add_bias_(linear(hidden, self.second.weight @ span), self.second.bias @ span)


class Discriminator(torch.nn.Module):
    """Tells true nodes from corrupted ones by the score hᵀ B s + c, with s a summary of the graph."""

    def __init__(self, width: int, generator: torch.Generator) -> None:
        super().__init__()
        # Xavier's bound for a 1×D×D tensor, as in the authors' code.
        self.weight = _uniform((width, width), math.sqrt(6 / (width * width + width)), generator)
        self.bias = torch.nn.Parameter(torch.zeros((), dtype=torch.float32))

    def forward(self, true: Tensor, corrupted: Tensor, summarised: Tensor) -> Tensor:
        """The mean binary cross-entropy, with s the sigmoid of the mean row of `summarised`."""
        summary = summarised.mean(0).to(self.weight.dtype).sigmoid()
        direction = self.weight @ summary[:, None]
        of_true, of_corrupted = (
            linear(rows, direction).to(self.bias.dtype) + self.bias for rows in (true, corrupted)
        )
        return (softplus(-of_true).mean() + softplus(of_corrupted).mean()) / 2


def info_nce_loss(first: Tensor, second: Tensor, temperature: float, dtype: torch.dtype) -> Tensor:
    """GRACE's loss: each node against every other row of both views, by cosines that are of `dtype`."""
    rows = unit_length(torch.cat([first, second]))
    # The cosine by way of the distance, whose gradient stays accurate when all rows are nearly alike.
    matches = 1 - (rows[: len(first)] - rows[len(first) :]).square().sum(1).mean() / 2
    return log_partitions(rows, temperature, dtype).mean() - matches / temperature


def unit_length(rows: Tensor) -> Tensor:
    return normalize(rows.to(accumulator_dtype(rows.dtype)))


def _uniform(shape: tuple[int, ...], bound: float, generator: torch.Generator) -> torch.nn.Parameter:
    values = torch.empty(shape, dtype=torch.float32)
    return torch.nn.Parameter(values.uniform_(-bound, bound, generator=generator))
