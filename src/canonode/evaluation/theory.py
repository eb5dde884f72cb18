"""The quantities in the theory of CCA-SSG, measured on views, on a model, or while a model trains."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from torch.nn.parameter import is_lazy

from canonode.errors import CanonodeWarning, InputError
from canonode.evaluation.bounds import MAX_HELD_OUT, contrastive_bounds
from canonode.evaluation.information import (
    Views,
    between_classes,
    covariances,
    effective_rank,
    entropy,
    spectrum,
    standardised,
)
from canonode.graph.record import Graph, Matrix
from canonode.kernels.hardware import resolve_device
from canonode.methods.base import Embedder, own_torch_modes
from canonode.methods.baselines.two_views import TwoViews
from canonode.methods.cca_ssg.estimator import CCASSG
from canonode.methods.registry import METHODS
from canonode.methods.training.trained import MAX_EPOCHS, Setup, Trained
from canonode.methods.training.views import Augmentation
from canonode.nn.augmentations import draw_survivors
from canonode.parameters import check_between, check_integer, check_number
from canonode.reading.graph_reader import as_graph

_MIN_NODES = 8
_MAX_VIEWS = 1024
_FEW_NODES_PER_DIMENSION = 2
_CPU = torch.device("cpu")


@dataclass(frozen=True, kw_only=True)
class Measurements:
    """In nats, with X a node, S a view of it, Z the view's standardised vector and T the node's label.

    The entropies are those of Gaussians. As in the paper, H(Z | S) counts as 0, so I(S; Z) is H(Z).

    Attributes:
        entropy: H(Z).
        entropy_given_input: H(Z | X).
        input_information: I(Z; X), which is H(Z) − H(Z | X).
        view_information: I(Z; S | X), which is H(Z | X).
        self_supervised_bottleneck: I(X; Z) − β I(S; Z).
        label_information: I(Z; T) on the labelled nodes. Without any, this and the next two are None.
        entropy_given_label: H(Z | T).
        supervised_bottleneck: I(T; Z) − β I(X; Z).
        effective_rank: From 1, if all columns are alike, to the width, if they are uncorrelated.
        info_nce, mine: Lower bounds on the information between two views, at most log `batch_size`.
        info_max: A lower bound on the Jensen-Shannon divergence of true from random pairs, at most log 2.
        beta: The β of both bottlenecks.
        batch_size: As asked for, or a quarter of the nodes if that is less.
    """

    entropy: float
    entropy_given_input: float
    input_information: float
    view_information: float
    self_supervised_bottleneck: float
    label_information: float | None
    entropy_given_label: float | None
    supervised_bottleneck: float | None
    effective_rank: float
    info_nce: float
    mine: float
    info_max: float
    beta: float
    batch_size: int


def measure_views(
    views: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    beta: float = 0.5,
    batch_size: int = 256,
    noise_floor: float = 1e-4,
    seed: int = 0,
) -> Measurements:
    """Measure a K×N×D array: one encoder's vectors of the same N nodes in each of K random views.

    Args:
        labels: A class number for each node, negative where it has none.
        beta: The β of both bottlenecks.
        batch_size: The number of candidates for each node in InfoNCE, MINE and InfoMax.
        noise_floor: A variance added in every direction, which keeps singular covariances finite.
        seed: Picks the nodes that are held out from the critic.
    """
    estimator = _Estimator(beta, batch_size, noise_floor, seed)
    array = _checked_views(views)
    return estimator.measure(array, _checked_labels(labels, array.shape[1]), stacklevel=3)


def measure_model(
    model: Embedder,
    graph: Graph,
    *,
    n_views: int = 8,
    edge_drop: float | None = None,
    feature_mask: float | None = None,
    beta: float = 0.5,
    batch_size: int = 256,
    noise_floor: float = 1e-4,
    seed: int = 0,
) -> Measurements:
    """Measure a fitted model's encoder on random views of a graph, with the graph's labels if it has any.

    `edge_drop` and `feature_mask` default to the model's own, or to those of `CCASSG` for a method that
    has none. `seed` also picks the views. `measure_views` describes the rest.
    """
    trained, graph = _with_encoder(model), as_graph(graph)
    trained._require_fit()
    estimator = _Estimator(beta, batch_size, noise_floor, seed)
    views = _Sampler(trained, graph, n_views, edge_drop, feature_mask, seed).encoded_by(trained)
    return estimator.measure(views, graph.labels, stacklevel=3)


def record_training(
    model: Embedder,
    graph: Graph,
    *,
    every: int = 10,
    n_views: int = 8,
    edge_drop: float | None = None,
    feature_mask: float | None = None,
    beta: float = 0.5,
    batch_size: int = 256,
    noise_floor: float = 1e-4,
    seed: int = 0,
) -> dict[int, Measurements]:
    """Fit the model exactly as `fit` would, and return `measure_model`'s result by epoch.

    The epochs are 0, each multiple of `every`, and the last, which is measured on the fitted model.
    All use the same views.
    """
    trained, graph = _with_encoder(model), as_graph(graph)
    check_integer("every", every, 1, MAX_EPOCHS)
    trained._check_parameters()
    estimator, model_seed = _Estimator(beta, batch_size, noise_floor, seed), trained._draw_seed()
    # The loop reports only after a step, but a fit without steps has the same first weights.
    untrained = trained._unfitted_copy().set_params(epochs=0, random_state=model_seed)
    untrained._fit_through(untrained._unfitted_copy(), graph, model_seed, None)
    sampler = _Sampler(untrained, graph, n_views, edge_drop, feature_mask, seed)
    history = {0: estimator.measure(sampler.encoded_by(untrained), graph.labels, stacklevel=3)}
    fresh = trained._unfitted_copy()

    def record(epoch: int, epochs: int, _loss: float) -> None:
        if epoch % every == 0 and epoch < epochs:
            with _as_if_finished(fresh, sampler.features, sampler.adjacency):
                history[epoch] = estimator.measure(sampler.encoded_by(fresh), graph.labels)

    trained._fit_through(fresh, graph, model_seed, record)
    history[len(trained.loss_curve_)] = estimator.measure(sampler.encoded_by(trained), graph.labels)
    return history


@dataclass(frozen=True)
class _Estimator:
    beta: float
    batch_size: int
    noise_floor: float
    seed: int

    def __post_init__(self) -> None:
        check_number("beta", self.beta)
        check_integer("batch_size", self.batch_size, 2, MAX_HELD_OUT)
        check_between("noise_floor", self.noise_floor, 1e-8, 1)
        check_integer("seed", self.seed, 0, 2**32 - 1)

    def measure(
        self, raw: NDArray[Any], labels: NDArray[np.int64] | None, stacklevel: int | None = None
    ) -> Measurements:
        """With a `stacklevel`, warns if the nodes are too few."""
        views, floor = standardised(raw), self.noise_floor
        n_labelled = 0 if labels is None else int(np.count_nonzero(labels >= 0))
        n_nodes, width = n_labelled or views.shape[1], views.shape[2]
        if stacklevel and n_nodes < _FEW_NODES_PER_DIMENSION * width:
            warnings.warn(
                f"{n_nodes:,} {'labelled ' if n_labelled else ''}nodes are few for {width:,} dimensions, so "
                "the estimates from them are strongly biased. Use more nodes or a lower n_components.",
                CanonodeWarning,
                stacklevel=stacklevel,
            )
        total, within = covariances(views)
        variances = spectrum(total)
        whole, given_input = entropy(variances, floor), entropy(spectrum(within), floor)
        of_input = whole - given_input
        of_label = given_label = None
        if labels is not None and n_labelled:
            labelled = total if n_labelled == len(labels) else covariances(views, labels >= 0).total
            given_label = entropy(spectrum(labelled - between_classes(views, labels)), floor)
            of_label = entropy(spectrum(labelled), floor) - given_label
        return Measurements(
            entropy=whole,
            entropy_given_input=given_input,
            input_information=of_input,
            view_information=given_input,
            self_supervised_bottleneck=of_input - self.beta * whole,
            label_information=of_label,
            entropy_given_label=given_label,
            supervised_bottleneck=None if of_label is None else of_label - self.beta * of_input,
            effective_rank=effective_rank(variances),
            beta=self.beta,
            **contrastive_bounds(views, self.batch_size, floor, self.seed)._asdict(),
        )


class _Sampler:
    """Fixed random views of a graph, for any model with the given one's inputs."""

    def __init__(
        self,
        model: Trained,
        graph: Graph,
        n_views: int,
        edge_drop: float | None,
        feature_mask: float | None,
        seed: int,
    ) -> None:
        check_integer("n_views", n_views, 2, _MAX_VIEWS)
        if graph.n_nodes < _MIN_NODES:
            raise InputError(f"The graph has {graph.n_nodes} nodes. Give one with at least {_MIN_NODES}.")
        given = {"edge_drop": edge_drop, "feature_mask": feature_mask}
        rates: dict[str, Any] = {
            name: check_number(name, rate, below=1) for name, rate in given.items() if rate is not None
        }
        self._seed, self._masks = seed, []
        with own_torch_modes():
            self.features, self.adjacency = model._inputs.transform(graph), model._inputs.adjacency(graph)
            kinds = cycle(replace(kind, **rates) for kind in self._augmentations(model))
            for _, kind in zip(range(n_views), kinds, strict=False):
                columns = draw_survivors(self.features.shape[1], kind.feature_mask, kind.generator, _CPU)
                edges = draw_survivors(self.adjacency.nnz, kind.edge_drop, kind.generator, _CPU)
                self._masks.append((columns.numpy(), edges.numpy()))

    def encoded_by(self, model: Trained) -> Views:
        # A user's module may draw random numbers even in evaluation mode.
        with own_torch_modes(), model._global_randomness(self._seed, resolve_device(model.device)):
            encoded = [model._encode(*self._view(*masks)).detach().float().cpu() for masks in self._masks]
        return _checked_views([view.numpy() for view in encoded])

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


