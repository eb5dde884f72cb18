"""Classical canonical correlation analysis of two plain matrices, and the interface of its soft form."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from canonode.errors import CanonodeWarning, InputError
from canonode.kernels.algebra import Floats
from canonode.parameters import check_integer, check_number

# Variation within this many roundings of the values themselves is taken for rounding.
_ROUNDINGS = 2


class Scaling(NamedTuple):
    """Gives columns mean 0 and variance 1. A constant column has the factor 0."""

    mean: Floats
    factor: Floats

    @classmethod
    def of(cls, matrix: NDArray[Any]) -> Scaling:
        # Dividing by the peak first keeps the squares in range.
        peak = np.abs(matrix).max(0).astype(np.float64)
        peak[peak == 0] = 1
        relative = matrix / peak
        spread = (relative - relative[0]).std(0, ddof=1)
        varies = np.ptp(relative, axis=0) > _ROUNDINGS * np.finfo(matrix.dtype).eps
        return cls(relative.mean(0) * peak, 1 / np.where(varies, spread * peak, np.inf))

    def apply(self, matrix: NDArray[Any]) -> Floats:
        scaled: Floats = (matrix - self.mean) * self.factor
        return scaled


class PairedEstimator(BaseEstimator, ABC):  # type: ignore[misc]
    """Maps two matrices, whose rows describe the same samples, to pairs of correlated columns."""

    correlations_: Floats
    x_only: bool

    def fit(self, X: ArrayLike, Y: ArrayLike | None = None, *, y: ArrayLike | None = None) -> Self:
        """Learn from two matrices with a row for each sample, and return this estimator.

        Args:
            X: The first matrix. A flat array is one column.
            Y: The second matrix.
            y: scikit-learn's name for `Y`. Give one of the two.
        """
        x, y = _checked_pair(X, _second(Y, y))
        for name, matrix in (("X", x), ("Y", y)):
            if not Scaling.of(matrix).factor.any():
                raise InputError(f"Every column of {name} is constant. Give at least one that varies.")
        self._fit(x, y)
        self._widths = x.shape[1], y.shape[1]
        self.n_features_in_ = x.shape[1]
        self.correlations_ = _correlations(self._project(0, x), self._project(1, y))
        return self

    @overload
    def transform(self, X: ArrayLike, Y: None = None, *, y: None = None) -> Floats: ...

    @overload
    def transform(self, X: ArrayLike, Y: ArrayLike) -> tuple[Floats, Floats]: ...

    @overload
    def transform(self, X: ArrayLike, *, y: ArrayLike) -> tuple[Floats, Floats]: ...

    def transform(
        self, X: ArrayLike, Y: ArrayLike | None = None, *, y: ArrayLike | None = None
    ) -> Floats | tuple[Floats, Floats]:
        """The variates of X, or of both. On the fitted samples, each has mean 0 and variance 1.

        The arguments are those of `CCA.fit`.
        """
        if not hasattr(self, "correlations_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit(X, Y) first.")
        if Y is None and y is None:
            return self._variates(0, X)
        return self._variates(0, X), self._variates(1, _second(Y, y))

    def fit_transform(self, X: ArrayLike, Y: ArrayLike | None = None, *, y: ArrayLike | None = None) -> Any:
        """Fit, and return the variates of both matrices, or with `x_only` those of X.

        The arguments are those of `CCA.fit`.
        """
        second = _second(Y, y)
        return self.fit(X, second).transform(X, None if self.x_only else second)

    def score(self, X: ArrayLike, Y: ArrayLike | None = None, *, y: ArrayLike | None = None) -> float:
        """The mean correlation of the pairs of variates on these samples.

        The arguments are those of `CCA.fit`.
        """
        return float(_correlations(*self.transform(*_checked_pair(X, _second(Y, y)))).mean())

    def _variates(self, side: int, given: ArrayLike) -> Floats:
        matrix = _checked_matrix("XY"[side], given)
        if matrix.shape[1] != self._widths[side]:
            raise InputError(
                f"{'XY'[side]} has {matrix.shape[1]:,} columns, but the fit had {self._widths[side]:,}. "
                "Give the same columns in the same order."
            )
        return self._project(side, matrix)

    @abstractmethod
    def _fit(self, x: NDArray[Any], y: NDArray[Any]) -> None:
        """Set the fitted state, but only once nothing can fail."""

    @abstractmethod
    def _project(self, side: int, matrix: NDArray[Any]) -> Floats:
        """The variates of X for side 0, and of Y for side 1."""


@dataclass(kw_only=True, eq=False, repr=False)
class CCA(PairedEstimator):
    """Finds a and b that maximise the correlation of Xa and Yb, then further, uncorrelated pairs.

    The solution is in closed form. Constant columns, and those that others determine, add nothing.

    Args:
        n_components: The number of pairs. None takes all: the lower of the two matrices' ranks.
        ridge: Is added to the diagonal of each matrix's correlations. Use it when samples are few.
        x_only: Makes `fit_transform` return only the variates of X, as a Pipeline's next step needs.

    Attributes:
        correlations_: The correlation of each pair on the fitted samples. Without a ridge, they fall.
        x_weights_: The variates of X are `(X - x_mean_) @ x_weights_`.
        y_weights_: Those of Y are `(Y - y_mean_) @ y_weights_`.

    Examples:
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000, 3))
        >>> cca = cn.CCA(n_components=2).fit(x, x + noise)
        >>> cca.transform(x).shape, round(cca.score(x, x + noise), 1)
        ((1000, 2), 0.7)
        >>> u, v = cca.fit_transform(x, x + noise)
    """

    n_components: int | None = None
    ridge: float = 0.0
    x_only: bool = False

    def _fit(self, x: NDArray[Any], y: NDArray[Any]) -> None:
        ridge = check_number("ridge", self.ridge)
        first, second = _Whitened.of(x, ridge), _Whitened.of(y, ridge)
        ranks = first.values.shape[1], second.values.shape[1]
        count = min(ranks) if self.n_components is None else self.n_components
        if check_integer("n_components", count, 1, 2**31 - 1) > min(ranks):
            raise InputError(
                f"n_components is {count}, but the centred X and Y have ranks {ranks[0]:,} and "
                f"{ranks[1]:,}. Use at most {min(ranks):,}."
            )
        if not ridge and sum(ranks) >= len(x):
            warnings.warn(
                f"X and Y have ranks {ranks[0]:,} and {ranks[1]:,} but only {len(x):,} rows, so some "
                "correlations are 1 whatever the data. Set ridge above 0.",
                CanonodeWarning,
                stacklevel=3,
            )
        left, _, right = np.linalg.svd(first.values.T @ second.values, full_matrices=False)
        x_weights, y_weights = first.weights_for(left[:, :count]), second.weights_for(right[:count].T)
        # A pair's sign is arbitrary, so fix it in a way that the columns' units do not affect.
        signs = np.sign(x_weights[np.abs(x_weights).argmax(0), np.arange(count)])
        self.x_mean_, self.x_weights_ = first.scaling.mean, first.scaling.factor[:, None] * x_weights * signs
        self.y_mean_, self.y_weights_ = (
            second.scaling.mean,
            second.scaling.factor[:, None] * y_weights * signs,
        )

    def _project(self, side: int, matrix: NDArray[Any]) -> Floats:
        mean, weights = (self.y_mean_, self.y_weights_) if side else (self.x_mean_, self.x_weights_)
        variates: Floats = (matrix - mean) @ weights
        return variates


class _Whitened(NamedTuple):
    """`values` is the standardised matrix times `weights`. Without a ridge, its covariance is I."""

    scaling: Scaling
    weights: Floats
    values: Floats

    @classmethod
    def of(cls, matrix: NDArray[Any], ridge: float) -> _Whitened:
        scaling = Scaling.of(matrix)
        standard = scaling.apply(matrix)
        # Forming the covariance would square the condition number.
        _, spreads, axes = np.linalg.svd(standard / np.sqrt(len(matrix) - 1), full_matrices=False)
        # A column far from 0, or in float32, is rounded coarsely, and that must not pass for a direction.
        rounding = np.finfo(matrix.dtype).eps * np.hypot(1, scaling.mean * scaling.factor)
        of_solver = max(matrix.shape) * np.finfo(np.float64).eps * spreads[0]
        real = spreads > np.maximum(np.linalg.norm(axes * rounding, axis=1), of_solver)
        real[0] = True
        weights = axes[real].T / np.sqrt(spreads[real] ** 2 + ridge)
        return cls(scaling, weights, standard @ weights)

    def weights_for(self, directions: Floats) -> Floats:
        """Weights on the standardised columns that give these directions with variance 1."""
        weights: Floats = self.weights @ directions / (self.values @ directions).std(0, ddof=1)
        return weights


def _correlations(first: Floats, second: Floats) -> Floats:
    products = Scaling.of(first).apply(first) * Scaling.of(second).apply(second)
    correlations: Floats = np.clip(products.sum(0) / (len(first) - 1), -1, 1)
    return correlations


def _second(Y: ArrayLike | None, y: ArrayLike | None) -> ArrayLike:
    given = [matrix for matrix in (Y, y) if matrix is not None]
    if len(given) != 1:
        problem = "Both Y and y are given" if given else "Y is missing"
        raise InputError(f"{problem}. Give the second matrix once, as Y or as y.")
    return given[0]


def _checked_pair(X: ArrayLike, Y: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    x, y = _checked_matrix("X", X), _checked_matrix("Y", Y)
    if len(x) != len(y) or len(x) < 2:
        raise InputError(
            f"X has {len(x):,} rows and Y has {len(y):,}. Give both a row for each of at least 2 samples."
        )
    return x, y


def _checked_matrix(name: str, given: Any) -> NDArray[Any]:
    """Float32 stays as it is, since its type says how finely it was rounded."""
    try:
        matrix = np.asarray(given.toarray() if sparse.issparse(given) else given)
        if matrix.dtype != np.float32 and matrix.dtype.kind != "c":
            matrix = matrix.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} is not a matrix of numbers ({error}). Give numeric columns only."
        ) from error
    if matrix.ndim not in (1, 2) or not matrix.size or matrix.dtype.kind == "c":
        raise InputError(
            f"{name} has shape {matrix.shape} and type {matrix.dtype}. Give a matrix of real numbers, with a "
            "row for each sample."
        )
    matrix = matrix.reshape(len(matrix), -1)
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise InputError(
            f"{name} holds {matrix[row, column]} at row {row}, column {column}. Replace it with a finite "
            "number, such as the column's median."
        )
    return matrix
