"""Drawing pairs from class labels."""

import numpy as np

from nearfar.supervision.constraints import Pairs
from nearfar.supervision.sampling import RowSampler


class ClassSampler(RowSampler):
    """Also draws `Pairs`, which `RowSampler` cannot, because `Pairs.with_labels` uses it."""

    def pairs(self, count: int) -> Pairs:
        """`count` similar pairs, then as many dissimilar ones."""
        indices = np.vstack([self.similar_pairs(count), self.dissimilar_pairs(count)])
        return Pairs(indices, np.arange(2 * count) < count, n_samples=len(self.sizes))
