"""`bench`: its flags, and their lists of values."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

import typer

import canonode as cn
from canonode.cli.flags import flag, takes_groups
from canonode.cli.graph_options import GraphOptions
from canonode.cli.progress import callbacks
from canonode.parameters import parse_settings

app = typer.Typer()

_LISTS = ("--methods", "--datasets", "--sizes")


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
    format: Annotated[str, flag("--format", "NAME", "markdown, csv or latex.")] = "markdown"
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
    sizes = [int(text) if text.isdecimal() and len(text) < 20 else text for text in _items_of(options.sizes)]
    arguments: dict[str, Any] = asdict(options) | {
        "methods": _items_of(options.methods),
        "datasets": _items_of(options.datasets),
        "sizes": sizes,
        "settings": parse_settings(options.settings or ()),
    }
    with callbacks("Starting", quiet_seconds=60) as showing:
        cn.run_bench(**arguments, **(files.arguments() if files else {}), **showing)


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
