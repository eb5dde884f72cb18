"""How many directions a set of vectors really uses."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from canonode.evaluation.information import effective_rank, spectrum
from canonode.methods.soundness import collapse_symptom

_SAMPLE_ROWS = 2048


class Collapse(NamedTuple):
    """A verdict's test of whether the vectors use the room that they have.

    Attributes:
        effective_rank: About how many directions they use.
        width: The number of their dimensions.
        is_collapsed: Whether they are all the same, or have 99% of their variance on one line despite more
            room.

    Examples:
        >>> verdict.collapse.width, verdict.collapse.is_collapsed
        (32, False)
    """

    effective_rank: float
    width: int
    is_collapsed: bool


def measure_collapse(vectors: NDArray[Any]) -> Collapse:
    rank = effective_rank(sampled_spectrum(vectors, _SAMPLE_ROWS))
    return Collapse(rank, vectors.shape[1], collapse_symptom(vectors) is not None)


def sampled_spectrum(vectors: NDArray[Any], most_rows: int) -> NDArray[np.float64]:
    """The sums of squares along a sample's principal directions, falling. Rounding noise counts as none."""
    n_nodes, width = vectors.shape
    rows = np.random.default_rng(0).choice(n_nodes, min(n_nodes, most_rows), replace=False)
    sample, count = vectors[rows].astype(np.float64), min(len(rows) - 1, width)
    if np.ptp(sample, axis=0).max() <= 1e-5 * np.abs(sample).max():
        return np.zeros(count)
    sample -= sample.mean(0)
    return spectrum(sample.T @ sample if width <= len(sample) else sample @ sample.T)[::-1][:count]
