"""SML against the linear programme written out in full, and its solver on awkward problems."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from support import base_data, random_triplets

import nearfar as nf
from nearfar.learners.sml import DominantBasis
from nearfar.solvers import simplex_method

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:cvxpy")

X, y = base_data(60)
X = X @ (np.eye(5) + 0.4 * np.random.default_rng(1).normal(size=(5, 5)))
TRIPLETS = random_triplets(y, 200, weights=np.arange(200) % 4 / 2)


def margin_matrices(rows, triplets):
    anchor, near, far = rows[triplets.indices.T]
    return np.array(
        [np.outer(q, q) - np.outer(p, p) for p, q in zip(near - anchor, far - anchor, strict=True)]
    )


def objective(matrix, rows, triplets, gamma):
    margins = np.einsum("tij,ij->t", margin_matrices(rows, triplets), matrix)
    return gamma * np.abs(matrix).sum() + triplets.weights @ (1 - margins).clip(0)


def optimum(rows, triplets, gamma):
    size = rows.shape[1]
    A = cp.Variable((size, size), symmetric=True)
    margins = margin_matrices(rows, triplets).reshape(-1, size**2) @ cp.vec(A, order="C")
    cost = gamma * cp.sum(cp.abs(A)) + triplets.weights @ cp.pos(1 - margins)
    dominant = [2 * A[i, i] >= cp.norm1(A[i]) for i in range(size)]
    return cp.Problem(cp.Minimize(cost), dominant).solve(solver=cp.SCIPY)  # HiGHS


def awkward_problem(kind):
    rng = np.random.default_rng(0)
    rows = {
        "plain": X,
        "ties": np.round(X / 2),
        "binary": (X > 0.5) * 1.0,
        "twin columns": np.c_[X, X[:, :2], -X[:, 0]],
        "separable": np.c_[X, y],
        "outliers": X * np.where(rng.random(X.shape) < 0.01, 300, 1),
        "mixed units": X * [1e-2, 1, 100, 1, 10],
        "many columns": np.c_[X, rng.normal(size=(60, 9))],
    }[kind]
    return rows, TRIPLETS


@pytest.mark.filterwarnings("ignore:.*join identical rows")
@pytest.mark.parametrize("gamma", [0.001, 3])
@pytest.mark.parametrize(
    "kind",
    [
        "plain",
        "ties",
        "binary",
        "twin columns",
        "separable",
        "outliers",
        "mixed units",
        "many columns",
    ],
)
def test_reaches_the_optimum(kind, gamma):
    rows, triplets = awkward_problem(kind)
    learner = nf.SML(regularization=gamma, scale=None, tol=1e-6).fit(rows, constraints=triplets)
    matrix, best = learner.get_mahalanobis_matrix(), optimum(rows, triplets, gamma)
    assert learner.objective_ == pytest.approx(objective(matrix, rows, triplets, gamma), rel=1e-6)
    assert learner.objective_ == pytest.approx(best, rel=2e-6, abs=1e-7)
    assert learner.objective_ - learner.duality_gap_ <= best * (1 + 1e-8)
    assert np.all(2 * np.diag(matrix) >= np.abs(matrix).sum(axis=1) - 1e-9 * matrix.max())
    assert len(learner.components_) == np.linalg.matrix_rank(learner.components_)


def test_gap_never_understates():
    rows, triplets = awkward_problem("many columns")
    best = optimum(rows, triplets, 0.1)
    for max_iter in 1, 2, 3:
        learner = nf.SML(regularization=0.1, scale=None, max_iter=max_iter)
        with pytest.warns(ConvergenceWarning):
            learner.fit(rows, constraints=triplets)
        reached = objective(learner.get_mahalanobis_matrix(), rows, triplets, 0.1)
        assert learner.objective_ == pytest.approx(reached)
        assert reached - learner.duality_gap_ <= best < reached < triplets.weights.sum()


def test_basis_spans_the_dominant_matrices(rng):
    basis, matrix = DominantBasis(4), rng.normal(size=(4, 4))
    matrix += matrix.T
    vectors = basis.vectors(np.arange(16))
    np.testing.assert_allclose(basis.quadratic_forms(matrix), [v @ matrix @ v for v in vectors])
    np.fill_diagonal(matrix, np.abs(matrix).sum(axis=1))
    weights = basis.weights(matrix)
    np.testing.assert_allclose(vectors.T * weights @ vectors, matrix)
    assert basis.norms @ weights == pytest.approx(np.abs(matrix).sum())


def test_weights_count_as_repeats():
    counts = np.arange(200) % 3
    weighted = nf.Triplets(TRIPLETS.indices, n_samples=60, weights=counts)
    repeated = nf.Triplets(np.repeat(TRIPLETS.indices, counts, axis=0), n_samples=60)
    first, second = (nf.SML().fit(X, constraints=given) for given in (weighted, repeated))
    np.testing.assert_allclose(first.components_, second.components_)


@pytest.mark.parametrize("shift", [0, 0.1])
def test_warm_start_on_another_problem(shift):
    learner = nf.SML(regularization=0.01, scale=None, tol=1e-6, warm_start=True)
    learner.fit(X + shift * X[::-1], constraints=TRIPLETS)
    learner.set_params(regularization=5).fit(X, constraints=TRIPLETS)
    assert learner.objective_ == pytest.approx(optimum(X, TRIPLETS, 5), rel=2e-6)


def test_pivots_in_small_batches(monkeypatch):
    monkeypatch.setattr(simplex_method, "_WORK_PER_CALL", 1)
    learner = nf.SML(regularization=1, scale=None, tol=1e-6).fit(X, constraints=TRIPLETS)
    assert learner.objective_ == pytest.approx(optimum(X, TRIPLETS, 1), rel=2e-6)


def test_penalty_drops_columns_and_then_everything():
    rows, labels = base_data()
    learner = nf.SML(regularization=500, triplet_sampling="uniform").fit(rows, labels)
    assert list(learner.components_.any(axis=0)) == [True, False, False, False, False]
    with pytest.warns(UserWarning, match="zero metric.*Lower regularization"):
        learner.set_params(regularization=1e6).fit(rows, labels)
    assert (learner.objective_, learner.duality_gap_) == (1500, 0)


def test_unreachable_tolerance_stalls():
    with pytest.warns(ConvergenceWarning, match="Raise tol"):
        learner = nf.SML(tol=0).fit(X, y)
    assert learner.duality_gap_ < 1e-8 * learner.objective_
