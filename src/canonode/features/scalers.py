"""Ways to scale a block of numbers. All but `Unscaled` give rows of about length 1.

A scaler's `kind` and fields are saved in model files, and its `apply` must give the same result for
ever. To change a formula there, add a new kind.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonode.errors import InputError
from canonode.features.matrices import Raw, csr_parts, dense, divide_rows, row_sums, stored_values
from canonode.graph.record import Matrix

_MANY_TERMS = 50


def term_weights(rows_with_term: NDArray[Any], n_rows: int) -> NDArray[np.float32]:
    """The smoothed inverse document frequency, for counts, tags and words alike."""
    return np.asarray(1 + np.log((1 + n_rows) / (1 + rows_with_term)), dtype=np.float32)


def centre_and_spread(column: NDArray[Any]) -> tuple[float, float]:
    """The median, and the median distance from it of the values that differ from it. Skips gaps."""
    # Quarters, so that no difference or mean of two finite numbers overflows.
    quarters = column[~np.isnan(column)].astype(np.float64) / 4
    centre = _median(quarters)
    distances = np.abs(quarters - centre)
    return 4 * centre, min(4 * _median(distances[distances > 0]), float(np.finfo(np.float64).max)) or 1.0


@dataclass(frozen=True)
class Counts:
    """log(1 + x) times a weight for each column, then rows of length 1. A gap counts as 0."""

    kind: ClassVar[str] = "log-idf"
    phrase: ClassVar[str] = "log-idf weighted"
    weights: NDArray[np.float32]

    @classmethod
    def fit(cls, raw: Raw) -> Counts:
        if _is_weighted_already(raw):
            return TermWeights(np.ones(raw.shape[1], np.float32))
        if isinstance(raw, np.ndarray):
            rows_with_term = np.count_nonzero(np.abs(raw) > 0, axis=0)
        else:
            present = np.abs(raw.data) > 0
            columns = raw.indices if present.all() else raw.indices[present]
            rows_with_term = np.bincount(columns, minlength=raw.shape[1])
        return cls(term_weights(rows_with_term, raw.shape[0]))

    def apply(self, raw: Raw) -> Matrix:
        counts, columns, starts = csr_parts(raw)
        values = np.copysign(self._compressed(np.abs(counts)), counts).astype(np.float32, copy=False)
        values[np.isnan(values)] = 0
        values *= self.weights.take(columns)
        matrix = sparse.csr_array((values, columns, starts), shape=raw.shape)
        lengths = np.sqrt(row_sums(matrix, np.square(values, dtype=np.float64)))
        divide_rows(matrix, lengths.astype(np.float32))
        return matrix

    def _compressed(self, sizes: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.log1p(sizes))


@dataclass(frozen=True)
class TermWeights(Counts):
    """The cube root, for values such as TF-IDF that favour rare terms already. Twice would be too much."""

    kind: ClassVar[str] = "cube-root"
    phrase: ClassVar[str] = "weighted already"

    def _compressed(self, sizes: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.cbrt(sizes, dtype=np.float64))


@dataclass(frozen=True)
class Robust:
    """gain × a / sqrt(1 + (a / limit)²), where a = asinh((x - centre) / spread / 2). A gap becomes 0."""

    kind: ClassVar[str] = "robust"
    phrase: ClassVar[str] = "robustly scaled"
    centres: NDArray[np.float64]
    spreads: NDArray[np.float64]
    gains: NDArray[np.float64]
    limit: float

    @classmethod
    def fit(cls, raw: Raw) -> Self:
        values = dense(raw)
        centres, spreads = np.array([centre_and_spread(column) for column in values.T]).T
        limit = 4.0
        sizes = np.sqrt(np.nanmean(_tamed(values, centres, spreads, limit) ** 2, axis=0))
        # The floor keeps the few rows that differ, in a nearly constant column, from being blown up.
        return cls(centres, spreads, 1 / (np.maximum(sizes, 0.2) * np.sqrt(len(sizes))), limit)

    def apply(self, raw: Raw) -> Matrix:
        tamed = _tamed(dense(raw), self.centres, self.spreads, self.limit)
        return np.nan_to_num((tamed * self.gains).astype(np.float32), copy=False)


@dataclass(frozen=True)
class Embedding:
    """(x - centre) / spread with one spread for all columns, which keeps distances. A gap becomes 0."""

    kind: ClassVar[str] = "embedding"
    phrase: ClassVar[str] = "scaled together"
    centres: NDArray[np.float64]
    spread: float
    limit: float

    @classmethod
    def fit(cls, raw: Raw) -> Self:
        values = dense(raw)
        present = ~np.isnan(values)
        # In units of the largest value, so that no square overflows.
        unit = float(np.nanmax(np.abs(values))) or 1.0
        scaled = np.divide(values, unit, where=present, out=np.zeros(values.shape), dtype=np.float64)
        counts = np.maximum(present.sum(axis=0), 1)
        means = scaled.sum(axis=0) / counts
        np.subtract(scaled, means, where=present, out=scaled)
        spread = float(np.sqrt((np.einsum("ij,ij->j", scaled, scaled) / counts).sum())) * unit
        return cls(means * unit, min(spread, float(np.finfo(np.float64).max)) or 1.0, 1e4)

    def apply(self, raw: Raw) -> Matrix:
        with np.errstate(over="ignore"):
            scaled = dense(raw) - self.centres
            scaled /= self.spread
        np.clip(scaled, -self.limit, self.limit, out=scaled)
        narrow = scaled.astype(np.float32)
        narrow[np.isnan(narrow)] = 0
        return narrow


@dataclass(frozen=True)
class Unscaled:
    """The numbers as they are. A gap gets its column's fill: the median, or 0 in a column of 0 and 1."""

    kind: ClassVar[str] = "unscaled"
    phrase: ClassVar[str] = "unscaled"
    fills: NDArray[np.float64] | None

    @classmethod
    def fit(cls, raw: Raw) -> Self:
        if raw.dtype == np.float32:  # a graph's own matrix, which has no gaps
            return cls(None)
        observed = (column[~np.isnan(column)] for column in dense(raw).T)
        return cls(
            np.array([0 if np.isin(seen, (0, 1)).all() else 4 * _median(seen / 4) for seen in observed])
        )

    def apply(self, raw: Raw) -> Matrix:
        filled = raw.copy()
        values = stored_values(filled)
        if self.fills is not None:
            fills = self.fills if isinstance(filled, np.ndarray) else self.fills[filled.indices]
            np.copyto(values, fills, where=np.isnan(values))
            largest = np.abs(values).max(initial=0)
            if largest > np.finfo(np.float32).max:
                raise InputError(
                    f"A node column holds {largest:.3g}, past the limit of {np.finfo(np.float32).max:.3g} "
                    'for unscaled features. Divide the column by a common factor, or use the scaling "auto".'
                )
        return filled.astype(np.float32, copy=False)


