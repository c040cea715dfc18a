"""AutoMetric: choosing the method by cross-validation."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from nearfar.arrays import Floats, Integers, Rows
from nearfar.learners.candidates import WIDE
from nearfar.learners.parameters import Rule, one_of
from nearfar.learners.preparation import require_one_for_each_row
from nearfar.learners.sampled import SampleSizes, SamplingLearner
from nearfar.learners.search import Search, Trial
from nearfar.learners.selection import select
from nearfar.learners.task import Task
from nearfar.metric import Metric
from nearfar.scoring.folds import Fold, make_folds, read_groups
from nearfar.scoring.scores import NAMES, Truth, choose_scoring, read_truth
from nearfar.supervision.constraints import Chunks, Constraints, Pairs, Quadruplets, Triplets
from nearfar.supervision.conversion import chunks_from_pairs, require_both_kinds
from nearfar.supervision.labels import UNLABELED, Labels, read_labels, read_targets

_ENOUGH_QUERIES, _FEWEST_ROWS, _READINGS_PER_SEARCH = 2000, 300, 25
_MOST_SEARCH_ROWS = {False: 4000, True: 20_000}  # by whether the data is wide
_SEARCH_SHARE, _REFIT_SHARE = 0.6, 0.92  # of max_time: when each must end


class _Arguments(NamedTuple):
    y: Any
    groups: Any


@dataclass(frozen=True)
class _Evidence:
    """What the candidates learn from, and what they are scored on."""

    scoring: str
    supervision: Labels | Floats | Constraints
    groups: Integers | None

    def __getitem__(self, rows: Integers) -> "_Evidence":
        groups = None if self.groups is None else read_labels(self.groups[rows]).codes
        return replace(self, supervision=self.supervision[rows], groups=groups)

    @cached_property
    def truth(self) -> Truth:
        if isinstance(self.supervision, Labels):
            return read_truth(self.scoring, self.supervision.codes, UNLABELED)
        return read_truth(self.scoring, self.supervision)


class AutoMetric(SamplingLearner):
    """The default learner: it tries several methods, and keeps what does best on held-out rows.

    It cross-validates candidates on the training rows, averages the best, and refits. Plain scaled
    distance is the answer unless something beats it by more than noise.

    Parameters
    ----------
    scoring : str, default="auto"
        What to maximise: the name of a score in :mod:`nearfar.evaluation`. By default
        ``"precision_at_k"`` for labels, ``"knn_r2"`` for a continuous target, ``"pair_auc"`` for
        pairs and ``"triplet_accuracy"`` for triplets and quadruplets.
    scale : {"auto", "columns", "global", None}, default="auto"
        The candidates' `scale`. By default it tries ``"columns"`` and ``"global"``.
    max_time : float or None, default=None
        Seconds for the whole fit. With a limit, the result depends on the machine's speed.
    {shared parameters}

    Attributes
    ----------
    {shared attributes}
    choice_ : str
        The name of what was chosen.
    scoring_ : str
        The score that was used.
    results_ : list of dict
        What was tried: its ``name``; its mean held-out ``score``; its ``gain`` over plain distance
        on the same rows, with a ``standard_error``; the ``folds`` that it lasted; the ``seconds``
        of its fits; whether it was ``chosen``; and its ``failure``, if it could not be fitted. The
        chosen score is optimistic: use :func:`nearfar.evaluation.compare` for an honest one.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> learner = nf.AutoMetric().fit(*load_wine(return_X_y=True))
    >>> [row["gain"] > 0 for row in learner.results_ if row["chosen"]]
    [True]
    """

    _constraint_kinds = (Pairs, Triplets, Quadruplets, Chunks)
    _square_arrays, _sizes = 0, SampleSizes(most=50_000)  # candidates ask for their own
    _rules: ClassVar[dict[str, Rule]] = {
        "scoring": one_of("auto", *NAMES),
        "scale": one_of("auto", "columns", "global", None),
    }

    scoring: str = "auto"
    scale: str | None = "auto"
    unlabeled: Any = None
    max_time: float | None = None
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: int = 0

    def fit(
        self, X: Rows, y: Any = None, *, constraints: Constraints | None = None, groups: Any = None
    ) -> Self:
        """Choose a method and learn the metric.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), optional
            Class labels, or a continuous target as floats. None and NaN mark rows without one.
        constraints : Pairs, Triplets, Quadruplets or Chunks, optional
            Used instead of `y`.
        groups : array-like of shape (n_samples,), optional
            Rows of one group, such as one patient's, stay in one fold.

        Returns
        -------
        self
        """
        return super().fit(X, _Arguments(y, groups), constraints=constraints)

    def _read_supervision(self, X: Floats, y: Any, constraints: Constraints | None) -> _Evidence:
        y, groups = y
        if isinstance(y, Constraints) and constraints is None:
            y, constraints = None, y
        scoring = choose_scoring(self.scoring, y, constraints, "precision_at_k")
        if constraints is None and y is not None and scoring == "knn_r2":
            given: Any = read_targets(y)
            require_one_for_each_row(X, given)
        else:
            given = super()._read_supervision(X, y, constraints)
        if isinstance(given, Pairs) and given.similar.all() and X.shape[1] >= WIDE:
            given = chunks_from_pairs(given)  # matching pairs of embeddings
            scoring = choose_scoring(self.scoring, None, given, "precision_at_k")
        elif isinstance(given, Pairs):
            require_both_kinds(given)
        if groups is not None and len(np.unique(np.asarray(groups).astype(str))) < 2:
            raise ValueError("groups has only one value, so no rows can be held out.")
        return _Evidence(scoring, given, read_groups(groups, len(X)))

    def _choose_rows(self, supervision: _Evidence, rng: np.random.Generator) -> Integers | None:
        return super()._choose_rows(supervision.supervision, rng)

    def _ignores_rotation(self) -> bool:
        return False  # the candidates need the user's columns

    def _gives_unit_length(self) -> bool:
        return self._unit_length

    def _learn(self, task: Task) -> Floats:
        X, evidence = task.X * task.space.units, task.supervision
        limit = self.max_time or np.inf
        options = {
            "n_components": self.n_components,
            "unlabeled": UNLABELED,
            "n_jobs": self.n_jobs,
            "sampling": self.sampling,
            "random_state": int(task.rng.integers(2**31)),
        }
        # How long X took to read says how much of it this machine can search in the time.
        share = min(1, limit / (_READINGS_PER_SEARCH * (time.monotonic() - task.started)))
        search = Search(
            X,
            evidence.supervision,
            evidence.truth,
            evidence.scoring,
            _folds(evidence, X.shape[1], share, task.rng),
            options,
            task.workers,
            task.started + _SEARCH_SHARE * limit,
            self.verbose,
        )
        chosen, plain = select(search, self.scale)
        metric = _refit(search, chosen, task.started + _REFIT_SHARE * limit)
        self.choice_, self.scoring_ = chosen.name, evidence.scoring
        self.results_ = [_describe(trial, chosen, plain) for trial in search.trials]
        self._unit_length = metric.normalize
        self._n_blocks = search.n_blocks
        return metric.components * task.space.units


def _folds(
    evidence: _Evidence, n_columns: int, share: float, rng: np.random.Generator
) -> list[Fold]:
    """Large data needs only some of the folds, and only some of the rows in each."""
    if isinstance(evidence.supervision, Constraints):
        # A constraint counts only if all its rows are on one side, which favours large folds.
        return _usable(make_folds(evidence.supervision, evidence.groups, 3, rng))
    assert isinstance(evidence.truth, np.ndarray)
    folds = _usable(make_folds(evidence.truth, evidence.groups, 4, rng))
    most, unknown = _MOST_SEARCH_ROWS[n_columns >= WIDE], np.isnan(evidence.truth)

    def sample(rows: Integers, size: int) -> Integers:
        rows, size = rng.permutation(rows), min(size, max(int(share * len(rows)), _FEWEST_ROWS))
        return np.sort(rows[np.argsort(unknown[rows], kind="stable")][:size])

    queries = np.cumsum([len(held_out) for _, held_out in folds])
    needed = folds[: np.searchsorted(queries, _ENOUGH_QUERIES) + 1]
    return [(sample(kept, most), sample(held, 2 * _ENOUGH_QUERIES)) for kept, held in needed]


def _usable(folds: list[Fold]) -> list[Fold]:
    return [(kept, held_out) for kept, held_out in folds if len(kept) and len(held_out)]


def _refit(search: Search, trial: Trial, deadline: float) -> Metric:
    """Fit each member on all rows. One that lacks the time keeps the mean of its folds' metrics."""
    everything = np.arange(len(search.X))
    metrics = []
    for member in trial.members:
        (own,) = (each for each in search.trials if each.members == (member,))
        growth = (len(everything) / len(search.folds[0][0])) ** 2 if own.metrics else 0
        expected = 1.5 * growth * own.seconds / max(len(own.metrics), 1)
        if own.metrics and time.monotonic() + expected > deadline:
            metrics.append(search.blend(own.metrics))
        else:
            metrics.append(search.fit(member, everything, deadline))
    return search.blend(metrics)


def _describe(trial: Trial, chosen: Trial, plain: Trial) -> dict[str, Any]:
    gain, error = trial.gain_over(plain)
    return {
        "name": trial.name,
        "score": trial.score,
        "gain": gain,
        "standard_error": error,
        "folds": len(trial.scores),
        "seconds": trial.seconds,
        "chosen": trial is chosen,
        "failure": trial.failure,
    }
