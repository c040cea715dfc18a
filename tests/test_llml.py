"""LLML and sHLML against cvxpy and the paper."""

from functools import cache

import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from support import base_data, random_pairs, random_triplets

import nearfar as nf
from nearfar.learners.llml import problem as pair_risk
from nearfar.solvers.box_factored import factored_lbfgs
from nearfar.solvers.box_newton import ProjectedQuasiNewton

WINE, WINE_LABELS = load_wine(return_X_y=True)
X = (2 * (WINE - WINE.min(axis=0)) / np.ptp(WINE, axis=0) - 1)[::5, :5]
y = WINE_LABELS[::5]
LEFT, RIGHT = np.triu_indices(len(X), 1)
DIFFERENCES, SIGNS = X[LEFT] - X[RIGHT], np.where(y[LEFT] == y[RIGHT], 1, -1)
ACTIVE, INACTIVE = 0.5, 200


class SquaredHinge:
    curvature_bound = 2.0

    def value(self, margin):
        return (1 - margin).clip(min=0) ** 2

    def derivative(self, margin):
        return -2 * (1 - margin).clip(min=0)


LOSSES = {
    "log": lambda u: cp.logistic(-u),
    "hinge": lambda u: cp.huber(cp.pos(1 - u), 1) / 2,
    "custom": lambda u: cp.square(cp.pos(1 - u)),
}


def make(loss, **options):
    if loss == "custom":
        options["loss"] = SquaredHinge()
    return (nf.SHLML if loss == "hinge" else nf.LLML)(scale=None, **options)


def risk(loss, M, c, balance=False):
    margins = cp.multiply(SIGNS, c - cp.sum(cp.multiply(DIFFERENCES @ M, DIFFERENCES), axis=1))
    weights = 1 / np.bincount(SIGNS > 0)[(SIGNS > 0) * 1] if balance else np.ones(len(SIGNS))
    return weights / weights.sum() @ LOSSES[loss](margins)


def risk_of(loss, learner, balance=False):
    return risk(loss, learner.get_mahalanobis_matrix(), learner.squared_threshold_, balance).value


@cache
def optimum(loss, bound, balance=False):
    M, c = cp.Variable((5, 5), PSD=True), cp.Variable(nonneg=True)
    limits = [M << bound * np.eye(5), c <= bound]
    value = cp.Problem(cp.Minimize(risk(loss, M, c, balance)), limits).solve(cp.CLARABEL)
    return value, M.value, c.value


@pytest.fixture(params=["quasi-Newton", "factored"])
def _either_solver(request, monkeypatch):
    if request.param == "factored":
        monkeypatch.setattr(pair_risk, "ProjectedQuasiNewton", lambda: factored_lbfgs)


@pytest.mark.usefixtures("_either_solver")
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("bound", "balance"), [(ACTIVE, False), (INACTIVE, False), (ACTIVE, True)])
@pytest.mark.parametrize("tol", [1e-3, 1e-6])
def test_reaches_the_optimum_with_a_true_certificate(loss, bound, balance, tol):
    best, M, c = optimum(loss, bound, balance)
    assert (max(np.linalg.eigvalsh(M)[-1], c) > 0.99 * bound) == (bound != INACTIVE)
    learner = make(loss, bound=bound, balance_pairs=balance, tol=tol).fit(X, y)
    assert learner.objective_ == pytest.approx(risk_of(loss, learner, balance), rel=1e-10)
    assert -2e-8 <= learner.objective_ - best <= learner.duality_gap_ + 2e-8
    assert learner.duality_gap_ <= tol * learner.objective_ + 1e-7
    assert np.linalg.eigvalsh(learner.get_mahalanobis_matrix())[-1] <= bound * (1 + 1e-12)
    assert 0 <= learner.squared_threshold_ <= bound


