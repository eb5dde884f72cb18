"""The CCA objective in closed form: the default method."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from torch import Tensor

from canonode.errors import InputError
from canonode.graph.record import Graph, Matrix, node_keys, text_keys
from canonode.kernels.algebra import Projection
from canonode.kernels.hardware import resolve_device
from canonode.kernels.memory import reusing_memory
from canonode.methods.base import EpochCallback, Scalable
from canonode.methods.graph_cca.canonical import CanonicalMap
from canonode.methods.graph_cca.channels import Channels, joined_width
from canonode.methods.graph_cca.mix import read_mix
from canonode.methods.graph_cca.relations import RelationViews, has_many_kinds
from canonode.methods.graph_cca.sketch import Keys, Sketch, sketch_width
from canonode.methods.graph_cca.stages import Stages, restored, state_of
from canonode.methods.node_inputs import NodeInputs, check_input_parameters
from canonode.methods.structure import WIDTH, Structure, find_positions
from canonode.nn.encoders import MAX_WIDTH
from canonode.parameters import check_integer
from canonode.scale.job import Job
from canonode.scale.memory_plan import Needs, Size
from canonode.scale.space import RowMatrix, Space, WholeSpace

_DEFAULT_WIDTH = 512
_LEAST_BASIS = 320
# A linear map of fewer features than this is too weak.
_LIFT_BELOW = 128
# In mean eigenvalues. Positions were whitened before, so their weak directions hold only noise.
_RIDGE, _POSITION_RIDGE = 1.0, 5.0


@dataclass(kw_only=True, eq=False, repr=False)
class GraphCCA(Scalable):
    """Canonical correlation between each node and its neighbours, solved exactly and then smoothed.

    This is Canonode's extension of CCA-SSG. It has nothing to tune: how far to smooth and how to
    weigh and scale are read from the graph.

    Args:
        n_components: The width of the vectors, whose dimensions come strongest first. "auto" gives at
            most 512.
        text_model: A sentence-transformers model for text columns, in place of TF-IDF.
        device: "auto" takes a GPU if there is one; else "cpu", "cuda" or "cuda:N".
        random_state: The seed. None draws a new one.

    Attributes:
        correlations_: How strongly each canonical direction agrees across edges, from -1 to 1.
        agreement_: The mean cosine between neighbours in those directions.
        teleport_: The share of each smoothing step that returns to the node itself.
        channel_weights_: The weight of each channel. A fit on more than two kinds of node has none of these.

    Example:
        >>> vectors = GraphCCA(random_state=0).fit_transform(graph)  # doctest: +SKIP
    """

    _method = "graph-cca"
    _most_whole_bytes = 2e9
    # The parts to leave out, which only the ablation benchmark sets.
    _without: ClassVar[frozenset[str]] = frozenset()

    n_components: int | str = "auto"
    text_model: str | None = None
    device: str = "auto"
    random_state: int | None = None

    @property
    def correlations_(self) -> NDArray[np.float32]:
        return self._canonical.correlations.cpu().numpy()

    @property
    def agreement_(self) -> float:
        return self._channels.mix.agreement

    @property
    def teleport_(self) -> float:
        return self._channels.mix.teleport

    @property
    def channel_weights_(self) -> dict[str, float]:
        # Rows that are smooth already have no channel of their own.
        return {"own": 0.0} | self._channels.mix.weights

    def _check_parameters(self) -> None:
        if self.n_components != "auto":
            check_integer("n_components", self.n_components, 1, MAX_WIDTH)
        check_input_parameters("auto", self.text_model)
        resolve_device(self.device)

    def _fit(self, graph: Graph, seed: int, on_epoch: EpochCallback | None) -> Tensor:
        device = resolve_device(self.device)
        self._inputs, features = NodeInputs.fit(graph, "auto", self.text_model, seed, device)
        space = WholeSpace(self._inputs.adjacency(graph), device)
        keys = partial(node_keys, graph)
        if has_many_kinds(graph.sides):
            held = partial(_as_array, space)
            return space.whole(self._fit_relations(space, graph.sides, features, keys, held, seed))
        return space.whole(self._fit_in(space, features, keys, seed))

    def _fit_blocks(self, job: Job, seed: int, on_epoch: EpochCallback | None) -> RowMatrix:
        self._inputs, features = NodeInputs.fit_blocks(job, "auto", self.text_model, seed)
        keys = partial(text_keys, job.store.ids, job.store.sides)
        if has_many_kinds(job.store.sides):
            return self._fit_relations(job.space, job.store.sides, features, keys, job.whole, seed)
        return self._fit_in(job.space, features, keys, seed)

    def _transform(self, graph: Graph) -> Tensor:
        features = self._inputs.transform(graph)
        space = WholeSpace(self._inputs.adjacency(graph), resolve_device(self.device))
        if self._relations is not None:
            return space.whole(self._transform_relations(space, graph, features))
        return space.whole(self._transform_in(space, features, partial(node_keys, graph)))

    def _transform_blocks(self, job: Job) -> RowMatrix:
        features = self._inputs.transform_blocks(job)
        if self._relations is not None:
            return self._transform_relations(job.space, job.store.graph(), features)
        return self._transform_in(job.space, features, partial(text_keys, job.store.ids, job.store.sides))

    def _fit_relations(
        self,
        space: Space,
        sides: Any,
        matrix: Matrix,
        keys: Keys,
        held: Callable[[RowMatrix], Matrix],
        seed: int,
    ) -> RowMatrix:
        features, positions, structure = None, matrix, None
        if self._inputs.structure is None:
            features, positions = matrix, held(find_positions(space, seed))
            structure = Structure(pa.chunked_array([keys()]).combine_chunks(), positions)
        width = partial(self._output_width, n_nodes=space.n_nodes)
        with reusing_memory():
            fitted, vectors = RelationViews.fit(space, sides, features, positions, structure, width, seed)
        self._relations: RelationViews | None = fitted
        self.summary_ = f"{self._inputs.summary}; a view through each kind of node"
        self.notes_ = self._inputs.notes
        return vectors

    def _transform_relations(self, space: Space, graph: Graph, matrix: Matrix) -> RowMatrix:
        assert self._relations is not None
        if graph.sides is None:
            raise InputError(
                f"The model was fitted on a database, with tables such as {self._relations.kinds[0]!r}, but "
                "this graph has one kind of node. Give the database."
            )
        if (structure := self._relations.structure) is None:
            return self._relations(space, graph.sides, None, matrix)
        return self._relations(space, graph.sides, matrix, structure.place(graph))

    def _fit_in(self, space: Space, matrix: Matrix, keys: Keys, seed: int) -> RowMatrix:
        self._relations = None
        features, generator = space.rows_of(matrix), torch.Generator().manual_seed(seed)
        with reusing_memory():
            self._canonical, signal = CanonicalMap.fit(
                space,
                features,
                self._inputs.width,
                self._basis_width(),
                generator,
                ridge=_POSITION_RIDGE if self._inputs.structure else _RIDGE,
                lift=self._inputs.width < _LIFT_BELOW and "lift" not in self._without,
                solve="cca" not in self._without,
            )
            coordinates = self._canonical(space, features)
            mean = self._canonical.projection.mean[: self._inputs.width]
            width = sketch_width(self._canonical.projection.weight.shape[1])
            self._sketch: Sketch | None = Sketch.fit(
                space, features, mean, seed, width, of_positions=bool(self._inputs.structure)
            )
            sketched = self._sketch(space, features, keys)
            mix = read_mix(space, coordinates, signal, self._without)
            self._channels, joined = Channels.fit(space, coordinates, sketched, mix, generator)
        mix = self._channels.mix
        mean, moment = space.covariance(joined)
        self._output = Projection.principal(mean, moment, self._output_width(len(mean), space.n_nodes))
        weights = ", ".join(f"{name} {weight:.2f}" for name, weight in mix.weights.items())
        self.summary_ = (
            f"{self._inputs.summary}; neighbours agree {mix.agreement:.2f}, so smoothing returns "
            f"{mix.teleport:.0%} a step; weights: {weights}"
        )
        self.notes_ = self._inputs.notes
        return space.map(self._output, joined)

    def _transform_in(self, space: Space, matrix: Matrix, keys: Keys) -> RowMatrix:
        features = space.rows_of(matrix)
        with reusing_memory():
            sketched = self._sketch(space, features, keys) if self._sketch else None
            joined = self._channels(space, self._canonical(space, features), sketched)
        return space.map(self._output, joined)

    def _needs(self, size: Size) -> Needs:
        n_features = size.n_features or WIDTH
        width = self._basis_width() if n_features < _LIFT_BELOW else min(n_features, self._basis_width())
        joined = joined_width(width)
        output = self._output_width(joined, size.n_nodes)
        kept = max(joined + sketch_width(width), 3 * width) + WIDTH * (size.n_features == 0)
        # A few float64 copies of the basis, and of the last covariance.
        return Needs(
            max(width, sketch_width(width)),
            kept,
            4 * joined + 2 * output,
            output,
            40 * n_features * width + 48 * joined**2,
        )

    def _whole_bytes(self, size: Size) -> int:
        needs = self._needs(size._replace(n_features=max(size.n_features, self._basis_width())))
        return (
            4 * size.n_nodes * (2 * needs.kept + needs.output) + 100 * size.n_edges + 2 * size.feature_bytes
        )

    def _basis_width(self) -> int:
        return _LEAST_BASIS if self.n_components == "auto" else max(_LEAST_BASIS, int(self.n_components) // 2)

    def _output_width(self, n_joined: int, n_nodes: int) -> int:
        if self.n_components == "auto":
            return min(_DEFAULT_WIDTH, n_joined, n_nodes - 1)
        return int(self.n_components)

    def _state(self) -> dict[str, Any]:
        if self._relations is not None:
            return {"inputs": self._inputs.state(), "relations": self._relations.state()}
        stages = Stages(self._canonical, self._sketch, self._channels, self._output)
        return {"inputs": self._inputs.state(), **state_of(stages)}

    def _restore(self, state: dict[str, Any]) -> None:
        self._inputs = NodeInputs.from_state(state["inputs"])
        self.notes_, width = self._inputs.notes, self._inputs.width
        self._relations = (
            RelationViews.from_state(state["relations"], width) if "relations" in state else None
        )
        if self._relations is None:
            self._canonical, self._sketch, self._channels, self._output = restored(state, width)


def _as_array(space: WholeSpace, rows: RowMatrix) -> Matrix:
    return space.whole(rows).cpu().numpy()
