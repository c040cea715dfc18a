"""The metrics for routing, which is classifying embeddings from a few examples a class."""

from typing import Any

import numpy as np

from nearfar.arrays import Integers
from nearfar.fitting import Learner, Needs, Result, Task
from nearfar.fitting.parts.scatter import chunk_members, within_covariance, within_whitener
from nearfar.learners.auto.candidates import Plain
from nearfar.linalg import group_means
from nearfar.parameters import POSITIVE, parameter
from nearfar.supervision import Labels, Unsupervised

_MOST_A_CLASS = 50  # with more, the nearest cases outline a class better than its centre does
_LEAST_WEIGHT, _SATURATION = 0.1, 2.0


class Cosine(Learner):
    """The identity, in all directions: what no training row shows marks a row as foreign."""

    _needs = Needs((Unsupervised,), in_span=False, square_arrays=6)

    def _learn(self, task: Task[Unsupervised], previous: Result | None) -> Result:
        identity = np.eye(task.X.shape[1])
        return Result(identity, outputs=identity)


class Contrast(Learner):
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


def has_few_examples(classes: Integers) -> bool:
    """Whether the cases, of these classes, are few enough for routing."""
    return np.unique(classes, return_counts=True)[1].max() <= _MOST_A_CLASS


def routing_learners(classes: Integers, few: bool) -> list[Any]:
    """The default first. It is not centred, which would draw foreign rows towards some class."""
    if few or len(classes) < 3 * len(np.unique(classes)):  # too little to learn from
        return [Cosine(scale=None)]
    return [Contrast(scale=None), Contrast(regularization=0.3, scale=None), Plain(scale="global")]
