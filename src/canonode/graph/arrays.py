"""A caller's matrices, checked and brought to the form that a graph holds."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonode.errors import InputError

# A float32 matrix with a row for each node: a C-contiguous array, or CSR with sorted indices.
Matrix: TypeAlias = "NDArray[np.float32] | sparse.csr_array"

FLOAT32_MAX = float(np.finfo(np.float32).max)


def checked_features(features: Any, name: str = "features") -> Matrix | None:
    """Convert a matrix to the form of `Graph.features`. One without columns counts as none."""
    given = features if sparse.issparse(features) else _numeric_array(features, name)
    if given.ndim == 1:
        given = given.reshape(-1, 1)
    if given.ndim != 2 or given.dtype.kind == "c":
        raise InputError(
            f"{name} has shape {given.shape} and type {given.dtype}. Give real numbers, a row for each node."
        )
    if given.shape[1] == 0:
        return None
    with np.errstate(over="ignore"):
        if sparse.issparse(given):
            matrix = sparse.csr_array(given, dtype=np.float32, copy=True)
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        else:
            matrix = np.array(given, dtype=np.float32, order="C")
    if not np.isfinite(matrix.data if sparse.issparse(matrix) else matrix).all():
        entries = sparse.coo_array(matrix)
        first = np.flatnonzero(~np.isfinite(entries.data))[0]
        row, column = int(entries.row[first]), int(entries.col[first])
        value = sparse.csr_array(given)[row, column] if sparse.issparse(given) else given[row, column]
        raise InputError(
            f"{name} holds {value} at row {row}, column {column}. Replace it with a finite number "
            f"below {FLOAT32_MAX:.1e}, such as the column's median."
        )
    return matrix


def checked_vectors(given: Any, name: str) -> Matrix | None:
    """`checked_features` for a matrix that is only read, so one that is already in form is not copied."""
    is_in_form = isinstance(given, np.ndarray) and given.dtype == np.float32 and given.ndim == 2
    is_ready = is_in_form and given.size and np.isfinite([given.min(), given.max()]).all()
    return given if is_ready else checked_features(given, name)


def matrix_entries(given: Any, name: str) -> sparse.coo_array:
    """The stored entries of a SciPy or NumPy matrix of real numbers."""
    matrix = given if sparse.issparse(given) else _numeric_array(given, name)
    if matrix.ndim != 2 or matrix.dtype.kind == "c":
        raise InputError(
            f"{name} has shape {matrix.shape} and type {matrix.dtype}. Give a matrix of real numbers."
        )
    # SciPy has no half-precision sparse matrices.
    return sparse.coo_array(matrix.astype(np.float32) if matrix.dtype == np.float16 else matrix)


def summed(matrix: Any) -> Any:
    """A SciPy matrix with its repeated entries added up, which is what they mean to SciPy."""
    if not sparse.issparse(matrix) or matrix.ndim != 2 or getattr(matrix, "has_canonical_format", True):
        return matrix
    rows = sparse.csr_array(matrix, dtype=np.float32 if matrix.dtype == np.float16 else None, copy=True)
    rows.sum_duplicates()
    return matrix if rows.nnz == matrix.nnz else rows


def _numeric_array(values: Any, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(values)
        return array if array.dtype.kind in "biufc" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} is not a matrix of numbers ({error}). For a table with other columns, use read_graph."
        ) from error
