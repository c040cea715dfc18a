"""What AutoMetric tries for each kind of supervision and shape of data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import Ridge

from nearfar.fitting import Learner, Needs, Result, Task
from nearfar.learners.auto.unsupervised import NeighborPairs
from nearfar.learners.contrastive import Contrastive
from nearfar.learners.itml import ITML
from nearfar.learners.lfda import LFDA
from nearfar.learners.llml import LLML, SHLML
from nearfar.learners.lrmlmr import LRMLMR
from nearfar.learners.lsml import LSML
from nearfar.learners.mlkr import MLKR
from nearfar.learners.mmc import MMC
from nearfar.learners.nca import NCA
from nearfar.learners.plain import Plain
from nearfar.learners.ratingmetric import RatingMetric
from nearfar.learners.rca import RCA
from nearfar.learners.scml import SCML
from nearfar.supervision import (
    Chunks,
    Labels,
    Pairs,
    Quadruplets,
    Ratings,
    Supervision,
    TargetMatrix,
    Triplets,
)

WIDE = 100  # columns, from which data is treated as embeddings
_WHOLE_CLASS_SCORES = ("map_at_r", "pair_auc", "triplet_accuracy")


class Predicted(Learner):
    """The distance between the rows' several targets, as ridge regression predicts them."""

    _needs = Needs((TargetMatrix,), square_arrays=6)

    regularization: float = 0.01

    def _learn(self, task: Task[TargetMatrix], previous: Result | None) -> Result:
        known = task.supervision.known
        ridge = Ridge(self.regularization * known.sum() * task.mean_variance)
        slopes = ridge.fit(task.X[known], task.supervision.standardised[known]).coef_
        return Result(np.linalg.qr(slopes).R)


@dataclass(frozen=True)
class Candidate:
    """A method and its settings. Those of one method stand together, so each can start warm."""

    method: type[Learner]
    settings: tuple[tuple[str, Any], ...] = ()
    scale: str | None = "columns"
    normalize: bool = False

    @property
    def name(self) -> str:
        if self.method is Plain:
            return f"plain, scale={self.scale!r}" + ", unit length" * self.normalize
        settings = ", ".join(f"{k}={v!r}" for k, v in (*self.settings, ("scale", self.scale)))
        return f"{self.method.__name__}({settings})" + ", unit length" * self.normalize


def candidates(
    supervision: Supervision,
    scoring: str,
    n_columns: int,
    scale: str | None,
    sparse: bool,
    cut: bool = False,
) -> list[Candidate]:
    """The most promising first, since `max_time` may cut the list short."""
    wide = n_columns >= WIDE

    def each(method: type[Learner], **grid: list[Any]) -> list[Candidate]:
        settings = [tuple(zip(grid, row, strict=True)) for row in zip(*grid.values(), strict=True)]
        normalize = wide and scale == "global" and method in (RCA, Contrastive, RatingMetric)
        return [Candidate(method, setting, scale, normalize) for setting in settings or [()]]

    if isinstance(supervision, NeighborPairs):
        return [Candidate(Plain, (), scale, normalize=True), *each(Contrastive, positives=["all"])]
    if isinstance(supervision, TargetMatrix):
        linear = each(Predicted, regularization=[0.01, 1]) * (not sparse)
        return linear + each(MLKR, regularization=[10, 1, 0.1]) + each(NCA)
    if scoring == "knn_r2":
        return each(MLKR, regularization=[10, 1, 0.1])
    if isinstance(supervision, Ratings):
        graded = each(RatingMetric, regularization=[30, 10, 3, 1] if wide else [10, 1, 0.1])
        return graded + each(LSML, regularization=[0.03]) * (not wide)
    whitening = each(RCA, regularization=[3, 1, 0.3]) * (not sparse)
    positives = ["all", "nearest"] if scoring in _WHOLE_CLASS_SCORES else ["nearest", "all"]
    contrastive = each(Contrastive, positives=positives)
    pairs = isinstance(supervision, Pairs)
    if isinstance(supervision, Chunks) or supervision.default_score == "reciprocal_rank":
        return whitening + contrastive
    if sparse and isinstance(supervision, Quadruplets):
        raise ValueError("AutoMetric needs dense rows for Quadruplets. Pass X.toarray().")
    if sparse:
        return contrastive[:1] + each(RatingMetric, regularization=[10, 1]) * pairs
    if not supervision.per_row:
        found = each(LSML, regularization=[0.3, 0.03, 0.003])
        if pairs:
            found += each(ITML) + each(LLML, bound=[0.3, 3], balance_pairs=[True, True])
            found += each(MMC, diagonal=[True])
        elif isinstance(supervision, Triplets):
            found += each(LRMLMR) + each(ITML)
        return whitening + contrastive + found[:1] if wide and len(found) > 3 else found
    if wide:
        # A narrow map has few directions to spare, and a bolder start may choose them better.
        bold = each(Contrastive, positives=positives[:1], shrinkage=[0.2]) * cut
        return whitening + contrastive + bold
    # One threshold for all pairs brings a rare class together, where a local method hardly sees it.
    uneven = isinstance(supervision, Labels) and supervision.uneven
    return [
        *each(LLML) * uneven,
        *each(NCA, regularization=[4, 1]),
        *each(LSML),
        *each(SCML),
        *each(LFDA),
        *each(LRMLMR),
        *each(ITML),
        *each(SHLML, bound=[0.1]),
        *each(RCA),
    ]


def safest(found: list[Candidate]) -> Candidate:
    """What to use when there are too few constraints to judge by: a well-regularised method."""
    return next((each for each in found if each.method is ITML), found[0])
