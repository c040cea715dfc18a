"""The kinds of array that the package passes around, and the checks that all of them get."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Booleans: TypeAlias = NDArray[np.bool_]
# An array, a list of rows, or a pandas or polars frame.
Rows: TypeAlias = Any
# A dense array, or a sparse one in CSR format.
Matrix: TypeAlias = Any

_CELLS_AT_ONCE = 2**21


def row_batches(X: Matrix) -> list[slice]:
    """Slices that are small enough to copy, so that a memory map is never copied whole."""
    size = max(1, _CELLS_AT_ONCE // max(X.shape[1], 1))
    return [slice(start, start + size) for start in range(0, X.shape[0], size)]


def comparable(X: Matrix) -> Floats:
    """Dense rows that are equal where the rows of X are."""
    return X @ np.random.default_rng(0).random((X.shape[1], 2)) if issparse(X) else X


def mixed(marks: Any, bits: Integers) -> Integers:
    """64-bit hashes that take in further bits."""
    marks = (marks ^ bits ^ (bits >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    marks = (marks ^ (marks >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray(marks ^ marks >> np.uint64(32))


def positions_in(ordered: Integers, wanted: Integers) -> Integers:
    """Where each wanted value is among sorted ones, or -1."""
    if not len(ordered):
        return np.full(len(wanted), -1)
    places = np.searchsorted(ordered, wanted).clip(max=len(ordered) - 1)
    return np.where(ordered[places] == wanted, places, -1)


def as_rows(X: Rows) -> Rows:
    """A single vector as one row, and anything else as it is."""
    if hasattr(X, "detach"):
        X = as_array(X)
    if issparse(X):
        return X.reshape(1, -1) if X.ndim == 1 else X
    plain = isinstance(X, list | tuple | np.ndarray)
    return [X] if plain and len(X) and np.ndim(X[0]) == 0 and not isinstance(X[0], Mapping) else X


def require_finite(X: Matrix, names: tuple[str, ...] | None) -> None:
    """Refuse NaN and infinity, naming a column that has them."""
    if issparse(X):
        for entry in np.flatnonzero(~np.isfinite(X.data))[:1]:
            _refuse(X, int(np.searchsorted(X.indptr, entry, "right")) - 1, X.indices[entry], names)
        return
    for rows in row_batches(X):
        if not (finite := np.isfinite(X[rows])).all():
            column = int(np.argmin(finite.all(axis=0)))
            _refuse(X, rows.start + int(np.argmin(finite[:, column])), column, names)


def _refuse(X: Matrix, row: int, column: int, names: tuple[str, ...] | None) -> None:
    place = f"column {names[column]!r}" if names else f"column {column}"
    if np.isnan(X[row, column]):
        raise ValueError(
            f"X has NaN in {place}, first in row {row}. Drop those rows, or fill them in: fit "
            "with encoder=nf.Encoder(), or use sklearn.impute.SimpleImputer."
        )
    raise ValueError(
        f"X has infinity in {place}, first in row {row}. Drop those rows, or replace it with a "
        "finite number."
    )


def is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA has no truth value
        return True
    except ValueError:  # nor has an array
        return False


def as_array(X: Rows) -> np.ndarray:
    """Without a copy where X is an array. A column of vectors becomes rows, and a gap NaN."""
    if hasattr(X, "detach"):  # a torch tensor, whose bfloat16 NumPy lacks
        X = X.detach().cpu()
        X = X.float() if "bfloat16" in str(X.dtype) else X
    if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        X = np.ma.filled(X.astype(float if X.dtype.kind in "biuf" else object), np.nan)
    array = np.asarray(X)
    if array.dtype.name == "bfloat16":
        return array.astype(np.float32)
    if array.dtype.kind in "US" and not isinstance(X, np.ndarray):  # NumPy made text of numbers
        array = np.asarray(X, dtype=object)
    if array.dtype == object and array.ndim == 1 and len(array) and np.ndim(array[0]) == 1:
        return as_array(list(array))
    if array.dtype == object:
        array = np.where(np.vectorize(is_missing, [bool])(array), np.nan, array)
    return array


def blocks(start: int, stop: int, size: int) -> list[slice]:
    """Consecutive slices of `size` rows. The last may be shorter."""
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


def runs(values: Integers) -> list[slice]:
    """The stretches of equal values, such as the blocks of rows that are sorted by block."""
    edges = [0, *(np.flatnonzero(np.diff(values)) + 1).tolist(), len(values)]
    return [slice(*edge) for edge in pairwise(edges)]
