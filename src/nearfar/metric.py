"""The result of every fit, and its file."""

import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, cast

import numpy as np
from scipy.sparse import issparse
from scipy.spatial.distance import cdist

from nearfar.base.arrays import (
    Booleans,
    Floats,
    Matrix,
    Rows,
    require_finite,
    row_batches,
)
from nearfar.base.lazy import is_lazy, map_rows, no_rows
from nearfar.base.resources import require_memory
from nearfar.encoding import table  # noqa: F401 (a stored metric may name any kind of column)
from nearfar.encoding.encoded import Encoded
from nearfar.encoding.encoding import Encoding
from nearfar.encoding.frames import Frame, as_numbers, as_records, column_names
from nearfar.encoding.unusual import UnusualCells
from nearfar.storage.archive import write_model
from nearfar.storage.pickling import Stored


@dataclass(frozen=True, eq=False, repr=False)
class Metric(Stored):
    """A learned distance: the Euclidean distance after a linear map.

    It is immutable, holds no training data, and is all that deployment needs.

    Parameters
    ----------
    components : array-like of shape (n_components, n_features)
        The linear map, in the data's own units.
    center : array-like of shape (n_features,), optional
        Subtracted before the map. It changes no distance unless `normalize` is set.
    squared_threshold : float, optional
        Pairs whose squared distance is below this are predicted to be the same.
    normalize : bool, default=False
        Whether `transform` rescales each row to unit length.
    feature_names : sequence of str, optional
        The columns that a frame must have, in order.
    encoding : optional
        Set by a fit on a table: how its columns become the columns of `components`. A frame's
        columns are then found by name, and read as in the fit.
    ranges : optional
        Set by a fit without an encoding: where each column's values lay. New values that are far
        outside get a warning.

    Examples
    --------
    >>> import nearfar as nf
    >>> metric = nf.Metric([[3.0, 0.0], [0.0, 4.0]])
    >>> metric.distance([[0, 0]], [[1, 1]])
    array([5.])
    """

    components: Floats
    _: KW_ONLY
    center: Floats = None  # type: ignore[assignment]
    squared_threshold: float | None = None
    normalize: bool = False
    feature_names: tuple[str, ...] | None = None
    encoding: Encoding | None = None
    ranges: Floats | None = None

    def __post_init__(self) -> None:
        components = _frozen(self.components, "components")
        if components.ndim != 2 or components.size == 0:
            raise ValueError(f"components must be a matrix; got shape {components.shape}.")
        width = components.shape[1]
        center = _frozen(np.zeros(width) if self.center is None else self.center, "center")
        if center.shape != (width,):
            raise ValueError(f"center must have shape ({width},); got {center.shape}.")
        checked: dict[str, Any] = {
            "components": components,
            "center": center,
            "normalize": bool(self.normalize),
        }
        if self.squared_threshold is not None:
            checked["squared_threshold"] = float(self.squared_threshold)
            if not checked["squared_threshold"] >= 0:
                raise ValueError(f"squared_threshold must be >= 0; got {self.squared_threshold}.")
        if self.feature_names is not None:
            checked["feature_names"] = tuple(map(str, self.feature_names))
            if len(checked["feature_names"]) != width:
                raise ValueError(f"feature_names must name {width} columns.")
        if self.encoding is not None and len(self.encoding.outputs) != width:
            raise ValueError(f"encoding must produce {width} columns.")
        if self.ranges is not None:
            checked["ranges"] = np.array(self.ranges, dtype=np.float64).reshape(width, 4)
            checked["ranges"].flags.writeable = False
        vars(self).update(checked)

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        self.__post_init__()  # unpickled arrays are writable

    def __repr__(self) -> str:
        n_components, n_features = self.components.shape
        return f"<Metric from {n_features} columns to {n_components}>"

    @property
    def matrix(self) -> Floats:
        """The Mahalanobis matrix, ``components.T @ components``."""
        width = self.components.shape[1]
        require_memory(8 * width**2, f"A {width:,} by {width:,} matrix", "Use components instead.")
        return self.components.T @ self.components

    def transform(self, X: Rows) -> Floats:
        """Map rows to the space where the learned distance is the Euclidean one.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_samples, n_features)
            A Dask array or frame gives a lazy one.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        if is_lazy(X):
            self.transform(no_rows(X))
            return map_rows(
                self, "transform", X, [f"component{n}" for n in range(len(self.components))]
            )
        return self._transform_all(X)[0]

    def distance(self, A: Rows, B: Rows, *, squared: bool = False) -> Floats:
        """The distance from each row of `A` to the same row of `B`.

        Parameters
        ----------
        A, B : array-like of shape (n_pairs, n_features)
        squared : bool, default=False

        Returns
        -------
        ndarray of shape (n_pairs,)
        """
        left, right = self._transform_all(A, B)
        if len(left) != len(right):
            raise ValueError(
                f"A has {len(left)} rows and B has {len(right)}, so they cannot be compared row "
                "by row. Metric.pairwise compares all against all."
            )
        squares = np.sum((left - right) ** 2, axis=1)
        return squares if squared else np.sqrt(squares)

    def pairwise(self, A: Rows, B: Rows = None, *, squared: bool = False) -> Floats:
        """The distance from every row of `A` to every row of `B`.

        Parameters
        ----------
        A : array-like of shape (n_a, n_features)
        B : array-like of shape (n_b, n_features), default is `A`
        squared : bool, default=False

        Returns
        -------
        ndarray of shape (n_a, n_b)
        """
        left, right = self._transform_all(A) * 2 if B is None else self._transform_all(A, B)
        require_memory(
            8 * len(left) * len(right),
            f"A table of {len(left):,} by {len(right):,} distances",
            "Pass fewer rows at a time, or give transform(X) to a nearest-neighbour search.",
        )
        return cdist(left, right, "sqeuclidean" if squared else "euclidean")

    def predict_pairs(self, A: Rows, B: Rows) -> Booleans:
        """Whether each row of `A` is the same as that row of `B`, by `squared_threshold`.

        Parameters
        ----------
        A, B : array-like of shape (n_pairs, n_features)

        Returns
        -------
        ndarray of bool of shape (n_pairs,)
        """
        if self.squared_threshold is None:
            raise ValueError(
                "This metric has no threshold. Call the learner's "
                "calibrate_threshold(A, B, similar) on validation pairs first."
            )
        return self.distance(A, B, squared=True) < self.squared_threshold

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an ``.npz`` file at exactly `path`. It replaces only a model, and only whole.

        Parameters
        ----------
        path : str or path
        """
        write_model(path, "Metric", **vars(self))

    @classmethod
    def _from_fields(cls, center: Floats, normalize: bool, **others: Any) -> "Metric":
        return cls(center=center, normalize=normalize, **others)

    def _transform_all(self, *tables: Rows) -> list[Floats]:
        """With one warning for whatever is unusual in any of them."""
        unusual = UnusualCells()
        mapped = [self._map(read_rows(self, X, unusual)) for X in tables]
        unusual.warn()
        return mapped

    def _map(self, rows: Encoded) -> Floats:
        if issparse(rows.values[0]):
            return map_numbers(self, rows.numbers())
        mapped = np.empty((len(rows), len(self.components)))
        for part in row_batches(rows):
            map_numbers(self, rows[part].numbers(), mapped[part])
        return mapped


