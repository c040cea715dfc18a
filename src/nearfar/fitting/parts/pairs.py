"""The similar and dissimilar pairs that a learner trains on."""

import numpy as np

from nearfar.base.arrays import Booleans, Floats
from nearfar.base.resources import require_memory
from nearfar.fitting import Task
from nearfar.pairwise.listed import squared_distances
from nearfar.supervision import Labels, Pairs, TooLittleSupervision
from nearfar.supervision.conversion import require_both_kinds
from nearfar.supervision.drawing import ClassSampler


def training_pairs(task: Task[Labels | Pairs], count: int | str, name: str = "n_pairs") -> Pairs:
    """The given pairs, or `count` of each kind drawn from the labels."""
    given = task.supervision
    if isinstance(given, Pairs):
        require_both_kinds(given)
        return given
    count = int(np.clip(5 * len(given.labeled), 2000, 100_000) if count == "auto" else count)
    require_memory(400 * count, f"Drawing {2 * count:,} pairs", f"Lower {name}.")
    return ClassSampler(given, task.rng).pairs(count)


def separable(distances: Floats) -> Booleans:
    """Which squared distances are more than the rounding error between identical rows."""
    return distances > 1e-26 * distances.max()


def movable(X: Floats, pairs: Pairs) -> Booleans:
    """Which pairs count and have a distance that a metric can change. Some must be dissimilar."""
    kept = separable(squared_distances(X, pairs.indices)) & (pairs.weights > 0)
    if pairs.similar[kept].all():
        raise TooLittleSupervision(
            "Every dissimilar pair joins identical rows, so no metric separates any."
        )
    return kept
