"""Method names, and the functions that turn one into a model."""

from os import PathLike
from typing import Any

import torch

from canonode.errors import CanonodeError, InputError
from canonode.files.model_file import read_model
from canonode.graph.record import Graph
from canonode.methods.base import Embedder, Model, VectorArray
from canonode.methods.baselines.bgrl import BGRL
from canonode.methods.baselines.deepwalk import DeepWalk, DeepWalkWithFeatures
from canonode.methods.baselines.dgi import DGI
from canonode.methods.baselines.gae import GAE
from canonode.methods.baselines.gca import GCA
from canonode.methods.baselines.grace import GRACE
from canonode.methods.baselines.mvgrl import MVGRL
from canonode.methods.baselines.raw import RawFeatures
from canonode.methods.cca_ssg.estimator import CCASSG
from canonode.methods.graph_cca.estimator import GraphCCA
from canonode.methods.link_cca.estimator import LinkCCA
from canonode.methods.recommender.estimator import Recommender
from canonode.parameters import check_choice, check_names

_ESTIMATORS = (
    CCASSG,
    GraphCCA,
    LinkCCA,
    DGI,
    MVGRL,
    GRACE,
    GCA,
    BGRL,
    GAE,
    DeepWalk,
    DeepWalkWithFeatures,
    RawFeatures,
)
METHODS: dict[str, type[Embedder]] = {"auto": GraphCCA} | {kind._method: kind for kind in _ESTIMATORS}


def make_model(method: str = "auto", *, recipe: str | None = None, **parameters: Any) -> Embedder:
    """The unfitted estimator behind a method's name.

    `recipe` names a data set whose published settings to start from, and `parameters` override them.
    With a recipe, "auto" means "cca-ssg".
    """
    if recipe is not None and method == "auto":
        method = "cca-ssg"
    estimator = METHODS[check_choice("method", method, METHODS)]
    check_names(method, parameters, estimator().get_params())
    return estimator(**parameters) if recipe is None else estimator.from_recipe(recipe, **parameters)


def embed(graph: Graph, method: str = "auto", *, align_to: Any = None, **parameters: Any) -> VectorArray:
    """A float32 vector for each node; row i belongs to `graph.ids[i]`.

    It takes what `make_model` takes, and `align_to` as in `fit`.
    """
    return make_model(method, **parameters).fit_transform(graph, align_to=align_to)


def load(path: str | PathLike[str], *, encoder: torch.nn.Module | None = None) -> Any:
    """Open a saved `Embedder` or `Recommender`. For one with your own module, pass one built the same way."""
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
    kind = Recommender if state["method"] == Recommender._method else METHODS[state["method"]]
    return kind(**parameters)


def unfitted_model(method: str | Embedder, parameters: dict[str, Any]) -> Embedder:
    """The model behind a name, or an unfitted copy of an estimator, with these parameters."""
    if isinstance(method, str):
        return make_model(method, **parameters)
    if isinstance(method, Recommender):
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
