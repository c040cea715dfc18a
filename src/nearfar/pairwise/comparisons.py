"""Comparisons of two pairs' squared distances, as triplets and quadruplets ask for."""

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import Workers
from nearfar.pairwise.listed import PairList


class Comparisons:
    """Pairs held once, and the numbers of each comparison's near pair and far pair among them."""

    def __init__(self, X: Floats, quadruplets: Integers, workers: Workers) -> None:
        """Each quadruplet (a, b, c, d) has the margin d(c, d)^2 - d(a, b)^2."""
        indices, places = distinct_pairs(quadruplets.reshape(-1, 2))
        self.pairs = PairList(X, indices, workers)
        self.near, self.far = places.reshape(-1, 2).T.copy()

    @classmethod
    def among(cls, pairs: PairList, near: Integers, far: Integers) -> "Comparisons":
        """From pairs that are listed already, which spares the sorting."""
        comparisons = cls.__new__(cls)
        comparisons.pairs, comparisons.near, comparisons.far = pairs, near, far
        return comparisons

    def distinct_near_pairs(self, weights: Floats) -> Floats:
        """1 for each pair that is the near one of a comparison with some weight, and else 0."""
        marks = np.zeros(len(self.pairs))
        marks[self.near[weights > 0]] = 1
        return marks

    def margins(self, squared_distances: Floats) -> Floats:
        return squared_distances[self.far] - squared_distances[self.near]

    def pair_weights(self, weights: Floats, near_sign: float = -1.0) -> Floats:
        """How much each pair's squared distance adds to the weighted sum of margins."""
        near, far = (np.bincount(side, weights, len(self.pairs)) for side in (self.near, self.far))
        return far + near_sign * near


def distinct_pairs(indices: Integers) -> tuple[Integers, Integers]:
    """The distinct unordered pairs, and each given pair's place among them."""
    left, right = indices.T
    base = int(indices.max()) + 1
    keys, places = np.unique(
        np.minimum(left, right) * base + np.maximum(left, right), return_inverse=True
    )
    return np.column_stack(np.divmod(keys, base)), places
