"""A predictor's error beside its rivals', on rows that none of them has seen."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from nearfar.base.arrays import Floats, Integers
from nearfar.base.wording import signed
from nearfar.plot.checks import chances_of, squared_errors
from nearfar.predictors.answers import Answers
from nearfar.predictors.predictor import Predictor
from nearfar.report import rivals
from nearfar.report.hold_out import HoldOut, labels_of
from nearfar.report.prediction_scores import Scores, row_results, scores_of
from nearfar.scoring.folds import Fold
from nearfar.scoring.margins import paired_margin
from nearfar.scoring.validation import Trial, Validation
from nearfar.tables.training_file import TrainingFile

RIVALS = {"guess": "a constant guess", "knn": "plain k-NN", "boosting": "histogram boosting"}
COVERAGES = 0.5, 0.8, 0.9, 0.95


class Rival(NamedTuple):
    """Its scores; and the predictor's error minus that, with a 95% interval."""

    name: str
    scores: Scores
    difference: float
    low: float
    high: float

    @property
    def error(self) -> float:
        return float(self.scores["error"])

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]

    @property
    def outcome(self) -> str:
        return "better" if self.high < 0 else "worse" if self.low > 0 else "unclear"


@dataclass(frozen=True)
class PredictorAssessment:
    """Each array has the held-out rows of one fold after another."""

    scores: Scores
    rivals: dict[str, Rival]
    names: list[str] | None  # of the classes
    actual: Any  # targets, or places among `names`
    predicted: Floats
    intervals: dict[float, Floats]  # by coverage, if every fold has enough errors for it
    held_out: HoldOut
    models: list[Predictor]
    weights: Floats | None

    @property
    def error(self) -> float:
        return float(self.scores["error"])

    @property
    def error_name(self) -> str:
        return "root Brier score" if self.names else "root mean squared error"

    @property
    def outcome(self) -> str:
        """Beside plain k-NN, which means nothing unless the predictor beats guessing."""
        guess = self.rivals["guess"].outcome
        return self.rivals["knn"].outcome if guess == "better" else guess

    @property
    def headline(self) -> str:
        useful = self.rivals["guess"].outcome == "better"
        compared = [self.rivals[key] for key in (("knn", "boosting") if useful else ("guess",))]
        verbs = {"better": "beats", "unclear": "shows no clear difference from", "worse": "trails"}
        clauses = [
            f"{verb} {' and '.join(names)}"
            for outcome, verb in verbs.items()
            if (names := [rival.name for rival in compared if rival.outcome == outcome])
        ]
        return f"The predictor {', and '.join(clauses)}"

    @property
    def method(self) -> str:
        weighted = " Rows count by their weights." * (self.weights is not None)
        return f"{self.held_out.method}{weighted} {self.held_out.meaning}"

    def held(self, coverage: float) -> float:
        return float(np.average(self.inside(coverage), weights=self.weights))

    def inside(self, coverage: float) -> Any:
        low, high = self.intervals[coverage].T
        return (low <= self.actual) & (self.actual <= high)

    def as_error(self, value: float, sign: str = "") -> str:
        """With the decimals that give the predictor's error three digits, or that show a sign."""
        scale = max(self.error, 0.1 if self.names else 1e-3 * self.rivals["guess"].error) or 1
        places = max(0, 2 - int(np.floor(np.log10(scale))))
        if places >= 8:
            return f"{value:{sign}.2e}"
        return signed(value, places) if sign else f"{value:z,.{places}f}"

    def as_interval(self, rival: Rival) -> str:
        return f"{self.as_error(rival.low, '+')} to {self.as_error(rival.high, '+')}"


class _Said(NamedTuple):
    """What one fit says of its fold's held-out rows."""

    predicted: Floats
    model: Any = None
    answers: Answers | None = None


def fit_predictor(model: Predictor, file: TrainingFile, rows: Integers) -> Predictor:
    groups = None if file.groups is None else file.groups[rows]
    if groups is not None and not np.ptp(groups[labels_of(file).known[rows]]):
        groups = None  # one group cannot be split for tuning
    ids = None if file.ids is None else file.ids[rows]
    weights = None if file.weights is None else file.weights[rows]
    model = clone(model).set_params(time=file.time)
    return model.fit(file.table[rows], file.labels[rows], weights, groups=groups, ids=ids)


def assess_predictor(
    file: TrainingFile,
    model: Predictor,
    held_out: HoldOut,
    fitted: Callable[[], None] = lambda: None,
) -> PredictorAssessment:
    """`fitted` is called after each fold's fit of the predictor."""
    table, y, weights = file.table, labels_of(file), file.row_weights
    folds, rows = held_out.folds, held_out.rows
    names, values = list(getattr(y, "names", ())) or None, y.outcomes

    def fit(number: int, training: Integers) -> _Said:
        own = fit_predictor(model, file, training)
        answers = own.answer(table[folds[number][1]])
        fitted()
        if not names:
            return _Said(answers.predictions, own, answers)
        return _Said(chances_of(names, answers.classes, answers.probabilities), own)

    def fit_rival(rival: Callable[[Fold], Floats], number: int, training: Integers) -> _Said:
        return _Said(rival((training[y.known[training]], folds[number][1])))

    ways = {
        "guess": partial(rivals.constant_guess, y, weights),
        "knn": partial(rivals.plain_neighbors, table, y, weights, held_out.related),
        "boosting": partial(rivals.boosting, table, y, weights),
    }
    ours = Trial("predictor", fit)
    others = [Trial(key, partial(fit_rival, way)) for key, way in ways.items()]
    Validation(folds, lambda said, fold: -squared_errors(said.predicted, values[fold[1]])).run(
        [ours, *others]
    )

    def predicted(trial: Trial) -> Floats:
        return np.concatenate([said.predicted for said in trial.models])

    def scored(trial: Trial) -> Scores:
        results = row_results(predicted(trial), values[rows])
        # The guess differs between folds, against their own rows, but that is no ranking.
        return scores_of(results, names, weights[rows], ranks=trial.name != "guess")

    scores = {trial.name: scored(trial) for trial in (ours, *others)}

    def squares(trial: Trial) -> Floats:
        """Their plain mean is the weighted one, and each row pulls on it by its weight."""
        mean, counts = scores[trial.name]["error"] ** 2, weights[rows] / weights[rows].mean()
        return mean + counts * (-np.concatenate(trial.scores) - mean)

    def rival(trial: Trial) -> Rival:
        spread, own = scores["guess"]["error"] ** 2, scores[trial.name]
        margin = paired_margin(
            squares(ours), squares(trial), spread=spread, folds=folds, groups=held_out.units
        )
        gap = scores[ours.name]["error"] - own["error"]
        return Rival(RIVALS[trial.name], own, gap, gap - margin, gap + margin)

    return PredictorAssessment(
        scores[ours.name],
        rivals={trial.name: rival(trial) for trial in others},
        names=names,
        actual=values[rows],
        predicted=predicted(ours),
        intervals={} if names else _intervals(ours.models),
        held_out=held_out,
        models=[said.model for said in ours.models],
        weights=None if file.weights is None else weights[rows],
    )


def _intervals(said: list[_Said]) -> dict[float, Floats]:
    found = {}
    for coverage in COVERAGES:
        with suppress(ValueError):  # too few errors for this coverage
            found[coverage] = np.vstack([s.answers.interval(coverage) for s in said if s.answers])
    return found
