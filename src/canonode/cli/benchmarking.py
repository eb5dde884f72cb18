"""`bench`: check the whole request, run what is missing, and print the table."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from canonode.cli.flags import flag, takes_groups
from canonode.cli.graph_options import GraphOptions
from canonode.cli.lines import remark, result
from canonode.cli.model_options import parse_settings
from canonode.cli.progress import stage
from canonode.errors import CanonodeError, InputError
from canonode.parameters import check_choice, check_integer, check_number

if TYPE_CHECKING:
    from canonode.bench.method_specs import MethodSpec
    from canonode.bench.sweep import Cell, Dataset

app = typer.Typer()

_LISTS = ("--methods", "--datasets", "--sizes")
_STUDIES = ("accuracy", "comparison", "ablation")
_MAX_SEEDS, _MAX_SIZE = 10_000, 10**7


@dataclass(frozen=True, kw_only=True)
class BenchOptions:
    methods: Annotated[
        list[str] | None,
        flag(
            "--methods",
            "NAME...",
            "All if not given. NAME:PARAMETER=VALUE changes one; FILE.py:FUNCTION is yours.",
        ),
    ] = None
    datasets: Annotated[
        list[str] | None,
        flag("--datasets", "NAME...", "Named data sets; cora if there is no graph either."),
    ] = None
    seeds: Annotated[int, flag("--seeds", "N", "Run seeds 0 to N - 1.")] = 5
    settings: Annotated[
        list[str] | None, flag("--set", "PARAMETER=VALUE", "Change every method that has it. Repeatable.")
    ] = None
    defaults: Annotated[bool, flag("--defaults", "", "Use no method's published settings.")] = False
    probe: Annotated[
        str,
        flag("--probe", "NAME", "Show each method's own published probe, or the standard one for all."),
    ] = "own"
    study: Annotated[str, flag("--study", "NAME", "accuracy, comparison or ablation.")] = "accuracy"
    style: Annotated[str, flag("--format", "NAME", "markdown, csv or latex.")] = "markdown"
    results: Annotated[str, flag("--results", "FOLDER", "Where runs are kept, and found again.")] = (
        "canonode-bench"
    )
    time_limit: Annotated[
        float | None, flag("--time-limit", "SECONDS", "Give a longer fit an estimate in place of a score.")
    ] = None
    rerun: Annotated[bool, flag("--rerun", "", "Run again, and replace the stored runs.")] = False
    no_run: Annotated[bool, flag("--no-run", "", "Show the stored runs only.")] = False
    sizes: Annotated[list[str] | None, flag("--sizes", "N...", "The node counts of the comparison.")] = None
    plot: Annotated[
        str | None,
        flag("--plot", "FILE", "The ablation's picture; ablation.png in the results if not given."),
    ] = None
    device: Annotated[str, flag("--device", "NAME", "auto (a GPU if there is one), cpu, cuda or cuda:N.")] = (
        "auto"
    )


@app.command(epilog="Example: canonode bench --methods dgi grace cca-ssg auto --datasets cora citeseer")
@takes_groups
def bench(files: GraphOptions | None, options: BenchOptions) -> None:
    """Score methods on named data sets or your own labelled graph, beside the published figures."""
    from canonode.bench import ablation, comparison
    from canonode.bench.accuracy import accuracy_rows
    from canonode.bench.readiness import check_specs
    from canonode.bench.results import Results
    from canonode.bench.supervisor import Supervisor
    from canonode.bench.sweep import Sweep
    from canonode.bench.table_styles import table_lines

    _check(files, options)
    specs = _specs(options)
    sizes = [_size(text) for text in _items_of(options.sizes)] or comparison.SIZES
    is_comparison = options.study == "comparison"
    datasets = [] if is_comparison else _datasets(files, _items_of(options.datasets), options.seeds)
    measured = comparison.measured_specs(specs) if is_comparison else specs
    check_specs(measured, datasets, not options.defaults, options.device)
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


def with_lists_spelled_out(arguments: list[str]) -> list[str]:
    """Repeat the flag in `--methods a b`, since typer gives an option only one value at a time."""
    spelled: list[str] = []
    repeated = None
    for argument in arguments:
        if argument.startswith("-"):
            repeated = name if (name := argument.partition("=")[0]) in _LISTS else None
        elif repeated and spelled[-1] != repeated:
            spelled.append(repeated)
        spelled.append(argument)
    return spelled


def _items_of(values: list[str] | None) -> list[str]:
    """The distinct items of a list that may also be written with commas."""
    return list(
        dict.fromkeys(filter(None, (item.strip() for value in values or () for item in value.split(","))))
    )


def _check(files: GraphOptions | None, options: BenchOptions) -> None:
    from canonode.bench.accuracy import PROBES
    from canonode.bench.table_styles import FORMATS
    from canonode.kernels.hardware import resolve_device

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


def _specs(options: BenchOptions) -> list["MethodSpec"]:
    from canonode.bench import ablation, comparison
    from canonode.bench.method_specs import ALL_NAMES, MethodSpec

    shared = parse_settings(options.settings or ())
    if options.study == "ablation":
        return ablation.ablated_specs(shared)
    usual = comparison.COMPARED if options.study == "comparison" else ALL_NAMES
    specs, unused = [], set(shared)
    for text in _items_of(options.methods) or usual:
        name, *own = re.split(r":(?=[^:=/\\]*=)", text)
        taken = {key: shared[key] for key in MethodSpec(name).parameter_names() if key in shared}
        specs.append(MethodSpec(name, taken | parse_settings(own)))
        unused -= taken.keys()
    if unused:
        raise InputError(
            f"None of these methods has the parameter {min(unused)!r}. Correct --set, or leave it out."
        )
    return specs


def _datasets(files: GraphOptions | None, names: list[str], n_seeds: int) -> list["Dataset"]:
    from canonode.bench.readiness import check_datasets, named_dataset
    from canonode.bench.sweep import Dataset

    datasets = [] if files is None else [Dataset(Path(files.edges).name, files.read_aloud())]
    for name in dict.fromkeys(name.lower() for name in names or ([] if files else ["cora"])):
        with stage(f"Loading {name}"):
            datasets.append(named_dataset(name))
    check_datasets(datasets, n_seeds)
    return datasets


def _size(text: str) -> int:
    return check_integer("--sizes", int(text) if text.isdecimal() and len(text) < 20 else text, 2, _MAX_SIZE)


@contextmanager
def _announced(title: str) -> Iterator[Callable[[int, int, float], None]]:
    remark(f"Running {title}")
    with stage("Fitting", quiet_seconds=60) as show_epoch:
        yield show_epoch


def _report_failures(cells: Sequence["Cell"]) -> None:
    if failed := [cell for cell in cells if cell.failed]:
        first = failed[0]
        raise CanonodeError(
            f"{len(failed)} of {len(cells)} cells failed, and the others are kept. The first was "
            f"{first.spec.label} on {first.dataset}: {first.problem}"
        )
