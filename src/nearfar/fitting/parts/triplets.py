"""Triplets drawn from class labels."""

import numpy as np

from nearfar.base.arrays import Integers
from nearfar.base.resources import require_memory
from nearfar.fitting import Task
from nearfar.neighbors.search import NO_NEIGHBOR, nearest_within
from nearfar.supervision import Triplets
from nearfar.supervision.drawing import ClassSampler

NEIGHBORHOOD = 3, 50  # the usual choices


def draw_triplets(
    task: Task, count: int, choices: tuple[int, int] | None, blocks: Integers | None = None
) -> Triplets:
    """Uniformly, or from `choices`: so many nearest classmates and strangers in a row's block.

    `blocks` has an entry for each labelled row.
    """
    require_memory(250 * count, f"Drawing {count:,} triplets", "Lower n_triplets.")
    X, labels, rng, workers = task.X, task.supervision, task.rng, task.workers
    if choices is None:
        return Triplets(ClassSampler(labels, rng).triplets(count), n_samples=len(X))
    n_near, n_far = (min(choice, len(labels.labeled)) for choice in choices)
    rows = labels.labeled
    codes = labels.codes[rows]
    blocks = np.zeros_like(codes) if blocks is None else blocks
    near = nearest_within(X[rows], blocks * (codes.max() + 1) + codes, n_near, workers)
    far = nearest_within(X[rows], blocks, n_far, workers, groups=codes)
    usable = (near[:, 0] != NO_NEIGHBOR) & (far[:, 0] != NO_NEIGHBOR)
    anchors = np.resize(rng.permutation(np.flatnonzero(usable)), count)
    partners = [
        found[anchors, rng.integers(np.sum(found != NO_NEIGHBOR, axis=1)[anchors])]
        for found in (near, far)
    ]
    return Triplets(rows[np.column_stack([anchors, *partners])], n_samples=len(X))
