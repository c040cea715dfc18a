"""LSML: Liu, Guo, Zhang, Jojic and Wang's least squared-residual metric learning."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.parameters import AUTO, COUNT, POSITIVE, parameter
from nearfar.fitting import IterativeLearner, Needs, Result, Task
from nearfar.fitting.parts.pairs import training_pairs
from nearfar.fitting.parts.prior import PRIOR, prior_factor, solve_near_prior
from nearfar.pairwise.comparisons import Comparisons
from nearfar.solvers.logdet import LogDetProblem, PairLoss, solve_logdet
from nearfar.supervision import Labels, Quadruplets
from nearfar.supervision.conversion import quadruplets_from_pairs


@dataclass(frozen=True)
class SquaredResiduals:
    """The sum of w max(0, near distance - far distance)^2, which is convex in their squares."""

    comparisons: Comparisons
    weights: Floats

    def __call__(self, squared_distances: Floats) -> PairLoss:
        distances, size = np.sqrt(squared_distances), len(squared_distances)
        wrong = np.flatnonzero(self.comparisons.margins(distances) < 0)
        near, far = self.comparisons.near[wrong], self.comparisons.far[wrong]
        weights, residuals = self.weights[wrong], distances[near] - distances[far]
        pulls, bends = weights * residuals, weights * distances[near] * distances[far] / 2
        slopes = np.bincount(near, pulls, size) - np.bincount(far, pulls, size)
        return PairLoss(
            pulls @ residuals,
            slopes / np.where(distances > 0, distances, np.inf),  # nothing moves identical rows
            np.add(np.bincount(near, bends, size), np.bincount(far, bends, size), dtype=float),
        )


class LSML(IterativeLearner):
    """Least squared-residual metric learning, from comparisons of one pair with another.

    Minimises the LogDet divergence of M from the prior, plus the mean over quadruplets of
    ``max(0, d(a, b) - d(c, d))**2``, divided by `regularization`. The problem is convex, and M has
    the rank of X.

    Parameters
    ----------
    regularization : float, default=0.003
        Larger stays nearer to the prior.
    prior : {"identity", "inverse_covariance"} or array-like, default="identity"
        The metric to stay near: Euclidean on the scaled columns, whitening, or a positive definite
        matrix of shape (n_features, n_features) in X's own units.
    n_quadruplets : int or "auto", default="auto"
        How many quadruplets to draw from labels, each a similar and a dissimilar pair: by default
        5 for each labelled row, from 2,000 to 100,000.

    References
    ----------
    E. Liu, Z. Guo, X. Zhang, V. Jojic and W. Wang, "Metric Learning from Relative Comparisons by
    Minimizing Squared Residual", 2012.

    Examples
    --------
    >>> import nearfar as nf
    >>> X = [[0, 0], [0, 2], [1, 0], [1, 2]]
    >>> closer = nf.Quadruplets([[0, 1, 0, 2]], n_samples=4)
    >>> nf.LSML(scale=None).fit(X, constraints=closer).get_mahalanobis_matrix().diagonal().round(1)
    array([1.6, 0.4])
    """

    regularization: float = parameter(0.003, POSITIVE)
    prior: Any = parameter("identity", PRIOR)
    n_quadruplets: int | str = parameter("auto", COUNT | AUTO)
    unlabeled: Any = None

    @property
    def _needs(self) -> Needs:
        # A given prior also holds outside the rows' span.
        return Needs((Labels, Quadruplets), in_span=isinstance(self.prior, str))

    def _learn(self, task: Task[Any], previous: Result | None) -> Result:
        quadruplets, prior = task.supervision, prior_factor(self.prior, task)
        if not isinstance(quadruplets, Quadruplets):
            drawn = training_pairs(task, self.n_quadruplets, "n_quadruplets")
            quadruplets = quadruplets_from_pairs(drawn)
        comparisons = Comparisons(task.X @ prior.T, quadruplets.indices, task.workers)
        weights = quadruplets.weights / (quadruplets.weights.sum() * self.regularization)
        problem = LogDetProblem(comparisons.pairs, SquaredResiduals(comparisons, weights))
        return Result.of(solve_near_prior(solve_logdet, problem, task.monitor, prior, previous))
