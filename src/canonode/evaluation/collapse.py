"""How many directions a set of vectors really uses."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from canonode.evaluation.information import effective_rank, spectrum

_SAMPLE_ROWS = 2048
_COLLAPSED_SHARE = 0.99


class Collapse(NamedTuple):
    """Collapsed vectors are all the same, or have 99% of their variance on one line despite more room."""

    effective_rank: float
    width: int
    is_collapsed: bool


def measure_collapse(vectors: NDArray[Any]) -> Collapse:
    n_nodes, width = vectors.shape
    rows = np.random.default_rng(0).choice(n_nodes, min(n_nodes, _SAMPLE_ROWS), replace=False)
    sample = vectors[rows].astype(np.float64)
    if np.ptp(sample, axis=0).max() <= 1e-5 * np.abs(sample).max():
        return Collapse(0.0, width, True)
    sample -= sample.mean(0)
    variances = spectrum(sample.T @ sample if width <= len(sample) else sample @ sample.T)
    is_line = min(n_nodes - 1, width) > 2 and variances.max() > _COLLAPSED_SHARE * variances.sum()
    return Collapse(effective_rank(variances), width, bool(is_line))
