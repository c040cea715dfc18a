"""SCML against HiGHS, and its candidate directions against their definitions."""

import numpy as np
import pytest
import scipy.linalg
from scipy.optimize import linprog
from sklearn.exceptions import ConvergenceWarning
from support import base_data, random_triplets

import nearfar as nf
from nearfar.learners.scml import directions

X, y = base_data(60)
X = X * [1, 10, 0.1, 1, 3] + 5
TRIPLETS = random_triplets(y, 200, weights=np.arange(200) % 4 / 2)
SHARES = TRIPLETS.weights / TRIPLETS.weights.sum()
BASIS = np.random.default_rng(0).normal(size=(150, 5)) / X.std(axis=0)


def margins(basis):
    anchor, near, far = X[TRIPLETS.indices.T] @ basis.T
    return (far - anchor) ** 2 - (near - anchor) ** 2


def objective(learner):
    weights = learner.basis_weights_
    hinges = (1 - margins(learner.basis_) @ weights).clip(0)
    return learner.regularization_ * weights.sum() + SHARES @ hinges


def optimum(basis, beta):
    costs = np.r_[np.full(len(basis), beta), SHARES]
    return linprog(costs, -np.c_[margins(basis), np.eye(200)], -np.ones(200)).fun


@pytest.mark.parametrize("beta", [1e-5, 0.03, "auto"])
@pytest.mark.parametrize(
    "basis", ["auto", BASIS, BASIS[:1].tolist(), np.r_[BASIS[:9], -BASIS[:9], np.zeros((1, 5))]]
)
def test_reaches_the_optimum(basis, beta):
    learner = nf.SCML(regularization=beta, basis=basis, tol=1e-6).fit(X, constraints=TRIPLETS)
    best = optimum(learner.basis_, learner.regularization_)
    assert learner.objective_ == pytest.approx(objective(learner))
    assert learner.objective_ == pytest.approx(best, rel=2e-6)
    assert learner.objective_ - learner.duality_gap_ <= best * (1 + 1e-8)
    assert learner.basis_weights_.min() >= 0
    assert np.count_nonzero(learner.basis_weights_) <= 15  # the dimension of the matrices
    mix = learner.basis_.T * learner.basis_weights_ @ learner.basis_
    np.testing.assert_allclose(learner.get_mahalanobis_matrix(), mix, atol=1e-9)


@pytest.mark.parametrize("max_iter", [1, 2])
def test_gap_never_understates(max_iter):
    learner = nf.SCML(regularization=1e-3, basis=BASIS, max_iter=max_iter)
    with pytest.warns(ConvergenceWarning):
        learner.fit(X, constraints=TRIPLETS)
    assert learner.objective_ == pytest.approx(objective(learner))
    assert learner.objective_ - learner.duality_gap_ <= optimum(BASIS, 1e-3) < learner.objective_


def test_given_basis_is_kept_outside_the_span_of_the_rows(rng):
    rows, basis = rng.normal(size=(12, 20)), rng.normal(size=(30, 20))
    learner = nf.SCML(basis=basis).fit(rows, y[:12])
    mix = basis.T * learner.basis_weights_ @ basis
    np.testing.assert_allclose(learner.get_mahalanobis_matrix(), mix, atol=1e-9)


@pytest.mark.parametrize("size", [4, 40])
def test_fisher_directions(size, rng):
    codes = y[:24]
    rows = rng.normal(size=(24, size)) + rng.normal(size=(3, size))[codes]
    within = sum(8 * np.cov(rows[codes == code].T, bias=True) for code in range(3))
    between = 24 * np.cov(rows.T, bias=True) - within
    within += directions._SHRINKAGE * np.trace(within) / size * np.eye(size)
    expected = scipy.linalg.eigh(between, within)[1].T[:-3:-1]
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    cosines = np.sum(directions.fisher_directions(rows, codes) * expected, axis=1)
    np.testing.assert_allclose(np.abs(cosines), 1, atol=1e-8)


@pytest.mark.parametrize("basis", ["fisher", "triplet_differences"])
def test_generated_directions_follow_the_classes(basis):
    learner = nf.SCML(basis=basis, n_directions=25).fit(X, y)
    scaled = learner.basis_ * X.std(axis=0)
    assert scaled.shape == (25, 5)
    np.testing.assert_allclose(np.linalg.norm(scaled, axis=1), 1)
    assert np.argmax(learner.basis_weights_ @ scaled**2) == 0


def test_warm_start_after_the_basis_changes():
    learner = nf.SCML(regularization=0.01, warm_start=True, tol=1e-6)
    for basis in BASIS[:50], BASIS[50:100], BASIS:
        learner.set_params(basis=basis).fit(X, constraints=TRIPLETS)
        assert learner.objective_ == pytest.approx(optimum(basis, 0.01), rel=2e-6)


@pytest.mark.parametrize(
    ("basis", "cause"),
    [
        ("fisher", "needs labels"),
        (np.eye(4), "basis has 4 columns, but X has 5"),
        (np.ones(5), "basis must be"),
        (np.full((2, 5), np.nan), "basis must be"),
    ],
)
def test_unusable_basis(basis, cause):
    with pytest.raises(ValueError, match=cause):
        nf.SCML(basis=basis).fit(X, constraints=TRIPLETS)


@pytest.mark.parametrize("name", ["n_directions", "n_triplets"])
def test_too_much_for_memory(name):
    with pytest.raises(MemoryError, match=f"Lower {name}"):
        nf.SCML(**{name: 10**13}).fit(X, y)
