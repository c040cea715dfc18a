"""RCA: Bar-Hillel, Hertz, Shental and Weinshall's relevant component analysis."""

from typing import Any, ClassVar

import numpy as np

from nearfar.arrays import Floats, Integers
from nearfar.learners.base import Learner
from nearfar.learners.closed_form import (
    group_means,
    ordered_rows,
    weighted_scatter,
    within_whitener,
)
from nearfar.learners.parameters import NON_NEGATIVE, Rule
from nearfar.learners.task import Task
from nearfar.supervision.constraints import Chunks
from nearfar.supervision.labels import Labels


def chunk_members(supervision: Chunks | Labels) -> tuple[Integers, Integers, Floats]:
    """The rows that are in a chunk, the chunk of each, and each chunk's weight."""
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


class RCA(Learner):
    """Relevant component analysis, from groups of rows that share a class.

    The metric is the inverse of the covariance within the chunks, so it shrinks the directions
    in which similar rows differ. It needs no dissimilar rows. From labels, each class is a chunk.
    `n_components` keeps the directions with the largest ratio of the variance of all rows to
    that within the chunks, which is Fisher's criterion.

    Parameters
    ----------
    regularization : float, default=0.3
        This share of the mean variance within the chunks is added in every direction. 0 is the
        paper's method, which needs the chunks to vary in every direction.
    {shared parameters}

    Attributes
    ----------
    {shared attributes}

    References
    ----------
    A. Bar-Hillel, T. Hertz, N. Shental and D. Weinshall, "Learning a Mahalanobis Metric from
    Equivalence Constraints", 2005.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, _ = load_wine(return_X_y=True)
    >>> chunks = nf.Chunks([range(20), range(60, 80), range(140, 160)], n_samples=len(X))
    >>> nf.RCA(n_components=2).fit(X, constraints=chunks).transform(X).shape
    (178, 2)
    """

    _constraint_kinds = (Chunks,)
    _rules: ClassVar[dict[str, Rule]] = {"regularization": NON_NEGATIVE}
    _square_arrays = 12

    regularization: float = 0.3
    unlabeled: Any = None

    def _learn(self, task: Task) -> Floats:
        rows, chunks, weights = chunk_members(task.supervision)
        within = within_covariance(task.X[rows], chunks, weights)
        return within_whitener(task, within, self.regularization)

    def _cut(self, task: Task, factor: Floats) -> tuple[Floats, None]:
        # With the chunks whitened, an output's variance is its Fisher ratio. Many can be tied.
        return ordered_rows(factor, task.covariance, task.X)[0][: self.n_components], None
