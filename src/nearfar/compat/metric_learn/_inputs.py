"""Reading what metric-learn's users pass: points, tuples, indicators and parameters."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array, check_random_state, column_or_1d

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.base.parameters import Rule, check
from nearfar.compat.metric_learn.exceptions import PreprocessorError
from nearfar.supervision import Labels
from nearfar.supervision.labels import read_labels

Preprocessor = Callable[[Any], Any] | None


class ArrayIndexer:
    """The preprocessor that an array stands for: it takes indicators as row numbers.

    Examples
    --------
    >>> ArrayIndexer([[0, 1], [2, 3]])([1])
    array([[2, 3]])
    """

    def __init__(self, X: Any) -> None:
        self.X = X.tocsr() if issparse(X) else np.asarray(X)

    def __call__(self, indices: Any) -> Any:
        return self.X[indices]


def read_setting(
    name: str, value: Any, rule: Rule, whole: Callable[[Any], int] | None = None
) -> Any:
    """A checked parameter. metric-learn checks few types, so 2.0, True and array(2) are numbers.

    `whole` rounds the counts for which it also takes a fraction.
    """
    number = (
        value.item() if isinstance(value, np.ndarray | np.generic) and not value.ndim else value
    )
    if isinstance(number, int | float) and abs(number) < 2**53 and (whole or number % 1 == 0):
        number = (whole or int)(number)
    if rule.allows(number):
        return number
    check(name, value, rule)
    return value


def read_seed(random_state: Any) -> Any:
    """With no seed, NumPy's global state, so that ``np.random.seed`` makes a script repeat."""
    if random_state is None or random_state is np.random:
        return check_random_state(None)
    return int(random_state) if isinstance(random_state, bool) else random_state


def read_preprocessor(preprocessor: Any) -> Preprocessor:
    if preprocessor is None or callable(preprocessor):
        return preprocessor
    if np.ndim(preprocessor) == 0:
        raise ValueError(
            f"preprocessor must be an array, a callable or None; got {preprocessor!r}."
        )
    return ArrayIndexer(preprocessor)


def read_points(X: Any, preprocessor: Preprocessor, keep_sparse: bool = False) -> Floats:
    """A finite matrix, from points or from one indicator for each."""
    if preprocessor is not None and np.ndim(X) == 1:
        X = _look_up(preprocessor, np.asarray(X))
    if issparse(X):
        X = check_array(X, accept_sparse="csr", dtype=np.float64)
        return X if keep_sparse else X.toarray()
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


def read_classes(y: Any, count: int) -> Labels:
    """Each distinct value is a class, be it negative or a fraction."""
    return read_labels(read_entries(y, count), fractions=True)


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
