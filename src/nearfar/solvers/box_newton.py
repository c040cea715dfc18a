"""A projected quasi-Newton method over the box Q: few evaluations, many eigendecompositions.

Each step minimises a BFGS model over Q by ADMM. It works in coordinates whitened by the problem's
curvature, where the model is a multiple of the identity plus a low-rank term, and where Q is the
intersection of two cones that each have a closed-form projection.
"""

from collections import deque
from collections.abc import Iterator

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.linalg import psd_factor, psd_part
from nearfar.solvers.box import NOISE, BoxProblem, Point
from nearfar.solvers.lbfgs import decreased, shorter

_MEMORY = 20
_MAX_SWEEPS = 50
_RELAXATION = 1.6
_STEP_ACCURACY = 0.15


class ProjectedQuasiNewton:
    """A `Method`. It keeps what it learns of the curvature, for a later, similar problem."""

    def __init__(self) -> None:
        # Each vector here is M's entries followed by c.
        self._secants: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
        self._multipliers: list[Floats] = []

    def __call__(
        self, problem: BoxProblem, factor: Floats, offset: float, precise: bool
    ) -> Iterator[Point]:
        point = problem.at(factor, offset, precise)
        iteration, accuracy = 0, _STEP_ACCURACY
        while True:
            yield point
            if iteration < 10 or iteration % 5 == 0:
                space = _Whitened(*problem.curvature(point.factor, point.offset), problem.bound)
            iteration += 1
            target = self._minimize_model(space, point, accuracy)
            following = _backtrack(problem, point, target, precise)
            if following is None:
                if accuracy < 1e-4:
                    return
                accuracy /= 10  # the model was not minimised well enough to give a way down
                self._secants.clear()
                continue
            step = _position(following) - _position(point)
            change = _slope(following) - _slope(point)
            if step @ change > 1e-150:
                self._secants.append((step, change))
            point, accuracy = following, _STEP_ACCURACY

    def _minimize_model(
        self, space: "_Whitened", point: Point, accuracy: float
    ) -> tuple[Floats, float]:
        x, gradient = space.position(_position(point)), space.slope(_slope(point))
        model = _Model(space, self._secants)
        penalty = model.scale
        # The scaled multipliers of the lower cone and of the upper one.
        lower_dual, upper_dual = [space.slope(m) / penalty for m in self._multipliers] or [
            np.zeros_like(x)
        ] * 2
        lower = upper = x
        for _ in range(_MAX_SWEEPS):
            pull = penalty * (lower - lower_dual + upper - upper_dual - 2 * x)
            free = x + model.solve(pull - gradient)
            previous = lower
            lower_dual = lower_dual + lower + _RELAXATION * (free - lower)
            upper_dual = upper_dual + upper + _RELAXATION * (free - upper)
            lower, upper = space.above_zero(lower_dual), space.below_bound(upper_dual)
            lower_dual, upper_dual = lower_dual - lower, upper_dual - upper

            allowed = accuracy * np.linalg.norm(lower - x)
            if sum(np.linalg.norm(lower - other) for other in (upper, free, previous)) <= allowed:
                factor, offset = space.feasible(lower)
                landed = space.position(np.append(factor.T @ factor, offset))
                if np.linalg.norm(landed - lower) <= allowed:
                    break
        else:
            factor, offset = space.feasible(lower)
        self._multipliers = [space.plain_slope(penalty * dual) for dual in (lower_dual, upper_dual)]
        return factor, offset


