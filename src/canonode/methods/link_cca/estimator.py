"""Vectors whose dot product ranks links."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray
from torch import Tensor

from canonode.features.featurizer import Featurizer
from canonode.graph.record import Graph, Matrix, node_keys, text_keys
from canonode.kernels.algebra import Projection
from canonode.kernels.hardware import resolve_device
from canonode.kernels.memory import reusing_memory
from canonode.kernels.smoothing import Operator, in_units, typical_weight
from canonode.links.pair_scores import first_side
from canonode.links.trial import Trial
from canonode.methods.base import EpochCallback, Scalable
from canonode.methods.graph_cca.canonical import CanonicalMap, RowMap
from canonode.methods.link_cca.columns import smoothed_columns
from canonode.methods.link_cca.spectrum import POWER, Spectrum
from canonode.methods.link_cca.weighting import Weighting, choose_weighting
from canonode.methods.node_inputs import check_input_parameters
from canonode.methods.structure import Structure, warn_of_strangers
from canonode.nn.encoders import MAX_WIDTH
from canonode.parameters import check_between, check_integer, check_number, check_shape
from canonode.scale.featurizing import fitted_features, transformed_features
from canonode.scale.job import Job
from canonode.scale.memory_plan import Needs, Size
from canonode.scale.space import RowMatrix, Space, WholeSpace
from canonode.tables.ids import match_ids

_MOST_WIDTH = 512
_CONTENT_SHARE = 0.5
# So few hidden edges hardly turn the directions, and still place their own ends.
_NEGLIGIBLE_SHARE = 0.01
_NO_PAIRS = np.empty((0, 2), np.int64)


class LinkCCA(Scalable):
    """Canonical correlation between the two ends of an edge, joined with any node columns.

    The dot product of two vectors, and not their cosine, says how likely the nodes are to link. The rank,
    and how much degrees and columns count, are chosen by a few edges that the fit hides from itself.
    It has the methods and attributes of `Embedder`.

    Args:
        n_components: The most dimensions to use. A number also pads the vectors to that width with zeros.
            "auto" gives at most 512.
        text_model: A sentence-transformers model for text columns, in place of TF-IDF.
        device: "auto" takes a GPU if there is one; else "cpu", "cuda" or "cuda:N".
        random_state: The seed. None draws a new one.

    Examples:
        >>> ranking = cn.LinkCCA(n_components=16, random_state=0).fit_transform(graph)
        >>> (ranking @ ranking[0]).shape  # How likely each product is to link to the first.
        (480,)
    """

    _method = "link-cca"
    _most_whole_bytes = 2e9

    def __init__(
        self,
        *,
        n_components: int | str = "auto",
        text_model: str | None = None,
        device: str = "auto",
        random_state: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.text_model = text_model
        self.device = device
        self.random_state = random_state

    def _check_parameters(self) -> None:
        if self.n_components != "auto":
            check_integer("n_components", self.n_components, 1, MAX_WIDTH)
        check_input_parameters("auto", self.text_model)
        resolve_device(self.device)

    def _fit(self, graph: Graph, seed: int, on_epoch: EpochCallback | None) -> Tensor:
        self._featurizer, features = Featurizer.fit(graph, "auto", self.text_model and str(self.text_model))
        self._unit, edges = typical_weight(graph.adjacency), graph.adjacency.sorted_indices()
        trial = Trial.draw(edges.indptr, edges.indices, first_side(graph), seed)
        space = WholeSpace(in_units(edges, self._unit), resolve_device(self.device))
        with reusing_memory():
            anchors, vectors = self._fit_in(space, features, trial, seed)
        self._anchors = Structure(node_keys(graph), space.whole(anchors).cpu().numpy())
        return space.whole(vectors)

    def _fit_blocks(self, job: Job, seed: int, on_epoch: EpochCallback | None) -> RowMatrix:
        store, text_model = job.store, self.text_model and str(self.text_model)
        self._featurizer, features = fitted_features(store, "auto", text_model, job.folder)
        self._unit = store.weight_unit
        job.open_space(self._unit)
        store.check_edges(slice(None))
        has_two = store.sides is not None and len(pc.unique(store.sides)) == 2
        is_first = np.asarray(pc.equal(store.sides, store.sides[0])) if store.sides and has_two else None
        trial = Trial.draw(store.starts, store.neighbours, is_first, seed)
        anchors, vectors = self._fit_in(job.space, features, trial, seed)
        self._anchors = Structure(text_keys(store.ids, store.sides).combine_chunks(), job.whole(anchors))
        return vectors

    def _transform(self, graph: Graph) -> Tensor:
        space = WholeSpace(in_units(graph.adjacency, self._unit), resolve_device(self.device))
        vectors, strangers = self._transform_in(space, node_keys(graph), self._featurizer.transform(graph))
        warn_of_strangers(graph.ids[strangers], stacklevel=4)
        return space.whole(vectors)

    def _transform_blocks(self, job: Job) -> RowMatrix:
        store = job.store
        features = (
            None if self._content is None else transformed_features(store, self._featurizer, job.folder)
        )
        job.open_space(self._unit)
        keys = text_keys(store.ids, store.sides).combine_chunks()
        vectors, strangers = self._transform_in(job.space, keys, features)
        warn_of_strangers(np.asarray(store.ids.take(strangers)), stacklevel=4)
        return vectors

    def _fit_in(
        self, space: Space, features: Matrix | None, trial: Trial | None, seed: int
    ) -> tuple[RowMatrix, RowMatrix]:
        """Gives the anchors and the vectors. The sum of its neighbours' anchors is a node's place."""
        generator, width = torch.Generator().manual_seed(seed), self._most_width()
        visible = space.for_links(_NO_PAIRS if trial is None else trial.hidden)
        self._content, content = None, []
        if features is not None and (n_content := min(int(_CONTENT_SHARE * width), features.shape[1])):
            self._content = CanonicalMap.principal(visible, features, n_content, generator)
            width, content = width - n_content, [_content_in(visible, self._content, features)]
        spectrum = Spectrum.find(visible, width, generator)
        spectrum = spectrum.leading(visible, max(int(spectrum.values.count_nonzero()), 1))
        self._weighting = Weighting(len(spectrum.values))
        if trial is not None:
            self._weighting = choose_weighting(visible, trial, spectrum.values, spectrum.directions, *content)
            visible = space.for_links(_NO_PAIRS)
            spectrum = spectrum.leading(visible, self._weighting.rank)
            if len(trial.hidden) > _NEGLIGIBLE_SHARE * space.n_edges:
                spectrum = spectrum.refined(visible)
        del content
        self._describe(is_chosen=trial is not None)
        # An eigenvector is its own product with the matrix, over its eigenvalue.
        factors = self._weighting.strengths(spectrum.values, space.n_nodes) / spectrum.values.clamp_min(1e-30)
        directions, degrees = spectrum.directions, visible.degrees
        anchors = space.keep(
            space.map(lambda block, own: block * factors * _scales(own), directions, degrees)
        )
        del spectrum, directions
        return anchors, self._vectors_in(visible, _places(visible, anchors), self._content, features)

    def _transform_in(
        self, space: Space, keys: pa.Array, features: Matrix | None
    ) -> tuple[RowMatrix, NDArray[np.int64]]:
        """Gives the vectors, and the rows of the new nodes that got only zeros."""
        space, known = space.for_links(_NO_PAIRS), match_ids(keys, self._anchors.keys)
        new = np.flatnonzero(known < 0)
        places = self._places_in(space, known, has_new=bool(len(new)))
        vectors = self._vectors_in(space, places, self._content, features)
        if not len(new):
            return vectors, new
        is_placed = space.take(space.map(lambda block: block.any(1, keepdim=True).float(), vectors), new)
        return vectors, new[is_placed.cpu().numpy()[:, 0] == 0]

    def _places_in(self, space: Space, known: NDArray[np.int64], *, has_new: bool) -> RowMatrix:
        """`known` has each node's row among the anchors, or -1."""

        def anchors(rows: NDArray[np.int64]) -> Tensor:
            """A new node has none: it takes its place from known nodes, and gives none."""
            return torch.from_numpy(self._anchors.positions[rows] * (rows >= 0)[:, None]).to(space.device)

        places = _places(space, space.map(anchors, space.rows_of(known)))
        if not has_new:
            return places
        # A node whose neighbours are all new takes the mean of their places.
        means = space.smooth(Operator.neighbour_mean(), places)
        return space.map(lambda own, mean: own.where(own.any(1, keepdim=True), mean), places, means)

    def _vectors_in(
        self, space: Space, places: RowMatrix, coordinates: RowMap | None, features: Matrix | None
    ) -> RowMatrix:
        content = [] if coordinates is None else [_content_in(space, coordinates, features)]

        def vectors(*parts: Tensor) -> Tensor:
            block = self._weighting.vectors(*parts)
            spare = self._width - block.shape[1]
            return torch.nn.functional.pad(block, (0, spare)) if spare else block

        return space.map(vectors, space.degrees, places, *content)

    def _describe(self, *, is_chosen: bool) -> None:
        weighting, content = self._weighting, self._content
        used = weighting.rank + (0 if content is None else content.projection.weight.shape[1])
        self._width = used if self.n_components == "auto" else self._most_width()
        self.notes_ = self._featurizer.notes
        self.summary_ = (
            f"{'no features, so only the edges are used' if content is None else self._featurizer.summary}; "
            f"{'hidden edges chose' if is_chosen else 'too few edges to hide, so'} rank {weighting.rank}, "
            f"decay {weighting.decay:g}, degree power {weighting.degree_power:g}"
            + ("" if content is None else f", column weight {weighting.column_weight:g}")
        )

    def _most_width(self) -> int:
        return _MOST_WIDTH if self.n_components == "auto" else int(self.n_components)

    def _needs(self, size: Size) -> Needs:
        width = self._most_width()
        # A few copies of the basis and the moments, which are float64, and of the trial's rows.
        fixed = 40 * size.n_features * width + 48 * width**2 + 20 * min(size.n_nodes, 13_000) * width
        return Needs(width, 3 * width, 4 * width, width, fixed + 40 * size.n_nodes, stored=width)

    def _whole_bytes(self, size: Size) -> int:
        return 24 * size.n_nodes * self._most_width() + 200 * size.n_edges + 2 * size.feature_bytes

    def _state(self) -> dict[str, Any]:
        content = None if self._content is None else vars(self._content.projection)
        return {
            "features": self._featurizer.state(),
            "weight_unit": self._unit,
            "anchors": self._anchors.state(),
            "weighting": asdict(self._weighting),
            "content": content and {name: part.cpu().numpy() for name, part in content.items()},
            "width": self._width,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._featurizer = Featurizer.from_state(state["features"])
        self._unit = check_number("The saved unit of weight", state["weight_unit"], positive=True)
        self._anchors = Structure.from_state(state["anchors"])
        self._weighting = Weighting(**state["weighting"])
        self._content, used = None, self._weighting.rank
        check_shape("table of positions", self._anchors.positions, len(self._anchors.keys), used)
        check_between("The saved degree power", self._weighting.degree_power, -1, 1)
        check_number("The saved column weight", self._weighting.column_weight)
        if state["content"] is not None:
            projection = Projection(**{name: torch.tensor(part) for name, part in state["content"].items()})
            check_shape("content mean", projection.mean, self._featurizer.width)
            check_shape("content weight", projection.weight, len(projection.mean), projection.weight.shape[1])
            self._content = CanonicalMap(None, projection, torch.empty(0))
            used += projection.weight.shape[1]
        self._width = check_integer("The saved width", state["width"], used, MAX_WIDTH)
        self.notes_ = self._featurizer.notes


def _content_in(space: Space, coordinates: RowMap, features: Matrix | None) -> RowMatrix:
    assert features is not None
    return smoothed_columns(space, coordinates(space, space.rows_of(features)))


def _places(space: Space, anchors: RowMatrix) -> RowMatrix:
    sums = space.smooth(replace(Operator.neighbour_sum(), power=0), anchors)
    return space.map(lambda block, degrees: block * _scales(degrees), sums, space.degrees)


def _scales(degrees: Tensor) -> Tensor:
    return torch.where(degrees > 0, degrees**-POWER, 0)
