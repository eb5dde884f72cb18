"""The node features as they are: the baseline that ignores the edges."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from canonode.errors import InputError
from canonode.features.featurizer import SCALINGS, Featurizer
from canonode.features.matrices import dense
from canonode.graph.record import Graph, Matrix
from canonode.kernels.hardware import resolve_device
from canonode.methods.base import Embedder, EpochCallback
from canonode.methods.node_inputs import NoFeaturesError, check_input_parameters
from canonode.nn.encoders import MAX_WIDTH
from canonode.parameters import check_choice, check_integer, check_shape

_MAX_VALUES = 2**30


@dataclass(kw_only=True, eq=False, repr=False)
class RawFeatures(Embedder):
    """The features themselves. It runs on the processor.

    Args:
        n_components: "auto" keeps every column, and a number keeps that many singular directions.
        feature_scaling: As in `CCASSG`, or "tables": a matrix is left as it is, and the columns of a table
            get the "auto" scaling, since the one with the largest unit would drown the others.
    """

    _method = "raw"
    _uses_edges = False

    n_components: int | str = "auto"
    feature_scaling: str = "tables"
    text_model: str | None = None
    device: str = "auto"
    random_state: int | None = None

    def _check_parameters(self) -> None:
        if self.n_components != "auto":
            check_integer("n_components", self.n_components, 1, MAX_WIDTH)
        check_choice("feature_scaling", self.feature_scaling, ("tables", *SCALINGS))
        check_input_parameters("auto", self.text_model)
        resolve_device(self.device)

    def _fit(self, graph: Graph, seed: int, on_epoch: EpochCallback | None) -> Tensor:
        text_model = self.text_model and str(self.text_model)
        scaling = self.feature_scaling
        if scaling == "tables":
            scaling = "auto" if graph.columns is not None and graph.columns.num_columns else "none"
        self._featurizer, features = Featurizer.fit(graph, scaling, text_model)
        if features is None:
            raise NoFeaturesError
        self._basis = None
        if self.n_components != "auto":
            width = int(self.n_components)
            from sklearn.utils.extmath import randomized_svd  # Slow to import.

            # Scaled down, since the decomposition squares its input.
            small = features / max(abs(features).max(), np.float32(1))
            found = randomized_svd(small, min(width, *features.shape), n_iter=4, random_state=seed)[2]
            self._basis = np.pad(found.T, ((0, 0), (0, width - len(found))))
        self.summary_, self.notes_ = self._featurizer.summary, self._featurizer.notes
        return self._vectors(features)

    def _transform(self, graph: Graph) -> Tensor:
        return self._vectors(self._featurizer.transform(graph))

    def _vectors(self, features: Matrix | None) -> Tensor:
        assert features is not None
        if self._basis is not None:
            return torch.from_numpy(features @ self._basis)
        if features.shape[0] * features.shape[1] > _MAX_VALUES:
            raise InputError(
                f"{features.shape[0]:,} vectors of {features.shape[1]:,} features are past the limit of "
                f"{_MAX_VALUES:,} values. Leave wide columns out or, with the method 'raw', keep only the "
                "main directions by n_components (--dim)."
            )
        return torch.from_numpy(features.copy() if isinstance(features, np.ndarray) else dense(features))

    def _state(self) -> dict[str, Any]:
        return {"features": self._featurizer.state(), "basis": self._basis}

    def _restore(self, state: dict[str, Any]) -> None:
        self._featurizer, self._basis = Featurizer.from_state(state["features"]), state["basis"]
        if self._basis is not None:
            check_shape("basis", self._basis, self._featurizer.width, int(self.n_components))
        self.notes_ = self._featurizer.notes
