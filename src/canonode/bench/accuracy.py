"""The table of accuracies, times and memory, beside the published figures."""

import shlex
from collections.abc import Sequence
from statistics import fmean, median, pstdev

from canonode._version import __version__
from canonode.bench.published import published_accuracy, published_caveat
from canonode.bench.results import RunResult
from canonode.bench.sweep import Cell
from canonode.bench.worker import STANDARD

PROBES = ("own", "standard")


def accuracy_rows(cells: Sequence[Cell], probe: str, *, joined: bool = True) -> list[list[str]]:
    """The header and a row for each cell. Unless `joined`, the mean and its spread are two columns."""
    score = ["accuracy"] if joined else ["accuracy", "deviation"]
    rows = [
        [
            "data set",
            "method",
            *score,
            "published",
            "probe",
            "settings",
            "seeds",
            "seconds",
            "peak MB",
            "note",
        ]
    ]
    for cell in cells:
        name, spread = probe_name(cell, probe), accuracy_of(cell, probe)
        figures = [f"{value:.2f}" for value in spread[: len(cell.runs)]] if spread else []
        peaks = [peak for run in cell.runs if (peak := run.gpu_bytes or run.peak_bytes)]
        rows.append(
            [
                cell.dataset,
                cell.spec.label,
                *([" ± ".join(figures) or "not run"] if joined else [*figures, "", ""][:2]),
                str(published_accuracy(cell.spec.name, cell.dataset_name) or ""),
                name,
                "recipe" if cell.recipe else "defaults",
                str(len(cell.runs)),
                f"{median(run.seconds or 0 for run in cell.runs):.1f}" if cell.runs else "",
                f"{max(peaks) / 1e6:.0f}" if peaks else "",
                "; ".join(filter(None, [*notes_on(cell), *_remarks(cell)])),
            ]
        )
    return rows


def probe_name(cell: Cell, probe: str) -> str:
    """A supervised reference has only its own score, and a method without a recipe only the standard one."""
    names = list(cell.runs[0].scores) if cell.runs else []
    # False sorts first.
    return min(names, key=lambda name: (name == STANDARD) == (probe == "own"), default="")


def accuracy_of(cell: Cell, probe: str) -> tuple[float, float] | None:
    """The mean test accuracy over the seeds and its standard deviation, in %."""
    name = probe_name(cell, probe)
    values = [100 * run.scores[name]["test"] for run in cell.runs if name in run.scores]
    return (fmean(values), pstdev(values)) if values else None


def notes_on(cell: Cell) -> list[str]:
    """Why runs are missing, and why those that are there may not be what was asked for."""
    notes = []
    if cell.problem:
        notes.append(f"{'failed' if cell.failed else 'not run'}: {cell.problem}")
    if cell.stopped:
        which = "later seeds not run" if cell.runs else "not run"
        notes.append(f"{which}: {_duration(cell.stopped)} a seed{_command(cell)}")
    if not (cell.runs or notes):
        notes.append("not run")
    for run in cell.runs:
        if (version := run.environment.get("canonode")) != __version__:
            notes.append(f"run with Canonode {version}")
        if outdated := cell.spec.outdated(cell.recipe, run.settings):
            notes.append(f"run with {', '.join(outdated)}, which has changed since, so use --rerun")
    if len({str(run.environment) for run in cell.runs}) > 1:
        notes.append("the seeds ran with different versions, machines or threads")
    return list(dict.fromkeys(notes))


def _remarks(cell: Cell) -> list[str | None]:
    """What to know before comparing the accuracy with another."""
    full = cell.spec.shortened_from(cell.recipe)
    return [
        f"shortened from {full:,} epochs" if full else None,
        *dict.fromkeys(str(warning).partition(". ")[0] for run in cell.runs for warning in run.warnings),
        published_caveat(cell.spec.name, cell.dataset_name),
    ]


def _duration(run: RunResult) -> str:
    def worded(seconds: float) -> str:
        if seconds < 100:
            return f"{seconds:.3g} s"
        return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"

    if run.estimated_seconds is None or run.may_stop_early:
        at_most = "" if run.estimated_seconds is None else f" and up to {worded(run.estimated_seconds)}"
        return f"over {worded(run.time_limit or 0)}{at_most}"
    return f"about {worded(run.estimated_seconds)}"


def _command(cell: Cell) -> str:
    if cell.dataset_name is None:
        return ", so raise --time-limit"
    method = ":".join([cell.spec.name, *(f"{name}={value}" for name, value in cell.spec.changes.items())])
    defaults = ["--defaults"] * (cell.recipe != cell.spec.recipe_for(cell.dataset_name))
    return ", with " + shlex.join(
        ["canonode", "bench", "--methods", method, "--datasets", cell.dataset_name, *defaults]
    )
