"""What a report is about: a model, a graph, and as many of its nodes as the page and the memory can hold."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from canonode.graph.record import Graph
from canonode.methods.base import Embedder, VectorArray
from canonode.methods.introspection import bytes_in_memory
from canonode.report.parts import GraphSource, RowNumbers, connected_rows, sampled_rows, subgraph
from canonode.report.unused import unused_columns, without_columns
from canonode.scale.memory_plan import BASELINE_BYTES, Budget, Size

# The page numbers its nodes in 16 bits.
MOST_SHOWN = 30_000
MOST_JUDGED_NODES = 50_000
MOST_JUDGED_EDGES = 1_000_000
_FEWEST_NODES = 1000
# Tiles of cosines, the clustering's distances, and covariances.
_FIXED_BYTES = 150_000_000
_BYTES_A_SHOWN_NODE = 2000
_COPIES_OF_A_VECTOR = 5
_LEAST_BYTES_A_JUDGED_NODE = 16_000
_BYTES_A_JUDGED_EDGE = 250


@dataclass(frozen=True)
class Subject:
    """`vectors` belong to the `rows` of `source`, and `spare` is the memory that the report may take."""

    model: Embedder
    source: GraphSource
    rows: RowNumbers
    vectors: VectorArray
    spare: int

    @classmethod
    def of(cls, model: Embedder, source: GraphSource, first: VectorArray, budget: Budget) -> Subject:
        """Keep a sample of the vectors. If `first` is only their first block, `take` each later one."""
        spare, node_bytes = budget.size - BASELINE_BYTES - _FIXED_BYTES, Size.of(source).feature_bytes
        if isinstance(source, Graph) and budget.is_given:
            spare -= first.nbytes + node_bytes + 16 * source.n_edges
        row = _COPIES_OF_A_VECTOR * first[0].nbytes + 3 * node_bytes // source.n_nodes
        most = max(spare // (row + _BYTES_A_SHOWN_NODE), _FEWEST_NODES)
        rows = sampled_rows(source, min(most, MOST_SHOWN))
        if len(first) == len(rows) == source.n_nodes:
            return cls(model, source, rows, first, spare)
        vectors = np.empty((len(rows), first.shape[1]), np.float32)
        subject = cls(model, source, rows, vectors, spare - vectors.nbytes)
        subject.take(0, first)
        return subject

    def take(self, start: int, block: VectorArray) -> None:
        """Keep the sampled rows of the vectors of the nodes from `start` on."""
        inside = slice(*np.searchsorted(self.rows, [start, start + len(block)]))
        self.vectors[inside] = block[self.rows[inside] - start]

    @property
    def is_sampled(self) -> bool:
        return len(self.rows) < self.source.n_nodes

    @cached_property
    def sample(self) -> Graph:
        """The ids, columns and labels behind `vectors`. Its edges may be left out."""
        if isinstance(self.source, Graph) and not self.is_sampled:
            return self.source
        return subgraph(self.source, self.rows, edges=False)

    @cached_property
    def unused(self) -> list[str]:
        return unused_columns(self.model, self.sample)

    @property
    def shown(self) -> Graph:
        """The sample, without the columns that the model does not read."""
        return without_columns(self.sample, self.unused)

    def judged(self) -> Graph:
        """The graph or, if a second fit of that would take too long or too much memory, a part of it."""
        source = self.source
        size = Size(source.n_nodes, 0, self.vectors.shape[1], Size.of(source).feature_bytes)
        fitting = (bytes_in_memory(self.model, size) + 3 * size.feature_bytes) // source.n_nodes
        node = max(fitting + 2 * self.vectors[0].nbytes, _LEAST_BYTES_A_JUDGED_NODE)
        n_nodes = min(max(self.spare * 3 // 4 // node, _FEWEST_NODES), MOST_JUDGED_NODES)
        n_edges = min(max(self.spare // 4 // _BYTES_A_JUDGED_EDGE, 20 * _FEWEST_NODES), MOST_JUDGED_EDGES)
        if source.n_nodes > n_nodes or source.n_edges > n_edges:
            source = subgraph(source, connected_rows(source, n_nodes, n_edges))
        return without_columns(source if isinstance(source, Graph) else source.graph(), self.unused)
