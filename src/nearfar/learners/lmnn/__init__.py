"""LMNN: Weinberger and Saul's large margin nearest neighbour."""

from functools import partial
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats, Integers, Matrix
from nearfar.base.parameters import AUTO, COUNT, POSITIVE, POSITIVE_SHARE, parameter
from nearfar.fitting import (
    WIDEST_DENSE,
    IterativeLearner,
    Needs,
    Result,
    SampleSizes,
    Task,
    start_from,
)
from nearfar.fitting.parts.hinges import fixed_hinges, narrow_start, pair_pull, plain_start
from nearfar.fitting.parts.prior import INIT, initial_factor
from nearfar.learners.lmnn.problem import LargeMarginProblem
from nearfar.learners.lmnn.targets import both_ways, guiding_factor, nearest_targets
from nearfar.pairwise.comparisons import Comparisons
from nearfar.pairwise.listed import PairList
from nearfar.solvers.hinge import HingeProblem, solve_hinge
from nearfar.solvers.monitor import Monitor, Solution
from nearfar.solvers.narrow import Listing, NarrowHinges
from nearfar.supervision import LabeledPairs, Labels, Triplets
from nearfar.supervision.conversion import similar_only

_ROUGH_TOL = 0.3  # enough for a metric that only chooses the next targets


