"""What SML and SCML share: triplets and a penalised basis, posed as one linear programme."""

from dataclasses import replace

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.fitting import Task
from nearfar.fitting.parts.triplets import draw_triplets
from nearfar.pairwise.comparisons import Comparisons
from nearfar.solvers.mixture import Basis, MixtureProblem
from nearfar.supervision import Triplets


def distinct_triplets(task: Task, count: int | str, choices: tuple[int, int] | None) -> Triplets:
    """The given triplets, or some drawn from labels, with repeats merged into weights.

    Drawing is among each anchor's `choices` nearest classmates and strangers, or else uniform.
    """
    triplets = labels = task.supervision
    if not isinstance(triplets, Triplets):
        count = int(np.clip(10 * len(labels.labeled), 1500, 20_000) if count == "auto" else count)
        triplets = draw_triplets(task, count, choices)
    order = np.lexsort(triplets.indices.T)
    order = order[triplets.weights[order] > 0]
    indices = triplets.indices[order]
    firsts = np.flatnonzero(np.diff(indices, axis=0, prepend=-1).any(axis=1))
    weights = np.add.reduceat(triplets.weights[order], firsts)
    return Triplets(indices[firsts], n_samples=len(task.X), weights=weights)


def penalised_problem(
    task: Task,
    triplets: Triplets,
    basis: Basis,
    norms: Floats,
    regularization: float | str,
    share: float,
) -> tuple[MixtureProblem, float]:
    """The problem whose costs are `regularization` times `norms`, and that number.

    "auto" is `share` of the hinges' total weight, in units of a typical vector's variance.
    """
    comparisons = Comparisons(task.X, triplets.indices[:, [0, 1, 0, 2]], task.workers)
    problem = MixtureProblem(basis, norms, comparisons, triplets.weights)
    if regularization == "auto":
        variance = basis.quadratic_forms(task.covariance).sum() / norms.sum()
        regularization = share * triplets.weights.sum() * variance or 1.0
        # From this penalty up, the metric is zero.
        largest = np.max(problem.pushes(triplets.weights) / norms)
        if largest > 0:
            regularization = min(regularization, largest / 10)
    return replace(problem, costs=float(regularization) * norms), float(regularization)
