"""Covariance: the classical Mahalanobis distance, which needs no supervision."""

from typing import Any

from sklearn.utils import Tags

from nearfar.arrays import Floats
from nearfar.learners.base import Learner
from nearfar.learners.closed_form import ordered_rows
from nearfar.learners.task import Task
from nearfar.linalg import whitener
from nearfar.supervision.constraints import Constraints


def whitened_principal_axes(X: Floats, covariance: Floats) -> Floats:
    """A factor of the inverse covariance, whose rows are the principal axes, largest first."""
    # An axis of variance v, once whitened, has the value v under the covariance squared.
    # Rotating a whitener keeps the metric exact, however unequal the columns' units.
    return ordered_rows(whitener(covariance), covariance @ covariance, X)[0]


class Covariance(Learner):
    """The inverse of the sample covariance: the classical Mahalanobis distance.

    It is unsupervised, and ignores y. Directions in which X does not vary get no weight, so
    singular data is safe. Every output has variance 1, and `n_components` keeps the leading
    principal axes of the scaled columns.

    Parameters
    ----------
    {shared parameters}

    Attributes
    ----------
    {shared attributes}

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, _ = load_wine(return_X_y=True)
    >>> nf.Covariance(n_components=2).fit_transform(X).std(axis=0, ddof=1).round(6)
    array([1., 1.])
    """

    _square_arrays = 12

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags

    def _read_supervision(self, X: Floats, y: Any, constraints: Constraints | None) -> None:
        if constraints is not None or isinstance(y, Constraints):
            raise ValueError(
                "Covariance is unsupervised and cannot learn from constraints. It takes: X alone."
            )

    def _learn(self, task: Task) -> Floats:
        n_rows = len(task.X)
        return whitened_principal_axes(task.X, task.covariance * n_rows / (n_rows - 1))

    def _cut(self, task: Task, factor: Floats) -> tuple[Floats, None]:
        return factor[: self.n_components], None  # equal variances cannot order the outputs
