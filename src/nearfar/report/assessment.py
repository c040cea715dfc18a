"""What a learner gains over plain distance, on rows that it has not seen."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.stats import t as student
from sklearn.base import clone

from nearfar.arrays import Booleans, Floats
from nearfar.evaluation.comparison import held_out_scores, margin_over_folds, plain_distances
from nearfar.learners.base import Learner
from nearfar.report.folds import choose_folds, known_rows, read_evidence
from nearfar.scoring.folds import Fold
from nearfar.scoring.scores import Truth
from nearfar.supervision.constraints import Constraints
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

    scoring: str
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
    has_classes: bool  # whether `truth` numbers the table's own labels
    truth: Truth = field(repr=False)
    splits: tuple[Split, ...] = field(repr=False)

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


class _Run(NamedTuple):
    fold: Fold
    mapped: list[Floats]  # as given, standardised and learned
    scores: Floats  # a row for each of those
    repeated: Booleans
    unit_length: bool


def assess(
    table: Table, learner: Learner, constraints: Constraints | None = None
) -> Assessment | None:
    """Fit the encoding and a clone of the learner on training rows, and score the other rows.

    `constraints` replace the table's labels. None means that too little can be held out.
    """
    scoring, truth = read_evidence(table, learner, constraints)
    whole_classes = constraints is not None and not isinstance(truth, Constraints)

    def run(fold: Fold) -> _Run | None:
        training = fold[0]
        _, X = table.encode(training)
        mapped = [plain.fit(X[training]).transform(X) for plain in plain_distances().values()]
        scores = [held_out_scores(scoring, Z, truth, fold) for Z in mapped]
        if len(scores[0]) == 0:
            return None
        given = (table.labels if constraints is None else constraints)[training]
        metric = clone(learner).fit(X[training], given).metric_
        mapped.append(metric.transform(X))
        scores.append(held_out_scores(scoring, mapped[-1], truth, fold))
        return _Run(fold, mapped, np.array(scores), _repeated(X, truth, fold), metric.normalize)

    folds = choose_folds(scoring, truth, len(table.columns), whole_classes)
    runs = [done for done in map(run, folds) if done]
    if (n_held_out := sum(done.scores.shape[1] for done in runs)) < _FEWEST_SCORES:
        return None
    plain, standardised, learned = np.mean([done.scores.mean(axis=1) for done in runs], axis=0)
    better = int(standardised > plain)
    splits = tuple(Split(r.fold, r.mapped[better], r.mapped[-1], r.unit_length) for r in runs)
    scores = [done.scores[[better, -1]] for done in runs]
    gain, margin = learned - max(plain, standardised), _margin(scoring, truth, splits, scores)

    repeated, without_repeats = np.concatenate([done.repeated for done in runs]), None
    if repeated.any() and not repeated.all() and not isinstance(truth, Constraints):
        without_repeats = tuple(np.hstack(scores)[:, ~repeated].mean(axis=1).tolist())
    return Assessment(
        scoring=scoring,
        learner=type(learner).__name__,
        plain=float(plain),
        standardised=float(standardised),
        learned=float(learned),
        low=float(gain - margin),
        high=float(gain + margin),
        n_held_out=n_held_out,
        n_repeated=int(repeated.sum()),
        without_repeats=without_repeats,
        method=_describe(splits, count(n_held_out, f"held-out {_WORDS[scoring][1]}")),
        has_classes=constraints is None and not table.continuous,
        truth=truth,
        splits=splits,
    )


def _repeated(X: Floats, truth: Truth, fold: Fold) -> Booleans:
    """For each held-out row that is scored, whether a training row equals it."""
    training, held_out = (X[rows[known_rows(truth[rows])]] + 0.0 for rows in fold)  # no -0.0
    seen = {row.tobytes() for row in training}
    return np.array([row.tobytes() in seen for row in held_out])


def _margin(scoring: str, truth: Truth, splits: tuple[Split, ...], scores: list[Floats]) -> float:
    """Half of the interval: paired by row, or by fold if that is wider."""
    gains = [after - before for before, after in scores]
    n_scores = sum(map(len, gains))
    if isinstance(truth, Constraints):
        variance = sum(_jackknife(scoring, truth, split) for split in splits) / len(splits) ** 2
        freedom = min(n_scores, _JACKKNIFE_GROUPS * len(splits)) - 1
    else:
        variance, freedom = np.concatenate(gains).var(ddof=1) / n_scores, n_scores - 1
    # One more disagreement than was seen, or a few rows that all agree would look like certainty.
    margin = float(student.ppf(0.975, freedom) * np.sqrt(variance + 1 / n_scores**2))
    if len(splits) == 1:
        return margin
    by_fold = np.array([each.mean() for each in gains])
    return max(margin, margin_over_folds(by_fold, [split.fold for split in splits]))


def _jackknife(scoring: str, truth: Constraints, split: Split) -> float:
    """The variance of the gain. Constraints that share a row are not independent, but rows are."""
    training, held_out = split.fold
    groups = np.random.default_rng(0).permutation(len(held_out)) % _JACKKNIFE_GROUPS
    gains = []
    for group in np.unique(groups):
        if len(kept := held_out[groups != group]):
            before, after = (
                held_out_scores(scoring, Z, truth, (training, kept))
                for Z in (split.before, split.after)
            )
            gains += [np.mean(after - before)] if len(before) else []
    return float((len(gains) - 1) * np.var(gains)) if gains else 1.0


def _describe(splits: tuple[Split, ...], scored: str) -> str:
    if len(splits) > 1:
        return f"Measured on {scored}, by {len(splits)}-fold cross-validation."
    return f"Measured on {scored}, after one fit on {count(len(splits[0].fold[0]), 'other row')}."
