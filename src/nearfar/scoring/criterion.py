"""Which score suits what is known, and which rows a held-out row searches."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.parameters import SHARED_RULES, Rule, check, one_of
from nearfar.base.resources import Workers, start_workers
from nearfar.base.warning import warn
from nearfar.scoring.callables import callable_items
from nearfar.scoring.folds import Fold
from nearfar.scoring.held_out import HeldOut
from nearfar.scoring.scores import BY_CLASS, SCORES, Score
from nearfar.supervision import Chunks, Labels, Supervision, TargetMatrix, Targets
from nearfar.supervision.conversion import labels_from_chunks
from nearfar.supervision.converting import convert
from nearfar.supervision.kind import Kinds
from nearfar.supervision.reading import read_y

SCORING = Rule(
    f"'auto', a function, or one of {', '.join(SCORES)}",
    lambda value: callable(value) or one_of("auto", *SCORES).allows(value),
)


def kinds_of_y(scoring: Any, target: str = "auto") -> Kinds:
    """What y may be read as."""
    check("scoring", scoring, SCORING)
    check("target", target, SHARED_RULES["target"])
    told = {"auto": (Labels, Targets), "classes": (Labels,), "continuous": (Targets,)}[target]
    if callable(scoring) or scoring == "auto":
        return told
    if (kind := Targets if SCORES[scoring].reads is Targets else Labels) not in told:
        wanted = "a continuous target" if kind is Targets else "classes"
        raise ValueError(f"The score {scoring} needs {wanted}, but target is {target!r}.")
    return (kind,)


@dataclass(frozen=True)
class Criterion:
    """A score, by name or as a function, and the supervision in the form that it reads."""

    scoring: Any
    supervision: Supervision
    k: int | None = None
    reaching: bool = False  # whether a constraint counts that also has training rows

    @classmethod
    def of(
        cls,
        scoring: Any,
        y: Any,
        unlabeled: Any = None,
        target: str = "auto",
        for_classes: str = "precision_at_1",
        if_uneven: str | None = None,
    ) -> "Criterion":
        """From labels, a target or constraints. "auto" takes the score that suits them."""
        supervision = read_y(y, kinds_of_y(scoring, target), unlabeled, target)
        if scoring == "auto":
            uneven = if_uneven and isinstance(supervision, Labels) and supervision.uneven
            scoring = supervision.default_score or (if_uneven if uneven else for_classes)
        if isinstance(supervision, Chunks):
            supervision = labels_from_chunks(supervision)
        if not (supervision.per_row or callable(scoring)):
            if (kind := SCORES[scoring].reads).per_row:
                raise ValueError(
                    f"{scoring} needs y. Constraints take pair_auc, triplet_accuracy, spearman or "
                    "reciprocal_rank."
                )
            supervision = convert(supervision, (kind,), scoring)
        if isinstance(supervision, TargetMatrix) and scoring in set(SCORES) - {
            "knn_r2",
            "label_overlap",
        }:
            raise ValueError(
                f"y has several columns, so it takes label_overlap or knn_r2, not {scoring}."
            )
        return cls(scoring, supervision)

    @property
    def name(self) -> str:
        return getattr(self.scoring, "__name__", None) or str(self.scoring)

    @property
    def score(self) -> Score:
        if callable(self.scoring):
            return Score(type(self.supervision), partial(callable_items, self.scoring), k=3)
        return SCORES[self.scoring]

    def guess(self, folds: list[Fold]) -> float | None:
        """The score of always answering the commonest class, or for Brier the classes' shares."""
        if callable(self.scoring) or not (
            self.score.reads is Labels and isinstance(self.supervision, Labels)
        ):
            return None
        scores, commonest = [], self.supervision.class_sizes.argmax()
        for training, held_out in folds:
            sizes, asked = (
                np.bincount(
                    self.supervision.codes[rows] + 1, minlength=self.supervision.codes.max() + 2
                )[1:]
                for rows in (training, held_out)
            )
            shares, truths = sizes / sizes.sum(), asked / asked.sum()
            if self.scoring == "neg_brier_score":
                scores.append(2 * shares @ truths - shares @ shares - 1)
            elif self.scoring in BY_CLASS:
                balanced = (asked[commonest] > 0) / np.count_nonzero(asked)
                scores.append(0.5 if self.scoring == "roc_auc" else balanced)
            else:
                scores.append(truths[commonest])
        return float(np.mean(scores))

    def reference(self, fold: Fold) -> Integers:
        """The training rows; or none if they have no held-out class, or the score no search."""
        training, held_out = fold
        if (kind := self.score.reads) is Labels:
            classes = self.supervision.values
            return training if np.isin(classes[held_out], classes[training]).any() else training[:0]
        reaching = self.reaching and not (self.supervision.per_row or callable(self.scoring))
        return training if kind.per_row or reaching else training[:0]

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
        score = self.score
        with nullcontext(workers) if workers else start_workers(None) as pool:
            k = self.k or score.k or 1
            return score.items(HeldOut(place, self.supervision, reference, queries, k, pool))


def judge_with_reference(
    scoring: str, y: Any, y_reference: Any, unlabeled: Any = None
) -> Criterion:
    """For queries followed by the rows that they search, so that a class has one number in both."""
    if isinstance(y, Supervision):
        raise ValueError("Constraints are scored among the rows of X; leave out X_reference.")
    criterion = Criterion.of(scoring, y, unlabeled)
    later = Criterion.of(criterion.scoring, y_reference, unlabeled).supervision
    if isinstance(criterion.supervision, Labels) and isinstance(later, Labels):
        own, others = criterion.supervision.names, later.names
        if own and others and set(own).isdisjoint(others):
            warn(
                "No query's class is among the reference rows: the queries have labels such as "
                f"{own[0]!r}, and the reference rows such as {others[0]!r}."
            )
    return replace(criterion, supervision=criterion.supervision.joined(later))
