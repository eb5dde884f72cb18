"""Ranks missing links by cosine and by the neighbours that their ends share."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonode.answers.nearest import ranked
from canonode.links.shortlists import best_first, blocks_of, largest, marks, owners_of, values_at

_SHARED_WEIGHT = 2.0
# Sharing a hub says little, and its neighbours' pairs would be most of the work.
_HUB_DEGREE = 500
_SHORTLIST_TIMES = 4


def by_shared_neighbours(
    units: NDArray[np.float32],
    edges: sparse.csr_array,
    taken: sparse.csr_array,
    asked: NDArray[np.int64],
    nearest: NDArray[np.int64],
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Rank each asked row's nearest together with those that share most neighbours with it, but none `taken`.

    Gives as many rows as `nearest` has, and their scores. The score is the cosine plus twice the root of the
    resource allocation index, which is the sum of 1 / degree over the shared neighbours.
    """
    has_direction, degrees, k = np.asarray(units.any(axis=1)), np.diff(edges.indptr), nearest.shape[1]
    shares = np.where(degrees <= _HUB_DEGREE, 1 / np.maximum(degrees, 1), 0).astype(np.float32)
    first_steps = sparse.csr_array((shares[edges.indices], edges.indices, edges.indptr), edges.shape)[asked]
    first_steps.eliminate_zeros()
    second_steps = edges.astype(bool).astype(np.float32)
    width = min(_SHORTLIST_TIMES * k, len(units))
    work = first_steps.astype(bool) @ degrees.astype(np.int64) + k + width
    rows, scores = np.full(nearest.shape, -1), np.zeros(nearest.shape, np.float32)
    places = np.flatnonzero(nearest[:, :1] >= 0)
    for block in (places[run] for run in blocks_of(work[places])):
        queries, shared = asked[block], first_steps[block] @ second_steps
        shared.data *= has_direction[shared.indices] & (shared.indices != queries[owners_of(shared)])
        shared = shared - shared * taken[queries].astype(bool)
        pool = marks(nearest[block], len(units)) + largest(shared, width).astype(bool)
        values = cosines_of(units, queries[owners_of(pool)], pool.indices)
        values += _SHARED_WEIGHT * np.sqrt(values_at(shared, pool))
        best = best_first(pool, values, k)
        rows[block], scores[block] = np.where(best < 0, -1, pool.indices[best]), values[best]
    return rows, scores


def cosines_of(
    units: NDArray[np.float32], sources: NDArray[np.int64], targets: NDArray[np.int64]
) -> NDArray[np.float32]:
    """The cosine of each pair of rows, to the last bit as `similar` gives it."""
    return ranked(units, 1, sources, targets[:, None]).cosines[:, 0]
