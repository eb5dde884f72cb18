"""InfoNCE, MINE and InfoMax between two views, with a critic that needs no training.

Scores are a matrix with a row for each node. Its first column scores the node's two views against each
other, and the rest score its first view against other nodes' second views.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from canonode.evaluation.information import Covariances, Views, covariances
from canonode.kernels.algebra import Floats

MAX_HELD_OUT = 2048
_HIGHEST_CORRELATION = 1 - 1e-9
# Without an upper limit, a critic that makes no mistake on the tuning nodes would be sharpened for ever.
_LOG_SCALES = (math.log(1e-9), math.log(2))
_TUNING_NEGATIVES = 16
_CEILING_QUANTILES = (1, 0.5, 0.1)


class Bounds(NamedTuple):
    info_nce: float
    mine: float
    info_max: float
    batch_size: int


def contrastive_bounds(views: Views, batch_size: int, noise_floor: float, seed: int) -> Bounds:
    """Fit the critic on some nodes, tune it on others, and score the first two views on the rest."""
    order = np.random.default_rng(seed).permutation(views.shape[1])
    held_out = min(len(order) // 4, MAX_HELD_OUT)
    batch_size = min(batch_size, held_out)
    critic = GaussianCritic.of(covariances(views, order[2 * held_out :]), noise_floor)
    tuning, scored = (
        critic.scores(views[0, nodes], views[1, nodes], batch_size)
        for nodes in np.split(order[: 2 * held_out], 2)
    )
    return Bounds(
        info_nce(_best_scale(info_nce, tuning) * scored),
        mine(_best_scale_and_ceiling(tuning)(scored)),
        info_max(_best_scale_and_offset(tuning[:, : 1 + _TUNING_NEGATIVES].copy())(scored)),
        batch_size,
    )


class GaussianCritic(NamedTuple):
    """log p(a, b) / (p(a) p(b)) for Gaussian views, which is the best critic for all three objectives.

    Along `directions` the views have variance 1, and the two of one node have `correlations`.
    """

    directions: Floats
    correlations: Floats

    @classmethod
    def of(cls, fitted: Covariances, noise_floor: float) -> GaussianCritic:
        noise = noise_floor * np.eye(len(fitted.total))
        unshared, directions = linalg.eigh(fitted.within + noise, fitted.total + noise)
        return cls(directions, np.clip(1 - unshared, -_HIGHEST_CORRELATION, _HIGHEST_CORRELATION))

    def scores(self, first: Views, second: Views, batch_size: int) -> Floats:
        """Each node against itself and the `batch_size` − 1 nodes after it, going round at the end."""
        a, b, rho = first @ self.directions, second @ self.directions, self.correlations
        gain = rho / (1 - rho**2)
        of_first, of_second = (values**2 @ (gain * rho) / 2 for values in (a, b))
        nodes = np.arange(len(a))[:, None]
        partners = (nodes + np.arange(batch_size)) % len(a)
        products = ((a * gain) @ b.T)[nodes, partners]
        ratios: Floats = products - of_first[nodes] - of_second[partners] - np.log1p(-(rho**2)).sum() / 2
        return ratios


def info_nce(scores: Floats) -> float:
    """The log of the batch size, less the cross-entropy of picking each node's own second view."""
    return float((scores[:, 0] - _log_mean_exp(scores)).mean())


def mine(scores: Floats) -> float:
    """The Donsker-Varadhan bound.

    As in a shuffled batch, the true pairs are among the random ones. Without them, the estimate could
    pass the mutual information by any amount.
    """
    return float(scores[:, 0].mean() - _log_mean_exp(scores.ravel()))


def info_max(scores: Floats) -> float:
    """A bound on the Jensen-Shannon divergence of true from random pairs, which is at most log 2."""
    cross_entropy = np.logaddexp(0, -scores[:, 0]).mean() + np.logaddexp(0, scores[:, 1:]).mean()
    return float(math.log(2) - cross_entropy / 2)


def _log_mean_exp(scores: Floats) -> Floats:
    peak = scores.max(-1)
    result: Floats = peak + np.log(np.exp(scores - peak[..., None]).mean(-1))
    return result


def _best_scale(objective: Callable[[Floats], float], scores: Floats) -> float:
    found = optimize.minimize_scalar(
        lambda log_scale: -objective(math.exp(log_scale) * scores),
        bounds=_LOG_SCALES,
        options={"xatol": 0.05},
    )
    return math.exp(found.x)


def _best_scale_and_ceiling(scores: Floats) -> Callable[[Floats], Floats]:
    """A few very high scores, such as those of outliers, would be all that MINE's second term sees."""

    def capped_at(ceiling: float) -> Callable[[Floats], Floats]:
        scale = _best_scale(mine, np.minimum(scores, ceiling))
        return lambda others: scale * np.minimum(others, ceiling)

    candidates = map(capped_at, np.quantile(scores[:, 0], _CEILING_QUANTILES))
    return max(candidates, key=lambda adjust: mine(adjust(scores)))


def _best_scale_and_offset(scores: Floats) -> Callable[[Floats], Floats]:
    """InfoMax alone changes when a constant is added to the scores."""
    start = math.log(_best_scale(info_max, scores))
    found = optimize.minimize(
        lambda point: -info_max(math.exp(point[0]) * scores + point[1]),
        [start, 0],
        method="Nelder-Mead",
        bounds=[_LOG_SCALES, (None, None)],
        options={"initial_simplex": [[start, 0], [start - 1, 0], [start, 1]], "xatol": 0.05, "fatol": 1e-4},
    )
    return lambda others: math.exp(found.x[0]) * others + float(found.x[1])
