"""What the methods that train an encoder share. Each adds its encoder and its objective."""

from __future__ import annotations

from abc import abstractmethod
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from scipy import sparse
from torch import Tensor

from canonode.graph.record import Graph, Matrix
from canonode.kernels.hardware import PRECISIONS, resolve_device, resolve_dtype
from canonode.methods.base import Embedder, EpochCallback
from canonode.methods.node_inputs import NodeInputs, check_input_parameters
from canonode.methods.training.loop import Objective, Resumption, restore_weights, train, weights_of
from canonode.methods.training.views import CopiedViews, lay_out
from canonode.nn.encoders import MAX_WIDTH, MLPEncoder
from canonode.parameters import check_choice, check_integer, check_number, check_shape

MAX_EPOCHS = 10**7


class Traits(NamedTuple):
    """A method's row in the CCA-SSG paper's comparison."""

    compares: str
    mi_estimator: bool
    projector: bool
    asymmetric: bool
    negatives: bool
    pair_space: str


class Setup(NamedTuple):
    """What an objective is built from. `views` is what the method's `_lay_out` gave."""

    views: Any
    features: Matrix
    adjacency: sparse.csr_array
    device: torch.device
    dtype: torch.dtype
    generator: torch.Generator


@dataclass(kw_only=True, eq=False, repr=False)
class Trained(Embedder):
    """Full-batch Adam on an encoder. `CCASSG` describes the parameters.

    Attributes:
        encoder_: The trained module.
        loss_curve_: The loss in each epoch.
    """

    _traits: ClassVar[Traits]

    n_components: int = 512
    epochs: int = 50
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    feature_scaling: str = "auto"
    text_model: str | None = None
    device: str = "auto"
    precision: str = "auto"
    random_state: int | None = None

    @abstractmethod
    def _new_encoder(self, generator: torch.Generator) -> torch.nn.Module: ...

    @abstractmethod
    def _objective(self, setup: Setup) -> Objective: ...

    def _lay_out(self, features: Matrix, adjacency: sparse.csr_array, device: torch.device) -> Any:
        """The graph, made ready for the encoder. Its `whole()` gives the vectors."""
        return lay_out(self.encoder_, features, adjacency, device)

    def _global_randomness(self, seed: int, device: torch.device) -> AbstractContextManager[None]:
        return nullcontext()

    def _after_training(self, views: Any) -> None:
        if isinstance(self.encoder_, MLPEncoder):
            views.whole()  # Records the batch statistics of the unmasked features.
        self.encoder_.eval()

    def _check_parameters(self) -> None:
        check_integer("n_components", self.n_components, 1, MAX_WIDTH)
        check_integer("epochs", self.epochs, 0, MAX_EPOCHS)
        check_number("learning_rate", self.learning_rate, positive=True)
        check_number("weight_decay", self.weight_decay)
        check_choice("precision", self.precision, PRECISIONS)
        check_input_parameters(self.feature_scaling, self.text_model)
        resolve_device(self.device)

    def _fit(self, graph: Graph, seed: int, on_epoch: EpochCallback | None) -> Tensor:
        device = resolve_device(self.device)
        generator = torch.Generator().manual_seed(seed)
        self._inputs, features = NodeInputs.fit(graph, self.feature_scaling, self.text_model, seed, device)
        self.encoder_ = self._new_encoder(generator).to(device)
        adjacency = self._inputs.adjacency(graph)
        views = self._lay_out(features, adjacency, device)
        # A user's module may not be safe in bfloat16, so it gets that only on request.
        cautious = isinstance(views, CopiedViews) and self.precision == "auto"
        dtype = resolve_dtype("float32" if cautious else self.precision, device)
        with self._global_randomness(seed, device):
            self._train(
                self._objective(Setup(views, features, adjacency, device, dtype, generator)), on_epoch
            )
            self._after_training(views)
            vectors: Tensor = views.whole()
        self._summarise(dtype, device)
        return vectors

    def _train(
        self, objective: Objective, on_epoch: EpochCallback | None, resumption: Resumption | None = None
    ) -> None:
        self.loss_curve_ = train(
            objective,
            epochs=int(self.epochs),
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            on_epoch=on_epoch,
            resumption=resumption,
        )

    def _summarise(self, dtype: torch.dtype, device: torch.device, steps: str = "epochs") -> None:
        self.summary_ = (
            f"{self._inputs.summary}; {len(self.loss_curve_)} {steps} in "
            f"{str(dtype).removeprefix('torch.')} on {device}"
        )
        self.notes_ = self._inputs.notes

    def _transform(self, graph: Graph) -> Tensor:
        return self._encode(self._inputs.transform(graph), self._inputs.adjacency(graph))

    def _encode(self, features: Matrix, adjacency: sparse.csr_array) -> Tensor:
        device = resolve_device(self.device)
        self.encoder_.to(device)
        vectors: Tensor = self._lay_out(features, adjacency, device).whole()
        return vectors

    def _state(self) -> dict[str, Any]:
        return {
            "inputs": self._inputs.state(),
            "weights": weights_of(self.encoder_),
            "loss_curve": self.loss_curve_,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._inputs = NodeInputs.from_state(state["inputs"])
        self._check_saved_weights(state["weights"])
        self.encoder_ = self._new_encoder(torch.Generator())
        restore_weights(self.encoder_, state["weights"])
        self.loss_curve_ = state["loss_curve"]
        self.notes_ = self._inputs.notes

    def _check_saved_weights(self, weights: dict[str, Any]) -> None:
        """The file must really hold an encoder of about the size that is then built."""
        name = min(name for name in weights if name.endswith("weights.0"))
        check_shape(name, weights[name], self._inputs.width, max(weights[name].shape[1], self.n_components))
