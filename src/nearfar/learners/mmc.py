"""MMC: Xing, Ng, Jordan and Russell's metric for clustering with side information."""

from typing import Any

import numpy as np

from nearfar.base.parameters import AUTO, COUNT, FLAG, NON_NEGATIVE, parameter
from nearfar.fitting import IterativeLearner, Needs, Result, Task, start_from
from nearfar.fitting.parts.pairs import movable, training_pairs
from nearfar.pairwise.listed import PairList
from nearfar.solvers.spread import SpreadProblem, solve_spread
from nearfar.supervision import Labels, Pairs

_RIDGE = 1e-9


def spread_problem(
    task: Task, pairs: Pairs, regularization: float, diagonal: bool
) -> SpreadProblem:
    """The similar pairs' mean scatter as the cost, and the dissimilar pairs."""
    near, far = (pairs.similar == kind for kind in (True, False))
    shares = pairs.weights / np.where(near, pairs.weights @ near, pairs.weights @ far)
    far &= movable(task.X, pairs)
    cost = PairList(task.X, pairs.indices[near], task.workers).scatter(shares[near])
    # Without it, a direction in which no similar pair differs would be free, and prove nothing.
    ridge = _RIDGE * np.diag(task.covariance)
    cost = np.diag(cost) + ridge if diagonal else cost + np.diag(ridge)
    dissimilar = PairList(task.X, pairs.indices[far], task.workers)
    return SpreadProblem(cost, dissimilar, shares[far], regularization / (1 + regularization))


class MMC(IterativeLearner):
    """Xing's metric for clustering: similar pairs as near as they can be while the rest stay apart.

    Minimises the mean squared distance of the similar pairs, over positive semidefinite M under
    which the dissimilar pairs have a mean distance of 1. The problem is convex.

    Parameters
    ----------
    diagonal : bool, default=False
        Only weight the columns, and never mix them.
    regularization : float, default=0.5
        M is a positive semidefinite matrix plus this times its mean eigenvalue in every direction.
        0 is the paper's problem, whose answer keeps very few directions.
    n_pairs : int or "auto", default="auto"
        How many pairs of each kind to draw from labels: by default 5 for each labelled row, from
        2,000 to 100,000.

    References
    ----------
    E. Xing, A. Ng, M. Jordan and S. Russell, "Distance Metric Learning, with Application to
    Clustering with Side-Information", 2002.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> weights = nf.MMC(diagonal=True).fit(X, y).get_mahalanobis_matrix().diagonal()
    >>> int((weights * X.var(axis=0)).argmax())  # petal length
    2
    """

    diagonal: bool = parameter(False, FLAG)
    regularization: float = parameter(0.5, NON_NEGATIVE)
    n_pairs: int | str = parameter("auto", COUNT | AUTO)
    unlabeled: Any = None

    @property
    def _needs(self) -> Needs:
        return Needs((Labels, Pairs), in_span=not self.diagonal)

    def _learn(self, task: Task[Labels | Pairs], previous: Result | None) -> Result:
        pairs = training_pairs(task, self.n_pairs)
        problem = spread_problem(task, pairs, self.regularization, self.diagonal)
        solution = solve_spread(problem, task.monitor, start_from(previous))
        if not self.diagonal:
            return Result.of(solution)
        # Whole columns are kept: rotating the outputs before a cut would mix them.
        variances = np.diag(solution.factor) ** 2 * np.diag(task.covariance)
        kept = np.argsort(-variances, kind="stable")
        return Result.of(solution, outputs=task.leading(solution.factor[kept]))
