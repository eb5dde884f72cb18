"""The line charts: what the fit learned, and the spectrum of the vectors."""

from __future__ import annotations

import numpy as np

from canonode.evaluation.collapse import sampled_spectrum
from canonode.methods.base import Embedder, VectorArray
from canonode.methods.graph_cca.estimator import GraphCCA
from canonode.report.charts import Curve, curve
from canonode.wording import counted

_SPECTRUM_ROWS = 5000
_LONGEST_SIDE = 1500
_LEAST_SHARE = 1e-6


def learning_curve(model: Embedder) -> Curve | None:
    """None for a method that has neither a loss nor canonical directions."""
    if isinstance(model, GraphCCA) and hasattr(model, "correlations_"):
        correlations = np.sort(model.correlations_)[::-1]
        reading = (
            "The method looks for the directions in which linked nodes resemble each other: above 0 they "
            f"do, and below 0 they are opposites. The best scores {correlations[0]:.2f}. These figures are "
            "damped against noise, so even the best stays below 1."
        )
        axes = ("Direction, from the most agreeing", "Regularised correlation between linked nodes")
        return curve("agreement", "Agreement across edges", reading, axes, correlations)
    losses = np.asarray(getattr(model, "loss_curve_", ()), np.float64)
    if not len(losses):
        return None
    step = "step" if getattr(model, "batch_size", None) else "epoch"
    reading = (
        f"Over {counted(len(losses), step)} the loss went from {losses[0]:,.4g} to {losses[-1]:,.4g}. It "
        "should fall and then level off, though a lower loss does not always give better vectors."
    )
    return curve("training", "Training", reading, (step.capitalize(), "Loss"), losses)


def spectrum_curve(vectors: VectorArray) -> Curve:
    width = vectors.shape[1]
    variances = sampled_spectrum(vectors, _SPECTRUM_ROWS if width <= _LONGEST_SIDE else _LONGEST_SIDE)
    if variances[0] > 0:
        shares = variances / variances.sum()
        needed = int(np.searchsorted(np.cumsum(shares), 0.9)) + 1
        reading = (
            f"It takes {needed:,} of the {counted(width, 'dimension')} to hold 90% of the variance. Strong "
            "first directions often mark large groups, and the tail holds finer differences. With all the "
            "variance in one, the vectors would have collapsed."
        )
    else:
        shares, reading = variances, "Every node has the same vector, so no direction holds any variance."
    axes = ("Principal direction, from the strongest", "Share of the variance, on a log scale cut at 0.0001%")
    return curve("spectrum", "The spectrum", reading, axes, shares.clip(_LEAST_SHARE), log=True)
