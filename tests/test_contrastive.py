from functools import partial

import numpy as np
import pytest
from support import embeddings

import nearfar as nf
from nearfar.base.resources import SERIAL
from nearfar.pairwise.contrastive import ContrastiveLoss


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


@pytest.mark.parametrize("normalize", [True, False])
def test_the_gradient_of_wide_rows_matches_a_difference(normalize, rng):
    X, classes, weights = rng.normal(size=(300, 9)), np.arange(300) % 7, rng.uniform(size=300)
    factor, direction = rng.normal(size=(2, 130, 9)) / 20
    loss = partial(ContrastiveLoss(False, normalize, SERIAL), X=X, classes=classes, weights=weights)
    ends = [loss(factor + step * direction, 0.5, gradient=False)[0] for step in (-1e-6, 1e-6)]
    assert np.vdot(loss(factor, 0.5)[1], direction) == pytest.approx(np.diff(ends)[0] / 2e-6, 1e-5)