class _Whitened:
    """Coordinates in which the estimated Hessian is `scale` times the identity."""

    def __init__(self, curvature: float, scatter: Floats, bound: float) -> None:
        values, vectors = np.linalg.eigh(scatter)
        # Below this, a direction's whole range hardly changes a margin.
        values = np.maximum(values, 0) + 0.1 / bound
        self.scale = 2 * curvature
        self._forward, self._backward = vectors * np.sqrt(values), vectors / np.sqrt(values)
        self._ceiling = np.diag(bound * values)
        self._bound = bound

    def position(self, vector: Floats) -> Floats:
        return self._congruence(vector, self._forward, 0.5)

    def slope(self, vector: Floats) -> Floats:
        return self._congruence(vector, self._backward, 2)

    def plain_slope(self, vector: Floats) -> Floats:
        return self._congruence(vector, self._forward.T, 0.5)

    def above_zero(self, vector: Floats) -> Floats:
        return np.append(psd_part(self._matrix(vector)), min(max(vector[-1], 0), self._bound / 2))

    def below_bound(self, vector: Floats) -> Floats:
        return vector - np.append(psd_part(self._matrix(vector) - self._ceiling), 0)

    def feasible(self, vector: Floats) -> tuple[Floats, float]:
        """The nearest point of Q, in the problem's own coordinates."""
        factor = psd_factor(self._matrix(vector)) @ self._backward.T
        return _clipped(factor, self._bound), 2 * vector[-1]

    def _matrix(self, vector: Floats) -> Floats:
        return vector[:-1].reshape(self._ceiling.shape)

    def _congruence(self, vectors: Floats, basis: Floats, offset_scale: float) -> Floats:
        """Of one vector, or of each row."""
        count = vectors.shape[:-1]
        matrices = basis.T @ vectors[..., :-1].reshape(*count, *basis.shape) @ basis
        return np.concatenate([matrices.reshape(*count, -1), offset_scale * vectors[..., -1:]], -1)


class _Model:
    """The limited-memory BFGS matrix B, in compact form."""

    def __init__(self, space: _Whitened, secants: deque[tuple[Floats, Floats]]) -> None:
        self.scale = space.scale
        self._basis = None
        if secants:
            steps, changes = map(np.array, zip(*secants, strict=True))
            steps, changes = space.position(steps), space.slope(changes)
            lengths = np.linalg.norm(steps, axis=1, keepdims=True)
            steps, changes = steps / lengths, changes / lengths
            self.scale = float(np.linalg.norm(changes[-1]))
            products = steps @ changes.T
            below, diagonal = np.tril(products, -1), np.diag(np.diag(products))
            middle = np.block([[self.scale * steps @ steps.T, below], [below.T, -diagonal]])
            self._basis = np.vstack([self.scale * steps, changes])
            self._core = np.linalg.pinv(
                3 * self.scale * middle - self._basis @ self._basis.T, hermitian=True
            )

    def solve(self, vector: Floats) -> Floats:
        """(B + 2 scale I)^-1 times the vector, by Woodbury's identity."""
        if self._basis is not None:
            vector = vector + (self._core @ (self._basis @ vector)) @ self._basis
        return vector / (3 * self.scale)


def _backtrack(
    problem: BoxProblem, point: Point, target: tuple[Floats, float], precise: bool
) -> Point | None:
    factor, offset = target
    step = np.append(factor.T @ factor, offset) - _position(point)
    slope = _slope(point) @ step
    if not slope < 0:
        return None
    for _ in range(20):
        trial = problem.at(factor, offset, precise)
        if decreased(point.value, trial.value, slope, _slope(trial) @ step, NOISE[precise]):
            return trial
        share = shorter(point.value, trial.value, slope)
        step, slope = share * step, share * slope
        mixed = np.vstack([np.sqrt(1 - share) * point.factor, np.sqrt(share) * factor])
        factor, offset = np.linalg.qr(mixed).R, point.offset + step[-1]
    return None


def _clipped(factor: Floats, bound: float) -> Floats:
    """Cap the singular values. Acting from the left keeps columns of tiny scale accurate."""
    values, vectors = np.linalg.eigh(factor @ factor.T)
    return (vectors * np.sqrt(bound / np.maximum(values, bound))).T @ factor


def _position(point: Point) -> Floats:
    return np.append(point.factor.T @ point.factor, point.offset)


def _slope(point: Point) -> Floats:
    return np.append(point.gradient, point.offset_gradient)
