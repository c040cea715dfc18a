"""Minimising c'w + sum of u max(0, 1 - margin(A)) over A = sum of w v v', with w >= 0.

This is a linear programme with a column for each vector v. Each round prices every column from one
scatter matrix, and pivots among those in use and the most promising others. Multipliers z in
[0, u] with sum(z * margin(v v')) <= c for every v prove the lower bound sum(z), and any z can be
scaled down until that holds.
"""

import itertools
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.compiled import kernel
from nearfar.base.linalg import row_space
from nearfar.base.resources import require_memory
from nearfar.pairwise.comparisons import Comparisons
from nearfar.solvers.monitor import Monitor, Solution, Stop
from nearfar.solvers.simplex_method import Vertex, pivot_to_optimum

_FRESH_COLUMNS, _FRESH_SHARE = 30, 0.4  # a round adds so many, plus this share of those in use
_IDLE_ROUNDS = 20


class Basis(Protocol):
    """Vectors v, which need not all be in memory."""

    def vectors(self, chosen: Integers) -> Floats:
        """These vectors, as rows."""

    def quadratic_forms(self, matrix: Floats) -> Floats:
        """v' matrix v for every v."""


@dataclass(frozen=True)
class MixtureProblem:
    """The vectors and their costs c > 0; the comparisons, and how often each counts, u > 0."""

    basis: Basis
    costs: Floats
    comparisons: Comparisons
    repeats: Floats

    def margins(self, chosen: Integers) -> Floats:
        """What a unit of each chosen weight (rows) adds to each margin (columns)."""
        pairs, sides = self.comparisons.pairs, (self.comparisons.near, self.comparisons.far)
        return _margins(self.basis.vectors(chosen) @ pairs.X.T, pairs.indices, *sides)

    def pushes(self, multipliers: Floats, near_sign: int = -1) -> Floats:
        """The derivative by each weight of the sum of multipliers times margins."""
        pair_weights = self.comparisons.pair_weights(multipliers, near_sign)
        return self.basis.quadratic_forms(self.comparisons.pairs.scatter(pair_weights))

    def factor(self, weights: Floats) -> Floats:
        """Independent rows F, with F.T @ F the mix."""
        used = np.flatnonzero(weights)
        factor = np.sqrt(weights[used, None]) * self.basis.vectors(used)
        lengths = np.linalg.norm(factor, axis=0)
        span = (
            row_space((factor[:, lengths > 0] / lengths[lengths > 0]).T) if factor.any() else None
        )
        return factor if span is None else span.T @ factor


def solve_mixture(
    problem: MixtureProblem, monitor: Monitor, start: Floats | None = None
) -> tuple[Solution, Floats]:
    """Solve until the duality gap closes, from earlier weights if given. Also gives the weights."""
    costs, repeats = problem.costs, problem.repeats
    # Margins that aim a little above 1, each differently, leave no ties for pivots to cycle on.
    jitter = np.clip(monitor.tol / 10, 1e-10, 1e-6)
    targets = 1 + jitter * np.random.default_rng(0).random(len(repeats))
    weights = np.zeros_like(costs) if start is None else start
    columns = np.flatnonzero(weights)
    _require_room(len(columns), problem)
    margins = problem.margins(columns)
    vertex = _vertex_at(weights[columns], margins, targets)
    best, lowest, bound, idle = weights, np.inf, 0.0, 0
    spreads = problem.pushes(repeats, near_sign=1)
    spreads += 1e-12 * spreads.max() + np.finfo(float).tiny

    for rounds in itertools.count():
        try:
            multipliers = vertex.multipliers(margins, costs[columns], repeats)
        except np.linalg.LinAlgError:  # the kinks are dependent, so let them go
            vertex.holders, multipliers = ~np.arange(len(columns)), repeats * vertex.short
        pushes, gap = problem.pushes(multipliers), lowest - bound
        bound = max(bound, multipliers.sum() / max(np.max(pushes / costs), 1))
        achieved = vertex.weights @ margins
        objective = costs[columns] @ vertex.weights + repeats @ (1 - achieved).clip(0)
        if objective < lowest:
            best, lowest = np.bincount(columns, vertex.weights, len(costs)).astype(float), objective
        idle = 0 if lowest - bound < gap else idle + 1
        stop = monitor.record(lowest, lowest - bound) if rounds else None
        if stop or monitor.closes(lowest, lowest - bound) or idle > _IDLE_ROUNDS:
            break

        kept = vertex.free | (vertex.weights > 0)
        promise = (pushes - costs) / spreads
        promise[columns[kept]] = -np.inf
        count = min(_FRESH_COLUMNS + int(_FRESH_SHARE * kept.sum()), len(costs) - kept.sum())
        fresh = np.sort(np.argpartition(-promise, count - 1)[:count])
        _require_room(kept.sum() + count, problem)
        columns = np.concatenate([columns[kept], fresh])
        margins = np.vstack([margins[kept], problem.margins(fresh)])
        fixed = np.flatnonzero(np.concatenate([~vertex.free[kept], np.ones(count, bool)]))
        vertex = Vertex(
            np.concatenate([vertex.weights[kept], np.zeros(count)]),
            targets - achieved,
            vertex.short,
            np.concatenate([vertex.kinks, ~fixed]),
        )
        pivot_to_optimum(vertex, margins, costs[columns], repeats)

    return monitor.finish(problem.factor(best), lowest, lowest - bound, stop or Stop.STALLED), best


def _vertex_at(weights: Floats, margins: Floats, targets: Floats) -> Vertex:
    """Hinges hold the point if it is a vertex of this problem. Otherwise every weight is fixed."""
    shortfalls = targets - weights @ margins
    holders = np.argsort(np.abs(shortfalls))[: len(weights)]
    vertex = Vertex(weights, shortfalls, shortfalls > 0, ~np.arange(len(weights)))
    if 0 < len(holders) == len(weights) and np.abs(shortfalls[holders]).max() < 1e-10:
        vertex.holders, vertex.short[holders] = holders, False
    return vertex


def _require_room(n_columns: int, problem: MixtureProblem) -> None:
    n_hinges, n_rows = len(problem.repeats), len(problem.comparisons.pairs.X)
    require_memory(
        8.0 * n_columns * (3 * n_hinges + n_rows + 8 * n_columns),
        f"Weighing {n_columns:,} directions against {n_hinges:,} triplets",
        "Use fewer triplets, or raise regularization.",
    )


@kernel
def _margins(projected: Floats, pairs: Integers, near: Integers, far: Integers) -> Floats:
    margins, distances = np.empty((len(projected), len(near))), np.empty(len(pairs))
    for k in range(len(projected)):
        for pair in range(len(pairs)):
            i, j = np.uint64(pairs[pair, 0]), np.uint64(pairs[pair, 1])
            distances[pair] = (projected[k, i] - projected[k, j]) ** 2
        for t in range(len(near)):
            margins[k, t] = distances[np.uint64(far[t])] - distances[np.uint64(near[t])]
    return margins
