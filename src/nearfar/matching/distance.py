"""Bian and Tao's problem with a diagonal matrix, on ramps of the dissimilarities.

Each dissimilarity goes through rising ramps, and a missing one has a cost of its own. The squared
distance is a sum of those with weights of 0 or more, and a pair is the same under a threshold.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.special import expit

from nearfar.base.arrays import Floats, Integers
from nearfar.base.compiled import kernel
from nearfar.pairwise.losses import LogLoss
from nearfar.storage.parts import part

TOP, MISSING = 100, 101  # a dissimilarity is kept in hundredths
_KNOTS = np.array([0, 5, 15, 30, 45, 60, 80, 100])
_RAMPS = np.clip((np.arange(MISSING + 1)[:, None] - _KNOTS[:-1]) / np.diff(_KNOTS), 0, 1)
BASIS = np.c_[
    _RAMPS * (np.arange(MISSING + 1) < MISSING)[:, None], np.arange(MISSING + 1) == MISSING
]
_MOST_STEPS, _MOST_CURVED, _THRESHOLD_PULL = 40, 3000, 0.1


def as_levels(dissimilarities: Floats) -> Integers:
    return np.nan_to_num(np.rint(dissimilarities.clip(0, 1) * TOP), nan=MISSING).astype(np.uint8)


@part("diagonal distance")
@dataclass(frozen=True)
class Distance:
    weights: Floats  # (dissimilarities, ramps and the gap)
    threshold: float
    gap: float = np.inf  # it is at most this far above the optimum of its problem

    @classmethod
    def of(cls, point: Floats, gap: float = np.inf) -> "Distance":
        return cls(point[:-1].reshape(-1, BASIS.shape[1]), float(point[-1]), gap)

    @property
    def point(self) -> Floats:
        return np.append(self.weights, self.threshold)

    def parts(self, levels: Integers) -> Floats:
        """Each dissimilarity's part in each pair's squared distance."""
        return (self.weights @ BASIS.T)[np.arange(levels.shape[1]), levels]

    def margins(self, levels: Integers) -> Floats:
        """The threshold less the squared distance, which is the log odds of being the same."""
        return self.threshold - _totals(levels, self.weights @ BASIS.T)


def fit_distance(
    levels: Integers,
    same: Floats,
    weights: Floats,
    centre: Distance,
    ridge: float,
    start: Distance | None = None,
    tol: float = 1e-2,
    offsets: Floats | float = 0.0,
) -> Distance:
    """The least weighted log loss plus `ridge` / 2 times the squared step from `centre`.

    `same` is from 0 to 1, and `offsets` are added to the margins. Each Newton step is solved
    exactly within the bounds.
    """
    origin, loss = centre.point, LogLoss()
    pulls = np.append(np.full(len(origin) - 1, ridge), ridge * _THRESHOLD_PULL)

    def objective(point: Floats) -> tuple[float, Floats]:
        margins = Distance.of(point).margins(levels) + offsets
        risk = weights @ (loss.value(margins) + (1 - same) * margins)
        return float(risk + pulls @ (point - origin) ** 2 / 2), margins

    point = (start or centre).point
    value, margins = objective(point)
    for steps_left in range(_MOST_STEPS, -1, -1):
        chances = expit(margins)
        slopes = weights * (chances - same)
        gradient = np.append(-_tallies(levels, slopes) @ BASIS, slopes.sum()) + pulls * (
            point - origin
        )
        # The ridge curves the objective at least this much, which bounds it from below.
        move = np.maximum(-gradient / pulls, -point)
        gap = float(-gradient @ move - pulls @ move**2 / 2)
        if gap <= tol * value or not steps_left:
            break
        step = _newton_step(levels, weights * chances * (1 - chances), gradient, pulls, point)
        for size in 0.5 ** np.arange(30):
            if (trial := objective(point + size * step))[
                0
            ] <= value + 1e-4 * size * gradient @ step:
                break
        point, (value, margins) = point + size * step, trial
    return Distance.of(point, gap)


def _newton_step(
    levels: Integers, curves: Floats, gradient: Floats, pulls: Floats, point: Floats
) -> Floats:
    """Of many pairs, the Hessian takes a sample that favours those near the threshold."""
    chances = (
        np.minimum(curves * _MOST_CURVED / (curves.sum() or 1), 1)
        if len(curves) > _MOST_CURVED
        else 1.0 * (curves > 0)
    )
    pairs = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
    rows = np.c_[-BASIS[levels[pairs]].reshape(len(pairs), len(point) - 1), np.ones(len(pairs))]
    free = (point > 0) | (gradient < 0)
    rows = rows[:, free] * np.sqrt(curves[pairs] / chances[pairs])[:, None]
    factor, step = cholesky(rows.T @ rows + np.diag(pulls[free])), np.zeros(len(point))
    wanted = factor @ point[free] - solve_triangular(factor, gradient[free], trans="T")
    step[free] = nnls(factor, wanted, maxiter=20 * len(point))[0] - point[free]
    return step


@kernel
def _totals(levels: Integers, tables: Floats) -> Floats:
    totals = np.zeros(len(levels))
    for pair in range(len(levels)):
        for place in range(levels.shape[1]):
            totals[pair] += tables[place, levels[pair, place]]
    return totals


@kernel
def _tallies(levels: Integers, values: Floats) -> Floats:
    tallies = np.zeros((levels.shape[1], MISSING + 1))
    for pair in range(len(levels)):
        for place in range(levels.shape[1]):
            tallies[place, levels[pair, place]] += values[pair]
    return tallies
