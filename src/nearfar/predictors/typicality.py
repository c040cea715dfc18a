"""How ordinary a row is, from how isolated it is among the cases."""

from dataclasses import dataclass

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.predictors.cases import Cases
from nearfar.predictors.centres import Centres
from nearfar.predictors.held_out import N_NEAREST, HeldOutRows, Validator
from nearfar.storage.parts import part

_MOST_ROWS, _FEWEST_ADDED = 3000, 4


@part("typicality by cases")
@dataclass(frozen=True)
class Typicality:
    """By the mean distance to the nearest few rows."""

    isolations: Floats  # of rows like the training rows, sorted

    @classmethod
    def fitted(cls, validator: Validator, held_out: list[HeldOutRows]) -> "Typicality":
        own = validator.ask(validator.itself(_MOST_ROWS), N_NEAREST).isolations
        return cls(np.sort(_inflation(validator, held_out[0]) * own))

    def __call__(self, cases: Cases, points: Floats, isolations: Floats) -> Floats:
        # Rounding, which depends on the batch, must not part a row from cases that equal it.
        rounding = 1e-6 * isolations + 1e-10 * np.abs(points).max(axis=1)
        ranks = np.searchsorted(self.isolations, isolations - rounding)
        return 1 - ranks / (len(self.isolations) + 1)


@part("typicality by centres")
@dataclass(frozen=True)
class CentreTypicality(Typicality):
    """By the distance to the nearest class's centre."""

    n_fitted: int | None = None  # rows; the metric has not seen a class that has only later ones

    @classmethod
    def fitted(cls, validator: Validator, held_out: list[HeldOutRows]) -> "Typicality":
        cases, distances = validator.cases, []
        for rows in held_out:
            centres = Centres(rows.points, cases.targets, cases.weights)
            distances.append(centres.held_out(rows.own, cases.copies, validator.groups))
        return cls(np.sort(np.concatenate(distances)), cases.members.n_given)

    def __call__(self, cases: Cases, points: Floats, isolations: Floats) -> Floats:
        distances, nearest = cases.centres.nearest(points)
        typicality = _smooth_ranks(self.isolations, distances)
        added, own = cases.centres.added(
            cases.ids.positions >= (self.n_fitted or np.inf), cases.copies
        )
        if len(own) >= _FEWEST_ADDED:
            typicality[added[nearest]] = _smooth_ranks(own, distances[added[nearest]])
        return typicality


def _smooth_ranks(known: Floats, distances: Floats) -> Floats:
    """Ranks among a few examples would tie, and stop at the farthest, maybe above 0.05."""
    steps = 1 - np.arange(len(known) + 1) / (len(known) + 1)
    beyond = np.maximum(distances - known[-1], 0) / max(0.5 * known.std(), 0.01)
    return np.interp(distances, np.append(0, known), steps) * np.exp(-beyond)


def _inflation(validator: Validator, held_out: HeldOutRows) -> float:
    """How much farther unseen rows lie from the cases than the metric's own rows do."""
    seen = np.setdiff1d(validator.some_rows(1000), held_out.fit.rows)
    if len(seen) < 2 or len(held_out.own) < 2 or held_out.fit.in_sample:
        return 1.0
    old = validator.ask(held_out.fit._replace(rows=seen), N_NEAREST).isolations
    new = held_out.isolations
    error = np.sqrt(old.var() / len(old) + new.var() / len(new))
    clear = new.mean() - old.mean() > 3 * error and old.any()
    return float(new.mean() / old.mean()) if clear else 1.0
