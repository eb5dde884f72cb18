"""`Online`: vectors for nodes that arrive after the fit."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

import numpy as np
import torch
from scipy import sparse

from canonode.errors import InputError
from canonode.graph.record import Graph
from canonode.kernels.hardware import auto_meaning
from canonode.kernels.memory import reusing_memory
from canonode.methods.base import Embedder, Model, VectorArray, own_torch_modes
from canonode.methods.graph_cca.estimator import GraphCCA
from canonode.methods.link_cca.estimator import LinkCCA
from canonode.methods.online.attaching import NewNode, NodeIndex
from canonode.methods.online.new_features import NewFeatures
from canonode.methods.online.replay import RecordingSpace, ReplaySpace
from canonode.methods.online.transforms import LocalGraphCCA, LocalLinkCCA, LocalTransform
from canonode.methods.registry import load
from canonode.methods.soundness import finite_vectors
from canonode.methods.structure import warn_of_strangers
from canonode.reading.graph_reader import as_graph
from canonode.wording import listed, shown


class Online:
    """Gives a new node nearly the vector that `transform` would, in a time that only its edges decide.

    Making one takes about as long as a `transform`. It never changes after that, so threads can share it,
    and a node that it has embedded is not a neighbour for later calls.

    Args:
        model: A fitted model of the method "auto" or "link-cca", or its file.
        graph: The graph that new nodes join, which may have grown since the fit, or the path of its store.

    Examples:
        >>> online = cn.Online(model, graph)
        >>> online.embed(["P1001", "P1007"], {"title": "Steel whisk"}).shape
        (32,)
        >>> online.embed_many([{"id": "N1", "neighbours": ["P1001"]}, {"neighbours": ["N1"]}]).shape
        (2, 32)
    """

    def __init__(self, model: Embedder | str | PathLike[str], graph: Graph | str | PathLike[str]) -> None:
        # A later fit of the caller's model replaces its parts, and must not replace ours.
        self._model = _servable(load(model) if isinstance(model, str | PathLike) else copy.copy(model))
        self._continuity = self._model._continuity
        is_path = isinstance(graph, str | PathLike)
        graph = self._model.read_graph(graph) if is_path else as_graph(graph, self._continuity.reading)
        self._continuity.warn_if_unlike(graph)
        with own_torch_modes(self._model._device), reusing_memory():
            self._local: LocalTransform = (
                LocalGraphCCA(self._model, graph)
                if isinstance(self._model, GraphCCA)
                else LocalLinkCCA(self._model, graph)
            )
            self._features = NewFeatures(self._local.featurizer, graph)
            edges = graph.adjacency
            space = RecordingSpace(
                sparse.csr_array((self._local.weights(edges.data), edges.indices, edges.indptr), edges.shape)
            )
            self._local.record(space, self._features.matrix)
        self._degrees, self._sums = space.whole(space.degrees), space.sums
        self._index = NodeIndex(graph, self._local.unit)

    def embed(
        self,
        neighbours: Any = (),
        columns: Mapping[str, Any] | None = None,
        *,
        weights: Any = None,
        features: Any = None,
        side: str | None = None,
        id: Any = None,
    ) -> VectorArray:
        """The float32 vector of one new node.

        Args:
            neighbours: The ids of the nodes that it has edges to.
            columns: Its cells, by the names of the graph's node columns. A column left out is a gap.
            weights: A weight for each neighbour. None gives each the fitted graph's median weight.
            features: Its row of the feature matrix, if the graph has one.
            side: Its side in a bipartite graph. None takes it from the neighbours.
            id: The id that it will have. Some models tell nodes with equal columns apart by it.
        """
        vector: VectorArray = self._vectors([NewNode(neighbours, columns, weights, features, side, id)])[0]
        return vector

    def embed_many(self, nodes: Iterable[Mapping[str, Any]]) -> VectorArray:
        """A row for each of some nodes that join together.

        Args:
            nodes: For each node, a dict of the arguments of `Online.embed`. One may name the `id` of another
                among its neighbours.
        """
        given = [nodes] if isinstance(nodes, Mapping) or not isinstance(nodes, Iterable) else list(nodes)
        if not given:
            raise InputError("There are no nodes to embed. Give a list with a dict for each.")
        for node in given:
            if not isinstance(node, Mapping) or not set(node) <= set(NewNode.__annotations__):
                raise InputError(
                    f"A new node is {shown(node)}. Give a dict with some of the keys "
                    f"{listed(list(NewNode.__annotations__), 6)}."
                )
        return self._vectors([NewNode(**node) for node in given])

    def _vectors(self, nodes: list[NewNode]) -> VectorArray:
        new = self._index.attach(nodes)
        with auto_meaning(self._model._device):
            features, has_data = self._features.read(nodes, new.old)
        names = np.array([name or f"new node {at}" for at, name in enumerate(new.ids)], object)
        for name, n_edges, is_described in zip(names, np.diff(new.edges.starts), has_data, strict=False):
            if not (n_edges or is_described):
                raise InputError(
                    f"{shown(name)} has no neighbours, and no columns or features that the model reads, so "
                    "nothing says where it belongs. Give some."
                )
        with own_torch_modes(), torch.inference_mode():
            edges = new.edges._replace(weights=self._local.weights(new.edges.weights))
            space = ReplaySpace(self._degrees, self._sums, new.old, edges)
            vectors, is_placed = self._local.replay(space, new, features)
            warn_of_strangers(names[~is_placed], stacklevel=4)
            # The copy lets go of the neighbours' rows.
            return finite_vectors(self._continuity.rotated(vectors)).copy()


def _servable(model: Any) -> GraphCCA | LinkCCA:
    if not isinstance(model, GraphCCA | LinkCCA):
        found = (
            f"of the method {model._method!r}" if isinstance(model, Model) else f"a {type(model).__name__}"
        )
        raise InputError(
            f"Online takes a fitted model of the method 'auto' or 'link-cca', and this is {found}. Fit "
            "one of those, or add the nodes to the graph and call transform."
        )
    model._require_fit()
    return model
