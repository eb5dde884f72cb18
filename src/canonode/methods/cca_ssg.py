"""CCA-SSG: one encoder, trained so that two views agree while its dimensions stay uncorrelated."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar

import torch

from canonode.kernels.hardware import resolve_dtype
from canonode.methods.recipes import RECIPES
from canonode.methods.trained import Setup, Trained, Traits
from canonode.methods.training import Objective, check_trainable, copy_of, seeded_globally
from canonode.methods.views import Augmentation, CopiedViews
from canonode.nn import CCALoss, GCNEncoder, MLPEncoder
from canonode.nn.encoders import MAX_LAYERS, LayeredEncoder
from canonode.parameters import check_choice, check_integer, check_number, check_shape

_ENCODERS: dict[str, type[LayeredEncoder]] = {"gcn": GCNEncoder, "mlp": MLPEncoder}


@dataclass(kw_only=True, eq=False, repr=False)
class CCASSG(Trained):
    """The method of Zhang, Wu, Yan, Wipf and Yu, NeurIPS 2021 (arXiv 2106.12484).

    Args:
        n_components: The width of the vectors and of the hidden layers.
        encoder: "gcn", "mlp", or a module with `forward(x, edge_index, edge_weight)`. A copy of the
            module is trained, and it sets its own width and depth. `x` is dense and holds the prepared
            features: "auto" scaling drops constant columns, and a lazy first layer fits any width.
        n_layers: The encoder's depth.
        decorrelation: λ as in the authors' code. "auto" is 0.512 over the width.
        invariance: The weight of the loss's other term, which only an ablation changes.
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
    _traits = Traits("feature with feature", False, False, False, False, "O(D²)")
    _recipes: ClassVar[dict[str, dict[str, Any]]] = {
        name: recipe.model_parameters() for name, recipe in RECIPES.items()
    }

    encoder: str | torch.nn.Module = "gcn"
    n_layers: int = 2
    decorrelation: float | str = "auto"
    invariance: float = 1.0
    edge_drop: float = 0.4
    feature_mask: float = 0.2

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_layers", self.n_layers, 1, MAX_LAYERS)
        check_number("edge_drop", self.edge_drop, below=1)
        check_number("feature_mask", self.feature_mask, below=1)
        if not isinstance(self.encoder, torch.nn.Module):
            check_choice("encoder", self.encoder, _ENCODERS)
        else:
            check_trainable(self.encoder)
        CCALoss(self.decorrelation, invariance=self.invariance)

    def _new_encoder(self, generator: torch.Generator) -> torch.nn.Module:
        if isinstance(self.encoder, torch.nn.Module):
            return copy_of(self.encoder)
        build = _ENCODERS[self.encoder]
        return build(self._inputs.width, self.n_components, n_layers=self.n_layers, generator=generator)

    def _objective(self, setup: Setup) -> Objective:
        augmentation = Augmentation(self.edge_drop, self.feature_mask, setup.generator)
        loss = CCALoss(self.decorrelation, invariance=self.invariance)
        return Objective([self.encoder_], lambda: loss(*setup.views.pair(augmentation, setup.dtype)))

    def _training_dtype(self, views: Any, device: torch.device) -> torch.dtype:
        # A user's module may not be safe in bfloat16, so it gets that only on request.
        cautious = isinstance(views, CopiedViews) and self.precision == "auto"
        return resolve_dtype("float32" if cautious else self.precision, device)

    def _global_randomness(self, seed: int, device: torch.device) -> AbstractContextManager[None]:
        return nullcontext() if isinstance(self.encoder, str) else seeded_globally(seed, device)

    def _after_training(self, views: Any) -> None:
        if isinstance(self.encoder_, MLPEncoder):
            views.whole()  # Records the batch statistics of the unmasked features.
        self.encoder_.eval()

    def _check_saved_weights(self, weights: dict[str, Any]) -> None:
        for layer in range(self.n_layers if isinstance(self.encoder, str) else 0):
            name, n_rows = f"weights.{layer}", self.n_components if layer else self._inputs.width
            check_shape(name, weights[name], n_rows, self.n_components)
