"""Vectors in any of the forms that the answers take, and their join with a graph."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from canonode.answers.lookup import rows_by_side, side_names
from canonode.errors import InputError
from canonode.graph.arrays import checked_features, checked_vectors
from canonode.graph.record import Graph, Matrix
from canonode.tables.ids import as_keys, match_ids
from canonode.tables.options import option
from canonode.vectors.vector_files import Vectors, brings_ids, read_vectors
from canonode.wording import listed


def as_vectors(vectors: Any, graph: Graph | None) -> Vectors:
    if not isinstance(graph, Graph | None):
        raise InputError(f"graph is a {type(graph).__name__}. Give a Graph, such as read_graph(edges).")
    if brings_ids(vectors):
        return _with_sides(read_vectors(vectors), graph)
    if isinstance(vectors, Vectors):
        ids = np.asarray(vectors.ids)
        sides = None if vectors.sides is None else np.asarray(vectors.sides)
        return _with_sides(Vectors(ids, _checked(vectors.vectors, len(ids)), sides), graph)
    if graph is None:
        raise InputError(
            f"The vectors are a {type(vectors).__name__}, which has no ids. Pass their graph as graph=, or "
            "give a file of vectors or what read_vectors returns."
        )
    return Vectors(graph.ids, _checked(vectors, graph.n_nodes), graph.sides)


def as_queries(vector: Any, width: int) -> Vectors:
    """One vector or several to search by. Those without ids are numbered from 0."""
    if brings_ids(vector) or isinstance(vector, Vectors):
        queries = as_vectors(vector, None)
    else:
        rows = checked_rows(vector, "vector")
        matrix = rows if isinstance(rows, np.ndarray) else rows.toarray()
        queries = Vectors(np.arange(len(matrix)), matrix, None)
    if queries.vectors.shape[1] != width or not len(queries.ids):
        raise InputError(
            f"{option('vector')} has the shape {queries.vectors.shape}, but the vectors to search have "
            f"{width:,} dimensions. Give one or more rows of that width, made by the same model."
        )
    return queries


def rows_in(given: Vectors, graph: Graph) -> NDArray[np.int64]:
    """The row of each of the graph's nodes among the vectors, or -1."""
    if given.ids is graph.ids:
        return np.arange(graph.n_nodes)
    sides = side_names(given)
    graph_sides = [] if graph.sides is None else list(pa.array(graph.sides).unique().to_pylist())
    if not set(sides) <= set(graph_sides):
        raise InputError(
            f"The vectors have the sides {listed(sides)}, but the graph has {listed(graph_sides) or 'none'}. "
            f"Read it as it was read for them, with {option('bipartite', True)}."
        )
    keys, known = as_keys(pa.array(graph.ids)), as_keys(pa.array(given.ids))
    found = np.full(graph.n_nodes, -1)
    graph_rows = [np.flatnonzero(graph.sides == side) for side in sides] or [np.arange(graph.n_nodes)]
    for own, rows in zip(graph_rows, rows_by_side(given), strict=True):
        found[own] = np.append(rows, -1)[match_ids(keys.take(own), known.take(rows))]
    if found.max() < 0:
        raise InputError(
            f"No id of the graph has a vector. The graph has {listed(graph.ids[:4].tolist())}; the vectors "
            f"have {listed(given.ids[:4].tolist())}. Give the graph that they were made from."
        )
    return found


def _with_sides(given: Vectors, graph: Graph | None) -> Vectors:
    """Other tools write no sides, but the graph can supply them where every id is on just one."""
    if graph is None or graph.sides is None or given.sides is not None:
        return given
    rows = rows_in(given, graph)
    uses = np.bincount(rows[rows >= 0], minlength=len(given.ids))
    if len(unclear := np.flatnonzero(uses != 1)):
        raise InputError(
            f"The graph is bipartite, and has {listed(given.ids[unclear[:3]].tolist())} on both sides or on "
            "neither. Add a column 'side' to the vectors, which holds each row's side."
        )
    sides = np.empty(len(given.ids), object)
    sides[rows[rows >= 0]] = graph.sides[rows >= 0]
    return given._replace(sides=sides)


def checked_rows(given: Any, name: str) -> Matrix:
    """`checked_features`, but that a flat list is one row and not one column."""
    matrix = checked_features(given, name)
    if matrix is None:
        raise InputError(f"{name} is empty. Give a row of numbers.")
    return matrix.reshape(1, -1) if np.ndim(given) == 1 else matrix


def _checked(values: Any, n_ids: int) -> NDArray[np.float32]:
    dense = values.toarray() if sparse.issparse(values) else values
    matrix = checked_vectors(dense, "The matrix of vectors")
    if matrix is None or len(matrix) != n_ids or not n_ids:
        raise InputError(
            f"The vectors have the shape {np.shape(dense)}, but there are {n_ids:,} ids. Give a matrix with "
            "a row for each node."
        )
    return np.asarray(matrix)
