"""QueryAdapter, the measures of a search, and AutoMetric for new classes or without labels."""

import numpy as np
import onnxruntime
import pytest
from scipy.sparse import csr_array
from sklearn.decomposition import PCA
from sklearn.metrics import ndcg_score
from support import embeddings, numeric_gradient

import nearfar as nf
from nearfar.adapter.linear import PickingLoss
from nearfar.base.linalg import unit_rows
from nearfar.base.resources import SERIAL
from nearfar.evaluation import QueryKFold, compare_search, search_scores
from nearfar.export.adapter_graph import adapter_model
from nearfar.neighbors.products import largest_products
from nearfar.scoring.retrieval import unseen_ndcg


def distorted(n=200, width=12):
    rng = np.random.default_rng(0)
    documents, meant = unit_rows(rng.normal(size=(600, width))), rng.normal(size=(n, width))
    best = np.argsort(-meant @ documents.T, axis=1)[:, :5]
    queries = meant + 0.7 * np.roll(meant, 1, axis=1) + 0.1 * rng.normal(size=meant.shape)
    return queries, documents, np.c_[np.arange(n).repeat(5), best.ravel()]


def remembered():
    """Sixty questions in four wordings, whose documents only memory finds; and 120 plain ones."""
    rng = np.random.default_rng(0)
    documents = unit_rows(rng.normal(size=(400, 40)))
    wanted = np.r_[np.arange(60).repeat(4), 60:180]
    meant = np.r_[unit_rows(rng.normal(size=(60, 40))).repeat(4, axis=0), documents[60:180]]
    noise = np.r_[np.full(240, 0.05), np.full(120, 0.25)][:, None] * rng.normal(size=meant.shape)
    return meant + noise, documents, np.c_[np.arange(360), wanted]


QUERIES, DOCUMENTS, JUDGEMENTS = distorted()


@pytest.fixture(scope="module", params=[distorted, remembered])
def fitted(request):
    given = request.param()
    return nf.QueryAdapter().fit(*given), given[0]


def test_the_measures_match_scikit_learn_and_a_loop(rng):
    grades = rng.integers(4, size=(200, 600)) * (rng.random((200, 600)) < 0.03)
    listed = np.c_[np.argwhere(grades >= 0), grades.ravel()]
    documents = DOCUMENTS * rng.uniform(0.5, 2, (600, 1))
    products, found = QUERIES @ documents.T, search_scores(QUERIES, documents, listed, k=7)
    hits = np.take_along_axis(grades, np.argsort(-products)[:, :7], axis=1) > 0
    assert found["ndcg"] == pytest.approx(ndcg_score(grades, products, k=7))
    assert found["recall"] == pytest.approx(np.mean(hits.sum(axis=1) / (grades > 0).sum(axis=1)))
    ranks = [1 / (list(row).index(True) + 1) if row.any() else 0 for row in hits]
    assert found["mrr"] == pytest.approx(np.mean(ranks))


def test_seen_documents_leave_the_ranking():
    grades, seen = csr_array([[1.0, 0, 1, 0], [1, 0, 0, 0]]), np.array([True, True, False, False])
    found = unseen_ndcg(np.array([[0, 1, 2], [0, 1, 2]]), grades, seen, 10)
    np.testing.assert_allclose(found, [1 / np.log2(3), np.nan])


def test_documents_are_searched_in_parts(monkeypatch, rng):
    monkeypatch.setattr("nearfar.neighbors.products._CELLS_AT_ONCE", 12 * 70)
    documents = DOCUMENTS * rng.uniform(0.1, 3, (600, 1))
    expected = np.argsort(-QUERIES @ documents.T)[:, :10]
    np.testing.assert_array_equal(largest_products(QUERIES, documents, 10, SERIAL), expected)


def test_the_linear_loss_has_the_right_value_and_gradient(rng):
    queries, documents, wanted = (
        QUERIES[:9, :4],
        DOCUMENTS[:7, :4].copy(),
        rng.dirichlet([1] * 7, 9),
    )

    def naive(weights):
        odds = np.exp((queries + queries @ weights) @ documents.T / 0.5)
        return 3 * np.sum(weights**2) - np.sum(wanted * np.log(odds / odds.sum(axis=1)[:, None]))

    weights = rng.normal(size=(4, 4))
    found = PickingLoss(queries, documents, csr_array(wanted), 0.5, 3, SERIAL)(weights)
    assert found.value == pytest.approx(naive(weights))
    np.testing.assert_allclose(found.gradient, numeric_gradient(naive, weights), atol=1e-6)


def test_a_distortion_is_undone():
    row = compare_search(nf.QueryAdapter(), QUERIES, DOCUMENTS, JUDGEMENTS, cv=2).results
    assert row["all queries"]["ndcg"]["raw"] < 0.6 < 0.85 < row["all queries"]["ndcg"]["adapted"]


def test_memory_is_gained_without_harm_to_unseen_documents():
    found = compare_search(nf.QueryAdapter(), *remembered(), cv=3)
    assert found.results["all queries"]["ndcg"]["gain"] > 0.3
    assert found.results["unseen documents"]["ndcg"]["gain"] > -0.01
    assert 120 <= found.counts["unseen documents"] < 160
    assert "unseen documents (" in repr(found)


