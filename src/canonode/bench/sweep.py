"""Fills the cells of a table: from the stored runs, and by doing those that are missing."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from canonode.bench.method_specs import MethodSpec
from canonode.bench.results import Results, RunRequest, RunResult
from canonode.bench.supervisor import RunError, Supervisor, UnsuitedError
from canonode.bench.worker import RunJob
from canonode.graph.record import Graph
from canonode.pipeline.progress_events import ProgressCallback


@dataclass(frozen=True)
class Dataset:
    """A graph, or the reason why it could not be had. Only a named one has recipes and published figures."""

    title: str
    graph: Graph | None
    name: str | None = None
    problem: str | None = None

    @cached_property
    def digest(self) -> str:
        """Of the content, so that the runs on an edited graph are not taken for those on the old one."""
        assert self.graph is not None
        digest = hashlib.sha256()
        for part in _content(self.graph):
            digest.update(part)
        return digest.hexdigest()


@dataclass
class Cell:
    """One method on one data set. `stopped` is the run that the time limit ended, if any."""

    dataset: str
    dataset_name: str | None
    spec: MethodSpec
    recipe: str | None
    runs: list[RunResult] = field(default_factory=list)
    stopped: RunResult | None = None
    problem: str | None = None
    failed: bool = False


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """Without a supervisor, it only looks runs up."""

    results: Results
    supervisor: Supervisor | None
    tell: ProgressCallback
    n_seeds: int
    device: str = "auto"
    use_recipes: bool = True
    probed: bool = True
    rerun: bool = False

    def cells(self, datasets: Iterable[Dataset], specs: Sequence[MethodSpec]) -> list[Cell]:
        return [self.cell(dataset, spec) for dataset in datasets for spec in specs]

    def cell(self, dataset: Dataset, spec: MethodSpec) -> Cell:
        recipe = spec.recipe_for(dataset.name) if self.use_recipes else None
        cell = Cell(dataset.title, dataset.name, spec, recipe, problem=dataset.problem)
        if dataset.graph is None:
            return cell
        source = spec.source_digest()
        for seed in range(self.n_seeds):
            request = RunRequest(dataset.title, dataset.digest, spec.name, source, spec.changes, recipe, seed)
            run = None if self.rerun else self._stored(request)
            if self.supervisor is not None and _is_due(run, self.supervisor.time_limit):
                job = RunJob(spec, dataset.graph, recipe, seed, self.device, self.probed)
                self.tell("remark", f"Running {spec.label} on {dataset.title}, seed {seed}")
                self.tell("stage", "Fitting")
                try:
                    run = self.supervisor.run(job)
                except RunError as error:
                    cell.problem, cell.failed = str(error), not isinstance(error, UnsuitedError)
                    break
                self.results.add(request, run)
            if run is not None and run.seconds is None:
                cell.stopped = run
                break
            if run is not None:
                cell.runs.append(run)
        return cell

    def _stored(self, request: RunRequest) -> RunResult | None:
        """Its own run, or one that had a changed value anyway, as at the recipe's point in an ablation."""
        if run := self.results.find(request):
            return run
        for change in request.changes.items():
            others = dict(other for other in request.changes.items() if other != change)
            run = self.results.find(replace(request, changes=others))
            if run and change in run.settings.items():
                return run
        return None


def _is_due(stored: RunResult | None, time_limit: float) -> bool:
    """A run that a limit stopped is tried again under a longer one."""
    return stored is None or (stored.time_limit is not None and stored.time_limit < time_limit)


def _content(graph: Graph) -> Iterator[bytes]:
    for part in (graph.adjacency, graph.features, graph.labels, *(graph.split or ())):
        arrays: list[Any] = [] if part is None else [part]
        if sparse.issparse(part):
            arrays = [np.asarray(index, "<i8") for index in (arrays[0].indptr, arrays[0].indices)] + [
                arrays[0].data
            ]
        yield repr([array.shape for array in arrays]).encode()
        yield from (array.tobytes() for array in arrays)
    if graph.columns is not None:
        for about, column in zip(graph.columns.schema, graph.columns.columns, strict=True):
            yield repr((about.name, about.metadata, column.to_pylist())).encode()
