"""L-BFGS as a stream of iterates.

SciPy's takes no preconditioner, and its line search gives up once float32 values stop resolving
a decrease. Slopes stay accurate far longer, so this one falls back on them.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.compiled import kernel

Preconditioner = Callable[[Floats], Floats]

_STORED_ENTRIES = 2**20  # past this, fewer steps are remembered, to save memory and time


class Iterate(NamedTuple):
    """A point, the value and gradient there, and whatever else their evaluation produced."""

    x: Floats
    value: float
    gradient: Floats
    details: Any = None


def decreased(before: float, after: float, slope: float, end_slope: float, noise: float) -> bool:
    """Whether a step went downhill enough. The slopes are along the whole step, at its ends."""
    if abs(after - before) <= noise * abs(before):
        return end_slope <= -0.9 * slope
    return after <= before + 1e-4 * slope


def shorter(before: float, after: float, slope: float) -> float:
    """The share of a rejected step to try next: a parabola's minimum, within safe limits."""
    bend = after - before - slope
    return min(max(-slope / (2 * bend), 0.1), 0.5) if bend > 0 else 0.5


def lbfgs(
    evaluate: Callable[[Floats], Iterate],
    start: Floats,
    precondition: Callable[[Iterate], Preconditioner] | None = None,
    *,
    refresh: int = 5,
    noise: float = 1e-13,
) -> Iterator[Iterate]:
    """Yield the start and each later iterate, until no step goes downhill.

    `precondition` gives an approximate inverse Hessian at an iterate, and is asked again every
    `refresh` iterations. `noise` is the relative error of the values.
    """
    current = evaluate(start)
    memory = int(np.clip(_STORED_ENTRIES // start.size, 5, 20))
    steps, changes = np.empty((2, memory, start.size))
    n_stored = iteration = 0
    apply: Preconditioner = np.copy
    while True:
        yield current
        if precondition and iteration % refresh == 0:
            apply = precondition(current)
        order = np.arange(max(n_stored - memory, 0), n_stored) % memory
        direction = -current.gradient.ravel()
        shares = _remove_changes(direction, steps, changes, order)
        direction = apply(direction.reshape(start.shape)).ravel()
        if n_stored:
            step, change = steps[order[-1]], changes[order[-1]]
            direction *= (step @ change) / (change @ apply(change.reshape(start.shape)).ravel())
        elif not precondition:
            direction *= 0.1 * (np.linalg.norm(start) or 1) / (np.linalg.norm(direction) or 1)
        _add_steps(direction, steps, changes, order, shares)

        following = _line_search(evaluate, current, direction.reshape(start.shape), noise)
        if following is None:
            if n_stored == 0:
                return
            n_stored = 0
            continue
        step = (following.x - current.x).ravel()
        change = (following.gradient - current.gradient).ravel()
        if step @ change > 1e-150:
            steps[n_stored % memory], changes[n_stored % memory] = step, change
            n_stored += 1
        current, iteration = following, iteration + 1


def _line_search(
    evaluate: Callable[[Floats], Iterate], start: Iterate, direction: Floats, noise: float
) -> Iterate | None:
    """Shorten the step until it goes downhill, or lengthen it while the slope stays steep."""
    slope = float(np.vdot(start.gradient, direction))
    if not slope < 0:
        return None
    length, best, shortened = 1.0, None, False
    for _ in range(25):
        trial = evaluate(start.x + length * direction)
        end_slope = float(np.vdot(trial.gradient, direction))
        if decreased(start.value, trial.value, length * slope, length * end_slope, noise):
            if shortened or end_slope >= 0.95 * slope:
                return trial
            best, length = trial, 4 * length
        elif best is not None:
            break
        else:
            length, shortened = length * shorter(start.value, trial.value, length * slope), True
    return best


@kernel
def _remove_changes(vector: Floats, steps: Floats, changes: Floats, order: Any) -> Floats:
    """The first loop of the two-loop recursion, in place."""
    shares = np.empty((len(steps), 2))
    for slot in order[::-1]:
        along = curvature = 0.0
        for k in range(len(vector)):
            along += steps[slot, k] * vector[k]
            curvature += steps[slot, k] * changes[slot, k]
        share = along / curvature
        shares[slot, 0], shares[slot, 1] = share, curvature
        for k in range(len(vector)):
            vector[k] -= share * changes[slot, k]
    return shares


@kernel
def _add_steps(vector: Floats, steps: Floats, changes: Floats, order: Any, shares: Floats) -> None:
    """The second loop, in place."""
    for slot in order:
        along = 0.0
        for k in range(len(vector)):
            along += changes[slot, k] * vector[k]
        share = shares[slot, 0] - along / shares[slot, 1]
        for k in range(len(vector)):
            vector[k] += share * steps[slot, k]
