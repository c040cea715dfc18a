"""SDML: Qi, Tang, Zha, Chua and Zhang's sparse metric, by an l1-penalised log-determinant."""

from typing import Any

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.linalg import group_means, weighted_scatter
from nearfar.base.parameters import AUTO, NON_NEGATIVE, POSITIVE, parameter
from nearfar.fitting import IterativeLearner, Needs, Result, Task, start_from
from nearfar.fitting.parts.prior import PRIOR, prior_factor
from nearfar.pairwise.listed import PairList
from nearfar.solvers.graphical_lasso import LassoProblem, UnboundedError, solve_graphical_lasso
from nearfar.supervision import Labels, Pairs
from nearfar.supervision.conversion import require_both_kinds

_LARGEST_STRETCH = 10


def class_pair_scatters(X: Floats, labels: Integers) -> tuple[Floats, Floats]:
    """The mean of (x - x')(x - x')^T over all similar pairs, and over all dissimilar ones."""
    n, sizes, means = len(X), np.bincount(labels), group_means(X, labels)
    deviations, n_similar = X - means[labels], sizes @ (sizes - 1) / 2
    similar = weighted_scatter(deviations, sizes[labels])
    dissimilar = weighted_scatter(deviations, n - sizes[labels])
    dissimilar += weighted_scatter(means - sizes @ means / n, n * sizes)
    return similar / n_similar, dissimilar / (n * (n - 1) / 2 - n_similar)


def pair_scatters(task: Task) -> tuple[Floats, Floats]:
    """The paper's X L X^T is the first less the second."""
    given = task.supervision
    if not isinstance(given, Pairs):
        return class_pair_scatters(task.X[given.labeled], given.codes[given.labeled])
    require_both_kinds(given)
    pairs = PairList(task.X, given.indices, task.workers)
    similar, dissimilar = given.weights * given.similar, given.weights * ~given.similar
    return pairs.scatter(similar), pairs.scatter(dissimilar)


def safe_pair_weight(similar: Floats, dissimilar: Floats, prior: Floats) -> float:
    """An eta for which inv(M0) + eta * (similar - dissimilar) is safely positive definite."""
    similar, dissimilar = prior @ similar @ prior.T, prior @ dissimilar @ prior.T
    gain = np.linalg.eigvalsh(dissimilar - similar)[-1]
    # If no direction favours the dissimilar pairs, every eta is safe, and this picks a finite one.
    floor = 0.01 * np.trace(similar + dissimilar) / len(prior)
    return float((1 - 1 / _LARGEST_STRETCH) / (max(gain, floor) or 1))


def sdml_problem(pair_cost: Floats, prior: Floats, regularization: float) -> LassoProblem:
    """The divergence from prior.T @ prior, plus <pair_cost, M>, plus the l1 penalty."""
    inverse = np.linalg.inv(prior)
    return LassoProblem(
        inverse @ inverse.T + pair_cost,
        regularization * (1 - np.eye(len(prior))),
        2 * np.linalg.slogdet(prior)[1] - len(prior),
    )


class SDML(IterativeLearner):
    """Sparse distance metric learning: a metric near a prior, with few terms that mix columns.

    Minimises the LogDet divergence of M from the prior, plus `regularization` times the l1 norm
    of M off its diagonal, plus `pair_weight` times the squared distances of the similar pairs
    less those of the dissimilar ones. Given pairs are summed. From labels, it takes the mean over
    all pairs of each kind. The problem is convex.

    Parameters
    ----------
    pair_weight : float or "auto", default="auto"
        The paper's eta. Too large a value leaves the problem without a minimum, which is an
        error. ``"auto"`` is nine tenths of the largest that is safe without the l1 penalty.
    regularization : float, default=0.01
        The paper's lambda. Larger sets more of M to zero, until it only weighs the columns.
    prior : {"identity", "inverse_covariance"} or array-like, default="identity"
        The metric to stay near. ``"identity"`` is on the scaled columns. A matrix must be
        positive definite, and is in X's own units.

    Attributes
    ----------
    pair_weight_ : float
        The eta that was used.

    References
    ----------
    G.-J. Qi, J. Tang, Z.-J. Zha, T.-S. Chua and H.-J. Zhang, "An Efficient Sparse Metric Learning
    in High-Dimensional Space via l1-Penalized Log-Determinant Regularization", 2009.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> matrix = nf.SDML(regularization=0.22).fit(X, y).get_mahalanobis_matrix()
    >>> (abs(matrix) > 1e-9).astype(int)
    array([[1, 0, 1, 1],
           [0, 1, 0, 0],
           [1, 0, 1, 1],
           [1, 0, 1, 1]])
    """

    # Sparsity is of the user's columns.
    _needs = Needs((Labels, Pairs), in_span=False, square_arrays=30)

    pair_weight: float | str = parameter("auto", POSITIVE | AUTO)
    regularization: float = parameter(0.01, NON_NEGATIVE)
    prior: Any = parameter("identity", PRIOR)
    unlabeled: Any = None

    def _learn(self, task: Task[Labels | Pairs], previous: Result | None) -> Result:
        (similar, dissimilar), prior = pair_scatters(task), prior_factor(self.prior, task)
        safe = safe_pair_weight(similar, dissimilar, prior)
        weight = safe if self.pair_weight == "auto" else float(self.pair_weight)
        problem = sdml_problem(weight * (similar - dissimilar), prior, self.regularization)
        try:
            solution = solve_graphical_lasso(problem, task.monitor, start_from(previous))
        except UnboundedError:
            raise ValueError(
                f"With pair_weight={weight:.3g}, SDML's objective has no minimum: stretching the "
                "dissimilar pairs always gains more than it costs. Lower pair_weight, or set it "
                f"to 'auto', which is {safe:.3g} here."
            ) from None
        return Result.of(solution, attributes={"pair_weight_": weight})
