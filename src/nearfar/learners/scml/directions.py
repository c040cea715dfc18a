"""Candidate directions for SCML, each of which separates classes or triplets somewhere."""

from collections.abc import Iterator

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.supervision import Labels, Triplets

_REGION_SIZES = 10, 20, 50  # rows from each class
_MOST_CLASSES = 5
_SHRINKAGE = 0.3


def fisher_directions(X: Floats, codes: Integers) -> Floats:
    """Fisher's discriminants as unit rows, best first, for classes numbered without gaps."""
    members = codes == np.arange(codes.max() + 1)[:, None]
    sizes = members.sum(axis=1, keepdims=True)
    X = X - X.mean(axis=0)
    means = members @ X / sizes
    residuals, between = X - means[codes], np.sqrt(sizes) * means
    # A region has few rows, so its scatter is shrunk towards a multiple of the identity.
    ridge = (_SHRINKAGE * np.vdot(residuals, residuals) + 1e-6 * np.vdot(X, X)) / X.shape[1]
    if ridge == 0:
        return X[:0]
    wide = len(X) < X.shape[1]
    gram = residuals @ residuals.T if wide else residuals.T @ residuals
    gram[np.diag_indices_from(gram)] += ridge
    if wide:  # Woodbury's identity
        solved = (between.T - residuals.T @ np.linalg.solve(gram, residuals @ between.T)) / ridge
    else:
        solved = np.linalg.solve(gram, between.T)
    ratios, mixes = np.linalg.eigh(between @ solved)
    directions = (solved @ mixes[:, ratios > 1e-9 * max(ratios[-1], 1)]).T[::-1]
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def local_discriminants(X: Floats, labels: Labels, rng: np.random.Generator) -> Iterator[Floats]:
    """For one random row after another, the discriminants of the nearest classes' nearest rows."""
    X, codes = X[labels.labeled], labels.codes[labels.labeled]
    norms = np.einsum("ij,ij->i", X, X)
    class_starts = np.cumsum(labels.class_sizes) - labels.class_sizes
    for center in rng.permutation(len(X)):
        # Rounded, so that noise does not choose between rows at equal distances.
        distances = np.round((norms - 2 * X @ X[center]) / np.median(norms[norms > 0]), 5)
        order = np.lexsort((distances, codes))
        nearest = np.argsort(distances[order[class_starts]], kind="stable")[:_MOST_CLASSES]
        for size in _REGION_SIZES:
            counts = np.minimum(labels.class_sizes[nearest], size)
            rows = [
                order[first:][:count]
                for first, count in zip(class_starts[nearest], counts, strict=True)
            ]
            yield fisher_directions(
                X[np.concatenate(rows)], np.repeat(np.arange(len(rows)), counts)
            )
            if size >= labels.class_sizes[nearest].max():
                break


def triplet_directions(
    X: Floats, triplets: Triplets, count: int, rng: np.random.Generator
) -> Iterator[Floats]:
    """For `count` random batches of triplets, the principal directions that widen their margins."""
    chances = triplets.weights / triplets.weights.sum()
    for _ in range(count):
        anchor, near, far = X[rng.choice(triplets.indices, 2 * X.shape[1], p=chances).T]
        near, far = near - anchor, far - anchor
        gains, directions = np.linalg.eigh(far.T @ far - near.T @ near)
        yield directions[:, gains > 1e-9 * np.abs(gains).max()].T[::-1]
