"""A graph laid out for an encoder: random pairs of views for training, and the whole for inference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from canonode.graph.record import Matrix
from canonode.kernels.feature_products import Inputs, prepare_inputs
from canonode.kernels.memory import as_tensor
from canonode.kernels.propagation import EdgeStructure, Propagation, neighbourly_order, runs_in_panels
from canonode.methods.training.loop import checked_output
from canonode.nn import CCALoss, GCNEncoder, drop_edges, mask_features
from canonode.nn.augmentations import draw_survivors
from canonode.nn.encoders import LayeredEncoder


@dataclass(frozen=True)
class Augmentation:
    """A rate holds for all edges or columns, or is a tensor with one for each."""

    edge_drop: float | Tensor
    feature_mask: float | Tensor
    generator: torch.Generator


def edge_list(adjacency: sparse.csr_array, device: torch.device) -> tuple[Tensor, Tensor]:
    """Sources above targets, and the weights."""
    entries = adjacency.tocoo()
    ends = torch.from_numpy(np.stack([entries.col, entries.row]).astype(np.int64))
    return ends.to(device), torch.tensor(entries.data, device=device)


def lay_out(
    encoder: torch.nn.Module, features: Matrix, adjacency: sparse.csr_array, device: torch.device
) -> MaskedViews | CopiedViews:
    """The fastest layout that the encoder allows. A subclass with its own `forward` must run that."""
    if isinstance(encoder, LayeredEncoder) and type(encoder).forward is LayeredEncoder.forward:
        return MaskedViews(encoder, features, adjacency, device)
    return CopiedViews(encoder, features, *edge_list(adjacency, device))


class MaskedViews:
    """For our own encoders a view is two masks on one fixed structure, and sparse features stay sparse.

    With an `order`, the rows are those nodes. The edges keep their numbers, so a seed draws the same views.
    """

    def __init__(
        self,
        encoder: LayeredEncoder,
        features: Matrix,
        adjacency: sparse.csr_array,
        device: torch.device,
        order: NDArray[np.intp] | None = None,
    ) -> None:
        encoder._check_width(features.shape)
        self._encoder, self._features, self._adjacency = encoder, features, adjacency
        self._device, self._order = device, order
        self.inputs = cache(
            lambda dtype: prepare_inputs(features if order is None else features[order], device, dtype)
        )

    @cached_property
    def _edges(self) -> EdgeStructure | None:
        if not isinstance(self._encoder, GCNEncoder):
            return None
        ends, weights = edge_list(self._adjacency, self._device)
        if self._order is not None:
            ends = as_tensor(np.argsort(self._order), self._device)[ends]
        return EdgeStructure(ends, weights, self._features.shape[0], self._encoder._by_in_degree)

    def in_fastest_order(self, dtype: torch.dtype) -> MaskedViews:
        """For a loss that ignores the order of the nodes."""
        n_nodes = self._features.shape[0]
        if not isinstance(self._encoder, GCNEncoder) or not runs_in_panels(n_nodes, dtype, self._device):
            return self
        order = neighbourly_order(self._adjacency)
        return MaskedViews(self._encoder, self._features, self._adjacency, self._device, order)

    def draw(
        self, augmentations: Sequence[Augmentation], dtype: torch.dtype
    ) -> tuple[Inputs, list[Tensor] | None, list[Propagation | None]]:
        """Two views, as the arguments of an encoder's `_view_trunks`."""
        masks, propagations = [], []
        for view in augmentations:
            masks.append(
                draw_survivors(self._features.shape[1], view.feature_mask, view.generator, self._device)
            )
            propagations.append(self.propagation(view))
        return self.inputs(dtype), None if all(mask.all() for mask in masks) else masks, propagations

    def draw_loss(self, loss: CCALoss, augmentation: Augmentation, dtype: torch.dtype) -> Tensor:
        first, second = self._encoder._view_trunks(*self.draw([augmentation] * 2, dtype))
        return loss._of_views(first.values, second.values, first.weight, first.centred)

    def whole(self) -> Tensor:
        """The output on the unchanged graph, in float32 so that it is the same on any processor."""
        self.inputs.cache_clear()
        return self._encoder._embed(self.inputs(torch.float32), self.propagation())

    def propagation(self, view: Augmentation | None = None) -> Propagation | None:
        if self._edges is None:
            return None
        if view is None:
            return self._edges.propagation()
        keep = draw_survivors(self._edges.n_edges, view.edge_drop, view.generator, self._device)
        return self._edges.propagation(keep)


class CopiedViews:
    """A user's module gets dense features and an edge list in its own type, copied for each view."""

    def __init__(
        self, encoder: torch.nn.Module, features: Matrix, edge_index: Tensor, edge_weight: Tensor
    ) -> None:
        dense = features if isinstance(features, np.ndarray) else features.toarray()
        dtype = next((part.dtype for part in encoder.parameters() if part.is_floating_point()), torch.float32)
        self._x = as_tensor(dense, edge_index.device).to(dtype)
        self._encoder, self._edge_index, self._edge_weight = encoder, edge_index, edge_weight.to(dtype)

    def draw_loss(self, loss: CCALoss, augmentation: Augmentation, dtype: torch.dtype) -> Tensor:
        outputs, generator = [], augmentation.generator
        for _ in range(2):
            x = mask_features(self._x, float(augmentation.feature_mask), generator=generator)
            edges = drop_edges(
                self._edge_index, float(augmentation.edge_drop), self._edge_weight, generator=generator
            )
            with torch.autocast(x.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
                outputs.append(self._encode(x, *edges))
        return loss.forward(outputs[0], outputs[1])

    def whole(self) -> Tensor:
        # The module may write to its input, and may return one of its own parameters.
        return self._encode(self._x.clone(), self._edge_index, self._edge_weight).clone()

    def _encode(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None) -> Tensor:
        try:
            output = self._encoder(x, edge_index, edge_weight)
        except Exception as error:
            error.add_note(
                f"Canonode called forward(x, edge_index, edge_weight) with x of shape {tuple(x.shape)}."
            )
            raise
        return checked_output(output, len(x), "nodes")
