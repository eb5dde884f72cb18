"""Starts each run in a fresh process, which gives it its own peak memory and lets it be stopped."""

from __future__ import annotations

import math
import multiprocessing
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

from canonode.bench.results import RunResult
from canonode.bench.supervised import REFERENCES
from canonode.bench.worker import RunJob, work
from canonode.errors import CanonodeError
from canonode.methods.base import EpochCallback

_EPOCHS_FOR_AN_ESTIMATE = 4
# An estimate this near the limit may come from a busy moment, so then the clock decides.
_SURE_MARGIN = 1.25


class RunError(CanonodeError):
    """One run failed, which leaves the others worth doing."""


class UnsuitedError(RunError):
    """The method does not apply to the graph, which is nobody's mistake."""


class Supervisor:
    def __init__(self, names: Iterable[str], time_limit: float, on_epoch: EpochCallback | None) -> None:
        self.time_limit, self._on_epoch = time_limit, on_epoch or (lambda *_: None)
        self._context: Any = multiprocessing.get_context("spawn")
        if "forkserver" in multiprocessing.get_all_start_methods():
            # Copies of a process that has done the imports start at once, and leave them out of the time.
            self._context = multiprocessing.get_context("forkserver")
            libraries = {"torch_geometric.nn" for name in names if name in REFERENCES}
            libraries |= {"gensim.models" for name in names if name.startswith("deepwalk")}
            self._context.set_forkserver_preload([work.__module__, *libraries])

    def run(self, job: RunJob) -> RunResult:
        ours, theirs = self._context.Pipe()
        process = self._context.Process(target=work, args=(theirs,))
        process.start()
        try:
            theirs.close()
            with ours, suppress(EOFError, ConnectionError):
                ours.send(job)
                return self._follow(ours)
            process.join()
            # Python ends with 1 after printing an exception.
            cause = "after the error above" if process.exitcode == 1 else "perhaps for lack of memory"
            raise RunError(f"Its process ended with code {process.exitcode}, {cause}.")
        finally:
            process.kill()
            process.join()

    def _follow(self, worker: Connection) -> RunResult:
        started, deadline, estimate, first_end = None, math.inf, None, 0.0
        warnings: list[str] = []
        while worker.poll(None if math.isinf(deadline) else min(max(deadline - time.monotonic(), 0), 1e6)):
            kind, content = worker.recv()
            if kind == "done":
                assert isinstance(content, RunResult)
                return replace(content, warnings=warnings)
            if kind in ("failed", "unsuited"):
                raise (RunError if kind == "failed" else UnsuitedError)(content)
            if kind == "warning":
                warnings.append(content)
            elif kind == "started":
                started, deadline = content, time.monotonic() + self.time_limit
            elif kind == "fitted":
                deadline = math.inf
            elif started is not None:
                epoch, epochs, loss, seconds = content
                self._on_epoch(epoch, epochs, loss)
                first_end = first_end or seconds
                if epoch >= _EPOCHS_FOR_AN_ESTIMATE:
                    estimate = seconds + (epochs - epoch) * (seconds - first_end) / (epoch - 1)
                # How long a method that may stop early takes shows only by waiting.
                is_hopeless = not started.may_stop_early and (estimate or 0) > _SURE_MARGIN * self.time_limit
                if is_hopeless or seconds > self.time_limit:
                    break
        assert isinstance(started, RunResult)
        return replace(started, time_limit=self.time_limit, estimated_seconds=estimate)
