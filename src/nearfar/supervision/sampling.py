"""Drawing row numbers by their class."""

import numpy as np

from nearfar.base.arrays import Integers
from nearfar.supervision.labels import Labels


class RowSampler:
    """Draws labelled rows from inside or outside another row's class, with no rejection."""

    def __init__(self, labels: Labels, rng: np.random.Generator) -> None:
        self._rng = rng
        self.rows = labels.labeled[np.argsort(labels.codes[labels.labeled], kind="stable")]
        sizes = labels.class_sizes
        # For each row of X: its class's size, where that starts in `rows`, and its own place.
        self.sizes = sizes[labels.codes]
        self._starts = (np.cumsum(sizes) - sizes)[labels.codes]
        self._places = np.zeros(len(labels), dtype=np.intp)
        self._places[self.rows] = np.arange(len(self.rows))

    def anchors(self, count: int, odds: Integers) -> Integers:
        """Labelled rows, in proportion to `odds`, which has an entry for each row of X."""
        chances = odds[self.rows].astype(float)
        return self._rng.choice(self.rows, count, p=chances / chances.sum())

    def classmates(self, anchors: Integers) -> Integers:
        """Another row of each anchor's class."""
        places = self._starts[anchors] + self._rng.integers(self.sizes[anchors] - 1)
        return self.rows[places + (places >= self._places[anchors])]

    def strangers(self, anchors: Integers) -> Integers:
        """A row from outside each anchor's class."""
        places = self._rng.integers(len(self.rows) - self.sizes[anchors])
        return self.rows[places + self.sizes[anchors] * (places >= self._starts[anchors])]

    def similar_pairs(self, count: int) -> Integers:
        """Drawn uniformly, with replacement, from all similar pairs."""
        anchors = self.anchors(count, self.sizes - 1)
        return np.column_stack([anchors, self.classmates(anchors)])

    def dissimilar_pairs(self, count: int) -> Integers:
        """Drawn uniformly, with replacement, from all dissimilar pairs."""
        anchors = self.anchors(count, len(self.rows) - self.sizes)
        return np.column_stack([anchors, self.strangers(anchors)])

    def triplets(self, count: int) -> Integers:
        """Drawn uniformly from all (i, j, l) with y_i = y_j != y_l, where i may equal j."""
        anchors = self.anchors(count, self.sizes * (len(self.rows) - self.sizes))
        near = self.rows[self._starts[anchors] + self._rng.integers(self.sizes[anchors])]
        return np.column_stack([anchors, near, self.strangers(anchors)])
