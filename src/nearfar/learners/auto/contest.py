"""Fitting and blending AutoMetric's candidates on shared folds."""

import time
import warnings
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.exceptions import ConvergenceWarning

from nearfar.base.arrays import Floats, Integers, Matrix
from nearfar.base.linalg import principal_outputs
from nearfar.base.progress import report
from nearfar.base.resources import Workers
from nearfar.base.warning import DegenerateWarning
from nearfar.encoding.encoded import Encoded
from nearfar.fitting import Learner
from nearfar.fitting.inputs import Input
from nearfar.learners.auto.candidates import WIDE, Candidate
from nearfar.learners.contrastive import Contrastive
from nearfar.learners.plain import Plain
from nearfar.metric import Metric
from nearfar.scoring.criterion import Criterion
from nearfar.scoring.folds import Fold
from nearfar.scoring.validation import Trial, Validation
from nearfar.supervision import Chunks, Supervision, TooLittleSupervision

_SEARCH_TOL = 0.01
# What a fold, or the machine, may make impossible. Any other error is a bug, and is raised.
_EXCUSED = TooLittleSupervision, MemoryError, np.linalg.LinAlgError


@dataclass(eq=False)
class Entry(Trial):
    """The trial of one candidate, or of the mean of several. Its models are Metrics."""

    members: tuple[Candidate, ...] = ()


@dataclass
class Contest:
    """Fits and scores candidates on fixed folds, until the deadline."""

    X: Matrix
    sources: Integers | None  # as in `Input`
    supervision: Supervision
    criterion: Criterion
    folds: list[Fold]
    options: dict[str, Any]  # for each learner that has such a parameter
    workers: Workers
    deadline: float
    verbose: int
    trials: list[Entry] = field(default_factory=list)
    n_blocks: int = 1  # the most that a fit has used
    _reported: float = field(default=-np.inf, init=False)

    @property
    def embeddings(self) -> bool:
        """A table may be as wide once it is encoded, but its columns have units of their own."""
        return bool(self.X.shape[1] >= WIDE and self.sources is None)

    @property
    def validation(self) -> Validation:
        return Validation(self.folds, self.score, _EXCUSED, self._report)

    def score(self, metric: Metric, fold: Fold, order: Integers | None = None) -> Floats:
        """Of the held-out rows. With `order`, row ``order[i]`` stands in the place of row i."""

        def place(rows: Integers) -> Floats:
            return metric.transform(
                Encoded.of_matrix(self.X[rows if order is None else order[rows]])
            )

        searched = fold[0][:0] if isinstance(self.supervision, Chunks) else fold[0]
        return self.criterion.scores(place, (searched, fold[1]), self.workers)

    def fit(
        self, candidate: Candidate, rows: Integers, deadline: float, warm: Learner | None = None
    ) -> Metric:
        """Fit on these rows. With `warm`, roughly, and from that learner's last fit."""
        learner = candidate.method() if warm is None else warm
        wanted = self.options | {"scale": candidate.scale, "normalize": candidate.normalize}
        wanted |= dict(candidate.settings)
        if warm is not None:
            wanted |= {"warm_start": True, "tol": _SEARCH_TOL}
            if isinstance(learner, Contrastive):
                learner._rough = True
        learner._decides = False
        if deadline < np.inf:
            wanted["max_time"] = max(deadline - time.monotonic(), 1e-6)
        learner.set_params(**{k: v for k, v in wanted.items() if k in learner.get_params()})
        given = None if candidate.method is Plain else self.supervision[rows]
        with warnings.catch_warnings():
            # A poor or unfinished fit shows in its score.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.simplefilter("ignore", DegenerateWarning)
            learner.fit(Input(self.X[rows], self.sources, inner=True), given)
        self.n_blocks = max(self.n_blocks, getattr(learner, "_n_blocks", 1))
        return replace(learner.metric_, normalize=candidate.normalize)

    def start(self, candidates: list[Candidate]) -> list[Entry]:
        learners: dict[Any, Learner] = {}

        def fit(candidate: Candidate, fold: int, rows: Integers) -> Metric:
            # A setting that one candidate names must not stay on for another.
            key = fold, candidate.method, tuple(dict(candidate.settings))
            warm = learners.setdefault(key, candidate.method())
            return self.fit(candidate, rows, self.deadline, warm)

        def name(each: Candidate) -> str:
            cut = each.method is Plain and issparse(self.X)
            return each.name + f", PCA to at most {self.options['n_components']}" * cut

        trials = [Entry(name(each), partial(fit, each), members=(each,)) for each in candidates]
        self.trials += trials
        return trials

    def advance(self, trials: list[Entry], n_folds: int) -> None:
        self.validation.run(trials, n_folds, self.deadline)

    def mean_of(self, parts: list[Entry]) -> Entry:
        """A blend needs no fits of its own."""
        trial = Entry(
            "mean of " + " + ".join(part.name for part in parts),
            lambda fold, _: self.blend([part.models[fold] for part in parts]),
            seconds=sum(part.seconds for part in parts),
            members=tuple(part.members[0] for part in parts),
        )
        self.validation.run([trial], min(len(part.models) for part in parts))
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

    def _report(self, trial: Trial) -> None:
        if self.verbose > 1 or (self.verbose and time.monotonic() > self._reported + 1):
            self._reported = time.monotonic()
            report(f"AutoMetric: fold {len(trial.scores)}, {trial.score:.4f} for {trial.name}")
