"""Places on the map: t-SNE of some landmarks, and every other node beside its nearest ones."""

from __future__ import annotations

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.manifold import TSNE
from sklearn.utils.extmath import randomized_svd

from canonode.answers.nearest import row_blocks, unit_rows
from canonode.kernels.dense import matmul
from canonode.methods.base import VectorArray

_LANDMARKS = 4000
_PERPLEXITY = 20
_STEPS = 420
_FEWEST_FOR_TSNE = 12
_ANCHORS = 8


def lay_out(vectors: VectorArray) -> NDArray[np.float32]:
    """Two coordinates for each row, within -1 and 1. Rows with a high cosine lie together."""
    rng, units = np.random.default_rng(0), unit_rows(vectors)
    order = rng.permutation(len(units))
    landmarks, others = np.sort(order[:_LANDMARKS]), order[_LANDMARKS:]
    places = np.empty((len(units), 2), np.float32)
    places[landmarks] = _landmark_places(units[landmarks], rng)
    if len(others):
        anchors, cosines = _nearest(units[others], units[landmarks], _ANCHORS)
        places[others] = _beside(places[landmarks[anchors]], cosines, rng)
    places -= (places.min(0) + places.max(0)) / 2
    places /= np.abs(places).max(0).clip(np.abs(places).max() / 2)
    return places


def _landmark_places(units: VectorArray, rng: np.random.Generator) -> NDArray[np.float32]:
    n_rows = len(units)
    centred = units - units.mean(0)
    left, strengths, _ = randomized_svd(centred, min(2, *centred.shape), random_state=0)
    start = np.zeros((n_rows, 2), np.float32)
    start[:, : len(strengths)] = left * strengths / max(strengths[0], 1e-6) * np.sqrt(n_rows)
    # Equal vectors would otherwise never part.
    start += rng.normal(0, 0.03, start.shape)
    if n_rows < _FEWEST_FOR_TSNE:
        return start
    perplexity = min(_PERPLEXITY, (n_rows - 3) // 3)
    # scikit-learn wants each row itself among them.
    k = 3 * perplexity + 2
    nearest, cosines = _nearest(units, units, k)
    lengths = np.sqrt(2 - 2 * cosines) + 1e-6
    distances = sparse.csr_matrix(
        (lengths.ravel(), nearest.ravel(), k * np.arange(n_rows + 1)), (n_rows,) * 2
    )
    tsne = TSNE(
        perplexity=perplexity,
        metric="precomputed",
        init=1e-4 * start,
        max_iter=_STEPS,
        angle=0.9,
        random_state=0,
    )
    return np.asarray(tsne.fit_transform(distances), np.float32)


def _nearest(queries: VectorArray, pool: VectorArray, k: int) -> tuple[NDArray[np.int64], VectorArray]:
    """Rows of `pool` and their cosines. Ties do not matter here, so it is faster than `exact_search`."""
    columns = torch.from_numpy(pool).T
    found = [
        matmul(torch.from_numpy(queries[block]), columns).topk(k)
        for block in row_blocks(len(queries), len(pool))
    ]
    cosines, rows = (torch.cat(parts).numpy() for parts in zip(*found, strict=True))
    return rows, cosines.clip(-1, 1)


def _beside(
    anchors: NDArray[np.float32], cosines: NDArray[np.float32], rng: np.random.Generator
) -> VectorArray:
    """A weighted mean of the anchors near the likeliest one. A plain mean would fall between groups."""
    weights = 1 / (1.01 - cosines) ** 2
    gaps = np.linalg.norm(anchors[:, :, None] - anchors[:, None], axis=3)
    # One unit of t-SNE is about the distance between neighbours.
    pulls = weights[:, None] / (1 + gaps**2)
    shares = pulls[np.arange(len(anchors)), pulls.sum(2).argmax(1)]
    means = np.einsum("na,nad->nd", shares / shares.sum(1, keepdims=True), anchors)
    return np.asarray(means + rng.normal(0, 0.35, means.shape), np.float32)
