"""`run_bench`: check the whole request, run what is missing, and give the table."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from canonode.bench import ablation, comparison
from canonode.bench.accuracy import PROBES, accuracy_rows
from canonode.bench.method_specs import ALL_NAMES, parse_specs
from canonode.bench.readiness import check_specs, load_datasets
from canonode.bench.results import Results
from canonode.bench.supervisor import Supervisor
from canonode.bench.sweep import Sweep
from canonode.bench.table_styles import FORMATS, table_lines
from canonode.errors import CanonodeError, InputError
from canonode.kernels.hardware import resolve_device
from canonode.methods.base import EpochCallback
from canonode.parameters import check_choice, check_integer, check_number
from canonode.pipeline.graph_input import GraphInput
from canonode.pipeline.progress_events import ProgressCallback, unheard
from canonode.tables.options import option

_STUDIES = ("accuracy", "comparison", "ablation")
_MAX_SEEDS, _MAX_SIZE = 10_000, 10**7


def run_bench(
    edges: Any = None,
    *,
    methods: Sequence[str] = (),
    datasets: Sequence[str] = (),
    seeds: int = 5,
    settings: Mapping[str, Any] | None = None,
    defaults: bool = False,
    probe: str = "own",
    study: str = "accuracy",
    format: str = "markdown",
    results: str | os.PathLike[str] = "canonode-bench",
    time_limit: float | None = None,
    rerun: bool = False,
    no_run: bool = False,
    sizes: Sequence[int] = (),
    plot: str | os.PathLike[str] | None = None,
    device: str = "auto",
    on_epoch: EpochCallback | None = None,
    on_progress: ProgressCallback | None = None,
    **options: Any,
) -> list[dict[str, str]]:
    """Do what `canonode bench` does, and return the table's rows, with the cells of its CSV form.

    Each run starts a process, so a script needs `if __name__ == "__main__":`.

    Args:
        edges: Your own labelled graph, as in `embed_to`.
        methods: Names such as "auto", "gca:centrality=pagerank" or "mine.py:embed". Empty takes all.
        datasets: Names for `load_dataset`. Without any, and without a graph, it takes "cora".
        seeds: The number of runs for each cell, with the seeds from 0.
        settings: Parameters to change in every method that has them, such as `{"epochs": 20}`.
        defaults: Whether to use no method's published settings.
        probe: "own" shows each recipe's published probe, and "standard" shows `standard_probe` for all.
        study: "accuracy", "comparison" or "ablation".
        format: "markdown", "csv" or "latex", for the lines that `on_progress` gets.
        results: The folder where runs are kept, and found again.
        time_limit: The most seconds for a fit. A longer one gets an estimate in place of a score.
        rerun: Whether to run again, and replace the stored runs.
        no_run: Whether to give only the stored runs.
        sizes: The node counts of the comparison.
        plot: The file for the ablation's picture. None is ablation.png among the results.
        device: "auto" takes a GPU if there is one; else "cpu", "cuda" or "cuda:N".
        on_epoch: As in `Embedder.fit`.
        on_progress: As in `embed_to`. The table's lines come as results.
        **options: Those of `read_graph`, such as `nodes` and `label`.

    Raises:
        CanonodeError: At the end, if a method failed. The other runs are stored.

    Examples:
        >>> rows = cn.run_bench(graph, methods=["auto", "raw"], seeds=1)  # doctest: +SKIP
        >>> [row["method"] for row in rows]  # doctest: +SKIP
        ['auto', 'raw']
    """
    check_choice(option("study"), study, _STUDIES)
    check_choice(option("probe"), probe, PROBES)
    check_choice(option("format"), format, FORMATS)
    check_integer(option("seeds"), seeds, 1, _MAX_SEEDS)
    limit = math.inf if time_limit is None else check_number(option("time_limit"), time_limit, positive=True)
    sizes = [check_integer(option("sizes"), size, 2, _MAX_SIZE) for size in sizes]
    if rerun and no_run:
        raise InputError(f"{option('rerun')} and {option('no_run')} contradict each other. Give one of them.")
    resolve_device(device)
    if edges is None and options:
        raise InputError(f"{min(options)}= is given without a graph to read. Name one, or leave it out.")
    graph = None if edges is None else GraphInput({"edges": edges, **options})
    for what, given, studies in (
        (option("methods"), methods, ("accuracy", "comparison")),
        (f"a graph or {option('datasets')}", graph or datasets, ("accuracy", "ablation")),
        (option("sizes"), sizes, ("comparison",)),
        (option("plot"), plot, ("ablation",)),
    ):
        if isinstance(given, str) and given is not plot:
            raise InputError(f"The names {given!r} are one string. Give a list of names.")
        if given and study not in studies:
            raise InputError(
                f"The {study} study does not take {what}. Leave it out, or use {option('study', studies[0])}."
            )
    tell, shared, is_comparison = on_progress or unheard, dict(settings or {}), study == "comparison"
    if study == "ablation":
        specs = ablation.ablated_specs(shared)
    else:
        specs = parse_specs(methods or (comparison.COMPARED if is_comparison else ALL_NAMES), shared)
    graphs = [] if is_comparison else load_datasets(graph, datasets, seeds, tell)
    check_specs(comparison.measured_specs(specs) if is_comparison else specs, graphs, not defaults, device)
    sweep = Sweep(
        results=Results(results, for_writing=not no_run),
        supervisor=None if no_run else Supervisor([spec.name for spec in specs], limit, on_epoch),
        tell=tell,
        n_seeds=seeds,
        device=device,
        use_recipes=not defaults,
        rerun=rerun,
    )
    picture = os.fspath(plot or Path(results) / "ablation.png")
    if study == "ablation":
        ablation.check_plot(picture, graph.files if graph else ())
    if is_comparison:
        cells = comparison.memory_cells(sweep, specs, sizes or comparison.SIZES)
        rows = shown = comparison.comparison_rows(specs, sizes or comparison.SIZES, cells)
    else:
        cells = sweep.cells(graphs, specs)
        rows, shown = (accuracy_rows(cells, probe, joined=joined) for joined in (False, format != "csv"))
    for line in table_lines(shown, format):
        tell("result", line)
    if study == "ablation":
        ablation.plot_ablation(cells, probe, picture)
        tell("remark", f"Drew {picture}")
    if failed := [cell for cell in cells if cell.failed]:
        raise CanonodeError(
            f"{len(failed)} of {len(cells)} cells failed, and the others are kept. The first was "
            f"{failed[0].spec.label} on {failed[0].dataset}: {failed[0].problem}"
        )
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
