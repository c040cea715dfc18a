"""Several learners against plain distance, on the same splits."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import t as student
from sklearn.base import clone
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.validation import has_fit_parameter

from nearfar.arrays import Floats, Rows
from nearfar.evaluation.rows import finite_rows
from nearfar.resources import start_workers
from nearfar.scoring.folds import Fold, make_folds, read_groups
from nearfar.scoring.scores import Truth, choose_scoring, item_scores, read_truth
from nearfar.supervision.constraints import Constraints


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

    def __repr__(self) -> str:
        width = max(map(len, self.results))
        lines = [f"{'':{width}}  {self.scoring:>16}    gain  95% interval       seconds"]
        for name, row in self.results.items():
            gain = f"{row['gain']:+.3f}  {row['low']:+.3f} to {row['high']:+.3f}"
            lines.append(
                f"{name:{width}}  {row['score']:16.3f}  "
                f"{'baseline' if name == self.baseline else gain:24}  {row['seconds']:8.2f}"
                + "  better"
                * row["better"]
            )
        return "\n".join(lines)


def compare(
    learners: Iterable[Any] | Mapping[str, Any],
    X: Rows,
    y: Any = None,
    *,
    constraints: Constraints | None = None,
    groups: Any = None,
    scoring: str = "auto",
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
    X : array-like of shape (n_samples, n_features)
    y : array-like of shape (n_samples,), optional
        Labels or continuous targets, with None or NaN where there is none.
    constraints : Pairs, Triplets, Quadruplets or Chunks, optional
        To learn from. They are also what is scored, unless `y` is given.
    groups : array-like of shape (n_samples,), optional
        Rows of one group stay in one fold.
    scoring : str, default="auto"
        The name of a score. By default `knn_accuracy`, `knn_r2`, `pair_auc` or `triplet_accuracy`.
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
    rows = finite_rows(X)
    named: dict[str, Any] = (
        dict(learners) if isinstance(learners, Mapping) else {repr(m): m for m in learners}
    )
    given = constraints if y is None else y
    if given is None or len(given) != len(rows):
        raise ValueError("compare needs y or constraints, with one entry for each row of X.")
    if isinstance(y, Constraints):
        constraints, y = y, None
    scoring = choose_scoring(scoring, y, constraints if y is None else None, "knn_accuracy")
    markers = [m.unlabeled for m in named.values() if getattr(m, "unlabeled", None) is not None]
    truth = read_truth(scoring, given, markers[0] if markers else None)
    group_codes = read_groups(groups, len(rows))
    if isinstance(cv, int | np.integer):
        folds = make_folds(truth, group_codes, int(cv), np.random.default_rng(random_state))
    else:
        folds = list(cv.split(rows, given, groups))
    if len(folds) < 2:
        raise ValueError("cv must give at least 2 folds.")

    def evaluate(learner: Any, fold: Fold) -> tuple[float, float]:
        training, model = fold[0], clone(learner)
        options: dict[str, Any] = {}
        if constraints is not None and has_fit_parameter(model, "constraints"):
            options["constraints"] = constraints[training]
        if group_codes is not None and has_fit_parameter(model, "groups"):
            options["groups"] = group_codes[training]
        started = time.perf_counter()
        model.fit(rows[training], None if y is None else truth[training], **options)
        seconds = time.perf_counter() - started
        scores = held_out_scores(scoring, np.asarray(model.transform(rows)), truth, fold)
        if len(scores) == 0:
            raise ValueError(f"A fold holds nothing that {scoring} can score. Use fewer folds.")
        return float(scores.mean()), seconds

    plain = plain_distances()
    runs = {
        name: np.array([evaluate(learner, fold) for fold in folds])
        for name, learner in (plain | {n: _reading_nan(m) for n, m in named.items()}).items()
    }
    baseline = max(plain, key=lambda name: runs[name][:, 0].mean())
    results = {}
    for name, table in runs.items():
        gains = table[:, 0] - runs[baseline][:, 0]
        gain, margin = float(gains.mean()), margin_over_folds(gains, folds)
        results[name] = {
            "score": float(table[:, 0].mean()),
            "gain": gain,
            "low": gain - margin,
            "high": gain + margin,
            "better": gain - margin > 1e-12,
            "seconds": float(table[:, 1].mean()),
        }
    return Comparison(scoring, baseline, results)


def _reading_nan(learner: Any) -> Any:
    """Learners get class numbers with NaN for unlabeled, which a marker such as 0 would misread."""
    return clone(learner).set_params(unlabeled=None) if hasattr(learner, "unlabeled") else learner


def plain_distances() -> dict[str, Any]:
    """The transformers that a learner must beat."""
    return {"plain": FunctionTransformer(), "plain, standardised": StandardScaler()}


def searches_training_rows(scoring: str, truth: Truth, fold: Fold) -> bool:
    """If not, the held-out rows search one another."""
    training, held_out = fold
    if isinstance(truth, Constraints) or len(training) == 0:
        return False
    return scoring == "knn_r2" or bool(np.isin(truth[held_out], truth[training]).any())


def held_out_scores(scoring: str, Z: Floats, truth: Truth, fold: Fold) -> Floats:
    """One score for each held-out row or constraint, given every row after the map."""
    training, held_out = fold
    searchable = searches_training_rows(scoring, truth, fold)
    reference = (Z[training], truth[training]) if searchable else None
    with start_workers(None) as workers:
        return item_scores(scoring, Z[held_out], truth[held_out], workers, reference)


def margin_over_folds(gains: Floats, folds: list[Fold]) -> float:
    """Half of the 95% interval of the folds' mean gain, with Nadeau and Bengio's correction."""
    overlap = np.mean([len(held_out) / len(training) for training, held_out in folds])
    spread = student.ppf(0.975, len(folds) - 1) * np.sqrt(1 / len(folds) + overlap)
    return float(spread * gains.std(ddof=1))
