"""Finished runs, as one JSON file each in a folder, so that any number of programs can add to it."""

from __future__ import annotations

import hashlib
import json
import re
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from canonode.errors import InputError
from canonode.files.atomic import atomic_output, check_output

FORMAT_VERSION = 1
_MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class RunRequest:
    """All that decides a run's result. Equal requests share one file."""

    dataset: str
    dataset_digest: str
    method: str
    source_digest: str | None
    changes: dict[str, Any]
    recipe: str | None
    seed: int


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """What a run gave. One that the time limit stopped has that limit and perhaps an estimate, but no scores.

    Attributes:
        scores: The validation and test accuracy, from 0 to 1, under each probe's name.
        seconds: The fit's wall time, without the probes.
        peak_bytes: The process's peak resident memory at the end of the fit.
        fit_bytes: How much of that the fit added.
    """

    settings: dict[str, Any]
    environment: dict[str, Any]
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    epochs: int | None = None
    last_loss: float | None = None
    warnings: list[str] = field(default_factory=list)
    seconds: float | None = None
    peak_bytes: int | None = None
    fit_bytes: int | None = None
    gpu_bytes: int | None = None
    time_limit: float | None = None
    estimated_seconds: float | None = None
    may_stop_early: bool = False


class Results:
    def __init__(self, folder: str | PathLike[str], *, for_writing: bool) -> None:
        """Refuse a folder that will not do, before any run is done."""
        self._folder = Path(folder).expanduser()
        if not for_writing:
            if not self._folder.is_dir():
                raise InputError(f"There is no folder of results at {self._folder}. Correct its name.")
            return
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot keep results in {self._folder}: {error.strerror}. Give another folder."
            ) from error
        check_output(self._folder / "run.json")

    def add(self, request: RunRequest, run: RunResult) -> None:
        record = {"format_version": FORMAT_VERSION, "request": asdict(request), "run": asdict(run)}
        with atomic_output(self._path(request)) as temporary:
            temporary.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")

    def find(self, request: RunRequest) -> RunResult | None:
        path = self._path(request)
        if not path.exists():
            return None
        try:
            with path.open("rb") as file:
                record = json.loads(file.read(_MAX_BYTES))
            if (version := record["format_version"]) <= FORMAT_VERSION:
                return _checked(RunResult(**record["run"]))
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
            raise InputError(f"{path} is not a whole run ({error!r}). Delete it to run it again.") from error
        raise InputError(
            f"{path} has format version {version}, newer than {FORMAT_VERSION}. Upgrade Canonode."
        )

    def _path(self, request: RunRequest) -> Path:
        """The name is part of the format: it is how a later release finds this one's runs."""
        digest = hashlib.sha256(json.dumps(asdict(request), sort_keys=True).encode()).hexdigest()
        words = (re.sub(r"[^A-Za-z0-9+-]+", "-", word)[-40:] for word in (request.dataset, request.method))
        return self._folder / f"{'_'.join(words)}_{request.seed}_{digest[:16]}.json"


def _checked(run: RunResult) -> RunResult:
    accuracies = [score[part] for score in run.scores.values() for part in ("validation", "test")]
    sizes = (run.seconds, run.peak_bytes, run.fit_bytes, run.gpu_bytes, run.time_limit, run.estimated_seconds)
    if not all(0 <= value <= 1 for value in accuracies) or not all(0 <= (size or 0) < 1e30 for size in sizes):
        raise ValueError("a figure is out of range")
    if (type(run.settings), type(run.environment), type(run.warnings)) != (dict, dict, list):
        raise ValueError("its settings, environment or warnings have the wrong type")
    if (run.seconds is None) == (run.time_limit is None):
        raise ValueError("it needs either its seconds or its time limit")
    return run
