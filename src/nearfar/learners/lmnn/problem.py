"""LMNN's problem with every row of another class as a possible impostor.

Only the triplets near their margin are ever listed. A solution for a list gives a lower bound for
the whole problem, since the other hinges are at least zero, and a search gives the whole objective.
"""

from dataclasses import dataclass

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import Workers, require_memory
from nearfar.fitting.parts.hinges import plain_start
from nearfar.pairwise.comparisons import Comparisons
from nearfar.pairwise.impostors import find_impostors
from nearfar.pairwise.listed import PairList, squared_distances
from nearfar.solvers.hinge import HingeProblem, solve_hinge
from nearfar.solvers.monitor import Monitor, Solution, Stop

_REACH = 1.05  # list triplets this far outside the margin too, since the metric moves
_FIRST_IMPOSTORS = 100  # for each row, and fewer in blocks; the allowance doubles each round
_FIRST_REACH, _NARROW_REACH = 1.3, 2.0
_OVERSHOT = 1.5
_IDLE_ROUNDS = 10


@dataclass
class LargeMarginProblem:
    """<cost, M> plus each target pair's weight times its hinges with all strangers in its block."""

    X: Floats  # sorted by block and label
    labels: Integers
    blocks: Integers
    targets: Integers  # (row, target) pairs, sorted by row
    weights: Floats
    cost: Floats
    workers: Workers

    def __post_init__(self) -> None:
        owners = self.targets[:, 0]
        self._first_targets = np.searchsorted(owners, np.arange(len(self.X)))
        self._slots = owners, np.arange(len(owners)) - self._first_targets[owners]
        self._first_impostors = max(_FIRST_IMPOSTORS // (int(self.blocks[-1]) + 1), 25)
        self._n_slots = int(self._slots[1].max()) + 1

    def solve(self, monitor: Monitor, factor: Floats | None) -> Solution:
        """Search and solve in turn, until the gap of the whole problem closes."""
        factor = plain_start(self.X, self.targets) if factor is None else factor
        best, lowest, bound, idle = factor, np.inf, 0.0, 0
        keys: Integers = np.empty(0, np.int64)
        multipliers: Floats = np.empty(0)
        most, reach = self._first_impostors, _FIRST_REACH
        while True:
            gap = lowest - bound
            objective, found = self._evaluate(factor, most, reach)
            if objective > _OVERSHOT * lowest:
                # The list lacked what holds the metric up. Half way there, it takes far fewer.
                factor = np.linalg.qr(np.vstack([best, factor]) / np.sqrt(2)).R
                objective, found = self._evaluate(factor, most, _REACH)
                found = _union(found, keys)
            reach = _REACH
            if objective < lowest:
                best, lowest = factor, objective
            stop = monitor.record(lowest, lowest - bound)
            if stop or monitor.closes(lowest, lowest - bound) or idle > _IDLE_ROUNDS:
                return monitor.finish(best, lowest, lowest - bound, stop or Stop.STALLED)

            # Triplets that hold the solution in place stay listed, so the bound cannot fall back.
            held, held_multipliers = keys[multipliers > 0], multipliers[multipliers > 0]
            keys = _union(found, held)
            if len(keys) == 0:
                factor = 0.7 * factor  # no margin is in reach, so a smaller metric costs less
                multipliers = np.empty(0)
                continue
            require_memory(
                100 * len(keys),
                f"Listing LMNN's {len(keys):,} impostor triplets",
                "Use fewer rows, or drop repeated rows that have conflicting labels.",
            )
            multipliers = np.zeros(len(keys))
            multipliers[np.searchsorted(keys, held)] = held_multipliers
            tol = max(monitor.tol / 2, 0.1 * min((lowest - bound) / lowest, 0.5))
            stage = monitor.stage(f"{len(keys):,} triplets", tol=tol, max_iter=1000)
            listed = HingeProblem(self.cost, *self._listed(keys))
            solution = solve_hinge(listed, stage, factor, multipliers)
            assert solution.gap is not None and solution.multipliers is not None
            factor, multipliers = solution.factor, solution.multipliers
            bound = max(bound, solution.objective - solution.gap)
            idle, most = 0 if lowest - bound < gap else idle + 1, min(2 * most, len(self.X))

    def hinges_near(self, Z: Floats) -> tuple[float, tuple[Comparisons, Floats] | None]:
        """For a narrow factor: the sum of all hinges on mapped rows, and the few that matter."""
        total, keys = self._search(Z, self._first_impostors, _NARROW_REACH)
        return total, self._listed(keys) if len(keys) else None

    def _evaluate(self, factor: Floats, most: int, reach: float) -> tuple[float, Integers]:
        hinges, keys = self._search(self.X @ factor.T, most, reach)
        return hinges + float(np.vdot(factor @ self.cost, factor)), keys

    def _search(self, Z: Floats, most: int, reach: float) -> tuple[float, Integers]:
        radii, weights = np.zeros((2, len(Z), self._n_slots))
        radii[self._slots] = 1 + squared_distances(Z, self.targets)
        weights[self._slots] = self.weights
        return find_impostors(
            Z, self.labels, self.blocks, radii, weights, reach, most, self.workers
        )

    def _listed(self, keys: Integers) -> tuple[Comparisons, Floats]:
        pair_keys, slots = np.divmod(keys, self._n_slots)
        is_new = np.diff(pair_keys, prepend=-1) > 0
        strangers = np.column_stack(np.divmod(pair_keys[is_new], len(self.X)))
        far = np.cumsum(is_new) - 1
        near = self._first_targets[strangers[far, 0]] + slots
        pairs = PairList(self.X, np.vstack([self.targets, strangers]), self.workers)
        comparisons = Comparisons.among(pairs, near, far + len(self.targets))
        return comparisons, self.weights[near]


def _union(first: Integers, second: Integers) -> Integers:
    """Of two sorted arrays, which a stable sort merges in one sweep."""
    merged = np.sort(np.concatenate([first, second]), kind="stable")
    return merged[np.diff(merged, prepend=-1) > 0]
