"""BGRL: bootstrapped graph latents (Thakoor et al., ICLR 2022)."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from canonode.methods.baselines.two_views import TwoViews, recipe_table
from canonode.methods.training.loop import Objective
from canonode.methods.training.trained import Setup, Traits
from canonode.nn.activated import ActivatedEncoder, PReLU
from canonode.nn.encoders import MAX_WIDTH
from canonode.nn.heads import Affine, unit_length
from canonode.parameters import check_integer

_PREDICTOR_WIDTH = 512
_WARM_UP_SHARE = 0.1
_FIRST_AVERAGING_STEP = 0.01


@dataclass(kw_only=True, eq=False, repr=False)
class BGRL(TwoViews):
    """The encoder predicts, from one view, what a slow average of itself makes of the other.

    The step size rises for a tenth of the epochs, and then falls to 0 along a cosine.
    """

    _method = "bgrl"
    _traits = Traits("node with node", False, True, True, False, "O(N)")
    _recipes: ClassVar[dict[str, dict[str, Any]]] = recipe_table(
        ("epochs", "n_components", "learning_rate"),
        computers=(10_000, 128, 5e-4, 0.5, 0.4, 0.2, 0.1),
        photo=(10_000, 128, 1e-4, 0.4, 0.1, 0.1, 0.2),
        cs=(10_000, 256, 1e-5, 0.3, 0.2, 0.3, 0.4),
        physics=(10_000, 128, 1e-5, 0.4, 0.1, 0.1, 0.4),
    )

    n_components: int = 256
    epochs: int = 200
    learning_rate: float = 1e-3
    first_edge_drop: float = 0.5
    second_edge_drop: float = 0.5
    first_feature_mask: float = 0.5
    second_feature_mask: float = 0.5

    def _check_parameters(self) -> None:
        check_integer("n_components", self.n_components, 1, MAX_WIDTH // 2)
        super()._check_parameters()

    def _new_encoder(self, generator: torch.Generator) -> ActivatedEncoder:
        widths = self._inputs.width, self.n_components
        return ActivatedEncoder(
            *widths, hidden_features=2 * widths[1], activation="prelu", batch_norm=True, generator=generator
        )

    def _objective(self, setup: Setup) -> Objective:
        online, augmentations = self.encoder_, self._augmentations(setup)
        assert isinstance(online, ActivatedEncoder)
        target = self._new_encoder(setup.generator).requires_grad_(False).to(setup.device)
        predictor = torch.nn.Sequential(
            Affine(self.n_components, _PREDICTOR_WIDTH, setup.generator),
            PReLU(dtype=torch.float32),
            Affine(_PREDICTOR_WIDTH, self.n_components, setup.generator),
        ).to(setup.device)

        def draw_loss() -> Tensor:
            views = setup.views.draw(augmentations, setup.dtype)
            guesses = [unit_length(predictor(view.values)) for view in online._view_trunks(*views)]
            goals = [unit_length(view.values) for view in target._view_trunks(*views)]
            return 2 - (guesses[0] * goals[1] + guesses[1] * goals[0]).sum(1).mean()

        def follow(progress: float) -> None:
            for slow, fast in zip(target.parameters(), online.parameters(), strict=True):
                slow.lerp_(fast.detach(), _FIRST_AVERAGING_STEP * _cosine_fall(progress))

        return Objective(
            [online, predictor], draw_loss, schedule=_step_size, decoupled_decay=True, after_step=follow
        )


def _step_size(progress: float) -> float:
    if progress < _WARM_UP_SHARE:
        return progress / _WARM_UP_SHARE
    return _cosine_fall((progress - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE))


def _cosine_fall(progress: float) -> float:
    return (1 + math.cos(math.pi * progress)) / 2
