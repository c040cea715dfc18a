"""Reading what metric-learn's users pass: points, tuples, indicators and renamed parameters."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_array, column_or_1d

from nearfar.arrays import Booleans, Floats, Integers
from nearfar.compat.metric_learn.exceptions import PreprocessorError

Preprocessor = Callable[[Any], Any] | None
DEPRECATED = "deprecated"


def renamed(old_name: str, old_value: Any, new_name: str, new_value: Any) -> Any:
    """The value given under a parameter's old name, or else that under its new one."""
    if isinstance(old_value, str) and old_value == DEPRECATED:
        return new_value
    warnings.warn(f"{old_name} is deprecated; use {new_name}.", FutureWarning, stacklevel=3)
    return old_value


def read_preprocessor(preprocessor: Any) -> Preprocessor:
    if preprocessor is None or callable(preprocessor):
        return preprocessor
    if np.ndim(preprocessor) == 0:
        raise ValueError(
            f"preprocessor must be an array, a callable or None; got {preprocessor!r}."
        )
    return partial(np.take, np.asarray(preprocessor), axis=0)


def read_points(X: Any, preprocessor: Preprocessor) -> Floats:
    """A finite matrix, from points or from one indicator for each."""
    if preprocessor is not None and np.ndim(X) == 1:
        X = _look_up(preprocessor, np.asarray(X))
    # check_array takes longer than a small closed-form fit, so plain good input goes without.
    plain = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size
    return X if plain and np.isfinite(X).all() else check_array(X, dtype=np.float64)


def read_tuples(tuples: Any, size: int, preprocessor: Preprocessor) -> Floats:
    """A finite array of shape (n_tuples, size, n_features), from points or indicators."""
    given = np.asarray(tuples)
    if given.ndim not in (3, 2 if preprocessor else 3) or given.shape[1] != size:
        raise ValueError(
            f"Expected points in an array of shape (n_tuples, {size}, n_features), or with a "
            f"preprocessor, indicators of shape (n_tuples, {size}); got shape {np.shape(tuples)}."
        )
    if given.ndim == 2 and preprocessor:
        return np.stack([read_points(_look_up(preprocessor, c), None) for c in given.T], axis=1)
    return read_points(given.reshape(len(given) * size, given.shape[2]), None).reshape(given.shape)


def distinct_points(tuples: Floats) -> tuple[Floats, Integers]:
    """The points, once each, and the tuples as row numbers into them."""
    points = np.ascontiguousarray(tuples.reshape(-1, tuples.shape[2]))
    keys = points.view(f"V{points[0].nbytes}").ravel()  # far faster than unique's axis=0
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return points[firsts], places.reshape(tuples.shape[:2])


def read_entries(y: Any, count: int, name: str = "y") -> np.ndarray:
    """One value for each of `count` points or tuples."""
    values = np.asarray(y)
    if values.ndim != 1:
        values = column_or_1d(values, warn=True)
    if len(values) != count:
        raise ValueError(f"{name} has {len(values)} entries, but {count} are needed.")
    return values


def read_pair_labels(y: Any, count: int) -> Booleans:
    """Whether each pair is similar."""
    labels = read_entries(y, count)
    if not (valid := (labels == 1) | (labels == -1)).all():
        raise ValueError(
            "A pair's label is 1 if it is similar and -1 if it is not, but pair "
            f"{valid.argmin()} has {labels[valid.argmin()]}."
        )
    return np.asarray(labels == 1)


def _look_up(preprocessor: Callable[[Any], Any], indicators: np.ndarray) -> Any:
    try:
        return preprocessor(indicators)
    except Exception as error:
        raise PreprocessorError(error) from error
