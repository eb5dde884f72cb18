"""Allocation and row blocks that keep large matrices away from page faults and cache misses."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_BLOCK_BYTES = 4 << 20
_MIN_BLOCK_ROWS = 256
_POOLED_BYTES = 1 << 19
_ALIGNMENT = 64
_LARGEST_TEMPORARY = 24 << 20

_spare_buffers: ContextVar[list[NDArray[np.uint8]] | None] = ContextVar("spare_buffers", default=None)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Within this, `new_matrix` takes over the memory of dead matrices.

    The C allocator hands large blocks back to the system at once, and faulting them in again can
    cost as much as the products that fill them.
    """
    spare: list[NDArray[np.uint8]] = []
    token = _spare_buffers.set(spare)
    try:
        yield
    finally:
        _spare_buffers.reset(token)
        spare.clear()


def keep_temporaries_mapped() -> None:
    """Glibc gives back the top of its heap once that is twice the largest block that was ever freed.

    A pass whose temporaries are more than that faults them in again for each block of rows, which takes up
    to ten times as long as its work. Freeing one large block, untouched, raises the mark.
    """
    np.empty(_LARGEST_TEMPORARY, np.uint8)


def new_matrix(n_rows: int, n_columns: int, like: Tensor, *, pooled: bool = True) -> Tensor:
    """An uninitialised matrix with the type and device of `like`. Only a `pooled` one is reused."""
    size = n_rows * n_columns * like.element_size()
    if size <= _POOLED_BYTES or not like.is_cpu:
        return like.new_empty((n_rows, n_columns))
    spare = _spare_buffers.get() if pooled else None
    buffer = _take_buffer(spare or [], size + _ALIGNMENT)
    start = -buffer.ctypes.data % _ALIGNMENT
    window = buffer[start : start + size]
    if spare is not None:
        weakref.finalize(window, _give_back, spare, buffer).atexit = False
    return like.new_empty(0).set_(
        torch.from_numpy(window).untyped_storage(), 0, (n_rows, n_columns), (n_columns, 1)
    )


def as_tensor(array: NDArray[Any], device: torch.device) -> Tensor:
    """Shares the array's memory where it can. Torch would warn about a read-only one, so that is copied."""
    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device)


def new_like(matrix: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return new_matrix(matrix.shape[0], matrix.shape[1], matrix.new_empty(0, dtype=dtype) if dtype else matrix)


def converted(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """`matrix.to(dtype)` through `new_matrix`, without gradients."""
    if matrix.dtype == dtype:
        return matrix
    return new_like(matrix, dtype).copy_(matrix)


def row_blocks(matrix: Tensor) -> Iterator[slice]:
    """Near-equal runs of rows whose temporaries stay in a processor's cache. A GPU gets one run."""
    n_rows, n_columns = matrix.shape
    limit = max(_BLOCK_BYTES // max(n_columns * matrix.element_size(), 1), _MIN_BLOCK_ROWS)
    count = max(-(-n_rows // limit), 1) if matrix.device.type == "cpu" else 1
    step = max(-(-n_rows // count), 1)
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))


def _take_buffer(spare: list[NDArray[np.uint8]], size: int) -> NDArray[np.uint8]:
    fitting = [at for at, buffer in enumerate(spare) if size <= len(buffer) <= 1.5 * size]
    if fitting:
        return spare.pop(fitting[-1])
    # NumPy asks for huge pages and torch does not, which makes the first touch five times faster.
    return np.empty(size, np.uint8)


def _give_back(spare: list[NDArray[np.uint8]], buffer: NDArray[np.uint8]) -> None:
    if _spare_buffers.get() is spare:
        spare.append(buffer)
