"""Minimising the cost <C, A> over A >= 0, where the weighted mean distance of pairs must be 1.

That is the minimum of cost / mean^2, which ignores the size of A. With G the sum of w v v' / |v|_A
over the pairs' differences v, the Cauchy-Schwarz inequality bounds it from below by
1 / (mean * the largest eigenvalue of G relative to C).

Shrinkage confines A to shrunk(B) for B >= 0. That map is its own adjoint, so all of the above holds
for B, with shrunk(C) and shrunk(G).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.linalg import psd_factor, whitener
from nearfar.pairwise.listed import PairList, pulls, squared_distances
from nearfar.solvers.lbfgs import Iterate, lbfgs
from nearfar.solvers.monitor import Monitor, Solution, Stop

_PATIENCE = 100


@dataclass(frozen=True)
class SpreadProblem:
    """A positive definite cost, the pairs, their weights, and a shrinkage from 0 to 1.

    The solver's variable is H, where the factor of B is H W and W shrunk(C) W' = I. A cost that is
    a vector asks for a diagonal A, and every matrix here is then held as its diagonal.
    """

    cost: Floats
    pairs: PairList
    weights: Floats
    shrinkage: float

    @property
    def diagonal(self) -> bool:
        return self.cost.ndim == 1

    @cached_property
    def whitening(self) -> Floats:
        cost = self.shrunk(self.cost)
        return cost**-0.5 if self.diagonal else whitener(cost, ridge=1e-16)

    @cached_property
    def _euclidean(self) -> Floats:
        return squared_distances(self.pairs.X, self.pairs.indices)

    def shrunk(self, matrix: Floats) -> Floats:
        """Moved towards the multiple of the identity that has the same trace."""
        size = len(matrix)
        level = matrix.mean() if self.diagonal else np.trace(matrix) / size * np.eye(size)
        return (1 - self.shrinkage) * matrix + self.shrinkage * level

    def evaluate(self, free: Floats) -> Iterate:
        """cost - 2 mean: free of constraints, and with the same minimum up to its size."""
        pairs, whitening = self.pairs, self.whitening
        factor = free * whitening if self.diagonal else free @ whitening
        mapped = pairs.X * factor if self.diagonal else pairs.project(factor)
        floor = self.shrinkage * np.vdot(factor, factor) / len(whitening) * self._euclidean
        distances = np.sqrt((1 - self.shrinkage) * squared_distances(mapped, pairs.indices) + floor)
        mean, shares = self.weights @ distances, self.weights / np.maximum(distances, 1e-100)
        if self.diagonal:
            scatter = np.einsum("ij,ij->j", pairs.X, pulls(pairs.X, pairs.indices, shares))
            push = self.shrunk(scatter) * whitening**2
        else:
            push = whitening @ self.shrunk(pairs.scatter(shares)) @ whitening.T
        gradient = 2 * (free - (free * push if self.diagonal else free @ push))
        return Iterate(free, np.vdot(free, free) - 2 * mean, gradient, (mean, push))

    def lower_bound(self, iterate: Iterate) -> float:
        mean, push = iterate.details
        return float(1 / (mean * (push if self.diagonal else np.linalg.eigvalsh(push)).max()))

    def factor(self, free: Floats) -> Floats:
        """A factor of A."""
        if self.diagonal:
            return np.diag(np.sqrt(self.shrunk((free * self.whitening) ** 2)))
        factor = free @ self.whitening
        floor = np.sqrt(self.shrinkage * np.vdot(factor, factor) / len(factor))
        stacked = np.vstack([np.sqrt(1 - self.shrinkage) * factor, floor * np.eye(len(factor))])
        return np.asarray(np.linalg.qr(stacked, mode="r"))

    def free(self, factor: Floats) -> Floats:
        """The variable for an A, up to size. Its rank is full: no gradient could raise it."""
        size = len(self.cost)
        floor = self.shrinkage * np.vdot(factor, factor) / size
        if self.diagonal:
            costs = (np.sum(factor**2, axis=0) - floor).clip(0) / self.whitening**2
            return np.sqrt(costs / (costs.mean() or 1) + 1e-6)
        rows = psd_factor(factor.T @ factor - floor * np.eye(size))
        rows = np.linalg.solve(self.whitening.T, rows.T).T
        costs = rows.T @ rows
        return np.linalg.cholesky(costs / (np.trace(costs) / size or 1) + 1e-6 * np.eye(size)).T


def solve_spread(problem: SpreadProblem, monitor: Monitor, factor: Floats | None) -> Solution:
    """L-BFGS on a factor, from an earlier one if given, until the duality gap closes."""
    size = len(problem.cost)
    if factor is None:
        start: Floats = np.ones(size) if problem.diagonal else np.eye(size)
    else:
        start = problem.free(factor)
    start *= problem.evaluate(start).details[0] / np.vdot(start, start)  # the best on its ray
    lowest, bound, idle = np.inf, 0.0, 0
    for iterate in lbfgs(problem.evaluate, start):
        gap, free = lowest - bound, iterate.x / iterate.details[0]
        if (cost := float(np.vdot(free, free))) < lowest:
            best, lowest = free, cost
        bound = max(bound, problem.lower_bound(iterate))
        idle = 0 if lowest - bound < gap else idle + 1
        stop = monitor.record(lowest, lowest - bound)
        if stop or monitor.closes(lowest, lowest - bound) or idle > _PATIENCE:
            break
    return monitor.finish(problem.factor(best), lowest, lowest - bound, stop or Stop.STALLED)
