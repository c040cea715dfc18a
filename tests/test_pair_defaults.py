"""What pairs give by default: decisions, matches that are not chained, and sparse rows."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.metrics import f1_score
from support import base_data, numeric_gradient, random_pairs, random_triplets

import nearfar as nf
from nearfar import evaluation
from nearfar.base.resources import SERIAL
from nearfar.neighbors.sparse import SparseSearch
from nearfar.pairwise.contrastive import ContrastiveLoss

X, y = base_data(240)
X_NEW, y_NEW = base_data(600, seed=1)


@pytest.mark.parametrize("given", [y, random_pairs(y, 600)], ids=["labels", "pairs"])
def test_autometric_decides_new_pairs_with_honest_probabilities(given, tmp_path):
    learner, new = nf.AutoMetric().fit(X, given), random_pairs(y_NEW, 5000)
    A, B = X_NEW[new.indices.T]
    distances, chances = learner.metric_.distance(A, B), learner.predict_pairs_proba(A, B)
    best = max(
        f1_score(new.similar, distances < cut)
        for cut in np.quantile(distances, np.r_[0.2:0.5:0.02])
    )
    assert f1_score(new.similar, learner.predict_pairs(A, B)) > best - 0.03
    for low in 0, 0.33, 0.66:
        band = (low < chances) & (chances <= low + 0.34)
        assert chances[band].mean() == pytest.approx(new.similar[band].mean(), abs=0.1)
    learner.metric_.save(tmp_path / "m.npz")
    assert nf.load(tmp_path / "m.npz").squared_threshold == learner.squared_threshold_


def test_triplets_give_no_probabilities():
    assert not hasattr(nf.AutoMetric().fit(X, random_triplets(y, 50)), "predict_pairs_proba")


def test_a_few_pairs_get_a_regularised_method_and_many_random_ones_plain_distance(rng):
    assert nf.AutoMetric().fit(X, random_pairs(y, 20)).choice_.startswith("ITML")
    assert nf.AutoMetric().fit(X, random_pairs(rng.permutation(y), 600)).choice_.startswith("plain")


def searches(seed, n=250):
    """Queries that each match the ten documents nearest in 8 of 40 columns."""
    rows = np.random.default_rng(seed).normal(size=(2 * n, 40))
    found = np.argsort(cdist(rows[:n, :8], rows[n:, :8]), axis=1)[:, :10]
    return rows, np.c_[np.arange(n).repeat(10), n + found.ravel()], found


@pytest.mark.parametrize("method", [nf.Contrastive, nf.RCA, nf.AutoMetric])
def test_matches_with_shared_documents_are_not_chained(method):
    (rows, listed, _), (new, _, wanted) = searches(0), searches(1)
    learner = method().fit(rows, nf.Pairs(listed, np.ones(2500), n_samples=500))

    def precision(Z):
        found = np.argsort(cdist(Z[:250], Z[250:]), axis=1)[:, :10]
        return np.mean((found[:, :, None] == wanted[:, None]).any(axis=2))

    assert learner.squared_threshold_ is None
    assert precision(learner.transform(new)) > precision(new) + 0.1


def test_transitive_pairs_are_chunks():
    chain = nf.Pairs(
        np.c_[np.arange(237), np.arange(3, 240)], np.ones(237), n_samples=240, transitive=True
    )
    np.testing.assert_allclose(nf.RCA().fit(X, chain).components_, nf.RCA().fit(X, y).components_)


def test_the_contrastive_loss_of_a_graph_counts_only_its_edges(rng):
    rows, factor = rng.normal(size=(12, 3)), rng.normal(size=(2, 3))
    edges = np.eye(12, k=1, dtype=bool) | np.eye(12, k=-1, dtype=bool)

    def naive(each):
        odds = np.exp(-nf.Metric(each).pairwise(rows, squared=True) / 2) * (1 - np.eye(12))
        return -np.mean(np.log((odds * edges).sum(axis=1) / odds.sum(axis=1)))

    loss = ContrastiveLoss(False, False, SERIAL)
    value, gradient = loss(factor, 2, rows, csr_array(edges), np.ones(12))
    assert value == pytest.approx(naive(factor), rel=1e-5)
    np.testing.assert_allclose(gradient, numeric_gradient(naive, factor), atol=1e-5)


def test_reciprocal_rank_matches_a_loop():
    rows, listed, _ = searches(0, 300)
    listed, scores = listed[::4], []
    pool, distances = np.unique(listed[:, 1]), cdist(rows, rows)
    for query, match in listed:
        rivals = np.setdiff1d(pool, listed[listed[:, 0] == query, 1])
        rank = 1 + np.sum(distances[query, rivals] < distances[query, match])
        scores.append((rank <= 20) / rank)
    pairs = nf.Pairs(listed, np.ones(len(listed)), n_samples=600)
    assert evaluation.reciprocal_rank(rows, pairs) == pytest.approx(np.mean(scores))


def test_constraints_add_up_and_take_labels():
    first, second = random_pairs(y, 5), random_pairs(y, 7, seed=1)
    np.testing.assert_array_equal((first + second).similar, np.r_[first.similar, second.similar])
    chunks = nf.Chunks([[0, 1], [4, 5]], n_samples=8) + nf.Chunks([[1, 2]], n_samples=8)
    assert [list(chunk) for chunk in chunks.indices] == [[0, 1, 2], [4, 5]]
    both = first.with_labels(np.where(np.arange(240) < 60, y, None))
    np.testing.assert_array_equal(both.similar, np.equal(*y[both.indices.T]))
    assert (both.indices[5:].max(), both.weights.sum()) == (59, pytest.approx(5 + 2 * 60))
    with pytest.raises(TypeError, match="only to Pairs"):
        first + random_triplets(y, 5)
    with pytest.raises(ValueError, match="n_samples=240, and the other 9"):
        first + random_pairs(y[:9], 5)


def test_n_components_as_a_share_keeps_just_enough(learner):
    variances = learner.fit_transform(X, y).var(axis=0)
    expected = np.argmax(np.cumsum(variances) >= 0.9 * variances.sum()) + 1
    assert len(learner.set_params(n_components=0.9).fit(X, y).components_) == expected


def test_sparse_search_matches_dense_distances(rng):
    rows = csr_array(rng.random((300, 2000)) * (rng.random((300, 2000)) < 0.01))
    found = SparseSearch(rows).summarise(rows[:150], 4, lambda near: near.first(4)[0], SERIAL)
    expected = np.sort(cdist(rows[:150].toarray(), rows.toarray()))[:, :4]
    np.testing.assert_allclose(np.vstack(found), expected, atol=1e-9)


def test_autometric_and_compare_keep_wide_rows_sparse(rng, monkeypatch):
    monkeypatch.setattr("nearfar.base.resources._container_limit", lambda: 1.5e9)
    labels = np.arange(900) % 3
    words = np.c_[
        10 * labels[:, None] + rng.integers(10, size=(900, 2)), rng.integers(30, 600, (900, 25))
    ]
    rows = csr_array(
        (np.ones(words.size), (np.arange(900).repeat(27), 400 * words.ravel())),
        shape=(900, 240_000),
    )
    found = evaluation.compare({"Auto": nf.AutoMetric(n_components=8)}, rows, labels, cv=2).results
    dense = rows[:, ::400].toarray()
    assert found["plain"]["score"] == pytest.approx(
        evaluation.compare([], dense, labels, cv=2).results["plain"]["score"]
    )
    assert found["Auto"]["score"] > found["plain"]["score"] + 0.15


def test_sparse_rows_are_scored_as_dense_ones_despite_an_offset():
    rows = np.c_[X, 20240101 + np.arange(240) // 80]
    assert evaluation.precision_at_k(csr_array(rows), y) == evaluation.precision_at_k(rows, y)


def test_weights_hold_in_chains_and_zero_counts_for_nothing():
    def fitted(method, weights, **options):
        listed = [[0, 3], [1, 4], [2, 5], [0, 1]]
        return (
            method()
            .fit(X, nf.Pairs(listed, [1, 1, 1, 0], n_samples=240, weights=weights, **options))
            .components_
        )

    weights = [100, 1, 1, 0]
    np.testing.assert_allclose(fitted(nf.RCA, weights, transitive=True), fitted(nf.RCA, weights))
    assert fitted(nf.AutoMetric, weights).any()
    chunks = nf.Chunks([[0, 3], [1, 4]], n_samples=9) + nf.Chunks(
        [[0, 1]], n_samples=9, weights=[0]
    )
    assert len(chunks.indices) == 2


def test_two_pairs_give_a_threshold_with_a_warning():
    with pytest.warns(UserWarning, match="too few pairs to hold some out"):
        learner = nf.AutoMetric().fit(X, nf.Pairs([[0, 3], [0, 1]], [1, 0], n_samples=240))
    assert list(learner.predict_pairs(X[[0, 0]], X[[3, 1]])) == [True, False]
