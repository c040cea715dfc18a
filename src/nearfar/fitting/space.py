"""The coordinates that a method works in, and the way back to the user's columns."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Booleans, Floats, Integers, Matrix, comparable
from nearfar.supervision import TooLittleSupervision


def canonical_order(X: Matrix) -> Integers:
    """Sort rows by their values, so that neither ties nor samples depend on their positions."""
    # Read as big-endian bytes, these keys sort as the numbers do, and far faster than lexsort.
    bits = np.ascontiguousarray(comparable(X) + 0.0).view(np.int64)
    keys = (bits ^ ((bits >> 63) | np.iinfo(np.int64).min)).astype(">i8")
    return np.argsort(keys.view(f"V{8 * bits.shape[1]}").ravel(), kind="stable")


class Columns(NamedTuple):
    """Each column's extremes, mean and standard deviation."""

    low: Floats
    high: Floats
    mean: Floats
    deviation: Floats

    @property
    def varying(self) -> Booleans:
        """By more than rounding."""
        return self.high - self.low > 8 * np.finfo(float).eps * np.maximum(-self.low, self.high)

    @classmethod
    def of(cls, X: Matrix) -> "Columns":
        if issparse(X):
            return cls._of_sparse(X)
        low, high, mean = X.min(axis=0), X.max(axis=0), X.mean(axis=0)
        ranges = np.where(high > low, high - low, 1)
        rows = X - mean
        rows /= ranges  # squares of huge values would overflow
        return cls(low, high, mean, ranges * np.sqrt(np.einsum("ij,ij->j", rows, rows) / len(X)))

    @classmethod
    def _of_sparse(cls, X: Matrix) -> "Columns":
        n, d = X.shape
        zeros = n - np.bincount(X.indices, minlength=d)
        low, high = np.where(zeros, 0, np.inf), np.where(zeros, 0, -np.inf)
        np.minimum.at(low, X.indices, X.data)
        np.maximum.at(high, X.indices, X.data)
        mean, ranges = np.bincount(X.indices, X.data, d) / n, np.where(high > low, high - low, 1)
        squares = np.bincount(X.indices, ((X.data - mean[X.indices]) / ranges[X.indices]) ** 2, d)
        return cls(low, high, mean, ranges * np.sqrt((squares + zeros * (mean / ranges) ** 2) / n))

    @classmethod
    def merged(cls, parts: list["Columns"], sizes: list[int]) -> "Columns":
        """Of all the rows, from the summaries of parts of them."""
        lows, highs, means, deviations = np.transpose(parts, (1, 0, 2))
        mean = np.average(means, 0, sizes)
        variance = np.average(deviations**2 + (means - mean) ** 2, 0, sizes)
        return cls(lows.min(axis=0), highs.max(axis=0), mean, np.sqrt(variance))


class WorkingSpace:
    """Centres and rescales rows, without the constant columns.

    With a `basis`, rows are then rotated into the subspace that they span, which changes no
    distance among them and leaves no direction that the data says nothing of.
    """

    basis: Any = None  # orthonormal columns, as an array or a LinearOperator

    def __init__(
        self,
        columns: Columns,
        scale: str | None,
        sparse: bool = False,
        sources: Integers | None = None,
    ) -> None:
        self.columns = low, high, mean, deviations = columns
        self.varying = columns.varying
        if not self.varying.any():
            raise TooLittleSupervision("Every column of X is constant, so all rows are identical.")
        self._mean = np.where(self.varying, mean, low)
        # A sparse column is centred only if it is full, and so far from 0 as to cost it digits.
        distant = (np.sign(low) * np.sign(high) > 0) & (np.abs(mean) > 100 * deviations)
        self._shift = self._mean * (distant & self.varying) if sparse else self._mean
        self.center = self._shift if scale else np.zeros_like(mean)
        deviations = deviations[self.varying]
        self.units = deviations if scale else np.ones_like(deviations)
        self.sources = None if sources is None else sources[self.varying]
        if scale == "columns":
            self.units = column_units(deviations, self.sources)
        elif scale == "ranges":
            ranges = (high - low)[self.varying]
            self.units = ranges * _root_mean_square(deviations / ranges)
        elif scale == "global":
            largest = deviations.max()
            self.units = np.full_like(deviations, largest * _root_mean_square(deviations / largest))
        self.mean_variance = _root_mean_square(deviations / self.units) ** 2

    def scaled(self, X: Matrix) -> Matrix:
        """The rows before any rotation. Sparse rows stay sparse."""
        if issparse(X):
            rows = X[:, np.flatnonzero(self.varying)]
            rows.data = (rows.data - self._shift[self.varying][rows.indices]) / self.units[
                rows.indices
            ]
            return rows
        rows = np.compress(self.varying, X, axis=1)
        rows -= self._mean[self.varying]
        rows /= self.units
        return rows

    def per_unit(self, rows: Floats) -> Floats:
        """Differences between the user's rows, as differences between scaled rows."""
        return rows[:, self.varying] / self.units

    def rotated(self, scaled: Floats) -> Floats:
        return scaled if self.basis is None else np.ascontiguousarray(scaled @ self.basis)

    @property
    def offset(self) -> Floats:
        """Where `transform` puts the mean row, which is the origin only if it centres."""
        return self.rotated(self.per_unit((self._mean - self.center)[None]))

    def components(self, factor: Floats) -> Floats:
        """A factor in the user's units, with each row's largest scaled entry positive."""
        scaled = factor if self.basis is None or not len(factor) else (self.basis @ factor.T).T
        components = np.zeros((len(factor), len(self.varying)))
        for row, entries in zip(components, scaled, strict=True):
            # Rounded, so that noise does not choose between entries of equal size.
            leading = np.argmax(np.abs(entries) >= 0.999 * np.abs(entries).max())
            row[self.varying] = np.sign(entries[leading]) * entries / self.units
        return components

    def factor(self, components: Floats) -> Floats:
        """A map of the user's columns, in these coordinates."""
        return self.rotated(components[:, self.varying] * self.units)


def column_units(deviations: Floats, sources: Integers | None) -> Floats:
    """Units that give each source's columns together the same variance, and a mean variance of 1.

    Columns of one source share their unit, so a rare category does not outweigh a common one.
    """
    if sources is None:
        return deviations
    totals = np.zeros(sources.max() + 1)
    np.hypot.at(totals, sources, deviations)
    return totals[sources] * np.sqrt(np.count_nonzero(totals) / (np.count_nonzero(deviations) or 1))


def _root_mean_square(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))
