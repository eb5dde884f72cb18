"""Where computed matrices wait: in panels of a few columns each, in memory while there is room, else on disk.

Both a block of rows and a panel of columns are then read in long runs.
"""

from __future__ import annotations

import errno
import io
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import cache
from itertools import accumulate, count, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

from canonode.kernels.memory import new_matrix
from canonode.scale.checkpoint import Checkpoint
from canonode.scale.space import RowMatrix

_FILE_POSITION = threading.Lock()
_POOLED_WIDTH = 128


class Form(NamedTuple):
    """A panel's columns, and the type that they wait in."""

    width: int
    dtype: torch.dtype

    @property
    def row_bytes(self) -> int:
        return self.width * self.dtype.itemsize

    def empty(self, n_rows: int) -> Tensor:
        return new_matrix(n_rows, self.width, torch.empty(0, dtype=self.dtype, device="cpu"))


def new_panel_rows(n_rows: int, width: int, like: Tensor, pooled: bool) -> Tensor:
    """Pooled panels are of few sizes, so each can take over another's memory. Untouched pages are free."""
    is_padded = pooled and like.is_cpu and width >= _POOLED_WIDTH // 4
    padded = new_matrix(n_rows, width + -width % _POOLED_WIDTH * is_padded, like, pooled=pooled)
    return padded.view(-1)[: n_rows * width].view(n_rows, width)


class MemoryPanel:
    def __init__(self, n_rows: int, form: Form, pooled: bool) -> None:
        self.form, self.values = form, new_panel_rows(n_rows, form.width, form.empty(0), pooled)

    def read(self, rows: slice) -> Tensor:
        return self.values[rows]

    def write(self, rows: slice, block: Tensor) -> None:
        self.values[rows] = block


class FilePanel:
    """Plain reads and writes. A mapping would fault page by page, and crash on a full disk.

    `file` gives an unbuffered file, the same at each call.
    """

    def __init__(self, form: Form, file: Callable[[], io.FileIO]) -> None:
        self.form, self._file = form, file

    def read(self, rows: slice) -> Tensor:
        block = self.form.empty(rows.stop - rows.start)
        self._transfer(rows.start, block, is_read=True)
        return block

    def write(self, rows: slice, block: Tensor) -> None:
        self._transfer(rows.start, block.to("cpu", self.form.dtype).contiguous(), is_read=False)

    def _transfer(self, row: int, block: Tensor, *, is_read: bool) -> None:
        file, offset = self._file(), row * self.form.row_bytes
        rest = block.view(-1).view(torch.uint8).numpy().data
        while rest:
            if hasattr(os, "preadv"):
                done = (os.preadv if is_read else os.pwritev)(file.fileno(), [rest], offset)
            else:
                with _FILE_POSITION:
                    file.seek(offset)
                    done = (file.readinto if is_read else file.write)(rest)
            if not done:
                raise OSError(errno.EIO, "A scratch file is shorter than what was written to it")
            offset, rest = offset + done, rest[done:]


Panel = MemoryPanel | FilePanel


class Kept(RowMatrix):
    """Panels side by side, holding the rows from `first_row` on."""

    def __init__(self, panels: Sequence[Panel], first_row: int, device: torch.device) -> None:
        self._panels, self._first_row, self._device = panels, first_row, device
        self._columns = column_runs([panel.form.width for panel in panels])

    def block(self, rows: slice) -> Tensor:
        return self.part(rows, slice(0, self._columns[-1].stop))

    def part(self, rows: slice, columns: slice) -> Tensor:
        return self.stored(rows, columns).float()

    def stored(self, rows: slice, columns: slice) -> Tensor:
        own = slice(rows.start - self._first_row, rows.stop - self._first_row)
        parts = [
            panel.read(own)[:, max(columns.start - held.start, 0) : columns.stop - held.start]
            for panel, held in zip(self._panels, self._columns, strict=True)
            if held.start < columns.stop and columns.start < held.stop
        ]
        return (parts[0] if len(parts) == 1 else torch.cat(parts, 1)).to(self._device)


