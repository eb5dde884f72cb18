"""The paper's two encoders. Training and `forward` run the same layers on the same kernels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from scipy import sparse
from torch import Tensor

from canonode.errors import InputError
from canonode.kernels.activations import add_bias_and_rectify_
from canonode.kernels.dense import linear
from canonode.kernels.feature_products import DenseInputs, Inputs, SparseInputs
from canonode.kernels.hardware import accumulator_dtype
from canonode.kernels.propagation import Chain, EdgeStructure, Propagation
from canonode.nn.augmentations import check_edge_list
from canonode.parameters import check_integer

MAX_WIDTH = 8192
MAX_LAYERS = 64


class Trunk(NamedTuple):
    """An encoder's output short of its last affine map: `values @ weight + bias` completes it.

    The loss ignores a bias and can fold a weight in, so training stops here. It ignores the columns' means
    too, and need not remove them from values that are `centred` already.
    """

    values: Tensor
    weight: Tensor | None
    centred: bool = False


class LayeredEncoder(torch.nn.Module, ABC):
    """A stack of affine layers, with weights stored as in×out matrices."""

    _by_in_degree = False

    def __init__(
        self,
        in_features: int,
        out_features: int = 512,
        *,
        n_layers: int = 2,
        hidden_features: int | None = None,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        hidden = out_features if hidden_features is None else hidden_features
        widths = [
            check_integer("in_features", in_features, 1, 2**31 - 1),
            *[check_integer("hidden_features", hidden, 1, MAX_WIDTH)]
            * (check_integer("n_layers", n_layers, 1, MAX_LAYERS) - 1),
            check_integer("out_features", out_features, 1, MAX_WIDTH),
        ]
        self.weights = torch.nn.ParameterList(
            torch.empty(shape, dtype=torch.float32) for shape in pairwise(widths)
        )
        self.output_bias = torch.nn.Parameter(torch.zeros(out_features, dtype=torch.float32))
        self._build(generator)

    def forward(
        self, x: Tensor, edge_index: Tensor | None = None, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Embed the nodes.

        Args:
            x: The N×F features, dense or sparse.
            edge_index: A 2×E tensor of node numbers, with sources above targets. `MLPEncoder` needs none.
            edge_weight: A weight of at least 0 for each edge. None gives each the weight 1.
        """
        self._check_width(x.shape)
        kind = x.device.type
        if torch.is_autocast_enabled(kind):
            x = x.to(torch.get_autocast_dtype(kind))
        elif not x.is_floating_point():
            x = x.to(self.weights[0].dtype)
        with torch.autocast(kind, enabled=False):
            return self._embed(_as_inputs(x), self._propagation(x, edge_index, edge_weight))

    def _check_width(self, shape: Sequence[int]) -> None:
        if len(shape) != 2:
            raise InputError(f"The features have shape {tuple(shape)}. Give a matrix with a row per node.")
        if shape[1] != len(self.weights[0]):
            raise InputError(
                f"The features have shape {tuple(shape)}, but the encoder takes {len(self.weights[0]):,} for "
                f"each node. Build it with in_features={shape[-1]}."
            )

    def _embed(self, inputs: Inputs, propagation: Propagation | None) -> Tensor:
        values, weight, _ = self._trunk(inputs.times(self.weights[0]), propagation)
        output = values if weight is None else linear(values, weight)
        return output + self.output_bias.to(output.dtype)

    def _view_trunks(
        self, inputs: Inputs, masks: Sequence[Tensor] | None, propagations: Sequence[Propagation | None]
    ) -> list[Trunk]:
        """The trunks of two views, which share what they can of the first product."""
        if masks is None:
            projected = [Chain(inputs.times(self.weights[0]))] * 2
        else:
            projected = inputs.masked_times(self.weights[0], *masks, staggered=propagations[0] is not None)
        return [self._view_trunk(*view) for view in zip(projected, propagations, strict=True)]

    def _view_trunk(self, projected: Chain, propagation: Propagation | None) -> Trunk:
        return self._trunk(projected.result(), propagation)

    def _propagation(
        self, x: Tensor, edge_index: Tensor | None, edge_weight: Tensor | None
    ) -> Propagation | None:
        return None

    @abstractmethod
    def _build(self, generator: torch.Generator | None) -> None:
        """Draw the first weights, and add any layers between them."""

    @abstractmethod
    def _trunk(self, projected: Tensor, propagation: Propagation | None) -> Trunk:
        """Continue from the features times the first weight, which must be left unchanged."""


