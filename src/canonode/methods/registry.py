"""Method names, and the functions that turn one into a model."""

from collections.abc import Iterator, Mapping
from os import PathLike
from pkgutil import resolve_name
from typing import Any

import torch

from canonode.errors import CanonodeError, InputError
from canonode.files.model_file import read_model
from canonode.graph.record import Graph
from canonode.methods.base import Embedder, Model, VectorArray
from canonode.parameters import check_choice, check_names

_HOMES = {
    "auto": "graph_cca.estimator:GraphCCA",
    "cca-ssg": "cca_ssg.estimator:CCASSG",
    "graph-cca": "graph_cca.estimator:GraphCCA",
    "link-cca": "link_cca.estimator:LinkCCA",
    "dgi": "baselines.dgi:DGI",
    "mvgrl": "baselines.mvgrl:MVGRL",
    "grace": "baselines.grace:GRACE",
    "gca": "baselines.gca:GCA",
    "bgrl": "baselines.bgrl:BGRL",
    "gae": "baselines.gae:GAE",
    "deepwalk": "baselines.deepwalk:DeepWalk",
    "deepwalk+features": "baselines.deepwalk:DeepWalkWithFeatures",
    "raw": "baselines.raw:RawFeatures",
}


class _Methods(Mapping[str, type[Embedder]]):
    """Imports a method when it is asked for, so that a run waits only for its own."""

    def __getitem__(self, name: str) -> type[Embedder]:
        kind: type[Embedder] = resolve_name(f"canonode.methods.{_HOMES[name]}")
        return kind

    def __iter__(self) -> Iterator[str]:
        return iter(_HOMES)

    def __len__(self) -> int:
        return len(_HOMES)


METHODS = _Methods()


def make_model(method: str = "auto", *, recipe: str | None = None, **parameters: Any) -> Embedder:
    """The unfitted estimator behind a method's name.

    Args:
        method: "auto" or "graph-cca" for `GraphCCA`, "link-cca" for `LinkCCA`, "cca-ssg" for `CCASSG`, or a
            baseline: "dgi", "mvgrl", "grace", "gca", "bgrl", "gae", "deepwalk", "deepwalk+features" or "raw".
        recipe: A data set whose published settings to start from, such as "cora". With a recipe, "auto"
            means "cca-ssg".
        **parameters: The estimator's, such as `n_components` and `random_state`. They override the recipe.

    Examples:
        >>> cn.make_model("cca-ssg", epochs=5)
        CCASSG(epochs=5)
    """
    if recipe is not None and method == "auto":
        method = "cca-ssg"
    estimator = METHODS[check_choice("method", method, METHODS)]
    check_names(method, parameters, estimator().get_params())
    return estimator(**parameters) if recipe is None else estimator.from_recipe(recipe, **parameters)


def embed(graph: Graph, method: str = "auto", *, align_to: Any = None, **parameters: Any) -> VectorArray:
    """A float32 vector for each node; row i belongs to `graph.ids[i]`.

    The other arguments are those of `make_model`.

    Args:
        graph: The graph to learn from.
        align_to: As in `Embedder.fit`.

    Examples:
        >>> cn.embed(graph, n_components=16, random_state=0).shape
        (480, 16)
    """
    return make_model(method, **parameters).fit_transform(graph, align_to=align_to)


def load(path: str | PathLike[str], *, encoder: torch.nn.Module | None = None) -> Any:
    """Open a saved `Embedder` or `Recommender`.

    Args:
        path: The file that `save` wrote.
        encoder: For a model that was trained with your own module, one that is built the same way.

    Examples:
        >>> model.save("model.canonode")
        >>> cn.load("model.canonode").space_ == model.space_
        True
    """
    state = read_model(path)
    try:
        model = _unfitted(state, encoder)
        model._check_parameters()
        model._restore(state)
        model._restore_common(state, path)
        model._fitted_parameters, model.summary_ = model.get_params(deep=False), state["summary"]
    except CanonodeError as error:
        raise InputError(f"{path}: {error}") from error
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not a model that this version can use ({error!r}). Upgrade Canonode if a newer "
            "version wrote it, or save the model again."
        ) from error
    return model


def _unfitted(state: dict[str, Any], encoder: torch.nn.Module | None) -> Model:
    parameters = dict(state["parameters"])
    if parameters.get("encoder", "") is None:
        if encoder is None:
            raise InputError(
                "This model has its own encoder. Pass one like it: canonode.load(path, encoder=module)."
            )
        parameters["encoder"] = encoder
    elif encoder is not None:
        raise InputError("This model was not trained with a user's module. Leave the encoder argument out.")
    if state["method"] in METHODS:
        return METHODS[state["method"]](**parameters)
    from canonode.methods.recommender.estimator import Recommender

    return {Recommender._method: Recommender}[state["method"]](**parameters)


def unfitted_model(method: str | Embedder, parameters: dict[str, Any]) -> Embedder:
    """The model behind a name, or an unfitted copy of an estimator, with these parameters."""
    if isinstance(method, str):
        return make_model(method, **parameters)
    if isinstance(method, Model) and not isinstance(method, Embedder):
        raise InputError(
            "This model is a recommender, which gives no vectors. Ask it with canonode recommend --model "
            "FILE, or its recommend method. For vectors that rank links, use the method 'link-cca'."
        )
    if not isinstance(method, Embedder):
        raise InputError(
            f"method is a {type(method).__name__}. Give a name such as 'auto', or a Canonode estimator, such "
            "as canonode.load(path)."
        )
    check_names(method._method, parameters, method.get_params())
    model: Embedder = method.__sklearn_clone__().set_params(**parameters)
    return model
