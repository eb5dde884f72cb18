"""Entropies of embedded views, in nats, taking every distribution for a Gaussian.

Views are a K×N×D array: K draws of the augmentation, each with a vector for the same N nodes.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonode.kernels.algebra import Floats

Views: TypeAlias = NDArray[np.float32]


class Covariances(NamedTuple):
    """`total` is over nodes and views. `within` is between the views of one node, averaged over nodes."""

    total: Floats
    within: Floats


def standardised(views: NDArray[Any]) -> Views:
    """Each column of each view with mean 0 and variance 1, or all 0 if it is constant."""
    result = np.empty(views.shape, np.float32)
    for view, target in zip(views, result, strict=True):
        # Shifting by one row first leaves a constant column at exactly 0.
        centred = np.subtract(view, view[0], dtype=np.float64)
        centred -= centred.mean(0)
        spread = np.sqrt(np.einsum("nd,nd->d", centred, centred) / len(view))
        np.divide(centred, np.where(spread > 0, spread, 1), out=target)
    return result


def covariances(views: Views, nodes: NDArray[Any] | slice = slice(None)) -> Covariances:
    """Those of some of the nodes, summed one view at a time so that no float64 copy of all is needed."""
    n_views, _, width = views.shape
    squares, sums = np.zeros((width, width)), np.zeros(views[0, nodes].shape)
    for view in views:
        values = view[nodes].astype(np.float64)
        squares += values.T @ values
        sums += values
    moment, node_means = squares / (n_views * len(sums)), sums / n_views
    mean = node_means.mean(0)
    within = (moment - node_means.T @ node_means / len(sums)) * n_views / (n_views - 1)
    return Covariances(moment - np.outer(mean, mean), within)


def between_classes(views: Views, labels: NDArray[np.int64]) -> Floats:
    """The covariance of the class means, over the nodes whose label is not negative."""
    nodes = np.flatnonzero(labels >= 0)
    _, classes, sizes = np.unique(labels[nodes], return_inverse=True, return_counts=True)
    averaging = sparse.csr_array((1 / sizes[classes], (classes, nodes)), shape=(len(sizes), len(labels)))
    means, shares = averaging @ views.mean(0, dtype=np.float64), sizes / len(nodes)
    means -= shares @ means
    covariance: Floats = (means.T * shares) @ means
    return covariance


def spectrum(covariance: Floats) -> Floats:
    return np.linalg.eigvalsh(covariance).clip(min=0).astype(np.float64)


def entropy(variances: Floats, noise_floor: float) -> float:
    """That of a Gaussian with this spectrum, plus noise that keeps it finite when a variance is 0."""
    return float(np.log(2 * np.pi * np.e * (variances + noise_floor)).sum() / 2)


def effective_rank(variances: Floats) -> float:
    """The exponential of the entropy of the singular values, as shares of their sum."""
    singular = np.sqrt(variances[variances > 0])
    if not len(singular):
        return 0.0
    shares = singular / singular.sum()
    return float(np.exp(-shares @ np.log(shares)))
