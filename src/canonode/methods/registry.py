"""Method names, and the functions that turn one into a model."""

import difflib
from os import PathLike
from typing import Any

import torch

from canonode.errors import CanonodeError, InputError
from canonode.graph import Graph
from canonode.io.model_file import read_model
from canonode.methods.base import Embedder, Vectors
from canonode.methods.cca_ssg import CCASSG
from canonode.methods.graph_cca import GraphCCA
from canonode.methods.recipes import find_recipe
from canonode.parameters import check_choice

METHODS: dict[str, type[Embedder]] = {"auto": GraphCCA, "cca-ssg": CCASSG, "graph-cca": GraphCCA}


def make_model(method: str = "auto", *, recipe: str | None = None, **parameters: Any) -> Embedder:
    """The unfitted estimator behind a method's name.

    `recipe` names a data set whose published settings to start from, and `parameters` override them.
    With a recipe, "auto" means "cca-ssg".
    """
    if recipe is not None:
        if method not in ("auto", "cca-ssg"):
            raise InputError(f"The method {method!r} has no recipe {recipe!r}. Use 'cca-ssg', or no recipe.")
        method, parameters = "cca-ssg", {**find_recipe(recipe).model_parameters(), **parameters}
    estimator = METHODS[check_choice("method", method, METHODS)]
    known = list(estimator().get_params())
    for name in parameters:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise InputError(
                f"The method {method!r} has no parameter {name!r}.{hint} It takes: {', '.join(known)}."
            )
    return estimator(**parameters)


def embed(graph: Graph, method: str = "auto", **parameters: Any) -> Vectors:
    """A float32 vector for each node; row i belongs to `graph.ids[i]`. Takes what `make_model` takes."""
    return make_model(method, **parameters).fit_transform(graph)


def load(path: str | PathLike[str], *, encoder: torch.nn.Module | None = None) -> Embedder:
    """Open a saved model. If it was trained with your own module, pass one built the same way."""
    state = read_model(path)
    try:
        model = _unfitted(state, encoder)
        model._check_parameters()
        model._restore(state)
        model._fitted_parameters, model.summary_ = model.get_params(deep=False), state["summary"]
    except CanonodeError as error:
        raise InputError(f"{path}: {error}") from error
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not a model that this version can use ({error!r}). Upgrade Canonode if a newer "
            "version wrote it, or save the model again."
        ) from error
    return model


def _unfitted(state: dict[str, Any], encoder: torch.nn.Module | None) -> Embedder:
    parameters = dict(state["parameters"])
    if parameters.get("encoder", "") is None:
        if encoder is None:
            raise InputError(
                "This model has its own encoder. Pass one like it: canonode.load(path, encoder=module)."
            )
        parameters["encoder"] = encoder
    elif encoder is not None:
        raise InputError("This model was not trained with a user's module. Leave the encoder argument out.")
    return METHODS[state["method"]](**parameters)
