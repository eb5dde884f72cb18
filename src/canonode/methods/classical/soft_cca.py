"""CCA with an encoder for each view, and a penalty in place of the whitening constraint."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from canonode.errors import InputError, TrainingError
from canonode.kernels.algebra import Floats
from canonode.kernels.hardware import resolve_device
from canonode.methods.base import draw_seed, own_torch_modes
from canonode.methods.classical.cca import PairedEstimator, Scaling
from canonode.methods.training.loop import (
    Objective,
    check_trainable,
    checked_output,
    copy_of,
    seeded_globally,
    train,
)
from canonode.methods.training.trained import MAX_EPOCHS
from canonode.nn import CCALoss, MLPEncoder
from canonode.nn.encoders import MAX_WIDTH
from canonode.parameters import check_integer, check_number


@dataclass(kw_only=True, eq=False, repr=False)
class SoftCCA(PairedEstimator):
    """Trains one encoder on X and one on Y with `CCALoss`, by full-batch Adam on standardised columns.

    The variates come in no order, and are only nearly uncorrelated. `CCA` on them mends both.
    It has the methods of `CCA`.

    Args:
        n_components: The number of pairs of variates.
        encoder: "mlp", "linear", or two modules with `forward(x)`, for X and for Y. Copies of the modules
            are trained, and they set their own width and depth.
        n_layers: The MLP's depth.
        hidden_features: The width of the MLP's hidden layers.
        decorrelation: λ. Below 0.25, strong pairs may crowd out weak ones.
        epochs: The number of Adam steps.
        learning_rate: Adam's step size.
        weight_decay: Adam's L2 penalty.
        device: "auto" takes a GPU if there is one; else "cpu", "cuda" or "cuda:N".
        random_state: The seed. None draws a new one.
        x_only: Makes `fit_transform` return only the variates of X, as a Pipeline's next step needs.

    Attributes:
        correlations_: The correlation of each pair on the fitted samples. `score` checks it on others.
        x_encoder_: The trained module for X.
        y_encoder_: That for Y.
        loss_curve_: The loss in each epoch.

    Examples:
        >>> x = np.random.default_rng(0).normal(size=500)
        >>> cn.SoftCCA(n_components=1, epochs=100, random_state=0).fit(x, x**2).score(x, x**2) > 0.9
        True
    """

    n_components: int = 2
    encoder: str | tuple[torch.nn.Module, torch.nn.Module] = "mlp"
    n_layers: int = 2
    hidden_features: int = 64
    decorrelation: float = 1.0
    epochs: int = 500
    learning_rate: float = 0.03
    weight_decay: float = 0.0
    device: str = "auto"
    random_state: int | None = None
    x_only: bool = False

    def _fit(self, x: NDArray[Any], y: NDArray[Any]) -> None:
        loss, device = CCALoss(self.decorrelation), resolve_device(self.device)
        seed, scalings = draw_seed(self.random_state), (Scaling.of(x), Scaling.of(y))
        built_in = isinstance(self.encoder, str)
        with own_torch_modes(), nullcontext() if built_in else seeded_globally(seed, device):
            encoders = self._new_encoders((x.shape[1], y.shape[1]), seed).to(device)
            inputs = [_as_input(scalings[side].apply(part), encoders) for side, part in enumerate((x, y))]

            def encode_both() -> list[Tensor]:
                return [_encoded(*pair) for pair in zip(encoders, inputs, strict=True)]

            curve = train(
                Objective([encoders], lambda: loss(*encode_both())),
                epochs=check_integer("epochs", self.epochs, 0, MAX_EPOCHS),
                learning_rate=check_number("learning_rate", self.learning_rate, positive=True),
                weight_decay=check_number("weight_decay", self.weight_decay),
                on_epoch=None,
            )
            if built_in:
                encode_both()  # Records the batch statistics of the final weights.
            encoders.eval()
            outputs = [_as_array(output) for output in encode_both()]
        self._encoders, self.loss_curve_ = encoders, curve
        self.x_encoder_, self.y_encoder_ = encoders
        self._input_scalings, self._output_scalings = scalings, [Scaling.of(output) for output in outputs]

    def _project(self, side: int, matrix: NDArray[Any]) -> Floats:
        with own_torch_modes():
            inputs = _as_input(self._input_scalings[side].apply(matrix), self._encoders)
            return self._output_scalings[side].apply(_as_array(_encoded(self._encoders[side], inputs)))

    def _new_encoders(self, widths: tuple[int, int], seed: int) -> torch.nn.ModuleList:
        given: Any = self.encoder
        if isinstance(given, str) and given in ("linear", "mlp"):
            generator = torch.Generator().manual_seed(seed)
            return torch.nn.ModuleList(
                MLPEncoder(
                    width,
                    check_integer("n_components", self.n_components, 1, MAX_WIDTH),
                    n_layers=1 if given == "linear" else self.n_layers,
                    hidden_features=self.hidden_features,
                    generator=generator,
                )
                for width in widths
            )
        is_pair = isinstance(given, tuple | list) and len(given) == 2
        if not is_pair or not all(isinstance(part, torch.nn.Module) for part in given):
            raise InputError(f"encoder is {given!r}. Use 'mlp', 'linear', or two modules: for X and for Y.")
        # Copied as one, so that the layers that they share stay shared.
        both = copy_of(torch.nn.ModuleList(given))
        assert isinstance(both, torch.nn.ModuleList)
        check_trainable(both)
        return both


def _as_input(matrix: Floats, encoders: torch.nn.Module) -> Tensor:
    weight = next(part for part in encoders.parameters() if part.is_floating_point())
    return torch.from_numpy(matrix).to(weight.device, weight.dtype).contiguous()


def _encoded(encoder: torch.nn.Module, inputs: Tensor) -> Tensor:
    # The module may write to its input.
    return checked_output(encoder(inputs.clone()), len(inputs), "samples")


def _as_array(output: Tensor) -> Floats:
    array: Floats = output.detach().cpu().double().numpy()
    if not np.isfinite(array).all():
        raise TrainingError("Some variates are not finite. Lower learning_rate, or remove huge values.")
    return array
