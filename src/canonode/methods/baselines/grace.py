"""GRACE: deep graph contrastive representation learning (Zhu et al., 2020)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from canonode.kernels.contrast import MIN_TEMPERATURE
from canonode.methods.baselines.two_views import TwoViews, recipe_table
from canonode.methods.training.loop import Objective
from canonode.methods.training.trained import Setup, Traits
from canonode.nn.activated import ACTIVATIONS, ActivatedEncoder
from canonode.nn.encoders import MAX_WIDTH
from canonode.nn.heads import Projector, info_nce_loss
from canonode.parameters import check_between, check_choice, check_integer

_COLUMNS = ("epochs", "learning_rate", "n_components", "projector_width", "activation", "temperature")
# From the example in DGL, since the authors' own were tuned for another split.
_CITATION_RECIPES = recipe_table(
    _COLUMNS,
    cora=(400, 5e-4, 256, 256, "relu", 0.4, 0.3, 0.4, 0.3, 0.4),
    citeseer=(100, 1e-3, 512, 512, "prelu", 0.4, 0.3, 0.3, 0.3, 0.3),
    pubmed=(1500, 1e-3, 256, 256, "relu", 0.7, 0.4, 0.1, 0.0, 0.2),
)
GCA_RECIPES = recipe_table(
    _COLUMNS,
    computers=(2000, 0.01, 128, 128, "rrelu", 0.2, 0.6, 0.3, 0.2, 0.3),
    photo=(2000, 0.1, 256, 64, "relu", 0.3, 0.3, 0.5, 0.1, 0.1),
    cs=(1000, 5e-4, 256, 256, "rrelu", 0.4, 0.3, 0.2, 0.3, 0.4),
    physics=(1500, 0.01, 128, 64, "rrelu", 0.5, 0.4, 0.1, 0.1, 0.4),
)


@dataclass(kw_only=True, eq=False, repr=False)
class GRACE(TwoViews):
    """InfoNCE: a node must be nearer to itself in the other view than to any other node in either.

    Args:
        projector_width: The hidden width of the projector, which only the loss sees.
        activation: "relu", "prelu" or "rrelu".
        temperature: The τ that divides the cosines.
    """

    _method = "grace"
    _traits = Traits("node with node", False, True, False, True, "O(N²)")
    _recipes: ClassVar[dict[str, dict[str, Any]]] = _CITATION_RECIPES | GCA_RECIPES

    n_components: int = 128
    epochs: int = 200
    learning_rate: float = 5e-4
    projector_width: int = 128
    activation: str = "relu"
    temperature: float = 0.4

    def _check_parameters(self) -> None:
        check_integer("n_components", self.n_components, 1, MAX_WIDTH // 2)
        super()._check_parameters()
        check_integer("projector_width", self.projector_width, 1, MAX_WIDTH)
        check_choice("activation", self.activation, ACTIVATIONS)
        check_between("temperature", self.temperature, MIN_TEMPERATURE, 100)

    def _new_encoder(self, generator: torch.Generator) -> torch.nn.Module:
        return ActivatedEncoder(
            self._inputs.width,
            self.n_components,
            hidden_features=2 * self.n_components,
            activation=self.activation,
            generator=generator,
        )

    def _objective(self, setup: Setup) -> Objective:
        encoder, augmentations = self.encoder_, self._augmentations(setup)
        assert isinstance(encoder, ActivatedEncoder)
        projector = Projector(self.n_components, self.projector_width, setup.generator).to(setup.device)

        def draw_loss() -> Tensor:
            views = encoder._view_trunks(*setup.views.draw(augmentations, setup.dtype))
            # The projector's biases can dwarf the differences between nodes, which bfloat16 would erase.
            first, second = (projector(view.values.float()) for view in views)
            return info_nce_loss(first, second, self.temperature, setup.dtype)

        return Objective([encoder, projector], draw_loss)