@pytest.mark.parametrize("loss", ["log", "hinge"])
@pytest.mark.parametrize("bound", [ACTIVE, INACTIVE])
@pytest.mark.parametrize("solver", ["auto", "nesterov"])
@pytest.mark.parametrize("steps", [1, 3, 6])
def test_gap_holds_far_from_the_optimum(loss, bound, solver, steps):
    with pytest.warns(ConvergenceWarning):
        learner = make(loss, bound=bound, solver=solver, max_iter=steps, tol=0).fit(X, y)
    assert learner.objective_ - optimum(loss, bound)[0] <= learner.duality_gap_ + 2e-8


@pytest.mark.parametrize(("loss", "curvature"), [("log", 0.25), ("hinge", 1)])
@pytest.mark.parametrize("bound", [ACTIVE, INACTIVE])
def test_algorithm_1_stays_under_its_bound(loss, curvature, bound):
    best, M, c = optimum(loss, bound)
    lipschitz = curvature * np.mean(np.sum(DIFFERENCES**2, axis=1) ** 2 + 1)
    with pytest.warns(ConvergenceWarning):
        history = make(loss, bound=bound, solver="nesterov", max_iter=300, tol=0).fit(X, y).history_
    k = np.arange(len(history))
    assert np.all(history - best <= 2 * lipschitz * (np.sum(M**2) + c**2) / ((k + 1) * (k + 2)))


@pytest.mark.parametrize("from_pairs", [False, True])
def test_algorithm_1_takes_the_papers_steps(from_pairs):
    A = np.zeros((len(SIGNS), 6, 6))
    A[:, :5, :5], A[:, 5, 5] = -DIFFERENCES[:, :, None] * DIFFERENCES[:, None], 1
    lipschitz = np.mean(np.sum(A**2, axis=(1, 2))) / 4

    def project(matrix):
        values, vectors = np.linalg.eigh(matrix)
        return vectors * values.clip(0, ACTIVE) @ vectors.T

    point, total = np.zeros((2, 6, 6))
    for k in range(15):
        slopes = -SIGNS / (1 + np.exp(SIGNS * np.sum(A * point, axis=(1, 2))))
        gradient = np.mean(slopes[:, None, None] * A, axis=0)
        first = project(point - gradient / lipschitz)
        total = total + (k + 1) / 2 * gradient
        point = (k + 1) / (k + 3) * first + 2 / (k + 3) * project(-total / lipschitz)

    pairs = nf.Pairs(np.c_[LEFT, RIGHT], SIGNS, n_samples=len(X)) if from_pairs else None
    learner = make("log", bound=ACTIVE, solver="nesterov", max_iter=15, tol=0)
    with pytest.warns(ConvergenceWarning):
        learner.fit(X, None if from_pairs else y, constraints=pairs)
    np.testing.assert_allclose(learner.get_mahalanobis_matrix(), first[:5, :5], atol=1e-10)
    assert learner.squared_threshold_ == pytest.approx(first[5, 5])


@pytest.mark.parametrize("balance", [False, True])
def test_listing_every_pair_equals_labels(balance):
    pairs = nf.Pairs(np.c_[LEFT, RIGHT], SIGNS, n_samples=len(X))
    learner = make("log", bound=3, balance_pairs=balance).fit(X, constraints=pairs)
    assert learner.objective_ == pytest.approx(optimum("log", 3, balance)[0], rel=1e-3)


def test_weights_act_as_repeats(rng):
    counts = rng.integers(4, size=200)
    weighted = random_triplets(y, 200, weights=counts)
    repeated = nf.Triplets(np.repeat(weighted.indices, counts, axis=0), n_samples=len(X))
    first, second = (nf.LLML(tol=1e-7).fit(X, constraints=c) for c in (weighted, repeated))
    assert first.objective_ == pytest.approx(second.objective_, rel=1e-6)


@pytest.mark.usefixtures("_either_solver")
def test_float32_and_subsample_path_ends_on_a_float64_certificate():
    rows, labels = base_data(2000)
    learner = nf.LLML(tol=1e-8).fit(rows, labels)
    left, right = np.triu_indices(len(rows), 1)
    chance = learner.predict_pairs_proba(rows[left], rows[right])
    likelihood = np.where(labels[left] == labels[right], chance, 1 - chance)
    assert learner.objective_ == pytest.approx(-np.log(likelihood).mean(), rel=1e-9)
    assert learner.duality_gap_ <= 2e-8


