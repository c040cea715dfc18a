"""Which score suits what is known, and which rows a held-out row searches."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearfar.arrays import Floats, Integers
from nearfar.parameters import Rule, check, one_of
from nearfar.resources import Workers, start_workers
from nearfar.scoring.folds import Fold
from nearfar.scoring.scores import SCORES, HeldOut
from nearfar.supervision import Chunks, Labels, Supervision, Targets
from nearfar.supervision.conversion import labels_from_chunks
from nearfar.supervision.kind import Kinds, convert
from nearfar.supervision.reading import read_y
from nearfar.warning import warn

SCORING = Rule(
    f"'auto' or one of {', '.join(SCORES)}", lambda value: one_of("auto", *SCORES).allows(value)
)


def kinds_of_y(scoring: str) -> Kinds:
    """What y may be read as."""
    check("scoring", scoring, SCORING)
    if scoring == "auto":
        return Labels, Targets
    return (Targets,) if SCORES[scoring].reads is Targets else (Labels,)


@dataclass(frozen=True)
class Judge:
    """A score by name, and the truth in the form that it reads."""

    scoring: str
    truth: Supervision
    k: int | None = None

    @classmethod
    def of(
        cls, scoring: str, y: Any, unlabeled: Any = None, for_classes: str = "precision_at_1"
    ) -> "Judge":
        """From labels, a target or constraints. "auto" takes the score that suits them."""
        truth = read_y(y, kinds_of_y(scoring), unlabeled)
        scoring = (truth.default_score or for_classes) if scoring == "auto" else scoring
        if isinstance(truth, Chunks):
            truth = labels_from_chunks(truth)
        if not truth.per_row:
            if (kind := SCORES[scoring].reads).per_row:
                raise ValueError(
                    f"{scoring} needs y. Constraints take pair_auc or triplet_accuracy."
                )
            truth = convert(truth, (kind,), scoring)
        return cls(scoring, truth)

    def reference(self, fold: Fold) -> Integers:
        """The training rows; or none if they have no held-out class, or the score no search."""
        training, held_out = fold
        if (kind := SCORES[self.scoring].reads) is Labels:
            classes = self.truth.values
            return training if np.isin(classes[held_out], classes[training]).any() else training[:0]
        return training if kind.per_row else training[:0]

    def scores(
        self, place: Callable[[Integers], Floats], fold: Fold, workers: Workers | None = None
    ) -> Floats:
        """One for each held-out row or constraint. `place` maps rows, given their numbers."""
        return self.among(place, self.reference(fold), fold[1], workers)

    def among(
        self,
        place: Callable[[Integers], Floats],
        reference: Integers,
        queries: Integers,
        workers: Workers | None = None,
    ) -> Floats:
        score = SCORES[self.scoring]
        with nullcontext(workers) if workers else start_workers(None) as pool:
            k = self.k or score.k or 1
            return score.items(HeldOut(place, self.truth, reference, queries, k, pool))


def judge_with_reference(scoring: str, y: Any, y_reference: Any, unlabeled: Any = None) -> Judge:
    """For queries followed by the rows that they search, so that a class has one number in both."""
    if isinstance(y, Supervision):
        raise ValueError("Constraints are scored among the rows of X; leave out X_reference.")
    judge = Judge.of(scoring, y, unlabeled)
    later = Judge.of(judge.scoring, y_reference, unlabeled).truth
    if isinstance(judge.truth, Labels) and isinstance(later, Labels):
        own, others = judge.truth.names, later.names
        if own and others and set(own).isdisjoint(others):
            warn(
                "No query's class is among the reference rows: the queries have labels such as "
                f"{own[0]!r}, and the reference rows such as {others[0]!r}."
            )
    return replace(judge, truth=judge.truth.joined(later))
