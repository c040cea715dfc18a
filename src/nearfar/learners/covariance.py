"""Covariance: the classical Mahalanobis distance, which needs no supervision."""

from nearfar.base.arrays import Floats
from nearfar.base.linalg import whitener
from nearfar.fitting import Learner, Needs, Result, Task
from nearfar.fitting.parts.scatter import ordered_rows
from nearfar.supervision import Unsupervised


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

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, _ = load_wine(return_X_y=True)
    >>> nf.Covariance(n_components=2).fit_transform(X).std(axis=0, ddof=1).round(6)
    array([1., 1.])
    """

    _needs = Needs((Unsupervised,), square_arrays=12)

    def _learn(self, task: Task[Unsupervised], previous: Result | None) -> Result:
        n_rows = len(task.X)
        factor = whitened_principal_axes(task.X, task.covariance * n_rows / (n_rows - 1))
        return Result(factor, outputs=task.leading(factor))  # equal variances give no order
