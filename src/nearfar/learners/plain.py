"""Distances that learn nothing, for the others to beat."""

import numpy as np

from nearfar.fitting import Learner, Needs, Result, Task
from nearfar.supervision import Unsupervised


class Plain(Learner):
    """Euclidean distance on the scaled columns, and with `n_components` its principal part."""

    _needs = Needs((Unsupervised,), factored_beyond=2**62, square_arrays=6)  # only if sparse

    def _learn(self, task: Task[Unsupervised], previous: Result | None) -> Result:
        width = task.X.shape[1]
        kept = width if task.wide is None else min(width, task.plan.n_components or width)
        return Result(task.lift(np.eye(kept, width)))


class Cosine(Learner):
    """The identity, in all directions: what no training row shows marks a row as foreign."""

    _needs = Needs((Unsupervised,), in_span=False, square_arrays=6)

    def _learn(self, task: Task[Unsupervised], previous: Result | None) -> Result:
        identity = np.eye(task.X.shape[1])
        return Result(identity, outputs=identity)
