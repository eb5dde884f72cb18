"""CCA-SSG: one encoder, trained so that two views agree while its dimensions stay uncorrelated."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any, Self

import torch
from torch import Tensor

from canonode.graph import Graph
from canonode.kernels.hardware import PRECISIONS, resolve_device, resolve_dtype
from canonode.methods.base import Embedder, EpochCallback
from canonode.methods.node_inputs import NodeInputs, check_input_parameters
from canonode.methods.recipes import find_recipe
from canonode.methods.training import (
    check_trainable,
    copy_of,
    restore_weights,
    seeded_globally,
    train,
    weights_of,
)
from canonode.methods.views import Augmentation, CopiedViews, lay_out
from canonode.nn import CCALoss, GCNEncoder, MLPEncoder
from canonode.nn.encoders import MAX_LAYERS, MAX_WIDTH, LayeredEncoder
from canonode.parameters import check_choice, check_integer, check_number, check_shape

_ENCODERS: dict[str, type[LayeredEncoder]] = {"gcn": GCNEncoder, "mlp": MLPEncoder}


class CCASSG(Embedder):
    """The method of Zhang, Wu, Yan, Wipf and Yu, NeurIPS 2021 (arXiv 2106.12484).

    Args:
        n_components: The width of the vectors and of the hidden layers.
        encoder: "gcn", "mlp", or a module with `forward(x, edge_index, edge_weight)`. A copy of the
            module is trained, and it sets its own width and depth. `x` is dense and holds the prepared
            features: "auto" scaling drops constant columns, and a lazy first layer fits any width.
        n_layers: The encoder's depth.
        decorrelation: λ as in the authors' code. "auto" is 0.512 over the width.
        edge_drop: The chance that a view lacks one direction of an edge.
        feature_mask: The chance that a view lacks a feature column.
        epochs: The number of full-batch Adam steps.
        learning_rate: Adam's step size.
        weight_decay: Adam's L2 penalty.
        feature_scaling: "auto" reads the scaling from the data, "none" keeps numbers as they are, and
            "row-sum" divides each row by its sum.
        text_model: A sentence-transformers model for text columns, in place of TF-IDF.
        device: "auto" takes a GPU if there is one; else "cpu", "cuda" or "cuda:N".
        precision: "float32", "bfloat16", or "auto" for bfloat16 where the hardware has it and the
            encoder is one of ours. Weights and the returned vectors are always float32.
        random_state: The seed. None draws a new one.

    Attributes:
        encoder_: The trained module.
        loss_curve_: The loss in each epoch.

    Example:
        >>> vectors = CCASSG.from_recipe("cora", random_state=0).fit_transform(graph)  # doctest: +SKIP
    """

    _method = "cca-ssg"

    def __init__(
        self,
        *,
        n_components: int = 512,
        encoder: str | torch.nn.Module = "gcn",
        n_layers: int = 2,
        decorrelation: float | str = "auto",
        edge_drop: float = 0.4,
        feature_mask: float = 0.2,
        epochs: int = 50,
        learning_rate: float = 1e-3,
        weight_decay: float = 0.0,
        feature_scaling: str = "auto",
        text_model: str | None = None,
        device: str = "auto",
        precision: str = "auto",
        random_state: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.encoder = encoder
        self.n_layers = n_layers
        self.decorrelation = decorrelation
        self.edge_drop = edge_drop
        self.feature_mask = feature_mask
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.feature_scaling = feature_scaling
        self.text_model = text_model
        self.device = device
        self.precision = precision
        self.random_state = random_state

    @classmethod
    def from_recipe(cls, name: str, **overrides: Any) -> Self:
        """The published settings for cora, citeseer, pubmed, computers, photo, cs or physics."""
        return cls(**{**find_recipe(name).model_parameters(), **overrides})

    def _check_parameters(self) -> None:
        check_integer("n_components", self.n_components, 1, MAX_WIDTH)
        check_integer("n_layers", self.n_layers, 1, MAX_LAYERS)
        check_integer("epochs", self.epochs, 0, 10**7)
        check_number("edge_drop", self.edge_drop, below=1)
        check_number("feature_mask", self.feature_mask, below=1)
        check_number("learning_rate", self.learning_rate, positive=True)
        check_number("weight_decay", self.weight_decay)
        check_choice("precision", self.precision, PRECISIONS)
        check_input_parameters(self.feature_scaling, self.text_model)
        if not isinstance(self.encoder, torch.nn.Module):
            check_choice("encoder", self.encoder, _ENCODERS)
        else:
            check_trainable(self.encoder)
        CCALoss(self.decorrelation)
        resolve_device(self.device)

    def _fit(self, graph: Graph, seed: int, on_epoch: EpochCallback | None) -> Tensor:
        device = resolve_device(self.device)
        generator = torch.Generator().manual_seed(seed)
        self._inputs, features = NodeInputs.fit(graph, self.feature_scaling, self.text_model, seed, device)
        self.encoder_ = self._new_encoder(generator).to(device)
        views = lay_out(self.encoder_, features, self._inputs.adjacency(graph), device)
        # A user's module may not be safe in bfloat16, so it gets that only on request.
        cautious = isinstance(views, CopiedViews) and self.precision == "auto"
        dtype = resolve_dtype("float32" if cautious else self.precision, device)
        augmentation = Augmentation(self.edge_drop, self.feature_mask, generator)
        loss = CCALoss(self.decorrelation)
        with nullcontext() if isinstance(self.encoder, str) else seeded_globally(seed, device):
            self.loss_curve_ = train(
                self.encoder_,
                lambda: loss(*views.pair(augmentation, dtype)),
                epochs=int(self.epochs),
                learning_rate=self.learning_rate,
                weight_decay=self.weight_decay,
                on_epoch=on_epoch,
            )
            if isinstance(self.encoder_, MLPEncoder):
                views.whole()  # Records the batch statistics of the unmasked features.
            self.encoder_.eval()
            vectors = views.whole()
        self.summary_ = (
            f"{self._inputs.summary}; {self.epochs} epochs in {str(dtype).removeprefix('torch.')} on {device}"
        )
        self.notes_ = self._inputs.notes
        return vectors

    def _transform(self, graph: Graph) -> Tensor:
        device = resolve_device(self.device)
        features = self._inputs.transform(graph)
        return lay_out(self.encoder_.to(device), features, self._inputs.adjacency(graph), device).whole()

    def _new_encoder(self, generator: torch.Generator) -> torch.nn.Module:
        if isinstance(self.encoder, torch.nn.Module):
            return copy_of(self.encoder)
        build = _ENCODERS[self.encoder]
        return build(self._inputs.width, self.n_components, n_layers=self.n_layers, generator=generator)

    def _state(self) -> dict[str, Any]:
        return {
            "inputs": self._inputs.state(),
            "weights": weights_of(self.encoder_),
            "loss_curve": self.loss_curve_,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._inputs = NodeInputs.from_state(state["inputs"])
        if isinstance(self.encoder, str):
            for layer in range(self.n_layers):
                name, n_rows = f"weights.{layer}", self.n_components if layer else self._inputs.width
                check_shape(name, state["weights"][name], n_rows, self.n_components)
        self.encoder_ = self._new_encoder(torch.Generator())
        restore_weights(self.encoder_, state["weights"])
        self.loss_curve_ = state["loss_curve"]
        self.notes_ = self._inputs.notes
