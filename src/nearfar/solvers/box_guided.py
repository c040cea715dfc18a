"""Steps over the box Q that a cheap, similar problem finds, so that a costly one needs few."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.linalg import without_dust
from nearfar.solvers.box import NOISE, BoxProblem, Method, Point, solve_in_box
from nearfar.solvers.monitor import Monitor

_USUAL_SHRINKING, _LEAST_SHRINKING = 100.0, 2.0  # of the gap, in one step
_MOST_INNER_STEPS = 50


@dataclass(frozen=True)
class Guided:
    """A `Method`. Each step minimises the `guide`, tilted to have the problem's gradient here.

    That is a Newton step with the guide's curvature. Once it stops helping, `method` goes on alone.
    """

    guide: BoxProblem
    method: Method
    monitor: Monitor

    def __call__(
        self, problem: BoxProblem, factor: Floats, offset: float, precise: bool
    ) -> Iterator[Point]:
        if not precise:
            point = problem.at(factor, offset, precise)
            gap, shrinking = problem.gap(point), _USUAL_SHRINKING
            yield point
            while shrinking > _LEAST_SHRINKING:
                # A point that will probably be the last must be precise, to serve as certificate.
                last = bool(self.monitor.closes(point.value, gap / shrinking))
                following = problem.at(*self._step(point, gap), last)
                if following.value > point.value + NOISE[False] * abs(point.value):
                    break
                point, gap, last_gap = following, problem.gap(following), gap
                yield point
                shrinking = last_gap / gap  # a gap of 0 has ended the solve
            factor, offset = point.factor, point.offset
        yield from self.method(problem, factor, offset, precise)

    def _step(self, point: Point, gap: float) -> tuple[Floats, float]:
        reachable = gap / (3 * _USUAL_SHRINKING * max(abs(point.value), gap))
        tol = max(self.monitor.tol / 4, reachable)
        stage = self.monitor.stage("a step in blocks", tol=tol, max_iter=_MOST_INNER_STEPS)
        tilted = _tilted(self.guide, point)
        found = solve_in_box(tilted, self.method, point.factor, point.offset, stage, False)
        return without_dust(found.factor, self.guide.covariance), found.offset


def _tilted(guide: BoxProblem, point: Point) -> BoxProblem:
    """The guide plus the plane that gives it the point's value and derivatives."""
    own = guide.at(point.factor, point.offset, False)
    tilt, offset_tilt = point.gradient - own.gradient, point.offset_gradient - own.offset_gradient

    def plane(factor: Floats, offset: float) -> float:
        return float(np.vdot(factor @ tilt, factor) + offset_tilt * offset)

    shift = point.value - own.value - plane(point.factor, point.offset)

    def function(factor: Floats, offset: float, precise: bool) -> tuple[float, Floats, float]:
        if factor is point.factor and offset == point.offset:
            return point.value, point.gradient, point.offset_gradient
        value, gradient, slope = guide.function(factor, offset, precise)
        return value + shift + plane(factor, offset), gradient + tilt, slope + offset_tilt

    return replace(guide, function=function)
