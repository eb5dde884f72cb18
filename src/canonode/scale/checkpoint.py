"""A folder from which a stopped run resumes."""

from __future__ import annotations

import io
import json
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np

from canonode._version import __version__
from canonode.errors import InputError
from canonode.files.atomic import atomic_output
from canonode.files.checksums import checksums_of, sealed
from canonode.files.leftovers import discard, hidden_path
from canonode.files.model_file import read_model, write_model
from canonode.scale.distributed.ranks import Ranks

FORMAT_VERSION = 2
SECONDS_BETWEEN_SAVES = 30.0
_MANIFEST = "canonode-checkpoint.json"
WORK_FOLDER = "canonode-work"


class Checkpoint:
    """Named states that all ranks share, and `folder` for files of their own. Others' files are left alone.

    Args:
        run: What must be the same for a run to resume, as JSON values under names that users know.
        chosen: The parameters among those that the plan has set, and not the user.
    """

    def __init__(
        self, path: Path, run: dict[str, Any], ranks: Ranks, chosen: dict[str, Any] | None = None
    ) -> None:
        self._path, self._ranks, self.folder = path, ranks, path / WORK_FOLDER
        self._saved_at = time.monotonic()
        self._open, self._intact, self._verifying = WeakSet[io.FileIO](), set[Path](), threading.Lock()
        manifest = json.loads(
            json.dumps({"format_version": FORMAT_VERSION, "run": run, "chosen": chosen or {}})
        )
        if ranks.gather(self.is_in(path))[0]:
            self._check(manifest["run"])
        elif ranks.rank == 0:
            self.folder.mkdir(parents=True, exist_ok=True)
            if any(self.folder.iterdir()):
                raise InputError(
                    f"{self.folder} holds files that are of no checkpoint, and a run would delete them. Move "
                    "them away, or give another folder."
                )
            with atomic_output(path / _MANIFEST) as pending:
                pending.write_text(json.dumps(sealed(manifest | {"written_by": __version__}), indent=1))
        ranks.barrier()
        if not self.is_in(path):
            raise InputError(f"Rank {ranks.rank} does not see the checkpoint {path}. Give a shared folder.")
        self.folder.mkdir(exist_ok=True)

    @staticmethod
    def is_in(path: Path) -> bool:
        return (path / _MANIFEST).exists()

    @staticmethod
    def chosen_in(path: Path) -> dict[str, Any]:
        """What the plan chose when the run began. Other free memory must not lead to another choice."""
        try:
            return dict(_read_manifest(path)["chosen"])
        except OSError:
            return {}

    def load(self, name: str) -> dict[str, Any] | None:
        file = self.folder / f"{name}.state"
        return self._read(file) if self._ranks.gather(file.exists())[0] else None

    def save(self, name: str, state: dict[str, Any]) -> None:
        """Once this returns, every rank had come this far and the state is on disk."""
        self._ranks.barrier()
        if self._ranks.rank == 0:
            write_model(self.folder / f"{name}.state", state)
        self._ranks.barrier()
        self._saved_at = time.monotonic()

    def is_due(self) -> bool:
        return bool(self._ranks.gather(time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES)[0])

    def seal(self, file: Path) -> None:
        """End a finished file of this rank's own with its checksums, and put it on disk."""
        with file.open("ab", buffering=0) as written:
            written.write(_ending(file, written.tell()))
            os.fsync(written.fileno())
        self._intact.add(file)

    def open(self, file: Path, size: int) -> io.FileIO:
        """Open a sealed file of `size` bytes before its checksums. One of an earlier attempt is verified."""
        try:
            with self._verifying, file.open("rb") as content:
                content.seek(size)
                ending = content.read()
                if not ending or (file not in self._intact and ending != _ending(file, size)):
                    raise _damaged(self._path, file)
                self._intact.add(file)
                self._open.add(opened := io.FileIO(file))
        except FileNotFoundError as error:
            raise _damaged(self._path, file) from error
        return opened

    def clear(self) -> None:
        """Remove what a finished run no longer needs."""
        # Windows deletes no open file.
        for file in list(self._open):
            file.close()
        self._ranks.barrier()
        if self._ranks.rank == 0:
            # At one stroke, since a stop must not leave half a checkpoint.
            with hidden_path(self._path, WORK_FOLDER) as spent:
                with suppress(OSError):
                    self.folder.rename(spent)
                (self._path / _MANIFEST).unlink()
                discard(self.folder)

    def _read(self, file: Path) -> dict[str, Any]:
        try:
            return read_model(file)
        except InputError as error:
            raise _damaged(self._path, file) from error

    def _check(self, run: dict[str, Any]) -> None:
        for name, value in _read_manifest(self._path)["run"].items():
            if run.get(name) != value:
                raise InputError(
                    f"The checkpoint {self._path} is of another run: its {name} is {value!r}, and this run's "
                    f"is {run.get(name)!r}. Repeat the run that began it, with as much memory, or give a "
                    "new folder."
                )


def _ending(file: Path, size: int) -> bytes:
    return np.array(checksums_of(file, size), "<u4").tobytes()


def _read_manifest(path: Path) -> dict[str, Any]:
    try:
        manifest = dict(json.loads((path / _MANIFEST).read_bytes()))
        version, is_intact = manifest["format_version"], manifest == sealed(manifest)
    except (KeyError, TypeError, ValueError) as error:
        raise _damaged(path, path / _MANIFEST) from error
    # The first format had no checksum.
    if not is_intact and version != 1:
        raise _damaged(path, path / _MANIFEST)
    if version != FORMAT_VERSION:
        raise InputError(
            f"The checkpoint {path} has the format version {version}, and this Canonode reads "
            f"{FORMAT_VERSION}. Finish it with the version that began it, or give a new folder."
        )
    return manifest


def _damaged(path: Path, file: Path) -> InputError:
    return InputError(
        f"{file.name} in the checkpoint {path} is damaged or missing. Give a new folder to start again."
    )


@contextmanager
def sole_use(path: Path) -> Iterator[None]:
    """Keep a second run from writing over this one's files, where the file system has locks."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                folder = os.open(path, os.O_RDONLY)
                stack.callback(os.close, folder)
                try:
                    fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError as error:
                    raise InputError(
                        f"The checkpoint {path} is in use by another run. Stop that, or give a new folder."
                    ) from error
        yield
