"""Rows dated after every case. The latest rows, predicted from the rest, stand for them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.threads import cached
from nearfar.metric import Metric
from nearfar.neighbors.kriging import Kernel
from nearfar.neighbors.neighborhoods import Outcomes, stacked
from nearfar.predictors.errors import Guesses
from nearfar.predictors.held_out import Validator
from nearfar.predictors.response import Response, respond
from nearfar.predictors.situations import Situation
from nearfar.predictors.training_set import TrainingSet
from nearfar.predictors.trees import Trees
from nearfar.predictors.trend import Trend
from nearfar.predictors.tuning import judged
from nearfar.predictors.typicality import Typicality
from nearfar.scoring.calibration import held_out_errors
from nearfar.scoring.validation import mean_and_error
from nearfar.search.rows import MappedRows

_FEWEST_HELD_OUT, _MOST_COMPARED, _MOST_HELD_OUT, _MOST_FOR_SLOPE = 6, 800, 2000, 1000
_DATE_WEIGHTS = 1.0, 0.3, 0.0  # of the running date in the distance
_REACHES = 0.25, 1.0, 8.0
_YEAR, _N_STRETCHES, _CLEARLY = 365, 12, 1.0  # the last in standard errors
Refit = Callable[[TrainingSet], tuple[Validator, Kernel, Trees | None]]


@dataclass(frozen=True)
class Period:
    """A fit on some of the dates, and the rows of the others."""

    validator: Validator
    kernel: Kernel
    trees: Trees | None
    column: int
    rows: Integers  # held out, in the order of their dates

    @cached
    def trends(self) -> list[Trend]:
        """None at all; then the cases' own straight line, and that of their logarithm."""
        validator, cases = self.validator, self.validator.cases
        dates = cases.rows.values[self.column]
        flat = Trend(self.column, float(np.nanmin(dates)), float(np.nanmax(dates)))
        if cases.classes is not None:
            return [flat]
        # What the other columns cannot tell of the target, against what they cannot of the date.
        fit = validator.itself(_MOST_FOR_SLOPE)
        fit = fit._replace(metric=with_date_weight(fit.metric, self.column, 0))

        def rest(values: Floats) -> Floats:
            rows = validator.ask(fit, 48, outcomes=Outcomes(values))
            own, [answers], _ = validator.predict(rows, [self.kernel])
            return (values[own] - answers) * np.sqrt(validator.row_weights(own))

        times, found = rest(replace(flat, slope=1).level(dates)), [flat]
        for relative in (False, True)[: 1 + cases.sized]:
            offset = 0.1 * cases.targets.mean() * (cases.targets.min() == 0)
            changes = rest(np.log(cases.targets + offset) if relative else cases.targets)
            slope = times @ changes / (times @ times + 1e-3 * len(times))
            found.append(replace(flat, slope=float(slope), relative=relative))
        return found

    def respond(self, weight: float, trend: Trend, most: int) -> tuple[Integers, Response]:
        cases, training = self.validator.cases, self.validator.training
        rows = self.rows[np.linspace(0, len(self.rows) - 1, min(most, len(self.rows))).astype(int)]
        metric = with_date_weight(cases.rows.metric, self.column, weight)
        queries = MappedRows(metric, training.rows[rows].values)
        mapped = replace(cases.rows, metric=metric)
        return rows, respond(
            cases, mapped, queries, self.kernel, trend, self.trees, training.n_jobs
        )


def study_later_rows(
    training: TrainingSet, final: Validator, usual: Situation, column: int, refit: Refit
) -> tuple[Situation, Trend] | None:
    """`training` has yet to learn its encoding, so that a fit can do so from the earlier rows."""
    dates = training.rows.values[column]

    def period(direction: int) -> Period | None:
        times = direction * dates
        dated = training.members[~np.isnan(times[training.members])]
        held_out = dated[times[dated] > np.quantile(times[dated], 2 / 3, method="lower")]
        held_out = held_out[np.lexsort((training.case_of[held_out], times[held_out]))]
        weights = np.where(np.isin(np.arange(len(dates)), held_out), 0, training.weights)
        if len(held_out) < _FEWEST_HELD_OUT or not np.ptp(dates[np.setdiff1d(dated, held_out)]):
            return None
        return Period(*refit(training.reweighted(weights)), column, held_out)

    if not (forward := period(1)):
        return None
    whole = Period(final, usual.kernel, None, column, np.empty(0, np.intp))
    short = whole.trends[0].last - whole.trends[0].first < _YEAR
    weight, form, reach = _best_way(forward, training, _REACHES[: 3 - short])
    trend = replace(whole.trends[form], reach=reach)
    if trend.slope * forward.trends[form].slope < 0:
        form, trend = 0, whole.trends[0]
    # Under a year, the season to come is unknown, and the earliest rows tell of that as well.
    periods = filter(None, [forward, period(-1) if short else None])
    answered = [
        p.respond(weight, replace(p.trends[form], reach=reach), _MOST_HELD_OUT) for p in periods
    ]
    rows, responses = np.concatenate([rows for rows, _ in answered]), [r for _, r in answered]
    guesses = Guesses(*map(stacked, zip(*(each.guesses for each in responses), strict=True)))
    targets, weights = training.y.outcomes[rows], training.trusted[rows]
    components = (
        None
        if weight == 1
        else with_date_weight(final.cases.rows.metric, column, weight).components
    )
    typicality = Typicality(np.sort(responses[0].isolations))
    situation = Situation(usual.kernel, typicality, components=components)
    from_trees = [each.from_trees for each in responses if each.from_trees is not None]
    both = stacked(from_trees) if len(from_trees) == len(responses) else None
    return judged(situation, final.cases, guesses, both, targets, weights), trend


def _best_way(period: Period, training: TrainingSet, reaches: Any) -> tuple[float, int, float]:
    """The date's weight, the place among `Period.trends`, and that trend's reach."""
    errors = {}
    for weight, (form, trend) in product(_DATE_WEIGHTS, enumerate(period.trends)):
        rows, response = period.respond(weight, trend, _MOST_COMPARED)
        dates = training.rows.values[period.column][rows]
        for reach in reaches if form else [trend.reach]:
            answers = response.guesses.means
            if form:
                answers = trend.moved(
                    answers, replace(trend, reach=reach).level(dates) - trend.level(dates)
                )
            squares = training.trusted[rows] * held_out_errors(answers, training.y.outcomes[rows])
            # Rows of nearby dates err together, so a stretch of dates counts as one.
            errors[weight, form, reach] = np.array(
                list(map(np.mean, np.array_split(squares, min(_N_STRETCHES, len(rows)))))
            )
    flat = min((way for way in errors if not way[1]), key=lambda way: errors[way].mean())
    best = min(errors, key=lambda way: errors[way].mean())
    gain, doubt = mean_and_error(errors[flat] - errors[best])
    return best if gain > _CLEARLY * doubt else flat


def with_date_weight(metric: Metric, column: int, weight: float) -> Metric:
    """The weekday, the hour and the season keep theirs."""
    assert metric.encoding
    weights = np.ones(len(metric.center))
    weights[metric.encoding.running(column)] = weight
    return metric if weight == 1 else replace(metric, components=metric.components * weights)
