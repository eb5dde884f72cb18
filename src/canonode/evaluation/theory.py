"""The quantities in the theory of CCA-SSG, measured on views, on a model, or while a model trains."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from canonode.errors import CanonodeWarning, InputError
from canonode.evaluation.bounds import MAX_HELD_OUT, contrastive_bounds
from canonode.evaluation.information import (
    between_classes,
    covariances,
    effective_rank,
    entropy,
    spectrum,
    standardised,
)
from canonode.graph.record import Graph
from canonode.methods.base import Embedder
from canonode.methods.sampled_views import (
    MIN_NODES,
    Encoded,
    ViewSettings,
    encode_views,
    fit_watched,
    with_encoder,
)
from canonode.parameters import check_between, check_integer, check_number
from canonode.reading.graph_reader import as_graph

_FEW_NODES_PER_DIMENSION = 2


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
        info_nce: A lower bound on the information between two views, at most log `batch_size`.
        mine: Another such bound, with the same limit.
        info_max: A lower bound on the Jensen-Shannon divergence of true from random pairs, at most log 2.
        beta: The β of both bottlenecks.
        batch_size: As asked for, or a quarter of the nodes if that is less.

    Examples:
        >>> noise = np.random.default_rng(0).normal(size=(4, 400, 8))
        >>> found = cn.evaluation.measure_views(noise)
        >>> round(found.effective_rank), found.label_information
        (8, None)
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
    """Measure one encoder's vectors of the same nodes in several random views.

    Args:
        views: A K×N×D array, for K views of N nodes.
        labels: A class number for each node, negative where it has none.
        beta: The β of both bottlenecks.
        batch_size: The number of candidates for each node in InfoNCE, MINE and InfoMax.
        noise_floor: A variance added in every direction, which keeps singular covariances finite.
        seed: Picks the nodes that are held out from the critic.

    Examples:
        >>> views = vectors[:, :8] + np.random.default_rng(0).normal(0, 0.01, (4, 480, 8))
        >>> cn.evaluation.measure_views(views, graph.labels).label_information > 1
        True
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
    """Measure a fitted model's encoder on random views of a graph.

    The other arguments are those of `measure_views`.

    Args:
        model: A fitted model of a method that trains an encoder, such as `CCASSG`.
        graph: The graph, with its labels if it has any.
        n_views: The number of views.
        edge_drop: The chance that a view lacks an edge. None takes the model's own, or that of `CCASSG` for
            a method that has none.
        feature_mask: Likewise, the chance that a view lacks a feature column.
        seed: Picks the views, and the nodes that are held out from the critic.

    Examples:
        >>> trained = cn.CCASSG(n_components=8, epochs=10, random_state=0).fit(graph)
        >>> cn.evaluation.measure_model(trained, graph).input_information > 0
        True
    """
    trained, graph = with_encoder(model), as_graph(graph)
    estimator = _Estimator(beta, batch_size, noise_floor, seed)
    views = encode_views(trained, graph, ViewSettings(n_views, edge_drop, feature_mask, seed))
    return estimator.measure(_checked_views(views), graph.labels, stacklevel=3)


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
    """Fit the model exactly as `fit` would, and return the result of `measure_model` by epoch.

    The epochs are 0, each multiple of `every`, and the last, which is measured on the fitted model.
    All use the same views. The other arguments are those of `measure_model`.

    Args:
        model: The estimator to fit, of a method that trains an encoder.
        every: The number of epochs between measurements.

    Examples:
        >>> list(cn.evaluation.record_training(cn.CCASSG(n_components=8, epochs=15), graph, every=10))
        [0, 10, 15]
    """
    trained, graph = with_encoder(model), as_graph(graph)
    estimator = _Estimator(beta, batch_size, noise_floor, seed)
    history: dict[int, Measurements] = {}

    def record(epoch: int, views: Encoded) -> None:
        history[epoch] = estimator.measure(_checked_views(views), graph.labels, None if history else 5)

    fit_watched(trained, graph, ViewSettings(n_views, edge_drop, feature_mask, seed), every, record)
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


def _checked_views(views: Any) -> NDArray[Any]:
    remedy = f"Give a K×N×D array of real numbers: at least 2 views of the same {MIN_NODES} or more nodes."
    try:
        array = np.asarray(views)
    except (RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"views is not one array ({error}). {remedy}") from error
    if array.ndim != 3 or array.dtype.kind not in "biuf" or np.less(array.shape, (2, MIN_NODES, 1)).any():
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
