"""The exact nearest rows by cosine, found in tiles of bounded size."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

_QUERIES_AT_ONCE = 512
_SCORES_AT_ONCE = 1 << 21
_VALUES_AT_ONCE = 1 << 20
_ROUNDING = 1e-5
# A few more rows than asked for are shortlisted, and all are scored again.
SPARE = 6


class NearestRows(NamedTuple):
    """A row for each query, nearest first. Where there are too few, the rest is -1 and -inf."""

    rows: NDArray[np.int64]
    cosines: NDArray[np.float32]

    @classmethod
    def none(cls, n_queries: int, k: int) -> NearestRows:
        return cls(np.full((n_queries, k), -1, np.int64), np.full((n_queries, k), -np.inf, np.float32))


def nearest_rows(matrix: NDArray[Any], k: int, queries: ArrayLike | None = None) -> NearestRows:
    """The k nearest other rows, or all others if they are fewer, to each row number in `queries` or to all.

    Equal cosines come in the order of the rows. A row of zeros has the cosine 0 with every row.
    """
    rows = np.arange(len(matrix))
    asked = rows if queries is None else rows[np.asarray(queries, np.int64)]
    return exact_search(unit_rows(matrix), min(k, len(rows) - 1), asked, rows)


def row_blocks(n_rows: int, width: int) -> Iterator[slice]:
    step = max(_VALUES_AT_ONCE // max(width, 1), 1)
    return (slice(at, at + step) for at in range(0, n_rows, step))


def unit_rows(matrix: NDArray[Any]) -> NDArray[np.float32]:
    """A copy whose rows have length 1, or are zero."""
    units = np.empty(matrix.shape, np.float32)
    for block in row_blocks(*matrix.shape):
        # Squares of float32 numbers can overflow or vanish.
        wide = matrix[block].astype(np.float64)
        lengths = np.sqrt(np.einsum("ij,ij->i", wide, wide))
        wide /= np.where(lengths > 0, lengths, 1)[:, None]
        units[block] = wide
    return units


def exact_search(
    units: NDArray[np.float32],
    k: int,
    queries: NDArray[np.int64],
    candidates: NDArray[np.int64],
    banned: sparse.csr_array | None = None,
) -> NearestRows:
    """Search the ascending row numbers `candidates`, except the query and those in its row of `banned`."""
    found = NearestRows.none(len(queries), k)
    if not (k and len(candidates)):
        return found
    pool = units if len(candidates) == len(units) else units[candidates]
    places = np.full(len(units), -1)
    places[candidates] = np.arange(len(candidates))
    pending, step = np.arange(len(queries)), max(min(_QUERIES_AT_ONCE, _SCORES_AT_ONCE // (k + SPARE)), 1)
    # The rounding of a float32 product depends on a row's place in it. Queries whose last place that
    # could decide, as among copies of one row, are searched again in float64.
    for precision in (np.float32, np.float64):
        is_unsure = np.zeros(len(queries), bool)
        for block in (pending[at : at + step] for at in range(0, len(pending), step)):
            owners, others = ruled_out(queries[block], banned)
            best = _best_places(
                units[queries[block]].astype(precision), pool, k + SPARE, owners, places[others]
            )
            shortlist = np.where(best.rows < 0, -1, candidates[best.rows])
            found.rows[block], found.cosines[block] = ranked(units, k, queries[block], shortlist)
            is_unsure[block] = best.cosines[:, -1] > best.cosines[:, k - 1] - _ROUNDING
        pending = np.flatnonzero(is_unsure)
    return found


def ruled_out(
    queries: NDArray[np.int64], banned: sparse.csr_array | None
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Pairs of a position in `queries` and a row that must not be among its results."""
    owners = np.arange(len(queries))
    if banned is None:
        return owners, queries
    pairs = banned[queries].tocoo()
    return np.concatenate([owners, pairs.row]), np.concatenate([queries, pairs.col])


def ranked(
    units: NDArray[np.float32], k: int, queries: NDArray[np.int64], shortlist: NDArray[np.int64]
) -> NearestRows:
    """The best k of each query's shortlist, in which -1 is a gap. A pair always gets the same cosine."""
    cosines = np.empty(shortlist.shape, np.float32)
    for block in row_blocks(len(queries), shortlist.shape[1] * units.shape[1]):
        pairs = units[shortlist[block]], units[queries[block]]
        cosines[block] = _rounded(np.einsum("qkd,qd->qk", *pairs, dtype=np.float64))
    cosines = np.where(shortlist < 0, np.float32(-np.inf), cosines)
    order = np.lexsort((shortlist, -cosines))[:, :k]
    return NearestRows(np.take_along_axis(shortlist, order, 1), np.take_along_axis(cosines, order, 1))


def _rounded(cosines: NDArray[Any]) -> NDArray[np.float32]:
    """To the steps of float32 near 1, in which float64's own noise is lost even near 0."""
    cosines *= 2**24
    rounded: NDArray[np.float32] = np.rint(cosines, out=cosines).astype(np.float32)
    rounded /= 2**24
    return rounded.clip(-1, 1, out=rounded)


def _best_places(
    asked: NDArray[Any],
    pool: NDArray[np.float32],
    k: int,
    banned_owners: NDArray[np.int64],
    banned_places: NDArray[np.int64],
) -> NearestRows:
    by_place = np.argsort(banned_places)
    banned_owners, banned_places = banned_owners[by_place], banned_places[by_place]
    best, step = NearestRows.none(len(asked), k), max(_SCORES_AT_ONCE // max(asked.shape), 1)
    for start in range(0, len(pool), step):
        scores = asked @ pool[start : start + step].T
        scores = scores if scores.dtype == np.float32 else _rounded(scores)
        inside = slice(*np.searchsorted(banned_places, [start, start + step]))
        scores[banned_owners[inside], banned_places[inside] - start] = -np.inf
        best = _merged(best, scores, start)
    return best


def _merged(best: NearestRows, scores: NDArray[np.float32], start: int) -> NearestRows:
    """Take in a tile of later rows. After the first tiles, few scores beat the worst that is kept."""
    n_queries, k = best.rows.shape
    enters = scores > best.cosines[:, -1:]
    counts = np.bitwise_count(np.packbits(enters, axis=1)).sum(1)
    if len(crowded := np.flatnonzero(counts > 2 * k)):
        enters[crowded] = _is_among_best(scores[crowded], k)
    owners, places = np.divmod(np.flatnonzero(enters), scores.shape[1])
    slots = np.arange(len(owners)) - np.searchsorted(owners, owners)
    new = NearestRows.none(n_queries, int(slots.max(initial=-1)) + 1)
    new.rows[owners, slots], new.cosines[owners, slots] = start + places, scores[owners, places]
    rows, cosines = np.hstack([best.rows, new.rows]), np.hstack([best.cosines, new.cosines])
    order = np.argsort(-cosines, axis=1, kind="stable")[:, :k]
    return NearestRows(np.take_along_axis(rows, order, 1), np.take_along_axis(cosines, order, 1))


def _is_among_best(scores: NDArray[np.float32], k: int) -> NDArray[np.bool_]:
    least = np.partition(scores, -k, axis=1)[:, -k, None]
    chosen: NDArray[np.bool_] = scores >= least
    tied = np.flatnonzero(np.bitwise_count(np.packbits(chosen, axis=1)).sum(1) > 2 * k)
    is_level = scores[tied] == least[tied]
    chosen[tied] &= ~is_level | (is_level.cumsum(1, dtype=np.int32) <= k)
    return chosen
