"""The baselines' encoder: graph convolutions with an activation after every layer."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from canonode.kernels.activations import add_bias_, add_bias_and_rectify_, leaky_rectify
from canonode.kernels.dense import linear
from canonode.kernels.feature_products import Inputs
from canonode.kernels.propagation import Chain, Propagation
from canonode.nn.encoders import GCNEncoder, Trunk, batch_normalised


class PReLU(torch.nn.PReLU):
    """One learned slope, which stays in float32 whatever the type of the values."""

    def forward(self, input: Tensor) -> Tensor:
        return leaky_rectify(input, self.weight)


ACTIVATIONS: dict[str, Callable[[], torch.nn.Module]] = {
    "relu": torch.nn.ReLU,
    "prelu": partial(PReLU, dtype=torch.float32),
    # GCA's code never lets its RReLU draw a slope, so that is always the mean one.
    "rrelu": partial(torch.nn.LeakyReLU, 11 / 48, inplace=True),
}


class ActivatedEncoder(GCNEncoder):
    """Each layer is a convolution, a bias, perhaps batch normalisation, and the activation."""

    # As in PyTorch Geometric's GCNConv, on which the baselines were published.
    _by_in_degree = True

    def __init__(self, *widths: int, activation: str, batch_norm: bool = False, **layout: Any) -> None:
        super().__init__(*widths, **layout)
        self.activations = torch.nn.ModuleList(ACTIVATIONS[activation]() for _ in self.weights)
        self.norms = torch.nn.ModuleList(
            torch.nn.BatchNorm1d(weight.shape[1], momentum=0.99, dtype=torch.float32)
            for weight in (self.weights if batch_norm else ())
        )

    def _embed(self, inputs: Inputs, propagation: Propagation | None) -> Tensor:
        return self._trunk(inputs.times(self.weights[0]), propagation).values

    def _view_trunk(self, projected: Chain, propagation: Propagation | None) -> Trunk:
        assert propagation is not None
        return self._activated(projected.then(propagation).result(), propagation)

    def _trunk(self, projected: Tensor, propagation: Callable[[Tensor], Tensor] | None) -> Trunk:
        assert propagation is not None
        return self._activated(propagation(projected), propagation)

    def _activated(self, values: Tensor, propagation: Callable[[Tensor], Tensor]) -> Trunk:
        """Continue from the first layer's sums over neighbours."""
        for layer, bias in enumerate([*self.hidden_biases, self.output_bias]):
            values = propagation(linear(values, self.weights[layer])) if layer else values
            activation = self.activations[layer]
            if self.norms:  # They would cancel the bias.
                values = activation(batch_normalised(self.norms[layer], values))
            elif isinstance(activation, torch.nn.ReLU):
                values = add_bias_and_rectify_(values, bias)
            else:
                values = activation(add_bias_(values, bias))
        return Trunk(values, None)
