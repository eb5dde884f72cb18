"""A short random row for each node that tells it from the others, with nothing stored for any node."""

from __future__ import annotations

import zlib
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
    """

    seed: int
    mean: Tensor
    sharpness: float
    width: int

    @classmethod
    def fit(
        cls, space: Space, features: RowMatrix, mean: Tensor, seed: int, width: int, *, of_positions: bool
    ) -> Sketch:
        if of_positions:
            return cls(seed, mean, _POSITION_SHARPNESS, width)
        sketch = cls(seed, mean, _SHARPNESS, width)
        marks = space.map(sketch._marks, space.map(sketch._projection(space.device, _TRIAL_WIDTH), features))
        # The mean of unit rows has this squared length, and each node collides with itself.
        collisions = float(space.mean(marks).square().sum()) - 2 / space.n_nodes
        return replace(sketch, sharpness=0.0) if space.agreed(collisions > _MOST_COLLISIONS) else sketch

    def __call__(self, space: Space, features: RowMatrix, keys: Keys) -> RowMatrix:
        return self.prepared(space.device)(space, features, keys)

    def prepared(self, device: torch.device) -> KeyedMap:
        """The same map, with the work done that is the same for all nodes."""
        project = self._projection(device, self.width)
        return lambda space, features, keys: self._marked(space, space.map(project, features), keys)

    def _marked(self, space: Space, projected: RowMatrix, keys: Keys) -> RowMatrix:
        if self.sharpness:
            return space.map(lambda rows: self._marks(rows).mul_(_MARK_WEIGHT).add_(rows), projected)

        def marked(rows: Tensor, hashes: NDArray[Any]) -> Tensor:
            marks = _signs(hashes, self.seed + 1, self.width).to(rows.device)
            return marks.mul_(_MARK_WEIGHT / self.width**0.5).add_(rows)

        hashes = np.fromiter((zlib.crc32(key.as_py()) for key in keys().cast(pa.large_binary())), np.uint32)
        return space.map(marked, projected, space.rows_of(hashes))

    def _projection(self, device: torch.device, width: int) -> Callable[[Matrix], Tensor]:
        weight = _signs(np.arange(len(self.mean)), self.seed, width).to(device)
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


def _signs(numbers: NDArray[Any], seed: int, width: int) -> Tensor:
    """A row of ±1 for each 32-bit number, by SplitMix64, as a library's generator may change its stream."""
    words = np.arange(1, -(-width // 64) + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    state = (numbers.astype(np.uint64) | np.uint64(seed % 2**32 << 32))[:, None] + words
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
    bits = np.unpackbits(state.astype("<u8").view(np.uint8), axis=1, count=width)
    return torch.from_numpy(bits).float().mul_(2).sub_(1)
