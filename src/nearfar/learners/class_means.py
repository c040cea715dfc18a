"""The metric that a classifier of embeddings learns from a few examples a class."""

import numpy as np

from nearfar.base.linalg import group_means
from nearfar.base.parameters import POSITIVE, parameter
from nearfar.fitting import Learner, Needs, Result, Task
from nearfar.fitting.parts.scatter import chunk_members, within_covariance, within_whitener
from nearfar.supervision import Labels

_LEAST_WEIGHT, _SATURATION = 0.1, 2.0


class ClassMeans(Learner):
    """Damps what varies within a class, and then stresses the directions of the classes' means.

    Parameters
    ----------
    regularization : float, default=3.0
        As in RCA.
    """

    _needs = Needs((Labels,), in_span=False, square_arrays=12)

    regularization: float = parameter(3.0, POSITIVE)

    def _learn(self, task: Task[Labels], previous: Result | None) -> Result:
        rows, classes, weights = chunk_members(task.supervision)
        within = within_covariance(task.X[rows], classes, weights)
        factor = within_whitener(task, within, self.regularization)
        means = group_means(task.X[rows], classes) @ factor.T
        usual = float(means.var(axis=0).sum()) or 1.0
        _, sizes, axes = np.linalg.svd(means + task.space.offset @ factor.T, full_matrices=False)
        # The gains level off, so that what all classes have in common cannot swamp the rest.
        gains = (1 + _SATURATION) * sizes**2 / (sizes**2 + _SATURATION * usual)
        stretches = np.sqrt(1 + gains / _LEAST_WEIGHT) - 1
        factor = factor + (axes.T * stretches) @ (axes @ factor)
        return Result(factor, outputs=factor)
