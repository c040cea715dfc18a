"""A predictor's metric, with fits of it that have each left some rows unseen."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import Workers
from nearfar.base.warning import DataWarning
from nearfar.learners.tablemetric import TableMetric
from nearfar.metric import Metric
from nearfar.neighbors.kriging import Kernel
from nearfar.predictors.approach import Approach
from nearfar.predictors.held_out import MetricFit, Validator
from nearfar.predictors.training_set import TrainingSet
from nearfar.predictors.tuning import best_move
from nearfar.scoring.folds import Fold, choose_folds
from nearfar.scoring.validation import Trial, Validation
from nearfar.supervision import TooLittleSupervision

_MOST_COMPARED = 300  # rows of a fold


class Learned(NamedTuple):
    metric: Metric
    kernel: Kernel | None
    fits: list[MetricFit]


def learn_metric(
    training: TrainingSet, approach: Approach, rng: np.random.Generator, workers: Workers
) -> Learned:
    """The best of the approach's candidates."""
    default, rows = approach.candidates[0], training.taught
    if isinstance(default, Metric):
        return Learned(default, None, [])

    def finished(learner: Any) -> Metric:
        return replace(learner.metric_, normalize=True) if approach.unit_length else learner.metric_

    # The default is fitted before any fold is, so that its errors and warnings come first.
    metric = finished(learner := training.fit(default, rows))
    if isinstance(learner, TableMetric):  # it has validated itself
        fits = [
            MetricFit(
                metric if c is None else replace(metric, components=c), kernel, rows[held_out]
            )
            for held_out, c, kernel in learner.folds_
        ]
        return Learned(metric, learner.kernel_, fits)
    if training.few:
        return Learned(metric, None, [])

    groups = None if training.related is None else training.related[rows]
    folds = choose_folds(training.y[rows], groups, rng)
    validator = Validator.of(training, metric, approach.kernel, None, workers)

    def fit(candidate: Any, fold: int, kept: Integers) -> MetricFit:
        return MetricFit(finished(training.fit(candidate, rows[kept])), None, rows[folds[fold][1]])

    def score(fit: MetricFit, _: Fold) -> Floats:
        if len(trials) == 1:
            return np.empty(0)
        return -best_move(validator, [validator.ask(fit)], approach.caution, _MOST_COMPARED)[1]

    trials = [Trial(repr(each), partial(fit, each)) for each in approach.candidates]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        Validation(folds, score, (TooLittleSupervision,)).run(trials)
    better = [t for t in trials[1:] if not t.failure and t.beats(trials[0], approach.caution)]
    best = max(better, key=lambda trial: trial.score, default=trials[0])
    if best is not trials[0]:
        metric = finished(training.fit(approach.candidates[trials.index(best)], rows))
    return Learned(metric, None, best.models)
