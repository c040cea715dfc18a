"""The point of a convex hull that is nearest to the origin, exactly, for many small hulls.

Minimising |D'w|^2 + (sum(w) - 1)^2 over w >= 0, then dividing w by its sum, gives that point's
weights. Lawson and Hanson's active-set method does so in finitely many steps, and only ever holds
independent points, so repeated or surplus points do no harm.
"""

import numpy as np

from nearfar.base.arrays import Floats, Integers, blocks
from nearfar.base.compiled import inlined, kernel
from nearfar.base.resources import Workers

_NEGLIGIBLE = 1e-13


def hull_weights(X: Floats, neighbors: Integers, workers: Workers) -> Floats:
    """For each row, the weights >= 0 with sum 1 that best rebuild it from its neighbours."""

    def solve(rows: slice) -> Floats:
        differences = X[neighbors[rows]] - X[rows, None]
        return _hull_weights(differences @ differences.transpose(0, 2, 1))

    size = max(1, 2**17 // (neighbors.shape[1] * max(neighbors.shape[1], X.shape[1])))
    return np.concatenate(list(workers.map(solve, blocks(0, len(X), size))))


@kernel
def _hull_weights(grams: Floats) -> Floats:
    count, k, _ = grams.shape
    weights = np.zeros((count, k))
    active, trial, cholesky = np.empty(k, np.intp), np.empty(k), np.empty((k, k))
    for problem in range(count):
        gram, w = grams[problem], weights[problem]
        scale = 1e-300
        for i in range(k):
            scale = max(scale, gram[i, i])
        for i in range(k):
            for j in range(k):
                gram[i, j] = gram[i, j] / scale + 1

        size = 0
        for _ in range(10 * k):
            entering = _steepest(gram, w)
            if entering < 0:
                break
            active[size] = entering
            size += 1
            if not _solve_active(gram, active, size, cholesky, trial) or trial[size - 1] <= 0:
                break  # the newcomer adds nothing but rounding error
            while True:
                remaining = _move_towards(w, trial, active, size)
                if remaining == size:
                    break
                size = remaining
                _solve_active(gram, active, size, cholesky, trial)
        total = w.sum()
        for i in range(k):
            w[i] /= total
    return weights


@inlined
def _steepest(gram: Floats, w: Floats) -> int:
    """The unused point that would help most, or -1 at the optimum."""
    best, best_slope = -1, _NEGLIGIBLE
    for i in range(len(w)):
        if w[i] == 0:
            slope = 1.0
            for j in range(len(w)):
                slope -= gram[i, j] * w[j]
            if slope > best_slope:
                best, best_slope = i, slope
    return best


@inlined
def _solve_active(gram: Floats, active: Integers, size: int, lower: Floats, trial: Floats) -> bool:
    """Solve gram @ trial = 1 on the active points. False if they are dependent."""
    for i in range(size):
        for j in range(i + 1):
            entry = gram[active[i], active[j]]
            for m in range(j):
                entry -= lower[i, m] * lower[j, m]
            if i == j and entry < _NEGLIGIBLE / 100:
                return False
            lower[i, j] = np.sqrt(entry) if i == j else entry / lower[j, j]
        entry = 1.0
        for m in range(i):
            entry -= lower[i, m] * trial[m]
        trial[i] = entry / lower[i, i]
    for i in range(size - 1, -1, -1):
        for m in range(i + 1, size):
            trial[i] -= lower[m, i] * trial[m]
        trial[i] /= lower[i, i]
    return True


@inlined
def _move_towards(w: Floats, trial: Floats, active: Integers, size: int) -> int:
    """Move w towards `trial` until a weight reaches zero, and return how many stay active."""
    share, blocking = 1.0, -1
    for i in range(size):
        if trial[i] <= 0 and w[active[i]] <= share * (w[active[i]] - trial[i]):
            share, blocking = w[active[i]] / (w[active[i]] - trial[i]), i
    kept = 0
    for i in range(size):
        point = active[i]
        w[point] += share * (trial[i] - w[point])
        if i == blocking or w[point] <= 0:
            w[point] = 0
        else:
            active[kept] = point
            kept += 1
    return kept
