"""LRMLMR: Zhong, Huang and Liu's low-rank metric with manifold regularisation."""

from functools import partial
from typing import Any, ClassVar

import joblib
import numpy as np

from nearfar.arrays import Floats, Integers
from nearfar.learners.hinges import fixed_hinges, narrow_start, pair_pull
from nearfar.learners.iterative import IterativeLearner
from nearfar.learners.lrmlmr_parts import alternate, automatic_weights
from nearfar.learners.manifold import Reconstruction
from nearfar.learners.parameters import AUTO, COUNT, NON_NEGATIVE, POSITIVE, Rule, one_of
from nearfar.learners.preparation import WIDEST_DENSE
from nearfar.learners.sampled import SampleSizes, SamplingLearner
from nearfar.learners.task import Task
from nearfar.learners.triplets import NEIGHBORHOOD, draw_triplets
from nearfar.linalg import whitener
from nearfar.pairwise.comparisons import Comparisons
from nearfar.resources import Workers
from nearfar.solvers.fixed_point import solve_by_fixed_point
from nearfar.solvers.hinge import HingeProblem, solve_hinge
from nearfar.solvers.monitor import Monitor, Solution
from nearfar.solvers.narrow import NarrowHinges
from nearfar.supervision.constraints import Triplets


class LRMLMR(SamplingLearner, IterativeLearner):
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
    {shared parameters}

    Attributes
    ----------
    {shared attributes}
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

    _constraint_kinds = (Triplets,)
    _sizes, _learns_from_unlabeled = SampleSizes(most=60_000, block=10_000), True
    _rules: ClassVar[dict[str, Rule]] = {
        "rank_penalty": POSITIVE | AUTO,
        "similarity_weight": NON_NEGATIVE | AUTO,
        "manifold_weight": NON_NEGATIVE | AUTO,
        "n_neighbors": COUNT,
        "n_triplets": COUNT | AUTO,
        "triplet_sampling": one_of("neighbors", "uniform"),
        "manifold": one_of("fixed", "alternating"),
        "init": one_of("identity", "inverse_covariance"),
        "solver": one_of("auto", "fixed_point"),
        "step_size": POSITIVE,
    }
    _zero_metric_advice = "Lower rank_penalty, and then manifold_weight and similarity_weight."

    rank_penalty: float | str = "auto"
    similarity_weight: float | str = "auto"
    manifold_weight: float | str = "auto"
    n_neighbors: int = 12
    n_triplets: int | str = "auto"
    triplet_sampling: str = "neighbors"
    manifold: str = "fixed"
    init: str = "identity"
    solver: str = "auto"
    step_size: float = 0.001
    unlabeled: Any = None
    max_iter: int = 10_000

    @property
    def rank_(self) -> int:
        return int(self.components_.any(axis=1).sum())

    def _factored_beyond(self) -> float:
        return WIDEST_DENSE if (self.solver, self.manifold) == ("auto", "fixed") else np.inf

    def _solve(self, task: Task, monitor: Monitor, start: Floats | None) -> Solution:
        triplets = self._triplets(task)
        comparisons = Comparisons(task.X, triplets.indices[:, [0, 1, 0, 2]], task.workers)
        similar = comparisons.distinct_near_pairs(triplets.weights)  # K, of equation 2
        scatter, n_similar = comparisons.pairs.scatter(similar), int(similar.sum())
        total, identity = triplets.weights.sum(), np.eye(task.X.shape[1])
        first = identity if self.init == "identity" else whitener(task.covariance)
        blocks = self._blocks(task, np.zeros(len(task.X), dtype=np.intp))
        reconstruction = self._first_reconstruction(task.X @ first.T, blocks, task.workers)
        push = comparisons.pairs.scatter(comparisons.pair_weights(triplets.weights))
        mu, lam, eta = automatic_weights(task, total, n_similar, scatter, reconstruction, push)
        self.rank_penalty_ = _or_else(self.rank_penalty, mu)
        self.similarity_weight_ = _or_else(self.similarity_weight, lam)
        self.manifold_weight_ = _or_else(self.manifold_weight, eta)
        cost = self.rank_penalty_ * identity + self.similarity_weight_ / total * scatter

        def problem_for(reconstruction: Reconstruction) -> HingeProblem:
            manifold_cost = self.manifold_weight_ * reconstruction.scatter(task.X)
            return HingeProblem(cost + manifold_cost, comparisons, triplets.weights)

        def minimize(
            problem: HingeProblem, watch: Monitor, factor: Floats | None, multipliers: Floats | None
        ) -> Solution:
            if self.solver == "auto":
                return solve_hinge(problem, watch, factor, multipliers)
            factor = first if factor is None else factor
            return solve_by_fixed_point(problem, self.step_size, factor, watch)

        problem = problem_for(reconstruction)
        multipliers = None if start is None else self._warm_multipliers(triplets.weights)
        if task.wide is not None:
            narrow = self._narrow_problem(task, comparisons, triplets.weights, reconstruction)
            start = narrow_start(task, comparisons.pairs, similar, self.n_components, start)
            solution = narrow.solve(start, monitor)
        elif self.manifold == "fixed":
            solution = minimize(problem, monitor, start, multipliers)
        else:
            solution = minimize(problem, monitor.stage("round 1"), start, multipliers)
            solution, reconstruction = alternate(
                task, monitor, solution, reconstruction, problem_for, minimize
            )
        self._multipliers = solution.multipliers
        # For rank_path: the T that the weights go with, and the penalty that gives the zero metric.
        self._n_triplets_used = total
        self._largest_rank_penalty = (
            self.rank_penalty_ + np.linalg.eigvalsh(push - problem.cost)[-1]
        )
        self.reconstruction_weights_ = reconstruction.matrix(task.order, task.n_given)
        return solution

    def _narrow_problem(
        self, task: Task, comparisons: Comparisons, weights: Floats, reconstruction: Reconstruction
    ) -> NarrowHinges:
        similar = self.similarity_weight_ / weights.sum() * comparisons.distinct_near_pairs(weights)
        pull_similar, rebuild = pair_pull(comparisons.pairs, similar), reconstruction.matrix()

        def pull(Z: Floats) -> Floats:
            residuals = self.manifold_weight_ / len(Z) * (Z - rebuild @ Z)
            return pull_similar(Z) + residuals - rebuild.T @ residuals

        hinges = partial(fixed_hinges, comparisons, weights)
        return NarrowHinges(task.wide, self.rank_penalty_, pull, hinges, task.workers)

    def _first_reconstruction(
        self, X: Floats, blocks: Integers, workers: Workers
    ) -> Reconstruction:
        """A path of warm starts on the same rows searches for their neighbours only once."""
        if not self.warm_start:
            return Reconstruction.of(X, self.n_neighbors, workers, blocks)
        key = joblib.hash((X, blocks, self.n_neighbors))
        if key not in getattr(self, "_reconstructions", ()):
            self._reconstructions = {key: Reconstruction.of(X, self.n_neighbors, workers, blocks)}
        return self._reconstructions[key]

    def _warm_multipliers(self, weights: Floats) -> Floats | None:
        last: Floats | None = self._multipliers
        return None if last is None or last.shape != weights.shape else np.minimum(last, weights)

    def _triplets(self, task: Task) -> Triplets:
        labels = task.supervision
        if isinstance(labels, Triplets):
            return labels
        count = int(_or_else(self.n_triplets, np.clip(20 * len(labels.labeled), 1500, 200_000)))
        if self.triplet_sampling == "uniform":
            return draw_triplets(task, count, None)
        blocks = self._blocks(task, labels.codes[labels.labeled])
        return draw_triplets(task, count, NEIGHBORHOOD, blocks)


def _or_else(value: float | str, automatic: float) -> float:
    return float(automatic if value == "auto" else value)
