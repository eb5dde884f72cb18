"""Sorting numeric columns into counts, an embedding and plain measurements, from their values alone."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from canonode.features.matrices import Raw, dense, take_columns
from canonode.features.scalers import centre_and_spread

# With fewer sparse columns than this, rows of length 1 would erase how large their values are.
_MANY_COUNTS = 8
_SMALL_COUNT = 20
_EMBEDDING_WIDTH = 16


class _Profile(NamedTuple):
    """For each column: how many cells are gaps, 0 and 1, and the range of those that are not gaps."""

    gaps: NDArray[Any]
    zeros: NDArray[Any]
    ones: NDArray[Any]
    low: NDArray[Any]
    high: NDArray[Any]


def group_numbers(raw: Raw) -> dict[str, NDArray[np.int64]]:
    """The column positions of each role. Each column has exactly one."""
    profile = _profile(raw)
    observed = raw.shape[0] - profile.gaps
    binary = profile.zeros + profile.ones == observed
    # A column of ones and blanks is a column of ticks.
    varies = np.where(binary, (profile.ones > 0) & (profile.ones < raw.shape[0]), profile.low < profile.high)
    counts = varies & binary
    amounts = varies & ~binary & (2 * profile.zeros > observed)
    if amounts.sum() >= _MANY_COUNTS:
        # The commonest words of a count matrix are not sparse, but they are like the others.
        like_counts = np.isin(profile.low, (0, 1)) & (profile.high / 10 <= profile.high[amounts].max())
        common = varies & ~binary & like_counts
        outnumbered = (counts | amounts).sum() > (common & ~amounts).sum()
        counts |= amounts | (common & outnumbered)
    elif (counts | amounts).sum() >= _MANY_COUNTS:
        counts |= amounts & (profile.low == 0) & (profile.high <= _SMALL_COUNT)
    rest = np.flatnonzero(varies & ~counts)
    alike = _like_scaled(raw, rest, profile)
    counted, constant = np.flatnonzero(counts), np.flatnonzero(~varies)
    return {"count": counted, "number": rest[~alike], "embedding": rest[alike], "constant": constant}


def _profile(raw: Raw) -> _Profile:
    if isinstance(raw, np.ndarray):
        gaps, zeros, ones = (np.count_nonzero(mask, axis=0) for mask in (np.isnan(raw), raw == 0, raw == 1))
        return _Profile(gaps, zeros, ones, np.fmin.reduce(raw, axis=0), np.fmax.reduce(raw, axis=0))
    n_rows, width = raw.shape
    stored = np.bincount(raw.indices, minlength=width)
    unusual = np.flatnonzero(raw.data != 1)
    values, columns = raw.data[unusual], raw.indices[unusual]
    ones = stored - np.bincount(columns, minlength=width)
    zeros = n_rows - stored + np.bincount(columns[values == 0], minlength=width)
    low = np.where(zeros > 0, 0, np.where(ones > 0, 1, np.nan)).astype(raw.dtype)
    high = np.where(ones > 0, 1, low)
    np.fmin.at(low, columns, values)
    np.fmax.at(high, columns, values)
    return _Profile(np.bincount(columns[np.isnan(values)], minlength=width), zeros, ones, low, high)


def _like_scaled(raw: Raw, positions: NDArray[np.int64], profile: _Profile) -> NDArray[np.bool_]:
    """Which of the columns form an embedding: many, nearly all of one spread, and without far outliers."""
    none = np.zeros(len(positions), dtype=bool)
    if len(positions) < _EMBEDDING_WIDTH:
        return none
    # Medians are slow, and a factor of 3 shows in a few thousand rows.
    sample = take_columns(raw[:: raw.shape[0] // 8192 + 1], positions)
    spreads = np.array([centre_and_spread(column)[1] for column in dense(sample).T])
    typical = np.sort(spreads)[len(spreads) // 2]
    distance = np.abs(np.log(spreads) - np.log(typical))
    half_range = profile.high[positions] / 2 - profile.low[positions] / 2
    light_tailed = half_range / 30 < spreads
    core = light_tailed & (distance < np.log(3))
    if core.sum() < max(_EMBEDDING_WIDTH, 0.8 * len(positions)):
        return none
    return np.asarray(light_tailed & (distance < np.log(10)))
