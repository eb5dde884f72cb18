"""The node columns, as the recommender compares them. No edge has a part in them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from canonode.graph.record import Matrix
from canonode.links.shortlists import blocks_of
from canonode.methods.graph_cca.canonical import CanonicalMap
from canonode.methods.link_cca.columns import smoothed_columns
from canonode.methods.recommender.products import pair_products
from canonode.scale.space import WholeSpace

_WIDTH = 256
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Content:
    """Both have rows of length 1, or zeros for a node without columns.

    Attributes:
        coordinates: The features' principal components.
        words: Wide sparse features as they are, since a rare word that two nodes share is in no component.
    """

    coordinates: Tensor
    words: sparse.csr_array | None

    @classmethod
    def of(cls, features: Matrix, generator: torch.Generator) -> Content:
        space = WholeSpace(sparse.csr_array((features.shape[0],) * 2, dtype=np.float32), _CPU)
        coordinates = space.whole(
            CanonicalMap.principal(space, features, _WIDTH, generator)(space, space.rows_of(features))
        )
        if isinstance(features, np.ndarray) or features.shape[1] <= _WIDTH:
            return cls(coordinates, None)
        lengths = np.sqrt(features.power(2).sum(1)).clip(1e-9)
        return cls(coordinates, (sparse.diags_array(1 / lengths) @ features).tocsr().sorted_indices())

    @cached_property
    def is_given(self) -> NDArray[np.bool_]:
        return self.coordinates.any(1).numpy()

    def smoothed(self, adjacency: sparse.csr_array) -> Tensor:
        space = WholeSpace(adjacency, _CPU)
        return space.whole(smoothed_columns(space, space.rows_of(self.coordinates)))

    def signals(self, one: NDArray[np.int64], other: NDArray[np.int64]) -> dict[str, NDArray[np.float32]]:
        signals = {"content": pair_products(self.coordinates, one, other)[:, 0]}
        if (words := self.words) is not None:
            lengths, signals["content words"] = np.diff(words.indptr), np.zeros(len(one), np.float32)
            for block in blocks_of(lengths[one] + lengths[other]):
                signals["content words"][block] = words[one[block]].multiply(words[other[block]]).sum(1)
        return signals
