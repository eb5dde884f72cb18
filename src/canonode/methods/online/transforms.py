"""Each method's transform, in the form that runs on the whole graph and on a part of it alike."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from canonode.errors import InputError
from canonode.features.featurizer import Featurizer
from canonode.graph.edges import Entries
from canonode.graph.record import Graph, Matrix, node_keys
from canonode.kernels.algebra import unit_rows_
from canonode.kernels.smoothing import damped, weights_in_units
from canonode.methods.graph_cca.estimator import GraphCCA
from canonode.methods.link_cca.estimator import LinkCCA
from canonode.methods.online.attaching import Attachment
from canonode.methods.online.replay import CPU
from canonode.methods.structure import Structure, fill_positions
from canonode.scale.space import WholeSpace
from canonode.tables.ids import match_ids


class LocalTransform(ABC):
    """`unit` is the fitted graph's typical weight, and `featurizer` is None for a model of edges alone."""

    unit: float
    featurizer: Featurizer | None

    def weights(self, given: NDArray[np.float32]) -> NDArray[np.float32]:
        return weights_in_units(given, self.unit)

    @abstractmethod
    def record(self, space: WholeSpace, features: Matrix | None) -> None:
        """Smooth the whole graph, by the same calls as `replay`."""

    @abstractmethod
    def replay(
        self, space: WholeSpace, new: Attachment, features: Matrix | None
    ) -> tuple[Tensor, NDArray[np.bool_]]:
        """The new nodes' vectors, and which of those the model could place."""


class LocalGraphCCA(LocalTransform):
    def __init__(self, model: GraphCCA, graph: Graph) -> None:
        if model._stages is None or model._relations is not None:
            raise InputError(
                "This model was fitted on a database, or on edges with a direction, sign, time, relation or "
                "columns, which Online cannot follow. Add the nodes to the graph and call transform, or fit "
                "on the plain edges."
            )
        self.unit, structure = model._inputs.weight_unit, model._inputs.structure
        self.featurizer = None if structure else model._inputs.featurizer
        self._joined, self._output = model._stages.before_output(CPU), model._stages.output.prepared(CPU)
        self._keys = node_keys(graph)
        self._placed = structure and (structure.place(graph), _FittedRows(structure, self._keys))
        self._structure, self._keys = structure, structure.known(self._keys) if structure else self._keys

    def record(self, space: WholeSpace, features: Matrix | None) -> None:
        matrix = self._placed[0] if self._placed else features
        self._joined(space, space.rows_of(matrix), lambda: self._keys)

    def replay(
        self, space: WholeSpace, new: Attachment, features: Matrix | None
    ) -> tuple[Tensor, NDArray[np.bool_]]:
        n_new = len(new.ids)
        is_placed = np.ones(n_new, bool)
        if self._placed:
            positions, fitted = self._placed
            rows = fitted.of_new(new)
            features = np.concatenate([fitted.positions[rows] * (rows >= 0)[:, None], positions[new.old]])
            is_placed = _place(features, new.edges, n_new)

        def keys() -> pa.Array:
            own = self._structure.keys_at(rows) if self._structure else new.keys()
            return pa.concat_arrays([own, self._keys.take(new.old)])

        joined = space.whole(self._joined(space, space.rows_of(features), keys))
        return self._output(joined[:n_new]), is_placed


class LocalLinkCCA(LocalTransform):
    def __init__(self, model: LinkCCA, graph: Graph) -> None:
        self._model, self.unit = model, model._unit
        self.featurizer = None if model._content is None else model._featurizer
        self._coordinates = model._content.prepared(CPU) if model._content else None
        self._fitted = _FittedRows(model._anchors, node_keys(graph))

    def weights(self, given: NDArray[np.float32]) -> NDArray[np.float32]:
        return damped(super().weights(given))

    def record(self, space: WholeSpace, features: Matrix | None) -> None:
        self._vectors(space, self._fitted.of_graph, features)

    def replay(
        self, space: WholeSpace, new: Attachment, features: Matrix | None
    ) -> tuple[Tensor, NDArray[np.bool_]]:
        known = np.concatenate([self._fitted.of_new(new), self._fitted.of_graph[new.old]])
        vectors = self._vectors(space, known, features)[: len(new.ids)]
        return vectors, np.asarray(vectors.numpy().any(1))

    def _vectors(self, space: WholeSpace, known: NDArray[np.int64], features: Matrix | None) -> Tensor:
        places = self._model._places_in(space, known, has_new=True)
        return space.whole(self._model._vectors_in(space, places, self._coordinates, features))


def _place(positions: NDArray[np.float32], edges: Entries, n_new: int) -> NDArray[np.bool_]:
    """Fill in the rows of zeros, and say which new nodes now have a position."""
    if n_new > 1 or positions[0].any() or not positions[1:].any(1).all():
        return fill_positions(positions, sparse.csr_array(edges[::-1], (len(positions),) * 2))[:n_new]
    # One node among placed ones, as is usual, needs no search and no refining.
    own = slice(edges.starts[1])
    weights = edges.weights[own].astype(np.float64)
    positions[0] = weights @ positions[edges.neighbours[own]] / weights.sum()
    unit_rows_(torch.from_numpy(positions[:1]))
    return np.ones(1, bool)


class _FittedRows:
    """The nodes' rows in a model's table of positions, or -1. A new node has one if the fit had its id."""

    def __init__(self, structure: Structure, keys: pa.Array) -> None:
        self.positions, self.of_graph = structure.positions, match_ids(keys, structure.keys)
        absent = np.setdiff1d(np.arange(len(structure.keys)), self.of_graph)
        self._absent = dict(zip(structure.keys.take(absent).to_pylist(), absent.tolist(), strict=True))

    def of_new(self, new: Attachment) -> NDArray[np.int64]:
        if not self._absent:
            return np.full(len(new.ids), -1)
        return np.array([self._absent.get(key, -1) for key in new.keys().to_pylist()])
