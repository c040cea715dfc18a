"""Minimising <C, A> + sum of w max(0, 1 - margin(A)) over A >= 0, for a positive definite C.

An augmented Lagrangian smooths the hinges, and L-BFGS minimises it over a factor of A whose rank
adapts. Multipliers z in [0, w] with sum(z * d margin / dA) <= C prove the lower bound sum(z), and
any z can be scaled down until that holds.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.compiled import kernel
from nearfar.base.linalg import principal_rows, whitener
from nearfar.pairwise.comparisons import Comparisons
from nearfar.solvers.factored import factor_preconditioner
from nearfar.solvers.lbfgs import Iterate, Preconditioner, lbfgs
from nearfar.solvers.monitor import Monitor, Solution, Stop

_STEPS_PER_ROUND = 60
_FIRST_STIFFNESS, _STIFFENING, _MOST_STIFFNESS = 0.7, 1.5, 30.0
_IDLE_ROUNDS = 100


@dataclass(frozen=True)
class HingeProblem:
    """The cost C, the comparisons whose margins should reach 1, and their weights w."""

    cost: Floats
    comparisons: Comparisons
    weights: Floats

    @cached_property
    def whitening(self) -> Floats:
        """W with W C W' = I. The solver works on G, where the factor of A is G W."""
        return whitener(self.cost)

    def margins(self, factor: Floats) -> Floats:
        return self.comparisons.margins(self.comparisons.pairs.squared_distances(factor))

    def objective(self, factor: Floats) -> float:
        shortfalls = (1 - self.margins(factor)).clip(0)
        return float(np.vdot(factor @ self.cost, factor) + self.weights @ shortfalls)

    def push(self, multipliers: Floats, near_sign: int = -1) -> Floats:
        """The derivative by A of the sum of multipliers times margins."""
        return self.comparisons.pairs.scatter(self.comparisons.pair_weights(multipliers, near_sign))

    def whitened(self, matrix: Floats) -> Floats:
        return self.whitening @ matrix @ self.whitening.T

    def lower_bound(self, multipliers: Floats) -> float:
        largest = np.linalg.eigvalsh(self.whitened(self.push(multipliers)))[-1]
        return float(multipliers.sum() / max(largest, 1))

    def lowest_rank(self, factor: Floats, lower_bound: float, monitor: Monitor) -> Floats:
        """Drop the faintest directions for as long as the gap stays closed, or they are dust."""
        rows, costs = principal_rows(factor, self.cost)
        rank = np.count_nonzero(costs > 1e-10 * self.objective(rows))
        for fewer in range(np.count_nonzero(costs > monitor.tol * self.objective(rows)), rank):
            objective = self.objective(rows[:fewer])
            if monitor.closes(objective, objective - lower_bound):
                return rows[:fewer]
        return rows[:rank]


def solve_hinge(
    problem: HingeProblem,
    monitor: Monitor,
    factor: Floats | None = None,
    multipliers: Floats | None = None,
) -> Solution:
    """Solve until the duality gap closes, from an earlier factor and multipliers if given."""
    size, total = len(problem.cost), problem.weights.sum()
    if problem.lower_bound(problem.weights) >= total:  # no direction is worth its cost
        zero = monitor.finish(np.zeros((0, size)), total, 0, Stop.CONVERGED)
        return replace(zero, multipliers=problem.weights)
    spread = problem.whitened(problem.push(problem.weights / total, near_sign=1))
    if factor is None or not factor.any():
        free = whitener(size * spread / 4 + np.trace(spread) / 400 * np.eye(size))
    else:
        free = factor @ problem.cost @ problem.whitening.T
    proof = np.zeros_like(problem.weights) if multipliers is None else multipliers
    lagrangian = _Lagrangian(problem, proof, _FIRST_STIFFNESS, spread)
    best, lowest = free, problem.objective(free @ problem.whitening)
    bound, idle, stop = problem.lower_bound(proof), 0, None

    while not stop:
        gap = lowest - bound
        steps = lbfgs(lagrangian.evaluate, free, lagrangian.precondition, refresh=20)
        for count, iterate in enumerate(islice(steps, _STEPS_PER_ROUND)):
            objective, estimate = iterate.details
            if objective < lowest:
                best, lowest = iterate.x, objective
            stop = monitor.record(lowest, lowest - bound)
            # The relative gradient is about the relative error that it leaves in the bound.
            slope = np.linalg.norm(iterate.gradient) / (np.linalg.norm(iterate.x) or 1)
            if stop or (count and slope < 0.3 * gap / lowest):
                break

        pushes, directions = np.linalg.eigh(problem.whitened(problem.push(estimate)))
        if estimate.sum() / max(pushes[-1], 1) > bound:
            bound, proof = estimate.sum() / max(pushes[-1], 1), estimate
        idle = 0 if lowest - bound < gap else idle + 1
        if monitor.closes(lowest, lowest - bound):
            stop = Stop.CONVERGED
        elif idle > _IDLE_ROUNDS:
            stop = Stop.STALLED

        free = _adapt_rank(iterate.x, pushes, directions)
        lagrangian.multipliers = estimate
        # Stiffen only while the multipliers, not the inner solves, hold the gap open.
        if abs(objective - estimate.sum()) > 2 * (pushes[-1] - 1) * objective:
            lagrangian.stiffness = min(lagrangian.stiffness * _STIFFENING, _MOST_STIFFNESS)

    factor = problem.lowest_rank(best @ problem.whitening, bound, monitor)
    objective = problem.objective(factor)
    return replace(monitor.finish(factor, objective, objective - bound, stop), multipliers=proof)


