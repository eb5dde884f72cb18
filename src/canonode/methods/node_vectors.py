"""`NodeVectors`: a scikit-learn transformer from a column of ids to the vectors of a graph's nodes."""

from __future__ import annotations

import copy
import warnings
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator

from canonode.answers.lookup import closest_ids, rows_by_side, rows_on, side_names, without_vectors
from canonode.errors import CanonodeWarning, InputError
from canonode.graph.record import Graph
from canonode.methods.base import Embedder, VectorArray, draw_seed
from canonode.methods.registry import unfitted_model
from canonode.methods.vector_cache import cached_vectors
from canonode.parameters import check_choice
from canonode.reading.graph_reader import as_graph
from canonode.tables.cells import column_of, plain
from canonode.tables.frames import table_from_object
from canonode.tables.ids import as_keys, id_column, match_ids
from canonode.vectors.vector_blocks import dimension_names
from canonode.wording import listed, shown

_WIDTH = 64
_FILLS = {"error": np.nan, "nan": np.nan, "ignore": 0.0}


class NodeVectors(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns a column of node ids into their vectors, as a step of a scikit-learn model.

    The vectors come from the whole graph, and never from `y`. So all folds and all parameters of later
    steps share one fit in each process.

    Args:
        graph: The graph whose nodes the ids name. Clones share it.
        method: A method's name or an estimator. An unfitted one is copied and fitted, and a fitted one only
            transforms the graph.
        n_components: The width. None gives 64 for a name, and leaves an estimator its own.
        side: In a graph with sides, the one that the ids are on. Without it, an id must be on only one.
        handle_unknown: For an id that is blank or not in the graph: "error", "nan" for a row of NaN, or
            "ignore" for a row of zeros.
        random_state: The seed, unless an estimator has its own. None draws one for this object and its
            clones, so that a search compares its candidates on the same vectors.

    Attributes:
        vectors_: The vectors of all nodes. Row i belongs to `graph.ids[i]`.

    Examples:
        >>> from sklearn.linear_model import LogisticRegression
        >>> from sklearn.pipeline import make_pipeline
        >>> pipeline = make_pipeline(cn.NodeVectors(graph, n_components=16), LogisticRegression())
        >>> pipeline.fit(graph.ids[:240], graph.labels[:240]).score(graph.ids[240:], graph.labels[240:]) > 0.9
        True
        >>> pipeline[0].transform(["P1001"]).shape, pipeline[0].get_feature_names_out()[:2].tolist()
        ((1, 16), ['v0', 'v1'])
    """

    def __init__(
        self,
        graph: Graph,
        method: str | Embedder = "auto",
        n_components: int | str | None = None,
        *,
        side: str | None = None,
        handle_unknown: str = "error",
        random_state: int | np.random.RandomState | np.random.Generator | None = 0,
    ) -> None:
        self.graph = graph
        self.method = method
        self.n_components = n_components
        self.side = side
        self.handle_unknown = handle_unknown
        self.random_state = random_state
        self._drawn_seed = draw_seed(None)

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Get the graph's vectors, and return this estimator.

        Args:
            X: A column of ids, which are only checked.
            y: The target. Only its name is read, to warn if it is a node column too.
        """
        graph = as_graph(self.graph)
        index = _IdIndex(graph, self.side)
        is_strict = check_choice("handle_unknown", self.handle_unknown, _FILLS) == "error"
        if X is not None:
            index.rows(X, is_strict)
        if graph.columns is not None and getattr(y, "name", None) in graph.columns.column_names:
            warnings.warn(
                f"The target {shown(y.name)} is also a node column of the graph, so the vectors may copy it "
                f"and the scores be too good. Read the graph with label={shown(y.name)}.",
                CanonodeWarning,
                stacklevel=2,
            )
        self.vectors_, self._index, self.n_features_in_ = self._vectors_of(graph), index, 1
        return self

    def transform(self, X: Any) -> VectorArray:
        """A float32 row for each id.

        Args:
            X: The ids, as a list, a series, or an array or data frame of one column.
        """
        self._require_vectors()
        choice = check_choice("handle_unknown", self.handle_unknown, _FILLS)
        rows = self._index.rows(X, choice == "error")
        vectors = np.asarray(self.vectors_[rows])
        vectors[rows < 0] = _FILLS[choice]
        return vectors

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """`v0`, `v1` and so on, as in `to_frame`.

        Args:
            input_features: Is there for scikit-learn, and is ignored.
        """
        self._require_vectors()
        return np.array(dimension_names(self.vectors_.shape[1]), dtype=object)

    def __sklearn_clone__(self) -> Self:
        """scikit-learn's own would copy the graph, and forget the fit of `method`."""
        kept: dict[str, Any] = {"graph": self.graph}
        if isinstance(self.method, Embedder) and self.method.__sklearn_is_fitted__():
            kept["method"] = copy.copy(self.method)
        bare = copy.copy(self)
        bare.__dict__.update(dict.fromkeys(kept))
        twin: Self = BaseEstimator.__sklearn_clone__(bare)
        twin.__dict__.update(kept, _drawn_seed=self._drawn_seed)
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = tags.input_tags.string = tags.input_tags.categorical = True
        tags.input_tags.allow_nan = self.handle_unknown != "error"
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _require_vectors(self) -> None:
        if not hasattr(self, "vectors_"):
            raise NotFittedError("This NodeVectors is not fitted yet. Call fit(ids) first.")

    def _vectors_of(self, graph: Graph) -> VectorArray:
        method = self.method.estimator if isinstance(self.method, FrozenEstimator) else self.method
        width = _WIDTH if self.n_components is None and isinstance(method, str) else self.n_components
        if isinstance(method, Embedder) and method.__sklearn_is_fitted__():
            vectors = cached_vectors(graph, method, method.transform)
            if width not in (None, "auto", vectors.shape[1]):
                raise InputError(
                    f"n_components is {width!r}, but method is already fitted, with {vectors.shape[1]:,} "
                    "dimensions. Leave n_components out, or give an unfitted estimator."
                )
            return vectors
        model = unfitted_model(method, {} if width is None else {"n_components": width})
        seeds = model.random_state, self.random_state, self._drawn_seed
        model.random_state = draw_seed(next(seed for seed in seeds if seed is not None))
        return cached_vectors(graph, model, model.fit_transform)


class _IdIndex:
    """Finds the rows of ids, on one side of a graph or on all."""

    def __init__(self, graph: Graph, side: str | None) -> None:
        nodes, keys = without_vectors(graph), as_keys(pa.array(graph.ids))
        self.side, self.sides = side, side_names(nodes)
        self.groups = rows_by_side(nodes) if side is None else [rows_on(nodes, side)]
        self.keys = [keys.take(rows) for rows in self.groups]

    def rows(self, given: Any, is_strict: bool) -> NDArray[np.int64]:
        """An unknown id has the row -1, unless it is an error."""
        asked = _id_keys(given)
        pairs = zip(self.groups, self.keys, strict=True)
        found = np.column_stack([np.append(rows, -1)[_positions(asked, keys)] for rows, keys in pairs])
        if len(twice := np.flatnonzero((found >= 0).sum(1) > 1)):
            sides = [self.sides[group] for group in np.flatnonzero(found[twice[0]] >= 0)]
            raise InputError(
                f"The id {shown(asked[twice[0]].as_py())} is on the sides {listed(sides)}. Say which the "
                f"column holds, as in NodeVectors(graph, side={shown(sides[0])})."
            )
        rows: NDArray[np.int64] = found.max(1)
        if is_strict and len(lost := np.flatnonzero(rows < 0)):
            unknown, known = asked.take(lost).unique().to_pylist(), pa.concat_arrays(self.keys)
            close = closest_ids(unknown[0], known) if unknown[0] else []
            hint = f"The closest to {shown(unknown[0])}:" if close else "Its ids look like"
            where = "" if self.side is None else f" on the side {shown(self.side)}"
            raise InputError(
                f"The graph has no node{where} for the id{'s' * (len(unknown) > 1)} {listed(unknown)}, first "
                f"in row {lost[0]:,}. {hint} {listed(close or known[:3].to_pylist())}. Add the nodes to the "
                "graph, or pass handle_unknown='nan' to get rows of NaN."
            )
        return rows


def _positions(asked: pa.Array, known: pa.Array) -> NDArray[np.int64]:
    """`match_ids` gives a node one spelling, but a row's vector must not depend on the other rows."""
    positions = match_ids(asked, known)
    if len(lost := np.flatnonzero(positions < 0)):
        positions[lost] = match_ids(asked.take(lost), known)
    return positions


def _id_keys(given: Any) -> pa.Array:
    """One column of ids as text, with nulls for gaps."""
    if isinstance(given, pa.Array | pa.ChunkedArray):
        columns = [plain(given)]
    elif hasattr(given, "columns") or hasattr(given, "to_frame"):
        # A pandas index is not a column here, as in the rest of scikit-learn.
        frame = given.to_frame() if hasattr(given, "to_frame") else given
        table = table_from_object("X", frame.reset_index(drop=True) if hasattr(frame, "iloc") else frame)
        columns = [] if table is None else table.columns
    else:
        cells = given if isinstance(given, np.ndarray) else np.array(given, dtype=object)
        if cells.ndim not in (1, 2):
            raise InputError(f"X is {shown(given)}. Give a column of ids, or one id in a list.")
        parts = np.atleast_2d(np.asarray(cells).T)
        columns = [plain(pa.array(part)) if part.dtype.kind in "iuf" else column_of(part) for part in parts]
    if len(columns) != 1:
        raise InputError(
            f"X has {len(columns):,} columns, but NodeVectors takes one column of ids. Pick it with a "
            "ColumnTransformer, which can hold a NodeVectors for each column of ids."
        )
    return as_keys(id_column(columns[0], lambda row: f"Row {row:,} of X"))
