"""One split's scores in each task, each beside what a guess that ignores the vectors would get."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.linear_model import RidgeCV

from canonode.answers.grouping import count_apart, k_means
from canonode.evaluation.probes import standard_classifier
from canonode.graph.record import Split

# For each metric, the score of the vectors and that of the guess.
TaskScores: TypeAlias = dict[str, tuple[float, float]]

MOST_CLUSTERED = 10_000
_RIDGE_PENALTIES = np.logspace(-4, 3, 15)


def classification(units: NDArray[Any], classes: NDArray[np.int64], split: Split) -> TaskScores:
    """The standard probe, beside always naming the class that is commonest in training."""
    train, validation, test = ((units[rows], classes[rows]) for rows in split)
    best = standard_classifier(train, validation)
    truth = test[1]
    guesses = best.predict(test[0]), np.full_like(truth, np.bincount(train[1]).argmax())
    results = {
        "accuracy": _both(metrics.accuracy_score, truth, guesses),
        "macro_f1": _both(metrics.f1_score, truth, guesses, average="macro", zero_division=0),
    }
    if len(best.classes_) == 2:
        results["roc_auc"] = float(metrics.roc_auc_score(truth, best.decision_function(test[0]))), 0.5
    return results


def regression(centred: NDArray[Any], values: NDArray[np.float64], split: Split) -> TaskScores:
    """Ridge regression with its penalty chosen by leaving one out, beside always naming the mean."""
    train = np.concatenate(split[:2])
    # One common unit keeps the vectors' lengths, which may carry the amount.
    unit = np.sqrt(np.square(centred[train], dtype=np.float64).sum(1).mean()) or np.float64(1)
    ridge = RidgeCV(_RIDGE_PENALTIES).fit(centred[train] / unit, values[train])
    truth = values[split.test]
    # One far-out vector would otherwise decide the squared error.
    predicted = ridge.predict(centred[split.test] / unit).clip(values[train].min(), values[train].max())
    guesses = predicted, np.full_like(truth, values[train].mean())
    return {
        "r2": _both(metrics.r2_score, truth, guesses),
        "mae": _both(metrics.mean_absolute_error, truth, guesses),
    }


def clustering(units: NDArray[Any], classes: NDArray[np.int64], seed: int) -> TaskScores:
    """k-means with a cluster for each class, beside the same clusters with their members shuffled."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(units))[:MOST_CLUSTERED]
    points = units[rows]
    found = k_means(points, count_apart(points, int(classes.max()) + 1), seed % 2**32, n_init=3).labels_
    guesses = found, rng.permutation(found)
    return {
        "nmi": _both(metrics.normalized_mutual_info_score, classes[rows], guesses),
        "ari": _both(metrics.adjusted_rand_score, classes[rows], guesses),
    }


def _both(metric: Any, truth: NDArray[Any], guesses: tuple[Any, Any], **settings: Any) -> tuple[float, float]:
    ours, trivial = (float(metric(truth, guess, **settings)) for guess in guesses)
    return ours, trivial
