"""A short random row for each node that tells it from the others, with nothing stored for any node."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from torch import Tensor

from canonode.graph.record import Matrix
from canonode.kernels.algebra import unit_rows_
from canonode.methods.graph_cca.feature_rows import FeatureRows
from canonode.methods.hashed_rows import key_hashes, signs
from canonode.scale.space import RowMatrix, Space

# Gives the nodes' `text_keys`, which few graphs need.
Keys: TypeAlias = Callable[[], pa.Array]
KeyedMap: TypeAlias = Callable[[Space, RowMatrix, Keys], RowMatrix]

_MARK_WEIGHT = 0.4
# Low enough that a small change to a node's features is a small change to its mark.
_SHARPNESS = 8.0
# Neighbours have nearly the same position, and a position never changes.
_POSITION_SHARPNESS = 100.0
# Past this chance that two nodes have the same mark, the marks come from the ids.
_MOST_COLLISIONS = 1e-3
_TRIAL_WIDTH = 32
_GOLDEN_ANGLE = 2.399963


def sketch_width(n_coordinates: int) -> int:
    """Narrower beside few coordinates, where it would else be most of the work."""
    return 256 if n_coordinates > 128 else 128


@dataclass(frozen=True)
class Sketch:
    """A random projection of a node's features, plus a mark that is unlike any other node's.

    Attributes:
        mean: The features' mean.
        sharpness: The frequency of the cosines that turn the projection into a mark. At 0 the mark is a
            hash of the id instead.
        by_ids: For positions. A fitted node's mark is then a hash of its id, which a refit gives again. A new
            node has a null key and takes the cosines, so that its vector does not depend on its id.
    """

    seed: int
    mean: Tensor
    sharpness: float
    width: int
    by_ids: bool = False

    @classmethod
    def fit(
        cls, space: Space, features: RowMatrix, mean: Tensor, seed: int, width: int, *, of_positions: bool
    ) -> Sketch:
        if of_positions:
            return cls(seed, mean, _POSITION_SHARPNESS, width, by_ids=True)
        sketch = cls(seed, mean, _SHARPNESS, width)
        marks = space.map(sketch._marks, space.map(sketch._projection(space.device, _TRIAL_WIDTH), features))
        # The mean of unit rows has this squared length, and each node collides with itself.
        sample = space.sample()
        collisions = float(sample.mean(marks).square().sum()) - 2 / sample.n_counted
        return replace(sketch, sharpness=0.0) if space.agreed(collisions > _MOST_COLLISIONS) else sketch

    def __call__(self, space: Space, features: RowMatrix, keys: Keys) -> RowMatrix:
        return self.prepared(space.device)(space, features, keys)

    def prepared(self, device: torch.device) -> KeyedMap:
        """The same map, with the work done that is the same for all nodes."""
        project = self._projection(device, self.width)
        return lambda space, features, keys: self._marked(space, space.map(project, features), keys)

    def _marked(self, space: Space, projected: RowMatrix, keys: Keys) -> RowMatrix:
        if self.sharpness and not self.by_ids:
            return space.map(lambda rows: self._marks(rows).mul_(_MARK_WEIGHT).add_(rows), projected)

        def marked(rows: Tensor, hashes: NDArray[Any], is_new: NDArray[np.bool_]) -> Tensor:
            marks = signs(hashes, self.seed + 1, self.width).to(rows.device)
            marks.mul_(_MARK_WEIGHT / self.width**0.5)
            if self.by_ids:
                marks.mul_(rows[:, :_TRIAL_WIDTH].any(1, keepdim=True))
            if len(new := np.flatnonzero(is_new)):
                marks[new] = self._marks(rows[new]).mul_(_MARK_WEIGHT)
            return marks.add_(rows)

        names = keys()
        hashes, is_new = key_hashes(names.fill_null("")), np.asarray(names.is_null())
        return space.map(marked, projected, space.rows_of(hashes), space.rows_of(is_new))

    def _projection(self, device: torch.device, width: int) -> Callable[[Matrix], Tensor]:
        weight = signs(np.arange(len(self.mean)), self.seed, width).to(device)
        offset = self.mean.to(device) @ weight

        def project(block: Matrix) -> Tensor:
            rows = FeatureRows(block, device)
            return unit_rows_(rows.times(weight).sub_(offset)).mul_(rows.present()[:, None])

        return project

    def _marks(self, projected: Tensor) -> Tensor:
        width = projected.shape[1]
        phases = torch.arange(width, dtype=torch.float32, device=projected.device) * _GOLDEN_ANGLE
        marks = unit_rows_(torch.add(phases, projected, alpha=self.sharpness * width**0.5).cos_())
        # Nodes without features would all have one mark.
        return marks.mul_(projected[:, :_TRIAL_WIDTH].any(1, keepdim=True))