class Shelf:
    """Makes panels and small results. With a checkpoint each is a numbered step, done only once.

    A resumed run makes the same calls as the first, and gets the finished steps back without their work.
    """

    def __init__(
        self, n_rows: int, room: int, folder: Path, checkpoint: Checkpoint | None, rank: int, pooled: bool
    ) -> None:
        self._n_rows, self._room, self._folder = n_rows, room, folder
        self._checkpoint, self._rank, self._pooled = checkpoint, rank, pooled
        self._steps = count()
        self._unwanted: list[Path] = []
        self._spent: list[io.FileIO] = []
        self._files = ExitStack()
        weakref.finalize(self, self._files.close)

    def remember(self, compute: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        """A result that all ranks share."""
        return self._step(next(self._steps), compute)

    def panels(self, forms: Sequence[Form], fill: Callable[[list[Panel]], None]) -> list[Panel]:
        if self._checkpoint is None:
            panels = [self._new_panel(form) for form in forms]
            fill(panels)
            return panels
        step, checkpoint = next(self._steps), self._checkpoint
        paths = [checkpoint.folder / f"{step}-{at}-{self._rank}.panel" for at in range(len(forms))]

        def write() -> NDArray[Any]:
            with ExitStack() as stack:
                files = [stack.enter_context(io.FileIO(path, "w")) for path in paths]
                fill([_open_panel(*pair) for pair in zip(forms, files, strict=True)])
            for path in paths:
                checkpoint.seal(path)
            return np.empty(0)

        self._step(step, write)
        return [self._saved_panel(*pair) for pair in zip(paths, forms, strict=True)]

    def _step(self, step: int, compute: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        if self._checkpoint is None:
            return compute()
        state = self._checkpoint.load(f"step-{step}")
        if state is None:
            # Only once a later step is safe, since a failure also drops every matrix.
            unwanted, self._unwanted[:] = list(self._unwanted), []
            state = {"result": compute()}
            self._checkpoint.save(f"step-{step}", state)
            for path in unwanted:
                path.unlink(missing_ok=True)
        return np.asarray(state["result"])

    def _new_panel(self, form: Form) -> Panel:
        size = self._n_rows * form.row_bytes
        if size > self._room:
            return self._scratch_panel(form)
        panel = MemoryPanel(self._n_rows, form, self._pooled)
        self._make_room(-size)
        weakref.finalize(panel, self._make_room, size)
        return panel

    def _make_room(self, size: int) -> None:
        self._room += size

    def _scratch_panel(self, form: Form) -> Panel:
        """Writing over a spent file is much faster than freeing its pages and taking new ones."""
        if self._spent:
            file = self._spent.pop()
            file.truncate(self._n_rows * form.row_bytes)
        else:
            # A file without a name goes with the process, however that ends.
            file = self._files.enter_context(tempfile.TemporaryFile(buffering=0, dir=self._folder))  # noqa: SIM115
        panel = _open_panel(form, file)
        weakref.finalize(panel, self._spend, file)
        return panel

    def _spend(self, file: io.FileIO) -> None:
        self._spent.append(file)

    def _saved_panel(self, path: Path, form: Form) -> Panel:
        """A resumed run also gets panels that are spent and gone, so only reading opens the file."""
        checkpoint, size, opened = self._checkpoint, self._n_rows * form.row_bytes, ExitStack()

        @cache
        def whole_file() -> io.FileIO:
            assert checkpoint is not None
            return opened.enter_context(checkpoint.open(path, size))

        panel = FilePanel(form, whole_file)
        weakref.finalize(panel, self._unwanted.append, path)
        weakref.finalize(panel, opened.close)
        return panel


def _open_panel(form: Form, file: io.FileIO) -> FilePanel:
    return FilePanel(form, lambda: file)


def column_runs(widths: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise([0, *accumulate(widths)])]


def spooled(folder: Path, parts: Iterable[NDArray[Any]], dtype: DTypeLike) -> NDArray[Any]:
    """The parts end to end, as a flat array that lives in a nameless file."""
    with tempfile.TemporaryFile(dir=folder) as file:
        for part in parts:
            file.write(np.ascontiguousarray(part, dtype).data)
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r+")) if file.tell() else np.empty(0, dtype)
