"""Smooth convex problems over Q = {0 <= M <= bound * I, 0 <= c <= bound}, and their certificate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.linalg import without_dust
from nearfar.solvers.monitor import Monitor, Solution, Stop

# The relative error of a value, by whether it was computed precisely.
NOISE = {True: 1e-13, False: 1e-6}
_PATIENCE = {True: 200, False: 12}


class Point(NamedTuple):
    """M = factor.T @ factor and c, with the value and the derivatives there."""

    factor: Floats
    offset: float
    value: float
    gradient: Floats
    offset_gradient: float
    precise: bool = False


@dataclass(frozen=True)
class BoxProblem:
    """What the solvers may ask of a problem.

    `function(factor, c, precise)` gives the value and the derivatives by M and by c.
    `curvature(factor, c)` gives (h, S): the second derivative is about h along c, and about
    2 h tr(S D S D) along a change D of M. `covariance` measures the size of a direction of M.
    """

    function: Callable[[Floats, float, bool], tuple[float, Floats, float]]
    curvature: Callable[[Floats, float], tuple[float, Floats]]
    covariance: Floats
    bound: float
    has_fast_form: bool = False

    def at(self, factor: Floats, offset: float, precise: bool = True) -> Point:
        return Point(factor, offset, *self.function(factor, offset, precise), precise)

    def gap(self, point: Point) -> float:
        """The Frank-Wolfe gap: how far the tangent plane falls below the value, over all of Q."""
        here = np.vdot(point.factor @ point.gradient, point.factor)
        here += point.offset_gradient * point.offset
        slopes = np.append(np.linalg.eigvalsh(point.gradient), point.offset_gradient)
        return float(here - self.bound * np.minimum(slopes, 0).sum())


# Given a start (factor, c) and whether to be precise, yields ever better points of Q.
Method = Callable[[BoxProblem, Floats, float, bool], Iterator[Point]]


def solve_in_box(
    problem: BoxProblem,
    method: Method,
    factor: Floats,
    offset: float,
    monitor: Monitor,
    certified: bool = True,
) -> Solution:
    """Follow `method`, in the fast form while that helps, until a precise gap closes."""
    for precise in (False, True) if problem.has_fast_form else (True,):
        points = method(problem, factor, offset, precise)
        point, stop = _follow(points, problem, monitor, precise)
        if not certified:  # only a start, for which the fast form is enough
            return monitor.finish(point.factor, point.value, None, stop, point.offset)
        factor, offset = without_dust(point.factor, problem.covariance), point.offset
        known = point.precise and len(factor) == len(point.factor)
        final = point._replace(factor=factor) if known else problem.at(factor, offset)
        gap = problem.gap(final)
        if precise and not monitor.closes(final.value, gap):
            final, gap = point, problem.gap(point)  # the dust mattered
        if stop in (Stop.MAX_ITER, Stop.MAX_TIME) or monitor.closes(final.value, gap):
            break
    return monitor.finish(final.factor, final.value, gap, stop, offset)


def _follow(
    points: Iterator[Point], problem: BoxProblem, monitor: Monitor, precise: bool
) -> tuple[Point, Stop]:
    lowest_value = lowest_gap = np.inf
    idle = 0
    for point in points:
        gap = problem.gap(point)
        limit = monitor.record(point.value, gap)
        if monitor.closes(point.value, gap):
            return point, Stop.CONVERGED
        if limit:
            return point, limit
        improved = gap < lowest_gap or point.value + NOISE[precise] * point.value < lowest_value
        lowest_value, lowest_gap = min(lowest_value, point.value), min(lowest_gap, gap)
        idle = 0 if improved else idle + 1
        if idle > _PATIENCE[precise]:
            break
    return point, Stop.STALLED