@pytest.mark.parametrize("loss", ["log", "hinge"])
def test_unscaled_columns_converge(loss):
    assert make(loss, bound=100).fit(WINE, WINE_LABELS).converged_


def test_cut_keeps_the_objective_and_refits_the_threshold():
    whole, cut = (make("log", bound=INACTIVE, n_components=k).fit(X, y) for k in (None, 1))
    assert cut.objective_ == whole.objective_
    np.testing.assert_allclose(cut.components_, whole.components_[:1])
    M, c = cut.get_mahalanobis_matrix(), cut.squared_threshold_
    assert risk("log", M, c).value < min(risk("log", M, c * k).value for k in (0.99, 1.01))


def test_probabilities():
    rows, labels = base_data(300)
    pairs = random_pairs(labels, 5000)
    A, B = rows[pairs.indices.T]
    learner = nf.LLML(bound=50).fit(rows, labels)
    chance = learner.predict_pairs_proba(A, B)
    np.testing.assert_array_equal(chance > 0.5, learner.predict_pairs(A, B))
    assert chance.mean() == pytest.approx(pairs.similar.mean(), abs=0.02)
    learner.calibrate_threshold(A, B, pairs.similar, strategy="false_match_rate")
    np.testing.assert_array_equal(learner.predict_pairs_proba(A, B), chance)
    assert not hasattr(nf.SHLML(), "predict_pairs_proba")
    assert not hasattr(nf.LLML(loss=SquaredHinge()), "predict_pairs_proba")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"derivative": lambda u: -(1 - u).clip(min=0)}, "does not match"),
        ({"value": np.cos, "derivative": lambda u: -np.sin(u)}, "not convex"),
        ({"curvature_bound": 1.0}, "curvature_bound"),
        ({"value": np.sum}, "one number for each"),
    ],
)
def test_unsound_losses_are_refused(changes, cause):
    loss = SquaredHinge()
    vars(loss).update(changes)
    with pytest.raises(ValueError, match=cause):
        nf.LLML(loss=loss).fit(X, y)


def test_zero_metric_is_reported():
    rows = np.array([[0.0], [1], [0], [1]])
    with pytest.warns(UserWarning, match="zero metric"):
        learner = nf.LLML().fit(rows, [0, 0, 1, 1])
    assert not learner.transform(rows).any()


@pytest.mark.parametrize("method", [ProjectedQuasiNewton, lambda: factored_lbfgs])
@pytest.mark.parametrize("loss", ["log", "hinge"])
def test_a_poor_guide_cannot_falsify_the_certificate(loss, method, monkeypatch):
    """Blocks of a few classmates say little about all the pairs."""
    monkeypatch.setattr(pair_risk, "_MANY_ROWS", 10)
    monkeypatch.setattr(pair_risk, "_FEW_ROWS", 10)
    monkeypatch.setattr(pair_risk, "box_method", lambda *_: method())
    learner = make(loss, bound=ACTIVE).fit(X, y)
    assert learner.converged_
    assert learner.objective_ == pytest.approx(risk_of(loss, learner), rel=1e-10)
    assert learner.objective_ - learner.duality_gap_ <= optimum(loss, ACTIVE)[0] + 1e-7


@pytest.mark.parametrize("method", [nf.LLML, nf.SHLML])
def test_blocks_guide_a_fit_to_the_same_optimum_in_few_passes(method, monkeypatch):
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=3000)
    rows = rng.normal(size=(3000, 5)) + rng.normal(size=(4, 5))[labels]
    alone = method().fit(rows, labels)
    monkeypatch.setattr(pair_risk, "_MANY_ROWS", 3000)
    guided = method().fit(rows, labels)
    assert guided.converged_
    assert guided.n_iter_ <= 3 < alone.n_iter_
    assert guided.objective_ - guided.duality_gap_ <= alone.objective_
    assert alone.objective_ - alone.duality_gap_ <= guided.objective_
