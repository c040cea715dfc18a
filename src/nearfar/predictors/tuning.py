"""Setting a predictor's kernel, calibration and intervals on rows that its metric has not seen."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nearfar.base.arrays import Floats, Integers, blocks
from nearfar.base.resources import Workers
from nearfar.metric import Metric
from nearfar.neighbors.kriging import N_CASES, Kernel, weigh
from nearfar.neighbors.search import NO_NEIGHBOR, Search
from nearfar.predictors.cases import Cases, isolation
from nearfar.predictors.centres import Centres
from nearfar.scoring.calibration import Calibration, calibrated_errors
from nearfar.scoring.validation import mean_and_error

_MOST_TUNED, _MOST_ROUNDS, _MOST_TYPICAL = 600, 4, 3000
_MOVES = (0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)
_SCALE_STEP, _NOISE_STEP = 2.0, 4.0
_WILD = 20  # times as far from the middle as most rows
_LEAST_GAIN = 0.002  # of the squared error, for a move


class Rehearsal(NamedTuple):
    """A metric, the kernel that suits it if that is known, and the rows that it has not seen."""

    metric: Metric
    kernel: Kernel | None
    rows: Integers


@dataclass(frozen=True)
class Tuning:
    kernel: Kernel
    calibration: Calibration  # for classes
    errors: Floats  # for a target: held-out errors over their spreads, sorted
    least_spread: float
    isolations: Floats  # of rows like the training rows, sorted
    routing: bool = False  # isolations are distances to the nearest class's centre

    def typicality(self, isolations: Floats) -> Floats:
        known, n = self.isolations, len(self.isolations)
        if not self.routing:
            return 1 - np.searchsorted(known, isolations * (1 - 1e-6)) / (n + 1)
        # Ranks among a few examples would tie, and stop at the farthest, maybe above 0.05.
        ranks = np.interp(isolations, np.append(0, known), 1 - np.arange(n + 1) / (n + 1))
        beyond = np.maximum(isolations - known[-1], 0)
        return ranks * np.exp(-beyond / max(0.5 * known.std(), 0.01))

    def half_widths(self, spreads: Floats, coverage: float) -> Floats:
        """The conformal quantile of the held-out errors, in each query's own spread."""
        n = len(self.errors)
        if (place := math.ceil(coverage * (n + 1))) > n:
            raise ValueError(
                f"The {n:,} held-out errors are too few for a coverage of "
                f"{coverage:g}; the most is {math.floor(1e4 * n / (n + 1)) / 1e4}."
            )
        return self.errors[place - 1] * (spreads + self.least_spread)


@dataclass(frozen=True)
class Asked:
    """Training rows as queries, each without itself and its group among the cases."""

    cases: Cases
    Z: Floats  # the cases, mapped
    own: Integers  # each query's case
    found: tuple[Floats, Integers]
    kept: Floats  # the share of each found case that remains
    kernel: Kernel
    learned: bool  # whether the kernel came with the metric

    @property
    def isolations(self) -> Floats:
        return isolation(self.found[0], np.rint(self.kept * self.cases.copies[self.found[1]]))

    def predict(self, kernels: list[Kernel], step: int, workers: Workers) -> tuple[Floats, Floats]:
        """For every `step`th query under each kernel: means or shares, and spreads."""
        cases, distances, rows = self.cases, self.found[0][::step], self.found[1][::step]
        precisions = self.kept[::step] * cases.weights[rows]

        def solve(part: slice) -> tuple[Floats, Floats]:
            found: Any = distances[part], rows[part]
            weighed = weigh(self.Z, found, kernels, precisions[part], cases.quantities)
            if cases.quantities is None:
                return weighed.shares(cases.targets, cases.targets.max() + 1), weighed.spreads
            return weighed.means(cases.targets), weighed.spreads

        answers, spreads = zip(*workers.map(solve, blocks(0, len(rows), 64)), strict=True)
        return np.concatenate(answers, axis=1), np.concatenate(spreads, axis=1)


