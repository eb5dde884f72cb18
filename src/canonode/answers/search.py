"""A search for nearest rows over the sides of a graph, and the choice between exact and approximate."""

from __future__ import annotations

import warnings
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonode.answers.approximate import approximate_search
from canonode.answers.nearest import NearestRows, exact_search, unit_rows
from canonode.errors import CanonodeWarning, InputError, MissingExtraError
from canonode.wording import counted

# Building the index costs as much as tens of thousands of exact queries, however many the candidates.
_MOST_EXACT_ROWS = 100_000
# As measured on one core. Picking the best costs as much as some more dimensions would.
_PRODUCTS_A_SECOND = 5e10
_DIMENSIONS_FOR_PICKING = 32
_TOLERABLE_MINUTES = 15


class Scope(NamedTuple):
    """Ascending row numbers: queries among `queries` get their results from `candidates`."""

    queries: NDArray[np.int64]
    candidates: NDArray[np.int64]


def search(
    matrix: NDArray[np.float32],
    k: int,
    asked: NDArray[np.int64],
    scopes: list[Scope],
    exact: bool | None,
    banned: sparse.csr_array | None = None,
) -> tuple[NearestRows, bool]:
    """The neighbours of each asked row, and whether they are exact. Zero rows neither have nor are any."""
    if exact not in (None, True, False):
        raise InputError(f"exact is {exact!r}. Give True or False, or None to have it chosen by size.")
    has_direction = directed_rows(matrix, asked, stacklevel=4)
    jobs = [
        (
            np.flatnonzero(np.isin(asked, queries) & has_direction[asked]),
            candidates[has_direction[candidates]],
        )
        for queries, candidates in scopes
    ]
    sizes = [(len(places), len(candidates)) for places, candidates in jobs]
    is_exact = _is_exact(sizes, matrix.shape[1], exact)
    units, k = unit_rows(matrix), min(k, max(n_candidates for _, n_candidates in sizes))
    found, find = NearestRows.none(len(asked), k), exact_search if is_exact else approximate_search
    for places, candidates in jobs:
        if len(places) and len(candidates):
            found.rows[places], found.cosines[places] = find(units, k, asked[places], candidates, banned)
    return found, is_exact


def directed_rows(
    matrix: NDArray[np.float32], asked: NDArray[np.int64], stacklevel: int
) -> NDArray[np.bool_]:
    """Which rows are not zero. Warns of the asked ones that are."""
    has_direction = np.asarray(matrix.any(axis=1))
    if n_zero := np.count_nonzero(~has_direction[asked]):
        message = f"Left out {counted(int(n_zero), 'node')} whose vector is zero, and so is near to nothing."
        warnings.warn(message, CanonodeWarning, stacklevel=stacklevel)
    return has_direction


def _is_exact(sizes: list[tuple[int, int]], width: int, exact: bool | None) -> bool:
    if exact or (exact is None and max(map(min, sizes)) <= _MOST_EXACT_ROWS):
        return True
    has_index = find_spec("usearch") is not None
    if exact is not None:
        if not has_index:
            raise MissingExtraError("An approximate search", "usearch")
        return False
    task = f"Searching for {counted(sum(n_queries for n_queries, _ in sizes), 'node')}"
    n_pairs = sum(n_queries * n_candidates for n_queries, n_candidates in sizes)
    minutes = max(round(n_pairs * (width + _DIMENSIONS_FOR_PICKING) / _PRODUCTS_A_SECOND / 60), 1)
    duration, flag = f"about {counted(minutes, 'minute')} on one core", "--exact (exact=True in Python)"
    if has_index:
        message = f"{task} with an approximate index, which misses a few. {flag} would take {duration}."
    elif minutes <= _TOLERABLE_MINUTES:
        message = f"{task} exactly takes {duration}. For a quicker, approximate index: pip install usearch"
    else:
        raise MissingExtraError(f"{task} with {flag} takes {duration}. A quicker search", "usearch")
    warnings.warn(message, CanonodeWarning, stacklevel=4)
    return not has_index
