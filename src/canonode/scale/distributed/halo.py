"""The rows of other ranks that a rank's edges lead to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from canonode.scale.distributed.ranks import Ranks

_MESSAGE_BYTES = 8 << 20
_ENTRIES_AT_ONCE = 1 << 22
# Picking rows out costs more than sending the few others too.
_NEARLY_ALL = 0.9


class Halo:
    """A local matrix has `n_rows` rows: the `n_own` of this rank, then the foreign ones in their order.

    Args:
        bounds: Where each rank's rows begin, and the last one's end.
        neighbours: The far ends of this rank's edges, as rows of the whole graph.
    """

    def __init__(self, ranks: Ranks, bounds: Sequence[int], neighbours: NDArray[Any]) -> None:
        self._ranks = ranks
        own = slice(bounds[ranks.rank], bounds[ranks.rank + 1])
        self.n_own = self.n_rows = own.stop - own.start
        self._places: NDArray[Any] | None = None
        self._lent: dict[int, Tensor | None] = {}
        if ranks.size == 1:
            return
        is_needed = np.zeros(bounds[-1], bool)
        for start in range(0, len(neighbours), _ENTRIES_AT_ONCE):
            is_needed[neighbours[start : start + _ENTRIES_AT_ONCE]] = True
        for share in np.split(is_needed, bounds[1:-1]):
            share |= share.mean() >= _NEARLY_ALL
        is_needed[own] = False
        foreign = np.flatnonzero(is_needed)
        self.n_rows += len(foreign)
        self._places = np.zeros(bounds[-1], neighbours.dtype)
        self._places[own] = np.arange(self.n_own)
        self._places[foreign] = np.arange(self.n_own, self.n_rows)
        cuts = np.searchsorted(foreign, bounds).tolist()
        self._borrowed = [slice(self.n_own + start, self.n_own + stop) for start, stop in pairwise(cuts)]
        counts = ranks.gather(*np.diff(cuts).tolist())
        for borrower, lender in self._partners():
            wanted = torch.from_numpy(foreign[cuts[lender] : cuts[lender + 1]] - bounds[lender])
            lent = torch.empty(int(counts[borrower, ranks.rank]), dtype=torch.int64, device=ranks.device)
            ranks.swap(wanted.to(ranks.device), lender, lent, borrower)
            self._lent[borrower] = None if len(lent) == self.n_own else lent

    def local(self, rows: NDArray[Any]) -> NDArray[Any]:
        """The places in a local matrix of rows of the whole graph, which are own or neighbouring ones."""
        return rows if self._places is None else self._places.take(rows)

    def fill_(self, matrix: Tensor) -> Tensor:
        """Fetch the foreign rows of a contiguous local matrix from their owners."""
        for borrower, lent, lender, borrowed in self._messages(matrix):
            rows = matrix[lent] if isinstance(lent, slice) else matrix.index_select(0, lent)
            self._ranks.swap(rows, borrower, borrowed, lender)
        return matrix

    def add_back_(self, matrix: Tensor) -> Tensor:
        """The adjoint of `fill_`: add the foreign rows to their owners', and give the own rows."""
        for borrower, lent, lender, borrowed in self._messages(matrix):
            n_rows = len(matrix[lent] if isinstance(lent, slice) else lent)
            returned = matrix.new_empty((n_rows, *matrix.shape[1:]))
            self._ranks.swap(borrowed, lender, returned, borrower)
            if isinstance(lent, slice):
                matrix[lent].add_(returned)
            else:
                matrix.index_add_(0, lent, returned)
        return matrix[: self.n_own]

    def _partners(self) -> Iterator[tuple[int, int]]:
        """Round by round, the rank to lend to and the one to borrow from."""
        rank, size = self._ranks.rank, self._ranks.size
        return (((rank + shift) % size, (rank - shift) % size) for shift in range(1, size))

    def _messages(self, matrix: Tensor) -> Iterator[tuple[int, Tensor | slice, int, Tensor]]:
        step = max(_MESSAGE_BYTES // max(matrix[0].nbytes, 1), 1)
        for borrower, lender in self._partners():
            lent, borrowed = self._lent[borrower], matrix[self._borrowed[lender]]
            n_lent = self.n_own if lent is None else len(lent)
            for start in range(0, max(n_lent, len(borrowed)), step):
                run = slice(start, min(start + step, n_lent))
                yield borrower, run if lent is None else lent[run], lender, borrowed[start : start + step]
