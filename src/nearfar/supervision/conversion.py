"""Turning one kind of constraint into another, where that is sound."""

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.warning import DegenerateWarning, warn
from nearfar.supervision.constraints import Chunks, Pairs, Quadruplets, Triplets
from nearfar.supervision.kind import UNLABELED, Supervision, TooLittleSupervision
from nearfar.supervision.labels import Labels
from nearfar.supervision.links import connected_rows

_PARTNERS = 5


def pairs_from_triplets(triplets: Triplets) -> Pairs:
    """(anchor, near) is similar and (anchor, far) is dissimilar."""
    count = len(triplets.indices)
    return Pairs(
        np.vstack([triplets.indices[:, [0, 1]], triplets.indices[:, [0, 2]]]),
        np.arange(2 * count) < count,
        n_samples=triplets.n_samples,
        weights=np.tile(triplets.weights, 2),
    )


def triplets_from_pairs(pairs: Pairs) -> Triplets:
    """Join a similar and a dissimilar pair wherever they share a row."""
    require_both_kinds(pairs)
    arcs = np.vstack([pairs.indices, pairs.indices[:, ::-1]])
    order = np.lexsort(arcs.T[::-1])
    order = order[np.tile(pairs.weights, 2)[order] > 0]
    arcs, weights = arcs[order], np.tile(pairs.weights, 2)[order]
    similar = np.tile(pairs.similar, 2)[order]
    joined = []
    # Each pair meets a few partners, in rotation, so the count stays linear in the pairs.
    for kind in True, False:
        own, other = np.flatnonzero(similar == kind), np.flatnonzero(similar != kind)
        first, last = (np.searchsorted(arcs[other, 0], arcs[own, 0], s) for s in ("left", "right"))
        for turn in range(_PARTNERS):
            has = turn < last - first
            places = first[has] + (_PARTNERS * np.flatnonzero(has) + turn) % (last - first)[has]
            joined.append(np.column_stack([own[has], other[places]]))
    near, far = np.unique(
        np.vstack([*joined[:_PARTNERS], np.vstack(joined[_PARTNERS:])[:, ::-1]]), axis=0
    ).T
    if len(near) == 0:
        raise TooLittleSupervision(
            "No row is in both a similar and a dissimilar pair, so the pairs give no triplets. "
            "LLML learns from such pairs."
        )
    return Triplets(
        np.column_stack([arcs[near], arcs[far, 1]]),
        n_samples=pairs.n_samples,
        weights=weights[near] * weights[far],
    )


def quadruplets_from_triplets(triplets: Triplets) -> Quadruplets:
    """(anchor, near) is closer than (anchor, far)."""
    return Quadruplets(
        triplets.indices[:, [0, 1, 0, 2]], n_samples=triplets.n_samples, weights=triplets.weights
    )


def quadruplets_from_pairs(pairs: Pairs) -> Quadruplets:
    """Match similar pairs with dissimilar ones, in rotation, until each has been used."""
    require_both_kinds(pairs)
    kinds = [
        np.flatnonzero((pairs.similar == kind) & (pairs.weights > 0)) for kind in (True, False)
    ]
    near, far = (np.resize(numbers, max(map(len, kinds))) for numbers in kinds)
    return Quadruplets(
        np.hstack([pairs.indices[near], pairs.indices[far]]),
        n_samples=pairs.n_samples,
        weights=pairs.weights[near] * pairs.weights[far],
    )


def matches_in(pairs: Pairs) -> Pairs | Chunks:
    """The similar pairs: as chunks if they are transitive, or if no two of them share a row."""
    matches = similar_only(pairs)
    if pairs.transitive:
        chains = connected_rows(matches.indices, len(pairs))
        totals, counts = (
            np.bincount(matches.indices[:, 0], each, len(pairs)) for each in (matches.weights, None)
        )
        weights = [totals[chain].sum() / counts[chain].sum() for chain in chains]
        return Chunks(chains, n_samples=len(pairs), weights=weights)
    if np.bincount(matches.indices.ravel()).max() > 1:
        return matches
    order = np.argsort(matches.indices.min(axis=1))
    chunks = np.sort(matches.indices[order], axis=1)
    return Chunks(chunks, n_samples=len(pairs), weights=matches.weights[order])


def pairs_from_chunks(chunks: Chunks) -> Pairs:
    """A chain of similar pairs through each chunk."""
    indices = chunks.links
    weights = np.repeat(chunks.weights, [max(len(chunk) - 1, 0) for chunk in chunks.indices])
    return Pairs(
        indices, np.ones(len(indices)), n_samples=chunks.n_samples, weights=weights, transitive=True
    )


def similar_only(pairs: Pairs) -> Pairs:
    """The similar pairs of two different rows, of which there must be one."""
    kept = pairs.similar & (pairs.weights > 0) & (pairs.indices[:, 0] != pairs.indices[:, 1])
    if not kept.any():
        raise TooLittleSupervision(
            "There are only dissimilar pairs, but this learner needs similar pairs."
        )
    return pairs._where(kept)


def labels_from_chunks(chunks: Chunks) -> Labels:
    """Each chunk as a class. Two chunks may share theirs, so this serves only to score."""
    codes = np.full(len(chunks), UNLABELED)
    for number, chunk in enumerate(chunks.indices):
        codes[chunk] = number
    return Labels(codes)


def require_both_kinds(pairs: Pairs) -> None:
    """Refuse pairs that are all similar or all dissimilar."""
    kinds = set(pairs.similar[pairs.weights > 0])
    if len(kinds) < 2:
        raise TooLittleSupervision(
            f"There are only {'similar' if True in kinds else 'dissimilar'} pairs, but this "
            "learner needs both similar and dissimilar pairs."
        )


def warn_of_contradictions(X: Floats, constraints: Supervision) -> None:
    """Count the dissimilar pairs that no metric can separate."""
    if isinstance(constraints, Triplets):
        constraints = pairs_from_triplets(constraints)
    if not isinstance(constraints, Pairs):
        return
    left, right = constraints.indices[~constraints.similar].T
    for column in X.T:
        equal = column[left] == column[right]
        left, right = left[equal], right[equal]
    if len(left):
        warn(
            f"{len(left)} dissimilar pair(s) join identical rows, which no metric can separate; "
            f"the first is rows {left[0]} and {right[0]}.",
            DegenerateWarning,
        )
