"""A ridge classifier whose confidence is calibrated by leaving each known label out in turn."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from canonode.answers.grouping import group_sums
from canonode.answers.nearest import row_blocks, unit_rows

_PENALTIES = np.array([0.01, 0.03, 0.1, 0.3, 1.0, 3.0])
_USUAL_PENALTY = 0.5
# With fewer labels than this for each class, leaving one out is too noisy to choose a penalty by.
_LABELS_TO_TUNE = 10
_SAMPLE_ROWS = 4000
_SHARPNESSES = np.geomspace(0.02, 20, 80)
_USUAL_SHARPNESS = 1.1
_SHARPNESS_GROWTH = 0.17
_SHARPNESS_SPREAD = 0.3


class Prediction(NamedTuple):
    """A class and its probability for each asked row. The rest is about labels that were left out."""

    classes: NDArray[np.int64]
    confidences: NDArray[np.float32]
    n_left_out: int
    n_right: int


class _Ridge(NamedTuple):
    """Scores are `features @ weights + offsets`."""

    weights: NDArray[np.float64]
    offsets: NDArray[np.float64]
    left_out_scores: NDArray[np.float64]


def classify(matrix: NDArray[np.float32], labels: NDArray[np.int64], asked: NDArray[np.int64]) -> Prediction:
    """Learn from the rows whose label is not -1. Every class from 0 to the highest must have one."""
    rng, known = np.random.default_rng(0), np.flatnonzero(labels >= 0)
    sizes = np.bincount(labels[known])
    typical = rng.permutation(np.union1d(asked, known))[:_SAMPLE_ROWS]
    # The only label of a class cannot be predicted from the others.
    left_out = rng.permutation(known[sizes[labels[known]] > 1])[:_SAMPLE_ROWS]
    centre = unit_rows(matrix[typical]).mean(0)

    def features(rows: NDArray[np.int64]) -> NDArray[np.float32]:
        """Directions from the typical direction, made a block at a time."""
        return unit_rows(unit_rows(matrix[rows]) - centre)

    weights, offsets, held_scores = _fit(features, labels, left_out, matrix.shape[1])
    spread = max(float(np.sqrt((features(typical) @ weights + offsets).var(axis=1).mean())), 1e-6)
    scale = _sharpness(held_scores / spread, labels[left_out], len(known) / len(sizes)) / spread
    classes, confidences = np.empty(len(asked), np.int64), np.empty(len(asked), np.float32)
    for block in row_blocks(len(asked), max(weights.shape)):
        scores = features(asked[block]) @ weights.astype(np.float32) + offsets
        classes[block], confidences[block] = scores.argmax(1), np.exp(log_softmax(scale * scores, 1).max(1))
    n_right = np.count_nonzero(held_scores.argmax(1) == labels[left_out])
    return Prediction(classes, confidences, len(left_out), int(n_right))


def _fit(
    features: Callable[..., NDArray[np.float32]],
    labels: NDArray[np.int64],
    left_out: NDArray[np.int64],
    width: int,
) -> _Ridge:
    known = np.flatnonzero(labels >= 0)
    sizes = np.bincount(labels[known])
    shares, moments, sums = sizes / len(known), np.zeros((width, width)), np.zeros((len(sizes), width))
    for block in row_blocks(len(known), width):
        rows = features(known[block]).astype(np.float64)
        moments += rows.T @ rows
        sums += group_sums(rows, labels[known[block]], len(sizes))
    mean = sums.sum(0) / len(known)
    variances, basis = np.linalg.eigh(moments - len(known) * np.outer(mean, mean))
    products = basis.T @ (sums.T - np.outer(mean, sizes))
    held, targets = (features(left_out) - mean) @ basis, labels[left_out, None] == np.arange(len(sizes))

    def with_penalty(penalty: float) -> _Ridge:
        shrunk = products / (variances + penalty)[:, None]
        # A row's leverage gives its scores without it, at no further fit.
        leverages = (np.square(held) @ (1 / (variances + penalty)))[:, None] + 1 / len(known)
        held_scores = (held @ shrunk + shares - leverages * targets) / (1 - leverages)
        return _Ridge(basis @ shrunk, shares - mean @ basis @ shrunk, held_scores)

    if len(known) < _LABELS_TO_TUNE * len(sizes):
        return with_penalty(_USUAL_PENALTY)
    return min(map(with_penalty, _PENALTIES), key=lambda fit: np.square(fit.left_out_scores - targets).sum())


def _sharpness(scores: NDArray[np.float64], labels: NDArray[np.int64], labels_each: float) -> float:
    """The factor for scores of spread 1: as is usual for so many labels, unless those left out disagree."""
    usual = _USUAL_SHARPNESS * min(labels_each, 20) ** _SHARPNESS_GROWTH
    # Student's t, whose heavy tails give way where the vectors say nothing of the labels.
    surprise = 2 * np.log1p(np.square(np.log(_SHARPNESSES / usual) / _SHARPNESS_SPREAD) / 3)
    truths = np.arange(len(labels)), labels
    surprise -= [log_softmax(factor * scores, 1)[truths].sum() for factor in _SHARPNESSES]
    return float(_SHARPNESSES[surprise.argmin()])
