"""What a method takes as input: scaled edge weights, and the features or else the structure."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from typing import Any

import torch
from scipy import sparse

from canonode.errors import InputError
from canonode.features.featurizer import SCALINGS, Featurizer
from canonode.graph.record import Graph, Matrix, node_keys, text_keys
from canonode.kernels.smoothing import in_units, typical_weight
from canonode.methods.structure import Structure, find_positions
from canonode.parameters import check_choice
from canonode.scale.featurizing import fitted_features, transformed_features
from canonode.scale.job import Job
from canonode.scale.space import WholeSpace


class NoFeaturesError(InputError):
    def __init__(self) -> None:
        super().__init__(
            "The graph has no usable node features, and this method needs them. Give a node table, or use a "
            "method that works from the edges alone, such as 'auto' or 'deepwalk'."
        )


def check_input_parameters(feature_scaling: Any, text_model: Any) -> None:
    check_choice("feature_scaling", feature_scaling, SCALINGS)
    if text_model is not None and not isinstance(text_model, str | PathLike):
        raise InputError(f"text_model is {text_model!r}. Give a model's name or folder, or None for TF-IDF.")


@dataclass(frozen=True)
class NodeInputs:
    featurizer: Featurizer
    structure: Structure | None
    weight_unit: float

    @classmethod
    def fit(
        cls, graph: Graph, scaling: str, text_model: str | None, seed: int, device: torch.device
    ) -> tuple[NodeInputs, Matrix]:
        featurizer, features = Featurizer.fit(graph, scaling, text_model and str(text_model))
        unit = typical_weight(graph.adjacency)
        if features is not None:
            return cls(featurizer, None, unit), features
        space = WholeSpace(in_units(graph.adjacency, unit), device)
        positions = space.whole(find_positions(space, keys := node_keys(graph), seed)).cpu().numpy()
        return cls(featurizer, Structure(keys, positions), unit), positions

    @classmethod
    def fit_blocks(
        cls, job: Job, scaling: str, text_model: str | None, seed: int
    ) -> tuple[NodeInputs, Matrix]:
        """Like `fit`, for a store. It opens the job's space. The features are mapped from disk."""
        store, unit = job.store, job.store.weight_unit
        featurizer, features = fitted_features(store, scaling, text_model and str(text_model), job.folder)
        job.open_space(unit)
        if features is not None:
            return cls(featurizer, None, unit), features
        keys = text_keys(store.ids, store.sides).combine_chunks()
        positions = job.whole(find_positions(job.space, keys, seed))
        return cls(featurizer, Structure(keys, positions), unit), positions

    def transform_blocks(self, job: Job) -> Matrix:
        job.open_space(self.weight_unit)
        if self.structure is not None:
            return self.structure.place(job.store.graph())
        features = transformed_features(job.store, self.featurizer, job.folder)
        assert features is not None
        return features

    def transform(self, graph: Graph) -> Matrix:
        features = self.featurizer.transform(graph) if self.structure is None else self.structure.place(graph)
        assert features is not None
        return features

    def adjacency(self, graph: Graph) -> sparse.csr_array:
        """The graph's edges, weighed in the fitted graph's typical edges."""
        return in_units(graph.adjacency, self.weight_unit)

    @property
    def width(self) -> int:
        return self.featurizer.width if self.structure is None else self.structure.positions.shape[1]

    @property
    def summary(self) -> str:
        return (
            self.featurizer.summary if self.structure is None else "no features, so only the edges are used"
        )

    @property
    def notes(self) -> tuple[str, ...]:
        return self.featurizer.notes

    def state(self) -> dict[str, Any]:
        return {
            "features": self.featurizer.state(),
            "structure": self.structure and self.structure.state(),
            "weight_unit": self.weight_unit,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> NodeInputs:
        structure = state["structure"] and Structure.from_state(state["structure"])
        return cls(Featurizer.from_state(state["features"]), structure, float(state["weight_unit"]))
