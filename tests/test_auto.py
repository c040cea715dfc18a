import itertools
from unittest import mock

import numpy as np
import pytest
from support import base_data, embeddings, random_pairs, random_triplets

import nearfar as nf
from nearfar import evaluation
from nearfar.supervision import TooLittleSupervision


def noisy(n, seed=0):
    X, y = base_data(n, seed)
    return np.c_[X, np.random.default_rng(seed + 50).normal(size=(n, 10))], y


X, y = noisy(240)
X_FRESH, y_FRESH = noisy(600, seed=1)


def chosen(learner):
    (row,) = (row for row in learner.results_ if row["chosen"])
    assert row["name"] == learner.choice_
    return row


@pytest.mark.parametrize(
    ("supervision", "scoring"),
    [
        (y, "precision_at_k"),
        (np.where(np.arange(240) % 4, np.nan, y), "precision_at_k"),
        (random_pairs(y, 2000), "pair_auc"),
        (random_triplets(y, 3000), "triplet_accuracy"),
        (nf.Chunks([range(k, 240, 3) for k in range(3)], n_samples=240), "precision_at_k"),
        (X[:, 0], "knn_r2"),
    ],
    ids=["labels", "few labels", "pairs", "triplets", "chunks", "target"],
)
def test_gains_on_fresh_rows_from_each_kind_of_supervision(supervision, scoring):
    learner = nf.AutoMetric().fit(X, supervision)
    assert learner.scoring_ == scoring
    plain = evaluation.knn_accuracy(X_FRESH / X.std(axis=0), y_FRESH)
    assert evaluation.knn_accuracy(learner.transform(X_FRESH), y_FRESH) > plain + 0.1
    assert chosen(learner)["gain"] > chosen(learner)["standard_error"]


@pytest.mark.parametrize("seed", range(6))
def test_shuffled_labels_give_plain_distance(seed):
    learner = nf.AutoMetric().fit(X, np.random.default_rng(seed).permutation(y))
    assert learner.choice_.startswith("plain")
    assert chosen(learner)["gain"] == 0
    matrix = learner.get_mahalanobis_matrix()
    np.testing.assert_allclose(matrix, np.diag(np.diag(matrix)), atol=1e-12)


def test_weak_candidates_are_dropped_early():
    assert {row["folds"] for row in nf.AutoMetric().fit(X, y).results_} == {2, 4}


def test_copies_and_groups_stay_in_one_fold(rng):
    rows, labels = np.repeat(rng.normal(size=(40, 4)), 8, axis=0), np.repeat(np.arange(40) % 2, 8)
    alike = rows + 1e-3 * rng.normal(size=rows.shape)
    leaked, *honest = (
        chosen(nf.AutoMetric().fit(X, labels, groups=groups))["score"]
        for X, groups in [(alike, None), (alike, np.repeat(np.arange(40), 8)), (rows, None)]
    )
    assert leaked > 0.85 > 0.7 > max(honest)


def test_embeddings_get_a_short_unit_length_map():
    rows, labels = embeddings(1000)
    learner = nf.AutoMetric(n_components=16, scoring="map_at_r").fit(rows[:500], labels[:500])
    Z = learner.transform(rows[500:])
    assert Z.shape == (500, 16)
    np.testing.assert_allclose(np.linalg.norm(Z, axis=1), 1)
    assert (
        evaluation.map_at_r(Z, labels[500:]) > evaluation.map_at_r(rows[500:], labels[500:]) + 0.2
    )


def test_max_time_cuts_the_search_short(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr("time.monotonic", lambda: next(ticks) / 100)  # a reading takes 10 ms
    learner = nf.AutoMetric(max_time=2).fit(X, y)
    assert next(ticks) <= 240
    assert any(row["folds"] == 0 for row in learner.results_)
    assert not learner.choice_.startswith("plain")


def test_too_few_rows_to_judge_give_plain_distance():
    assert nf.AutoMetric().fit(X[:6], y[:6]).choice_.startswith("plain")


def test_far_more_columns_than_rows_need_no_square_array(rng, monkeypatch):
    monkeypatch.setattr("nearfar.base.resources._container_limit", lambda: 5e8)
    y = np.arange(40) % 2
    X = rng.normal(size=(40, 20_000)) + y[:, None] * (np.arange(20_000) < 1000)
    Z = nf.AutoMetric(n_components=2, scale="global").fit(X[:30], y[:30]).transform(X)
    assert nf.evaluation.knn_accuracy(Z[30:], y[30:], Z[:30], y[:30]) > 0.85


def test_a_candidate_that_a_fold_cannot_feed_is_recorded_but_a_bug_is_raised(monkeypatch):
    def fail_with(error):
        monkeypatch.setattr(nf.LFDA, "_learn", mock.Mock(side_effect=error))
        return nf.AutoMetric().fit(X[:90], y[:90]).results_

    results = fail_with(TooLittleSupervision("one class"))
    assert {(row["name"][:4], row["failure"]) for row in results if row["failure"]} == {
        ("LFDA", "one class")
    }
    with pytest.raises(ValueError, match="shapes"):
        fail_with(ValueError("shapes do not match"))
