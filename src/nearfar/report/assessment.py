"""What a learner gains over plain distance, on rows that it has not seen."""

from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from nearfar.base.arrays import Floats, Integers, Matrix
from nearfar.base.wording import signed
from nearfar.evaluation.plain import BASELINES, plain_metric
from nearfar.fitting import Learner
from nearfar.report.folds import assessment_folds, choose_criterion, describe_folds, related_in
from nearfar.report.score_words import SCORE_WORDS
from nearfar.scoring.criterion import Criterion
from nearfar.scoring.folds import Fold
from nearfar.scoring.margins import Split, gain_margin
from nearfar.scoring.scores import NOT_SHARES
from nearfar.scoring.validation import Trial, Validation
from nearfar.supervision import Constraints, Supervision
from nearfar.supervision.reading import read_groups
from nearfar.tables.training_file import TrainingFile

_FEWEST_SCORES = 4


@dataclass(frozen=True)
class Assessment:
    """Held-out scores, and the gain over the better plain distance with its 95% interval."""

    criterion: Criterion = field(repr=False)
    learner: str
    guess: float | None  # the score of always answering the commonest class
    plain: float
    standardised: float
    learned: float
    low: float
    high: float
    n_held_out: int  # of `unit`
    n_repeated: int  # with constraints: held-out rows that equal a training row
    method: str
    grouped: bool
    class_names: list[str] | None  # if it is scored on the table's own classes
    splits: tuple[Split, ...] = field(repr=False)

    @property
    def scoring(self) -> str:
        return self.criterion.scoring

    @property
    def score_name(self) -> str:
        return SCORE_WORDS[self.scoring].name

    @property
    def unit(self) -> str:
        return SCORE_WORDS[self.scoring].unit

    @property
    def baseline(self) -> float:
        return max(self.plain, self.standardised)

    @property
    def baseline_name(self) -> str:
        return "columns standardised" if self.standardised > self.plain else "columns as given"

    @property
    def gain(self) -> float:
        return self.learned - self.baseline

    @property
    def outcome(self) -> str:
        """One of "better", "worse", "same" and "unclear"."""
        if abs(self.gain) < 1e-9:
            return "same"
        return "better" if self.low > 0 else "worse" if self.high < 0 else "unclear"

    @property
    def headline(self) -> str:
        return {
            "better": f"{self.learner} beats plain distance",
            "worse": f"{self.learner} is worse than plain distance",
            "same": "No gain over plain distance",
            "unclear": "No clear gain over plain distance",
        }[self.outcome]

    @property
    def evidence(self) -> str:
        return (
            f"{self.score_name} is {self.as_score(self.learned)} against "
            f"{self.as_score(self.baseline)}, a difference of {self.as_gain(self.gain)}"
            f"{' points' * self.in_percent} (95% interval {self.as_gain(self.low)} to "
            f"{self.as_gain(self.high)})"
        )

    @property
    def verdict(self) -> str:
        return f"{self.headline}: {self.evidence}.{self.beside_guessing}"

    @property
    def beside_guessing(self) -> str:
        if self.guess is None:
            return ""
        return f" Guessing the commonest class scores {self.as_score(self.guess)}."

    @property
    def meaning(self) -> str:
        return SCORE_WORDS[self.scoring].meaning

    @property
    def in_percent(self) -> bool:
        return self.scoring not in NOT_SHARES

    def as_score(self, value: float) -> str:
        return f"{value:.1%}" if self.in_percent else f"{value:z.3f}"

    def as_gain(self, value: float) -> str:
        scaled, places = (100 * value, 1) if self.in_percent else (value, 3)
        return signed(scaled if abs(value) >= 1e-9 else 0.0, places)  # less is rounding error


class _Placed(NamedTuple):
    """Every row of the table, as one fold's model places it."""

    Z: Floats
    unit_length: bool = False