class LMNN(IterativeLearner):
    """Large margin nearest neighbour.

    Pulls each row's target neighbours close, and pushes rows of other classes out past them by a
    margin of 1 in squared distance. The problem is convex.

    Given `Triplets`, their near rows are the targets and only their far rows are pushed. Given
    `Pairs` that are all similar, together with `y`, the pairs are the targets and `y` says which
    rows to push.

    Parameters
    ----------
    n_neighbors : int, default=3
        With labels, a row's targets are this many of its nearest classmates, or all that it has.
    n_passes : int or "auto", default="auto"
        With labels, how often to choose the targets: first by plain distance, and then in the
        metric learned so far. ``"auto"`` chooses once, but with over 2,000 rows in the metric of a
        rough :class:`NCA`, if held-out rows favour that. The result is certified for its targets.
    push_weight : float, default=0.5
        The weight of the margin violations, above 0. The pull has the rest of 1.
    regularization : float, default=0.01
        A penalty above 0 on the trace, which bounds directions in which targets do not differ.
    init : array-like of shape (n_components, n_features) or None, default=None
        A map to start from, in X's own units. The fit then keeps to that many rows throughout, in
        place of cutting the convex solution, and has no certificate. It needs `n_components`.

    References
    ----------
    K. Q. Weinberger and L. K. Saul, "Distance Metric Learning for Large Margin Nearest Neighbor
    Classification", 2009.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> learner = nf.LMNN().fit(*load_wine(return_X_y=True))
    >>> learner.duality_gap_ <= 1e-3 * learner.objective_
    True
    """

    sampling: str = "auto"
    n_neighbors: int = parameter(3, COUNT)
    n_passes: Any = parameter("auto", COUNT | AUTO)
    push_weight: float = parameter(0.5, POSITIVE_SHARE)
    regularization: float = parameter(0.01, POSITIVE)
    init: Any = parameter(None, INIT)
    unlabeled: Any = None

    @property
    def _needs(self) -> Needs:
        return Needs(
            (Labels, Triplets, LabeledPairs),
            factored_beyond=WIDEST_DENSE if self.init is None else 0,
            sample=SampleSizes(most=20_000, block=5000),
            zero_metric_advice="Raise push_weight, or lower regularization.",
        )

    def _learn(
        self, task: Task[Labels | Triplets | LabeledPairs], previous: Result | None
    ) -> Result:
        given, monitor, start = task.supervision, task.monitor, start_from(previous)
        if self.init is not None:
            if task.plan.n_components is None:
                raise ValueError("init needs n_components: without it, the start plays no part.")
            first = initial_factor(self.init, task.plan.n_components, task)
            start = first if start is None else start
        if isinstance(given, Triplets):
            return Result.of(self._solve_triplets(task, given, monitor, start))
        labels = given if isinstance(given, Labels) else given.labels
        codes = labels.codes[labels.labeled]
        # Given targets could fall in different blocks, so they are always solved exactly.
        blocks = task.blocks(codes) if given is labels else np.zeros_like(codes)
        codes = blocks * (codes.max() + 1) + codes
        order = np.argsort(codes, kind="stable")
        rows, codes, blocks = labels.labeled[order], codes[order], blocks[order]
        X = task.X[rows]
        full = X if task.wide is None else task.wide[rows]

        def solve(
            targets: Integers, weights: Floats, watch: Monitor, factor: Floats | None
        ) -> Solution:
            pairs, pushes = PairList(X, targets, task.workers), self.push_weight * weights
            cost = self._cost(task, pairs, weights)
            problem = LargeMarginProblem(X, codes, blocks, targets, pushes, cost, task.workers)
            if task.wide is None:
                return problem.solve(watch, factor)
            return self._solve_narrow(
                task, full, pairs, weights, problem.hinges_near, watch, factor
            )

        if isinstance(given, LabeledPairs):
            return Result.of(solve(*both_ways(similar_only(given.pairs)[rows]), monitor, start))

        count = min(self.n_neighbors, labels.class_sizes.max() - 1)
        automatic, guide = self.n_passes == "auto", None
        if automatic and task.wide is None:
            guide = guiding_factor(X, labels.codes[rows], task)
        targets = nearest_targets(X if guide is None else X @ guide.T, codes, count, task.workers)
        rough = None if self.init is None else start
        if guide is not None and len(guide) == X.shape[1]:
            rough = plain_start(X @ guide.T, targets[0]) @ guide
        for number in range(1, 1 if automatic else self.n_passes):
            rough = solve(*targets, monitor.stage(f"pass {number}", tol=_ROUGH_TOL), rough).factor
            if not rough.any() or monitor.out_of_time():
                break
            targets = nearest_targets(full @ rough.T, codes, count, task.workers)
        solution = solve(*targets, monitor, rough if start is None else start)
        return Result.of(solution, n_blocks=int(blocks.max()) + 1)

    def _solve_triplets(
        self, task: Task, triplets: Triplets, monitor: Monitor, start: Floats | None
    ) -> Solution:
        comparisons = Comparisons(task.X, triplets.indices[:, [0, 1, 0, 2]], task.workers)
        pairs, pushes = comparisons.pairs, self.push_weight * triplets.weights
        pulled = comparisons.distinct_near_pairs(triplets.weights)
        if task.wide is not None:
            hinges = partial(fixed_hinges, comparisons, pushes)
            return self._solve_narrow(task, task.wide, pairs, pulled, hinges, monitor, start)
        problem = HingeProblem(self._cost(task, pairs, pulled), comparisons, pushes)
        return solve_hinge(problem, monitor, start)

    def _solve_narrow(
        self,
        task: Task,
        X: Matrix,
        targets: PairList,
        weights: Floats,
        hinges: Listing,
        monitor: Monitor,
        start: Floats | None,
    ) -> Solution:
        pull = pair_pull(targets, (1 - self.push_weight) * weights)
        problem = NarrowHinges(X, self._ridge(task, weights), pull, hinges, task.workers)
        if start is None or self.init is None:
            start = narrow_start(task, targets, weights, task.plan.n_components, start)
        return problem.solve(start, monitor)

    def _ridge(self, task: Task, weights: Floats) -> float:
        return self.regularization * weights.sum() * task.mean_variance

    def _cost(self, task: Task, pairs: PairList, weights: Floats) -> Floats:
        ridge = self._ridge(task, weights) * np.eye(task.X.shape[1])
        return (1 - self.push_weight) * pairs.scatter(weights) + ridge
