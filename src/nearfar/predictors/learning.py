"""A predictor's fit: from rows to cases, a metric and a tuning."""

from itertools import chain
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.parameters import generator
from nearfar.base.resources import start_workers
from nearfar.learners.tablemetric import TableMetric
from nearfar.metric import Metric
from nearfar.neighbors.kriging import Kernel
from nearfar.predictors.cases import Cases, targets_of
from nearfar.predictors.choosing import (
    Lesson,
    candidates_for,
    is_routing,
    rehearsals_of,
    rehearse,
    with_unit_length,
)
from nearfar.predictors.routing import routing_learners
from nearfar.predictors.rows import fingerprints
from nearfar.predictors.tuning import Rehearsal, Tuner, Tuning
from nearfar.scoring.folds import predictor_folds
from nearfar.search.index import Index

_FEWEST_CASES, _MANY_ROWS = 30, 100  # either is enough to hold some out


def learn_cases(
    lesson: Lesson, weights: Floats, given: Any, options: dict[str, Any]
) -> tuple[Cases, Tuning, float]:
    """Also gives the sample weight that stands for one row."""
    numbers = np.flatnonzero(lesson.supervision.known & (weights > 0))
    if len(numbers) < 2:
        raise ValueError(
            "A predictor needs 2 rows that have a target, and a weight that is not zero; got "
            f"{len(numbers)} sample(s)."
        )
    # The order of these marks is random but fixed by the values, so it settles ties without favour.
    marks = fingerprints(chain(lesson.columns, [lesson.supervision.values]))[numbers]
    _, firsts, merged, copies = np.unique(marks, True, True, True)
    chosen, totals, few = (
        numbers[firsts],
        np.bincount(merged, weights[numbers]),
        len(firsts) < _FEWEST_CASES and len(numbers) < _MANY_ROWS,
    )
    # Of few cases, nothing may depend on whether a row was repeated or weighted.
    unit = min(1.0, float(np.median(totals))) if few else float(np.median(weights[numbers]))
    places = np.full(len(weights), -1)
    places[numbers] = merged
    groups = None if lesson.groups is None else lesson.groups[chosen]
    if groups is not None and groups.min() == groups.max():
        raise ValueError("groups has only one value, so no rows can be held out.")
    # Unlabeled rows may help a learner.
    rows = (
        chosen
        if few
        else np.append(
            numbers[np.argsort(merged, kind="stable")],
            np.flatnonzero(~lesson.supervision.known & (weights > 0)),
        )
    )
    routing = is_routing(lesson, given, chosen)

    def cases_under(metric: Metric) -> Cases:
        index = Index(metric, lesson.under(metric)[chosen], chosen, n_jobs=options["n_jobs"])
        return Cases(index, targets_of(lesson.supervision)[chosen], totals / unit, copies, routing)

    with start_workers(options["n_jobs"]) as workers:
        kernel, rehearsals = None, list[Rehearsal]()
        if isinstance(given, Metric):
            metric = given
        else:
            if routing:
                learners = routing_learners(targets_of(lesson.supervision)[chosen], few)
                candidates = [(each, True) for each in learners]
            else:
                candidates = candidates_for(lesson, given, options)
            # The first is fitted before any fold is, so that its errors and warnings come first.
            learner, unit_length = candidates[0]
            learner = lesson.fit(learner, rows)
            metric = with_unit_length(learner.metric_, unit_length)
            if isinstance(learner, TableMetric):
                kernel = Kernel(*vars(learner)["_kernel"])
                rehearsals = rehearsals_of(learner, rows)
            elif not few:
                tuner = Tuner(cases_under(metric), places, groups, workers)
                related = None if lesson.groups is None else lesson.groups[rows]
                folds = predictor_folds(
                    lesson.supervision[rows], related, generator(options["random_state"])
                )
                best, rehearsals = rehearse(lesson, candidates, rows, folds, tuner)
                if best:
                    learner, unit_length = candidates[best]
                    metric = with_unit_length(lesson.fit(learner, rows).metric_, unit_length)
        tuner = Tuner(cases_under(metric), places, groups, workers)
        return tuner.cases, tuner.tune(rehearsals, kernel, few), unit
