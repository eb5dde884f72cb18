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

from canonode.graph.record import Graph, Matrix, Nodes, node_keys, text_keys
from canonode.kernels.algebra import Projection
from canonode.kernels.hardware import resolve_device
from canonode.kernels.memory import reusing_memory
from canonode.methods.base import EpochCallback, Scalable
from canonode.methods.graph_cca.canonical import CanonicalMap
from canonode.methods.graph_cca.channels import Channels, joined_width
from canonode.methods.graph_cca.mix import read_mix
from canonode.methods.graph_cca.relational.lanes import Network, lane_bytes
from canonode.methods.graph_cca.relational.relation_views import MOST_VIEW_COLUMNS, RelationViews, Starts
from canonode.methods.graph_cca.relational.view_state import restored_views, views_state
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
    weigh and scale are read from the graph. It has the methods and attributes of `Embedder`.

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

    Examples:
        >>> cn.GraphCCA(n_components=16, random_state=0).fit_transform(graph).shape
        (480, 16)
    """

    _method = "graph-cca"
    _most_whole_bytes = 2e9
    _uses_listed_edges = True
    # The parts to leave out, which only the ablation benchmark sets.
    _without: ClassVar[frozenset[str]] = frozenset()

    n_components: int | str = "auto"
    text_model: str | None = None
    device: str = "auto"
    random_state: int | None = None

    @property
    def correlations_(self) -> NDArray[np.float32]:
        return self._fitted_stages().canonical.correlations.cpu().numpy()

    @property
    def agreement_(self) -> float:
        return self._fitted_stages().channels.mix.agreement

    @property
    def teleport_(self) -> float:
        return self._fitted_stages().channels.mix.teleport

    @property
    def channel_weights_(self) -> dict[str, float]:
        # Rows that are smooth already have no channel of their own.
        return {"own": 0.0} | self._fitted_stages().channels.mix.weights

    def _check_parameters(self) -> None:
        if self.n_components != "auto":
            check_integer("n_components", self.n_components, 1, MAX_WIDTH)
        check_input_parameters("auto", self.text_model)
        resolve_device(self.device)

    def _fit(self, graph: Graph, seed: int, on_epoch: EpochCallback | None) -> Tensor:
        device = resolve_device(self.device)
        self._inputs, features = NodeInputs.fit(graph, "auto", self.text_model, seed, device)
        space = WholeSpace(self._inputs.adjacency(graph), device)
        held = partial(_as_array, space)
        return space.whole(self._fit_in(space, graph, features, partial(node_keys, graph), held, seed))

    def _fit_blocks(self, job: Job, seed: int, on_epoch: EpochCallback | None) -> RowMatrix:
        self._inputs, features = NodeInputs.fit_blocks(job, "auto", self.text_model, seed)
        keys = partial(text_keys, job.store.ids, job.store.sides)
        return self._fit_in(job.space, job.store, features, keys, job.whole, seed)

    def _transform(self, graph: Graph) -> Tensor:
        network = self._relations.check(Network.of(graph)) if self._relations else None
        features = self._inputs.transform(graph)
        space = WholeSpace(self._inputs.adjacency(graph), resolve_device(self.device))
        return space.whole(
            self._transform_in(space, network, features, partial(node_keys, graph), lambda: graph)
        )

    def _transform_blocks(self, job: Job) -> RowMatrix:
        network = self._relations.check(Network.of(job.store)) if self._relations else None
        features, keys = (
            self._inputs.transform_blocks(job),
            partial(text_keys, job.store.ids, job.store.sides),
        )
        return self._transform_in(job.space, network, features, keys, lambda: job.store.graph())

    def _fit_in(
        self,
        space: Space,
        nodes: Nodes[Any, Any],
        matrix: Matrix,
        keys: Keys,
        held: Callable[[RowMatrix], Matrix],
        seed: int,
    ) -> RowMatrix:
        self._stages: Stages | None = None
        self._relations: RelationViews | None = None
        # A database with features needs positions beside them.
        self._structure: Structure | None = None
        self.summary_, self.notes_ = self._inputs.summary, self._inputs.notes
        width = partial(_output_width, self.n_components, space.n_nodes)
        if (network := Network.of(nodes)) is None:
            return self._fit_stages(space, matrix, keys, width, seed)
        if len(network.side_names) <= 2:
            vectors = self._fit_stages(
                space, matrix, keys, lambda n: max(width(n), min(n, _DEFAULT_WIDTH)), seed
            )
            starts = Starts(space.keep(vectors))
        elif self._inputs.structure is not None:
            starts = Starts(positions=matrix)
        else:
            names = pa.chunked_array([keys()]).combine_chunks()
            self._structure = Structure(names, held(find_positions(space, names, seed)))
            starts = Starts(positions=self._structure.positions, features=matrix)
        with reusing_memory():
            self._relations, vectors = RelationViews.fit(
                space,
                network,
                starts,
                weight_unit=self._inputs.weight_unit,
                text_model=self.text_model and str(self.text_model),
                output_width=width,
                seed=seed,
            )
        self.summary_ += f"; {self._relations.summary}"
        self.notes_ += self._relations.notes
        return vectors

    def _transform_in(
        self, space: Space, network: Network | None, matrix: Matrix, keys: Keys, graph: Callable[[], Graph]
    ) -> RowMatrix:
        placed = self._inputs.structure
        known: Keys = keys if placed is None else lambda: placed.known(keys())
        vectors = self._stages and self._stages(space, space.rows_of(matrix), known)
        if self._relations is None or network is None:
            assert vectors is not None
            return vectors
        if vectors is not None:
            starts = Starts(space.keep(vectors))
        elif self._structure is None:
            starts = Starts(positions=matrix)
        else:
            starts = Starts(positions=self._structure.place(graph(), has_features=True), features=matrix)
        with reusing_memory():
            return self._relations(space, network, starts, self._inputs.weight_unit)

    def _fit_stages(
        self, space: Space, matrix: Matrix, keys: Keys, output_width: Callable[[int], int], seed: int
    ) -> RowMatrix:
        space = space.coarse_for(matrix)
        features, generator = space.rows_of(matrix), torch.Generator().manual_seed(seed)
        with reusing_memory():
            canonical, signal = CanonicalMap.fit(
                space,
                features,
                self._inputs.width,
                self._basis_width(),
                generator,
                ridge=_POSITION_RIDGE if self._inputs.structure else _RIDGE,
                lift=self._inputs.width < _LIFT_BELOW and "lift" not in self._without,
                solve="cca" not in self._without,
            )
            coordinates = canonical(space, features)
            mean = canonical.projection.mean[: self._inputs.width]
            width = sketch_width(canonical.projection.weight.shape[1])
            sketch = Sketch.fit(space, features, mean, seed, width, of_positions=bool(self._inputs.structure))
            sketched = sketch(space, features, keys)
            mix = read_mix(space, coordinates, signal, self._without)
            channels, joined = Channels.fit(space, coordinates, sketched, mix, generator)
        mix = channels.mix
        mean, moment = space.covariance(joined)
        output = Projection.principal(mean, moment, output_width(len(mean)))
        self._stages = Stages(canonical, sketch, channels, output)
        weights = ", ".join(f"{name} {weight:.2f}" for name, weight in mix.weights.items())
        self.summary_ += (
            f"; neighbours agree {mix.agreement:.2f}, so smoothing returns {mix.teleport:.0%} a step; "
            f"weights: {weights}"
        )
        return space.map(output, joined)

    def _needs(self, size: Size) -> Needs:
        n_features = size.n_features or WIDTH
        width = self._basis_width() if n_features < _LIFT_BELOW else min(n_features, self._basis_width())
        joined = joined_width(width)
        output = _output_width(self.n_components, size.n_nodes, joined)
        kept = max(joined + sketch_width(width), 3 * width) + WIDTH * (size.n_features == 0)
        for_lanes = 0
        if size.has_listed_edges:
            joined = min(joined, max(output, _DEFAULT_WIDTH)) + MOST_VIEW_COLUMNS
            kept, for_lanes = (
                max(kept + _DEFAULT_WIDTH, joined + MOST_VIEW_COLUMNS // 2),
                lane_bytes(size.n_nodes),
            )
        # A few float64 copies of the basis, and of the last covariance.
        return Needs(
            max(width, sketch_width(width)),
            kept,
            4 * joined + 2 * output,
            output,
            40 * n_features * width + 48 * joined**2 + for_lanes,
        )

    def _whole_bytes(self, size: Size) -> int:
        needs = self._needs(size._replace(n_features=max(size.n_features, self._basis_width())))
        return (
            4 * size.n_nodes * (2 * needs.kept + needs.output) + 100 * size.n_edges + 2 * size.feature_bytes
        )

    def _basis_width(self) -> int:
        return _LEAST_BASIS if self.n_components == "auto" else max(_LEAST_BASIS, int(self.n_components) // 2)

    def _fitted_stages(self) -> Stages:
        if self._stages is None:
            raise AttributeError("A fit on more than two kinds of node has no channels.")
        return self._stages

    def _state(self) -> dict[str, Any]:
        state = {"inputs": self._inputs.state(), **(state_of(self._stages) if self._stages else {})}
        if self._relations is not None:
            state["relations"] = views_state(self._relations)
            state["structure"] = self._structure and self._structure.state()
        return state

    def _restore(self, state: dict[str, Any]) -> None:
        self._inputs = NodeInputs.from_state(state["inputs"])
        width, relations = self._inputs.width, state.get("relations")
        self._relations = None if relations is None else restored_views(relations, width)
        has_stages = self._relations is None or "vectors" in self._relations.factors
        self._stages = restored(state, width) if has_stages else None
        has_positions = has_stages or self._inputs.structure is not None
        self._structure = None if has_positions else Structure.from_state(state["structure"])
        self.notes_ = self._inputs.notes + (self._relations.notes if self._relations else ())


def _output_width(asked: int | str, n_nodes: int, n_joined: int) -> int:
    return min(_DEFAULT_WIDTH, n_joined, n_nodes - 1) if asked == "auto" else int(asked)


def _as_array(space: WholeSpace, rows: RowMatrix) -> Matrix:
    return space.whole(rows).cpu().numpy()
