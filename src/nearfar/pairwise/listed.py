"""Distances and scatter matrices of a given list of pairs, without storing their differences."""

from functools import reduce
from operator import iadd

import numpy as np

from nearfar.base.arrays import Floats, Integers, blocks
from nearfar.base.compiled import kernel
from nearfar.base.resources import SERIAL, Workers
from nearfar.pairwise.tiles import cross_product, project

_PAIRS_PER_PART = 30_000


class PairList:
    """Pairs of rows of X. Each operation costs O(n d^2 + m d) for m pairs among n rows."""

    def __init__(self, X: Floats, indices: Integers, workers: Workers = SERIAL) -> None:
        used = np.zeros(len(X), dtype=bool)
        used[indices] = True
        self.rows = np.flatnonzero(used)  # `X` holds only these
        self.X = np.ascontiguousarray(X if used.all() else X[used])
        self.indices = np.ascontiguousarray((np.cumsum(used) - 1)[indices])
        self.workers = workers
        # Each part has an array like X to itself, which only a long list repays.
        n_parts = min(8, 2 * (len(indices) // max(2 * _PAIRS_PER_PART, 8 * len(self.X)))) or 1
        self._parts = blocks(0, len(indices), len(indices) // n_parts + 1)

    def __len__(self) -> int:
        return len(self.indices)

    def squared_distances(self, factor: Floats) -> Floats:
        """Under the metric factor.T @ factor."""
        return self.projected_distances(self.project(factor))

    def projected_distances(self, Z: Floats) -> Floats:
        if len(self._parts) == 1:
            return squared_distances(Z, self.indices)
        distances = self.workers.map(
            lambda part: squared_distances(Z, self.indices[part]), self._parts
        )
        return np.concatenate(list(distances))

    def project(self, factor: Floats) -> Floats:
        return project(self.X, factor, self.workers)

    def factor_scatter(self, projected: Floats, weights: Floats) -> Floats:
        """factor @ scatter(weights), given project(factor): cheaper for a narrow factor."""
        return cross_product(self.pulls(projected, weights), self.X, self.workers)

    def scatter(self, weights: Floats) -> Floats:
        """The sum of weight * (x_i - x_j)(x_i - x_j)^T."""
        product = cross_product(self.X, self.pulls(self.X, weights), self.workers)
        return (product + product.T) / 2

    def pulls(self, Z: Floats, weights: Floats) -> Floats:
        """The weighted pairs' Laplacian times Z."""
        parts = self.workers.map(
            lambda part: pulls(Z, self.indices[part], weights[part]), self._parts
        )
        return reduce(iadd, parts)


@kernel
def squared_distances(X: Floats, indices: Integers) -> Floats:
    """The squared Euclidean distance of each pair."""
    distances = np.empty(len(indices))
    for pair in range(len(indices)):
        i, j = np.uint64(indices[pair, 0]), np.uint64(indices[pair, 1])
        total = 0.0
        for k in range(X.shape[1]):
            total += (X[i, k] - X[j, k]) ** 2
        distances[pair] = total
    return distances


@kernel
def pulls(X: Floats, indices: Integers, weights: Floats) -> Floats:
    """The weighted graph's Laplacian times X."""
    result = np.zeros_like(X)
    # Listed first and without a branch, because about half of a hinge's weights are zero.
    active, count = np.empty(len(indices), np.uint64), 0
    for pair in range(len(indices)):
        active[count] = pair
        count += weights[pair] != 0
    for pair in active[:count]:
        i, j, weight = np.uint64(indices[pair, 0]), np.uint64(indices[pair, 1]), weights[pair]
        for k in range(X.shape[1]):
            result[i, k] += weight * (X[i, k] - X[j, k])
        for k in range(X.shape[1]):
            result[j, k] -= weight * (X[i, k] - X[j, k])
    return result
