"""CCA-SSG without each term of its loss, and across its width, λ and the two rates."""

from collections.abc import Sequence
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

from canonode.bench.accuracy import accuracy_of, probe_name
from canonode.bench.method_specs import MethodSpec
from canonode.bench.sweep import Cell
from canonode.errors import InputError, MissingExtraError
from canonode.files.atomic import atomic_output, check_output

_RATES = (0.0, 0.2, 0.4, 0.6, 0.8)
# Each changes one thing, and leaves the rest as the recipe has it.
_CURVES: dict[str, tuple[str, Sequence[float]]] = {
    "n_components": ("width D", (32, 64, 128, 256, 512, 1024)),
    "decorrelation": ("λ", (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)),
    "edge_drop": ("edge drop rate", _RATES),
    "feature_mask": ("feature mask rate", _RATES),
}
_BARS: dict[str, dict[str, Any]] = {
    "whole": {},
    "no invariance": {"invariance": 0.0},
    "no decorrelation": {"decorrelation": 0.0},
    "no augmentation": {"edge_drop": 0.0, "feature_mask": 0.0},
}
_ENDINGS = (".png", ".svg", ".pdf")


def ablated_specs(changes: dict[str, Any]) -> list[MethodSpec]:
    varied = [*_BARS.values(), *({name: value} for name, (_, values) in _CURVES.items() for value in values)]
    return [MethodSpec("cca-ssg", changes | own) for own in varied]


def check_plot(path: str, inputs: Sequence[str | PathLike[str]]) -> None:
    if Path(path).suffix.lower() not in _ENDINGS:
        raise InputError(f"Cannot draw {path}. End its name with one of: {', '.join(_ENDINGS)}.")
    if find_spec("matplotlib") is None:
        raise MissingExtraError("Plotting the ablation", "matplotlib")
    check_output(path, inputs)


def plot_ablation(cells: Sequence[Cell], probe: str, path: str) -> None:
    """`cells` holds those of `ablated_specs`, for one data set after another."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 3.1), layout="constrained")
    of_terms, *of_curves = figure.subplots(1, 1 + len(_CURVES))
    count = len(ablated_specs({}))
    for start in range(0, len(cells), count):
        own = list(cells[start : start + count])
        # A pair of dollar signs would start a formula.
        title = f"{own[0].dataset}, {probe_name(own[0], probe)} probe".replace("$", r"\$")
        _draw(of_terms, list(_BARS), own, probe, fmt="o", label=f" {title}")
        for axes, (name, values) in zip(of_curves, _CURVES.values(), strict=True):
            _draw(axes, values, own, probe, fmt="o-")
            axes.set(xlabel=name, xscale="linear" if values is _RATES else "log")
            axes.set_xticks(
                values,
                [f"{value:.0e}".replace("-0", "-") if 0 < value < 0.01 else f"{value:g}" for value in values],
            )
            axes.minorticks_off()
    of_terms.set(ylabel="test accuracy, %", xlim=(-0.5, len(_BARS) - 0.5))
    of_terms.set_xticks(range(len(_BARS)), list(_BARS), rotation=20, ha="right")
    figure.legend(loc="outside upper left", ncols=4, frameon=False)
    with atomic_output(path) as temporary:
        figure.savefig(temporary, dpi=100, format=Path(path).suffix[1:].lower())


def _draw(axes: Any, positions: Sequence[Any], cells: list[Cell], probe: str, **style: Any) -> None:
    """Takes its cells off the front of the list. One that was not run leaves a gap."""
    scores = [accuracy_of(cells.pop(0), probe) or (float("nan"), 0.0) for _ in positions]
    axes.errorbar(positions, *zip(*scores, strict=True), capsize=3, markersize=4, **style)
    axes.grid(alpha=0.3)
