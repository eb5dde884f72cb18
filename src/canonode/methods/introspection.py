"""What other packages may ask of an estimator. As members, these would be public for ever."""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from canonode.errors import MissingExtraError
from canonode.graph.record import Graph
from canonode.methods.base import Embedder, EpochCallback, Method, VectorArray, draw_seed
from canonode.scale.memory_plan import Size
from canonode.tables.options import option
from canonode.tables.remembered import Remembered

if TYPE_CHECKING:
    from canonode.methods.recommender.estimator import Recommender
    from canonode.methods.training.trained import Trained, Traits


def method_name(model: Embedder | type[Embedder]) -> str:
    return model._method


def device_of(model: Embedder) -> str:
    return model._device


def recipes_of(kind: type[Method]) -> dict[str, dict[str, Any]]:
    return kind._recipes


def traits_of(kind: type[Trained]) -> Traits:
    return kind._traits


def fit_quietly(model: Embedder, graph: Graph, on_epoch: EpochCallback | None = None) -> VectorArray:
    """`fit_transform` without the warning of a collapse, for vectors that the user never gets."""
    return model._fit_quietly(graph, on_epoch)


def fitted_parameters(model: Embedder) -> dict[str, Any]:
    """Those of the fit, whatever was set since."""
    return model._fitted_parameters


def remembered_reading(model: Embedder) -> Remembered | None:
    return (model._continuity.reading or {}) if model.__sklearn_is_fitted__() else None


def fitted_graph(recommender: Recommender) -> Graph:
    return recommender._graph


def columns_read(model: Embedder) -> list[str] | None:
    """The node columns that a fitted model reads, or None for a method that never reads any."""
    state = model._state()
    features = state.get("inputs", state).get("features")
    if features is None:
        return None
    sources = (block["source"] for block in features["blocks"])
    return [name for source in sources for name in source.get("names", [source.get("name", "")])]


def feature_width(model: Embedder) -> int:
    """How many features a fitted model reads. It is 0 for one that is not fitted."""
    featurizer = getattr(getattr(model, "_inputs", model), "featurizer", getattr(model, "_featurizer", None))
    return 0 if featurizer is None else int(featurizer.width)


def check_parameters(model: Method) -> None:
    """Refuse any value that is out of range."""
    model._check_parameters()


def check_before_fitting(model: Method) -> None:
    """Refuse now what a fit would refuse only after the graph has been read."""
    model._check_parameters()
    if not isinstance(model.random_state, np.random.RandomState | np.random.Generator):
        draw_seed(model.random_state)
    model._require_libraries()
    if getattr(model, "text_model", None) and find_spec("sentence_transformers") is None:
        raise MissingExtraError(option("text_model"), "sentence-transformers")


def bytes_in_memory(model: Embedder, size: Size) -> int:
    """What working on a graph in memory takes, beside the graph."""
    return model._whole_bytes(size)
