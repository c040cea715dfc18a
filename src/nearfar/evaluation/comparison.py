"""Several learners against plain distance, on the same splits."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, cast

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Floats, Integers, Rows, comparable
from nearfar.base.warning import DataWarning, warn
from nearfar.base.wording import quoted
from nearfar.encoding.copies import related_rows
from nearfar.encoding.encoded import Encoded
from nearfar.encoding.table import Table
from nearfar.evaluation.estimators import fit_clone, read_for_each, unlabeled_marker
from nearfar.evaluation.plain import BASELINES, plain_metric
from nearfar.fitting.inputs import read_whole
from nearfar.scoring.criterion import Criterion
from nearfar.scoring.folds import Fold, choose_folds, make_folds
from nearfar.scoring.margins import margin_over_folds
from nearfar.scoring.validation import Trial, Validation
from nearfar.supervision import Constraints, Labels, Supervision
from nearfar.supervision.reading import read_groups
from nearfar.supervision.targets import warn_if_quantity


@dataclass(frozen=True, repr=False)
class Comparison:
    """What :func:`compare` found. It prints as a table.

    Attributes
    ----------
    scoring : str
    baseline : str
        The better of the two plain distances, which gains are measured from.
    results : dict of str to dict
        For each name: the mean ``score``; the ``gain``; the ``low`` and ``high`` ends of its 95%
        interval; whether it is ``better``, with all of that interval above zero; and the mean
        ``seconds`` of a fit.
    guess : float or None
        With classes, the score of always answering the commonest.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> nf.evaluation.compare([nf.RCA()], *load_wine(return_X_y=True)).baseline
    'plain, standardised'
    """

    scoring: str
    baseline: str
    results: dict[str, dict[str, Any]]
    guess: float | None = None

    def __repr__(self) -> str:
        width = max(map(len, self.results))
        lines = [f"{'':{width}}  {self.scoring:>16}    gain  95% interval       seconds"]
        for name, row in self.results.items():
            gain = f"{row['gain']:+.3f}  {row['low']:+.3f} to {row['high']:+.3f}"
            gain = "baseline" if name == self.baseline else gain
            line = f"{name:{width}}  {row['score']:16.3f}  {gain:24}  {row['seconds']:8.2f}"
            lines.append(line + "  better" * row["better"])
        if self.guess is not None:
            lines.append(f"Guessing the commonest class scores {self.guess:.3f}.")
        return "\n".join(lines)


def compare(
    learners: Iterable[Any] | Mapping[str, Any],
    X: Rows,
    y: Any = None,
    *,
    constraints: Constraints | None = None,
    groups: Any = None,
    scoring: Any = "auto",
    target: str = "auto",
    cv: Any = 5,
    random_state: Any = 0,
) -> Comparison:
    """Cross-validate learners beside plain distance, as given and standardised.

    Held-out rows search the training rows; if none of their classes is among those, as with
    :class:`ClassKFold`, they search one another. The intervals are paired by fold, with Nadeau and
    Bengio's correction for overlapping training rows. They do not allow for picking the best of
    many learners.

    Parameters
    ----------
    learners : list or dict of transformers
        A dict gives them names. They are cloned, not changed.
    X : frame, array-like or sparse matrix of shape (n_samples, n_features)
        Each fold learns its own encoding. Plain distance reads X as the first `encoder` does.
    y : array-like of shape (n_samples,), optional
        Labels or continuous targets, with None or NaN where there is none.
    constraints : Pairs, Ratings, Triplets, Quadruplets or Chunks, optional
        To learn from. They are also what is scored, unless `y` is given.
    groups : array-like of shape (n_samples,), optional
        Rows of one group stay in one fold. So do copies of a labelled row, if `cv` is a number.
    scoring : str or callable, default="auto"
        By default `knn_accuracy`, or `balanced_accuracy` if the classes are far from even;
        otherwise as in :class:`~nearfar.AutoMetric`.
    target : {"auto", "classes", "continuous"}, default="auto"
        What y is.
    cv : int or splitter, default=5
    random_state : int, Generator or None, default=0
        For the folds, if `cv` is a number.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> nf.evaluation.compare([nf.LLML()], X, y, scoring="map_at_r").results["LLML()"]["better"]
    True
    """
    named: dict[str, Any] = (
        dict(learners) if isinstance(learners, Mapping) else {repr(m): m for m in learners}
    )
    rows, inputs = read_for_each(named, X)
    given = constraints if y is None else y
    n_rows = len(rows) if isinstance(rows, Table) else rows.shape[0]
    if given is None or (given.shape[0] if issparse(given) else len(given)) != n_rows:
        raise ValueError("compare needs y or constraints, with one entry for each row of X.")
    if isinstance(y, Constraints):
        constraints, y = y, None
    unlabeled = unlabeled_marker(*named.values())
    criterion = Criterion.of(scoring, given, unlabeled, target, "knn_accuracy", "balanced_accuracy")
    if isinstance(criterion.supervision, Labels) and target == "auto":
        warn_if_quantity(criterion.supervision)
    if groups is None and isinstance(rows, Table) and not rows.options.in_command:
        for name in islice(rows.repeating_ids, 1):
            warn(f"Column {quoted(name)} repeats. If its rows are related, pass it as groups.")
    group_codes = read_groups(groups, n_rows)
    if isinstance(cv, int | np.integer):
        rng = np.random.default_rng(random_state)
        folds = _folds(rows, criterion.supervision, group_codes, int(cv), rng)
    else:
        numbers = np.arange(n_rows)  # a splitter may give lists or masks
        folds = [
            (numbers[kept], numbers[held])
            for kept, held in cv.split(X if isinstance(rows, Table) else rows, given, groups)
        ]
    if len(folds) < 2:
        raise ValueError("cv must give at least 2 folds.")

    def fit(name: str, _: int, training: Integers) -> Callable[[Integers], Floats]:
        if name not in named:
            plain = plain_metric(rows[training], BASELINES[name])
            return lambda numbers: plain.transform(rows[numbers])
        wanted: dict[str, Any] = {"constraints": constraints, "groups": group_codes}
        inside = {key: value[training] for key, value in wanted.items() if value is not None}
        known, take = None if y is None else criterion.supervision[training], inputs[name](training)
        model = fit_clone(named[name], take(training), known, inside)
        return lambda numbers: cast(Floats, read_whole(model.transform(take(numbers)), sparse=True))

    def require_scores(trial: Trial) -> None:
        trial.models.clear()
        if len(trial.scores[-1]) == 0:
            raise ValueError(
                f"A fold holds nothing that {criterion.name} can score. Use fewer folds."
            )

    trials = {name: Trial(name, partial(fit, name)) for name in (*BASELINES, *named)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        Validation(folds, criterion.scores, report=require_scores).run(list(trials.values()))
    baseline = max(BASELINES, key=lambda name: trials[name].fold_scores.mean())
    results = {}
    for name, trial in trials.items():
        gains = trial.fold_scores - trials[baseline].fold_scores
        gain, margin = float(gains.mean()), margin_over_folds(gains, folds)
        results[name] = {
            "score": float(trial.fold_scores.mean()),
            "gain": gain,
            "low": gain - margin,
            "high": gain + margin,
            "better": gain - margin > 1e-12,
            "seconds": trial.seconds / len(folds),
        }
    return Comparison(criterion.name, baseline, results, criterion.guess(folds))


def _folds(
    rows: Floats | Table,
    given: Supervision,
    groups: Integers | None,
    n_folds: int,
    rng: np.random.Generator,
) -> list[Fold]:
    if given.per_row:
        cells = rows if isinstance(rows, Table) else Encoded.of_matrix(comparable(rows))
        related = related_rows(cells, getattr(given, "outcomes", None), groups)
        if related.max() + 1 < (len(related) if groups is None else groups.max() + 1):
            return choose_folds(given, related, rng, n_folds)
    return make_folds(given, groups, n_folds, rng)
