"""L-BFGS on a smooth parametrisation of the box Q: more evaluations, but cheap steps.

For any matrix L, the factor F = (I + L L.T / (4 bound))^-1 L has singular values between 0 and the
root of the bound, and reaches both ends. With c = bound sin^2(angle), no constraint is left.
"""

from collections.abc import Callable, Iterator

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.solvers.box import NOISE, BoxProblem, Point
from nearfar.solvers.factored import factor_preconditioner
from nearfar.solvers.lbfgs import Iterate, Preconditioner, lbfgs


def bounded(free: Floats, bound: float) -> tuple[Floats, Callable[[Floats], Floats]]:
    """F, and the map from a gradient by F to the gradient by L."""
    damping = np.linalg.inv(np.eye(len(free)) + free @ free.T / (4 * bound))
    factor = damping @ free

    def pull_back(gradient: Floats) -> Floats:
        direct = damping @ gradient
        coupling = direct @ factor.T
        return direct - (coupling + coupling.T) / (4 * bound) @ free

    return factor, pull_back


def unbounded(factor: Floats, bound: float) -> Floats:
    """The L that gives this factor, or one just inside the bound."""
    values, vectors = np.linalg.eigh(factor @ factor.T / bound)
    shrink = np.sqrt(0.999 / values.clip(0.999))
    stretch = 2 * shrink / (1 + np.sqrt(1 - values.clip(0, 0.999)))
    return vectors * stretch @ vectors.T @ factor


def factored_lbfgs(
    problem: BoxProblem, factor: Floats, offset: float, precise: bool
) -> Iterator[Point]:
    """A `Method`."""
    bound, size = problem.bound, factor.shape[1]

    def evaluate(x: Floats) -> Iterate:
        (factor, pull_back), angle = bounded(x[:-1].reshape(size, size), bound), x[-1]
        point = problem.at(factor, bound * np.sin(angle) ** 2, precise)
        gradient = pull_back(2 * factor @ point.gradient)
        angle_gradient = point.offset_gradient * bound * np.sin(2 * angle)
        return Iterate(x, point.value, np.append(gradient, angle_gradient), point)

    def precondition(iterate: Iterate) -> Preconditioner:
        point = iterate.details
        curvature, scatter = problem.curvature(point.factor, point.offset)
        inverse = factor_preconditioner(point.factor, point.gradient, curvature, scatter)
        angle_curvature = curvature * (bound * np.sin(2 * iterate.x[-1])) ** 2
        angle_curvature += 2 * bound * abs(point.offset_gradient) + 1e-14
        return lambda v: np.append(inverse(v[:-1].reshape(size, size)), v[-1] / angle_curvature)

    start = _interior_start(problem, factor, offset)
    for iterate in lbfgs(evaluate, start, precondition, noise=NOISE[precise]):
        yield iterate.details


def _interior_start(problem: BoxProblem, factor: Floats, offset: float) -> Floats:
    """Step inside Q: on its boundary the parametrisation's gradient vanishes."""
    size, inset = factor.shape[1], 1e-3
    variances = np.diag(problem.covariance)
    lift = np.diag(inset * np.minimum(problem.bound / 2, 1 / (size * variances)))
    values, vectors = np.linalg.eigh((1 - inset) * factor.T @ factor + lift)
    sines = np.sqrt(np.clip(values / problem.bound, 0, 1))
    free = 2 * np.sqrt(problem.bound) * np.tan(np.arcsin(sines) / 2)[:, None] * vectors.T
    return np.append(free, np.arcsin(np.sqrt(np.clip(offset / problem.bound, 1e-6, 1 - inset))))
