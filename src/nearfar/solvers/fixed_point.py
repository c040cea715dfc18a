"""Zhong, Huang and Liu's fixed-point iteration: a subgradient step, then eigenvalue shrinkage."""

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.linalg import psd_factor
from nearfar.solvers.hinge import HingeProblem
from nearfar.solvers.monitor import Monitor, Solution, Stop

_CHECK_EVERY = 100


def solve_by_fixed_point(
    problem: HingeProblem, step_size: float, factor: Floats, monitor: Monitor
) -> Solution:
    """Return the best iterate, since a fixed step circles the optimum without settling.

    The cost includes the trace penalty mu I, so stepping along it lowers every eigenvalue by
    step_size * mu, and the projection then cuts them at zero: together, the paper's shrinkage.
    """
    best, lowest, bound = factor, np.inf, 0.0
    recent = np.zeros_like(problem.weights)
    stop = None
    while not stop:
        matrix, shortfalls = factor.T @ factor, 1 - problem.margins(factor)
        violated = problem.weights * (shortfalls > 0)
        objective = float(np.vdot(matrix, problem.cost) + violated @ shortfalls)
        if objective < lowest:
            best, lowest = factor, objective
        factor = psd_factor(matrix - step_size * (problem.cost - problem.push(violated)))

        # How often each hinge was active estimates its multiplier.
        steps = len(monitor.history) + 1
        recent += (violated - recent) * 3 / (steps + 2)
        stop = monitor.record(objective, objective - bound)
        if stop or steps % _CHECK_EVERY == 0:
            bound = max(bound, problem.lower_bound(recent))
            if monitor.closes(lowest, lowest - bound):
                stop = Stop.CONVERGED
    best = problem.lowest_rank(best, bound, monitor)
    lowest = problem.objective(best)
    return monitor.finish(best, lowest, lowest - bound, stop)
