"""Drawing pairs and triplets from class labels."""

from typing import Any

import numpy as np

from nearfar.base.arrays import Integers
from nearfar.supervision.constraints import Chunks, Constraints, Pairs, Quadruplets, Triplets
from nearfar.supervision.labels import Labels, read_labels
from nearfar.supervision.target_matrix import has_several_columns
from nearfar.supervision.targets import looks_continuous


class ClassSampler:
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

    def pairs(self, count: int) -> Pairs:
        """`count` similar pairs, then as many dissimilar ones."""
        indices = np.vstack([self.similar_pairs(count), self.dissimilar_pairs(count)])
        return Pairs(indices, np.arange(2 * count) < count, n_samples=len(self.sizes))


def drawn_like(given: Constraints, y: Any, unlabeled: Any) -> Any:
    """Constraints of the same kind that follow from labels, weighing two for each label."""
    if has_several_columns(y) or looks_continuous(y):
        raise ValueError("with_labels takes one class for each row, not targets or several labels.")
    labels = read_labels(y, unlabeled)
    if len(labels) != len(given):
        raise ValueError(f"y has {len(labels)} entries, but n_samples is {len(given)}.")
    labels.require_enough()
    n_labeled, n_samples = len(labels.labeled), len(labels)
    sampler, count = ClassSampler(labels, np.random.default_rng(0)), min(10 * n_labeled, 200_000)
    if isinstance(given, Chunks):
        classes = np.split(sampler.rows, np.cumsum(labels.class_sizes)[:-1])
        return Chunks([rows for rows in classes if len(rows) > 1], n_samples=n_samples)
    near, weights = sampler.similar_pairs(count), np.full(count, 2 * n_labeled / count)
    triplets = np.column_stack([near, sampler.strangers(near[:, 0])])
    if isinstance(given, Pairs):
        pairs = sampler.pairs(count // 2)
        pairs.weights, pairs.transitive = weights, True
        return pairs
    if isinstance(given, Triplets):
        return Triplets(triplets, n_samples=n_samples, weights=weights)
    if isinstance(given, Quadruplets):
        return Quadruplets(triplets[:, [0, 1, 0, 2]], n_samples=n_samples, weights=weights)
    raise ValueError(
        "Labels do not say what grade classmates should get. Rate some pairs of them, and add "
        "those Ratings with +."
    )
