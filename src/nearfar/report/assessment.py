"""What a learner gains over plain distance, on rows that it has not seen."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import t as student
from sklearn.base import clone

from nearfar.arrays import Booleans, Floats, Integers
from nearfar.evaluation.comparison import plain_distances
from nearfar.fitting import Learner
from nearfar.report.folds import choose_folds, choose_judge
from nearfar.scoring.folds import Fold
from nearfar.scoring.judge import Judge
from nearfar.scoring.validation import Trial, Validation, margin_over_folds
from nearfar.supervision import Constraints, Supervision
from nearfar.tables.table import Table
from nearfar.tables.wording import count

_FEWEST_SCORES, _JACKKNIFE_GROUPS = 4, 20
# The score in words, and what each of its items is.
_WORDS = {
    "precision_at_1": ("nearest-neighbour accuracy", "row"),
    "knn_r2": ("nearest-neighbour R²", "row"),
    "pair_auc": ("pair AUC", "pair"),
    "triplet_accuracy": ("triplet accuracy", "triplet"),
}


class Split(NamedTuple):
    """One fold, with every row of the table as its baseline and its metric place it."""

    fold: Fold
    before: Floats
    after: Floats
    unit_length: bool


@dataclass(frozen=True)
class Assessment:
    """Held-out scores, and the gain over the better plain distance with its 95% interval."""

    judge: Judge = field(repr=False)
    learner: str
    plain: float
    standardised: float
    learned: float
    low: float
    high: float
    n_held_out: int  # of `unit`
    n_repeated: int  # held-out rows that equal a training row
    without_repeats: tuple[float, float] | None  # the baseline's and the learner's score
    method: str
    class_names: list[str] | None  # if the truth is the table's own classes
    splits: tuple[Split, ...] = field(repr=False)

    @property
    def scoring(self) -> str:
        return self.judge.scoring

    @property
    def score_name(self) -> str:
        return _WORDS[self.scoring][0]

    @property
    def unit(self) -> str:
        return _WORDS[self.scoring][1]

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
        return f"{self.headline}: {self.evidence}."

    @property
    def in_percent(self) -> bool:
        return self.score_name.endswith("accuracy")

    def as_score(self, value: float) -> str:
        return f"{value:.1%}" if self.in_percent else f"{value:z.3f}"

    def as_gain(self, value: float) -> str:
        """With a second decimal where one would hide the sign."""
        scaled, places = (100 * value, 1) if self.in_percent else (value, 3)
        return f"{scaled:+z.{places + (1e-7 < abs(scaled) < 0.5 * 10**-places)}f}"


class _Placed(NamedTuple):
    """Every row of the table, as one fold's model places it."""

    Z: Floats
    unit_length: bool = False


def assess(
    table: Table, learner: Learner, constraints: Constraints | None = None
) -> Assessment | None:
    """Fit the encoding and a clone of the learner on training rows, and score the other rows.

    `constraints` replace the table's labels. None means that too little can be held out.
    """
    judge = choose_judge(table, learner, constraints)
    truth = judge.truth
    folds = choose_folds(truth, len(table.columns), constraints is not None and truth.per_row)
    nowhere = np.arange(table.n_rows, dtype=np.float64)[:, None]
    folds = [fold for fold in folds if len(judge.scores(nowhere.__getitem__, fold))]

    def fit(model: Any, _: int, training: Integers) -> _Placed:
        X = table.encode(training)[1]
        if model is not learner:
            return _Placed(clone(model).fit(X[training]).transform(X))
        y = (table.labels if constraints is None else constraints)[training]
        metric = clone(learner).fit(X[training], y).metric_
        return _Placed(metric.transform(X), metric.normalize)

    models = plain_distances() | {"learned": learner}
    given, scaled, after = trials = [
        Trial(name, partial(fit, model)) for name, model in models.items()
    ]
    validation = Validation(judge, folds, lambda placed, rows: placed.Z[rows])
    validation.run([given, scaled])
    if (n_held_out := sum(map(len, given.scores))) < _FEWEST_SCORES:
        return None
    validation.run([after])
    plain, standardised, learned = (trial.fold_scores.mean() for trial in trials)
    before = scaled if standardised > plain else given
    splits = tuple(
        Split(fold, old.Z, *new)
        for fold, old, new in zip(folds, before.models, after.models, strict=True)
    )
    scores = [np.array(both) for both in zip(before.scores, after.scores, strict=True)]
    gain, margin = learned - max(plain, standardised), _margin(judge, splits, scores)

    repeated = np.concatenate(
        [_repeated(X, truth, fold) for (X, _), fold in zip(given.models, folds, strict=True)]
    )
    without_repeats = None
    if repeated.any() and not repeated.all() and truth.per_row:
        without_repeats = tuple(np.hstack(scores)[:, ~repeated].mean(axis=1).tolist())
    return Assessment(
        judge=judge,
        learner=type(learner).__name__,
        plain=float(plain),
        standardised=float(standardised),
        learned=float(learned),
        low=float(gain - margin),
        high=float(gain + margin),
        n_held_out=n_held_out,
        n_repeated=int(repeated.sum()),
        without_repeats=without_repeats,
        method=_describe(splits, count(n_held_out, f"held-out {_WORDS[judge.scoring][1]}")),
        class_names=list(map(str, getattr(truth, "names", ()))) or None,
        splits=splits,
    )


def _repeated(X: Floats, truth: Supervision, fold: Fold) -> Booleans:
    """For each held-out row that is scored, whether a training row equals it."""
    training, held_out = (X[rows[truth[rows].known]] + 0.0 for rows in fold)  # no -0.0
    seen = {row.tobytes() for row in training}
    return np.array([row.tobytes() in seen for row in held_out])


def _margin(judge: Judge, splits: tuple[Split, ...], scores: list[Floats]) -> float:
    """Half of the interval: paired by row, or by fold if that is wider."""
    gains = [after - before for before, after in scores]
    n_scores = sum(map(len, gains))
    if not judge.truth.per_row:
        variance = sum(_jackknife(judge, split) for split in splits) / len(splits) ** 2
        freedom = min(n_scores, _JACKKNIFE_GROUPS * len(splits)) - 1
    else:
        variance, freedom = np.concatenate(gains).var(ddof=1) / n_scores, n_scores - 1
    # One more disagreement than was seen, or a few rows that all agree would look like certainty.
    margin = float(student.ppf(0.975, freedom) * np.sqrt(variance + 1 / n_scores**2))
    if len(splits) == 1:
        return margin
    by_fold = np.array([each.mean() for each in gains])
    return max(margin, margin_over_folds(by_fold, [split.fold for split in splits]))


def _jackknife(judge: Judge, split: Split) -> float:
    """The variance of the gain. Constraints that share a row are not independent, but rows are."""
    training, held_out = split.fold
    groups = np.random.default_rng(0).permutation(len(held_out)) % _JACKKNIFE_GROUPS
    gains = []
    for group in np.unique(groups):
        if len(kept := held_out[groups != group]):
            before, after = (
                judge.scores(Z.__getitem__, (training, kept)) for Z in (split.before, split.after)
            )
            gains += [np.mean(after - before)] if len(before) else []
    return float((len(gains) - 1) * np.var(gains)) if gains else 1.0


def _describe(splits: tuple[Split, ...], scored: str) -> str:
    if len(splits) > 1:
        return f"Measured on {scored}, by {len(splits)}-fold cross-validation."
    return f"Measured on {scored}, after one fit on {count(len(splits[0].fold[0]), 'other row')}."
