"""Ranks on one Linux machine propagate in memory that all of them map, and so exchange no rows."""

from __future__ import annotations

import mmap
import os
import secrets
from contextlib import ExitStack, suppress
from pathlib import Path

import torch
from torch import Tensor

from canonode.scale.distributed.ranks import Ranks

# Fewer rows pass in a message or two.
FEWEST_ROWS = 1 << 15


class SharedPanels:
    """Two panels with a row for each node. A step reads all of one, and writes its own rows of the other."""

    def __init__(self, ranks: Ranks, n_rows: int) -> None:
        self._ranks, self._n_rows = ranks, n_rows
        self._is_possible = ranks.size > 1 and ranks.device.type == "cpu" and n_rows >= FEWEST_ROWS
        self._buffers: list[Tensor] = []

    def pair(self, width: int, dtype: torch.dtype, steps: int) -> list[Tensor]:
        """The panel to begin in and the other, or none if the ranks share no memory. All must ask.

        The ranks must meet at a barrier before each of the `steps`. They need none after the last, since
        the next pair begins in the panel which that step does not read.
        """
        size = self._n_rows * width * dtype.itemsize
        if self._is_possible and not (self._buffers and size <= len(self._buffers[0])):
            self._buffers = []
            self._buffers = _mapped_by_all(self._ranks, size + -size % mmap.PAGESIZE)
            self._is_possible = bool(self._buffers)
        pair = [buffer[:size].view(dtype).view(self._n_rows, width) for buffer in self._buffers]
        if steps % 2:
            self._buffers.reverse()
        return pair


def _mapped_by_all(ranks: Ranks, size: int) -> list[Tensor]:
    """A file without a name goes with the last process, however that ends, and /dev/shm does not limit it."""
    name, link, memory = ranks.told(f"canonode-{secrets.token_hex()}"), "", None
    with ExitStack() as stack:
        if not ranks.rank and hasattr(os, "memfd_create"):
            with suppress(OSError):
                stack.callback(os.close, descriptor := os.memfd_create(name))
                os.ftruncate(descriptor, 2 * size)
                link = f"/proc/{os.getpid()}/fd/{descriptor}"
        path = Path(ranks.told(link))
        with suppress(OSError):
            # On another machine, that may be any file of some other process.
            if name in path.readlink().name:
                memory = mmap.mmap(stack.enter_context(path.open("r+b")).fileno(), 2 * size)
                memory.madvise(mmap.MADV_HUGEPAGE)
        if not ranks.gather(memory is not None).all():
            return []
    return list(torch.frombuffer(memory, dtype=torch.uint8).split(size))
