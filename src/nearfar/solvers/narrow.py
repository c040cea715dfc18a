"""Minimising over a narrow factor F of wide rows X, with nothing as large as F.T @ F.

The objectives depend on the mapped rows Z = X @ F.T, and on F's own size. They are not convex in
F, so there is no certificate.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from nearfar.base.arrays import Floats, Matrix
from nearfar.base.linalg import principal_outputs
from nearfar.base.resources import Workers
from nearfar.pairwise.comparisons import Comparisons
from nearfar.pairwise.tiles import cross_product, project
from nearfar.solvers.box_factored import bounded, unbounded
from nearfar.solvers.descent import descend
from nearfar.solvers.hinge import hinge_pass
from nearfar.solvers.lbfgs import Iterate, lbfgs
from nearfar.solvers.monitor import Monitor, Solution, Stop

_STEPS_PER_ROUND, _FIRST_STIFFNESS, _MOST_STIFFNESS = 10, 1.0, 30.0
_DUST = 1e-10  # of a margin

# From mapped rows to the sum of all hinges, and the comparisons that may count nearby with their
# weights, or None if there are none.
Listing = Callable[[Floats], tuple[float, tuple[Comparisons, Floats] | None]]


def minimize_in_box(
    risk: Callable[[Floats, float], tuple[float, Floats, float]],
    X: Matrix,
    bound: float,
    start: tuple[Floats, float],
    monitor: Monitor,
    workers: Workers,
) -> Solution:
    """`risk(Z, c)` with its derivatives, over F.T @ F <= bound * I and 0 <= c <= bound."""
    first = unbounded(start[0], bound)
    shape, size = first.shape, float(np.linalg.norm(first))  # so that F and c move alike

    def unpack(x: Floats) -> tuple[Floats, Callable[[Floats], Floats], float]:
        return *bounded(size * x[:-1].reshape(shape), bound), bound * np.sin(x[-1]) ** 2

    def evaluate(x: Floats) -> Iterate:
        factor, pull_back, offset = unpack(x)
        Z = project(X, factor, workers)
        value, row_gradient, offset_gradient = risk(Z - Z.mean(axis=0), offset)
        gradient = size * pull_back(cross_product(row_gradient, X, workers))
        return Iterate(x, value, np.append(gradient, offset_gradient * bound * np.sin(2 * x[-1])))

    x = np.append(first / size, np.arcsin(np.sqrt(np.clip(start[1] / bound, 0.01, 0.99))))
    solution = descend(lbfgs(evaluate, x, noise=1e-6), monitor, floor=evaluate(x).value)
    factor, _, offset = unpack(solution.factor)
    return replace(solution, factor=factor, offset=float(offset))


@dataclass(frozen=True)
class NarrowHinges:
    """ridge * |F|^2 + <Z, pull(Z)> + weighted hinges of comparisons among the rows of Z."""

    X: Matrix
    ridge: float
    pull: Callable[[Floats], Floats]  # linear, symmetric and positive semidefinite
    listed: Listing
    workers: Workers

    def solve(self, factor: Floats, monitor: Monitor) -> Solution:
        """Round off the hinges less and less, and list them afresh each round."""
        best, (lowest, hinges) = factor, self._objective(factor)
        floor, stiffness, idle = 0.01 * lowest, _FIRST_STIFFNESS, 0
        while True:
            steps = lbfgs(partial(self._smoothed, hinges, stiffness), factor)
            for step in islice(steps, _STEPS_PER_ROUND + 1):
                factor = step.x
                if monitor.out_of_time():
                    break
            objective, hinges = self._objective(factor)
            # A round is many iterations, so its gain is shared among them.
            gain = (lowest - objective) / _STEPS_PER_ROUND
            idle = idle + 1 if monitor.closes(objective + floor, gain) else 0
            if objective < lowest:
                best, lowest = factor, objective
            stop = monitor.record(lowest)
            if stop or idle == 2:
                stop = stop or Stop.CONVERGED
                return monitor.finish(self._without_dust(best), lowest, None, stop)
            stiffness = min(1.5 * stiffness, _MOST_STIFFNESS)

    def _without_dust(self, factor: Floats) -> Floats:
        rows, variances = principal_outputs(factor, project(self.X, factor, self.workers))
        return rows[variances > _DUST]

    def _objective(self, factor: Floats) -> tuple[float, tuple[Comparisons, Floats] | None]:
        Z = project(self.X, factor, self.workers)
        total, hinges = self.listed(Z)
        return self.ridge * np.vdot(factor, factor) + np.vdot(Z, self.pull(Z)) + total, hinges

    def _smoothed(
        self, hinges: tuple[Comparisons, Floats] | None, stiffness: float, factor: Floats
    ) -> Iterate:
        Z = project(self.X, factor, self.workers)
        pulled = self.pull(Z)
        value = self.ridge * np.vdot(factor, factor) + np.vdot(Z, pulled)
        if hinges:
            comparisons, weights = hinges
            pairs, used = comparisons.pairs, Z[comparisons.pairs.rows]
            # From half of each weight, the rounded stretch is centred on the hinge's corner.
            smoothed, _, _, pair_weights = hinge_pass(
                pairs.projected_distances(used),
                comparisons.near,
                comparisons.far,
                weights,
                weights / 2,
                stiffness,
            )
            value += smoothed
            pulled[pairs.rows] -= pairs.pulls(used, pair_weights)
        gradient = cross_product(pulled, self.X, self.workers) + self.ridge * factor
        return Iterate(factor, value, 2 * gradient)