def map_numbers(metric: Metric, X: Matrix, out: Floats | None = None) -> Floats:
    """For rows that are encoded and checked. `out` is for dense ones."""
    if issparse(X):
        mapped = X @ metric.components.T - metric.components @ metric.center
    else:
        mapped = np.matmul(X - metric.center, metric.components.T, out=out)
    if metric.normalize:
        lengths = np.linalg.norm(mapped, axis=1, keepdims=True)
        np.divide(mapped, lengths, out=mapped, where=lengths > 0)
    return np.asarray(mapped)


def read_rows(metric: Metric, X: Rows, unusual: UnusualCells | None = None) -> Encoded:
    """X as the metric reads it. What is unusual goes to `unusual`, or else into a warning."""
    if isinstance(X, Encoded):
        if metric.encoding and not X.encoding.is_matrix:
            return X.under(metric.encoding)
        return Encoded.of_matrix(X.numbers(), metric.feature_names)
    if unusual is None:
        rows = read_rows(metric, X, unusual := UnusualCells())
        unusual.warn()
        return rows
    width, wanted = metric.components.shape[1], metric.feature_names
    if metric.encoding and not issparse(X):
        if metric.encoding.takes_raw(frame := Frame(X)):
            return Encoded(metric.encoding, metric.encoding.read_frame(frame, unusual))
    elif records := as_records(X):
        X = _in_order(records, wanted)
    elif (names := column_names(X)) and wanted and names != wanted:
        raise ValueError(_describe_mismatch(names, wanted))
    numbers = X.tocsr() if issparse(X) else as_numbers(X)
    if numbers.ndim != 2 or numbers.shape[1] != width:
        raise ValueError(f"Expected rows of shape (n, {width}); got shape {numbers.shape}.")
    require_finite(numbers, metric.feature_names)
    if metric.ranges is not None and not issparse(numbers):
        for part in row_batches(numbers):
            unusual.watch(numbers[part], metric.ranges, metric.feature_names)
    return Encoded.of_matrix(numbers, metric.feature_names)


def read_quietly(metric: Metric, X: Rows) -> Encoded:
    """For rows of the training table, which has had its warnings."""
    return read_rows(metric, X, UnusualCells())


def metric_of(model: Any) -> Metric:
    """From a Metric, or anything fitted that has one."""
    if isinstance(model, Metric):
        return model
    if not hasattr(type(model), "_fitted_metric"):
        raise TypeError(f"Expected a fitted learner or a Metric; got {type(model).__name__}.")
    return cast(Metric, model._fitted_metric)


def _in_order(records: list[Mapping[Any, Any]], names: tuple[str, ...] | None) -> list[list[Any]]:
    if names is None:
        raise ValueError("The columns of the fit had no names, so pass rows as an array.")
    for record in records:
        if not record.keys() >= set(names):
            raise ValueError(_describe_mismatch(tuple(record), names))
    return [[record[name] for name in names] for record in records]


def _frozen(values: Any, name: str) -> Floats:
    array = np.array(values, dtype=np.float64, order="C")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite.")
    array.flags.writeable = False
    return array


def _describe_mismatch(given: tuple[str, ...], expected: tuple[str, ...]) -> str:
    missing = [name for name in expected if name not in given]
    unknown = [name for name in given if name not in expected]
    detail = (
        f"missing {missing[:5]}, unexpected {unknown[:5]}"
        if missing or unknown
        else "they are in another order; pass X[list(metric.feature_names)]"
    )
    return f"The feature names differ from those that the metric was fitted on: {detail}."
