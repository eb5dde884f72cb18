"""k-means on the directions of rows, with the number of clusters chosen by the silhouette."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonode.answers.nearest import row_blocks, unit_rows

# BLAS has one thread count for the process. Two limits that overlap, as in KMeans, would not put it back.
BLAS_THREADS = threading.RLock()

_COUNTS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 20, 25, 30, 40, 50)
# The silhouette drifts up as clusters get small, so each must earn its place.
_PRICE_OF_A_CLUSTER = 0.001
_SEARCH_ROWS = 4000
_SEARCH_WIDTH = 64
_FIT_ROWS = 50_000
_ROWS_FOR_A_CLUSTER = 40
_STARTS = 4
_REFINING_STEPS = 20


def cluster_rows(matrix: NDArray[Any], n_clusters: int | None = None, seed: int = 0) -> NDArray[np.int64]:
    """Each row's cluster, numbered from 0 by falling size. Repeated rows can leave fewer than asked for.

    The centres are fitted on a sample, so only the last pass takes time in proportion to the rows.
    """
    n_sampled = max(_FIT_ROWS, _ROWS_FOR_A_CLUSTER * (n_clusters or 0))
    sample = unit_rows(matrix[np.random.default_rng(seed).permutation(len(matrix))[:n_sampled]])
    centres = _centres(sample, n_clusters, seed)
    offsets = np.square(centres).sum(1) / 2
    groups = np.empty(len(matrix), np.int64)
    for block in row_blocks(len(matrix), max(centres.shape)):
        groups[block] = (unit_rows(matrix[block]) @ centres.T - offsets).argmax(1)
    return by_falling_size(groups)


def by_falling_size(groups: NDArray[np.int64]) -> NDArray[np.int64]:
    _, firsts, groups, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    return np.argsort(np.lexsort((firsts, -sizes)))[groups]


def group_sums(rows: NDArray[Any], groups: NDArray[Any], n_groups: int) -> NDArray[Any]:
    ones = np.ones(len(groups), rows.dtype)
    members = sparse.csr_array((ones, (groups, np.arange(len(groups)))), shape=(n_groups, len(groups)))
    return np.asarray(members @ rows)


def _centres(sample: NDArray[np.float32], n_clusters: int | None, seed: int) -> NDArray[np.float32]:
    """Search on a few rows' strongest directions, then refine on the whole sample."""
    few = sample[: max(_SEARCH_ROWS, _ROWS_FOR_A_CLUSTER * (n_clusters or 0))]
    points = _principal_components(few, max(_SEARCH_WIDTH, n_clusters or 0), seed)
    n_clusters = count_apart(points, n_clusters or _best_count(points[:_SEARCH_ROWS], seed))
    present, groups = np.unique(
        k_means(points, n_clusters, seed, n_init=_STARTS).labels_, return_inverse=True
    )
    start = group_sums(few, groups, len(present)) / np.bincount(groups)[:, None]
    refined = k_means(sample, len(present), seed, init=start, n_init=1, max_iter=_REFINING_STEPS)
    return np.asarray(refined.cluster_centers_, np.float32)


def _principal_components(rows: NDArray[np.float32], width: int, seed: int) -> NDArray[np.float32]:
    from sklearn.utils.extmath import randomized_svd

    centred: NDArray[np.float32] = rows - rows.mean(0)
    if width >= min(rows.shape):
        return centred
    return np.asarray(centred @ randomized_svd(centred, width, n_iter=3, random_state=seed)[2].T)


def _best_count(points: NDArray[np.float32], seed: int) -> int:
    from sklearn.metrics import euclidean_distances

    distances = euclidean_distances(points)
    most = count_apart(points, min(max(int(len(points) ** 0.5), 2), len(points) - 1))
    scores = {
        count: _silhouette(distances, k_means(points, count, seed, n_init=2).labels_)
        - _PRICE_OF_A_CLUSTER * count
        for count in _COUNTS
        if count <= most
    }
    return max(scores, key=scores.__getitem__, default=1)


def _silhouette(distances: NDArray[np.float32], groups: NDArray[Any]) -> float:
    """As scikit-learn's, which would take longer than the clustering."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return -1.0
    totals, own = group_sums(distances, groups, len(sizes)), (groups, np.arange(len(groups)))
    inside = totals[own] / np.maximum(sizes[groups] - 1, 1)
    totals[own] = np.inf
    outside = (totals / sizes[:, None]).min(0)
    return float(np.mean((sizes[groups] > 1) * (outside - inside) / np.maximum(outside, inside).clip(1e-12)))


def k_means(points: NDArray[np.float32], count: int, seed: int, **options: Any) -> Any:
    """A fitted `KMeans`, which warns if the points fill fewer clusters than `count`: see `count_apart`."""
    # Imported late, so that the other answers start without it.
    from sklearn.cluster import KMeans

    with BLAS_THREADS:
        return KMeans(count, random_state=seed, **options).fit(points)


def count_apart(points: NDArray[np.float32], most: int) -> int:
    """How many points, up to `most`, differ by more than rounding. None may be much longer than 1."""
    least, apart = 1e-5 * np.square(points - points[0]).sum(1).max() + 1e-12, points[:1]
    for point in points:
        if len(apart) >= most:
            break
        if np.square(apart - point).sum(1).min() > least:
            apart = np.vstack([apart, point])
    return len(apart)
