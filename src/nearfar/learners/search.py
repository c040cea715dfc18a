"""AutoMetric's cross-validation: fitting, blending and scoring candidates on shared folds."""

import sys
import time
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from nearfar.arrays import Floats, Integers
from nearfar.learners.base import Learner
from nearfar.learners.candidates import Candidate, Plain
from nearfar.linalg import principal_outputs
from nearfar.metric import Metric
from nearfar.resources import Workers
from nearfar.scoring.folds import Fold
from nearfar.scoring.scores import Truth, item_scores
from nearfar.supervision.constraints import Constraints
from nearfar.supervision.labels import Labels

_SEARCH_TOL = 0.01


@dataclass
class Trial:
    """One candidate, or the mean of several, with its metric and scores on each fold so far."""

    members: tuple[Candidate, ...]
    metrics: list[Metric] = field(default_factory=list)
    scores: list[Floats] = field(default_factory=list)
    seconds: float = 0.0
    failure: str | None = None

    @property
    def name(self) -> str:
        return ("mean of " if len(self.members) > 1 else "") + " + ".join(
            m.name for m in self.members
        )

    @property
    def score(self) -> float:
        return mean_and_error(np.concatenate([[], *self.scores]))[0]

    def gain_over(self, other: "Trial") -> tuple[float, float]:
        """The paired gain on the folds that both have, and its standard error."""
        gains = [ours - theirs for ours, theirs in zip(self.scores, other.scores, strict=False)]
        return mean_and_error(np.concatenate([[], *gains]))

    def beats(self, other: "Trial", errors: float) -> bool:
        gain, error = self.gain_over(other)
        return gain > errors * error + 1e-9


def mean_and_error(values: Floats) -> tuple[float, float]:
    if len(values) == 0:
        return np.nan, np.nan
    return float(values.mean()), float(values.std() / np.sqrt(max(len(values) - 1, 1)))


@dataclass
class Search:
    """Fits and scores candidates on fixed folds, until the deadline."""

    X: Floats
    supervision: Labels | Floats | Constraints
    truth: Truth
    scoring: str
    folds: list[Fold]
    options: dict[str, Any]  # for each learner that has such a parameter
    workers: Workers
    deadline: float
    verbose: int
    trials: list[Trial] = field(default_factory=list)
    n_blocks: int = 1  # the most that a fit has used
    _printed: float = field(default=-np.inf, init=False)

    def fit(
        self,
        candidate: Candidate,
        rows: Integers,
        deadline: float,
        warm: dict[Any, Learner] | None = None,
    ) -> Metric:
        """Fit on these rows. With `warm`, roughly, and from the method's last fit kept there."""
        key = candidate.method, candidate.scale
        learner = candidate.method() if warm is None else warm.setdefault(key, candidate.method())
        wanted = self.options | {"scale": candidate.scale, "normalize": candidate.normalize}
        wanted |= dict(candidate.settings)
        if warm is not None:
            wanted |= {"warm_start": True, "tol": _SEARCH_TOL}
        if deadline < np.inf:
            wanted["max_time"] = max(deadline - time.monotonic(), 1e-6)
        learner.set_params(**{k: v for k, v in wanted.items() if k in learner.get_params()})
        given = self.supervision[rows]
        with warnings.catch_warnings():
            # A poor or unfinished fit shows in its score.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", ".*(identical rows|zero metric)")
            learner.fit(self.X[rows], given.codes if isinstance(given, Labels) else given)
        self.n_blocks = max(self.n_blocks, getattr(learner, "_n_blocks", 1))
        return replace(learner.metric_, normalize=candidate.normalize)

    def scores(self, metric: Metric, fold: Fold, order: Integers | None = None) -> Floats:
        """Of the held-out rows. With `order`, row i stands in the place of row ``order[i]``."""

        def mapped(rows: Integers) -> tuple[Floats, Any]:
            return metric.transform(self.X[rows if order is None else order[rows]]), self.truth[
                rows
            ]

        training, held_out = fold
        reference = None if isinstance(self.supervision, Constraints) else mapped(training)
        return item_scores(self.scoring, *mapped(held_out), self.workers, reference)

    def advance(self, trials: list[Trial], n_folds: int) -> None:
        """Bring these single candidates up to `n_folds` folds, as far as time allows."""
        for number, fold in enumerate(self.folds[:n_folds]):
            warm: dict[Any, Learner] = {}
            for trial in trials:
                started, (candidate,) = time.monotonic(), trial.members
                if len(trial.scores) != number or trial.failure:
                    continue
                if started > self.deadline and (number or candidate.method is not Plain):
                    return
                try:
                    metric = self.fit(candidate, fold[0], self.deadline, warm)
                except (ValueError, MemoryError) as error:  # such as a fold with one class
                    trial.failure = str(error)
                    continue
                trial.seconds += time.monotonic() - started
                self._record(trial, metric, fold)

    def start(self, candidates: list[Candidate]) -> list[Trial]:
        trials = [Trial((candidate,)) for candidate in candidates]
        self.trials += trials
        return trials

    def mean_of(self, parts: list[Trial]) -> Trial:
        """A blend needs no fits of its own."""
        trial = Trial(tuple(part.members[0] for part in parts))
        trial.seconds = sum(part.seconds for part in parts)
        for fold, *metrics in zip(self.folds, *(part.metrics for part in parts), strict=False):
            self._record(trial, self.blend(metrics), fold)
        self.trials.append(trial)
        return trial

    def blend(self, metrics: list[Metric]) -> Metric:
        """The mean of the matrices, each scaled to give the rows the same variance."""
        if len(metrics) == 1:
            return metrics[0]
        X, factors = self.X[self.folds[0][0]], [metric.components for metric in metrics]
        stacked = np.vstack([f / np.sqrt((X @ f.T).var(axis=0).sum() or 1) for f in factors])
        factor = np.linalg.qr(stacked / np.sqrt(len(factors))).R
        kept = principal_outputs(factor, X @ factor.T)[0][: self.options["n_components"]]
        return replace(metrics[0], components=kept, squared_threshold=None)

    def _record(self, trial: Trial, metric: Metric, fold: Fold) -> None:
        trial.metrics.append(metric)
        trial.scores.append(self.scores(metric, fold))
        if self.verbose > 1 or (self.verbose and time.monotonic() > self._printed + 1):
            self._printed = time.monotonic()
            message = f"AutoMetric: fold {len(trial.scores)}, {trial.score:.4f} for {trial.name}"
            print(message, file=sys.stderr, flush=True)
