"""Conversions to and from grades: ratings, and rows' several labels or targets."""

import numpy as np

from nearfar.supervision.constraints import Pairs, Quadruplets, Ratings, Triplets
from nearfar.supervision.conversion import (
    pairs_from_triplets,
    require_both_kinds,
    triplets_from_pairs,
)
from nearfar.supervision.kind import TooLittleSupervision
from nearfar.supervision.target_matrix import TargetMatrix

_RIVALS, _CANDIDATES, _MOST_DRAWN = 10, 8, 50_000


def quadruplets_from_ratings(ratings: Ratings) -> Quadruplets:
    """Each pair meets a few others. The higher grade is the nearer, and weighs by its lead."""
    rng, rated = np.random.default_rng(0), np.flatnonzero(ratings.weights > 0)
    grades, ordered = ratings.scores, rated[np.argsort(ratings.scores[rated], kind="stable")]
    own = np.tile(ordered, int(np.clip(_MOST_DRAWN // len(rated), 1, _RIVALS)))
    # A rival is drawn from outside the pair's own grade, so that a rare grade is not wasted.
    first, last = (np.searchsorted(grades[ordered], grades[own], s) for s in ("left", "right"))
    places = rng.integers(len(ordered) - (last - first))
    rivals = ordered[places + (last - first) * (places >= first)]
    leads = grades[own] - grades[rivals]
    near, far = np.where(leads > 0, [own, rivals], [rivals, own])
    return Quadruplets(
        np.hstack([ratings.indices[near], ratings.indices[far]]),
        n_samples=len(ratings),
        weights=ratings.weights[near] * ratings.weights[far] * abs(leads) / abs(leads).mean(),
    )


def pairs_from_ratings(ratings: Ratings) -> Pairs:
    """The top third is similar and the bottom third dissimilar. Equal grades stay together."""
    rated = ratings._where(ratings.weights > 0)
    grades = rated.scores
    low, high = np.quantile(grades, [1 / 3, 2 / 3])
    if low == high:  # most pairs share a grade, which goes to whichever side has nothing else
        above, below = (grades > high).any(), (grades < low).any()
        similar = grades > high if above else grades == high
        dissimilar = grades < low if below else grades == low
    else:
        similar, dissimilar = grades >= high, grades <= low
    kept = similar | dissimilar
    return Pairs(
        rated.indices[kept], similar[kept], n_samples=len(rated), weights=rated.weights[kept]
    )


def triplets_from_ratings(ratings: Ratings) -> Triplets:
    return triplets_from_pairs(pairs_from_ratings(ratings))


def ratings_from_pairs(pairs: Pairs) -> Ratings:
    require_both_kinds(pairs)
    return Ratings(pairs.indices, pairs.similar, n_samples=len(pairs), weights=pairs.weights)


def ratings_from_triplets(triplets: Triplets) -> Ratings:
    return ratings_from_pairs(pairs_from_triplets(triplets))


def triplets_from_targets(targets: TargetMatrix) -> Triplets:
    """Of a few random rows, the one whose targets are most like the anchor's, and another."""
    rng, rows = np.random.default_rng(0), np.flatnonzero(targets.known)
    values = targets.standardised
    places = np.resize(np.arange(len(rows)), np.clip(5 * len(rows), 2000, _MOST_DRAWN))
    others = rows[(places + rng.integers(1, len(rows), (_CANDIDATES, len(places)))) % len(rows)]
    anchors, each = rows[places], np.arange(len(places))
    gaps = np.array([np.sum((values[drawn] - values[anchors]) ** 2, axis=1) for drawn in others])
    near, far = gaps.argmin(axis=0), np.argsort(gaps, axis=0, kind="stable")[-2]
    if not (apart := gaps[far, each] > gaps[near, each] + 1e-9).any():
        raise TooLittleSupervision("Too few rows differ in y to say which are more alike.")
    indices = np.column_stack([anchors, others[near, each], others[far, each]])
    return Triplets(indices[apart], n_samples=len(targets))
