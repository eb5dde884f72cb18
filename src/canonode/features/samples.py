"""A graph's node data, a sample or a block of rows at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from canonode.graph.node_columns import NodeColumns
from canonode.graph.record import Graph, Matrix
from canonode.tables.numbers import Gaps

# Up to this many nodes, everything is fitted on all of them. It is also the largest sample.
WHOLE_NODES = 100_000
_SMALLEST_SAMPLE = 10_000
_SAMPLE_CELLS = 2**22
_BLOCK_CELLS = 2**20
_BLOCK_ROWS = (2**11, 2**16)
# A column that few nodes fill adds this many of them to the sample.
_RARE_ROWS = 200
_PROBE_ROWS = 500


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
        return self.n_nodes > WHOLE_NODES and (self.features is not None or self.columns is not None)

    @cached_property
    def sampled_nodes(self) -> NDArray[np.int64]:
        chosen = [spread_rows(self.n_nodes, fitted_rows(self.n_nodes, self._cells_in_a_row))]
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
        size = int(np.clip(_BLOCK_CELLS // self._cells_in_a_row, *_BLOCK_ROWS))
        row_bytes = 32 + (0 if self._probe.columns is None else self._probe.columns.nbytes // _PROBE_ROWS)
        step = size * max(1, gather_bytes // (row_bytes * size))
        for first in range(0, self.n_nodes, step):
            table = None if self.columns is None else self.columns.take(slice(first, first + step))
            for start in range(first, min(first + step, self.n_nodes), size):
                yield NodeRows(
                    None if self.features is None else self.features[start : start + size],
                    None if table is None else table.slice(start - first, size),
                    quiet=True,
                )
            del table

    def _take(self, nodes: NDArray[np.int64]) -> NodeRows:
        features = None if self.features is None else self.features[nodes]
        return NodeRows(features, self.columns and self.columns.take(nodes))

    @cached_property
    def _probe(self) -> NodeRows:
        return self._take(spread_rows(self.n_nodes, _PROBE_ROWS))

    @cached_property
    def _cells_in_a_row(self) -> int:
        features, table, *_ = self._probe
        # The size of a sparse matrix is the number of its entries.
        cells = 0 if features is None else features.size
        for column in () if table is None else table.columns:
            chunks = (
                chunk.flatten() if hasattr(chunk, "value_lengths") else chunk for chunk in column.chunks
            )
            cells += sum(map(len, chunks))
        return max(1, cells // _PROBE_ROWS)


def fitted_rows(n_nodes: int, cells_in_a_row: int) -> int:
    """How many nodes the features are fitted on."""
    if n_nodes <= WHOLE_NODES:
        return n_nodes
    return min(max(_SAMPLE_CELLS // max(cells_in_a_row, 1), _SMALLEST_SAMPLE), WHOLE_NODES)


def spread_rows(count: int, size: int) -> NDArray[np.int64]:
    """One position from each of `size` equal stretches. A fixed stride could fall in step with the data."""
    if count <= size:
        return np.arange(count)
    bounds = np.arange(size + 1) * count // size
    golden = (np.arange(size) * (np.sqrt(5) - 1) / 2) % 1
    return np.asarray(bounds[:-1] + (golden * np.diff(bounds)).astype(np.int64))
