"""What iterative learners share: limits, warm starts, and the account of a solve."""

from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from nearfar.arrays import Floats
from nearfar.learners.base import Learner
from nearfar.learners.task import Task
from nearfar.solvers.monitor import Monitor, Solution, Stop
from nearfar.warning import warn


class IterativeLearner(Learner):
    """A learner whose method is a solver, which a subclass supplies as `_solve`."""

    max_iter: int = 5000
    tol: float = 1e-3
    max_time: float | None = None
    warm_start: bool = False
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: int = 0

    def _solve(self, task: Task, monitor: Monitor, start: Floats | None) -> Solution:
        """Minimise the objective, from the last fit's factor if `start` is given."""
        raise NotImplementedError

    def _learn(self, task: Task) -> Floats:
        deadline = task.started + (self.max_time or np.inf)
        monitor = Monitor(self.tol, self.max_iter, deadline, self.verbose, type(self).__name__)
        solution = self._solve(task, monitor, self._warm_factor(task))
        # In all the columns of sparse rows, an uncut factor would be as large as a dense X.
        compact = isinstance(task.space.basis, np.ndarray | None)
        kept = solution.factor if compact else Learner._cut(self, task, solution.factor)[0]
        self._uncut_components = task.space.components(kept)
        self.objective_, self.duality_gap_ = solution.objective, solution.gap
        self.history_, self.n_iter_ = solution.history, len(solution.history)
        self.converged_ = solution.stop is Stop.CONVERGED
        if not self.converged_:
            warn(self._describe_early_stop(solution), ConvergenceWarning)
        return solution.factor

    def _warm_factor(self, task: Task) -> Floats | None:
        if not ((self.warm_start or task.n_new) and self.__sklearn_is_fitted__()):
            return None
        if len(task.space.center) != self.n_features_in_:
            raise ValueError(
                f"warm_start needs the {self.n_features_in_} columns of the last fit, but X has "
                f"{len(task.space.center)}."
            )
        if not self._uncut_components.any():
            return None
        factor = task.space.factor(self._uncut_components)
        return factor if factor.any() else None

    def _describe_early_stop(self, solution: Solution) -> str:
        remedy = {
            Stop.MAX_ITER: f"Raise max_iter (now {self.max_iter}) or tol",
            Stop.MAX_TIME: f"Raise max_time (now {self.max_time}) or tol",
            Stop.STALLED: f"Raise tol (now {self.tol})",
        }[solution.stop]
        distance = "" if solution.gap is None else f" at most {solution.gap:.2g} above the optimum"
        return (
            f"{type(self).__name__} {solution.stop.value}, with objective {solution.objective:.6g}"
            f"{distance}. {remedy}{'' if self.scale else ', or let it scale the columns'}."
        )
