"""Arrays and tables in files, written a block at a time and mapped read-only."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

from canonode.graph.record import Matrix

_BLOCK = 2**22


def map_array(path: Path) -> NDArray[Any]:
    return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))


def map_table(path: Path) -> pa.Table:
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_file(file).read_all()


@contextmanager
def growing_array(path: Path, dtype: DTypeLike, *width: int) -> Iterator[Callable[[NDArray[Any]], None]]:
    """Give a function that appends rows to a .npy file."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (0, *width)}
    n_rows = 0
    with path.open("wb") as file:

        def append(rows: NDArray[Any]) -> None:
            nonlocal n_rows
            n_rows += len(rows)
            for start in range(0, len(rows), _BLOCK):
                file.write(np.ascontiguousarray(rows[start : start + _BLOCK], dtype).data)

        # NumPy pads the header, so that it has one length for any number of rows.
        np.lib.format.write_array_header_1_0(file, header)
        yield append
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header | {"shape": (n_rows, *width)})


def write_array(path: Path, array: NDArray[Any], dtype: DTypeLike | None = None) -> None:
    with growing_array(path, array.dtype if dtype is None else dtype, *array.shape[1:]) as append:
        append(array)


def write_tables(path: Path, tables: Iterable[pa.Table]) -> pa.Table:
    """Write one or more tables of one schema as an Arrow file, and give it mapped."""
    rest = iter(tables)
    table = next(rest)
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)
        for table in rest:
            writer.write_table(table)
    return map_table(path)


def write_matrix(folder: Path, name: str, blocks: Iterable[Matrix]) -> Matrix | None:
    """Stack blocks of rows, all dense or all sparse, in files. Gives the matrix mapped."""
    rest = iter(blocks)
    first = next(rest, None)
    if first is None:
        return None
    width = first.shape[1]
    if isinstance(first, np.ndarray):
        with growing_array(folder / f"{name}.npy", np.float32, width) as append:
            for block in chain([first], rest):
                append(block)
    else:
        _write_sparse(folder, name, chain([first], rest))
    return map_matrix(folder, name, width)


def map_matrix(folder: Path, name: str, width: int) -> Matrix:
    if (folder / f"{name}.npy").exists():
        return map_array(folder / f"{name}.npy")
    values, columns, starts = map(map_array, _sparse_files(folder, name))
    matrix = sparse.csr_array((values, columns, starts), shape=(len(starts) - 1, width), copy=False)
    # Otherwise SciPy reads everything to find that out.
    matrix.has_canonical_format = True
    return matrix


def _sparse_files(folder: Path, name: str) -> list[Path]:
    return [folder / f"{name}.{part}.npy" for part in ("values", "columns", "starts")]


def _write_sparse(folder: Path, name: str, blocks: Iterable[sparse.csr_array]) -> None:
    values, columns, starts = _sparse_files(folder, name)
    lengths = [np.zeros(1, np.int32)]
    with growing_array(values, np.float32) as add_values, growing_array(columns, np.int32) as add_columns:
        for block in blocks:
            add_values(block.data)
            add_columns(block.indices)
            lengths.append(np.diff(block.indptr))
    ends = np.cumsum(np.concatenate(lengths), dtype=np.int64)
    is_long = max(ends[-1], len(ends)) >= 2**31
    write_array(starts, ends, np.int64 if is_long else np.int32)
    if is_long:
        # SciPy copies index arrays of two types into one.
        narrow = columns.rename(columns.with_suffix(".narrow"))
        write_array(columns, map_array(narrow), np.int64)
        narrow.unlink()
