"""One run, in a process of its own, which tells its parent how it is going."""

from __future__ import annotations

import math
import multiprocessing
import os
import platform
import runpy
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import metadata
from multiprocessing.connection import Connection
from typing import Any

import torch

from canonode._version import __version__
from canonode.bench.method_specs import MethodSpec
from canonode.bench.peak_memory import peak_bytes
from canonode.bench.published import published_probe
from canonode.bench.results import RunResult
from canonode.bench.supervised import Reference
from canonode.errors import CanonodeError, CanonodeWarning, InputError
from canonode.evaluation.probes import ProbeScore, standard_probe, usable_split
from canonode.graph.record import Graph
from canonode.kernels.hardware import resolve_device, resolve_dtype
from canonode.methods.node_inputs import NoFeaturesError

STANDARD, SUPERVISED = "standard", "supervised"
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch", "torch_geometric", "gensim")


@dataclass(frozen=True)
class RunJob:
    spec: MethodSpec
    graph: Graph
    recipe: str | None
    seed: int
    device: str
    probed: bool = True


def work(parent: Connection) -> None:
    """Take a job, and send (kind, content) pairs that end with "done", "unsuited" or "failed"."""
    # Ctrl-C reaches the parent too, which ends this. A user's prints must not land in the table.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    warnings.simplefilter("ignore")
    warnings.simplefilter("always", CanonodeWarning)
    warnings.showwarning = lambda message, *_, **__: parent.send(("warning", str(message)))
    with suppress(BrokenPipeError, EOFError):
        job = parent.recv()
        try:
            parent.send(("done", _run(job, parent.send)))
        except NoFeaturesError:
            parent.send(("unsuited", "it needs node features"))
        except Exception as error:
            if not isinstance(error, CanonodeError | MemoryError | BrokenPipeError):
                traceback.print_exc()
            parent.send(("failed", str(error) if isinstance(error, CanonodeError) else repr(error)))


def _end_with_parent() -> None:
    """A parent that is killed cannot end its worker, which might go on for hours."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run(job: RunJob, send: Callable[[tuple[str, Any]], None]) -> RunResult:
    model = None if job.spec.function else job.spec.build(job.recipe, job.seed, job.device)
    function = _users_function(job.spec)
    settings = job.spec.changes if model is None else model.get_params(deep=False)
    device = resolve_device(job.device)
    run = RunResult(
        settings=settings, environment=_environment(device), may_stop_early="patience" in settings
    )
    send(("started", run))
    before, start, losses = peak_bytes(), time.perf_counter(), []

    def on_epoch(epoch: int, n_epochs: int, loss: float) -> None:
        losses.append(loss)
        send(("epoch", (epoch, n_epochs, loss, time.perf_counter() - start)))

    scores: dict[str, ProbeScore] = {}
    unlabelled = replace(job.graph, labels=None, classes=None, split=None)
    if isinstance(model, Reference):
        vectors, scores[SUPERVISED] = (
            None,
            model.score(job.graph, usable_split(job.graph, job.seed), on_epoch),
        )
    elif model is None:
        vectors = function(unlabelled, job.seed, **job.spec.changes)
    else:
        vectors = model.fit_transform(unlabelled, on_epoch=on_epoch)
    seconds, peak = time.perf_counter() - start, peak_bytes()
    send(("fitted", None))
    if job.probed and not scores:
        matrix: Any = vectors.detach().cpu() if isinstance(vectors, torch.Tensor) else vectors
        scores[STANDARD] = standard_probe(matrix, job.graph, seed=job.seed)
        if probe := published_probe(job.spec.name, job.recipe):
            scores[probe.name] = probe.score(matrix, job.graph, job.seed)
    return replace(
        run,
        scores={name: score._asdict() for name, score in scores.items()},
        epochs=len(losses) or None,
        last_loss=losses[-1] if losses and math.isfinite(losses[-1]) else None,
        seconds=seconds,
        peak_bytes=peak,
        fit_bytes=None if peak is None or before is None else peak - before,
        gpu_bytes=torch.cuda.max_memory_allocated(device) if device.type == "cuda" else None,
    )


def _users_function(spec: MethodSpec) -> Any:
    if spec.function is None:
        return None
    path, name = spec.function
    sys.path.insert(0, str(path.parent.resolve()))
    function = runpy.run_path(str(path)).get(name)
    if not callable(function):
        raise InputError(
            f"{path} has no function {name!r}. Define {name}(graph, seed), returning the vectors."
        )
    return function


def _environment(device: torch.device) -> dict[str, Any]:
    versions = {"canonode": __version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions | {
        "machine": f"{platform.system()} {platform.machine()} {torch.backends.cpu.get_cpu_capability()}",
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "auto_precision": str(resolve_dtype("auto", device)).removeprefix("torch."),
        "threads": torch.get_num_threads(),
    }
