"""Bregman projections under the LogDet divergence, for soft bounds on squared distances.

A pair with bound b and weight w has a multiplier z, and A is the inverse of I + sum(z v v') over
the pairs' differences v. Its slack s has 1/s = 1/b - z/w. A projection changes one z until the
pair's distance meets its slack, which is exact coordinate ascent on the dual.
"""

from dataclasses import dataclass

import numpy as np

from nearfar.base.arrays import Floats, Integers, blocks
from nearfar.base.compiled import kernel
from nearfar.base.linalg import whitener
from nearfar.solvers.logdet import LogDetProblem, PairLoss
from nearfar.solvers.monitor import Monitor, Solution, Stop

_PRODUCTS_PER_CALL = 2**26  # Ctrl-C is only seen between calls of a kernel
_PATIENCE = 100


@dataclass(frozen=True)
class SoftBounds:
    """The loss w (r - log r - 1) of each pair that breaks its bound, where r = distance / bound."""

    bounds: Floats
    signs: Floats  # +1 for an upper bound and -1 for a lower one
    weights: Floats

    def __call__(self, distances: Floats) -> PairLoss:
        broken = self.signs * (distances - self.bounds) > 0
        ratios = np.where(broken, np.maximum(distances / self.bounds, 1e-100), 1)
        value = self.weights @ (ratios - 1 - np.log(ratios))
        return PairLoss(value, self.weights * (1 - 1 / ratios) / self.bounds, self.weights * broken)


def solve_by_projections(problem: LogDetProblem, monitor: Monitor, factor: Floats) -> Solution:
    """One iteration is a sweep over the pairs. `problem.loss` must be `SoftBounds`."""
    pairs, soft = problem.pairs, problem.loss
    assert isinstance(soft, SoftBounds)
    best, identity = problem.evaluate(factor), np.eye(len(factor))
    bound, share = best.details.lower_bound()
    # From the identity the multipliers are zero. From elsewhere, the start's slopes suggest them.
    multipliers = best.details.loss.slopes * (0 if np.array_equal(factor, identity) else share)
    parts = blocks(0, len(pairs), max(1, _PRODUCTS_PER_CALL // factor.size))
    limits = soft.bounds, soft.signs, soft.weights
    rng, lowest_gap, idle = np.random.default_rng(0), np.inf, 0
    while True:
        # Rebuilt each sweep, so that rounding cannot build up between A and the multipliers.
        factor = whitener(identity + pairs.scatter(multipliers), ridge=1e-16)
        best = min(best, problem.evaluate(factor), key=lambda iterate: iterate.value)
        slack_terms = soft.weights @ np.log1p(-multipliers * soft.bounds / soft.weights)
        bound = max(bound, slack_terms - 2 * np.linalg.slogdet(factor)[1])
        gap = best.value - bound
        idle = 0 if gap < lowest_gap else idle + 1
        lowest_gap, stop = min(lowest_gap, gap), monitor.record(best.value, gap)
        if stop or monitor.closes(best.value, gap) or idle > _PATIENCE:
            return monitor.finish(best.x, best.value, gap, stop or Stop.STALLED)
        matrix = factor.T @ factor
        # A run of pairs of one kind would swing the matrix far out, and the next run back.
        order = rng.permutation(len(pairs))
        for part in parts:
            _project(matrix, multipliers, order[part], pairs.X, pairs.indices, *limits)


@kernel
def _project(
    matrix: Floats,
    multipliers: Floats,
    order: Integers,
    X: Floats,
    indices: Integers,
    bounds: Floats,
    signs: Floats,
    weights: Floats,
) -> None:
    """Project onto each pair's constraint in turn, changing `matrix` and `multipliers`."""
    size = len(matrix)
    difference, image = np.empty(size), np.empty(size)
    for pair in order:
        for k in range(size):
            difference[k] = X[indices[pair, 0], k] - X[indices[pair, 1], k]
        distance = 0.0
        for k in range(size):
            entry = 0.0
            for m in range(size):
                entry += matrix[k, m] * difference[m]
            image[k] = entry
            distance += entry * difference[k]
        if distance <= 0:
            continue
        z, weight = multipliers[pair], weights[pair]
        change = (1 / bounds[pair] - z / weight - 1 / distance) * weight / (weight + 1)
        if signs[pair] * (z + change) < 0:
            change = -z
        if change != 0:
            multipliers[pair] = z + change
            step = change / (1 + change * distance)
            for k in range(size):
                scaled = step * image[k]
                for m in range(size):
                    matrix[k, m] -= scaled * image[m]
