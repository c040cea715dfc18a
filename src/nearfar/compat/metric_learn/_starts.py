"""What metric-learn's `prior`, `init` and default bounds stand for."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.datasets import make_spd_matrix
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils import check_array, check_random_state

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.base.parameters import Rule, check, one_of
from nearfar.base.warning import warn
from nearfar.compat.metric_learn.exceptions import NonPSDError
from nearfar.fitting.parts.pairs import separable
from nearfar.learners.itml import automatic_bounds
from nearfar.supervision import Pairs

MATRIX = Rule("a matrix", lambda value: np.ndim(value) == 2)
# Squared distances to the nearest row. Beyond them exp(-d**2) is flat or a step, with no slope.
_SOFT_GAPS, _WORKABLE_GAPS = (1e-3, 30.0), (1e-5, 1e4)
_LEAST_SPREAD = 0.1


def inverse_covariance(X: Floats) -> Floats:
    """The pseudo-inverse, so that a direction in which X does not vary has no weight."""
    if (X[0] == X).all():
        cause = "X has only one sample" if len(X) == 1 else "All rows of X are identical"
        raise ValueError(f"{cause}, so the covariance has no inverse.")
    return np.linalg.pinv(
        np.atleast_2d(np.cov(X.T)), X.shape[1] * np.finfo(float).eps, hermitian=True
    )


def named_metric(name: str, value: Any, X: Floats, random_state: Any, definite: bool) -> Floats:
    """The Mahalanobis matrix that the parameter `name` stands for."""
    check(name, value, one_of("identity", "covariance", "random") | MATRIX)
    size = X.shape[1]
    if not isinstance(value, str):
        matrix = check_array(value, dtype=np.float64, input_name=name)
    elif value == "identity":
        return np.eye(size)
    elif value == "random":
        matrix = make_spd_matrix(size, random_state=random_state)
    else:
        matrix = inverse_covariance(X)
    if matrix.shape != (size, size):
        raise ValueError(f"{name} must have shape ({size}, {size}); got {matrix.shape}.")
    if not np.allclose(matrix, matrix.T):
        raise ValueError(f"{name} must be symmetric.")
    values = np.linalg.eigvalsh(matrix)
    rounding = size * np.finfo(float).eps * np.abs(values).max()
    if values[0] < -rounding:
        raise NonPSDError
    if values[0 if definite else -1] <= rounding:
        raise np.linalg.LinAlgError(
            f"{name} is singular. Use 'identity', or for 'covariance', drop the dependent columns."
        )
    if values[0] <= rounding and isinstance(value, str):
        warn(f"The covariance of X is singular, so {name}='covariance' is its pseudo-inverse.")
    return matrix


def named_map(
    init: Any, n_components: int, X: Floats, classes: Integers | None, random_state: Any
) -> Floats:
    """The linear map that `init` stands for. Only with `classes` is there an 'lda'."""
    names = ["auto", "pca", "identity", "random"] + ["lda"] * (classes is not None)
    check("init", init, one_of(*names) | MATRIX)
    if not isinstance(init, str):
        return check_array(init, dtype=np.float64, input_name="init")
    n_discriminants = 0 if classes is None else int(classes.max())
    if init == "auto":
        narrow = "pca" if n_components < min(X.shape) else "identity"
        init = "lda" if n_components <= n_discriminants else narrow
    if init == "pca":
        return PCA(n_components, random_state=random_state).fit(X).components_
    if init == "lda":
        return LinearDiscriminantAnalysis().fit(X, classes).scalings_.T[:n_components]
    if init == "random":
        return check_random_state(random_state).standard_normal((n_components, X.shape[1]))
    return np.eye(n_components, X.shape[1])


def soft_start(start: Floats, X: Floats, given: bool) -> Floats:
    """NCA's or MLKR's start, resized if X's units leave no slope. A `given` one only warns."""
    mapped = X @ start.T
    distances = cdist(mapped[:: len(X) // 100 + 1], mapped, "sqeuclidean")
    gap = np.median(distances.min(axis=1, where=separable(distances), initial=np.inf))
    low, high = _WORKABLE_GAPS if given else _SOFT_GAPS
    if low <= gap <= high or gap == np.inf:
        return start
    if not given:
        return start / np.sqrt(gap)
    warn(
        f"Under init, nearest rows are about {np.sqrt(gap):.2g} apart, so the fit may hardly "
        "move. Scale init or X to make that about 1."
    )
    return start


def warn_if_tiny(X: Floats, prior: Floats) -> None:
    """For a problem whose defaults suit distances of about 1 or more."""
    centred = X - X.mean(axis=0)
    spread = np.sqrt(2 * np.vdot(centred @ prior, centred) / len(X))
    if 0 < spread < _LEAST_SPREAD:
        warn(
            f"Rows of X are only about {spread:.2g} apart, so the prior outweighs the "
            "constraints. Scale X first, as StandardScaler does."
        )


def default_bounds(X: Floats) -> Floats:
    """ITML's: percentiles of plain distances, although they then bound squared ones."""
    if len(X) <= 1000 and (bounds := np.percentile(cdist(X, X), [5, 95])).all():
        return bounds
    return np.sqrt(automatic_bounds(X, np.random.default_rng(0)))  # a sample, without zeros


def prior_problem(X: Floats, indices: Integers, similar: Booleans) -> tuple[Floats, Pairs]:
    """Rows and pairs for a learner with a prior, which gives even one kind of pair an answer."""
    rows, weights = with_spare_row(X), np.ones(len(indices))
    if similar.all() or not similar.any():
        # Learners ask for both kinds, so the other gets one pair that is too light to count.
        rows[-1] += np.ptp(X, axis=0)
        indices, similar = np.vstack([indices, [0, len(X)]]), np.append(similar, ~similar[0])
        weights = np.append(weights, 1e-100)
    return rows, Pairs(indices, similar, n_samples=len(rows), weights=weights)


def with_spare_row(X: Floats) -> Floats:
    """X and a row for no constraint to name. Learners drop constant columns; a prior keeps them."""
    return np.vstack([X, X[0] + (np.ptp(X, axis=0) == 0) * (1 + np.abs(X[0]))])
