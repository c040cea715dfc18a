"""What a method returns, and the fitted attributes that a learner gets from it."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from nearfar.base.arrays import Floats
from nearfar.base.warning import DegenerateWarning, warn
from nearfar.fitting.plan import Plan
from nearfar.fitting.task import Task
from nearfar.metric import Metric
from nearfar.solvers.monitor import Solution, Stop

State = Mapping[str, Any]  # a learner's fitted attributes, by name


@dataclass(frozen=True)
class Result:
    """A factor F of the metric F.T @ F on `Task.rows`, and whatever else the method found."""

    factor: Floats
    solution: Solution | None = None  # the solver's account, if there was a solver
    _: KW_ONLY
    outputs: Floats | None = None  # the rows to give, if they are not `Task.cut(factor)`
    threshold: float | None = None
    unit_length: bool = False
    n_blocks: int = 1
    # The learner's own attributes. Private ones serve a later fit, so they are plain data.
    attributes: State = field(default_factory=dict)

    @classmethod
    def of(cls, solution: Solution, **fields: Any) -> "Result":
        return cls(solution.factor, solution, **fields)


Method = Callable[[Task[Any], Result | None], Result]


def run_method(method: Method, task: Task[Any], last: State) -> dict[str, Any]:
    """The fitted attributes after this task, given those of the `last` fit. It changes nothing."""
    plan, result = task.plan, method(task, _previous(task, last))
    state = dict(result.attributes)
    if result.solution:
        state |= _account(task, result.solution)
    outputs = task.cut(result.factor) if result.outputs is None else result.outputs
    if not outputs.any():
        warn(
            f"{plan.name} learned the zero metric: every distance is 0. "
            + plan.needs.zero_metric_advice,
            DegenerateWarning,
        )
        outputs = np.zeros((1, outputs.shape[1]))
    state["metric_"] = Metric(
        task.space.components(outputs),
        center=task.space.center,
        squared_threshold=result.threshold,
        normalize=result.unit_length,
        **task.described,
    )
    return state | (_extent(task, result.n_blocks) if plan.needs.sample else {})


def _previous(task: Task[Any], last: State) -> Result | None:
    """For a warm start: the last result, with its factor in this task's coordinates."""
    if not ((task.plan.warm_start or task.n_new) and "_uncut_components" in last):
        return None
    components = last["_uncut_components"]
    if components.shape[1] != len(task.space.center):
        raise ValueError(
            f"warm_start needs the {components.shape[1]} columns of the last fit, but X has "
            f"{len(task.space.center)}."
        )
    factor = task.space.factor(components) if components.any() else components
    return Result(factor, attributes=last) if factor.any() else None


def _account(task: Task[Any], solution: Solution) -> dict[str, Any]:
    if solution.stop is not Stop.CONVERGED:
        warn(_describe_early_stop(task.plan, solution), ConvergenceWarning)
    # In all the columns of sparse rows, an uncut factor would be as large as a dense X.
    compact = isinstance(task.space.basis, np.ndarray | None)
    kept = solution.factor if compact else task.cut(solution.factor)
    return {
        "_uncut_components": task.space.components(kept),
        "objective_": solution.objective,
        "duality_gap_": solution.gap,
        "history_": solution.history,
        "n_iter_": len(solution.history),
        "converged_": solution.stop is Stop.CONVERGED,
    }


def _describe_early_stop(plan: Plan, solution: Solution) -> str:
    remedy = {
        Stop.MAX_ITER: f"Raise max_iter (now {plan.max_iter}) or tol",
        Stop.MAX_TIME: f"Raise max_time (now {plan.max_time}) or tol",
        Stop.STALLED: f"Raise tol (now {plan.tol})",
    }[solution.stop]
    distance = "" if solution.gap is None else f" at most {solution.gap:.2g} above the optimum"
    return (
        f"{plan.name} {solution.stop.value}, with objective {solution.objective:.6g}"
        f"{distance}. {remedy}{'' if plan.scale else ', or let it scale the columns'}."
    )


def _extent(task: Task[Any], n_blocks: int) -> dict[str, Any]:
    n_used = task.n_given if task.n_shards else len(task.order)
    return {
        "_n_blocks": n_blocks,
        "sampled_": n_used < task.n_given or n_blocks > 1,
        "problem_": f"{f'{n_used:,} of' if n_used < task.n_given else 'all'} {task.n_given:,} rows"
        + " given to partial_fit" * (task.n_new is not None)
        + f", compared within {n_blocks:,} blocks" * (n_blocks > 1),
    }


def start_from(previous: Result | None) -> Floats | None:
    """The factor of a warm start, if there is one."""
    return None if previous is None else previous.factor
