"""What every estimator shares: the interface, seeds, checks of the result and saving."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np
import torch

from canonode.errors import InputError
from canonode.files.model_file import write_model
from canonode.graph.record import Graph, Nodes, listed_edges
from canonode.kernels.hardware import auto_meaning, device_notes
from canonode.methods.alignment import Alignment, Earlier, align
from canonode.methods.continuity import FINGERPRINT_ROWS, Continuity
from canonode.methods.soundness import VectorArray as VectorArray
from canonode.methods.soundness import finite_vectors, warn_if_collapsed
from canonode.parameters import PlainEstimator, check_choice, check_integer, check_names
from canonode.reading.graph_reader import READING_OPTIONS, as_graph, graph_from
from canonode.scale.job import Job
from canonode.scale.memory_plan import Budget, Needs, Size
from canonode.scale.space import RowMatrix, Space, WholeSpace
from canonode.store.stored_graph import Store, is_store

if TYPE_CHECKING or not PlainEstimator.is_enough:
    from sklearn.base import BaseEstimator
else:
    BaseEstimator = PlainEstimator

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
        """Write the fitted model to one file, which `load` opens.

        Args:
            path: The file to write, such as "model.canonode".
        """
        self._require_fit()
        parameters = {name: _plain(value) for name, value in self._fitted_parameters.items()}
        # The device belongs to this machine and not to the model.
        parameters |= {"device": "auto"} if "device" in parameters else {}
        state = {"method": self._method, "parameters": parameters, "summary": self.summary_}
        write_model(path, state | self._common_state() | self._state())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "summary_")

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit(graph) first.")

    def _common_state(self) -> dict[str, Any]:
        """What all models of a kind keep, whatever their method."""
        return {}

    def _restore_common(self, state: dict[str, Any], path: str | PathLike[str]) -> None:
        """From the file at `path`."""

    @abstractmethod
    def _state(self) -> dict[str, Any]:
        """The fitted state as JSON values and arrays."""

    @abstractmethod
    def _restore(self, state: dict[str, Any]) -> None: ...


class Embedder(Model):
    """The base of every estimator that gives each node of a graph a vector. `make_model` builds one.

    Attributes:
        summary_: One line on what the fit read from the graph.
        notes_: Which node columns were left out, and why, and what the edges carry that it cannot use.
        space_: A fingerprint of the fit, which `transform` and `align_to` keep. Vectors can be compared if
            theirs are equal.
        alignment_: An `Alignment` after a fit with `align_to`, and else None. A model file does not keep it.

    Examples:
        >>> fitted = cn.make_model(n_components=16, random_state=0).fit(graph)
        >>> fitted.save("model.canonode")
        >>> today = fitted.read_graph("bought_together.csv", "products.csv")
        >>> fitted.transform(today).shape
        (480, 16)
    """

    alignment_: Alignment | None
    _continuity: Continuity
    _uses_edges: ClassVar[bool] = True
    _uses_listed_edges: ClassVar[bool] = False

    @property
    def space_(self) -> str:
        return self._continuity.space

    @property
    def _device(self) -> str:
        return str(getattr(self, "device", "auto"))

    @classmethod
    def from_recipe(cls, name: str, **overrides: Any) -> Self:
        """The method with the settings that were published for a data set, such as "cora".

        Args:
            name: The data set: "cora", "citeseer", "pubmed", "computers", "photo", "cs" or "physics".
                Only `CCASSG` and some baselines have recipes, and not every baseline has all seven.
            **overrides: Parameters to change.

        Examples:
            >>> cn.CCASSG.from_recipe("citeseer", random_state=0).n_layers
            1
        """
        if not cls._recipes:
            raise InputError(
                f"The method {cls._method!r} has no recipe {name!r}, nor any other. Leave it out."
            )
        key = check_choice("recipe", name.lower() if isinstance(name, str) else name, cls._recipes)
        return cls(**{**cls._recipes[key], **overrides})

    def fit(
        self, graph: Graph, y: None = None, *, on_epoch: EpochCallback | None = None, align_to: Any = None
    ) -> Self:
        """Learn from the graph, never from its labels, and return this estimator.

        Args:
            graph: The graph to learn from.
            y: Is there for scikit-learn, and is ignored.
            on_epoch: A method that trains calls it with `(epoch, epochs, loss)` after each epoch. DeepWalk
                does so after each round of walks, with NaN for the loss.
            align_to: Earlier vectors with their ids, or a fitted model, or the file of either. The new
                vectors are rotated onto the earlier ones, and get their width and their `space_`.
        """
        self.fit_transform(graph, on_epoch=on_epoch, align_to=align_to)
        return self

    def fit_transform(
        self, graph: Graph, y: None = None, *, on_epoch: EpochCallback | None = None, align_to: Any = None
    ) -> VectorArray:
        """Fit, and return float32 vectors. Row i belongs to `graph.ids[i]`.

        The arguments are those of `Embedder.fit`.

        Examples:
            >>> cn.make_model(n_components=16).fit_transform(graph).shape
            (480, 16)
        """
        vectors = self._fit_quietly(graph, on_epoch, align_to)
        warn_if_collapsed(vectors)
        return vectors

    def transform(self, graph: Graph) -> VectorArray:
        """Put the nodes of the same, a grown or another graph into the fitted space, without randomness.

        It warns if the graph's weights, sides or number of edges for each node are unlike those of the fit.

        Args:
            graph: A graph with the node columns of the fit. Row i of the result belongs to `graph.ids[i]`.
        """
        self._require_fit()
        graph = as_graph(graph, self._continuity.reading)
        with own_torch_modes(self._device):
            vectors = finite_vectors(self._continuity.rotated(self._transform(graph)))
        if self._uses_edges:
            self._continuity.warn_if_unlike(graph)
        return vectors

    def read_graph(self, edges: Any, nodes: Any = None, **options: Any) -> Graph:
        """Read a graph with the columns and edge options of the fit, wherever no other is given.

        The arguments are those of `read_graph`.
        """
        self._require_fit()
        check_names("read_graph", options, READING_OPTIONS)
        remembered = None if is_store(edges) else self._continuity.reading or {}
        return graph_from({"edges": edges, "nodes": nodes, **options, "remembered": remembered})

    def _unfitted_copy(self) -> Self:
        return type(self)(**self.get_params(deep=False))

    def _fit_quietly(self, graph: Graph, on_epoch: EpochCallback | None, align_to: Any = None) -> VectorArray:
        self._check_parameters()
        graph, earlier = as_graph(graph), None
        if align_to is not None:
            # It opens models of every method, and so imports this module.
            from canonode.methods.earlier import earlier_in_memory

            with auto_meaning(self._device):
                earlier = self._checked_earlier(earlier_in_memory(align_to, graph))
        return self._fit_through(
            self._unfitted_copy(), graph, draw_seed(self.random_state), on_epoch, earlier
        )

    def _fit_through(
        self,
        fresh: Self,
        graph: Graph,
        seed: int,
        on_epoch: EpochCallback | None,
        earlier: Earlier | None = None,
    ) -> VectorArray:
        """Fit a copy and take its state, so that a failed or stopped fit leaves an earlier one whole."""
        with own_torch_modes(self._device):
            vectors = finite_vectors(fresh._fit(graph, seed, on_epoch))
            fresh._finish_fit(graph, seed, vectors[:FINGERPRINT_ROWS])
            if earlier is not None:
                space = WholeSpace(graph.adjacency, torch.device("cpu"))
                rows = space.rows_of(torch.from_numpy(vectors))
                vectors = space.whole(fresh._align(space, graph, rows, earlier, space.whole)).numpy()
        self.__dict__.update(fresh.__dict__)
        return vectors

    def _finish_fit(self, graph: Graph | Store, seed: int, first_vectors: VectorArray) -> None:
        self._note_unused_details(graph)
        self.notes_ = tuple(dict.fromkeys((*self.notes_, *device_notes(self._device))))
        self._fitted_parameters = self.get_params(deep=False)
        self._continuity, self.alignment_ = Continuity.of_fit(graph, self._method, seed, first_vectors), None

    def _checked_earlier(self, earlier: Earlier) -> Earlier:
        if (asked := self._asked_width()) not in (None, earlier.width):
            raise InputError(
                f"Cannot align {asked} dimensions to the {earlier.width} of {earlier.origin}. Pass --dim "
                f"{earlier.width} (n_components= in Python), or leave it out."
            )
        return earlier

    def _asked_width(self) -> int | None:
        """The width of the vectors, if the user chose it."""
        width = getattr(self, "n_components", None)
        is_default = width == getattr(type(self)(), "n_components", None)
        return None if is_default or not isinstance(width, Integral) else int(width)

    def _align(
        self,
        space: Space,
        graph: Graph | Store,
        vectors: RowMatrix,
        earlier: Earlier,
        whole: Callable[..., Any],
    ) -> RowMatrix:
        rotation, self.alignment_ = align(space, graph, vectors, earlier, whole)
        self._continuity = self._continuity.aligned(rotation, self.alignment_, earlier)
        return space.map(self._continuity.rotated, vectors)

    def _common_state(self) -> dict[str, Any]:
        return self._continuity.state()

    def _restore_common(self, state: dict[str, Any], path: str | PathLike[str]) -> None:
        self._continuity, self.alignment_ = Continuity.from_state(state, path), None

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
def own_torch_modes(device: str = "auto") -> Iterator[None]:
    """Shields the work from an inference mode, an autocast or a default device that the caller has set.

    A text model runs on `device`.
    """
    with ExitStack() as stack:
        stack.enter_context(auto_meaning(device))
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
