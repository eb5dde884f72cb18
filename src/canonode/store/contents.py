"""Everything about a graph but its edges, in a form that need not fit in memory."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from canonode.graph.node_columns import NodeColumns
from canonode.graph.record import Graph, Matrix, Split
from canonode.tables.ids import as_numpy


@dataclass(frozen=True, kw_only=True)
class Contents:
    """The fields of `Graph`, with the ids in Arrow and the columns where they lie."""

    ids: pa.Array
    sides: pa.Array | None
    features: Matrix | None
    columns: NodeColumns | None
    labels: NDArray[np.int64] | None
    classes: NDArray[Any] | None
    split: Split | None
    sources: tuple[str, ...]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, graph: Graph) -> Self:
        return cls(
            ids=pa.array(graph.ids, pa.large_string() if graph.ids.dtype == object else None),
            sides=None if graph.sides is None else pa.array(graph.sides, pa.large_string()),
            features=graph.features,
            columns=None if graph.columns is None else NodeColumns.of(graph.columns),
            labels=graph.labels,
            classes=graph.classes,
            split=graph.split,
            sources=graph.sources,
            notes=graph.notes,
        )

    def graph(self, adjacency: sparse.csr_array) -> Graph:
        converted: dict[str, Any] = {
            "ids": as_numpy(self.ids),
            "sides": None if self.sides is None else _shared_text(self.sides),
            "columns": None if self.columns is None else self.columns.take(slice(None)),
        }
        return Graph(adjacency=adjacency, **(vars(self) | converted))


def _shared_text(names: pa.Array) -> NDArray[Any]:
    """An object array in which equal text is one object."""
    encoded = names.dictionary_encode()
    return np.asarray(as_numpy(encoded.dictionary)[encoded.indices.to_numpy()])
