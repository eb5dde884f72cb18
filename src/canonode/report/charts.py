"""The numbers behind the page's line charts and bar charts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

OURS, FEATURES_ALONE = "These vectors", "Features alone"

_MOST_POINTS = 600


class Tick(NamedTuple):
    at: float
    text: str


class Curve(NamedTuple):
    """Positions are percentages of the plot, from its top left."""

    key: str
    title: str
    reading: str
    x_title: str
    y_title: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    points: list[tuple[float, float]]


class Bar(NamedTuple):
    name: str
    value: float
    text: str
    spread: str
    percent: float


class BarPanel(NamedTuple):
    """One score: that of the vectors first, then its baselines."""

    title: str
    scale: str
    bars: list[Bar]


def curve(
    key: str, title: str, reading: str, axes: tuple[str, str], values: NDArray[Any], *, log: bool = False
) -> Curve:
    """Finite values over 1, 2, 3, … On a `log` scale they are positive shares, shown as percentages."""
    heights = np.log10(values) if log else np.asarray(values, np.float64)
    if log:
        levels = np.arange(
            min(np.floor(heights.min()), np.ceil(heights.max()) - 1), np.ceil(heights.max()) + 1
        )
        texts = [f"{100 * 10**level:.10f}".rstrip("0").rstrip(".") + "%" for level in levels]
    else:
        levels = _round_numbers(heights.min(), heights.max())
        texts = [f"{level:,.6g}".replace("-", "−") for level in levels]

    def across(number: Any) -> float:
        return round(100 * float(number - 1) / (len(values) - 1), 2) if len(values) > 1 else 50

    def down(height: Any) -> float:
        return round(100 * float(levels[-1] - height) / float(levels[-1] - levels[0]), 2)

    counts = [1, *(int(n) for n in _round_numbers(0, max(len(values), 4)) if 1 < n <= len(values))]
    kept = np.unique(np.linspace(0, len(values) - 1, _MOST_POINTS).round().astype(int))
    return Curve(
        key,
        title,
        reading,
        *axes,
        [Tick(across(count), f"{count:,}") for count in counts],
        [Tick(down(level), text) for level, text in zip(levels, texts, strict=True)],
        [(across(at + 1), down(heights[at])) for at in kept],
    )


def bars(scores: Mapping[str, tuple[float, float | None]], *, percent: bool = False) -> list[Bar]:
    """Scores that reach 1 at best, each with its spread or None. A bar starts at 0."""
    return [
        Bar(
            name,
            value,
            f"{value:.1%}" if percent else f"{value:.3f}".replace("-", "−"),
            "" if not spread else f"{100 * spread:.1f}" if percent else f"{spread:.3f}",
            round(100 * max(value, 0), 1),
        )
        for name, (value, spread) in scores.items()
    ]


def _round_numbers(least: float, most: float) -> NDArray[np.float64]:
    """At most seven evenly spaced round numbers that enclose a range."""
    if most - least <= 1e-5 * abs(most):
        least, most = least - (abs(least) or 1) / 2, most + (abs(most) or 1) / 2
    rough = (most - least) / 5.5
    unit = 10 ** np.floor(np.log10(rough))
    step = next(size * unit for size in (1, 2, 5, 10) if size * unit >= rough)
    return np.asarray(step * np.arange(int(np.floor(least / step)), int(np.ceil(most / step)) + 1))
