"""LRMLMR: Zhong, Huang and Liu's low-rank metric with manifold regularisation."""

from typing import Any

import joblib
import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.linalg import whitener
from nearfar.base.parameters import AUTO, COUNT, NON_NEGATIVE, POSITIVE, one_of, parameter
from nearfar.fitting import (
    WIDEST_DENSE,
    IterativeLearner,
    Needs,
    Result,
    SampleSizes,
    Task,
    start_from,
)
from nearfar.fitting.parts.hinges import narrow_start
from nearfar.fitting.parts.triplets import NEIGHBORHOOD, draw_triplets
from nearfar.learners.lrmlmr.reconstruction import Reconstruction
from nearfar.learners.lrmlmr.steps import alternate, automatic_weights, narrow_problem
from nearfar.pairwise.comparisons import Comparisons
from nearfar.solvers.fixed_point import solve_by_fixed_point
from nearfar.solvers.hinge import HingeProblem, solve_hinge
from nearfar.solvers.monitor import Monitor, Solution
from nearfar.supervision import Labels, Triplets


class LRMLMR(IterativeLearner):
    """Low-rank metric learning with manifold regularisation, from triplets or few labels.

    Minimises, over positive semidefinite A and with T triplets (anchor, near, far),
    ``mu * trace(A) + lambda / T * (squared distances of the distinct near pairs) + eta * (mean
    squared error of rebuilding each row from its neighbours) + sum of max(0, 1 + d(anchor,
    near)**2 - d(anchor, far)**2)``. Every row of X is in the third term, labelled or not.

    Parameters
    ----------
    rank_penalty : float or "auto", default="auto"
        The paper's mu, above 0. Larger gives a lower rank.
    similarity_weight : float or "auto", default="auto"
        The paper's lambda.
    manifold_weight : float or "auto", default="auto"
        The paper's eta.
    n_neighbors : int, default=12
        The neighbours that rebuild each row.
    n_triplets : int or "auto", default="auto"
        How many triplets to draw from labels: by default 20 for each labelled row, from 1,500 to
        200,000.
    triplet_sampling : {"neighbors", "uniform"}, default="neighbors"
        Draw from each row's neighbourhood, which suits classes with several clusters, or
        uniformly, as the paper does.
    manifold : {"fixed", "alternating"}, default="fixed"
        Find the neighbours and their weights once, or again in the learned space each round. That
        is not convex, and `duality_gap_` then holds for the last round's weights.
    init : {"identity", "inverse_covariance"}, default="identity"
        The metric in which neighbours are first found, and where ``"fixed_point"`` starts.
    solver : {"auto", "fixed_point"}, default="auto"
        ``"fixed_point"`` is the paper's iteration, which only nears the optimum, and slowly.
    step_size : float, default=0.001
        The paper's tau, for ``"fixed_point"``.

    Attributes
    ----------
    rank_ : int
        The rows of `components_`; 0 if the metric is zero, which leaves one row of zeros.
    reconstruction_weights_ : sparse array of shape (n_samples, n_samples)
        Row i holds the weights, at least 0 and with sum 1, that rebuild row i of X.
    rank_penalty_, similarity_weight_, manifold_weight_ : float
        The mu, lambda and eta that were used.

    References
    ----------
    G. Zhong, K. Huang and C.-L. Liu, "Low Rank Metric Learning with Manifold Regularization", 2011.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> y[1::2] = -1
    >>> learner = nf.LRMLMR(unlabeled=-1).fit(X, y)
    >>> learner.rank_ < X.shape[1]
    True
    """

    sampling: str = "auto"
    rank_penalty: float | str = parameter("auto", POSITIVE | AUTO)
    similarity_weight: float | str = parameter("auto", NON_NEGATIVE | AUTO)
    manifold_weight: float | str = parameter("auto", NON_NEGATIVE | AUTO)
    n_neighbors: int = parameter(12, COUNT)
    n_triplets: int | str = parameter("auto", COUNT | AUTO)
    triplet_sampling: str = parameter("neighbors", one_of("neighbors", "uniform"))
    manifold: str = parameter("fixed", one_of("fixed", "alternating"))
    init: str = parameter("identity", one_of("identity", "inverse_covariance"))
    solver: str = parameter("auto", one_of("auto", "fixed_point"))
    step_size: float = parameter(0.001, POSITIVE)
    unlabeled: Any = None
    max_iter: int = 10_000

    @property
    def rank_(self) -> int:
        return int(self.components_.any(axis=1).sum())

    @property
    def _needs(self) -> Needs:
        convex = (self.solver, self.manifold) == ("auto", "fixed")
        return Needs(
            (Labels, Triplets),
            factored_beyond=WIDEST_DENSE if convex else np.inf,
            sample=SampleSizes(most=60_000, block=10_000, unlabeled_share=0.5),
            zero_metric_advice="Lower rank_penalty, then manifold_weight and similarity_weight.",
        )

    def _learn(self, task: Task[Labels | Triplets], previous: Result | None) -> Result:
        triplets, monitor, start = self._triplets(task), task.monitor, start_from(previous)
        last = previous.attributes if previous else {}
        comparisons = Comparisons(task.X, triplets.indices[:, [0, 1, 0, 2]], task.workers)
        similar = comparisons.distinct_near_pairs(triplets.weights)  # K, of equation 2
        scatter, n_similar = comparisons.pairs.scatter(similar), int(similar.sum())
        total, identity = triplets.weights.sum(), np.eye(task.X.shape[1])
        first = identity if self.init == "identity" else whitener(task.covariance)
        blocks = task.blocks(np.zeros(len(task.X), dtype=np.intp))
        # A path of warm starts on the same rows searches for their neighbours only once.
        key = self.warm_start and joblib.hash((task.X @ first.T, blocks, self.n_neighbors))
        reconstruction = last.get("_reconstructions", {}).get(key) or Reconstruction.of(
            task.X @ first.T, self.n_neighbors, task.workers, blocks
        )
        found = {key: reconstruction} if key else {}
        push = comparisons.pairs.scatter(comparisons.pair_weights(triplets.weights))
        automatic = automatic_weights(task, total, n_similar, scatter, reconstruction, push)
        given = self.rank_penalty, self.similarity_weight, self.manifold_weight
        mu, lam, eta = map(_or_else, given, automatic)
        cost = mu * identity + lam / total * scatter

        def problem_for(reconstruction: Reconstruction) -> HingeProblem:
            manifold_cost = eta * reconstruction.scatter(task.X)
            return HingeProblem(cost + manifold_cost, comparisons, triplets.weights)

        def minimize(
            problem: HingeProblem, watch: Monitor, factor: Floats | None, multipliers: Floats | None
        ) -> Solution:
            if self.solver == "auto":
                return solve_hinge(problem, watch, factor, multipliers)
            factor = first if factor is None else factor
            return solve_by_fixed_point(problem, self.step_size, factor, watch)

        problem = problem_for(reconstruction)
        multipliers = last.get("_multipliers")
        usable = multipliers is not None and multipliers.shape == triplets.weights.shape
        multipliers = np.minimum(last["_multipliers"], triplets.weights) if usable else None
        if task.wide is not None:
            narrow = narrow_problem(
                task, comparisons, triplets.weights, reconstruction, mu, lam, eta
            )
            start = narrow_start(task, comparisons.pairs, similar, task.plan.n_components, start)
            solution = narrow.solve(start, monitor)
        elif self.manifold == "fixed":
            solution = minimize(problem, monitor, start, multipliers)
        else:
            solution = minimize(problem, monitor.stage("round 1"), start, multipliers)
            solution, reconstruction = alternate(
                task, monitor, solution, reconstruction, problem_for, minimize
            )
        attributes = {
            "rank_penalty_": mu,
            "similarity_weight_": lam,
            "manifold_weight_": eta,
            "reconstruction_weights_": reconstruction.matrix(task.order, task.n_given),
            "_multipliers": solution.multipliers,
            "_reconstructions": found,
            # For rank_path: the T that the weights go with, and the penalty of the zero metric.
            "_n_triplets_used": total,
            "_largest_rank_penalty": mu + np.linalg.eigvalsh(push - problem.cost)[-1],
        }
        return Result.of(solution, n_blocks=int(blocks.max()) + 1, attributes=attributes)

    def _triplets(self, task: Task[Labels | Triplets]) -> Triplets:
        labels = task.supervision
        if isinstance(labels, Triplets):
            return labels
        count = int(_or_else(self.n_triplets, np.clip(20 * len(labels.labeled), 1500, 200_000)))
        if self.triplet_sampling == "uniform":
            return draw_triplets(task, count, None)
        blocks = task.blocks(labels.codes[labels.labeled])
        return draw_triplets(task, count, NEIGHBORHOOD, blocks)


def _or_else(value: float | str, automatic: float) -> float:
    return float(automatic if value == "auto" else value)
