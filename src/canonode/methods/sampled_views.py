"""An encoder's vectors on random views of a graph, after training or during it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch.nn.parameter import is_lazy

from canonode.errors import InputError
from canonode.graph.record import Graph, Matrix
from canonode.kernels.hardware import resolve_device
from canonode.methods.base import VectorArray, draw_seed, own_torch_modes
from canonode.methods.baselines.two_views import TwoViews
from canonode.methods.cca_ssg.estimator import CCASSG
from canonode.methods.registry import METHODS
from canonode.methods.training.trained import MAX_EPOCHS, Setup, Trained
from canonode.methods.training.views import Augmentation
from canonode.nn.augmentations import draw_survivors
from canonode.parameters import check_integer, check_number

Encoded: TypeAlias = list[VectorArray]

MIN_NODES = 8
_MAX_VIEWS = 1024
_CPU = torch.device("cpu")


class ViewSettings(NamedTuple):
    """A rate of None is the model's own."""

    n_views: int
    edge_drop: float | None
    feature_mask: float | None
    seed: int


def encode_views(model: Trained, graph: Graph, wanted: ViewSettings) -> Encoded:
    model._require_fit()
    return _Sampler(model, graph, wanted).encoded_by(model)


def fit_watched(
    model: Trained, graph: Graph, wanted: ViewSettings, every: int, watch: Callable[[int, Encoded], None]
) -> None:
    """Fit the model, and show `watch` the same views at epoch 0, each multiple of `every`, and the last."""
    check_integer("every", every, 1, MAX_EPOCHS)
    model._check_parameters()
    seed, fresh = draw_seed(model.random_state), model._unfitted_copy()
    # The loop reports only after a step, but a fit without steps has the same first weights.
    untrained = model._unfitted_copy().set_params(epochs=0, random_state=seed)
    untrained._fit_quietly(graph, None)
    sampler = _Sampler(untrained, graph, wanted)
    watch(0, sampler.encoded_by(untrained))

    def on_epoch(epoch: int, epochs: int, _loss: float) -> None:
        if epoch % every == 0 and epoch < epochs:
            with _as_if_finished(fresh, sampler.features, sampler.adjacency):
                watch(epoch, sampler.encoded_by(fresh))

    model._fit_through(fresh, graph, seed, on_epoch)
    watch(len(model.loss_curve_), sampler.encoded_by(model))


class _Sampler:
    """Fixed random views of a graph, for any model with the given one's inputs."""

    def __init__(self, model: Trained, graph: Graph, wanted: ViewSettings) -> None:
        n_views, edge_drop, feature_mask, seed = wanted
        check_integer("n_views", n_views, 2, _MAX_VIEWS)
        if graph.n_nodes < MIN_NODES:
            raise InputError(f"The graph has {graph.n_nodes} nodes. Give one with at least {MIN_NODES}.")
        given = {"edge_drop": edge_drop, "feature_mask": feature_mask}
        rates: dict[str, Any] = {
            name: check_number(name, rate, below=1) for name, rate in given.items() if rate is not None
        }
        self._seed, self._masks = seed, []
        with own_torch_modes(model.device):
            self.features, self.adjacency = model._inputs.transform(graph), model._inputs.adjacency(graph)
            kinds = cycle(replace(kind, **rates) for kind in self._augmentations(model))
            for _, kind in zip(range(n_views), kinds, strict=False):
                columns = draw_survivors(self.features.shape[1], kind.feature_mask, kind.generator, _CPU)
                edges = draw_survivors(self.adjacency.nnz, kind.edge_drop, kind.generator, _CPU)
                self._masks.append((columns.numpy(), edges.numpy()))

    def encoded_by(self, model: Trained) -> Encoded:
        # A user's module may draw random numbers even in evaluation mode.
        with own_torch_modes(), model._global_randomness(self._seed, resolve_device(model.device)):
            encoded = [model._encode(*self._view(*masks)).detach().float().cpu() for masks in self._masks]
        return [view.numpy() for view in encoded]

    def _augmentations(self, model: Trained) -> tuple[Augmentation, ...]:
        # A stream of its own, since the model's seed may equal this one and must not replay its draws.
        generator = torch.Generator().manual_seed(int(np.random.default_rng(self._seed).integers(2**31)))
        if isinstance(model, TwoViews):
            setup = Setup(None, self.features, self.adjacency, _CPU, torch.float32, generator)
            return model._augmentations(setup)
        owner = model if isinstance(model, CCASSG) else CCASSG()
        return (Augmentation(owner.edge_drop, owner.feature_mask, generator),)

    def _view(self, columns: NDArray[np.bool_], edges: NDArray[np.bool_]) -> tuple[Matrix, sparse.csr_array]:
        if isinstance(self.features, np.ndarray):
            return self.features * columns, _keeping(self.adjacency, edges)
        return _keeping(self.features, columns[self.features.indices]), _keeping(self.adjacency, edges)


def _keeping(matrix: sparse.csr_array, entries: NDArray[np.bool_]) -> sparse.csr_array:
    kept = matrix.copy()
    kept.data *= entries
    kept.eliminate_zeros()
    return kept


@contextmanager
def _as_if_finished(model: Trained, features: Matrix, adjacency: sparse.csr_array) -> Iterator[None]:
    """Ends the training for a moment, and then puts back the mode and the batch statistics."""
    saved = [(buffer, buffer.clone()) for buffer in model.encoder_.buffers() if not is_lazy(buffer)]
    model._after_training(model._lay_out(features, adjacency, resolve_device(model.device)))
    yield
    for buffer, value in saved:
        buffer.copy_(value)
    model.encoder_.train()


def with_encoder(model: Any) -> Trained:
    if not isinstance(model, Trained):
        names = ", ".join(name for name, kind in METHODS.items() if issubclass(kind, Trained))
        raise InputError(
            f"A {type(model).__name__} has no trained encoder to measure. Give a model of one of: {names}. "
            "For views that you have embedded yourself, use measure_views."
        )
    return model
