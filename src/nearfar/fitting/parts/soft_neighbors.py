"""What NCA and MLKR share: a penalised soft-neighbour loss, minimised over a factor."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers, Matrix
from nearfar.base.linalg import aligned, group_means
from nearfar.base.parameters import NON_NEGATIVE, parameter
from nearfar.base.resources import Workers
from nearfar.fitting import (
    WIDEST_DENSE,
    IterativeLearner,
    Needs,
    Result,
    SampleSizes,
    Task,
    start_from,
)
from nearfar.fitting.parts.prior import INIT, initial_factor
from nearfar.fitting.parts.scatter import discriminants
from nearfar.pairwise.softmax import SoftNeighborLoss
from nearfar.pairwise.tiles import cross_product, project
from nearfar.solvers.descent import descend
from nearfar.solvers.lbfgs import Iterate, lbfgs
from nearfar.solvers.monitor import Solution
from nearfar.supervision import Labels, TargetMatrix, Targets

_FEW_ROWS = 1000  # below this, float32 saves nothing
_WIDEST_IN_FLOAT32 = 3000  # beyond this squared norm, rounding would blur the nearest distances
_FEWEST_AXES, _LEADING_VARIANCE, _SHRINKAGE = 64, 0.9, 0.1
Given = Labels | Targets | TargetMatrix


def sharpened(factor: Floats, X: Floats, rng: np.random.Generator) -> Floats:
    """The factor, scaled so that a row picks among its few nearest."""
    Z = X @ factor.T
    norms, probes = np.sum(Z**2, axis=1), rng.permutation(len(Z))[:100]
    distances = norms[probes, None] + norms - 2 * Z[probes] @ Z.T
    distances[distances < 1e-9 * (norms[probes, None] + norms.mean())] = np.inf  # equal rows
    sharpness = np.clip(np.sqrt(len(Z) / 500), 1, 3)  # more rows can bear a narrower kernel
    return factor * np.sqrt(sharpness / np.median(distances.min(axis=1)))


def penalised_loss(
    loss: Callable[[Floats], tuple[float, Floats]], origin: Floats, strength: float, factor: Floats
) -> Iterate:
    """The loss plus strength * |factor - origin|^2."""
    value, gradient = loss(factor)
    away = factor - origin
    return Iterate(factor, value + strength * np.vdot(away, away), gradient + 2 * strength * away)


def telling_axes(mapped: Floats, classes: Integers, fewest: int) -> Booleans:
    """Of principal coordinates, the leading ones, and others that tell classes apart as well."""
    variances = mapped.var(axis=0)
    count = np.searchsorted(np.cumsum(variances), _LEADING_VARIANCE * variances.sum()) + 1
    leading = np.arange(len(variances)) < max(count, fewest)
    between = np.bincount(classes) @ group_means(mapped, classes) ** 2 / variances.clip(1e-300)
    return leading | (between > np.median(between[leading]))


def pruned_start(
    X: Floats, axes: Floats, classes: Integers, task: Task
) -> tuple[Floats, Floats, Booleans]:
    """The `telling_axes`, a start, and which of its rows lie among those axes."""
    n_components, classes = task.plan.n_components, np.unique(classes, return_inverse=True)[1]
    turned = project(X, axes, task.workers)
    kept = telling_axes(turned, classes, max(_FEWEST_AXES, 3 * (n_components or 0)))
    if not n_components or n_components >= kept.sum():
        return axes[kept], axes[:n_components], kept[:n_components]
    # A narrow map cannot afford the loud directions in which the classes do not differ.
    rows = turned[:, kept]
    within = np.cov((rows - group_means(rows, classes)[classes]).T)
    between = np.cov(rows.T) - 0.9 * within  # the rest orders what lies beyond the classes' means
    start = discriminants(within, between, _SHRINKAGE, task.mean_variance)[0]
    return axes[kept], start[:n_components] @ axes[kept], np.ones(n_components, bool)


class SoftNeighborLearner(IterativeLearner):
    """NCA on labels, and MLKR on a continuous target."""

    _needs = Needs(
        (Labels, TargetMatrix),
        factored_beyond=WIDEST_DENSE,
        sample=SampleSizes(most=100_000, block=5000),
    )

    sampling: str = "auto"
    regularization: float = parameter(1.0, NON_NEGATIVE)
    init: Any = parameter(None, INIT)
    tol: float = 3e-3

    def _learn(self, task: Task[Given], previous: Result | None) -> Result:
        return self._descend(task, start_from(previous), self.regularization)

    def _descend(
        self, task: Task[Given], start: Floats | None, regularization: float, pruned: bool = False
    ) -> Result:
        """If `pruned`, only the `telling_axes` are learned, and the rest stay as they start."""
        given, n_components = task.supervision, task.plan.n_components
        rows, classify = np.flatnonzero(given.known), Labels in self._needs.kinds
        targets = given.codes[rows] if isinstance(given, Labels) else given.standardised[rows]
        blocks = task.blocks(given.strata[rows] * classify)
        X = task.X[rows]
        X -= X.mean(axis=0)
        full = X if task.wide is None else task.wide[rows]
        if self.init is None:
            axes = principal_axes(X, task.workers) if task.wide is None else np.eye(X.shape[1])
            origin = axes[:n_components]
            if pruned := pruned and task.wide is None:
                axes, origin, learned = pruned_start(X, axes, given.strata[rows], task)
            origin = sharpened(origin, X[blocks == 0], task.rng)
            mapped, origin = project(X, origin, task.workers), task.lift(origin)
        else:
            origin = initial_factor(self.init, n_components, task)
            mapped = full @ origin.T
        # Rotating a factor's rows changes no distance, but it does change the penalty.
        start = origin if start is None or start.shape != origin.shape else aligned(start, origin)
        strength = regularization / len(rows) / np.mean(np.sum(origin**2, axis=1))
        spread = np.quantile(np.sum(mapped**2, axis=1), 0.99)
        precise = len(X) <= _FEW_ROWS or spread > _WIDEST_IN_FLOAT32
        dtype, noise = (np.float64, 1e-13) if precise else (np.float32, 1e-6)

        def solve(rows: Matrix, start: Floats, origin: Floats) -> Solution:
            loss = SoftNeighborLoss(rows, targets, classify, task.workers, dtype, blocks)
            iterates = lbfgs(partial(penalised_loss, loss, origin, strength), start, noise=noise)
            # An error near zero keeps falling by large shares of itself, which no prediction shows.
            return descend(iterates, task.monitor, floor=0.03)

        if pruned:
            solution = solve(X @ axes.T, start[learned] @ axes.T, origin[learned] @ axes.T)
            factor = np.vstack([solution.factor @ axes, origin[~learned]])
        else:
            factor = (solution := solve(full, start, origin)).factor
        return Result.of(replace(solution, factor=factor), n_blocks=int(blocks.max()) + 1)


def principal_axes(X: Floats, workers: Workers) -> Floats:
    return np.linalg.eigh(cross_product(X, X, workers)).eigenvectors.T[::-1]
