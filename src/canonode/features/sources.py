"""Where a block's numbers come from, and how to read them again from another graph.

Like the scalers, a source's `kind`, fields and `read` are part of the model format.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.features.matrices import Raw, take_columns
from canonode.graph import Graph


@dataclass(frozen=True)
class MatrixSource:
    """Some columns of `Graph.features`."""

    kind: ClassVar[str] = "matrix"
    matrix_width: int
    positions: NDArray[np.int64]

    def read(self, graph: Graph) -> Raw:
        if graph.features is None or graph.features.shape[1] != self.matrix_width:
            found = "none" if graph.features is None else f"one with {graph.features.shape[1]:,}"
            raise InputError(
                f"The model was fitted on a feature matrix with {self.matrix_width:,} columns, but this graph "
                f"has {found}. Give the same features, in the same form and order."
            )
        return take_columns(graph.features, self.positions)


Source: TypeAlias = MatrixSource
