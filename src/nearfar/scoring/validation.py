"""The one cross-validation loop."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.scoring.folds import Fold


@dataclass(eq=False)
class Trial:
    """One way to fit, with its model and scores on each fold so far."""

    name: str
    fit: Callable[[int, Integers], Any]  # from a fold's number and training rows to a model
    models: list[Any] = field(default_factory=list)
    scores: list[Floats] = field(default_factory=list)
    seconds: float = 0.0
    failure: str | None = None

    @property
    def score(self) -> float:
        return mean_and_error(np.concatenate([[], *self.scores]))[0]

    @property
    def fold_scores(self) -> Floats:
        return np.array([scores.mean() for scores in self.scores])

    def beats(self, other: "Trial", errors: float) -> bool:
        """By more than so many standard errors."""
        gain, error = self.gain_over(other)
        return gain > errors * error + 1e-9

    def gain_over(self, other: "Trial") -> tuple[float, float]:
        """The paired gain on the folds that both have, and its standard error."""
        gains = [ours - theirs for ours, theirs in zip(self.scores, other.scores, strict=False)]
        return mean_and_error(np.concatenate([[], *gains]))


@dataclass(frozen=True)
class Validation:
    """Fits trials on each fold's training rows, and scores the rows that it holds out."""

    folds: list[Fold]
    score: Callable[[Any, Fold], Floats]  # a model's number for each held-out row or constraint
    excused: tuple[type[Exception], ...] = ()  # these end a trial, and any other error the run
    report: Callable[[Trial], None] = lambda trial: None

    def run(
        self, trials: Sequence[Trial], n_folds: int | None = None, deadline: float = np.inf
    ) -> None:
        """Bring each trial up to `n_folds`, fold by fold, as far as time allows."""
        for number, fold in enumerate(self.folds[:n_folds]):
            for trial in trials:
                if len(trial.scores) != number or trial.failure:
                    continue
                if (started := time.monotonic()) > deadline:
                    return
                try:
                    model = trial.fit(number, fold[0])
                except self.excused as error:
                    trial.failure = str(error)
                    continue
                trial.seconds += time.monotonic() - started
                trial.models.append(model)
                trial.scores.append(self.score(model, fold))
                self.report(trial)


def mean_and_error(values: Floats) -> tuple[float, float]:
    if len(values) == 0:
        return np.nan, np.nan
    return float(values.mean()), float(values.std() / np.sqrt(max(len(values) - 1, 1)))
