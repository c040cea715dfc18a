"""Metrics that the user gives: a prior to stay near, or a map to start from."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.linalg import row_space, whitener
from nearfar.base.parameters import NONE, Rule, one_of
from nearfar.fitting import Result, Task
from nearfar.solvers.logdet import LogDetProblem, square_factor
from nearfar.solvers.monitor import Monitor, Solution

PRIOR = one_of("identity", "inverse_covariance") | Rule(
    "a positive definite matrix", lambda value: np.ndim(value) == 2
)


def is_matrix(value: Any) -> bool:
    try:
        matrix = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        return False
    return matrix.ndim == 2 and matrix.size > 0 and bool(np.isfinite(matrix).all())


INIT = Rule("a finite matrix", is_matrix) | NONE


def initial_factor(init: Any, n_components: int | None, task: Task) -> Floats:
    """A map in the user's own units, as a factor on `task.rows`."""
    rows, n_columns = np.asarray(init, dtype=np.float64), len(task.space.center)
    if rows.shape[1] != n_columns:
        raise ValueError(f"init has {rows.shape[1]} columns, but X has {n_columns}.")
    if len(rows) > (n_components or len(rows)):
        raise ValueError(f"init has {len(rows)} rows, but n_components is {n_components}.")
    factor = task.space.factor(rows)
    if not factor.any():
        raise ValueError("init maps every row of X to one point, from which nothing can move.")
    return factor


def prior_factor(prior: Any, task: Task) -> Floats:
    """A square factor of the prior on `task.X`. A matrix is in the user's own units."""
    if isinstance(prior, str):
        if prior == "identity":
            return np.eye(task.X.shape[1])
        if row_space(task.X) is not None:
            raise ValueError(
                "The covariance of X is singular, so prior='inverse_covariance' does not exist. "
                "Drop the dependent columns, or use another prior."
            )
        return whitener(task.covariance)
    matrix, size = np.asarray(prior, dtype=np.float64), len(task.space.center)
    if matrix.shape != (size, size):
        raise ValueError(f"prior must have shape ({size}, {size}), as X does; got {matrix.shape}.")
    refusal = ValueError("prior must be finite, symmetric and positive definite.")
    if not np.isfinite(matrix).all():
        raise refusal
    try:
        factor = np.linalg.cholesky(matrix).T
    except np.linalg.LinAlgError:
        raise refusal from None
    lengths = np.sqrt(np.diag(matrix))
    if np.any(np.abs(matrix - matrix.T) > 1e-6 * np.outer(lengths, lengths)):
        raise refusal
    return np.asarray(np.linalg.qr(task.space.factor(factor), mode="r"))


def solve_near_prior(
    solve: Callable[[LogDetProblem, Monitor, Floats], Solution],
    problem: LogDetProblem,
    monitor: Monitor,
    prior: Floats,
    previous: Result | None,
) -> Solution:
    """Solve a problem on rows mapped by `prior`. The start and the result act on unmapped rows."""
    if previous is None:
        factor: Floats = np.eye(len(prior))
    else:
        factor = square_factor(np.linalg.solve(prior.T, previous.factor.T).T)
    solution = solve(problem, monitor, factor)
    return replace(solution, factor=solution.factor @ prior)
