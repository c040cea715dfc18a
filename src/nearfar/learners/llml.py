"""LLML and sHLML: Bian and Tao's empirical loss minimisation."""

from functools import partial
from typing import ClassVar

import numpy as np
from scipy.special import expit
from sklearn.utils.metaestimators import available_if

from nearfar.arrays import Floats, Rows
from nearfar.learners.pair_risk import PairRiskProblem, best_threshold, solve_on_shards
from nearfar.learners.parameters import FLAG, POSITIVE, Rule, one_of
from nearfar.learners.preparation import WIDEST_DENSE
from nearfar.learners.sampled import SampleSizes
from nearfar.learners.scalable import ScalableLearner
from nearfar.learners.task import Task
from nearfar.pairwise.losses import LogLoss, Loss, SmoothedHinge, check_loss
from nearfar.solvers.monitor import Monitor, Solution
from nearfar.supervision.blocks import Dealer
from nearfar.supervision.constraints import Pairs
from nearfar.supervision.conversion import require_both_kinds


def _problem(
    loss: Loss, bound: float, balance: bool, dealer: Dealer, task: Task
) -> PairRiskProblem:
    given, sizes = task.supervision, task.class_sizes
    return PairRiskProblem(
        task.X, given, loss, bound, balance, task.rng, task.workers, dealer, sizes
    )


class _PairRiskLearner(ScalableLearner):
    _sizes = SampleSizes(most=200_000, block=2000)
    _constraint_kinds = (Pairs,)
    _rules: ClassVar[dict[str, Rule]] = {
        "bound": POSITIVE,
        "balance_pairs": FLAG,
        "solver": one_of("auto", "nesterov"),
    }

    bound: float = 3.0
    balance_pairs: bool = False
    solver: str = "auto"

    def _loss(self) -> Loss:
        raise NotImplementedError

    def _factored_beyond(self) -> float:
        return WIDEST_DENSE if self.solver == "auto" else np.inf

    def _solve(self, task: Task, monitor: Monitor, start: Floats | None) -> Solution:
        if isinstance(task.supervision, Pairs):
            require_both_kinds(task.supervision)
        if task.n_shards and self.solver != "auto":
            raise ValueError("solver='nesterov' does not run on a cluster. Use solver='auto'.")
        dealer, bound = self._dealer(), float(self.bound)
        if task.n_shards or (task.n_new and self.sampling == "auto"):
            dealer = dealer._replace(limit=0)
        problem = task.share(partial(_problem, self._loss(), bound, self.balance_pairs, dealer))
        self._n_blocks = round(problem.n_blocks() * max(task.n_shards, 1))

        warm = None if start is None else (start, self._uncut_threshold)
        if task.n_shards:
            solution = solve_on_shards(problem, task, bound, monitor, warm)
        elif task.wide is not None:
            plain, threshold = problem.plain_start(self.n_components)
            warm = warm if warm and len(warm[0]) == len(plain) else (task.lift(plain), threshold)
            solution = problem.solve_narrow(task.wide, warm, monitor)
        elif self.solver == "auto":
            solution = problem.solve(monitor, warm)
        else:
            solution = problem.solve_by_algorithm_1(monitor, warm)

        self._uncut_threshold: float = solution.offset
        # calibrate_threshold may move the decision, but probabilities stay with the fitted c.
        self._fitted_threshold = solution.offset
        if len(solution.factor) > (self.n_components or np.inf):
            kept, _ = self._cut(task, solution.factor)
            self._fitted_threshold = best_threshold(problem, kept, bound)
        return solution

    def _cut(self, task: Task, factor: Floats) -> tuple[Floats, float]:
        return super()._cut(task, factor)[0], self._fitted_threshold


class LLML(_PairRiskLearner):
    """Log loss metric learning, from all pairs of labelled rows or from given pairs.

    Minimises the mean of ``log(1 + exp(-r * (c - d(x, x')**2)))``, where r is +1 for a similar
    pair and -1 for a dissimilar one, over ``0 <= M <= bound * I`` and ``0 <= c <= bound``. The
    problem is convex. One threshold for all pairs suits classes that each form one cluster.

    Parameters
    ----------
    bound : float, default=3.0
        The paper's alpha. A smaller bound regularises more.
    balance_pairs : bool, default=False
        Give the similar pairs, together, the same weight as the dissimilar pairs.
    loss : Loss, optional
        A smooth convex loss to use instead of the log loss.
    solver : {"auto", "nesterov"}, default="auto"
        ``"nesterov"`` is the paper's Algorithm 1: the same problem, solved far more slowly.
    {shared parameters}

    Attributes
    ----------
    {shared attributes}

    References
    ----------
    W. Bian and D. Tao, "Learning a Distance Metric by Empirical Loss Minimization", 2011.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> learner = nf.LLML().fit(X, y)
    >>> learner.duality_gap_ <= 1e-3 * learner.objective_
    True
    >>> learner.predict_pairs(X[[0, 0]], X[[1, 100]])
    array([ True, False])
    """

    loss: Loss | None = None

    def _loss(self) -> Loss:
        if self.loss is None:
            return LogLoss()
        check_loss(self.loss)
        return self.loss

    @available_if(lambda self: self.loss is None)
    def predict_pairs_proba(self, A: Rows, B: Rows) -> Floats:
        """The probability that each row of `A` is the same as that row of `B`.

        It assumes that similar pairs are as common as in training, or one in two with
        `balance_pairs`. `calibrate_threshold` does not change it.

        Parameters
        ----------
        A, B : array-like of shape (n_pairs, n_features)

        Returns
        -------
        ndarray of shape (n_pairs,)
        """
        distances = self._fitted_metric.distance(A, B, squared=True)
        return expit(self._fitted_threshold - distances)


class SHLML(_PairRiskLearner):
    """Smoothed hinge loss metric learning: :class:`LLML` with a loss that ignores easy pairs.

    The loss of a margin u is ``1/2 - u`` below 0, ``(1 - u)**2 / 2`` up to 1, and then zero.

    Parameters
    ----------
    bound : float, default=3.0
        The paper's alpha. A smaller bound regularises more.
    balance_pairs : bool, default=False
        Give the similar pairs, together, the same weight as the dissimilar pairs.
    solver : {"auto", "nesterov"}, default="auto"
        ``"nesterov"`` is the paper's Algorithm 1: the same problem, solved far more slowly.
    {shared parameters}

    Attributes
    ----------
    {shared attributes}

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> nf.SHLML(n_components=2).fit_transform(X, y).shape
    (178, 2)
    """

    def _loss(self) -> Loss:
        return SmoothedHinge()
