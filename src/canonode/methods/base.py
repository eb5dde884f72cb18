"""What every estimator shares: the interface, seeds, checks of the result and saving."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from canonode.errors import InputError
from canonode.files.model_file import write_model
from canonode.graph.record import Graph, Nodes, listed_edges
from canonode.methods.soundness import VectorArray as VectorArray
from canonode.methods.soundness import finite_vectors, warn_if_collapsed
from canonode.parameters import check_choice, check_integer
from canonode.reading.graph_reader import as_graph
from canonode.scale.job import Job
from canonode.scale.memory_plan import Budget, Needs, Size
from canonode.scale.space import RowMatrix

EpochCallback: TypeAlias = Callable[[int, int, float], None]


class Method(BaseEstimator, ABC):  # type: ignore[misc]
    """Parameters, and the values that were published for them, by data set."""

    _recipes: ClassVar[dict[str, dict[str, Any]]] = {}
    random_state: int | np.random.RandomState | np.random.Generator | None

    @abstractmethod
    def _check_parameters(self) -> None:
        """Refuse any value that is out of range, before the work starts."""

    def _require_libraries(self) -> None:
        """Refuse to start without an optional package that fitting needs. A saved model does not need it."""


class Model(Method):
    """An estimator that is fitted to a graph, and can be saved."""

    _method: ClassVar[str]
    _fitted_parameters: dict[str, Any]
    summary_: str
    notes_: tuple[str, ...]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to one file, which `canonode.load` opens."""
        self._require_fit()
        parameters = {name: _plain(value) for name, value in self._fitted_parameters.items()}
        # The device belongs to this machine and not to the model.
        parameters |= {"device": "auto"} if "device" in parameters else {}
        write_model(
            path,
            {"method": self._method, "parameters": parameters, "summary": self.summary_, **self._state()},
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "summary_")

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit(graph) first.")

    @abstractmethod
    def _state(self) -> dict[str, Any]:
        """The fitted state as JSON values and arrays."""

    @abstractmethod
    def _restore(self, state: dict[str, Any]) -> None: ...


class Embedder(Model):
    """An estimator that gives each node of a graph a vector.

    Attributes:
        summary_: One line on what the fit read from the graph.
        notes_: Which node columns were left out, and why, and what the edges carry that it cannot use.
    """

    _uses_listed_edges: ClassVar[bool] = False

    @classmethod
    def from_recipe(cls, name: str, **overrides: Any) -> Self:
        """The method with the settings that were published for a data set, such as "cora"."""
        if not cls._recipes:
            raise InputError(
                f"The method {cls._method!r} has no recipe {name!r}, nor any other. Leave it out."
            )
        key = check_choice("recipe", name.lower() if isinstance(name, str) else name, cls._recipes)
        return cls(**{**cls._recipes[key], **overrides})

    def fit(self, graph: Graph, y: None = None, *, on_epoch: EpochCallback | None = None) -> Self:
        """Learn from the graph, never from its labels. `y` is there for scikit-learn and is ignored.

        A method that trains calls `on_epoch(epoch, epochs, loss)` after each epoch. DeepWalk does
        so after each round of walks, with NaN for the loss.
        """
        self.fit_transform(graph, on_epoch=on_epoch)
        return self

    def fit_transform(
        self, graph: Graph, y: None = None, *, on_epoch: EpochCallback | None = None
    ) -> VectorArray:
        """Fit, and return float32 vectors. Row i belongs to `graph.ids[i]`."""
        vectors = self._fit_quietly(graph, on_epoch)
        warn_if_collapsed(vectors)
        return vectors

    def transform(self, graph: Graph) -> VectorArray:
        """Put the nodes of the same, a grown or another graph into the fitted space, without randomness."""
        self._require_fit()
        with own_torch_modes():
            return finite_vectors(self._transform(as_graph(graph)))

    def _unfitted_copy(self) -> Self:
        return type(self)(**self.get_params(deep=False))

    def _fit_quietly(self, graph: Graph, on_epoch: EpochCallback | None) -> VectorArray:
        self._check_parameters()
        return self._fit_through(
            self._unfitted_copy(), as_graph(graph), draw_seed(self.random_state), on_epoch
        )

    def _fit_through(
        self, fresh: Self, graph: Graph, seed: int, on_epoch: EpochCallback | None
    ) -> VectorArray:
        """Fit a copy and take its state, so that a failed or stopped fit leaves an earlier one whole."""
        with own_torch_modes():
            vectors = finite_vectors(fresh._fit(graph, seed, on_epoch))
        fresh._note_unused_details(graph)
        fresh._fitted_parameters = fresh.get_params(deep=False)
        self.__dict__.update(fresh.__dict__)
        return vectors

    def _note_unused_details(self, graph: Nodes[Any, Any]) -> None:
        if self._uses_listed_edges or (edges := listed_edges(graph)) is None or not edges.carried:
            return
        *first, last = edges.carried
        carried = f"{', '.join(first)} and {last}" if first else last
        note = f"This method takes the undirected view of the edges, without their {carried}."
        # A method that is built on another may have the note already.
        self.notes_ = tuple(dict.fromkeys((*self.notes_, note)))

    def _whole_bytes(self, size: Size) -> int:
        """The memory for working on a graph in memory, beside the graph. Here just the vectors."""
        width = getattr(self, "n_components", None)
        return 4 * size.n_nodes * width if isinstance(width, int) else size.feature_bytes

    @abstractmethod
    def _fit(self, graph: Graph, seed: int, on_epoch: EpochCallback | None) -> torch.Tensor:
        """Set the fitted state, `summary_` and `notes_` included, and return the graph's vectors."""

    @abstractmethod
    def _transform(self, graph: Graph) -> torch.Tensor: ...


class Scalable(Embedder):
    """A method that can also work through a store in row blocks, on one rank or several."""

    # Past this, row blocks are as fast as working in memory, and far leaner.
    _most_whole_bytes: ClassVar[float] = math.inf

    def _adapt(self, size: Size, budget: Budget, n_ranks: int) -> str | None:
        """Set any parameter that the user left open and that fitting in `budget` takes, and say which."""
        return None

    @abstractmethod
    def _needs(self, size: Size) -> Needs: ...

    @abstractmethod
    def _fit_blocks(self, job: Job, seed: int, on_epoch: EpochCallback | None) -> RowMatrix: ...

    @abstractmethod
    def _transform_blocks(self, job: Job) -> RowMatrix: ...


def draw_seed(state: int | np.random.RandomState | np.random.Generator | None) -> int:
    if isinstance(state, np.random.RandomState):
        return int(state.randint(2**31))
    if state is None or isinstance(state, np.random.Generator):
        return int(np.random.default_rng(state).integers(2**31))
    return check_integer("random_state", state, 0, 2**32 - 1)


@contextmanager
def own_torch_modes() -> Iterator[None]:
    """Shields the work from an inference mode, an autocast or a default device that the caller has set."""
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.no_grad())
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        if torch.empty(0).device.type != "cpu":
            stack.enter_context(torch.device("cpu"))
        yield


def _plain(value: Any) -> Any:
    """A parameter as JSON. Objects, such as a module or a generator, are not stored."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, PathLike):
        return str(value)
    return value if isinstance(value, str | int | float) else None