@dataclass
class _Lagrangian:
    """The objective with each hinge rounded off over a margin of 1 / stiffness."""

    problem: HingeProblem
    multipliers: Floats
    stiffness: float
    spread: Floats  # the whitened scatter of all the pairs

    def evaluate(self, free: Floats) -> Iterate:
        problem, comparisons = self.problem, self.problem.comparisons
        # Rows of zeros round the width up to what the compiled loops take in one step.
        padding = np.zeros((-len(free) % 4, free.shape[1]))
        projected = comparisons.pairs.project(np.vstack([free @ problem.whitening, padding]))
        smoothed, exact, multipliers, pair_weights = hinge_pass(
            comparisons.pairs.projected_distances(projected),
            comparisons.near,
            comparisons.far,
            problem.weights,
            self.multipliers,
            self.stiffness,
        )
        cost = np.vdot(free, free)
        push = comparisons.pairs.factor_scatter(projected, pair_weights)[: len(free)]
        push = push @ problem.whitening.T
        return Iterate(free, cost + smoothed, 2 * (free - push), (cost + exact, multipliers))

    def precondition(self, iterate: Iterate) -> Preconditioner:
        problem, multipliers = self.problem, iterate.details[1]
        bent = problem.weights * ((multipliers > 0) & (multipliers < problem.weights))
        total = bent.sum() + problem.weights.mean()
        scatter = problem.whitened(problem.push(bent / total, near_sign=1))
        scatter += 0.05 * (np.trace(scatter) / np.trace(self.spread) + 1e-3) * self.spread
        gradient = np.eye(len(scatter)) - problem.whitened(problem.push(multipliers))
        return factor_preconditioner(iterate.x, gradient, self.stiffness * total / 2, scatter)


def _adapt_rank(free: Floats, pushes: Floats, directions: Floats) -> Floats:
    """Drop rows that have faded, and seed the missing directions that are worth their cost."""
    _, lengths, basis = np.linalg.svd(free, full_matrices=False)
    kept = lengths > 1e-3 * lengths[0]
    rows, basis = lengths[kept, None] * basis[kept], basis[kept]
    wanted = directions[:, pushes > 1].T
    _, novelty, missing = np.linalg.svd(wanted - wanted @ basis.T @ basis, full_matrices=False)
    return np.vstack([rows, 3e-3 * (lengths[0] or 1) * missing[novelty > 0.05]])


@kernel
def hinge_pass(
    distances: Floats,
    near: Integers,
    far: Integers,
    weights: Floats,
    multipliers: Floats,
    stiffness: float,
) -> tuple[float, float, Floats, Floats]:
    """The smoothed and the exact sum of hinges, the next multipliers, and their sum by pair."""
    smoothed = exact = 0.0
    updated, pair_weights = np.empty(len(near)), np.zeros(len(distances))
    for t in range(len(near)):
        updated[t] = 1 + distances[np.uint64(near[t])] - distances[np.uint64(far[t])]
    for t in range(len(near)):  # apart from the look-ups, this loop vectorises
        shortfall, rate = updated[t], stiffness * weights[t] + 1e-300
        z = min(max(multipliers[t] + rate * shortfall, 0.0), weights[t])
        smoothed += z * shortfall - (z - multipliers[t]) ** 2 / (2 * rate)
        exact += weights[t] * max(shortfall, 0.0)
        updated[t] = z
    for t in range(len(near)):
        pair_weights[np.uint64(far[t])] += updated[t]
        pair_weights[np.uint64(near[t])] -= updated[t]
    return smoothed, exact, updated, pair_weights
