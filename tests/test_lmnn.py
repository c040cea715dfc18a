"""LMNN against cvxpy, with every triplet written out."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from support import base_data, random_triplets

import nearfar as nf
from nearfar.learners.lmnn import problem as large_margin

X, y = base_data(45)
X = (X - X.mean(axis=0)) / X.std(axis=0)
y[:3] = 3, 4, 4


def nearest_targets(count):
    order = np.argsort(cdist(X, X), axis=1)[:, 1:]
    return [(i, j) for i in range(len(X)) for j in order[i][y[order[i]] == y[i]][:count]]


def with_all_impostors(targets):
    return [(i, j, far) for i, j in targets for far in np.flatnonzero(y != y[i])]


def assert_certified(learner, targets, triplets):
    def objective(M):
        def distances(left, right):
            return cp.sum(cp.multiply((X[left] - X[right]) @ M, X[left] - X[right]), axis=1)

        anchor, near, far = np.transpose(triplets)
        push = cp.sum(cp.pos(1 + distances(anchor, near) - distances(anchor, far)))
        pull = cp.sum(distances(*np.transpose(targets)))
        penalty = learner.regularization * len(targets) * cp.trace(M)
        return (1 - learner.push_weight) * pull + learner.push_weight * push + penalty

    best = cp.Problem(cp.Minimize(objective(cp.Variable((5, 5), PSD=True)))).solve(cp.CLARABEL)
    assert learner.objective_ == pytest.approx(objective(learner.get_mahalanobis_matrix()).value)
    assert -1e-7 * best <= learner.objective_ - best <= learner.duality_gap_ + 1e-7 * best


@pytest.mark.parametrize(("count", "push", "tol"), [(3, 0.5, 1e-3), (1, 1, 1e-5), (5, 0.05, 1e-6)])
@pytest.mark.parametrize("allowance", [1, 100])
def test_labels(count, push, tol, allowance, monkeypatch):
    monkeypatch.setattr(large_margin, "_FIRST_IMPOSTORS", allowance)
    learner = nf.LMNN(n_neighbors=count, push_weight=push, tol=tol).fit(X, y)
    assert learner.duality_gap_ <= tol * learner.objective_ + 1e-7
    assert_certified(learner, nearest_targets(count), with_all_impostors(nearest_targets(count)))


def test_gap_holds_far_from_the_optimum():
    with pytest.warns(ConvergenceWarning):
        learner = nf.LMNN(max_iter=2).fit(X, y)
    assert_certified(learner, nearest_targets(3), with_all_impostors(nearest_targets(3)))


def test_later_passes_choose_better_targets():
    once, thrice = (nf.LMNN(n_passes=count).fit(*base_data()) for count in (1, 3))
    assert thrice.objective_ < 0.9 * once.objective_


def test_triplets():
    triplets = random_triplets(y, 300)
    targets = np.unique(np.sort(triplets.indices[:, :2]), axis=0)
    assert_certified(nf.LMNN().fit(X, constraints=triplets), targets, triplets.indices)


def test_similar_pairs_with_labels():
    given = [(i, i + 3) for i in range(3, 40)]
    pairs = nf.Pairs(given, [True] * len(given), n_samples=len(X))
    targets = given + [(j, i) for i, j in given]
    assert_certified(nf.LMNN().fit(X, y, constraints=pairs), targets, with_all_impostors(targets))
    with pytest.raises(ValueError, match="pair 1 is similar, but y"):
        nf.LMNN().fit(X, y, constraints=nf.Pairs([[3, 6], [3, 4]], [1, 1], n_samples=len(X)))


def test_classes_far_apart():
    rows, labels = base_data()
    rows[:, 0] += 1000 * labels
    assert nf.LMNN().fit(rows, labels).converged_


def test_many_rows_choose_their_targets_in_a_better_metric_if_there_is_one(rng):
    """The class is a stripe in two columns of eight, so plain neighbours are poor targets."""
    rows = rng.uniform(size=(3200, 8))
    stripes = (6 * (rows[:, 0] + rows[:, 1])).astype(int) % 3

    def error(learner):
        Z = learner.fit(rows[:2200], stripes[:2200]).transform(rows)
        return 1 - nf.evaluation.precision_at_1(Z[2200:], stripes[2200:], Z[:2200], stripes[:2200])

    guided = nf.LMNN()
    assert error(guided) < 0.5 * error(nf.LMNN(n_passes=1, tol=0.1))
    assert guided.duality_gap_ <= 1e-3 * guided.objective_
    apart = rows[:2200, :2] + 5 * stripes[:2200, None]
    plain, automatic = (nf.LMNN(n_passes=n).fit(apart, stripes[:2200]) for n in (1, "auto"))
    np.testing.assert_array_equal(automatic.components_, plain.components_)


def test_many_rows_that_are_nearly_all_equal_need_no_guide():
    rows, classes = np.eye(2001, 1), np.arange(2001) % 2
    with pytest.warns(ConvergenceWarning):
        assert np.isfinite(nf.LMNN(max_iter=1).fit(rows, classes).components_).all()
