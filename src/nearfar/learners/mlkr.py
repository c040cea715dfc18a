"""MLKR: Weinberger and Tesauro's metric learning for kernel regression."""

from typing import Any

import numpy as np

from nearfar.arrays import Floats
from nearfar.learners.soft_neighbors import SoftNeighborLearner
from nearfar.learners.task import Task
from nearfar.solvers.monitor import Monitor, Solution
from nearfar.supervision.labels import read_targets


class MLKR(SoftNeighborLearner):
    """Metric learning for kernel regression, from a continuous target.

    Each row's target is predicted as the mean of the others', weighted by ``exp(-d**2)``. MLKR
    minimises the mean squared error, as a share of the target's variance, plus a penalty. The
    problem is not convex. Rows whose target is NaN are left out.

    Parameters
    ----------
    regularization : float, default=1.0
        How firmly the map is held to its start. The penalty is divided by the number of rows, and
        0 gives the paper's method.
    init : array-like of shape (n_components, n_features) or None, default=None
        The start, in X's own units. None is plain distance along the leading principal directions.
    {shared parameters}

    Attributes
    ----------
    {shared attributes}

    References
    ----------
    K. Q. Weinberger and G. Tesauro, "Metric Learning for Kernel Regression", 2007.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_diabetes
    >>> nf.MLKR(n_components=2).fit_transform(*load_diabetes(return_X_y=True)).shape
    (442, 2)
    """

    def _read_targets(self, y: Any) -> Floats:
        targets = read_targets(y)
        if len(np.unique(targets[~np.isnan(targets)])) < 2:
            raise ValueError(
                "y has fewer than two distinct values, so there is nothing to predict."
            )
        return targets

    def _solve(self, task: Task, monitor: Monitor, start: Floats | None) -> Solution:
        known = np.flatnonzero(~np.isnan(task.supervision))
        targets = task.supervision[known]
        standard = (targets - targets.mean()) / targets.std()
        return self._minimize(task, known, standard, monitor, start)
