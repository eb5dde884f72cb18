"""Edges that carry more than a weight: a direction, a sign, a time, a relation or columns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from canonode.graph.edges import Edges, MergeCounts
from canonode.graph.node_columns import take_rows

# The fields with a number for each edge.
ARRAYS = ("sources", "targets", "weights", "times", "relations")
_BLOCK_ROWS = 2**20


@dataclass(frozen=True, eq=False, kw_only=True)
class ListedEdges(Edges):
    """Every row of the input, with its repeats and self-loops. The arrays may be mapped files.

    Attributes:
        signed: Whether a weight may be negative. Such an edge is a dislike, which the adjacency lacks.
        times: Seconds since 1970 for dates, and else the input's own numbers. NaN is a gap.
        relations: Each edge's position in `relation_names`, which are sorted.
        columns: Further cells, as `Graph.columns` holds those of the nodes.
    """

    directed: bool = False
    signed: bool = False
    times: NDArray[np.float64] | None = None
    relations: NDArray[np.int32] | None = None
    relation_names: tuple[str, ...] = ()
    columns: pa.Table | None = None

    def __len__(self) -> int:
        return len(self.sources)

    @property
    def carried(self) -> list[str]:
        """What the undirected view lacks, in words."""
        parts = {"direction": self.directed, "signs": self.signed, "times": self.times is not None}
        parts |= {"relations": self.relations is not None, "columns": self.columns is not None}
        return [name for name, is_there in parts.items() if is_there]

    @property
    def is_link(self) -> NDArray[np.bool_]:
        """Which rows the adjacency holds."""
        is_proper = self.sources != self.targets
        return np.asarray(is_proper if self.weights is None else is_proper & (self.weights > 0))

    def take(self, rows: slice | NDArray[np.int64]) -> Self:
        parts = {name: array[rows] for name in ARRAYS if (array := getattr(self, name)) is not None}
        if self.columns is not None:
            parts["columns"] = (
                self.columns[rows] if isinstance(rows, slice) else take_rows(self.columns, rows)
            )
        return replace(self, **parts)

    def blocks(self) -> Iterator[Self]:
        return (self.take(slice(start, start + _BLOCK_ROWS)) for start in range(0, len(self), _BLOCK_ROWS))

    def within(self, adjacency: sparse.csr_array) -> Self:
        """Without the links that this adjacency has lost, so that nothing tells of a hidden edge."""
        rest = self.take(np.flatnonzero(np.maximum(self.sources, self.targets) < adjacency.shape[0]))
        if not len(rest):
            return rest
        return rest.take(np.flatnonzero(~rest.is_link | (adjacency[rest.sources, rest.targets] > 0)))

    def adjacency(self, n_nodes: int) -> tuple[sparse.csr_array, MergeCounts]:
        if not self.signed or self.weights is None:
            return super().adjacency(n_nodes)
        kept: NDArray[Any] = self.weights >= 0
        return Edges(self.sources[kept], self.targets[kept], self.weights[kept]).adjacency(n_nodes)
