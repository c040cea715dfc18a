"""ITML: Davis, Kulis, Jain, Sra and Dhillon's information-theoretic metric learning."""

from typing import Any

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.parameters import AUTO, COUNT, POSITIVE, Rule, one_of, parameter
from nearfar.fitting import IterativeLearner, Needs, Result, Task
from nearfar.fitting.parts.pairs import movable, separable, training_pairs
from nearfar.fitting.parts.prior import PRIOR, prior_factor, solve_near_prior
from nearfar.pairwise.listed import PairList, squared_distances
from nearfar.solvers.bregman import SoftBounds, solve_by_projections
from nearfar.solvers.logdet import LogDetProblem, solve_logdet
from nearfar.supervision import Labels, Pairs

_PERCENTILES = 5, 95
_SAMPLED_DISTANCES = 10_000
_TOTAL_SLACK_WEIGHT = 20.0  # for each column

_TWO_BOUNDS = Rule(
    "two finite numbers > 0",
    lambda value: (
        (isinstance(value, tuple | list) or np.ndim(value) == 1)
        and len(value) == 2
        and all(map(POSITIVE.allows, value))
    ),
)


def automatic_bounds(X: Floats, rng: np.random.Generator) -> tuple[float, float]:
    """A low and a high percentile of the squared distances between different rows."""
    indices = rng.integers(len(X), size=(_SAMPLED_DISTANCES, 2))
    # The last pair differs even if nearly all rows are the same.
    indices[-1] = 0, np.argmax(np.abs(X - X[0]).sum(axis=1))
    distances = squared_distances(X, indices)
    near, far = np.percentile(distances[separable(distances)], _PERCENTILES)
    return float(near), float(far)


class ITML(IterativeLearner):
    """Information-theoretic metric learning: the metric nearest to a prior that fits the pairs.

    Minimises the LogDet divergence of M from the prior, plus `slack_weight` times the sum of
    ``r - log(r) - 1`` over the pairs that break their bound, where r is the pair's squared
    distance divided by that bound. The problem is convex, and M has the rank of X.

    Parameters
    ----------
    slack_weight : float or "auto", default="auto"
        The paper's gamma. Larger fits the pairs more closely, and smaller stays nearer to the
        prior. ``"auto"`` is 20 times the number of columns, over the number of pairs.
    prior : {"identity", "inverse_covariance"} or array-like, default="identity"
        The metric to stay near: Euclidean on the scaled columns, whitening, or a positive definite
        matrix of shape (n_features, n_features) in X's own units.
    squared_bounds : (float, float) or "auto", default="auto"
        The squared distance that similar pairs should stay below, and the one that dissimilar
        pairs should stay above. ``"auto"`` takes the 5th and 95th percentiles under the prior.
    n_pairs : int or "auto", default="auto"
        How many pairs of each kind to draw from labels: by default 5 for each labelled row, from
        2,000 to 100,000.
    solver : {"auto", "projections"}, default="auto"
        Preconditioned L-BFGS, or the paper's Bregman projections. They solve the same problem.

    Attributes
    ----------
    slack_weight_ : float
        The gamma that was used.
    squared_bounds_ : (float, float)
        The bounds that were used.

    References
    ----------
    J. Davis, B. Kulis, P. Jain, S. Sra and I. Dhillon, "Information-Theoretic Metric Learning",
    2007.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> learner = nf.ITML(squared_bounds=(1, 10)).fit(X, y)
    >>> learner.metric_.distance(X[[0, 0]], X[[1, 150]], squared=True) > 5
    array([False,  True])
    """

    slack_weight: float | str = parameter("auto", POSITIVE | AUTO)
    prior: Any = parameter("identity", PRIOR)
    squared_bounds: Any = parameter("auto", _TWO_BOUNDS | AUTO)
    n_pairs: int | str = parameter("auto", COUNT | AUTO)
    solver: str = parameter("auto", one_of("auto", "projections"))
    unlabeled: Any = None

    @property
    def _needs(self) -> Needs:
        # A given prior also holds outside the rows' span.
        return Needs((Labels, Pairs), in_span=isinstance(self.prior, str))

    def _learn(self, task: Task[Labels | Pairs], previous: Result | None) -> Result:
        pairs, prior = training_pairs(task, self.n_pairs), prior_factor(self.prior, task)
        X = task.X @ prior.T
        near, far = (
            automatic_bounds(X, task.rng)
            if isinstance(self.squared_bounds, str)
            else (float(self.squared_bounds[0]), float(self.squared_bounds[1]))
        )
        automatic = _TOTAL_SLACK_WEIGHT * X.shape[1] / pairs.weights.sum()
        slack = float(automatic if self.slack_weight == "auto" else self.slack_weight)
        kept = movable(X, pairs)  # the loss of identical rows would be zero or infinite
        similar, weights = pairs.similar[kept], slack * pairs.weights[kept]
        loss = SoftBounds(np.where(similar, near, far), np.where(similar, 1.0, -1.0), weights)
        problem = LogDetProblem(PairList(X, pairs.indices[kept], task.workers), loss)
        solve = solve_logdet if self.solver == "auto" else solve_by_projections
        solution = solve_near_prior(solve, problem, task.monitor, prior, previous)
        return Result.of(
            solution, attributes={"squared_bounds_": (near, far), "slack_weight_": slack}
        )
