"""Every score by name, as one number for each query or constraint, so that runs can be paired."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearfar.arrays import Floats, Integers
from nearfar.neighbors.kernels import TIE
from nearfar.neighbors.search import Search
from nearfar.pairwise.listed import squared_distances
from nearfar.resources import Workers, require_memory
from nearfar.scoring import ranking
from nearfar.supervision import (
    Constraints,
    Labels,
    Pairs,
    Quadruplets,
    Supervision,
    Targets,
    TooLittleSupervision,
)
from nearfar.supervision.drawing import ClassSampler

_SAMPLED = 20_000  # pairs of each kind, or triplets, drawn where only labels are given


@dataclass(frozen=True)
class HeldOut:
    """What a score looks at: the `queries`, among the `reference` rows or else one another."""

    place: Callable[[Integers], Floats]  # from row numbers to the rows after the map
    truth: Supervision
    reference: Integers
    queries: Integers
    k: int
    workers: Workers

    @property
    def asked(self) -> Integers:
        """The queries that have a truth."""
        return self.queries[self.truth.known[self.queries]]

    def shares(self) -> Floats:
        """The share of each query's vote that goes to each class."""
        n_classes = int(self.truth.strata.max()) + 1
        require_memory(
            16 * len(self.queries) * n_classes, "Every row's votes", "Use another score."
        )
        return self.measure(partial(ranking.class_shares, n_classes))

    def measure(self, measure: ranking.Measure, whole_class: bool = False) -> Floats:
        """Of each query's `k` nearest rows, or as many as it has classmates, if it has any."""
        values, known = self.truth.values, self.truth.known
        queries, alone = self.asked, len(self.reference) == 0
        pool = queries if alone else self.reference[known[self.reference]]
        depths = np.full(len(queries), min(self.k, len(pool) - alone))
        if whole_class:
            classes = self.truth.strata
            depths = np.bincount(classes[pool], minlength=len(classes))[classes[queries]] - alone
        if not (asking := depths > 0).any():
            return np.empty(0)
        rows, found, own = self.place(pool), values[pool], values[queries[asking]]
        scores = Search(rows).summarise(
            (rows if alone else self.place(queries))[asking],
            depths[asking],
            lambda near: measure(near, found[near.rows], own[near.queries]),
            self.workers,
            (np.flatnonzero(asking), np.arange(len(pool))) if alone else None,
        )
        return np.concatenate(scores)


class Score(NamedTuple):
    """Higher is better. Without anything to score, `items` is empty."""

    reads: type[Supervision]
    items: Callable[[HeldOut], Floats]  # numbers whose mean is the score
    k: int | None = None  # the neighbours that it looks at by default, if that can be chosen


def _knn_r2(held: HeldOut) -> Floats:
    errors = held.measure(ranking.squared_error)
    variance = len(errors) and np.nanvar(held.truth.values[held.queries])
    return 1 - errors / variance if variance else np.empty(0)


def _by_class(held: HeldOut, items: Floats) -> Floats:
    """Items whose mean gives each class the same say, and whose spread is that within classes."""
    if len(items) == 0:
        return items
    _, classes, sizes = np.unique(
        held.truth.strata[held.asked], return_inverse=True, return_counts=True
    )
    means = np.bincount(classes, items) / sizes
    weights = len(items) / len(sizes) / np.sqrt(sizes * (sizes - 1).clip(1))
    return means.mean() + weights[classes] * (items - means[classes])


def _roc_placements(held: HeldOut) -> Floats:
    """For each query, the share of other classes' queries that give its class a lower vote."""
    votes, classes = held.shares().round(9), held.truth.strata[held.asked]
    if len(votes) == 0 or classes.min() == classes.max():
        return np.empty(0)
    placements = np.empty(len(classes))
    for number in np.unique(classes):
        own, others = votes[classes == number, number], np.sort(votes[classes != number, number])
        below = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
        placements[classes == number] = below / (2 * len(others))
    return _by_class(held, placements)


def _pair_placements(held: HeldOut) -> Floats:
    """For each pair, the share of the other kind that it is rightly ordered against."""
    pairs = _listed_or_drawn(held, lambda sampler: sampler.pairs(_SAMPLED))
    if pairs is None or len(set(pairs.similar[pairs.weights > 0])) < 2:
        return np.empty(0)
    levels = _tied_ranks(held, pairs.indices)
    similar, dissimilar = (
        np.bincount(levels, pairs.weights * kind) / (pairs.weights @ kind)
        for kind in (pairs.similar, ~pairs.similar)
    )
    nearer_similar = np.cumsum(similar) - similar / 2
    farther_dissimilar = 1 - np.cumsum(dissimilar) + dissimilar / 2
    placements = np.where(pairs.similar, farther_dissimilar[levels], nearer_similar[levels])
    return placements * pairs.weights / pairs.weights.mean()


def _right_order(held: HeldOut) -> Floats:
    def draw(sampler: ClassSampler) -> Quadruplets:
        near = sampler.similar_pairs(_SAMPLED)
        indices = np.column_stack([near, near[:, 0], sampler.strangers(near[:, 0])])
        return Quadruplets(indices, n_samples=len(held.queries))

    if (given := _listed_or_drawn(held, draw)) is None:
        return np.empty(0)
    ranks = _tied_ranks(held, given.indices.reshape(-1, 2))
    return (np.sign(ranks[1::2] - ranks[::2]) + 1) / 2 * given.weights / given.weights.mean()


def _listed_or_drawn(held: HeldOut, draw: Callable[[ClassSampler], Constraints]) -> Any:
    given = held.truth[held.queries]
    try:
        given.require_enough()
    except TooLittleSupervision:
        return None
    return (
        draw(ClassSampler(given, np.random.default_rng(0))) if isinstance(given, Labels) else given
    )


def _tied_ranks(held: HeldOut, pairs: Integers) -> Integers:
    """Ranks from 0, equal for distances that differ only by rounding."""
    distances = np.sqrt(squared_distances(np.ascontiguousarray(held.place(held.queries)), pairs))
    order, ranks = np.argsort(distances), np.zeros(len(pairs), dtype=np.intp)
    ranks[order[1:]] = np.cumsum(np.diff(distances[order]) > TIE * distances[order[1:]])
    return ranks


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
    "pair_auc": Score(Pairs, _pair_placements),
    "triplet_accuracy": Score(Quadruplets, _right_order),
}
BY_CLASS = "balanced_accuracy", "balanced_precision", "roc_auc"  # each class has the same say
