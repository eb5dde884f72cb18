"""Moving between sparse and dense matrices without filling in one that is wide and sparse."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonode.graph.record import Matrix

# Numbers before scaling: float32 or float64, dense or CSR, with NaN for gaps. May be the graph's own.
Raw: TypeAlias = "NDArray[Any] | sparse.csr_array"

_SPARSE_BELOW = 0.2


def dense(raw: Raw) -> NDArray[Any]:
    return raw if isinstance(raw, np.ndarray) else np.asarray(raw.toarray())


def stored_values(raw: Raw) -> NDArray[Any]:
    return raw if isinstance(raw, np.ndarray) else np.asarray(raw.data)


def csr_parts(raw: Raw) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The values of the CSR form, and its columns and row starts as new arrays."""
    if isinstance(raw, np.ndarray) and len(raw) == 1:
        # For one row, SciPy's conversion would be most of the work.
        columns = np.flatnonzero(raw != 0)
        return raw[0, columns], columns, np.array([0, len(columns)])
    matrix = sparse.csr_array(raw)
    return matrix.data, matrix.indices.copy(), matrix.indptr.copy()


def take_columns(raw: Raw, positions: NDArray[np.int64]) -> Raw:
    """The columns at the given rising positions, without a copy where that is all of them."""
    return raw if len(positions) == raw.shape[1] else raw[:, positions]


def from_columns(columns: Sequence[NDArray[np.float64]]) -> Raw:
    if sum(map(np.count_nonzero, columns)) >= _SPARSE_BELOW * len(columns) * len(columns[0]):
        return np.array(columns).T
    rows = [np.flatnonzero(column) for column in columns]
    values = np.concatenate([column[filled] for column, filled in zip(columns, rows, strict=True)])
    starts = np.cumsum([0, *map(len, rows)])
    shape = (len(columns[0]), len(columns))
    return sparse.csc_array((values, np.concatenate(rows), starts), shape=shape).tocsr()


def side_by_side(parts: Sequence[Matrix], as_sparse: bool | None = None) -> Matrix:
    """Join float32 blocks, which it may reuse. Unless it is given, the layout suits the result's density."""
    filled = 0 if as_sparse is False else sum(np.count_nonzero(stored_values(part)) for part in parts)
    if as_sparse is None:
        as_sparse = bool(filled < _SPARSE_BELOW * sum(part.shape[0] * part.shape[1] for part in parts))
    if not as_sparse:
        arrays = [dense(part) for part in parts]
        return np.ascontiguousarray(arrays[0] if len(arrays) == 1 else np.hstack(arrays))
    blocks = [part if isinstance(part, sparse.csr_array) else sparse.csr_array(part) for part in parts]
    joined = blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")
    if joined.nnz > filled:
        joined.eliminate_zeros()
    joined.sort_indices()
    if max(joined.nnz, *joined.shape) <= np.iinfo(np.int32).max:
        joined.indices = joined.indices.astype(np.int32, copy=False)
        joined.indptr = joined.indptr.astype(np.int32, copy=False)
    return joined


def stacked(blocks: Iterator[Matrix], n_rows: int) -> Matrix | None:
    """Blocks of rows, all dense or all sparse, as one matrix."""
    first = next(blocks, None)
    if first is None or first.shape[0] == n_rows:
        return first
    if not isinstance(first, np.ndarray):
        return sparse.vstack([first, *blocks], format="csr")
    matrix, start = np.empty((n_rows, first.shape[1]), np.float32), 0
    for block in chain([first], blocks):
        matrix[start : start + len(block)] = block
        start += len(block)
    return matrix


def row_sums(matrix: Matrix, values: NDArray[Any]) -> NDArray[np.float64]:
    """Add up, for each row, values that are laid out like the matrix's stored ones."""
    if isinstance(matrix, np.ndarray):
        return np.asarray(values.sum(axis=1, dtype=np.float64))
    sums = np.zeros(matrix.shape[0])
    filled = np.flatnonzero(np.diff(matrix.indptr))
    sums[filled] = np.add.reduceat(values, matrix.indptr[filled], dtype=np.float64)
    return sums


def divide_rows(matrix: Matrix, divisors: NDArray[Any]) -> None:
    """Divide in place. A row whose divisor is 0 stays as it is."""
    divisors = np.where(divisors > 0, divisors, 1)
    if isinstance(matrix, np.ndarray):
        matrix /= divisors[:, None]
    else:
        matrix.data /= np.repeat(divisors, np.diff(matrix.indptr))
