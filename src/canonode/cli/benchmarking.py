"""`bench`: check the whole request, run what is missing, and print the table."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from canonode.bench import ablation, comparison
from canonode.bench.accuracy import PROBES, accuracy_rows
from canonode.bench.method_specs import ALL_NAMES, MethodSpec
from canonode.bench.results import Results
from canonode.bench.supervisor import Supervisor
from canonode.bench.sweep import Cell, Dataset, Sweep
from canonode.bench.table_styles import FORMATS, table_lines
from canonode.cli.bench_options import BenchOptions, items_of
from canonode.cli.graph_options import GraphOptions
from canonode.cli.lines import remark, result
from canonode.cli.model_options import parse_settings
from canonode.cli.progress import stage
from canonode.datasets.named import DownloadError, load_dataset
from canonode.errors import CanonodeError, InputError
from canonode.evaluation.probes import usable_split
from canonode.graph.record import Graph
from canonode.kernels.hardware import resolve_device
from canonode.methods.base import EpochCallback
from canonode.parameters import check_choice, check_integer, check_number

_STUDIES = ("accuracy", "comparison", "ablation")
_MAX_SEEDS, _MAX_SIZE = 10_000, 10**7


def run_bench(files: GraphOptions | None, options: BenchOptions) -> None:
    _check(files, options)
    specs = _specs(options)
    sizes = [_size(text) for text in items_of(options.sizes)] or comparison.SIZES
    is_comparison = options.study == "comparison"
    datasets = [] if is_comparison else _datasets(files, items_of(options.datasets), options.seeds)
    _check_specs(comparison.measured_specs(specs) if is_comparison else specs, datasets, options)
    results = Results(options.results)
    results.open(for_writing=not options.no_run)
    picture = options.plot or str(Path(options.results) / "ablation.png")
    if options.study == "ablation":
        ablation.check_plot(picture, files.files if files else ())
    names = [spec.name for spec in specs]
    sweep = Sweep(
        results=results,
        supervisor=None if options.no_run else Supervisor(names, options.time_limit or math.inf),
        announce=_announced,
        n_seeds=options.seeds,
        device=options.device,
        use_recipes=not options.defaults,
        rerun=options.rerun,
    )
    if is_comparison:
        cells = comparison.memory_cells(sweep, specs, sizes)
        rows = comparison.comparison_rows(specs, sizes, cells)
    else:
        cells = sweep.cells(datasets, specs)
        rows = accuracy_rows(cells, options.probe, joined=options.style != "csv")
    for line in table_lines(rows, options.style):
        result(line)
    if options.study == "ablation":
        ablation.plot_ablation(cells, options.probe, picture)
        remark(f"Drew {picture}")
    _report_failures(cells)


def _check(files: GraphOptions | None, options: BenchOptions) -> None:
    check_choice("--study", options.study, _STUDIES)
    check_choice("--probe", options.probe, PROBES)
    check_choice("--format", options.style, FORMATS)
    check_integer("--seeds", options.seeds, 1, _MAX_SEEDS)
    if options.time_limit is not None:
        check_number("--time-limit", options.time_limit, positive=True)
    if options.rerun and options.no_run:
        raise InputError("--rerun and --no-run contradict each other. Give one of them.")
    resolve_device(options.device)
    for what, given, studies in (
        ("--methods", options.methods, ("accuracy", "comparison")),
        ("a graph or --datasets", files or options.datasets, ("accuracy", "ablation")),
        ("--sizes", options.sizes, ("comparison",)),
        ("--plot", options.plot, ("ablation",)),
    ):
        if given and options.study not in studies:
            raise InputError(
                f"The {options.study} study does not take {what}. Leave it out, or use --study {studies[0]}."
            )


def _specs(options: BenchOptions) -> list[MethodSpec]:
    shared = parse_settings(options.settings or ())
    if options.study == "ablation":
        return ablation.ablated_specs(shared)
    usual = comparison.COMPARED if options.study == "comparison" else ALL_NAMES
    specs, unused = [], set(shared)
    for text in items_of(options.methods) or usual:
        name, *own = re.split(r":(?=[^:=/\\]*=)", text)
        taken = {key: shared[key] for key in MethodSpec(name).parameter_names() if key in shared}
        specs.append(MethodSpec(name, taken | parse_settings(own)))
        unused -= taken.keys()
    if unused:
        raise InputError(
            f"None of these methods has the parameter {min(unused)!r}. Correct --set, or leave it out."
        )
    return specs


def _check_specs(specs: Sequence[MethodSpec], datasets: Sequence[Dataset], options: BenchOptions) -> None:
    """A mistake in the last row must not wait for the hours that the others take."""
    for spec in specs:
        spec.source_digest()
        recipes = {None if options.defaults else spec.recipe_for(dataset.name) for dataset in datasets}
        for recipe in () if spec.function else recipes or {None}:
            spec.build(recipe, 0, options.device)


def _datasets(files: GraphOptions | None, names: list[str], n_seeds: int) -> list[Dataset]:
    datasets = [] if files is None else [Dataset(Path(files.edges).name, files.read_aloud())]
    for name in dict.fromkeys(name.lower() for name in names or ([] if files else ["cora"])):
        try:
            with stage(f"Loading {name}"):
                datasets.append(Dataset(name, load_dataset(name), name))
        except DownloadError as error:
            datasets.append(Dataset(name, None, name, str(error)))
    if all(dataset.graph is None for dataset in datasets):
        raise InputError(datasets[0].problem)
    for dataset in datasets:
        if dataset.graph is not None:
            _check_labels(dataset.title, dataset.graph, n_seeds)
    return datasets


def _check_labels(title: str, graph: Graph, n_seeds: int) -> None:
    if graph.labels is None:
        raise InputError(f"{title} has no labels to score against. Name their column with --label.")
    labels = graph.labels[graph.labels >= 0]
    if 2 * (n_classes := len(np.unique(labels))) > len(labels) >= 10:
        raise InputError(
            f"{title} has {n_classes:,} classes among {len(labels):,} labelled nodes, so most cannot be "
            "learned. Give --label a column of categories."
        )
    for seed in range(n_seeds):
        try:
            usable_split(graph, seed)
        except InputError as error:
            raise InputError(f"{title}, seed {seed}: {error}") from error


def _size(text: str) -> int:
    return check_integer("--sizes", int(text) if text.isdecimal() and len(text) < 20 else text, 2, _MAX_SIZE)


@contextmanager
def _announced(title: str) -> Iterator[EpochCallback]:
    remark(f"Running {title}")
    with stage("Fitting", quiet_seconds=60) as show_epoch:
        yield show_epoch


def _report_failures(cells: Sequence[Cell]) -> None:
    if failed := [cell for cell in cells if cell.failed]:
        first = failed[0]
        raise CanonodeError(
            f"{len(failed)} of {len(cells)} cells failed, and the others are kept. The first was "
            f"{first.spec.label} on {first.dataset}: {first.problem}"
        )
