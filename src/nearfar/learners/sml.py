"""SML: Rosales and Fung's sparse, diagonally dominant metric, by linear programming."""

from dataclasses import replace
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.parameters import AUTO, COUNT, POSITIVE, one_of, parameter
from nearfar.fitting import IterativeLearner, Needs, Result, Task
from nearfar.fitting.parts.mixing import distinct_triplets, penalised_problem
from nearfar.fitting.parts.triplets import NEIGHBORHOOD
from nearfar.solvers.mixture import solve_mixture
from nearfar.supervision import Labels, Triplets

_PENALTY_SHARE = 0.003


class DominantBasis:
    """e_i, e_i + e_j and e_i - e_j, whose squares mix to every diagonally dominant matrix.

    Vector number i * size + j is e_i on the diagonal, e_i + e_j above it, and e_i - e_j below.
    """

    def __init__(self, size: int) -> None:
        self._signs = np.sign(np.arange(size) - np.arange(size)[:, None]).astype(float)

    @property
    def norms(self) -> Floats:
        """The l1 norm of each v v'. They add up, as long as no two cancel off the diagonal."""
        return (1 + 3 * np.abs(self._signs)).ravel()

    def vectors(self, chosen: Integers) -> Floats:
        first, second = np.divmod(chosen, len(self._signs))
        vectors, rows = np.zeros((len(chosen), len(self._signs))), np.arange(len(chosen))
        vectors[rows, second] = self._signs[first, second]
        vectors[rows, first] = 1
        return vectors

    def quadratic_forms(self, matrix: Floats) -> Floats:
        diagonal = np.diag(matrix)
        return (diagonal[:, None] + self._signs * (self._signs * diagonal + 2 * matrix)).ravel()

    def weights(self, matrix: Floats) -> Floats:
        """The cheapest mix that makes `matrix`, with its diagonal raised if it is not dominant."""
        weights = (self._signs * matrix).clip(0)
        np.fill_diagonal(weights, 2 * np.diag(matrix) - np.abs(matrix).sum(axis=1))
        return np.where(weights > 1e-12 * weights.max(), weights, 0).ravel()


class SML(IterativeLearner):
    """Sparse metric learning: a metric that uses few columns, and few pairs of columns.

    Minimises ``gamma * sum(abs(A)) + sum of max(0, 1 + d(anchor, near)**2 - d(anchor, far)**2)``
    over the triplets, among symmetric A whose diagonal entries are each at least the sum of the
    absolute values of the rest of their row. Such an A is positive semidefinite.

    Parameters
    ----------
    regularization : float or "auto", default="auto"
        The paper's gamma, above 0. Larger gives a sparser matrix. The hinge is a sum, so a fixed
        number weakens as triplets are added; ``"auto"`` grows with them.
    n_triplets : int or "auto", default="auto"
        How many triplets to draw from labels: by default 10 for each labelled row, from 1,500 to
        20,000.
    triplet_sampling : {"neighbors", "uniform"}, default="neighbors"
        Draw from each row's neighbourhood, which suits classes with several clusters, or
        uniformly.

    Attributes
    ----------
    regularization_ : float
        The gamma that was used.

    References
    ----------
    R. Rosales and G. Fung, "Learning Sparse Metrics via Linear Programming", 2006.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> learner = nf.SML(regularization=1000).fit(X, y)
    >>> used = learner.components_.any(axis=0)
    >>> bool(0 < used.sum() < X.shape[1])
    True
    """

    _needs = Needs(
        (Labels, Triplets),
        in_span=False,
        square_arrays=20,
        zero_metric_advice="Lower regularization.",
    )

    regularization: float | str = parameter("auto", POSITIVE | AUTO)
    n_triplets: int | str = parameter("auto", COUNT | AUTO)
    triplet_sampling: str = parameter("neighbors", one_of("neighbors", "uniform"))
    unlabeled: Any = None

    def _learn(self, task: Task[Labels | Triplets], previous: Result | None) -> Result:
        choices = NEIGHBORHOOD if self.triplet_sampling == "neighbors" else None
        triplets = distinct_triplets(task, self.n_triplets, choices)
        basis = DominantBasis(task.X.shape[1])
        problem, penalty = penalised_problem(
            task, triplets, basis, basis.norms, self.regularization, _PENALTY_SHARE
        )
        weights = None if previous is None else basis.weights(previous.factor.T @ previous.factor)
        solution, weights = solve_mixture(problem, task.monitor, weights)
        # A fit that stops early may use both e_i + e_j and e_i - e_j, and so overcount the norm.
        norm = np.abs(solution.factor.T @ solution.factor).sum()
        excess = problem.costs @ weights - penalty * norm
        objective, gap = solution.objective - excess, max((solution.gap or 0) - excess, 0)
        history = np.append(solution.history[:-1], objective)
        solution = replace(solution, objective=objective, gap=gap, history=history)
        return Result.of(solution, attributes={"regularization_": penalty})