@dataclass(frozen=True)
class Tuner:
    cases: Cases
    places: Integers  # each of the user's rows' case, or -1
    groups: Integers | None  # of each case
    workers: Workers

    def ask(self, rehearsal: Rehearsal, k: int = N_CASES) -> Asked:
        cases, own = self.cases, self.places[rehearsal.rows]
        own, index = np.sort(own[own >= 0]), cases.index
        same = rehearsal.metric is index.metric
        search = (
            index._search
            if same
            else Search(replace(index._rows, metric=rehearsal.metric).mapped())
        )
        k, groups = (
            min(k + 1, len(cases)),
            None if self.groups is None else (self.groups[own], self.groups),
        )
        distances, rows = search.nearest(search.rows[own], k, self.workers, groups)
        kept = np.where(rows == own[:, None], 1 - 1 / cases.copies[rows], rows != NO_NEIGHBOR)
        kernel = rehearsal.kernel or usual_kernel(search.rows, cases.routing)
        return Asked(
            cases, search.rows, own, (distances, rows), kept, kernel, rehearsal.kernel is not None
        )

    def best_move(
        self, asked: list[Asked], most: int = _MOST_TUNED
    ) -> tuple[tuple[int, int], Floats]:
        """Steps in scale and noise, taken while they lower the held-out error; and that error."""
        step, here, errors = (
            -(-sum(len(each.own) for each in asked) // most),
            (0, 0),
            dict[Any, Floats](),
        )
        margin = 2 if asked[0].learned or self.cases.routing else 0.5  # in standard errors
        for _ in range(_MOST_ROUNDS):
            moves = [move for a, b in _MOVES if (move := (here[0] + a, here[1] + b)) not in errors]
            found = np.hstack([self._errors(each, moves, step) for each in asked])
            errors |= dict(zip(moves, found, strict=True))
            best = min(errors, key=lambda move: errors[move].mean())
            gain, doubt = mean_and_error(errors[here] - errors[best])
            if not gain > max(margin * doubt, _LEAST_GAIN * errors[here].mean()):
                break
            here = best
        return here, errors[here]

    def tune(self, rehearsals: list[Rehearsal], kernel: Kernel | None, few: bool) -> Tuning:
        """For the cases' own metric and its `kernel`. Of `few` cases, only errors are measured."""
        cases, itself = (
            self.cases,
            Rehearsal(self.cases.index.metric, kernel, self.some_rows(_MOST_TYPICAL)),
        )
        asked = [
            self.ask(each) for each in rehearsals or [itself._replace(rows=self.some_rows(2000))]
        ]
        move = (0, 0) if few else self.best_move(asked)[0]
        parts = [each.predict([moved(each.kernel, move)], 1, self.workers) for each in asked]
        answers, spreads = (np.concatenate(part, axis=1)[0] for part in zip(*parts, strict=True))
        own = np.concatenate([each.own for each in asked])
        calibration, errors, least = Calibration(), np.empty(0), 0.0
        if cases.quantities is not None:
            misses = np.abs(answers - cases.targets[own])
            least = 0.2 * float(np.mean(spreads) or np.mean(misses)) or 1.0
            errors = np.sort(misses / (spreads + least))
        elif not few:
            calibration = Calibration.fitted(answers, cases.targets[own], self._row_weights(own))
        typical = self.ask(itself, 6)
        if cases.routing:
            isolations = np.concatenate([self.from_centres(each) for each in asked])
        else:
            inflation = self.inflation(rehearsals[0], asked[0]) if rehearsals else 1
            isolations = inflation * typical.isolations
        kernel = moved(typical.kernel, move)
        return Tuning(kernel, calibration, errors, least, np.sort(isolations), cases.routing)

    def from_centres(self, asked: Asked) -> Floats:
        centres = Centres(asked.Z, self.cases.targets, self.cases.weights)
        return centres.held_out(asked.own, self.cases.copies, self.groups)

    def inflation(self, rehearsal: Rehearsal, asked: Asked) -> float:
        """How much farther unseen rows lie from the cases than the metric's own rows do."""
        seen = np.setdiff1d(self.some_rows(1000), rehearsal.rows)
        if len(seen) < 2 or len(asked.own) < 2:
            return 1.0
        old, new = self.ask(rehearsal._replace(rows=seen), 6).isolations, asked.isolations
        error = np.sqrt(old.var() / len(old) + new.var() / len(new))
        return (
            float(new.mean() / old.mean())
            if new.mean() - old.mean() > 3 * error and old.any()
            else 1.0
        )

    def some_rows(self, most: int) -> Integers:
        """Chosen by their values, and not by their positions."""
        rows = np.flatnonzero(self.places >= 0)
        rows = rows[np.argsort(self.places[rows], kind="stable")]
        return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]

    def _errors(self, asked: Asked, moves: list[tuple[int, int]], step: int) -> Floats:
        answers = asked.predict([moved(asked.kernel, move) for move in moves], step, self.workers)[
            0
        ]
        own = asked.own[::step]
        supervision, weights = self.cases.targets[own], self._row_weights(own)
        if self.cases.quantities is None:
            return weights * np.array(
                [calibrated_errors(shares, supervision) for shares in answers]
            )
        return weights * (answers - supervision) ** 2

    def _row_weights(self, own: Integers) -> Floats:
        return self.cases.weights[own] / self.cases.copies[own]


def usual_kernel(Z: Floats, routing: bool) -> Kernel:
    """For a metric that comes without one: two rows at random are about 1 apart."""
    rows = Z[:: -(-len(Z) // 2000)]
    reach = np.linalg.norm(rows - np.median(rows, axis=0), axis=1)
    if reach.any():  # a few wild rows must not set the scale
        rows = rows[reach <= _WILD * np.quantile(reach[reach > 0], 0.75, method="higher")]
    spread = np.sqrt(2 * rows.var(axis=0).sum())
    if routing:  # chosen examples are seldom mislabelled, and say little of rows far away
        return Kernel(3.5 / float(spread or 1), 1.0, 0.05)
    return Kernel(1 / float(spread or 1), 0.5, 0.1)


def moved(kernel: Kernel, move: tuple[int, int]) -> Kernel:
    scale, noise = kernel.scale * _SCALE_STEP ** move[0], kernel.noise * _NOISE_STEP ** move[1]
    return kernel._replace(scale=scale, noise=noise)
