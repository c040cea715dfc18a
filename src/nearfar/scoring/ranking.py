"""Scores of what each query finds among its nearest rows.

Rows at the same distance have no order, so a score is its mean over all their orders.
"""

from collections.abc import Callable

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.compiled import kernel
from nearfar.neighbors.search import Neighbors
from nearfar.neighbors.vote import class_votes, leading_classes, mean_vote

# From some queries' neighbours, the values of those, and the queries' own, to a score for each.
Measure = Callable[[Neighbors, Floats, Floats], Floats]


def precision(near: Neighbors, found: Floats, own: Floats) -> Floats:
    return mean_vote(near, 1.0 * (found == own[near.owners]))


def vote_credit(near: Neighbors, found: Floats, own: Floats) -> Floats:
    """Classes that tie for the most votes share the credit."""
    leaders = leading_classes(near, found.astype(int), int(max(found.max(), own.max())) + 1)
    return leaders[np.arange(len(own)), own.astype(int)] / leaders.sum(axis=1)


def brier_error(near: Neighbors, found: Floats, own: Floats) -> Floats:
    shares = class_shares(int(max(found.max(), own.max())) + 1, near, found, own)
    shares[np.arange(len(own)), own.astype(int)] -= 1
    return np.sum(shares**2, axis=1)


def class_shares(n_classes: int, near: Neighbors, found: Floats, own: Floats) -> Floats:
    votes = class_votes(near, found.astype(int), n_classes)
    return votes / votes.sum(axis=1, keepdims=True)


def squared_error(near: Neighbors, found: Floats, own: Floats) -> Floats:
    return (mean_vote(near, found) - own) ** 2


def label_overlap(near: Neighbors, found: Floats, own: Floats) -> Floats:
    """Jaccard's index. Two rows without any label are alike."""
    theirs, ours = found == 1, (own == 1)[near.owners]
    either = np.sum(theirs | ours, axis=1)
    return mean_vote(near, 1 - np.sum(theirs ^ ours, axis=1) / either.clip(1))


def any_hit(near: Neighbors, found: Floats, own: Floats) -> Floats:
    return _over_orders(near.starts, near.distances, near.shares, found, own)[0]


def average_precision(near: Neighbors, found: Floats, own: Floats) -> Floats:
    return _over_orders(near.starts, near.distances, near.shares, found, own)[1]


@kernel
def _over_orders(
    starts: Integers, distances: Floats, shares: Floats, found: Floats, own: Floats
) -> Floats:
    measures = np.zeros((2, len(own)))
    for query in range(len(own)):
        start, end = starts[query], starts[query + 1]
        n_places, n_found, average, none = 0, 0, 0.0, 1.0
        while start < end:
            stop, hits = start, 0
            while stop < end and distances[stop] == distances[start]:
                hits += found[stop] == own[query]
                stop += 1
            size = stop - start
            for place in range(round(size * shares[start])):
                none *= max(size - hits - place, 0) / (size - place)
                ahead, n_places = n_found + place * (hits - 1) / max(size - 1, 1), n_places + 1
                average += hits / size * (ahead + 1) / n_places
            start, n_found = stop, n_found + hits
        measures[0, query], measures[1, query] = 1 - none, average / n_places
    return measures
