"""The graphical lasso by ADMM, for a cost matrix that need not be positive definite."""

from dataclasses import dataclass

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.linalg import whitener
from nearfar.solvers.monitor import Monitor, Solution, Stop

_RELAXATION = 1.6


class UnboundedError(ValueError):
    """The objective falls without limit."""


def log_determinant(matrix: Floats) -> float:
    """Minus infinity unless the matrix is positive definite."""
    try:
        return 2 * float(np.log(np.linalg.cholesky(matrix).diagonal()).sum())
    except np.linalg.LinAlgError:
        return -np.inf


@dataclass(frozen=True)
class LassoProblem:
    """Minimise <cost, M> + <penalties, |M|> - log det M + constant. No penalty is diagonal."""

    cost: Floats
    penalties: Floats
    constant: float = 0.0

    def linear_part(self, matrix: Floats) -> float:
        return float(np.vdot(self.cost, matrix) + np.vdot(self.penalties, np.abs(matrix)))

    def objective(self, matrix: Floats) -> float:
        return self.linear_part(matrix) - log_determinant(matrix) + self.constant

    def feasible(self, multipliers: Floats) -> Floats:
        return multipliers.clip(-self.penalties, self.penalties)

    def lower_bound(self, multipliers: Floats) -> float:
        """For |U| <= penalties, <U, M> is at most the penalty, and inv(cost + U) is then best."""
        shifted = self.cost + self.feasible(multipliers)
        return log_determinant(shifted) + len(shifted) + self.constant


def solve_graphical_lasso(
    problem: LassoProblem, monitor: Monitor, start: Floats | None = None
) -> Solution:
    """Return the best sparse iterate, from the factor `start` if given, or prove there is none."""
    if problem.cost.diagonal().min() <= 0:
        raise UnboundedError
    # ADMM has one step size for all entries, so it works where the cost has a unit diagonal.
    lengths = np.sqrt(problem.cost.diagonal())
    units = np.outer(lengths, lengths)
    constant = problem.constant + 2 * np.log(lengths).sum()
    scaled = LassoProblem(problem.cost / units, problem.penalties / units, constant)

    best = np.eye(len(units))
    if not scaled.penalties.any() and log_determinant(scaled.cost) > -np.inf:
        root = whitener(scaled.cost, 1e-15)
        best = root.T @ root  # the exact answer, which ADMM nears slowly if it is ill-conditioned
    if start is not None:
        best = min(best, start.T @ start * units, key=scaled.objective)
    objective, sparse, stiffness = scaled.objective(best), best, 1.0
    multipliers = scaled.feasible(np.linalg.inv(best) - scaled.cost)
    bound = scaled.lower_bound(multipliers)
    while True:
        dense = _log_det_step(stiffness * sparse - multipliers - scaled.cost, stiffness)
        if scaled.linear_part(dense) <= 0:  # so every larger multiple of it is better still
            raise UnboundedError
        last = sparse
        target = multipliers + stiffness * (_RELAXATION * dense + (1 - _RELAXATION) * last)
        multipliers = scaled.feasible(target)
        sparse = (target - multipliers) / stiffness
        if (value := scaled.objective(sparse)) < objective:
            best, objective = sparse, value
        bound = max(bound, scaled.lower_bound(multipliers))
        stop = monitor.record(objective, objective - bound)
        if monitor.closes(objective, objective - bound):
            stop = Stop.CONVERGED
        if stop:
            factor = np.linalg.cholesky(best).T / lengths
            return monitor.finish(factor, objective, objective - bound, stop)
        stiffness *= _balance(
            np.linalg.norm(dense - sparse) / np.linalg.norm(dense),
            stiffness * np.linalg.norm(sparse - last) / np.linalg.norm(scaled.cost + multipliers),
            stiffness,
        )


def _log_det_step(matrix: Floats, stiffness: float) -> Floats:
    """The positive definite M with stiffness * M - inv(M) = matrix."""
    values, vectors = np.linalg.eigh(matrix)
    larger = (np.abs(values) + np.sqrt(values**2 + 4 * stiffness)) / 2  # free of cancellation
    root = vectors * np.sqrt(np.where(values > 0, larger / stiffness, 1 / larger))
    return root @ root.T


def _balance(disagreement: np.floating, movement: np.floating, stiffness: float) -> float:
    """How to change the stiffness so that the two relative residuals fall together."""
    if disagreement > 5 * movement and stiffness < 1e6:
        return 2.0
    return 0.5 if movement > 5 * disagreement and stiffness > 1e-24 else 1.0
