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
from canonode.kernels.sparse import Csr
from canonode.scale.space import RowMatrix, WholeSpace

CPU = torch.device("cpu")
# Up to here a dense product takes less time than setting up a sparse one.
_MOST_DENSE_NODES = 64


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
        self._weights, self._owners = edges.weights, np.repeat(np.arange(self.n_nodes), np.diff(edges.starts))
        self._sums, self._n_new = iter(sums), self.n_nodes - len(old)
        # A new node reads the first row of the sums, and then takes none of it.
        self._recorded_rows = torch.from_numpy(np.concatenate([np.zeros(self._n_new, np.int64), old]))
        grown = np.bincount(self._owners, edges.weights, self.n_nodes).astype(np.float32)[:, None]
        grown[self._n_new :] += degrees.numpy()[old]
        column = torch.from_numpy(grown)
        self.degrees = RowMatrix(lambda _: column)
        self._steps: dict[Operator, tuple[Tensor | Csr, Tensor]] = {}

    def smooth(
        self, operator: Operator, matrix: RowMatrix, steps: int = 1, teleport: float = 0.0
    ) -> RowMatrix:
        if operator not in self._steps:
            self._steps[operator] = self._step(operator)
        edges, of_recorded = self._steps[operator]
        current = start = self.whole(matrix)
        # What each step adds, whatever the step before it gave.
        fixed = next(self._sums).index_select(1, self._recorded_rows).float().mul_(of_recorded)
        if teleport:
            fixed.lerp_(start, teleport)
        for following in fixed.unbind():
            if isinstance(edges, Csr):
                current = following.add_(edges @ current, alpha=1 - teleport)
            else:
                current = following.addmm_(edges, current, alpha=1 - teleport)
        return RowMatrix(lambda _: current)

    def _step(self, operator: Operator) -> tuple[Tensor | Csr, Tensor]:
        """The operator on the new edges, and each row's factor for its recorded sum."""
        # NumPy is the quicker on so few numbers.
        by_row, by_column = (scale.numpy()[:, 0] for scale in operator.scales(self.whole(self.degrees)))
        values = by_row[self._owners] * by_column[self.neighbours] * self._weights
        loops = by_row * by_column if operator.loops else np.zeros_like(by_row)
        of_recorded = by_row[:, None].copy()
        of_recorded[: self._n_new] = 0
        if self.n_nodes > _MOST_DENSE_NODES:
            nodes, firsts = np.arange(self.n_nodes + 1), self.starts[:-1]
            columns, values = np.insert(self.neighbours, firsts, nodes[:-1]), np.insert(values, firsts, loops)
            parts = (self.starts + nodes, columns.astype(np.int64), values)
            return Csr(*map(torch.from_numpy, parts)), torch.from_numpy(of_recorded)
        matrix = np.diag(loops)
        matrix[self._owners, self.neighbours] = values
        return torch.from_numpy(matrix), torch.from_numpy(of_recorded)
