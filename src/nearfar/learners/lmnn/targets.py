"""LMNN's target neighbours: the rows that each row should be near."""

from functools import partial

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import Workers
from nearfar.fitting import Task
from nearfar.fitting.parts.soft_neighbors import penalised_loss, principal_axes, sharpened
from nearfar.fitting.units import finds_classmates_better
from nearfar.neighbors.search import NO_NEIGHBOR, nearest_within
from nearfar.pairwise.softmax import SoftNeighborLoss
from nearfar.solvers.descent import descend
from nearfar.solvers.lbfgs import lbfgs
from nearfar.supervision import Pairs
from nearfar.supervision.blocks import BlockSizes

_FEWEST_ROWS, _HELD_OUT, _BLOCK, _WIDEST, _ROUGH_TOL = 2000, 500, 2000, 64, 0.02


def nearest_targets(
    X: Floats, codes: Integers, count: int, workers: Workers
) -> tuple[Integers, Floats]:
    """Each row with each of its nearest classmates, and a weight of 1."""
    found = nearest_within(X, codes, count, workers)
    owners, slots = np.nonzero(found != NO_NEIGHBOR)
    return np.column_stack([owners, found[owners, slots]]), np.ones(len(owners))


def both_ways(pairs: Pairs) -> tuple[Integers, Floats]:
    """Each row of a pair as the other's target, with the weights of repeats summed."""
    directed = np.vstack([pairs.indices, pairs.indices[:, ::-1]])
    targets, places = np.unique(directed, axis=0, return_inverse=True)
    return targets, np.bincount(places.ravel(), np.tile(pairs.weights, 2)).astype(float)


def guiding_factor(X: Floats, classes: Integers, task: Task) -> Floats | None:
    """A rough NCA to choose the targets in, if it clearly beats plain distance on held-out rows.

    LMNN's own metric would mostly confirm the targets that it was given.
    """
    if len(X) <= _FEWEST_ROWS:
        return None
    order = task.rng.permutation(len(X))
    X, classes = (X[order] - X.mean(axis=0)) / np.sqrt(task.mean_variance), classes[order]
    rows, known = X[_HELD_OUT:], classes[_HELD_OUT:]
    blocks = BlockSizes(_BLOCK, 0).deal(known, task.rng)
    origin = sharpened(principal_axes(rows, task.workers)[:_WIDEST], rows[blocks == 0], task.rng)
    if not origin.any():  # nearly all rows are equal
        return None
    loss = SoftNeighborLoss(rows, known, True, task.workers, np.float32, blocks)
    strength = 1 / len(rows) / np.mean(np.sum(origin**2, axis=1))
    iterates = lbfgs(partial(penalised_loss, loss, origin, strength), origin, noise=1e-6)
    factor = descend(iterates, task.monitor.stage("targets", tol=_ROUGH_TOL), floor=0.03).factor
    better = finds_classmates_better(X @ factor.T, X, classes, task.workers, _HELD_OUT)
    return factor if better else None
