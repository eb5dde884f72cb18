"""A graph's node data, a sample or a block of rows at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from canonode.features.costs import CELL, ZERO, count_zeros, group_costs, runs_within
from canonode.graph.node_columns import NodeColumns
from canonode.graph.record import Graph, Matrix
from canonode.tables.numbers import Gaps

# Up to this many nodes, and this cost in memory, everything is fitted on all. They also bound a sample.
WHOLE_NODES = 100_000
WHOLE_BYTES = 350 * 10**6
_SMALL_SAMPLE = 10_000
_SAMPLE_BYTES = 2**27
# The larger block is for wide tables, where each column takes its time however few the rows.
_BLOCK_BYTES = (2**25, 2**26)
_BLOCK_ROWS = (2**11, 2**16)
# A column that few nodes fill adds this many of them to the sample.
_RARE_ROWS = 200
_PROBE_ROWS = 200
_MOST_GROUPS = 2**19


class NodeRows(NamedTuple):
    """The data of some nodes, as `Graph` holds it. Reading `quiet` ones raises no warnings.

    `gaps` are those of the fit, for columns that were read without any.
    """

    features: Matrix | None
    columns: pa.Table | None
    quiet: bool = False
    gaps: Gaps = None


@dataclass(frozen=True)
class NodeData:
    """The sample and the blocks depend only on the cells, not on where they lie or on the free memory."""

    n_nodes: int
    features: Matrix | None
    columns: NodeColumns | None

    @classmethod
    def of(cls, graph: Graph) -> Self:
        return cls(graph.n_nodes, graph.features, graph.columns and NodeColumns.of(graph.columns))

    @property
    def is_sampled(self) -> bool:
        return self._n_sampled < self.n_nodes

    @property
    def fitting_bytes(self) -> int:
        """The most memory that fitting takes, and then the making of blocks."""
        nodes = self.sampled_nodes if self.is_sampled else np.arange(self.n_nodes * bool(self._costs.any()))
        cost = self._costs[nodes // self._group].sum() / self._group
        return int(1.3 * (cost - len(nodes) * self._zeros_in_a_row * (CELL - ZERO)))

    @property
    def matrix_bytes(self) -> int:
        """About the size of the result, unless a text model makes it."""
        return int(self._costs.sum() - self.n_nodes * self._zeros_in_a_row * CELL) // 8

    @cached_property
    def sampled_nodes(self) -> NDArray[np.int64]:
        chosen = [spread_rows(self.n_nodes, self._n_sampled)]
        if self.columns is not None:
            for position, cells in enumerate(self.columns.take(chosen[0]).columns):
                if len(cells) - cells.null_count < _RARE_ROWS:
                    filled = self.columns.nodes_with_a_cell(position)
                    chosen.append(filled[spread_rows(len(filled), _RARE_ROWS)])
        return np.unique(np.concatenate(chosen))

    def sample(self) -> NodeRows:
        """Every node of a small graph, and a fixed choice from a large one."""
        if self.is_sampled:
            return self._take(self.sampled_nodes)
        return NodeRows(self.features, self.columns and self.columns.take(slice(None)))

    def blocks(self, gather_bytes: int = 0) -> Iterator[NodeRows]:
        """All nodes in order. Tables in another order are visited once for each `gather_bytes` of rows."""
        n_columns, (fewest, most) = len(self.columns.places) if self.columns else 0, _BLOCK_ROWS
        size = int(np.clip(CELL * n_columns * fewest, *_BLOCK_BYTES))
        runs = [
            slice(run.start * self._group, min(run.stop * self._group, self.n_nodes))
            for run in runs_within(np.maximum(self._costs, size // most * self._group), size)
        ]
        # A cell takes at most a quarter of its cost.
        step = max(1, 4 * gather_bytes // size)
        for gathered in (runs[at : at + step] for at in range(0, len(runs), step)):
            first = gathered[0].start
            table = None if self.columns is None else self.columns.take(slice(first, gathered[-1].stop))
            for run in gathered:
                yield NodeRows(
                    None if self.features is None else self.features[run],
                    None if table is None else table.slice(run.start - first, run.stop - run.start),
                    quiet=True,
                )
            del table

    def _take(self, nodes: NDArray[np.int64]) -> NodeRows:
        features = None if self.features is None else self.features[nodes]
        return NodeRows(features, self.columns and self.columns.take(nodes))

    @property
    def _group(self) -> int:
        return 1 + self.n_nodes // _MOST_GROUPS

    @cached_property
    def _costs(self) -> NDArray[np.int64]:
        return group_costs(self.n_nodes, self.features, self.columns, self._group)

    @cached_property
    def _zeros_in_a_row(self) -> float:
        """Looked for only where they could make a difference."""
        n_rows = _SMALL_SAMPLE if self.n_nodes > WHOLE_NODES else self.n_nodes
        if n_rows * self._costs.sum() / self.n_nodes <= _SAMPLE_BYTES:
            return 0
        probe = spread_rows(self.n_nodes, _PROBE_ROWS)
        return count_zeros(*self._take(probe)[:2]) / len(probe)

    @cached_property
    def _n_sampled(self) -> int:
        if self.features is None and self.columns is None:
            return self.n_nodes
        cost, wanted = max(self._costs.sum() / self.n_nodes, 1), self.n_nodes
        if self.n_nodes > WHOLE_NODES:
            wanted = min(max(int(_SAMPLE_BYTES // cost), _SMALL_SAMPLE), WHOLE_NODES)
        if wanted * cost <= WHOLE_BYTES:
            return wanted
        # Zeros are no reason for fewer rows, which would lose the columns that are seldom anything else.
        most = int(WHOLE_BYTES // max(cost - CELL * self._zeros_in_a_row, 1))
        # A sample's rows are made twice, so one of nearly all rows would be slow.
        return wanted if wanted <= most else min(wanted, max(2 * most // 3, _RARE_ROWS))


def spread_rows(count: int, size: int) -> NDArray[np.int64]:
    """One position from each of `size` equal stretches. A fixed stride could fall in step with the data."""
    if count <= size:
        return np.arange(count)
    bounds = np.arange(size + 1) * count // size
    golden = (np.arange(size) * (np.sqrt(5) - 1) / 2) % 1
    return np.asarray(bounds[:-1] + (golden * np.diff(bounds)).astype(np.int64))
