"""From a training set to cases, and to a tuning for each situation that a new row can be in."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.parameters import generator
from nearfar.base.progress import stage
from nearfar.base.resources import Workers
from nearfar.neighbors.kriging import Kernel
from nearfar.predictors.approach import Approach
from nearfar.predictors.cases import Cases
from nearfar.predictors.held_out import MetricFit, Validator
from nearfar.predictors.later import study_later_rows
from nearfar.predictors.learning import learn_metric
from nearfar.predictors.situations import COPY, LATER, NEW_GROUP, USUAL, Situation, Tuning
from nearfar.predictors.training_set import TrainingSet
from nearfar.predictors.trees import Trees, grow_trees
from nearfar.predictors.tuning import tune
from nearfar.predictors.unknown import grouping_column, measure_unknown_cells
from nearfar.supervision import TooLittleSupervision

_FEWEST_COPIES, _MOST_COPIES = 20, 1000
# Progress at the start and after each fit of the metric: the usual one, that for new groups, and
# with dates those without the latest and without the earliest rows.
_STAGES, _DATED_STAGES = (0.0, 0.8, 1.0), (0.0, 0.45, 0.55, 0.85, 1.0)


@dataclass(frozen=True)
class Builder:
    approach: Approach
    wants_trees: bool
    random_state: Any
    workers: Workers

    def build(self, training: TrainingSet, time: int | None) -> tuple[Cases, Tuning, Trees | None]:
        first, for_groups, *for_dates = pairwise(_STAGES if time is None else _DATED_STAGES)
        with stage(*first):
            validator, fits = self._learn(training.encoded(self.approach.candidates[0]))
        copied = validator.some_rows(len(training.members))
        copied = copied[validator.training.copied[copied]]
        copied = copied[:: len(copied) // _MOST_COPIES + 1]
        judged = np.concatenate([copied, *(fit.rows for fit in fits or [validator.itself(2000)])])
        trees, from_trees = self._grow(validator.training, judged)
        cases, usual = validator.cases, tune(validator, fits, self.approach, from_trees)
        trees = trees if usual.case_share < 1 else None
        tuning = Tuning({USUAL: usual}, keeps_sign=True)
        if not training.few and (
            copy := self._for_copies(validator, usual, copied, from_trees if trees else None)
        ):
            tuning.situations[COPY] = copy
        if unknown := measure_unknown_cells(validator, usual):
            tuning = replace(tuning, unknown=unknown)
            column = grouping_column(cases.rows.cells, unknown) if self.approach.refits else None
            if column is not None:
                with stage(*for_groups):
                    tuning.situations[NEW_GROUP] = self._for_new_groups(validator.training, column)
                tuning = replace(tuning, group_column=column)
        if time is not None and (
            later := self._for_later_rows(training, validator, usual, time, for_dates)
        ):
            tuning.situations[LATER] = later[0]
            tuning = replace(tuning, trend=later[1])
        return cases, tuning, trees

    def _grow(self, training: TrainingSet, judged: Integers) -> tuple[Trees | None, Floats | None]:
        rng = generator(self.random_state)
        return (self.wants_trees and grow_trees(training, judged, rng, self.workers)) or (
            None,
            None,
        )

    def _learn(self, training: TrainingSet) -> tuple[Validator, list[MetricFit]]:
        rng = generator(self.random_state)
        metric, kernel, fits = learn_metric(training, self.approach, rng, self.workers)
        return Validator.of(training, metric, self.approach.kernel, kernel, self.workers), fits

    def _for_copies(
        self, validator: Validator, usual: Situation, rows: Integers, from_trees: Floats | None
    ) -> Situation | None:
        """Rows that have a copy are asked about, with their copies left among the cases."""
        if len(rows) < _FEWEST_COPIES:
            return None
        among = replace(validator, groups=None, kernel=usual.kernel)
        fit = among.itself(0)._replace(rows=rows)
        return replace(tune(among, [fit], self.approach, from_trees), typicality=usual.typicality)

    def _for_new_groups(self, training: TrainingSet, column: int) -> Situation:
        """A metric of its own, which has never seen the column, nor two rows of a group at once."""
        codes = training.rows.encoding.columns[column].codes(training.rows.values[column])
        assert codes is not None
        groups = np.unique(
            np.where(codes < 0, -1 - np.arange(len(codes)), codes), return_inverse=True
        )[1]
        validator, fits = self._learn(
            replace(training, rows=training.rows.unknown([column]), groups=groups)
        )
        return replace(
            tune(validator, fits, self.approach), components=validator.cases.rows.metric.components
        )

    def _for_later_rows(
        self,
        training: TrainingSet,
        final: Validator,
        usual: Situation,
        column: int,
        stages: list[tuple[float, float]],
    ) -> Any:
        ahead = iter(stages)

        def refit(some: TrainingSet) -> tuple[Validator, Kernel, Trees | None]:
            with stage(*next(ahead, (1.0, 1.0))):
                validator, _ = self._learn(some.encoded(self.approach.candidates[0]))
            trees = (
                self._grow(validator.training, np.empty(0, np.intp))[0]
                if usual.case_share < 1
                else None
            )
            own, first = (v.kernel_for(v.cases.rows, v.kernel) for v in (validator, final))
            return (
                validator,
                Kernel(*np.multiply(own, np.divide(usual.kernel, first)).tolist()),
                trees,
            )

        try:
            return study_later_rows(training, final, usual, column, refit)
        except TooLittleSupervision:  # such as one class alone among the earlier rows
            return None
