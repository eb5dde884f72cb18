"""Starts each run in a fresh process, which gives it its own peak memory and lets it be stopped."""

from __future__ import annotations

import math
import multiprocessing
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from multiprocessing.connection import Connection
from statistics import median
from typing import Any
from warnings import warn

from canonode.bench.results import Run
from canonode.bench.worker import Job, work
from canonode.errors import CanonodeError, CanonodeWarning
from canonode.evaluation.supervised import REFERENCES
from canonode.methods.base import EpochCallback

_EPOCHS_FOR_AN_ESTIMATE = 4
_RECENT_EPOCHS = 20


class RunError(CanonodeError):
    """One run failed, which leaves the others worth doing."""


class Supervisor:
    def __init__(self, names: Iterable[str], time_limit: float = math.inf) -> None:
        self.time_limit = time_limit
        self._context: Any = multiprocessing.get_context("spawn")
        if "forkserver" in multiprocessing.get_all_start_methods():
            # Copies of a process that has done the imports start at once, and leave them out of the time.
            self._context = multiprocessing.get_context("forkserver")
            libraries = {"torch_geometric.nn" for name in names if name in REFERENCES}
            libraries |= {"gensim.models" for name in names if name.startswith("deepwalk")}
            self._context.set_forkserver_preload([work.__module__, *libraries])

    def run(self, job: Job, on_epoch: EpochCallback) -> Run:
        ours, theirs = self._context.Pipe()
        process = self._context.Process(target=work, args=(theirs,))
        process.start()
        try:
            theirs.close()
            with ours, suppress(EOFError, ConnectionError):
                ours.send(job)
                return self._follow(ours, on_epoch)
            process.join()
            raise RunError(f"Its process ended with code {process.exitcode}, perhaps for lack of memory.")
        finally:
            process.kill()
            process.join()

    def _follow(self, worker: Connection, on_epoch: EpochCallback) -> Run:
        started, deadline, estimate = None, math.inf, None
        ends: deque[float] = deque(maxlen=_RECENT_EPOCHS)
        while worker.poll(None if math.isinf(deadline) else min(max(deadline - time.monotonic(), 0), 1e6)):
            kind, content = worker.recv()
            if kind == "done":
                assert isinstance(content, Run)
                return content
            if kind == "failed":
                raise RunError(content)
            if kind == "warning":
                warn(content, CanonodeWarning, stacklevel=2)
            elif kind == "started":
                started, deadline = content, time.monotonic() + self.time_limit
            elif kind == "fitted":
                deadline = math.inf
            elif started is not None:
                epoch, epochs, loss, seconds = content
                on_epoch(epoch, epochs, loss)
                ends.append(seconds)
                if len(ends) >= _EPOCHS_FOR_AN_ESTIMATE:
                    pace = median(later - earlier for earlier, later in pairwise(ends))
                    estimate = seconds + (epochs - epoch) * pace
                # How long a method that may stop early takes shows only by waiting.
                if (seconds if started.may_stop_early else estimate or seconds) > self.time_limit:
                    break
        assert isinstance(started, Run)
        return replace(started, time_limit=self.time_limit, estimated_seconds=estimate)
