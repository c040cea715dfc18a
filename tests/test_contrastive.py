from functools import partial
from unittest import mock

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, logsumexp
from support import embeddings, numeric_gradient

import nearfar as nf
from nearfar.pairwise.contrastive import ContrastiveLoss
from nearfar.resources import SERIAL


def naive_loss(X, classes, weights, all_classmates, normalize, factor):
    Z = X @ factor.T
    Z = Z / np.linalg.norm(Z, axis=1, keepdims=True) if normalize else Z
    logits = -cdist(Z, Z, "sqeuclidean") / 0.7
    np.fill_diagonal(logits, -np.inf)
    losses, counted = [], []
    for i, weight in enumerate(weights):
        mates = log_softmax(logits[i])[(classes == classes[i]) & (np.arange(len(X)) != i)]
        if len(mates):
            losses.append(-mates.mean() if all_classmates else -logsumexp(mates))
            counted.append(weight)
    return np.average(losses, weights=counted)


@pytest.mark.parametrize("all_classmates", [True, False])
@pytest.mark.parametrize("normalize", [True, False])
def test_loss_and_gradient(all_classmates, normalize, rng):
    X, factor, weights = rng.normal(size=(40, 4)), rng.normal(size=(3, 4)), rng.random(30)
    classes = np.r_[9, rng.integers(5, size=39)]
    naive = partial(naive_loss, X, classes, weights, all_classmates, normalize)
    with mock.patch("nearfar.pairwise.contrastive._ANCHORS_PER_TILE", 7):
        loss = ContrastiveLoss(all_classmates, normalize, SERIAL)
        value, gradient = loss(factor, 0.7, X, classes, weights)
    assert value == pytest.approx(naive(factor))
    np.testing.assert_allclose(gradient, numeric_gradient(naive, factor), atol=1e-6)


@pytest.mark.parametrize("positives", ["nearest", "all"])
def test_training_gains_over_its_start_and_the_file_keeps_unit_length(positives, tmp_path):
    X, y = embeddings(1200)
    learner = nf.Contrastive(positives=positives, shrinkage=1, normalize=True).fit(X[:600], y[:600])
    learner.metric_.save(tmp_path / "model.npz")
    Z = nf.load(tmp_path / "model.npz").transform(X[600:])
    np.testing.assert_allclose(np.linalg.norm(Z, axis=1), 1)
    assert nf.evaluation.map_at_r(Z, y[600:]) > nf.evaluation.map_at_r(X[600:], y[600:]) + 0.1


def test_learns_from_matching_pairs():
    X, y = embeddings(1200)
    matches = np.argsort(y[:600], kind="stable").reshape(-1, 2)
    pairs = nf.Pairs(matches, np.ones(300), n_samples=600)
    Z = nf.Contrastive().fit(X[:600], constraints=pairs).transform(X[600:])
    assert nf.evaluation.map_at_r(Z, y[600:]) > nf.evaluation.map_at_r(X[600:], y[600:]) + 0.1


def test_stops_early_on_noise(rng):
    learner = nf.Contrastive().fit(rng.normal(size=(300, 50)), np.arange(300) % 10)
    assert learner.n_iter_ < 10


def test_warm_start_resumes():
    learner = nf.Contrastive(shrinkage=1, warm_start=True)
    cold, warm = (learner.fit(*embeddings(600)).history_[0] for _ in range(2))
    assert warm < cold / 2
