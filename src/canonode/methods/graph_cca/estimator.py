"""The CCA objective in closed form: the default method."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from canonode.graph.record import Graph, Matrix
from canonode.kernels.algebra import Projection
from canonode.kernels.hardware import resolve_device
from canonode.kernels.memory import reusing_memory
from canonode.methods.base import EpochCallback, Scalable
from canonode.methods.graph_cca.canonical import CanonicalMap
from canonode.methods.graph_cca.channels import Channels, Mix, joined_width
from canonode.methods.node_inputs import NodeInputs, check_input_parameters
from canonode.methods.structure import WIDTH
from canonode.nn.encoders import MAX_WIDTH
from canonode.parameters import check_integer, check_shape
from canonode.scale.job import Job
from canonode.scale.memory_plan import Needs, Size
from canonode.scale.space import RowMatrix, Space, WholeSpace

_DEFAULT_WIDTH = 512
_LEAST_BASIS = 320
# A linear map of fewer features than this is too weak.
_LIFT_BELOW = 128
_MAX_SAVED_STEPS = 1000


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
        channel_weights_: The weight of each channel.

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
        return dict(self._channels.mix.weights)

    def _check_parameters(self) -> None:
        if self.n_components != "auto":
            check_integer("n_components", self.n_components, 1, MAX_WIDTH)
        check_input_parameters("auto", self.text_model)
        resolve_device(self.device)

    def _fit(self, graph: Graph, seed: int, on_epoch: EpochCallback | None) -> Tensor:
        device = resolve_device(self.device)
        self._inputs, features = NodeInputs.fit(graph, "auto", self.text_model, seed, device)
        space = WholeSpace(self._inputs.adjacency(graph), device)
        return space.whole(self._fit_in(space, features, seed))

    def _fit_blocks(self, job: Job, seed: int, on_epoch: EpochCallback | None) -> RowMatrix:
        self._inputs, features = NodeInputs.fit_blocks(job, "auto", self.text_model, seed)
        return self._fit_in(job.space, features, seed)

    def _transform(self, graph: Graph) -> Tensor:
        features = self._inputs.transform(graph)
        space = WholeSpace(self._inputs.adjacency(graph), resolve_device(self.device))
        return space.whole(self._transform_in(space, features))

    def _transform_blocks(self, job: Job) -> RowMatrix:
        features = self._inputs.transform_blocks(job)
        return self._transform_in(job.space, features)

    def _fit_in(self, space: Space, matrix: Matrix, seed: int) -> RowMatrix:
        features = space.rows_of(matrix)
        with reusing_memory():
            self._canonical = CanonicalMap.fit(
                space,
                features,
                self._inputs.width,
                self._basis_width(),
                torch.Generator().manual_seed(seed),
                lift=self._inputs.width < _LIFT_BELOW and "lift" not in self._without,
                solve="cca" not in self._without,
            )
            coordinates = self._canonical(space, features)
            mix = Mix.read(space, coordinates, self._canonical.trust, self._without)
            self._channels, joined = Channels.fit(space, coordinates, mix)
        mean, moment = space.covariance(joined)
        self._output = Projection.principal(mean, moment, self._output_width(len(mean), space.n_nodes))
        weights = ", ".join(f"{name} {weight:.2f}" for name, weight in mix.weights.items())
        self.summary_ = (
            f"{self._inputs.summary}; neighbours agree {mix.agreement:.2f}, so smoothing returns "
            f"{mix.teleport:.0%} a step; weights: {weights}"
        )
        self.notes_ = self._inputs.notes
        return space.map(self._output, joined)

    def _transform_in(self, space: Space, matrix: Matrix) -> RowMatrix:
        with reusing_memory():
            joined = self._channels(space, self._canonical(space, space.rows_of(matrix)))
        return space.map(self._output, joined)

    def _needs(self, size: Size) -> Needs:
        n_features = size.n_features or WIDTH
        width = self._basis_width() if n_features < _LIFT_BELOW else min(n_features, self._basis_width())
        joined = joined_width(width)
        output = self._output_width(joined, size.n_nodes)
        kept = max(joined, 3 * width) + WIDTH * (size.n_features == 0)
        # A few float64 copies of the basis, and of the last covariance.
        return Needs(width, kept, 4 * joined + 2 * output, output, 40 * n_features * width + 48 * joined**2)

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
        parts = {
            "canonical": asdict(self._canonical),
            "channels": asdict(self._channels),
            "output": asdict(self._output),
        }
        fitted = _converted(parts, Tensor, lambda tensor: tensor.cpu().numpy())
        return {"inputs": self._inputs.state(), **fitted}

    def _restore(self, state: dict[str, Any]) -> None:
        self._inputs = NodeInputs.from_state(state["inputs"])
        canonical, channels, output = (
            _converted(state[name], np.ndarray, torch.tensor) for name in ("canonical", "channels", "output")
        )
        self._canonical = CanonicalMap(**canonical | {"projection": Projection(**canonical["projection"])})
        self._channels = Channels(
            Mix(**channels["mix"]),
            channels["community_scales"],
            Projection(**channels["community"]),
            Projection(**channels["degree"]),
        )
        self._output = Projection(**output)
        self.notes_ = self._inputs.notes
        self._check_saved_sizes()

    def _check_saved_sizes(self) -> None:
        """Each stage must take what the one before it gives."""
        canonical, channels, n_features = self._canonical, self._channels, self._inputs.width
        check_integer("The saved number of steps", channels.mix.steps, 0, _MAX_SAVED_STEPS)
        if canonical.kinks is not None:
            check_shape("lift", canonical.kinks, n_features + 1, canonical.kinks.shape[1])
            n_features += canonical.kinks.shape[1]
        wide = canonical.projection.weight.shape[1]
        narrow = min(len(channels.community_scales), wide)
        check_shape("community scaling", channels.community_scales, narrow)
        widths = {"own": wide, "neighbours": narrow, "diffusion": wide, "community": narrow, "degree": 2}
        joined = sum(widths[name] for name in channels.mix.weights)
        for name, projection, n_in, n_out in (
            ("canonical", canonical.projection, n_features, wide),
            ("community", channels.community, narrow, narrow),
            ("degree", channels.degree, 2, 2),
            ("output", self._output, joined, self._output.weight.shape[1]),
        ):
            check_shape(f"{name} mean", projection.mean, n_in)
            check_shape(f"{name} weight", projection.weight, n_in, n_out)


def _converted(tree: Any, kind: type, convert: Any) -> Any:
    """A tree of dictionaries with each leaf of one kind converted."""
    if isinstance(tree, dict):
        return {name: _converted(branch, kind, convert) for name, branch in tree.items()}
    return convert(tree) if isinstance(tree, kind) else tree
