"""What NCA and MLKR share: a penalised soft-neighbour loss, minimised over a factor."""

from functools import partial
from typing import Any, ClassVar

import numpy as np

from nearfar.arrays import Floats, Integers
from nearfar.learners.iterative import IterativeLearner
from nearfar.learners.parameters import NON_NEGATIVE, Rule
from nearfar.learners.preparation import WIDEST_DENSE
from nearfar.learners.prior import INIT, initial_factor
from nearfar.learners.sampled import SampleSizes, SamplingLearner
from nearfar.learners.task import Task
from nearfar.linalg import aligned
from nearfar.pairwise.softmax import SoftNeighborLoss
from nearfar.solvers.descent import descend
from nearfar.solvers.lbfgs import Iterate, lbfgs
from nearfar.solvers.monitor import Monitor, Solution

_FEW_ROWS = 1000  # below this, float32 saves nothing
_WIDEST_IN_FLOAT32 = 3000  # beyond this squared norm, rounding would blur the nearest distances


def sharpened(factor: Floats, X: Floats, rng: np.random.Generator) -> Floats:
    """The factor, scaled so that a row picks among its few nearest."""
    Z = X @ factor.T
    norms, probes = np.sum(Z**2, axis=1), rng.permutation(len(Z))[:100]
    distances = norms[probes, None] + norms - 2 * Z[probes] @ Z.T
    distances[distances < 1e-9 * (norms[probes, None] + norms.mean())] = np.inf  # equal rows
    sharpness = np.clip(np.sqrt(len(Z) / 500), 1, 3)  # more rows can bear a narrower kernel
    return factor * np.sqrt(sharpness / np.median(distances.min(axis=1)))


def penalised_loss(
    loss: SoftNeighborLoss, origin: Floats, strength: float, factor: Floats
) -> Iterate:
    """The loss plus strength * |factor - origin|^2."""
    value, gradient = loss(factor)
    away = factor - origin
    return Iterate(factor, value + strength * np.vdot(away, away), gradient + 2 * strength * away)


class SoftNeighborLearner(SamplingLearner, IterativeLearner):
    _rules: ClassVar[dict[str, Rule]] = {"regularization": NON_NEGATIVE, "init": INIT}
    _sizes = SampleSizes(most=100_000, block=5000)

    regularization: float = 1.0
    init: Any = None
    tol: float = 3e-3

    def _factored_beyond(self) -> float:
        return WIDEST_DENSE

    def _minimize(
        self,
        task: Task,
        rows: Integers,
        targets: Floats | Integers,
        monitor: Monitor,
        start: Floats | None,
    ) -> Solution:
        """Whole-number targets are classes."""
        classify = targets.dtype.kind == "i"
        blocks = self._blocks(task, targets.astype(np.intp) * classify)
        X = task.X[rows]
        X -= X.mean(axis=0)
        full = X if task.wide is None else task.wide[rows]
        if self.init is None:
            axes = (
                np.linalg.eigh(X.T @ X).eigenvectors.T[::-1]
                if task.wide is None
                else np.eye(X.shape[1])
            )
            origin = sharpened(axes[: self.n_components], X[blocks == 0], task.rng)
            mapped, origin = X @ origin.T, task.lift(origin)
        else:
            origin = initial_factor(self.init, self.n_components, task)
            mapped = full @ origin.T
        spread = np.quantile(np.sum(mapped**2, axis=1), 0.99)
        precise = len(X) <= _FEW_ROWS or spread > _WIDEST_IN_FLOAT32
        dtype = np.float64 if precise else np.float32
        loss = SoftNeighborLoss(full, targets, classify, task.workers, dtype, blocks)
        strength = self.regularization / len(rows) / np.mean(np.sum(origin**2, axis=1))
        # Rotating a factor's rows changes no distance, but it does change the penalty.
        start = origin if start is None or start.shape != origin.shape else aligned(start, origin)
        objective = partial(penalised_loss, loss, origin, strength)
        iterates = lbfgs(objective, start, noise=1e-13 if precise else 1e-6)
        # An error near zero keeps falling by large shares of itself, which no prediction shows.
        return descend(iterates, monitor, floor=0.03)
