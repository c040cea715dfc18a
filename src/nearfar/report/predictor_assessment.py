"""A predictor's error beside its rivals', on rows that none of them has seen."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from nearfar.base.arrays import Floats, Integers
from nearfar.plot.checks import chances_of, squared_errors
from nearfar.predictors.answers import Answers
from nearfar.predictors.predictor import Predictor
from nearfar.report import rivals
from nearfar.report.folds import assessment_folds, describe_folds
from nearfar.scoring.folds import Fold
from nearfar.scoring.margins import paired_margin
from nearfar.scoring.validation import Trial, Validation
from nearfar.supervision import Labels, Targets
from nearfar.supervision.labels import read_labels
from nearfar.supervision.reading import read_groups
from nearfar.tables.training_file import TrainingFile

RIVALS = {"guess": "a constant guess", "knn": "plain k-NN", "boosting": "histogram boosting"}
COVERAGES = 0.5, 0.8, 0.9, 0.95
_FEWEST_HELD_OUT = 8


class Rival(NamedTuple):
    """Its error; and the predictor's error minus that, with a 95% interval."""

    name: str
    error: float
    accuracy: float | None
    difference: float
    low: float
    high: float

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]

    @property
    def outcome(self) -> str:
        return "better" if self.high < 0 else "worse" if self.low > 0 else "unclear"


@dataclass(frozen=True)
class PredictorAssessment:
    """Each array has the held-out rows of one fold after another."""

    error: float
    accuracy: float | None
    rivals: dict[str, Rival]
    names: list[str] | None  # of the classes
    actual: Any  # targets, or places among `names`
    predicted: Floats
    intervals: dict[float, Floats]  # by coverage, if every fold has enough errors for it
    folds: list[Fold]
    models: list[Predictor]
    grouped: bool
    n_repeated: int  # held-out rows that equal a training row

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
        return describe_folds(self.folds, len(self.actual), "row", self.grouped)

    def inside(self, coverage: float) -> Any:
        low, high = self.intervals[coverage].T
        return (low <= self.actual) & (self.actual <= high)

    def as_error(self, value: float, sign: str = "") -> str:
        """All with the same decimals, which give the predictor's error three digits."""
        scale = max(self.error, 0.1 if self.names else 1e-3 * self.rivals["guess"].error) or 1
        places = max(0, 2 - int(np.floor(np.log10(scale))))
        return f"{value:{sign}z,.{places}f}" if places < 8 else f"{value:{sign}.2e}"

    def as_interval(self, rival: Rival) -> str:
        return f"{self.as_error(rival.low, '+')} to {self.as_error(rival.high, '+')}"


class _Said(NamedTuple):
    """What one fit says of its fold's held-out rows."""

    predicted: Floats
    model: Any = None
    answers: Answers | None = None


def labels_of(file: TrainingFile) -> Labels | Targets:
    return Targets(file.labels) if file.continuous else read_labels(file.labels)


def predictor_folds(file: TrainingFile) -> list[Fold]:
    """Those of a metric's assessment; or none, if they hold out too little to judge by."""
    groups = read_groups(file.groups, len(file.table))
    folds = assessment_folds(labels_of(file), len(file.table.values), False, groups)
    return folds if sum(len(held_out) for _, held_out in folds) >= _FEWEST_HELD_OUT else []


def fit_predictor(model: Predictor, file: TrainingFile, rows: Integers) -> Predictor:
    groups = None if file.groups is None else file.groups[rows]
    if groups is not None and not np.ptp(groups[labels_of(file).known[rows]]):
        groups = None  # one group cannot be split for tuning
    ids = None if file.ids is None else file.ids[rows]
    return clone(model).fit(file.table[rows], file.labels[rows], groups=groups, ids=ids)


def assess_predictor(
    file: TrainingFile,
    model: Predictor,
    folds: list[Fold],
    fitted: Callable[[], None] = lambda: None,
) -> PredictorAssessment:
    """`fitted` is called after each fold's fit of the predictor."""
    table, y, groups = file.table, labels_of(file), read_groups(file.groups, len(file.table))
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
        "guess": partial(rivals.constant_guess, y),
        "knn": partial(rivals.plain_neighbors, table, y, groups),
        "boosting": partial(rivals.boosting, table, y),
    }
    ours = Trial("predictor", fit)
    others = [Trial(key, partial(fit_rival, way)) for key, way in ways.items()]
    Validation(folds, lambda said, fold: -squared_errors(said.predicted, values[fold[1]])).run(
        [ours, *others]
    )
    held_out = np.concatenate([rows for _, rows in folds])

    def predicted(trial: Trial) -> Floats:
        return np.concatenate([said.predicted for said in trial.models])

    def measured(trial: Trial) -> tuple[float, float | None]:
        right = float(np.mean(predicted(trial).argmax(1) == values[held_out])) if names else None
        return float(np.sqrt(abs(trial.score))), right

    def rival(trial: Trial) -> Rival:
        squares = (-np.concatenate(each.scores) for each in (ours, trial))
        margin = paired_margin(*squares, spread=-others[0].score, folds=folds, groups=groups)
        gap = measured(ours)[0] - measured(trial)[0]
        return Rival(RIVALS[trial.name], *measured(trial), gap, gap - margin, gap + margin)

    marks = table.fingerprints()
    return PredictorAssessment(
        *measured(ours),
        rivals={trial.name: rival(trial) for trial in others},
        names=names,
        actual=values[held_out],
        predicted=predicted(ours),
        intervals={} if names else _intervals(ours.models),
        folds=folds,
        models=[said.model for said in ours.models],
        grouped=groups is not None,
        n_repeated=sum(int(np.isin(marks[new], marks[old]).sum()) for old, new in folds),
    )


def _intervals(said: list[_Said]) -> dict[float, Floats]:
    found = {}
    for coverage in COVERAGES:
        with suppress(ValueError):  # too few errors for this coverage
            found[coverage] = np.vstack([s.answers.interval(coverage) for s in said if s.answers])
    return found