def _with_encoder(model: Any) -> Trained:
    if not isinstance(model, Trained):
        names = ", ".join(name for name, kind in METHODS.items() if issubclass(kind, Trained))
        raise InputError(
            f"A {type(model).__name__} has no trained encoder to measure. Give a model of one of: {names}. "
            "For views that you have embedded yourself, use measure_views."
        )
    return model


def _checked_views(views: Any) -> NDArray[Any]:
    remedy = f"Give a K×N×D array of real numbers: at least 2 views of the same {_MIN_NODES} or more nodes."
    try:
        array = np.asarray(views)
    except (RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"views is not one array ({error}). {remedy}") from error
    if array.ndim != 3 or array.dtype.kind not in "biuf" or np.less(array.shape, (2, _MIN_NODES, 1)).any():
        raise InputError(f"views has shape {array.shape} and type {array.dtype}. {remedy}")
    if not np.isfinite(array).all():
        view, node, column = np.argwhere(~np.isfinite(array))[0]
        raise InputError(f"View {view} holds {array[view, node, column]} in row {node}. Give finite vectors.")
    return array


def _checked_labels(labels: ArrayLike | None, n_nodes: int) -> NDArray[np.int64] | None:
    if labels is None:
        return None
    array = np.asarray(labels)
    if array.shape != (n_nodes,) or array.dtype.kind not in "biu":
        raise InputError(
            f"labels has shape {array.shape} and type {array.dtype}. Give a class number for each of the "
            f"{n_nodes:,} nodes, and -1 where there is none."
        )
    return array.astype(np.int64)
