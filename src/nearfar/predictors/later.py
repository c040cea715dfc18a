"""Rows dated after every case. The latest rows, predicted from the rest, stand for them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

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
_DATE_WEIGHTS = 0.3, 1.0, 0.0  # of the running date, which tells less of later rows
_SEASONAL = 0.25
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
            falls_below_zero = cases.sized and not relative and slope < 0
            found.append(
                replace(flat, slope=float(slope) * (not falls_below_zero), relative=relative)
            )
        return found

    def respond(
        self, weight: float, trend: Trend, most: int, trees: bool = True
    ) -> tuple[Integers, Response]:
        cases, training = self.validator.cases, self.validator.training
        rows = self.rows[np.linspace(0, len(self.rows) - 1, min(most, len(self.rows))).astype(int)]
        metric = with_date_weight(cases.rows.metric, self.column, weight)
        queries = MappedRows(metric, training.rows[rows].values)
        mapped = replace(cases.rows, metric=metric)
        return rows, respond(
            cases,
            mapped,
            queries,
            self.kernel,
            trend,
            self.trees if trees else None,
            training.n_jobs,
        )


def study_later_rows(
    training: TrainingSet, final: Validator, usual: Situation, column: int, refit: Refit
) -> tuple[Situation, Trend] | None:
    """`training` has yet to learn its encoding, so that a fit can do so from the earlier rows."""
    dates = training.rows.values[column]

    def period(direction: int) -> Period | None:
        times = direction * dates
        dated = training.members[~np.isnan(times[training.members])]
        if not len(dated) or np.isinf(times[dated]).any():
            return None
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
    reaches = [_reach(*pair, short) for pair in zip(forward.trends, whole.trends, strict=False)]
    weight, form = _best_way(forward, training, reaches)
    trend = replace(whole.trends[form], reach=(reach := reaches[form] or 1))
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


def _reach(early: Trend, whole: Trend, short: bool) -> float:
    """A line goes on as far as it has been steady. Under a year, it may well be a season."""
    slopes = np.array([each.slope / (each.last - each.first) for each in (early, whole)])
    if np.sign(slopes).prod() <= 0:
        return 0.0
    steady = min(float(np.abs(slopes).min() / np.abs(slopes).max()), 0.95)
    return steady**4 / (1 - steady) * (_SEASONAL if short else 1)


def _best_way(period: Period, training: TrainingSet, reaches: list[float]) -> tuple[float, int]:
    """The date's weight, and the place among `Period.trends`."""
    errors, forms = {}, [form for form, reach in enumerate(reaches) if reach or not form]
    for weight, form in product(_DATE_WEIGHTS, forms):
        trend = replace(period.trends[form], reach=reaches[form] or 1)
        rows, response = period.respond(weight, trend, _MOST_COMPARED, trees=False)
        both = response.guesses.means, training.y.outcomes[rows]
        if training.classes is None:  # squares of huge targets would overflow
            both = both[0] / (unit := np.abs(both[1]).max() or 1.0), both[1] / unit
        squares = held_out_errors(*both)
        # Rows of nearby dates err together, so a stretch of dates counts as one.
        stretches = np.array_split(training.trusted[rows] * squares, min(_N_STRETCHES, len(rows)))
        errors[weight, form] = np.array([each.mean() for each in stretches])
    chosen = _DATE_WEIGHTS[0], 0
    for ways in [way for way in errors if not way[1]], list(errors):  # without a trend first
        best = min(ways, key=lambda way: errors[way].mean())
        gain, doubt = mean_and_error(errors[chosen] - errors[best])
        chosen = best if gain > _CLEARLY * doubt else chosen
    return chosen


def with_date_weight(metric: Metric, column: int, weight: float) -> Metric:
    """The weekday, the hour and the season keep theirs."""
    assert metric.encoding
    weights = np.ones(len(metric.center))
    weights[metric.encoding.running(column)] = weight
    return metric if weight == 1 else replace(metric, components=metric.components * weights)
