"""Deep Graph Infomax (Veličković et al., ICLR 2019)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from canonode.kernels.gathers import reordered
from canonode.methods.training.loop import Objective
from canonode.methods.training.trained import MAX_EPOCHS, Setup, Trained, Traits
from canonode.nn.activated import ActivatedEncoder
from canonode.nn.heads import Discriminator
from canonode.parameters import check_integer

_PUBLISHED = {"epochs": 10_000, "feature_scaling": "row-sum"}


@dataclass(kw_only=True, eq=False, repr=False)
class DGI(Trained):
    """One convolution, trained to tell the graph's nodes from those of a copy with shuffled features.

    Args:
        patience: Stop after this many epochs without a new lowest loss, and keep the weights that had it.
    """

    _method = "dgi"
    _traits = Traits("node with graph", True, False, False, True, "O(N)")
    _recipes: ClassVar[dict[str, dict[str, Any]]] = {
        "cora": _PUBLISHED,
        "citeseer": _PUBLISHED,
        "pubmed": _PUBLISHED | {"n_components": 256},
    }

    epochs: int = 300
    patience: int = 20

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("patience", self.patience, 1, MAX_EPOCHS)

    def _new_encoder(self, generator: torch.Generator) -> torch.nn.Module:
        return ActivatedEncoder(
            self._inputs.width, self.n_components, n_layers=1, activation="prelu", generator=generator
        )

    def _objective(self, setup: Setup) -> Objective:
        encoder, propagation = self.encoder_, setup.views.propagation()
        assert isinstance(encoder, ActivatedEncoder)
        discriminator = Discriminator(self.n_components, setup.generator).to(setup.device)

        def draw_loss() -> Tensor:
            true, corrupted = true_and_corrupted(setup, encoder, propagation, draw_order(setup))
            loss: Tensor = discriminator(true, corrupted, true)
            return loss

        return Objective([encoder, discriminator], draw_loss, patience=self.patience)


def draw_order(setup: Setup) -> Tensor:
    return torch.randperm(setup.features.shape[0], generator=setup.generator).to(setup.device)


def true_and_corrupted(
    setup: Setup, encoder: ActivatedEncoder, propagation: Any, order: Tensor
) -> list[Tensor]:
    """Shuffling the features' rows shuffles the rows of their product, so that is computed once."""
    projected = setup.views.inputs(setup.dtype).times(encoder.weights[0])
    both = projected, reordered(projected, order)
    return [encoder._trunk(values, propagation).values for values in both]
