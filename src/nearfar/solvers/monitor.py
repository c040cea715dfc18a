"""When a solver stops, what it reports on the way, and what it returns."""

import time
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.progress import report

# Separable data drives an objective to zero, where no relative gap can be met.
GAP_FLOOR = 1e-7


class Stop(Enum):
    """Why a solver stopped."""

    CONVERGED = "converged"
    MAX_ITER = "reached max_iter"
    MAX_TIME = "reached max_time"
    STALLED = "could make no more progress in floating point"


@dataclass(frozen=True)
class Solution:
    """A matrix factor.T @ factor, and how good it is."""

    factor: Floats
    objective: float
    gap: float | None
    stop: Stop
    history: Floats
    offset: float = 0.0  # the scalar variable of problems that have one
    multipliers: Floats | None = None  # the dual point behind the gap, where there is one


@dataclass
class Monitor:
    """Counts iterations against the limits, and reports progress."""

    tol: float = 1e-3
    max_iter: int = 1000
    deadline: float = np.inf  # on the clock of time.monotonic
    verbose: int = 0
    title: str = ""
    history: list[float] = field(default_factory=list, init=False)
    _started: float = field(default_factory=time.monotonic)
    _reported: float = field(default_factory=time.monotonic, init=False)

    def stage(self, title: str, **limits: Any) -> "Monitor":
        """A monitor for a preliminary or inner solve, under the same deadline."""
        return replace(self, title=f"{self.title} ({title})", **limits)

    def closes(self, objective: float, gap: float | None) -> bool:
        """Whether a duality gap is small enough to stop."""
        return gap is not None and gap <= self.tol * abs(objective) + min(GAP_FLOOR, self.tol)

    def record(self, objective: float, gap: float | None = None) -> Stop | None:
        """Note one iteration, and say which limit it has reached, if any."""
        self.history.append(float(objective))
        now = time.monotonic()
        if self.verbose > 1 or (self.verbose and now > self._reported + 1):
            self._reported = now
            self._report(objective, gap, "")
        return Stop.MAX_ITER if len(self.history) >= self.max_iter else self.out_of_time()

    def out_of_time(self) -> Stop | None:
        return Stop.MAX_TIME if time.monotonic() > self.deadline else None

    def finish(
        self, factor: Floats, objective: float, gap: float | None, stop: Stop, offset: float = 0.0
    ) -> Solution:
        """The result. The history ends on its objective."""
        self.history[-1:] = [objective]
        if self.closes(objective, gap):
            stop = Stop.CONVERGED
        if self.verbose:
            self._report(objective, gap, f", {stop.value}")
        gap = None if gap is None else max(float(gap), 0.0)
        return Solution(factor, float(objective), gap, stop, np.array(self.history), float(offset))

    def _report(self, objective: float, gap: float | None, ending: str) -> None:
        certificate = "" if gap is None else f", gap {gap:.1e}"
        report(
            f"{self.title}: iteration {len(self.history)}, objective {objective:.6g}{certificate}, "
            f"{time.monotonic() - self._started:.1f} s{ending}"
        )
