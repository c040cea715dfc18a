"""Scores of listed pairs, ratings and comparisons."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Floats, Integers, Matrix
from nearfar.neighbors.search import Neighbors
from nearfar.neighbors.sparse import search_of
from nearfar.neighbors.ties import TIE
from nearfar.pairwise.listed import squared_distances
from nearfar.scoring.held_out import HeldOut
from nearfar.supervision import Constraints, Labels, Pairs, Quadruplets, TooLittleSupervision
from nearfar.supervision.conversion import similar_only
from nearfar.supervision.drawing import ClassSampler
from nearfar.supervision.grading import ratings_from_pairs

_SAMPLED = 20_000  # pairs of each kind, or triplets, drawn where only labels are given


def pair_placements(held: HeldOut) -> Floats:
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


def right_order(held: HeldOut) -> Floats:
    def draw(sampler: ClassSampler) -> Quadruplets:
        near = sampler.similar_pairs(_SAMPLED)
        indices = np.column_stack([near, near[:, 0], sampler.strangers(near[:, 0])])
        return Quadruplets(indices, n_samples=len(held.queries))

    if (given := _listed_or_drawn(held, draw)) is None:
        return np.empty(0)
    ranks = _tied_ranks(held, given.indices.reshape(-1, 2))
    return (np.sign(ranks[1::2] - ranks[::2]) + 1) / 2 * given.weights / given.weights.mean()


def rank_agreement(held: HeldOut) -> Floats:
    """Each pair's influence on Spearman's correlation of nearness with the grades."""
    ratings = _listed_or_drawn(held, lambda sampler: ratings_from_pairs(sampler.pairs(_SAMPLED)))
    if ratings is None:
        return np.empty(0)
    weights = ratings.weights / ratings.weights.sum()

    def standardised(levels: Integers) -> Floats:
        shares = np.bincount(levels, weights)
        ranks = (np.cumsum(shares) - shares / 2)[levels] - 0.5
        return ranks / max(np.sqrt(weights @ ranks**2), 1e-9)

    near = -standardised(_tied_ranks(held, ratings.indices))
    alike = standardised(np.unique(ratings.scores, return_inverse=True)[1])
    correlation = weights @ (near * alike)
    influences = near * alike - correlation * (near**2 + alike**2) / 2
    return correlation + len(weights) * weights * influences


def reciprocal_ranks(held: HeldOut) -> Floats:
    """For each similar pair, 1 over the rank of its second row among all second rows.

    The first row's other matches do not count against it, and past `k` places it scores 0.
    """
    if not isinstance(held.supervision, Pairs):
        raise ValueError("reciprocal_rank needs Pairs.")
    try:
        pairs = similar_only(held.listed)
    except TooLittleSupervision:
        return np.empty(0)
    pool = np.unique(similar_only(held.supervision[held.rows]).indices[:, 1])
    queries, owners = np.unique(pairs.indices[:, 0], return_inverse=True)
    wanted = owners * len(pool) + np.searchsorted(pool, pairs.indices[:, 1])

    def ranked(near: Neighbors) -> tuple[Integers, Floats]:
        keys, own = (near.queries.start + near.owners) * len(pool) + near.rows, near.owners
        hits = np.isin(keys, wanted)
        levels = np.cumsum(
            (np.diff(own, prepend=-1) != 0) | (np.diff(near.distances, prepend=-1) != 0)
        )
        tied, before = np.bincount(levels, ~hits), np.append(0, np.cumsum(~hits))
        ahead = np.cumsum(tied)[levels] - tied[levels] / 2 - before[near.starts[own]]
        return keys[hits], ahead[hits] + 1

    search, depths = search_of(held.place(held.rows[pool])), held.k + np.bincount(owners)
    found = search.summarise(
        held.place(held.rows[queries]), depths, ranked, held.workers, (queries, pool)
    )
    ranks = dict(zip(*map(np.concatenate, zip(*found, strict=True)), strict=True))
    places = np.array([ranks.get(key, np.inf) for key in wanted])
    return (places <= held.k) / places * pairs.weights / pairs.weights.mean()


def pair_distances(Z: Matrix, pairs: Integers) -> Floats:
    if issparse(Z):
        return np.sqrt((Z[pairs[:, 0]] - Z[pairs[:, 1]]).power(2).sum(axis=1))
    return np.sqrt(squared_distances(np.ascontiguousarray(Z), pairs))


def _listed_or_drawn(held: HeldOut, draw: Callable[[ClassSampler], Constraints]) -> Any:
    given = held.listed
    try:
        given.require_enough()
    except TooLittleSupervision:
        return None
    return (
        draw(ClassSampler(given, np.random.default_rng(0))) if isinstance(given, Labels) else given
    )


def _tied_ranks(held: HeldOut, pairs: Integers) -> Integers:
    """Ranks from 0, equal for distances that differ only by rounding."""
    used, places = np.unique(pairs, return_inverse=True)
    distances = pair_distances(held.place(held.rows[used]), places.reshape(-1, 2))
    order, ranks = np.argsort(distances), np.zeros(len(pairs), dtype=np.intp)
    ranks[order[1:]] = np.cumsum(np.diff(distances[order]) > TIE * distances[order[1:]])
    return ranks