def test_unseen_documents_are_safe_where_every_answer_has_many_questions(rng):
    documents, answers = unit_rows(rng.normal(size=(400, 16))), np.arange(20).repeat(6)
    meant = documents + 0.4 * rng.normal(size=documents.shape)
    queries = meant[answers] + 0.08 * rng.normal(size=(120, 16))
    adapter = nf.QueryAdapter().fit(queries, documents, list(enumerate(answers)))
    for rows, least in (range(20), 0.3), (range(20, 400), -0.01):
        raw, adapted = (
            search_scores(each, documents, [(i, i) for i in rows])["ndcg"]
            for each in (meant, adapter.transform(meant))
        )
        assert adapted - raw > least


@pytest.mark.parametrize("seed", [4, 7])
def test_unseen_documents_are_safe_where_few_queries_are_about_them(seed):
    """Thirty answers have five questions each. Twenty have one, too few to show a loss alone."""
    rng = np.random.default_rng(seed)
    documents, answers = (
        unit_rows(rng.normal(size=(600, 48))),
        np.r_[np.arange(30).repeat(5), 30:50],
    )
    meant = documents + 0.35 * rng.normal(size=documents.shape)
    queries, new = (each + 0.14 * rng.normal(size=each.shape) for each in (meant[answers], meant))
    adapter = nf.QueryAdapter().fit(queries, documents, list(enumerate(answers)))
    for rows, least in (range(30), 0.3), (range(50, 600), -0.01):
        raw, adapted = (
            search_scores(each, documents, [(i, i) for i in rows])["ndcg"]
            for each in (new, adapter.transform(new))
        )
        assert adapted - raw > least


def test_unseen_documents_are_measured_where_shared_ones_chain_all_queries():
    chained = [(query, query // 8 + step) for query in range(200) for step in (0, 1)]
    tried = nf.QueryAdapter().fit(QUERIES, DOCUMENTS, chained).results_
    assert min(each["n_unseen"] for each in tried) >= 8


@pytest.mark.parametrize("popular", [600, 15])
def test_random_judgements_change_nothing(popular, rng):
    listed = np.c_[JUDGEMENTS[:, 0], rng.integers(popular, size=1000)]
    adapter = nf.QueryAdapter().fit(QUERIES, DOCUMENTS, listed)
    assert adapter.choice_ == "unchanged"
    np.testing.assert_array_equal(adapter.transform(QUERIES), QUERIES)


def test_many_documents_are_mined(monkeypatch):
    monkeypatch.setattr("nearfar.adapter.corpus.MOST_DOCUMENTS", 300)
    adapter = nf.QueryAdapter().fit(QUERIES, DOCUMENTS, JUDGEMENTS[:750])
    assert search_scores(adapter.transform(QUERIES), DOCUMENTS, JUDGEMENTS[750:])["ndcg"] > 0.8


def test_a_saved_or_exported_adapter_gives_the_same_queries(fitted, tmp_path):
    adapter, queries = fitted
    expected = adapter.transform(queries)
    np.testing.assert_allclose(*(np.linalg.norm(each, axis=1) for each in (expected, queries)))
    np.testing.assert_allclose(adapter.transform(list(queries[3])), expected[3])
    adapter.save(tmp_path / "adapter.npz")
    np.testing.assert_array_equal(nf.load(tmp_path / "adapter.npz").transform(queries), expected)
    session = onnxruntime.InferenceSession(adapter_model(adapter))
    found = session.run(None, {"X": queries.astype(np.float32)})[0]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_folds_by_document_share_none():
    queries, _, judgements = remembered()
    for training, test in QueryKFold(3, by="document").split(queries, judgements):
        assert not set(judgements[training, 1]) & set(judgements[test, 1])
        assert len(test) == pytest.approx(120, abs=4)


@pytest.mark.parametrize(
    ("queries", "judgements", "message"),
    [
        (QUERIES[:, :5], JUDGEMENTS, "5 columns and the documents 12"),
        (QUERIES * np.nan, JUDGEMENTS, "In the queries: X has NaN"),
        (QUERIES, [[0, 600]], "document of judgement 0 has row number 600"),
        (QUERIES, [[0, 1, 0]], "No judgement has a grade above 0"),
        (QUERIES, [0, 1], "must be rows of"),
        (QUERIES, JUDGEMENTS[:20], "Only 4 different queries"),
    ],
)
def test_bad_input_is_named(queries, judgements, message):
    with pytest.raises(ValueError, match=message):
        nf.QueryAdapter().fit(queries, DOCUMENTS, judgements)


@pytest.mark.usefixtures("hurried")
def test_new_classes_get_only_what_carries_over(rng):
    """Each class has a column of its own, which a metric for the other classes would drop."""
    y = np.arange(384) % 24
    X = 3 * np.eye(24)[y] + rng.normal(size=(384, 24))
    learner = nf.AutoMetric(new_classes=True).fit(X[y < 16], y[y < 16])
    assert learner.choice_.startswith("plain")
    with pytest.raises(ValueError, match="needs 8 classes"):
        learner.fit(X, y % 3)


def test_without_labels_the_raw_neighbours_are_kept_at_least_as_well_as_by_pca():
    X, X_new = np.split(embeddings(500)[0], [300])
    learner, principal = nf.AutoMetric(n_components=10).fit(X), PCA(10, svd_solver="full").fit(X)
    metrics = nf.Metric(np.eye(120)), nf.Metric(principal.components_), learner.metric_
    raw, *found = (nf.Index(metric, X).search(X_new, k=10)[1] for metric in metrics)
    by_pca, ours = ((raw[:, :, None] == each[:, None]).any(axis=2).mean() for each in found)
    assert ours >= by_pca > 0.3
