"""Checks of the vectors that a method gives."""

from __future__ import annotations

import warnings
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

from canonode.errors import CanonodeWarning, TrainingError

VectorArray: TypeAlias = NDArray[np.float32]

SAMPLE_ROWS = 512
_COLLAPSED_SHARE = 0.99


def finite_vectors(result: torch.Tensor) -> VectorArray:
    vectors: VectorArray = result.detach().float().contiguous().cpu().numpy()
    if not np.isfinite([vectors.min(), vectors.max()]).all():
        raise TrainingError(
            "Some vectors are not finite. Bring huge features into range with feature_scaling='auto', "
            "or lower learning_rate if the method trains."
        )
    return vectors


def collapse_symptom(vectors: VectorArray) -> str | None:
    """How the vectors have collapsed, or None. Every fit asks, so there is no decomposition."""
    if np.all(np.ptp(vectors, axis=0) <= 1e-5 * np.abs(vectors[0]).max()):
        return "every node got the same vector"
    if min(len(vectors) - 1, vectors.shape[1]) > 2 and _lies_on_a_line(vectors):
        return "they vary along only one direction"
    return None


def warn_if_collapsed(vectors: VectorArray) -> None:
    if (symptom := collapse_symptom(vectors)) is None:
        return
    warnings.warn(
        f"The vectors have collapsed: {symptom}. Check that the features or the edges differ between "
        "nodes, and that no column drowns the others. If the method trains, lower learning_rate, or "
        "keep CCA-SSG's decorrelation above 0.",
        CanonodeWarning,
        stacklevel=3,
    )


def _lies_on_a_line(vectors: VectorArray) -> bool:
    rows = np.linspace(0, len(vectors) - 1, min(len(vectors), SAMPLE_ROWS)).astype(int)
    sample = torch.from_numpy(vectors[rows]).double()
    sample -= sample.mean(0)
    products = sample @ sample.T
    # The Frobenius norm nears the trace only when one eigenvalue holds nearly all the variance.
    return bool(products.norm() > _COLLAPSED_SHARE * products.trace())
