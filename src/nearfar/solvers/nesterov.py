"""Nesterov's three-stage method over the box Q: Algorithm 1 of Bian and Tao."""

from nearfar.base.arrays import Floats
from nearfar.base.linalg import psd_factor
from nearfar.solvers.box import BoxProblem
from nearfar.solvers.monitor import Monitor, Solution, Stop


def solve_by_nesterov(
    problem: BoxProblem, lipschitz: float, factor: Floats, offset: float, monitor: Monitor
) -> Solution:
    """Return the stage 1 iterate, which is the one with the O(1/k^2) guarantee.

    The prox-function is centred on the start, which is zero in the paper.
    """

    def project(matrix: Floats, scalar: float) -> tuple[Floats, float]:
        return psd_factor(matrix, problem.bound), min(max(scalar, 0), problem.bound)

    matrix = factor.T @ factor
    averaged_matrix, averaged_offset = matrix, offset
    stop = None
    while not stop:
        k = len(monitor.history)
        here = problem.at(psd_factor(matrix), offset)
        matrix_step, offset_step = here.gradient / lipschitz, here.offset_gradient / lipschitz

        first = problem.at(*project(matrix - matrix_step, offset - offset_step))

        averaged_matrix = averaged_matrix - (k + 1) / 2 * matrix_step
        averaged_offset = averaged_offset - (k + 1) / 2 * offset_step
        second_factor, second_offset = project(averaged_matrix, averaged_offset)

        share = (k + 1) / (k + 3)
        matrix = share * first.factor.T @ first.factor
        matrix += (1 - share) * second_factor.T @ second_factor
        offset = share * first.offset + (1 - share) * second_offset

        gap = problem.gap(first)
        stop = monitor.record(first.value, gap)
        if monitor.closes(first.value, gap):
            stop = Stop.CONVERGED
    return monitor.finish(first.factor, first.value, gap, stop, first.offset)
