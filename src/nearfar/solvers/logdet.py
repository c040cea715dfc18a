"""Minimising trace(A) - logdet(A) - size + loss(the squared distances of pairs under A).

The first part is the LogDet divergence from the identity. The loss is convex and never negative,
so t times its tangent plane lies below it for any t in [0, 1]. With that in its place the minimum
has a closed form, which is the lower bound.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.pairwise.listed import PairList
from nearfar.solvers.factored import factor_preconditioner
from nearfar.solvers.lbfgs import Iterate, Preconditioner, lbfgs
from nearfar.solvers.monitor import Monitor, Solution, Stop

_SHARES = np.append(0, 1 - 0.5 ** np.arange(1, 45))
_PATIENCE = 100


class PairLoss(NamedTuple):
    """A loss of squared distances d: its value, its derivatives, and d^2 times its second ones."""

    value: float
    slopes: Floats
    bends: Floats


class Tangent(NamedTuple):
    """The loss at one A."""

    distances: Floats
    loss: PairLoss
    gradient: Floats  # by A

    def lower_bound(self) -> tuple[float, float]:
        """The best bound on the whole objective that this tangent proves, and its t."""
        values = np.linalg.eigvalsh(self.gradient)
        # The closed form needs I + t * gradient to be positive definite.
        shares = np.append(_SHARES, 1) if values[0] > -1 else _SHARES / -values[0]
        intercept = self.loss.value - self.loss.slopes @ self.distances
        bounds = np.log1p(shares[:, None] * values).sum(axis=1) + shares * intercept
        return float(bounds.max()), float(shares[bounds.argmax()])


def divergence(factor: Floats) -> float:
    """The LogDet divergence of factor.T @ factor from the identity."""
    return float(np.vdot(factor, factor) - len(factor) - 2 * np.linalg.slogdet(factor)[1])


@dataclass(frozen=True)
class LogDetProblem:
    """Pairs of rows, in coordinates where the prior is the identity, and their loss."""

    pairs: PairList
    loss: Callable[[Floats], PairLoss]

    def evaluate(self, factor: Floats) -> Iterate:
        """The objective at a square factor, and its gradient by that factor."""
        penalty = divergence(factor)
        if not np.isfinite(penalty):
            return Iterate(factor, np.inf, np.zeros_like(factor))
        distances = self.pairs.squared_distances(factor)
        loss = self.loss(distances)
        tangent = Tangent(distances, loss, self.pairs.scatter(loss.slopes))
        gradient = 2 * (factor + factor @ tangent.gradient - np.linalg.inv(factor).T)
        return Iterate(factor, penalty + loss.value, gradient, tangent)

    def precondition(self, iterate: Iterate) -> Preconditioner:
        """Built for changes E @ F of the factor F, so that no direction's size matters."""
        factor, (distances, loss, gradient) = iterate.x, iterate.details
        identity, total = np.eye(len(factor)), loss.bends.sum() + 1e-12
        scatter = self.pairs.scatter(loss.bends / total / np.where(distances > 0, distances, 1))
        slopes, directions = np.linalg.eigh(factor @ (identity + gradient) @ factor.T)
        stiffness = (directions * (np.abs(slopes) + 1)) @ directions.T
        inverse = factor_preconditioner(identity, stiffness, total, factor @ scatter @ factor.T)
        return lambda change: inverse(change @ factor.T) @ factor


def solve_logdet(problem: LogDetProblem, monitor: Monitor, factor: Floats) -> Solution:
    """Preconditioned L-BFGS from a square, invertible factor, until the duality gap closes."""
    bound, lowest_gap, idle = 0.0, np.inf, 0
    for iterate in lbfgs(problem.evaluate, factor, problem.precondition, refresh=5):
        bound = max(bound, iterate.details.lower_bound()[0])
        gap = iterate.value - bound
        idle = 0 if gap < lowest_gap else idle + 1
        lowest_gap, stop = min(lowest_gap, gap), monitor.record(iterate.value, gap)
        if stop or monitor.closes(iterate.value, gap) or idle > _PATIENCE:
            break
    return monitor.finish(iterate.x, iterate.value, gap, stop or Stop.STALLED)


def square_factor(factor: Floats) -> Floats:
    """An invertible factor of the same matrix, with any missing directions as in the identity."""
    _, lengths, directions = np.linalg.svd(factor, full_matrices=len(factor) < factor.shape[1])
    filled = np.ones(len(directions))
    filled[: len(lengths)] = np.where(lengths > 1e-12 * lengths[0], lengths, 1)
    return filled[:, None] * directions
