"""Sparse matrices of pairs, with a row for each node that is asked about, and the best of each row."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

_WORK_AT_ONCE = 1 << 21


def blocks_of(costs: NDArray[Any]) -> Iterator[slice]:
    """Runs of items whose costs add up to a bounded amount of memory."""
    starts = np.flatnonzero(np.diff(np.cumsum(costs) // _WORK_AT_ONCE, prepend=-1)).tolist()
    return map(slice, starts, [*starts[1:], len(costs)])


def owners_of(matrix: sparse.csr_array) -> NDArray[np.int64]:
    """The row of each entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def marks(lists: NDArray[Any], n_columns: int) -> sparse.csr_array:
    """True at the columns that each row lists. A -1 is a gap."""
    owners, places = np.nonzero(lists >= 0)
    return sparse.csr_array(
        (np.ones(len(owners), bool), (owners, lists[owners, places])), (len(lists), n_columns)
    )


def largest(matrix: sparse.csr_array, counts: Any) -> sparse.csr_array:
    """Each row's largest entries, in no order. `counts` is one number, or one for each row."""
    starts, counts = matrix.indptr, np.minimum(np.diff(matrix.indptr), counts)
    ends = np.concatenate([[0], np.cumsum(counts)]).astype(starts.dtype)
    entries = np.arange(ends[-1]) + np.repeat(starts[:-1] - ends[:-1], counts)
    # Partitioning row by row is several times faster than one sort of all entries.
    for row in np.flatnonzero(counts < np.diff(starts)).tolist():
        first, count = starts[row], counts[row]
        entries[ends[row] : ends[row + 1]] = (
            matrix.data[first : starts[row + 1]].argpartition(-count)[-count:] + first
        )
    return sparse.csr_array((matrix.data[entries], matrix.indices[entries], ends), matrix.shape)


def values_at(matrix: sparse.csr_array, pairs: sparse.csr_array) -> NDArray[np.float32]:
    """The matrix's value at each entry of `pairs`, in their order."""
    # Looking up at once would scan a whole unsorted row for each pair.
    found = matrix.multiply(pairs).tocsr()
    found.sum_duplicates()
    return np.asarray(found[owners_of(pairs), pairs.indices] if pairs.nnz else [], np.float32)


def best_first(pairs: sparse.csr_array, scores: NDArray[Any], k: int) -> NDArray[np.int64]:
    """For each row, the places in `scores` of its k best entries, and then -1. Ties go by column."""
    owners = owners_of(pairs)
    order, ranks = np.lexsort((pairs.indices, -scores, owners)), np.arange(pairs.nnz) - pairs.indptr[owners]
    best, fits = np.full((pairs.shape[0], k), -1), ranks < k
    best[owners[fits], ranks[fits]] = order[fits]
    return best
