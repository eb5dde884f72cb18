"""A folder from which a stopped run resumes."""

from __future__ import annotations

import json
import shutil
import time
from pathlib import Path
from typing import Any

from canonode._version import __version__
from canonode.errors import InputError
from canonode.io.atomic import atomic_output
from canonode.io.model_file import read_model, write_model
from canonode.scale.ranks import Ranks

FORMAT_VERSION = 1
SECONDS_BETWEEN_SAVES = 30.0
_MANIFEST = "canonode-checkpoint.json"
_WORK = "canonode-work"


class Checkpoint:
    """Named states that all ranks share, and `folder` for files of their own. Others' files are left alone.

    Args:
        run: What must be the same for a run to resume, as JSON values under names that users know.
    """

    def __init__(self, path: Path, run: dict[str, Any], ranks: Ranks) -> None:
        self._path, self._ranks, self.folder = path, ranks, path / _WORK
        self._saved_at = time.monotonic()
        manifest = json.loads(json.dumps({"format_version": FORMAT_VERSION, "run": run}))
        if ranks.gather(self.is_in(path))[0]:
            self._check(manifest["run"])
        elif ranks.rank == 0:
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir(parents=True)
            with atomic_output(path / _MANIFEST) as pending:
                pending.write_text(json.dumps(manifest | {"written_by": __version__}, indent=1))
        ranks.barrier()
        if not self.is_in(path):
            raise InputError(f"Rank {ranks.rank} does not see the checkpoint {path}. Give a shared folder.")
        self.folder.mkdir(exist_ok=True)

    @staticmethod
    def is_in(path: Path) -> bool:
        return (path / _MANIFEST).exists()

    def load(self, name: str) -> dict[str, Any] | None:
        file = self.folder / f"{name}.state"
        if not self._ranks.gather(file.exists())[0]:
            return None
        try:
            return read_model(file)
        except InputError as error:
            raise self.damaged(file) from error

    def save(self, name: str, state: dict[str, Any]) -> None:
        """Once this returns, every rank had come this far and the state is on disk."""
        self._ranks.barrier()
        if self._ranks.rank == 0:
            write_model(self.folder / f"{name}.state", state)
        self._ranks.barrier()
        self._saved_at = time.monotonic()

    def is_due(self) -> bool:
        return bool(self._ranks.gather(time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES)[0])

    def clear(self) -> None:
        """Remove what a finished run no longer needs."""
        self._ranks.barrier()
        if self._ranks.rank == 0:
            (self._path / _MANIFEST).unlink()
            shutil.rmtree(self.folder, ignore_errors=True)

    def damaged(self, file: Path) -> InputError:
        return InputError(
            f"{file.name} in the checkpoint {self._path} is damaged or missing. Give a new folder to start "
            "again."
        )

    def _check(self, run: dict[str, Any]) -> None:
        try:
            manifest = json.loads((self._path / _MANIFEST).read_bytes())
            version, saved = manifest["format_version"], dict(manifest["run"])
        except (KeyError, TypeError, ValueError) as error:
            raise self.damaged(self._path / _MANIFEST) from error
        if version != FORMAT_VERSION:
            raise InputError(
                f"The checkpoint {self._path} has the format version {version}, and this Canonode reads "
                f"{FORMAT_VERSION}. Finish it with the version that began it, or give a new folder."
            )
        for name, value in saved.items():
            if run.get(name) != value:
                raise InputError(
                    f"The checkpoint {self._path} is of another run: its {name} is {value!r}, and this run's "
                    f"is {run.get(name)!r}. Repeat the command that began it, or give a new folder."
                )
