"""RCA: Bar-Hillel, Hertz, Shental and Weinshall's relevant component analysis."""

from typing import Any

from nearfar.base.parameters import NON_NEGATIVE, parameter
from nearfar.fitting import Learner, Needs, Result, Task
from nearfar.fitting.parts.scatter import (
    alike,
    chunk_members,
    ordered_rows,
    within_covariance,
    within_whitener,
)
from nearfar.supervision import Chunks, Labels, Pairs


class RCA(Learner):
    """Relevant component analysis, from groups of rows that share a class.

    The metric is the inverse of the covariance within the chunks, so it shrinks the directions
    in which similar rows differ. It needs no dissimilar rows. From labels, each class is a chunk,
    and from pairs each similar pair, unless they are `transitive`.
    `n_components` keeps the directions with the largest ratio of the variance of all rows to
    that within the chunks, which is Fisher's criterion.

    Parameters
    ----------
    regularization : float, default=0.3
        This share of the mean variance within the chunks is added in every direction. 0 is the
        paper's method, which needs the chunks to vary in every direction.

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

    _needs = Needs((Labels, Chunks, Pairs), square_arrays=12)

    regularization: float = parameter(0.3, NON_NEGATIVE)
    unlabeled: Any = None

    def _learn(self, task: Task[Labels | Chunks | Pairs], previous: Result | None) -> Result:
        rows, chunks, weights = chunk_members(alike(task.supervision))
        within = within_covariance(task.X[rows], chunks, weights)
        factor = within_whitener(task, within, self.regularization)
        # With the chunks whitened, an output's variance is its Fisher ratio. Many can be tied.
        outputs = ordered_rows(factor, task.covariance, task.X)[0]
        return Result(factor, outputs=task.leading(outputs))
