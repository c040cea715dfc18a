import cvxpy as cp
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from support import assert_same_distances, base_data, numeric_gradient

import nearfar as nf
from nearfar.base.resources import SERIAL
from nearfar.learners.lsml import SquaredResiduals
from nearfar.pairwise.comparisons import Comparisons
from nearfar.solvers.logdet import LogDetProblem

X, y = base_data(40)
# The last two have a near pair, and then a far pair, of one row twice.
INDICES = np.vstack([np.arange(80).reshape(20, 4) * 7 % 39, [[0, 0, 1, 2], [3, 4, 5, 5]]])
WEIGHTS = np.arange(len(INDICES)) % 4 + 0.0
QUADRUPLETS = nf.Quadruplets(INDICES, n_samples=len(X), weights=WEIGHTS)
PRIOR = np.diag([0.5, 1, 2, 1, 1]) + 0.2


def reference(regularization):
    """The squared residual of a and b is the least c + b - 2 sqrt(c b) over c >= a."""
    matrix, raised = cp.Variable((5, 5), PSD=True), cp.Variable(len(INDICES))
    near, far = (
        cp.sum(cp.multiply(differences @ matrix, differences), axis=1)
        for differences in (np.subtract(*X[INDICES[:, side].T]) for side in ([0, 1], [2, 3]))
    )
    roots = cp.Variable(len(INDICES))
    cone = cp.SOC(raised + far, cp.vstack([2 * roots, raised - far]))
    loss = WEIGHTS @ (raised + far - 2 * roots) / WEIGHTS.sum()
    divergence = cp.trace(matrix @ np.linalg.inv(PRIOR)) - cp.log_det(matrix)
    problem = cp.Problem(cp.Minimize(divergence + loss / regularization), [cone, raised >= near])
    return problem.solve(cp.CLARABEL) + np.linalg.slogdet(PRIOR)[1] - 5, matrix.value


@pytest.mark.parametrize("regularization", [1, 0.05])
def test_reaches_the_optimum_and_never_understates_the_gap(regularization):
    optimum, matrix = reference(regularization)
    learner = nf.LSML(regularization=regularization, prior=PRIOR, tol=1e-7)
    learner.fit(X, constraints=QUADRUPLETS)
    assert learner.objective_ == pytest.approx(optimum, rel=1e-3)
    np.testing.assert_allclose(learner.get_mahalanobis_matrix(), matrix, atol=3e-3)
    reached = learner.objective_
    for max_iter in 1, 2, 4:
        with pytest.warns(ConvergenceWarning):
            learner.set_params(max_iter=max_iter).fit(X, constraints=QUADRUPLETS)
        assert learner.objective_ - learner.duality_gap_ <= reached


def test_gradient(rng):
    comparisons = Comparisons(X, INDICES, SERIAL)
    problem = LogDetProblem(comparisons.pairs, SquaredResiduals(comparisons, WEIGHTS))
    factor = rng.normal(size=(5, 5))
    expected = numeric_gradient(lambda point: problem.evaluate(point).value, factor)
    np.testing.assert_allclose(problem.evaluate(factor).gradient, expected, rtol=1e-5, atol=1e-6)


def test_weights_are_repeats():
    repeated = nf.Quadruplets(np.repeat(INDICES, WEIGHTS.astype(int), axis=0), n_samples=len(X))
    first, second = (
        nf.LSML(tol=1e-8).fit_transform(X, constraints=given) for given in (QUADRUPLETS, repeated)
    )
    assert_same_distances(first, second, 1e-3)


def test_comparisons_that_hold_leave_the_prior():
    holding = nf.Quadruplets([[0, 0, 1, 2]], n_samples=len(X))
    learner = nf.LSML(prior=PRIOR).fit(X, constraints=holding)
    np.testing.assert_allclose(learner.get_mahalanobis_matrix(), PRIOR)


def test_too_many_quadruplets_for_memory():
    with pytest.raises(MemoryError, match="Lower n_quadruplets"):
        nf.LSML(n_quadruplets=10**13).fit(X, y)
