"""Vectors for a graph with more than two kinds of node, from a view through each kind."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from canonode.graph.record import Matrix
from canonode.kernels.algebra import Projection, unit_rows, unit_rows_
from canonode.kernels.smoothing import Operator
from canonode.methods.graph_cca.canonical import CanonicalMap
from canonode.methods.structure import Structure
from canonode.parameters import check_shape
from canonode.scale.space import RowMatrix, Space

_WIDTH = 64
# The kinds with the fewest nodes share the last of these views.
_MOST_VIEWS = 8
_WALK_STEPS = 48
_STAYING = 0.5


def has_many_kinds(sides: Any) -> bool:
    return sides is not None and len(pc.unique(_as_text(sides))) > 2


@dataclass(frozen=True)
class RelationViews:
    """Model files store these fields, so a changed formula needs a new field.

    Attributes:
        kinds: Those with a view of their own.
        columns: From the features to their main directions. None without features.
        structure: The nodes' positions. None where they stand in for the features already.
    """

    kinds: tuple[str, ...]
    columns: CanonicalMap | None
    structure: Structure | None
    output: Projection

    @classmethod
    def fit(
        cls,
        space: Space,
        sides: Any,
        features: Matrix | None,
        positions: Matrix,
        structure: Structure | None,
        output_width: Callable[[int], int],
        seed: int,
    ) -> tuple[RelationViews, RowMatrix]:
        counts = sorted(
            (-kind["counts"], kind["values"]) for kind in _as_text(sides).value_counts().to_pylist()
        )
        kinds = tuple(name for _, name in counts[: _MOST_VIEWS - 1])
        generator = torch.Generator().manual_seed(seed)
        columns = None if features is None else CanonicalMap.principal(space, features, _WIDTH, generator)
        joined = _Walker(space, sides, kinds).views(columns, features, positions)
        mean, moment = space.covariance(joined)
        output = Projection.principal(mean, moment, output_width(len(mean)))
        return cls(kinds, columns, structure, output), space.map(output, joined)

    def __call__(self, space: Space, sides: Any, features: Matrix | None, positions: Matrix) -> RowMatrix:
        return space.map(
            self.output, _Walker(space, sides, self.kinds).views(self.columns, features, positions)
        )

    def state(self) -> dict[str, Any]:
        projections = {"columns": self.columns and self.columns.projection, "output": self.output}
        return {
            "kinds_with_views": list(self.kinds),
            "structure": self.structure and self.structure.state(),
            **{
                name: one and {part: values.cpu().numpy() for part, values in vars(one).items()}
                for name, one in projections.items()
            },
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], n_features: int) -> RelationViews:
        def projection(name: str, n_in: int) -> Projection:
            check_shape(f"{name} mean", state[name]["mean"], n_in)
            check_shape(f"{name} weight", state[name]["weight"], n_in, state[name]["weight"].shape[1])
            return Projection(torch.tensor(state[name]["mean"]), torch.tensor(state[name]["weight"]))

        kinds = tuple(map(str, state["kinds_with_views"]))
        columns = state["columns"] and CanonicalMap(None, projection("columns", n_features), torch.empty(0))
        joined = _WIDTH + (columns.projection.weight.shape[1] * (_n_views(kinds) + 2) if columns else 0)
        structure = state["structure"] and Structure.from_state(state["structure"])
        return cls(kinds, columns, structure, projection("output", joined))


class _Walker:
    """Steps along the edges in which each kind of neighbour counts alike, however many there are of it."""

    def __init__(self, space: Space, sides: Any, kinds: tuple[str, ...]) -> None:
        self.space, self.n_views = space, _n_views(kinds)
        codes = pc.index_in(_as_text(sides), pa.array(kinds, pa.large_string())).fill_null(self.n_views - 1)
        identity = torch.eye(self.n_views, dtype=torch.float32, device=space.device)
        self.is_kind = space.map(
            lambda block: identity[torch.tensor(block, device=space.device)],
            space.rows_of(np.asarray(codes, np.int64)),
        )

    def views(self, columns: CanonicalMap | None, features: Matrix | None, positions: Matrix) -> RowMatrix:
        space = self.space
        walked = space.map(
            lambda block: torch.tensor(block[:, :_WIDTH], device=space.device), space.rows_of(positions)
        )
        for step in range(_WALK_STEPS):
            walked = self._step(walked, _STAYING)
            # Else all nodes of a kind would drift to one point.
            walked = self._centred(walked) if step % 2 else walked
        views = [walked]
        if columns is not None and features is not None:
            own = self._centred(columns(space, space.rows_of(features)))
            views += [own, self._centred(self._step(own, 0.0))]
            there = self._out(own)
            for kind in range(self.n_views):
                views.append(self._centred(self._back(self._out(self._back(there, kind)), kind)))
        return space.map(lambda *blocks: torch.cat(blocks, 1), *views)

    def _step(self, rows: RowMatrix, staying: float) -> RowMatrix:
        def added(own: Tensor, *means: Tensor) -> Tensor:
            total = own * staying
            for mean in means:
                total += unit_rows(mean)
            return unit_rows_(total)

        means = (self._from_kind(rows, at) for at in range(self.n_views))
        return self.space.keep(self.space.map(added, rows, *means))

    def _out(self, rows: RowMatrix) -> RowMatrix:
        """The first half of a round trip, which is the same for every kind."""
        return self.space.map(unit_rows, self.space.smooth(Operator.neighbour_sum(), rows))

    def _back(self, there: RowMatrix, kind: int) -> RowMatrix:
        return self.space.map(unit_rows, self._from_kind(there, kind))

    def _from_kind(self, rows: RowMatrix, kind: int) -> RowMatrix:
        masked = self.space.map(lambda block, is_kind: block * is_kind[:, kind, None], rows, self.is_kind)
        return self.space.smooth(Operator.neighbour_sum(), masked)

    def _centred(self, rows: RowMatrix) -> RowMatrix:
        """Unit rows, less their kind's mean in this graph. A row of zeros holds nothing, and stays so."""

        def sums_and_counts(block: Tensor, is_kind: Tensor) -> Tensor:
            return is_kind.T @ torch.cat([block, block.any(1, keepdim=True)], 1)

        def less(means: Tensor, block: Tensor, is_kind: Tensor) -> Tensor:
            rest = block - (is_kind * block.any(1, keepdim=True)) @ means
            # What is left of equal rows is rounding error, which must not grow to length 1.
            return rest.div_(torch.linalg.vector_norm(rest, dim=1, keepdim=True).clamp_min_(1e-2))

        totals = self.space.total(sums_and_counts, rows, self.is_kind)
        means = (totals[:, :-1] / totals[:, -1:].clamp_min(1)).float()
        return self.space.keep(self.space.map(partial(less, means), rows, self.is_kind))


def _n_views(kinds: tuple[str, ...]) -> int:
    return len(kinds) + (len(kinds) == _MOST_VIEWS - 1)


def _as_text(sides: Any) -> Any:
    return (pa.array(sides) if isinstance(sides, np.ndarray) else sides).cast(pa.large_string())