Scaler: TypeAlias = Counts | TermWeights | Robust | Embedding | Unscaled


def _is_weighted_already(raw: Raw) -> bool:
    """Whether these are fractions, in many columns, that grow with their column's idf."""
    values = stored_values(raw)
    if raw.shape[1] < _MANY_TERMS or not (np.abs(values - np.rint(values)) > 0).any():
        return False
    terms = sparse.csr_array(raw)
    present = terms.data > 0
    columns, sizes = terms.indices[present], np.log(terms.data[present])
    rarities = np.log(term_weights(np.bincount(columns), raw.shape[0]))[columns]
    rarities -= rarities.mean()
    # The slope of one logarithm on the other is 0 for counts, and 1 for TF-IDF.
    return bool(rarities @ (sizes - sizes.mean()) > 0.5 * rarities @ rarities > 0)


def _median(values: NDArray[np.float64]) -> float:
    ordered = np.sort(values)  # NumPy's vectorised sort is quicker than its median
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2 if len(ordered) else 0.0


def _tamed(
    values: NDArray[Any], centres: NDArray[np.float64], spreads: NDArray[np.float64], limit: float
) -> NDArray[np.float64]:
    with np.errstate(over="ignore"):
        tamed = values / 2 - centres / 2
        tamed /= spreads
    np.arcsinh(np.clip(tamed, -1e300, 1e300, out=tamed), out=tamed)
    damping = tamed / limit
    damping *= damping
    damping += 1
    tamed /= np.sqrt(damping, out=damping)
    return np.asarray(tamed)
