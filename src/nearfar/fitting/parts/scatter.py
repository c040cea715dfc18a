"""What the closed-form methods share: scatter in groups, whitening, and ordering directions."""

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.linalg import group_means, principal_rows, weighted_scatter, whitener
from nearfar.fitting import Task
from nearfar.supervision import Chunks, Labels, Pairs
from nearfar.supervision.conversion import matches_in

_TIED, _SINGULAR = 1e-9, 1e-12


def within_whitener(task: Task, within: Floats, regularization: float) -> Floats:
    """A factor of the inverse of a covariance, plus `regularization` times its mean variance."""
    n_columns = len(task.space.units)
    if regularization == 0:
        # Against the total covariance, so that units do not decide what is singular.
        total = whitener(task.covariance)
        if np.linalg.eigvalsh(total @ within @ total.T)[0] < _SINGULAR:
            raise ValueError(
                "Similar rows do not vary in some direction, so its weight would be infinite. "
                "Set regularization above 0."
            )
    # Where similar rows are all identical, the floor leaves the Euclidean metric.
    variance = max(np.trace(within), _SINGULAR * np.trace(task.covariance)) / n_columns
    return whitener(within + regularization * variance * np.eye(len(within)))


def ordered_rows(factor: Floats, criterion: Floats, X: Floats) -> tuple[Floats, Floats]:
    """`principal_rows` by any criterion, with ties settled by the rows of X and not by rounding."""
    rows, values = principal_rows(factor, criterion)
    apart = -np.diff(values) > _TIED * np.abs(values[1:]) + 1e-14 * np.abs(values).max(initial=0)
    if not apart.all():
        # Fixed but irregular weights on the sorted rows break every symmetry of the data.
        irregular = weighted_scatter(X, np.random.default_rng(0).random(len(X)))
        for tied in np.split(rows, np.flatnonzero(apart) + 1):
            if len(tied) > 1:
                tied[:] = principal_rows(tied, irregular)[0]
    return rows, values


def chunk_members(supervision: Chunks | Labels | Pairs) -> tuple[Integers, Integers, Floats]:
    """The rows that are in a chunk, the chunk of each, and each chunk's weight.

    Matching pairs that overlap are each a chunk, so a row may be listed more than once.
    """
    if isinstance(supervision, Pairs):
        return (
            supervision.indices.ravel(),
            np.arange(len(supervision.indices)).repeat(2),
            supervision.weights,
        )
    if isinstance(supervision, Labels):
        rows = supervision.labeled
        # A class of one row shows no variation.
        return rows, supervision.codes[rows], 1.0 * (supervision.class_sizes > 1)
    sizes = [len(chunk) for chunk in supervision.indices]
    chunks = np.repeat(np.arange(len(sizes)), sizes)
    return np.concatenate(supervision.indices), chunks, supervision.weights


def within_covariance(X: Floats, chunks: Integers, weights: Floats) -> Floats:
    """The weighted covariance of the rows about their own chunks' means."""
    row_weights = weights[chunks]
    return weighted_scatter(X - group_means(X, chunks)[chunks], row_weights / row_weights.sum())


def alike(given: Chunks | Labels | Pairs) -> Chunks | Labels | Pairs:
    """For a method that learns only from which rows are similar."""
    return matches_in(given) if isinstance(given, Pairs) else given


def discriminants(
    within: Floats, total: Floats, shrinkage: float, usual_variance: float
) -> tuple[Floats, Floats]:
    """Rows that whiten the shrunk `within`, by their falling variance under `total`; and that."""
    variance = np.trace(within) / len(within) or usual_variance
    shrunk = (1 - shrinkage) * within + shrinkage * variance * np.eye(len(within))
    return principal_rows(whitener(shrunk), total)
