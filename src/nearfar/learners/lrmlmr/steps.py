"""LRMLMR's automatic weights, its alternation with the manifold, and its narrow form."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.linalg import whitener
from nearfar.fitting import Task
from nearfar.fitting.parts.hinges import fixed_hinges, pair_pull
from nearfar.learners.lrmlmr.reconstruction import Reconstruction
from nearfar.pairwise.comparisons import Comparisons
from nearfar.solvers.hinge import HingeProblem
from nearfar.solvers.monitor import Monitor, Solution
from nearfar.solvers.narrow import NarrowHinges
from nearfar.supervision import Triplets


def automatic_weights(
    task: Task,
    total: float,
    n_similar: int,
    scatter: Floats,
    reconstruction: Reconstruction,
    push: Floats,
) -> tuple[float, float, float]:
    """mu, lambda and eta. The hinge is a sum over T triplets, so each term is T times a mean."""
    given = task.supervision
    supervised = (
        np.unique(given.indices[given.weights > 0])
        if isinstance(given, Triplets)
        else given.labeled
    )
    unlabeled_share = 1 - len(supervised) / len(task.X)
    mu = 0.01 * total * task.mean_variance
    lam = 0.01 * total**2 / n_similar
    eta = (0.1 + 0.9 * unlabeled_share) * total
    # Outliers can inflate the costs until no direction is worth its own, and the metric is zero.
    cost = mu * np.eye(len(push)) + lam / total * scatter + eta * reconstruction.scatter(task.X)
    whitening = whitener(cost)
    worth = np.linalg.eigvalsh(whitening @ push @ whitening.T)[-1]
    relief = worth / 3 if 0 < worth < 3 else 1
    return relief * mu, relief * lam, relief * eta


def alternate(
    task: Task,
    monitor: Monitor,
    solution: Solution,
    reconstruction: Reconstruction,
    problem_for: Callable[[Reconstruction], HingeProblem],
    minimize: Callable[[HingeProblem, Monitor, Floats, Floats | None], Solution],
) -> tuple[Solution, Reconstruction]:
    """Algorithm 1 after its first round. Neither half of a round can raise the objective."""
    stop = monitor.record(solution.objective, solution.gap)
    while not stop and solution.factor.any():
        reconstruction = reconstruction.improved(task.X @ solution.factor.T, task.workers)
        problem, last = problem_for(reconstruction), solution
        stage = monitor.stage(f"round {len(monitor.history) + 1}")
        solution = minimize(problem, stage, last.factor, last.multipliers)
        # Dropping faint directions may cost a little, within the gap.
        if (excess := solution.objective - problem.objective(last.factor)) > 0:
            objective, gap = solution.objective - excess, (solution.gap or 0) - excess
            solution = replace(solution, factor=last.factor, objective=objective, gap=gap)
        stop = monitor.record(solution.objective, solution.gap)
        if monitor.closes(solution.objective, last.objective - solution.objective):
            stop = solution.stop
    stop = stop or solution.stop
    return replace(solution, stop=stop, history=np.array(monitor.history)), reconstruction


def narrow_problem(
    task: Task,
    comparisons: Comparisons,
    weights: Floats,
    reconstruction: Reconstruction,
    mu: float,
    lam: float,
    eta: float,
) -> NarrowHinges:
    similar = lam / weights.sum() * comparisons.distinct_near_pairs(weights)
    pull_similar, rebuild = pair_pull(comparisons.pairs, similar), reconstruction.matrix()

    def pull(Z: Floats) -> Floats:
        residuals = eta / len(Z) * (Z - rebuild @ Z)
        return pull_similar(Z) + residuals - rebuild.T @ residuals

    return NarrowHinges(
        task.wide, mu, pull, partial(fixed_hinges, comparisons, weights), task.workers
    )
