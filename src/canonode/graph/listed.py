"""Edges that carry more than a weight: a direction, a sign, a time, a relation or columns."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from canonode.graph.edges import Edges, MergeCounts
from canonode.graph.node_columns import take_rows
from canonode.wording import counted, listed, numerals, shown

# The fields with a number for each edge.
ARRAYS = ("sources", "targets", "weights", "times", "relations")
_BLOCK_ROWS = 2**20
_SHOWN_RELATIONS = 10

# Joins one or more blocks of the array that it is told the name of, in memory or in a mapped file.
Gather: TypeAlias = Callable[[str, Iterator[NDArray[Any]]], NDArray[Any]]


def gather_in_memory(name: str, blocks: Iterator[NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate(list(blocks))


def row_slices(n_rows: int, size: int) -> list[slice]:
    """At least one, so that even no rows give an array of the right type."""
    return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]


@dataclass(frozen=True, eq=False, kw_only=True)
class ListedEdges(Edges):
    """Every row of the input, with its repeats and self-loops. The arrays may be mapped files.

    Attributes:
        signed: Whether a weight may be negative. Such an edge is a dislike, which the adjacency lacks.
        times: Seconds since 1970 for dates, and else the input's own numbers. NaN is a gap.
        dated: Whether the times are known to be seconds since 1970.
        relations: Each edge's position in `relation_names`, which are sorted.
        columns: Further cells, as `Graph.columns` holds those of the nodes.
    """

    directed: bool = False
    signed: bool = False
    times: NDArray[np.float64] | None = None
    dated: bool = False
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

    @property
    def n_dislikes(self) -> int:
        return sum(int((part.weights < 0).sum()) for part in self.blocks() if part.weights is not None)

    def described(self) -> list[tuple[str, str]]:
        """A title and some words for each thing that the edges carry."""
        parts = [("direction", "from source to target")] * self.directed
        if self.signed:
            parts.append(("signs", counted(self.n_dislikes, "dislike")))
        if self.times is not None:
            parts.append(("times", _time_span(self.times, self.dated)))
        if self.relations is not None:
            parts.append(("relations", _commonest(self.relations, self.relation_names)))
        if self.columns is not None:
            parts.append(("edge columns", listed(self.columns.column_names, 12)))
        return parts

    def renumbered(self, rows: NDArray[Any], gather: Gather = gather_in_memory) -> Self:
        def moved(name: str, ends: NDArray[Any]) -> NDArray[Any]:
            return gather(name, (rows[ends[block]] for block in row_slices(len(ends), _BLOCK_ROWS)))

        return replace(self, sources=moved("sources", self.sources), targets=moved("targets", self.targets))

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
        """Without any edge between a pair whose link this adjacency has lost, so that nothing tells of it."""
        rest = self.take(np.flatnonzero(np.maximum(self.sources, self.targets) < adjacency.shape[0]))
        if not len(rest):
            return rest
        is_unlinked = adjacency[rest.sources, rest.targets] == 0
        ends = np.sort(np.stack([rest.sources, rest.targets], 1, dtype=np.int64)[is_unlinked], 1)
        pairs, is_kept = ends[:, 0] * adjacency.shape[0] + ends[:, 1], ~is_unlinked
        is_kept[is_unlinked] = ~np.isin(pairs, pairs[rest.is_link[is_unlinked]])
        return rest.take(np.flatnonzero(is_kept))

    def adjacency(self, n_nodes: int) -> tuple[sparse.csr_array, MergeCounts]:
        if not self.signed or self.weights is None:
            return super().adjacency(n_nodes)
        kept: NDArray[Any] = self.weights >= 0
        return Edges(self.sources[kept], self.targets[kept], self.weights[kept]).adjacency(n_nodes)


def _time_span(times: NDArray[np.float64], dated: bool) -> str:
    span = [float(extreme.reduce(times, initial=np.nan)) for extreme in (np.fmin, np.fmax)]
    if np.isnan(span[0]):
        return "none"
    if dated and max(map(abs, span)) < 2**62:
        moments = (str(np.datetime64(round(seconds), "s")) for seconds in span)
        return " to ".join(moment.removesuffix("T00:00:00").replace("T", " ") for moment in moments)
    return " to ".join(numerals(span, 6))


def _commonest(relations: NDArray[np.int32], names: tuple[str, ...]) -> str:
    counts = np.zeros(len(names), np.int64)
    for block in row_slices(len(relations), _BLOCK_ROWS):
        counts += np.bincount(relations[block], minlength=len(names))
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    first = ", ".join(f"{shown(names[i] or None)} ({counts[i]:,})" for i in order[:_SHOWN_RELATIONS])
    return first + f" and {len(order) - _SHOWN_RELATIONS:,} more" * (len(order) > _SHOWN_RELATIONS) or "none"