def fit_rows(
    learner: Learner, file: TrainingFile, constraints: Constraints | None, rows: Integers
) -> Learner:
    """A clone of the learner, with its encoding, fitted on these rows of the file."""
    given = file.labels if constraints is None else constraints
    options = {}
    if file.groups is not None and has_fit_parameter(learner, "groups"):
        options["groups"] = file.groups[rows]
    return clone(learner).fit(file.rows[rows], None if given is None else given[rows], **options)


def assess(
    file: TrainingFile,
    learner: Learner,
    constraints: Constraints | None = None,
    scoring: str = "auto",
) -> Assessment | None:
    """Fit the encoding and a clone of the learner on training rows, and score the other rows.

    `constraints` replace the file's labels. None means that too little can be held out.
    """
    criterion, table = choose_criterion(file, learner, constraints, scoring), file.rows
    n_rows = len(file.table)
    supervision, groups = criterion.supervision, read_groups(file.groups, n_rows)
    if constraints is None:  # constraints keep their own rows together, and may be about copies
        groups = related_in(file, supervision)
    whole_classes = constraints is not None and supervision.per_row
    folds = assessment_folds(supervision, file.n_columns, whole_classes, groups)
    nowhere = np.arange(n_rows, dtype=np.float64)[:, None]
    folds = [fold for fold in folds if len(criterion.scores(nowhere.__getitem__, fold))]

    def fit_plain(standardised: bool, _: int, training: Integers) -> _Placed:
        return _Placed(plain_metric(table[training], standardised).transform(table))

    def fit(_: int, training: Integers) -> _Placed:
        metric = fit_rows(learner, file, constraints, training).metric_
        return _Placed(metric.transform(table), metric.normalize)

    given, scaled = (Trial(name, partial(fit_plain, scale)) for name, scale in BASELINES.items())
    after = Trial("learned", fit)
    validation = Validation(
        folds, lambda placed, fold: criterion.scores(placed.Z.__getitem__, fold)
    )
    validation.run([given, scaled])
    if (n_held_out := sum(map(len, given.scores))) < _FEWEST_SCORES:
        return None
    validation.run([after])
    plain, standardised, learned = (trial.fold_scores.mean() for trial in (given, scaled, after))
    before = scaled if standardised > plain else given
    splits = tuple(
        Split(fold, old.Z, *new)
        for fold, old, new in zip(folds, before.models, after.models, strict=True)
    )
    scores = [np.array(both) for both in zip(before.scores, after.scores, strict=True)]
    gain = learned - max(plain, standardised)
    margin = gain_margin(criterion, splits, scores, groups)

    n_repeated, grouped = 0, file.groups is not None
    if constraints is not None:
        n_repeated = sum(
            _count_repeats(X, supervision, fold)
            for (X, _), fold in zip(given.models, folds, strict=True)
        )
    unit = SCORE_WORDS[criterion.scoring].unit
    return Assessment(
        criterion=criterion,
        learner=type(learner).__name__,
        guess=None if whole_classes else criterion.guess(folds),
        plain=float(plain),
        standardised=float(standardised),
        learned=float(learned),
        low=float(gain - margin),
        high=float(gain + margin),
        n_held_out=n_held_out,
        n_repeated=n_repeated,
        method=describe_folds(folds, n_held_out, unit, grouped, groups is not None),
        grouped=grouped,
        class_names=list(map(str, getattr(supervision, "names", ()))) or None,
        splits=splits,
    )


def _count_repeats(X: Floats, supervision: Supervision, fold: Fold) -> int:
    """How many of the held-out rows that are scored equal a training row."""
    training, held_out = (_contents(X[rows[supervision[rows].known]]) for rows in fold)
    seen = set(training)
    return sum(row in seen for row in held_out)


def _contents(X: Matrix) -> list[bytes]:
    """Bytes that are equal where rows are."""
    if not issparse(X):
        return [row.tobytes() for row in X + 0.0]  # no -0.0
    X = X.sorted_indices()
    X.eliminate_zeros()
    return [X.indices[a:b].tobytes() + X.data[a:b].tobytes() for a, b in pairwise(X.indptr)]
