"""A few rows beside the cases behind their predictions, chosen by rule and not by eye."""

from typing import NamedTuple, cast

import numpy as np

from nearfar.base.arrays import Integers
from nearfar.base.wording import show_value, show_values
from nearfar.encoding.table import Table
from nearfar.metric import Metric, read_rows
from nearfar.plot.checks import squared_errors
from nearfar.plot.measures import column_shares
from nearfar.predictors.audit import Doubts
from nearfar.report.predictor_assessment import PredictorAssessment
from nearfar.search.explanation import Case, Explanation, counted_from_one

_CASES, _COLUMNS, _DOUBTFUL, _SAMPLE = 3, 6, 3, 2000


class Example(NamedTuple):
    title: str
    row: int  # data rows count from 1, here and in `cases`
    actual: str
    prediction: str
    split: str  # between the cases and the trees, in words; or how doubtful the row is
    cases: list[Case]
    cells: dict[str, list[str]]  # by column: the row's value, and then each case's

    @property
    def moved(self) -> bool:
        return any(case.moved not in (None, case.target) for case in self.cases)

    @property
    def apart(self) -> list[set[str]]:
        """Beside each of `cells`' values: the columns that do most to set that case apart."""
        found = (case.differences for case in self.cases)
        return [
            set(),
            *({d.column for d in each if d.share >= each[0].share / 2} for each in found),
        ]


def examples(assessment: PredictorAssessment, table: Table) -> list[Example]:
    """One with the median error, one such from a hard part of the rows, and the worst miss."""
    actual = assessment.actual
    order = np.argsort(squared_errors(assessment.predicted, actual), kind="stable")
    if assessment.names:
        present, sizes = np.unique(actual, return_counts=True)
        title, hard = "A typical row of the rarest class", actual == present[sizes.argmin()]
    else:
        title, hard = "A typical row of the highest tenth", actual >= np.quantile(actual, 0.9)

    def middle(places: Integers) -> int:
        return int(places[len(places) // 2])

    chosen = {middle(order): "A typical row"}
    chosen.setdefault(middle(order[hard[order]]), title)
    chosen.setdefault(int(order[-1]), "The worst miss")
    return [_example(assessment, table, place, title) for place, title in chosen.items()]


def _example(assessment: PredictorAssessment, table: Table, place: int, title: str) -> Example:
    folds, names = assessment.held_out.folds, assessment.names
    row = int(assessment.held_out.rows[place])
    fold = next(number for number, (_, rows) in enumerate(folds) if row in rows)
    model, training = assessment.models[fold], folds[fold][0]
    answers = model.answer(table[np.array([row])], _CASES)
    cases = cast(Explanation, answers.explanation)[0].cases(_CASES)
    rows = training[[case.row for case in cases]]

    prediction, actual = answers.headlines[0], assessment.actual[place].item()
    if 0.9 in assessment.intervals:
        low, high = show_values(assessment.intervals[0.9][place].tolist())
        prediction += f" (90% interval {low} to {high})"
    return Example(
        title,
        row + 1,
        names[actual] if names else show_value(actual),
        prediction,
        answers.split(0),
        [counted_from_one(case, int(n)) for case, n in zip(cases, rows, strict=True)],
        _cells(model.metric_, table[training[:_SAMPLE]], table[np.append(row, rows)], cases),
    )


def doubtful_examples(doubts: Doubts, table: Table, metric: Metric) -> list[Example]:
    """The first rows of the audit of a predictor that was fitted on `table`."""

    def example(place: int) -> Example:
        cases = [case for case in doubts.explanation[place].cases(_CASES) if case.weight]
        row, (given, expected, score) = int(doubts.rows[place]), doubts.described(place)
        rows = table[np.array([row, *(case.row for case in cases)])]
        name = "" if doubts.ids.item(place) == row else f" ({doubts.ids[place]})"
        return Example(
            f"Row {row + 1}{name}",
            row + 1,
            given,
            expected,
            f"{doubts.score_name.capitalize()}: {score}.",
            list(map(counted_from_one, cases)),
            _cells(metric, table[:_SAMPLE], rows, cases),
        )

    return list(map(example, range(min(len(doubts), _DOUBTFUL))))


def _cells(metric: Metric, sample: Table, rows: Table, cases: list[Case]) -> dict[str, list[str]]:
    """The columns that matter most show why the cases are near; the others, how each is not."""
    ranked = [name for name, _ in column_shares(metric, sample)]
    apart = {each.column for case in cases for each in case.differences[:1]}
    kept = read_rows(metric, rows)
    cells = {n: kept.cells(n) for rank, n in enumerate(ranked) if rank < _COLUMNS or n in apart}
    return {name: show_values(each) for name, each in cells.items() if ... not in each}
