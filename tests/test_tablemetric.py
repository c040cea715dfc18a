"""TableMetric's gradients against finite differences, and its loss against the definitions."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.special import softmax
from support import base_data, numeric_gradient

import nearfar as nf
from nearfar.encoding.curves import Curve
from nearfar.learners.tablemetric.batches import Batches
from nearfar.learners.tablemetric.loss import Goal, batch_loss
from nearfar.learners.tablemetric.model import Layout
from nearfar.supervision import Labels

LAYOUT = Layout(np.array([0, 0, 0, 1, 1, 2]), np.array([0, 1, 1, 3, 3, 0]), rank=2)


def targets(classes, n, rng):
    return np.eye(3)[np.arange(n) % 3] if classes else rng.normal(size=(n, 1))


@pytest.mark.parametrize("vote", [0, 0.3, 1])
@pytest.mark.parametrize("classes", [False, True])
def test_the_gradient_matches_finite_differences(classes, vote, rng):
    X, Y, goal = rng.normal(size=(25, 6)), targets(classes, 25, rng), Goal(classes, vote)
    X[1] = X[0]
    parameters = LAYOUT.start(6, rng) + 0.2 * rng.normal(size=len(LAYOUT.penalties))
    expected = numeric_gradient(lambda each: LAYOUT.loss(each, X, Y, goal, 0.01)[0], parameters)
    np.testing.assert_allclose(LAYOUT.loss(parameters, X, Y, goal, 0.01)[1], expected, atol=1e-6)


def test_the_loss_is_the_likelihood_the_left_out_error_and_the_vote(rng):
    n, Z, y = 20, rng.normal(size=(20, 3)), rng.normal(size=20)
    d = np.sqrt(cdist(Z, Z, "sqeuclidean") + 1e-4)
    K = np.where(np.eye(n), 1 + np.exp(-1) + 1e-4, np.exp(-d) * (1 + d / 2))
    errors = []
    for i in range(n):
        rest = np.arange(n) != i
        system = np.block([[K[rest][:, rest], np.ones((n - 1, 1))], [np.ones(n - 1), 0]])
        errors.append(y[i] - np.linalg.solve(system, np.r_[K[i, rest], 1])[:-1] @ y[rest])
    contrasts = np.linalg.qr(np.ones((n, 1)), "complete").Q[:, 1:]  # which the mean cannot move
    reduced, free = contrasts.T @ K @ contrasts, contrasts.T @ y
    size = free @ np.linalg.solve(reduced, free) + 1e-4 * n
    likelihood = (np.linalg.slogdet(reduced)[1] + np.log(n) + (n - 1) * np.log(size)) / (2 * n)
    left_out = np.log(np.sum(np.square(errors)) + 1e-4 * n) / 2
    votes = softmax(np.where(np.eye(n), -np.inf, -4 * d), axis=1) @ y
    vote = np.log(np.sum((votes - y) ** 2) + 1e-4 * n) / 2
    found = batch_loss(Z, y[:, None], np.array([0, -1, 0.0]), Goal(False, 0.3))[0]
    assert found == pytest.approx(0.35 * likelihood + 0.35 * left_out + 0.3 * vote)


def test_the_factor_keeps_the_distances_of_the_map(rng):
    X, parameters = rng.normal(size=(400, 6)), LAYOUT.start(6, rng)
    expected = pdist(LAYOUT.mapped(parameters, X))
    np.testing.assert_allclose(
        pdist(X @ LAYOUT.factor(parameters, X).T), expected, atol=0.03 * expected.mean()
    )


def test_it_finds_a_bend_and_an_interaction_among_noise(rng):
    X = rng.normal(size=(1200, 10))
    y = np.abs(X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * rng.normal(size=1200)
    learner = nf.TableMetric().fit(X[:600], y[:600])
    Z = learner.transform(X)
    assert nf.evaluation.knn_r2(Z[600:], y[600:], Z[:600], y[:600]) > 0.75
    assert nf.evaluation.column_importance(learner, X)[:3].sum() > 0.9
    assert sum(row["chosen"] for row in learner.results_) == 1 < len(learner.results_)


def test_a_given_regularization_is_the_only_one_tried():
    learner = nf.TableMetric(regularization=3).fit(*base_data())
    assert (learner.regularization_, len(learner.results_)) == (3, 1)


def test_a_large_table_does_not_lose_a_very_rare_class(rng):
    X = rng.normal(size=(24_000, 8))
    rare = X[:, 1] > 2.9
    y = np.where(rare, 2, X[:, 0] > 0)
    Z = nf.TableMetric(regularization=1).fit(X[:16_000], y[:16_000]).transform(X)
    asked = 16_000 + np.flatnonzero(rare[16_000:])
    assert nf.evaluation.precision_at_k(Z[asked], y[asked], Z[:16_000], y[:16_000]) > 0.7


def test_a_long_tail_gets_knots_and_a_short_one_does_not(rng):
    values = rng.normal(size=6000)
    assert len(Curve.of(values, False).knots) == 17
    knots = Curve.of(np.exp(3 * values), False).knots
    beyond = [np.sum(np.exp(3 * values) > knot) for knot in knots[-5:]]
    np.testing.assert_allclose(beyond, [375, 94, 23, 6, 0], atol=1)


def test_batches_hold_the_few_rows_that_a_rare_class_could_be_taken_for(rng):
    X, y = rng.normal(size=(5000, 2)), np.arange(5000) % 2
    X[:16], y[:8] = 9 + X[:16] / 10, 2
    batches = Batches(np.arange(5000), Labels(y), None, X.__getitem__, rng).stream(0.0, 0)
    assert all(set(range(16)) <= set(next(batches)) for _ in range(3))
