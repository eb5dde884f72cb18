"""The nearest rows by usearch's HNSW index, for searches too large to be exact."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonode.answers.nearest import SPARE, NearestRows, exact_search, ranked, row_blocks, ruled_out

_LINKS = 16
_BREADTH_TO_ADD = 96
_BREADTH_TO_SEARCH = 64
# One result from the index costs about as much as this many exact comparisons.
_COMPARISONS_FOR_A_RESULT = 500


def approximate_search(
    units: NDArray[np.float32],
    k: int,
    queries: NDArray[np.int64],
    candidates: NDArray[np.int64],
    banned: sparse.csr_array | None = None,
) -> NearestRows:
    """As `exact_search`, but may miss some. The cosines of those that it finds are exact.

    Each query asks for enough to outlast its own banned rows, so a hub costs the others nothing.
    """
    index, found = _index_of(units, candidates), NearestRows.none(len(queries), k)
    n_banned = np.zeros(len(queries)) if banned is None else np.diff(banned.indptr)[queries]
    # The index holds 8-bit numbers, so its order is rough.
    n_kept = 2 * (k + SPARE)
    counts = 2 ** np.ceil(np.log2(n_kept + n_banned)).astype(np.int64)
    affordable = max(len(candidates) // _COMPARISONS_FOR_A_RESULT, 2 * _BREADTH_TO_SEARCH)
    for count in np.unique(counts[counts <= affordable]).tolist():
        alike = np.flatnonzero(counts == count)
        for block in row_blocks(len(alike), max(count, units.shape[1])):
            places = alike[block]
            shortlist = _shortlist(index, units, queries[places], count, banned)[:, :n_kept]
            found.rows[places], found.cosines[places] = ranked(units, k, queries[places], shortlist)
    if len(short := np.flatnonzero(found.rows[:, -1] < 0)):
        found.rows[short], found.cosines[short] = exact_search(units, k, queries[short], candidates, banned)
    return found


def _index_of(units: NDArray[np.float32], candidates: NDArray[np.int64]) -> Any:
    from usearch.index import Index

    index = Index(
        ndim=units.shape[1],
        metric="cos",
        dtype="i8",
        connectivity=_LINKS,
        expansion_add=_BREADTH_TO_ADD,
        expansion_search=_BREADTH_TO_SEARCH,
    )
    # Sorted rows make a worse index, and calls that are short let Ctrl-C through.
    shuffled = np.random.default_rng(0).permutation(candidates)
    for block in row_blocks(len(shuffled), units.shape[1]):
        index.add(shuffled[block], units[shuffled[block]], threads=_threads())
    return index


def _shortlist(
    index: Any,
    units: NDArray[np.float32],
    queries: NDArray[np.int64],
    count: int,
    banned: sparse.csr_array | None,
) -> NDArray[np.int64]:
    """The allowed rows among each query's `count` nearest, and then -1."""
    matches = index.search(units[queries], count, threads=_threads())
    # A lone query's result comes flat and without padding.
    keys = np.atleast_2d(matches.keys).astype(np.int64)
    is_found = np.arange(keys.shape[1]) < np.reshape(getattr(matches, "counts", keys.size), (-1, 1))
    owners, others = ruled_out(queries, banned)
    is_out = np.isin(np.arange(len(queries))[:, None] * len(units) + keys, owners * len(units) + others)
    rows = np.full((len(queries), count), -1)
    rows[:, : keys.shape[1]] = np.where(is_found & ~is_out, keys, -1)
    return np.take_along_axis(rows, np.argsort(rows < 0, axis=1, kind="stable"), 1)


def _threads() -> int:
    """As many as NumPy and torch take. For usearch, 0 is all."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(setting), os.cpu_count() or 1) if setting.isdecimal() else 0
