"""Every score by name, as one number for each query or constraint, so that runs can be paired."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.scoring import listed, ranking
from nearfar.scoring.held_out import HeldOut
from nearfar.supervision import (
    Labels,
    Pairs,
    Quadruplets,
    Ratings,
    Supervision,
    TargetMatrix,
    Targets,
)


class Score(NamedTuple):
    """Higher is better. Without anything to score, `items` is empty."""

    reads: type[Supervision]
    items: Callable[[HeldOut], Floats]  # numbers whose mean is the score
    k: int | None = None  # the neighbours that it looks at by default, if that can be chosen


def _knn_r2(held: HeldOut) -> Floats:
    """Of several targets, the mean over those that vary."""
    errors = held.measure(ranking.squared_error)
    if len(errors) == 0:
        return errors
    truths = np.ma.masked_invalid(held.values[held.asked].reshape(len(errors), -1))
    shares = np.ma.masked_invalid(errors.reshape(len(errors), -1)) / truths.var(axis=0)
    return np.empty(0) if shares.count() == 0 else np.asarray(1 - shares.mean(axis=1).filled(1))


def _by_class(held: HeldOut, items: Floats) -> Floats:
    """Items whose mean gives each class the same say, and whose spread is that within classes."""
    if len(items) == 0:
        return items
    _, classes, sizes = np.unique(
        held.supervision.strata[held.asked], return_inverse=True, return_counts=True
    )
    means = np.bincount(classes, items) / sizes
    weights = len(items) / len(sizes) / np.sqrt(sizes * (sizes - 1).clip(1))
    return means.mean() + weights[classes] * (items - means[classes])


def _roc_placements(held: HeldOut) -> Floats:
    """For each query, the share of other classes' queries that give its class a lower vote."""
    votes, classes = held.shares().round(9), held.supervision.strata[held.asked]
    if len(votes) == 0 or classes.min() == classes.max():
        return np.empty(0)
    placements = np.empty(len(classes))
    for number in np.unique(classes):
        own, others = votes[classes == number, number], np.sort(votes[classes != number, number])
        below = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
        placements[classes == number] = below / (2 * len(others))
    return _by_class(held, placements)


def _label_overlap(held: HeldOut) -> Floats:
    if not (isinstance(held.supervision, TargetMatrix) and held.supervision.binary):
        raise ValueError("label_overlap needs a y with a column of 0 and 1 for each label.")
    return held.measure(ranking.label_overlap)


SCORES = {
    "knn_accuracy": Score(Labels, lambda held: held.measure(ranking.vote_credit), k=3),
    "precision_at_1": Score(Labels, lambda held: held.measure(ranking.precision)),
    "precision_at_k": Score(Labels, lambda held: held.measure(ranking.precision), k=5),
    "recall_at_k": Score(Labels, lambda held: held.measure(ranking.any_hit), k=5),
    "map_at_r": Score(Labels, lambda held: held.measure(ranking.average_precision, True)),
    "balanced_accuracy": Score(
        Labels, lambda held: _by_class(held, held.measure(ranking.vote_credit)), k=3
    ),
    "balanced_precision": Score(
        Labels, lambda held: _by_class(held, held.measure(ranking.precision)), k=5
    ),
    "roc_auc": Score(Labels, _roc_placements, k=10),
    "neg_brier_score": Score(Labels, lambda held: -held.measure(ranking.brier_error), k=10),
    "knn_r2": Score(Targets, _knn_r2, k=3),
    "label_overlap": Score(TargetMatrix, _label_overlap, k=5),
    "pair_auc": Score(Pairs, listed.pair_placements),
    "triplet_accuracy": Score(Quadruplets, listed.right_order),
    "spearman": Score(Ratings, listed.rank_agreement),
    "reciprocal_rank": Score(Pairs, listed.reciprocal_ranks, k=20),
}
BY_CLASS = "balanced_accuracy", "balanced_precision", "roc_auc"  # each class has the same say
NOT_SHARES = "knn_r2", "pair_auc", "roc_auc", "neg_brier_score", "spearman", "reciprocal_rank"
