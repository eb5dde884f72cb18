"""Two spaces that run the same transform: one over the whole graph, and one over a few new nodes.

All that a node learns from the others comes through the sum over its neighbours in each smoothing step. The
first space records those sums. In the second, an old node adds only what the new nodes send to it.
"""

from __future__ import annotations

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from canonode.graph.edges import Entries
from canonode.kernels.smoothing import Operator
from canonode.kernels.sparse import Csr, bag_sums
from canonode.scale.space import RowMatrix, WholeSpace

CPU = torch.device("cpu")


class RecordingSpace(WholeSpace):
    """`sums` gets a tensor of steps, nodes and columns for each call of `smooth`."""

    def __init__(self, adjacency: sparse.csr_array) -> None:
        super().__init__(adjacency, CPU)
        self._edges = Csr.from_scipy(adjacency, CPU, torch.float32)
        self.sums: list[Tensor] = []

    def smooth(
        self, operator: Operator, matrix: RowMatrix, steps: int = 1, teleport: float = 0.0
    ) -> RowMatrix:
        current = start = self.whole(matrix)
        by_row, by_column = operator.scales(self.whole(self.degrees))
        # Half the memory of float32 with the same range, which sums over heavy edges need.
        self.sums.append(torch.empty((steps, *start.shape), dtype=torch.bfloat16))
        for recorded in self.sums[-1]:
            sent = current * by_column
            current = self._edges @ sent
            recorded.copy_(current)
            current = (current.add_(sent) if operator.loops else current).mul_(by_row)
            if teleport:
                current.lerp_(start, teleport)
        return RowMatrix(lambda _: current)


class ReplaySpace(WholeSpace):
    """The new nodes and then their `old` neighbours, with just the new `edges`. It serves one transform."""

    def __init__(self, degrees: Tensor, sums: list[Tensor], old: NDArray[np.int64], edges: Entries) -> None:
        # The base class would build sparse matrices, which takes longer than all of the smoothing here.
        self.n_nodes, self.n_edges, self.device = len(edges.starts) - 1, len(edges.neighbours) // 2, CPU
        self.rows, self.starts, self.neighbours = slice(0, self.n_nodes), edges.starts, edges.neighbours
        self._edges = Csr(*map(torch.from_numpy, edges))
        self._owners = np.repeat(np.arange(self.n_nodes), np.diff(edges.starts))
        self._old, self._sums, self._n_new = torch.from_numpy(old), iter(sums), self.n_nodes - len(old)
        grown = np.bincount(self._owners, edges.weights, self.n_nodes).astype(np.float32)[:, None]
        grown[self._n_new :] += degrees.numpy()[old]
        column = torch.from_numpy(grown)
        self.degrees = RowMatrix(lambda _: column)

    def smooth(
        self, operator: Operator, matrix: RowMatrix, steps: int = 1, teleport: float = 0.0
    ) -> RowMatrix:
        current = start = self.whole(matrix).contiguous()
        by_row, by_column = operator.scales(self.whole(self.degrees))
        by_row = by_row * (1 - teleport) if teleport else by_row
        # NumPy is the quicker on so few numbers.
        scales = by_row.numpy()[self._owners, 0] * by_column.numpy()[self.neighbours, 0]
        edges, values = self._edges, torch.from_numpy(scales).mul_(self._edges.values)
        # What each step adds, whatever the step before it gave.
        fixed = start.new_zeros((steps, *start.shape))
        fixed[:, self._n_new :] = next(self._sums).index_select(1, self._old)
        fixed.mul_(by_row)
        if teleport:
            fixed.add_(start, alpha=teleport)
        for following in fixed.unbind():
            following.add_(bag_sums(edges.starts, edges.columns, values, current))
            current = following.addcmul_(current, by_row * by_column) if operator.loops else following
        return RowMatrix(lambda _: current)
