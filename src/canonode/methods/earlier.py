"""What `align_to` may be, as earlier vectors for the nodes of today's graph."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from canonode.errors import InputError
from canonode.files.model_file import is_model_file
from canonode.graph.arrays import checked_vectors
from canonode.graph.record import Graph
from canonode.methods.alignment import Earlier
from canonode.methods.base import Embedder, Model, Scalable, own_torch_modes
from canonode.methods.on_stores import transform_store
from canonode.methods.registry import load
from canonode.scale.job import Job
from canonode.scale.memory_plan import BASELINE_BYTES, Budget
from canonode.tables.options import option
from canonode.vectors.spaces import mapped_vectors, read_space
from canonode.vectors.vector_files import Vectors, brings_ids, read_vectors

# Matching the ids of both days.
_BYTES_A_NODE = 150


def earlier_in_memory(given: Any, graph: Graph) -> Earlier:
    """A model gives every node of today's graph an earlier vector."""
    if (model := _model(given)) is None:
        return Earlier.of(_origin(given), _space(given), _vectors(given), graph)
    vectors = Vectors(graph.ids, model.transform(graph), graph.sides)
    return Earlier.of(_origin(given), model.space_, vectors, graph)


def earlier_on_store(given: Any, job: Job, budget: Budget) -> Earlier:
    """The same for work in row blocks, with the earlier vectors on disk."""
    origin, n_nodes = _origin(given), job.store.n_nodes
    if (model := _model(given)) is None:
        is_file = isinstance(given, str | os.PathLike)
        mapped = mapped_vectors(given, job.folder) if is_file else None
        held = 3 * Path(given).expanduser().stat().st_size if is_file and mapped is None else 0
        remedy = "align to a Parquet file from Canonode, which is read in pieces"
        budget.require(BASELINE_BYTES + _BYTES_A_NODE * n_nodes + held, f"Aligning to {origin}", remedy)
        return Earlier.of(origin, _space(given), mapped or _vectors(given), job.store)
    if not isinstance(model, Scalable):
        raise InputError(f"{origin} is of a method that works only in memory. Align to its file of vectors.")
    # Outside the checkpoint, and without the room that the fit will need.
    own = replace(job, checkpoint=None, layout=job.layout._replace(room=0), _pinned=[])
    with own_torch_modes():
        vectors = transform_store(model, own)
        kept = own.space.keep(vectors)
        width = own.space.take(kept, np.arange(1)).shape[1]
    return Earlier(origin, model.space_, width, np.ones(n_nodes, bool), lambda _: kept)


def _model(given: Any) -> Embedder | None:
    model = load(given) if is_model_file(given) else given
    if not isinstance(model, Model):
        return None
    if not isinstance(model, Embedder) or not model.__sklearn_is_fitted__():
        raise InputError(f"Cannot align to {_origin(given)}, which gives no vectors. Give a fitted embedder.")
    return model


def _vectors(given: Any) -> Vectors:
    if isinstance(given, Vectors):
        matrix = checked_vectors(given.vectors, "The vectors to align to")
        if isinstance(matrix, np.ndarray) and len(matrix) == len(given.ids):
            sides = None if given.sides is None else np.asarray(given.sides)
            return Vectors(np.asarray(given.ids), matrix, sides)
    elif brings_ids(given):
        return read_vectors(given)
    raise InputError(
        f"{option('align_to')} is {type(given).__name__} without an id for each vector. Give a file "
        "of vectors, a model, a data frame, or canonode.Vectors(old_graph.ids, old_vectors, old_graph.sides)."
    )


def _origin(given: Any) -> str:
    if isinstance(given, str | os.PathLike):
        return os.fspath(given)
    return "the earlier model" if isinstance(given, Model) else "the earlier vectors"


def _space(given: Any) -> str | None:
    return read_space(given) if isinstance(given, str | os.PathLike) else None