class GCNEncoder(LayeredEncoder):
    """Graph convolutions with ReLU between them and nothing after the last.

    A layer gives node i the sum of w·(x_j W) / √(out-degree(j) · in-degree(i)) over its edges j → i
    of weight w, plus a bias. A loop of weight 1 is first added to every node.

    Args:
        in_features: The number of feature columns.
        out_features: The width of the vectors.
        n_layers: The depth.
        hidden_features: The width of the hidden layers. None takes `out_features`.
        generator: Draws the first weights. None takes torch's global one.

    Examples:
        >>> encoder = cn.nn.GCNEncoder(16, 8, n_layers=2)
        >>> encoder(torch.randn(3, 16), torch.tensor([[0, 1], [1, 0]])).shape
        torch.Size([3, 8])
    """

    def _build(self, generator: torch.Generator | None) -> None:
        for weight in self.weights:
            torch.nn.init.xavier_uniform_(weight, generator=generator)
        self.hidden_biases = torch.nn.ParameterList(
            torch.zeros(len(weight), dtype=torch.float32) for weight in list(self.weights)[1:]
        )

    def _propagation(self, x: Tensor, edge_index: Tensor | None, edge_weight: Tensor | None) -> Propagation:
        check_edge_list(edge_index, edge_weight)
        assert edge_index is not None
        if edge_index.numel() and not 0 <= edge_index.min() <= edge_index.max() < len(x):
            raise InputError(
                f"edge_index runs from {int(edge_index.min())} to {int(edge_index.max())}, but x has "
                f"{len(x):,} rows. Number the nodes from 0."
            )
        if edge_weight is None:
            edge_weight = torch.ones(edge_index.shape[1], device=x.device)
        if edge_weight.dim() != 1:
            raise InputError(f"edge_weight has shape {tuple(edge_weight.shape)}. Give a flat tensor.")
        unusable = edge_weight[~(edge_weight.isfinite() & (edge_weight >= 0))]
        if len(unusable):
            raise InputError(f"edge_weight holds {unusable[0].item()}. Give finite weights of at least 0.")
        weights = edge_weight.to(accumulator_dtype(x.dtype))
        return EdgeStructure(edge_index, weights, len(x), self._by_in_degree).propagation()

    def _trunk(self, projected: Tensor, propagation: Propagation | None) -> Trunk:
        assert propagation is not None
        return self._from_first_sums(propagation(projected), [propagation] * len(self.hidden_biases))

    def _view_trunk(self, projected: Chain, propagation: Propagation | None) -> Trunk:
        assert propagation is not None
        sums = projected.then(propagation)
        if len(self.weights) == 1:
            return Trunk(sums.result(centred=True), None, True)
        if len(self.weights) == 2:
            values = sums.then(propagation).result(self.hidden_biases[0], centred=True)
            return Trunk(values, self.weights[1], True)
        return self._from_first_sums(sums.result(), [propagation] * len(self.hidden_biases))

    def _from_first_sums(self, sums: Tensor, propagations: Sequence[Callable[[Tensor], Tensor]]) -> Trunk:
        """Continue from the first layer's sums over neighbours, with a propagation for each later layer."""
        values, pending = sums, None
        for bias, weight, propagation in zip(
            self.hidden_biases, list(self.weights)[1:], propagations, strict=True
        ):
            values = values if pending is None else linear(values, pending)
            # Propagating before the weight gives the same result, and leaves the last one free to fold.
            values, pending = propagation(add_bias_and_rectify_(values, bias)), weight
        return Trunk(values, pending)


class MLPEncoder(LayeredEncoder):
    """Linear layers with batch normalisation and ReLU between them. It ignores the edges.

    Evaluation mode uses the statistics of the last batch seen in training mode, so pass the whole,
    unmasked features once before switching to it.

    The arguments are those of `GCNEncoder`.

    Examples:
        >>> cn.nn.MLPEncoder(16, 8)(torch.randn(3, 16)).shape
        torch.Size([3, 8])
    """

    def _build(self, generator: torch.Generator | None) -> None:
        for weight in self.weights:
            bound = len(weight) ** -0.5
            torch.nn.init.uniform_(weight, -bound, bound, generator=generator)
        torch.nn.init.uniform_(self.output_bias, -bound, bound, generator=generator)
        # Batch normalisation would cancel a bias before it, so the hidden layers have none.
        self.norms = torch.nn.ModuleList(
            torch.nn.BatchNorm1d(len(weight), momentum=1.0, dtype=torch.float32)
            for weight in list(self.weights)[1:]
        )

    def _trunk(self, projected: Tensor, propagation: Propagation | None) -> Trunk:
        return self._normalised_by(batch_normalised, projected)

    def _normalised_by(
        self, normalise: Callable[[torch.nn.Module, Tensor], Tensor], projected: Tensor
    ) -> Trunk:
        values, pending = projected, None
        for norm, weight in zip(self.norms, list(self.weights)[1:], strict=True):
            values = values if pending is None else linear(values, pending)
            values, pending = normalise(norm, values).relu_(), weight
        return Trunk(values, pending)


def batch_normalised(norm: torch.nn.Module, values: Tensor) -> Tensor:
    """The only types that batch normalisation mixes are float32 parameters and narrower values."""
    own = next(norm.parameters()).dtype
    result: Tensor = norm(values if own == accumulator_dtype(values.dtype) else values.to(own))
    return result.to(values.dtype)


def _as_inputs(x: Tensor) -> Inputs:
    if x.layout == torch.strided or x.requires_grad:
        return DenseInputs(x.to_dense())
    entries = x.to_sparse_coo().coalesce().cpu()
    values = entries.values().to(accumulator_dtype(x.dtype)).numpy()
    return SparseInputs(
        sparse.csr_array((values, tuple(entries.indices().numpy())), x.shape), x.device, x.dtype
    )
