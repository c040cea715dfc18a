"""Choosing how to solve the problem: whole, on a narrow factor, or over a cluster's shards."""

import time
from functools import partial

from scipy.optimize import brentq

from nearfar.base.arrays import Floats
from nearfar.base.linalg import psd_factor
from nearfar.fitting import Result, Shared, Task
from nearfar.learners.llml.problem import PairRiskProblem, box_method, feasible
from nearfar.learners.llml.threshold import PairTask, decide
from nearfar.pairwise.losses import Loss
from nearfar.solvers.box import BoxProblem, solve_in_box
from nearfar.solvers.monitor import Solution
from nearfar.supervision import Labels, Pairs
from nearfar.supervision.conversion import require_both_kinds


def minimize_risk(
    task: Task[Labels | Pairs],
    previous: Result | None,
    loss: Loss,
    bound: float,
    balance: bool,
    solver: str,
) -> Result:
    """LLML or sHLML, according to the loss."""
    if isinstance(task.supervision, Pairs):
        require_both_kinds(task.supervision)
    if task.n_shards and solver != "auto":
        raise ValueError("solver='nesterov' does not run on a cluster. Use solver='auto'.")
    block_sizes, monitor, n_components = task.plan.block_sizes, task.monitor, task.plan.n_components
    if task.n_shards or (task.n_new and task.plan.sampling == "auto"):
        block_sizes = block_sizes._replace(limit=0)
    shared = task.share(partial(PairRiskProblem.of, loss, bound, balance, block_sizes))
    n_blocks = round(shared.mean(PairRiskProblem.n_blocks)() * max(task.n_shards, 1))

    warm = (previous.factor, previous.attributes["_uncut_threshold"]) if previous else None
    if task.n_shards:
        solution = _solve_on_shards(shared, task, bound, warm)
    elif task.wide is not None:
        plain, threshold = shared.part.plain_start(n_components)
        warm = warm if warm and len(warm[0]) == len(plain) else (task.lift(plain), threshold)
        solution = shared.part.solve_narrow(task.wide, warm, monitor)
    elif solver == "auto":
        solution = shared.part.solve(monitor, warm)
    else:
        solution = shared.part.solve_by_algorithm_1(monitor, warm)

    outputs, threshold = task.cut(solution.factor), solution.offset
    if len(outputs) < len(solution.factor):
        threshold = _least_risk_threshold(shared, outputs, bound)

    def refit(smaller: PairTask) -> Floats:
        found = minimize_risk(smaller, None, loss, bound, balance, "auto").outputs
        assert found is not None
        return found

    threshold, *line = decide(task, outputs, threshold, balance, refit)
    kept = {"_uncut_threshold": solution.offset, "_pair_line": tuple(line)}
    return Result.of(
        solution, outputs=outputs, threshold=threshold, n_blocks=n_blocks, attributes=kept
    )


def _solve_on_shards(
    shards: Shared[PairRiskProblem], task: Task, bound: float, start: tuple[Floats, float] | None
) -> Solution:
    """The mean of the shards' risks, from the mean of their own rough solutions."""
    if start is None:
        seconds = task.monitor.deadline - time.monotonic()
        matrix, threshold = shards.mean(PairRiskProblem.rough_solution)(seconds)
        start = psd_factor(matrix), threshold
    risk, curvature = shards.mean(PairRiskProblem.evaluate), shards.mean(PairRiskProblem.curvature)
    box = BoxProblem(risk, curvature, task.covariance, bound, True)
    method = box_method(task.n_given, len(task.covariance))
    return solve_in_box(box, method, *feasible(*start, bound), task.monitor)


def _least_risk_threshold(shared: Shared[PairRiskProblem], factor: Floats, bound: float) -> float:
    """The c that minimises the risk of a fixed metric."""

    def slope(threshold: float) -> float:
        return shared.mean(PairRiskProblem.evaluate)(factor, threshold, False)[2]

    if slope(0) >= 0:
        return 0.0
    return bound if slope(bound) <= 0 else brentq(slope, 0, bound, rtol=1e-6)
