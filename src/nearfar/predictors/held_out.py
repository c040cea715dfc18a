"""Training rows as queries, each without itself and its group among the cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import Workers
from nearfar.encoding.encoded import Encoded
from nearfar.metric import Metric
from nearfar.neighbors.kriging import N_CASES, Kernel
from nearfar.neighbors.neighborhoods import Neighborhoods, Outcomes, stacked
from nearfar.neighbors.search import Neighbors
from nearfar.predictors.cases import Cases
from nearfar.predictors.training_set import TrainingSet
from nearfar.scoring.calibration import held_out_errors
from nearfar.search.rows import MappedRows

N_NEAREST = 5  # rows, whose mean distance is a row's isolation
_WILD = 20  # times as far from the middle as most rows


class MetricFit(NamedTuple):
    """A metric, the kernel that was learned with it if any, and rows to judge it on."""

    metric: Metric
    kernel: Kernel | None
    rows: Integers
    in_sample: bool = False  # whether it learned from those


class HeldOutRows(NamedTuple):
    fit: MetricFit
    kernel: Kernel
    points: Floats  # the cases under that fit's metric
    own: Integers  # each query's case
    runs: Sequence[Neighborhoods]  # of one run of queries after another
    isolations: Floats


@dataclass(frozen=True)
class Validator:
    """It asks the cases about the training rows."""

    training: TrainingSet
    cases: Cases
    usual_kernel: Kernel
    kernel: Kernel | None  # if one was learned with the cases' metric
    workers: Workers
    groups: Integers | None  # of each case; a row is not answered from its own

    @classmethod
    def of(
        cls,
        training: TrainingSet,
        metric: Metric,
        usual: Kernel,
        kernel: Kernel | None,
        workers: Workers,
    ) -> "Validator":
        groups = None if training.related is None else training.related[training.firsts]
        return cls(training, training.cases(metric), usual, kernel, workers, groups)

    def itself(self, most: int) -> MetricFit:
        """The cases' own metric, on some of its rows."""
        return MetricFit(self.cases.rows.metric, self.kernel, self.some_rows(most), True)

    def some_rows(self, most: int) -> Integers:
        """Chosen by their values, and not by their positions."""
        rows = self.training.taught[self.training.y.known[self.training.taught]]
        return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]

    def kernel_for(self, rows: MappedRows, learned: Kernel | None) -> Kernel:
        usual = self.usual_kernel
        return learned or usual._replace(scale=usual.scale / _spread(rows.points))

    def ask(
        self,
        fit: MetricFit,
        k: int = N_CASES,
        change: Callable[[Encoded], Encoded] | None = None,
        outcomes: Outcomes | None = None,
    ) -> HeldOutRows:
        """About the fit's rows, perhaps after a `change`, or for other `outcomes`."""
        cases, own = self.cases, self.training.case_of[fit.rows]
        own, k, groups = np.sort(own[own >= 0]), min(k + 1, len(cases)), self.groups
        same = fit.metric is cases.rows.metric
        rows = cases.rows if same else replace(cases.rows, metric=fit.metric)

        def summary(near: Neighbors) -> tuple[Neighborhoods, Floats]:
            copies = cases.copies[near.rows]
            left = copies - (near.rows == own[near.queries][near.owners])
            weights = cases.weights[near.rows] * left / copies
            return Neighborhoods.of(near, k, outcomes or cases.outcomes, weights), isolation(
                near, left
            )

        apart = None if groups is None else (groups[own], groups)
        points = fit.metric.transform(change(rows.cells[own])) if change else rows.points[own]
        parts = rows.search.summarise(points, k, summary, self.workers, apart)
        runs, isolations = zip(*parts, strict=True)
        kernel = self.kernel_for(rows, fit.kernel)
        return HeldOutRows(fit, kernel, rows.points, own, runs, np.concatenate(isolations))

    def predict(
        self, rows: HeldOutRows, kernels: list[Kernel], step: int = 1
    ) -> tuple[Integers, list[Any], list[Floats]]:
        """For every `step`th query: its case; and under each kernel, its answer and its spread."""
        ends = np.cumsum([len(run.rows) for run in rows.runs])
        own = np.concatenate([part[::step] for part in np.split(rows.own, ends[:-1])])
        solved = self.workers.map(
            lambda run: run.every(step).weigh(rows.points, kernels), rows.runs
        )
        by_kernel = list(zip(*solved, strict=True))
        answers = [stacked([run.answers for run in runs]) for runs in by_kernel]
        return own, answers, [np.concatenate([run.spreads for run in runs]) for runs in by_kernel]

    def errors(self, rows: HeldOutRows, kernels: list[Kernel], step: int) -> Floats:
        """Weighted squared errors, to compare and in no set unit: a line for each kernel."""
        own, answers, _ = self.predict(rows, kernels, step)
        targets, weights = self.cases.targets[own], self.row_weights(own)
        if self.cases.classes is not None:
            return weights * np.array([held_out_errors(each, targets) for each in answers])
        # In a unit that all folds share, and in which no square overflows.
        unit = np.max(np.sqrt(self.cases.weights) * np.abs(self.cases.targets)) or 1.0
        return (np.sqrt(weights) * (np.array(answers) - targets) / unit) ** 2

    def row_weights(self, own: Integers) -> Floats:
        """A row stands for its copies, but not for rows that equal it by chance."""
        whole = self.training.few | self.training.copied[self.training.firsts[own]]
        return self.cases.weights[own] / np.where(whole, 1, self.cases.copies[own])


def isolation(near: Neighbors, copies: Integers) -> Floats:
    """The mean distance to the nearest few rows, from entries that may each stand for several."""
    owners, earlier = near.owners, copies.cumsum() - copies
    before = earlier - earlier[near.starts[owners]]
    counted = np.minimum(np.maximum(N_NEAREST - before, 0), copies)
    sums, sizes = (
        np.bincount(owners, v, near.n_queries) for v in (counted * near.distances, counted)
    )
    return sums / np.maximum(sizes, 1)


def _spread(points: Floats) -> float:
    """How far apart two rows are at random. A few wild rows must not set it."""
    rows = points[:: -(-len(points) // 2000)]
    reach = np.linalg.norm(rows - np.median(rows, axis=0), axis=1)
    if reach.any():
        rows = rows[reach <= _WILD * np.quantile(reach[reach > 0], 0.75, method="higher")]
    return float(np.sqrt(2 * rows.var(axis=0).sum())) or 1.0
