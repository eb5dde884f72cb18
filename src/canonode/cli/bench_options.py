"""The options of `canonode bench`, and how its lists are written."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

_LISTS = ("--methods", "--datasets", "--sizes")


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text)


@dataclass(frozen=True, kw_only=True)
class BenchOptions:
    methods: Annotated[
        list[str] | None,
        _option(
            "--methods",
            "NAME...",
            "All if not given. NAME:PARAMETER=VALUE changes one; FILE.py:FUNCTION is yours.",
        ),
    ] = None
    datasets: Annotated[
        list[str] | None,
        _option("--datasets", "NAME...", "Named data sets; cora if there is no graph either."),
    ] = None
    seeds: Annotated[int, _option("--seeds", "N", "Run seeds 0 to N - 1.")] = 5
    settings: Annotated[
        list[str] | None, _option("--set", "PARAMETER=VALUE", "Change every method that has it. Repeatable.")
    ] = None
    defaults: Annotated[bool, _option("--defaults", "", "Use no method's published settings.")] = False
    probe: Annotated[
        str,
        _option("--probe", "NAME", "Show each method's own published probe, or the standard one for all."),
    ] = "own"
    study: Annotated[str, _option("--study", "NAME", "accuracy, comparison or ablation.")] = "accuracy"
    style: Annotated[str, _option("--format", "NAME", "markdown, csv or latex.")] = "markdown"
    results: Annotated[str, _option("--results", "FOLDER", "Where runs are kept, and found again.")] = (
        "canonode-bench"
    )
    time_limit: Annotated[
        float | None, _option("--time-limit", "SECONDS", "Give a longer fit an estimate in place of a score.")
    ] = None
    rerun: Annotated[bool, _option("--rerun", "", "Run again, and replace the stored runs.")] = False
    no_run: Annotated[bool, _option("--no-run", "", "Show the stored runs only.")] = False
    sizes: Annotated[list[str] | None, _option("--sizes", "N...", "The node counts of the comparison.")] = (
        None
    )
    plot: Annotated[
        str | None,
        _option("--plot", "FILE", "The ablation's picture; ablation.png in the results if not given."),
    ] = None
    device: Annotated[
        str, _option("--device", "NAME", "auto (a GPU if there is one), cpu, cuda or cuda:N.")
    ] = "auto"


def with_lists_spelled_out(arguments: list[str]) -> list[str]:
    """Repeat the flag in `--methods a b`, since typer gives an option only one value at a time."""
    spelled: list[str] = []
    flag = None
    for argument in arguments:
        if argument.startswith("-"):
            flag = name if (name := argument.partition("=")[0]) in _LISTS else None
        elif flag and spelled[-1] != flag:
            spelled.append(flag)
        spelled.append(argument)
    return spelled


def items_of(values: list[str] | None) -> list[str]:
    """The distinct items of a list that may also be written with commas."""
    return list(
        dict.fromkeys(filter(None, (item.strip() for value in values or () for item in value.split(","))))
    )
