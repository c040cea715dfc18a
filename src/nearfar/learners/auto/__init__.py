"""AutoMetric: choosing the method by cross-validation."""

import time
from typing import Any, Self

import numpy as np

from nearfar.arrays import Integers, Rows
from nearfar.fitting import Learner, Needs, Result, SampleSizes, Task
from nearfar.learners.auto.candidates import WIDE
from nearfar.learners.auto.contest import Contest, Entry
from nearfar.learners.auto.selection import select
from nearfar.metric import Metric
from nearfar.parameters import one_of, parameter
from nearfar.scoring.folds import Fold, make_folds
from nearfar.scoring.judge import SCORING, Judge, kinds_of_y
from nearfar.supervision import Chunks, Constraints, Pairs, Quadruplets, Supervision, Triplets
from nearfar.supervision.conversion import chunks_from_pairs, require_both_kinds
from nearfar.supervision.kind import Kinds

_ENOUGH_QUERIES, _FEWEST_ROWS, _READINGS_PER_SEARCH = 2000, 300, 25
_MOST_SEARCH_ROWS = {False: 4000, True: 20_000}  # by whether the data is wide
_SEARCH_SHARE, _REFIT_SHARE = 0.6, 0.92  # of max_time: when each must end


class AutoMetric(Learner):
    """The default learner: it tries several methods, and keeps what does best on held-out rows.

    It cross-validates candidates on the training rows, averages the best, and refits. Plain scaled
    distance is the answer unless something beats it by more than noise.

    Parameters
    ----------
    scoring : str or callable, default="auto"
        What to maximise: the name of a score in :mod:`nearfar.evaluation`, or a function. By
        default ``"precision_at_k"`` for labels, or ``"balanced_precision"`` if the classes are far
        from even; ``"knn_r2"`` for a continuous target; ``"pair_auc"`` for pairs; and
        ``"triplet_accuracy"`` for triplets and quadruplets.
    scale : {"auto", "columns", "global", None}, default="auto"
        The candidates' `scale`. By default it tries ``"columns"`` and ``"global"``.
    max_time : float or None, default=None
        Seconds for the whole fit. With a limit, the result depends on the machine's speed.

    Attributes
    ----------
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

    sampling: str = "auto"
    scoring: Any = parameter("auto", SCORING)
    target: str = "auto"
    scale: str | None = parameter("auto", one_of("auto", "columns", "global", None))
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
        X : frame or array-like of shape (n_samples, n_features)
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
        return self._fit(X, y, constraints, groups)

    @property
    def _needs(self) -> Needs:
        of_y = kinds_of_y(self.scoring, self.target)
        kinds: Kinds = (*of_y, Pairs, Triplets, Quadruplets, Chunks)
        # The candidates need the user's columns, and ask for their own memory.
        return Needs(kinds, in_span=False, square_arrays=0, sample=SampleSizes(most=50_000))

    def _learn(self, task: Task[Supervision], previous: Result | None) -> Result:
        X, given, started = task.X * task.space.units, task.supervision, task.plan.started
        if isinstance(given, Pairs) and given.similar.all() and len(task.space.center) >= WIDE:
            given = chunks_from_pairs(given)  # matching pairs of embeddings
        elif isinstance(given, Pairs):
            require_both_kinds(given)
        if task.groups is not None and not task.groups.any():
            raise ValueError("groups has only one value, so no rows can be held out.")
        judge = Judge.of(
            self.scoring, given, for_classes="precision_at_k", if_uneven="balanced_precision"
        )
        limit = self.max_time or np.inf
        options = {
            "n_components": self.n_components,
            "n_jobs": self.n_jobs,
            "sampling": self.sampling,
            "random_state": int(task.rng.integers(2**31)),
        }
        # How long X took to read says how much of it this machine can search in the time.
        share = min(1, limit / (_READINGS_PER_SEARCH * (time.monotonic() - started)))
        folds = _folds(given, task.groups, X.shape[1], share, task.rng)
        deadline = started + _SEARCH_SHARE * limit
        contest = Contest(
            X,
            task.space.sources,
            given,
            judge,
            folds,
            options,
            task.workers,
            deadline,
            self.verbose,
        )
        chosen, plain = select(contest, self.scale)
        metric = _refit(contest, chosen, started + _REFIT_SHARE * limit)
        results = [_describe(trial, chosen, plain) for trial in contest.trials]
        return Result(
            metric.components * task.space.units,
            unit_length=metric.normalize,
            n_blocks=contest.n_blocks,
            attributes={"choice_": chosen.name, "scoring_": judge.name, "results_": results},
        )


def _folds(
    given: Supervision,
    groups: Integers | None,
    n_columns: int,
    share: float,
    rng: np.random.Generator,
) -> list[Fold]:
    """Large data needs only some of the folds, and only some of the rows in each."""
    if not given.per_row:
        # A constraint counts only if all its rows are on one side, which favours large folds.
        return _usable(make_folds(given, groups, 3, rng))
    folds = _usable(make_folds(given, groups, 4, rng))
    most, unknown = _MOST_SEARCH_ROWS[n_columns >= WIDE], ~given.known

    def sample(rows: Integers, size: int) -> Integers:
        rows, size = rng.permutation(rows), min(size, max(int(share * len(rows)), _FEWEST_ROWS))
        return np.sort(rows[np.argsort(unknown[rows], kind="stable")][:size])

    queries = np.cumsum([len(held_out) for _, held_out in folds])
    needed = folds[: np.searchsorted(queries, _ENOUGH_QUERIES) + 1]
    return [(sample(kept, most), sample(held, 2 * _ENOUGH_QUERIES)) for kept, held in needed]


def _usable(folds: list[Fold]) -> list[Fold]:
    return [(kept, held_out) for kept, held_out in folds if len(kept) and len(held_out)]


def _refit(contest: Contest, trial: Entry, deadline: float) -> Metric:
    """Fit each member on all rows. One that lacks the time keeps the mean of its folds' metrics."""
    everything = np.arange(len(contest.X))
    metrics = []
    for member in trial.members:
        (own,) = (each for each in contest.trials if each.members == (member,))
        growth = (len(everything) / len(contest.folds[0][0])) ** 2 if own.models else 0
        expected = 1.5 * growth * own.seconds / max(len(own.models), 1)
        if own.models and time.monotonic() + expected > deadline:
            metrics.append(contest.blend(own.models))
        else:
            metrics.append(contest.fit(member, everything, deadline))
    return contest.blend(metrics)


def _describe(trial: Entry, chosen: Entry, plain: Entry) -> dict[str, Any]:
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
