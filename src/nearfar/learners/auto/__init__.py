"""AutoMetric: choosing the method by cross-validation."""

import time
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, issparse
from scipy.special import expit
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from nearfar.base.arrays import Floats, Rows
from nearfar.base.parameters import FLAG, one_of, parameter
from nearfar.fitting import Learner, Needs, Result, SampleSizes, Task
from nearfar.fitting.plan import Plan
from nearfar.learners.auto.contest import Contest, Entry
from nearfar.learners.auto.decisions import pair_decisions
from nearfar.learners.auto.folds import class_groups, search_folds
from nearfar.learners.auto.selection import select
from nearfar.learners.auto.unsupervised import OwnNeighbors, neighbor_pairs
from nearfar.metric import Metric
from nearfar.scoring.criterion import SCORING, Criterion, kinds_of_y
from nearfar.supervision import (
    Chunks,
    Constraints,
    Pairs,
    Quadruplets,
    Ratings,
    Supervision,
    TargetMatrix,
    Triplets,
)
from nearfar.supervision.conversion import matches_in, require_both_kinds
from nearfar.supervision.kind import Kinds

_READINGS_PER_SEARCH = 25
_SPARSE_MAP_CELLS = 2**22
_SEARCH_SHARE, _REFIT_SHARE = 0.6, 0.92  # of max_time: when each must end


class AutoMetric(Learner):
    """The default learner: it tries several methods, and keeps what does best on held-out rows.

    It cross-validates candidates on the training rows, averages the best, and refits. Plain scaled
    distance is the answer unless something beats it by more than noise. After labels or pairs, it
    also has a threshold and probabilities for new pairs. With `n_components` and nothing to learn
    from, it keeps each row's nearest rows as well as it can.

    Parameters
    ----------
    scoring : str or callable, default="auto"
        What to maximise: the name of a score in :mod:`nearfar.evaluation`, or a function. By
        default ``"precision_at_k"`` for labels, or ``"balanced_precision"`` if the classes are far
        from even; ``"knn_r2"`` for a continuous target; ``"label_overlap"`` for several labels;
        ``"pair_auc"`` for pairs, or ``"reciprocal_rank"`` if all are similar; ``"spearman"`` for
        ratings; and ``"triplet_accuracy"`` for triplets and quadruplets.
    new_classes : bool, default=False
        Whether the metric will be used on classes that it has not seen. Whole classes are then
        held out, so it learns only what carries over to them.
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
    new_classes: bool = parameter(False, FLAG)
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
        X : frame, array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), optional
            Class labels, or a continuous target as floats. None and NaN mark rows without one.
            A matrix holds a 0 or 1 for each of several labels, or several targets.
        constraints : Pairs, Ratings, Triplets, Quadruplets or Chunks, optional
            If there is a `y` too, both are learned from.
        groups : array-like of shape (n_samples,), optional
            Rows of one group, such as one patient's, stay in one fold.

        Returns
        -------
        self
        """
        return self._fit(X, y, constraints, groups)

    @available_if(lambda self: "metric_" not in vars(self) or vars(self).get("_pair_line"))
    def predict_pairs_proba(self, A: Rows, B: Rows) -> Floats:
        """The probability that each row of `A` is the same as that row of `B`.

        It exists after a fit on labels, or on pairs of both kinds, and assumes that similar pairs
        are as common as they were there. `predict_pairs` aims at the best F1, so it accepts some
        pairs under one half. `calibrate_threshold` does not change it.

        Parameters
        ----------
        A, B : array-like of shape (n_pairs, n_features)

        Returns
        -------
        ndarray of shape (n_pairs,)
        """
        distances = self._fitted_metric.distance(A, B)
        offset, slope = vars(self)["_pair_line"]
        return expit(offset - slope * distances)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.encoder is None
        return tags

    @property
    def _needs(self) -> Needs:
        of_y = kinds_of_y(self.scoring, self.target)
        kinds: Kinds = (
            *of_y,
            TargetMatrix,
            Pairs,
            Ratings,
            Triplets,
            Quadruplets,
            Chunks,
            OwnNeighbors,
        )
        # The candidates need the user's columns, and ask for their own memory.
        return Needs(
            kinds,
            in_span=False,
            keeps_sparse=True,
            validates=True,
            square_arrays=0,
            sample=SampleSizes(most=50_000),
        )

    def _supervision(self, y: Any, constraints: Any, plan: Plan, n_rows: int) -> Supervision:
        if y is None and constraints is None and self.n_components is not None:
            constraints = OwnNeighbors(n_rows)
        return super()._supervision(y, constraints, plan, n_rows)

    def _learn(self, task: Task[Supervision], previous: Result | None) -> Result:
        X, given, started = task.rows * task.space.units, task.supervision, task.plan.started
        n_components = task.plan.n_components
        if issparse(X):  # each fold's map is dense, and must stay small
            X = csr_array(X)
            n_components = n_components or int(np.clip(_SPARSE_MAP_CELLS // X.shape[1], 16, 256))
        scale = self.scale
        if isinstance(given, OwnNeighbors):
            given, scale = neighbor_pairs(task, X, scale)
        elif isinstance(given, Pairs) and given.similar[given.weights > 0].all():
            given = matches_in(given)
        elif isinstance(given, Pairs):
            require_both_kinds(given)
        if task.groups is not None and not task.groups.any():
            raise ValueError("groups has only one value, so no rows can be held out.")
        criterion = Criterion.of(
            self.scoring, given, for_classes="precision_at_k", if_uneven="balanced_precision"
        )
        limit = self.max_time or np.inf
        options = {
            "n_components": n_components,
            "n_jobs": self.n_jobs,
            "sampling": self.sampling,
            "random_state": int(task.rng.integers(2**31)),
        }
        # How long X took to read says how much of it this machine can search in the time.
        share = min(1, limit / (_READINGS_PER_SEARCH * (time.monotonic() - started)))
        groups = class_groups(given, task.groups) if self.new_classes else task.related
        folds = search_folds(given, groups, X.shape[1], share, task.rng)
        deadline = started + _SEARCH_SHARE * limit
        contest = Contest(
            X,
            task.space.sources,
            given,
            replace(criterion, reaching=True),
            folds,
            options,
            task.workers,
            deadline,
            self.verbose,
        )
        chosen, plain = select(contest, scale)
        metric = _refit(contest, chosen, started + _REFIT_SHARE * limit)
        results = [_describe(trial, chosen, plain) for trial in contest.trials]
        outputs = task.cut(metric.components * task.space.units)
        final = replace(metric, components=outputs / task.space.units)
        threshold, line = pair_decisions(contest, chosen.models, final) or (None, None)
        return Result(
            metric.components * task.space.units,
            outputs=outputs,
            threshold=threshold,
            unit_length=metric.normalize,
            n_blocks=contest.n_blocks,
            attributes={
                "choice_": chosen.name,
                "scoring_": criterion.name,
                "results_": results,
                "_pair_line": line,
            },
        )


def _refit(contest: Contest, trial: Entry, deadline: float) -> Metric:
    """Fit each member on all rows. One that lacks the time keeps the mean of its folds' metrics."""
    everything = np.arange(contest.X.shape[0])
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
