"""Ranks missing links by cosine and by the neighbours that their ends share."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonode.answers.nearest import NearestRows, ranked, unit_rows

_SHARED_WEIGHT = 2.0
# Sharing a hub says little, and its neighbours' pairs would be most of the work.
_HUB_DEGREE = 500
_SHORTLIST_TIMES = 4
_PATHS_AT_ONCE = 1 << 21


class Suggestions(NamedTuple):
    neighbours: NearestRows
    scores: NDArray[np.float32]


def with_shared_neighbours(
    matrix: NDArray[np.float32], edges: sparse.csr_array, asked: NDArray[np.int64], nearest: NearestRows
) -> Suggestions:
    """Rank each asked row's nearest together with those that share most neighbours with it.

    The score is the cosine plus twice the root of the resource allocation index, which is the sum of
    1 / degree over the shared neighbours.
    """
    units, has_direction, k = unit_rows(matrix), np.asarray(matrix.any(axis=1)), nearest.rows.shape[1]
    degrees = np.diff(edges.indptr)
    shares = np.where(degrees <= _HUB_DEGREE, 1 / np.maximum(degrees, 1), 0).astype(np.float32)
    first_steps = sparse.csr_array((shares[edges.indices], edges.indices, edges.indptr), edges.shape)[asked]
    first_steps.eliminate_zeros()
    second_steps = edges.astype(bool).astype(np.float32)
    width = min(_SHORTLIST_TIMES * k, len(units))
    work = np.cumsum(first_steps.astype(bool) @ degrees.astype(np.int64) + k + width)
    found = Suggestions(NearestRows.none(len(asked), k), np.zeros((len(asked), k), np.float32))
    places = np.flatnonzero(nearest.rows[:, :1] >= 0)
    for block in np.split(places, np.flatnonzero(np.diff(work[places] // _PATHS_AT_ONCE)) + 1):
        if not len(block):
            continue
        shared = first_steps[block] @ second_steps
        closest = _sharing_most(
            shared - shared * second_steps[asked[block]], asked[block], has_direction, width
        )
        pool = np.sort(np.hstack([nearest.rows[block], closest]), axis=1)
        pool[:, 1:][pool[:, 1:] == pool[:, :-1]] = -1
        rows, cosines = ranked(units, pool.shape[1], asked[block], pool)
        allocations = shared[np.arange(len(block)).repeat(rows.shape[1]), rows.ravel()].reshape(rows.shape)
        scores = cosines + _SHARED_WEIGHT * np.sqrt(allocations)
        best = np.arange(len(block))[:, None], np.lexsort((rows, -scores))[:, :k]
        found.neighbours.rows[block], found.neighbours.cosines[block] = rows[best], cosines[best]
        found.scores[block] = scores[best]
    return found


def _sharing_most(
    shared: sparse.csr_array, queries: NDArray[np.int64], is_usable: NDArray[np.bool_], width: int
) -> NDArray[np.int64]:
    """The columns of each row's largest entries, but for the query itself, and then -1."""
    entries = shared.tocoo()
    kept = (entries.col != queries[entries.row]) & is_usable[entries.col]
    owners, others, values = entries.row[kept], entries.col[kept], entries.data[kept].astype(np.float64)
    others = others[np.argsort(owners + 1 / (2 + values), kind="stable")]
    slots = np.arange(len(owners)) - np.searchsorted(owners, np.arange(len(queries)))[owners]
    closest, fits = np.full((len(queries), width), -1), slots < width
    closest[owners[fits], slots[fits]] = others[fits]
    return closest
