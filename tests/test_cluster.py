import os
from unittest import mock

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from naive import pair_risk
from support import base_data, embeddings

import nearfar as nf
from nearfar.base.resources import SERIAL
from nearfar.fitting.cluster import cluster_task
from nearfar.solvers.monitor import Monitor

X, y = base_data(1500)
X, y = X[np.argsort(y)] * [1, 10, 100, 1, 1] + 1000, np.sort(y)
LAZY = da.from_array(X, chunks=(250, 3)), da.from_array(y, chunks=400)


def risk(learner):
    return pair_risk(X, y, 0 * y, learner._loss(), learner.squared_threshold_, learner.components_)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as started:
        yield started


@pytest.mark.parametrize("sampling", ["auto", "never"])
def test_two_workers_match_the_local_fit_even_if_one_is_killed(cluster, sampling):
    best, record, killed = nf.LLML(tol=1e-5).fit(X, y).objective_, Monitor.record, []
    with Client(cluster) as client, mock.patch("nearfar.pairwise.risk._WORTH_SPREADING", 0):
        client.wait_for_workers(2)
        whole = nf.LLML(tol=1e-5, sampling=sampling).fit(*LAZY)

        def kill_a_worker_once(monitor, *arguments):
            if not killed:
                held = client.has_what()
                killed.append(max(held, key=lambda worker: len(held[worker])))
                assert held[killed[0]]
                os.kill(client.run(os.getpid)[killed[0]], 9)
            return record(monitor, *arguments)

        with mock.patch.object(Monitor, "record", kill_a_worker_once):
            survivor = nf.LLML(tol=1e-5, sampling=sampling).fit(*LAZY)
        assert killed[0] not in client.nthreads()
    exact = sampling == "never"
    assert whole.problem_ == "all 1,500 rows" + ", compared within 2 blocks" * (not exact)
    assert survivor.n_iter_ > 1
    np.testing.assert_array_equal(survivor.components_, whole.components_)
    assert risk(whole) == pytest.approx(best, rel=2e-5 if exact else 0.01)


def test_an_exact_fit_needs_no_cluster():
    learner = nf.SHLML(sampling="never")
    np.testing.assert_array_equal(learner.fit(*LAZY).components_, learner.fit(X, y).components_)


def test_a_frame_with_text_and_missing_labels_and_a_redundant_column():
    table = pd.DataFrame(X, columns=list("abcde")).assign(f=X[:, 0] + X[:, 1], g=7.0)
    labels = pd.Series(np.array(["x", "y", "z"])[y]).where(np.arange(1500) % 10 > 0)
    lazy = dd.from_pandas(table.assign(label=labels), npartitions=5)
    learner = nf.SHLML(n_components=1).fit(lazy[list(table)], lazy["label"])
    local = nf.SHLML(n_components=1).fit(table, labels)
    assert list(learner.feature_names_in_) == list(table)
    assert learner.squared_threshold_ == pytest.approx(local.squared_threshold_, rel=0.05)
    mapped = learner.transform(lazy[list(table)])
    assert isinstance(mapped, dd.DataFrame)
    np.testing.assert_allclose(mapped.compute(), local.transform(table), atol=0.15)
    with pytest.raises(ValueError, match="feature names"):
        learner.transform(lazy[list(table)[::-1]])


def test_contrastive_on_class_sorted_rows():
    rows, labels = embeddings(1300)
    order = np.argsort(labels[:1000])
    scores = [
        nf.evaluation.map_at_r(
            nf.Contrastive(n_components=9, batch_size=250, tol=0.03)
            .fit(given, labels[order])
            .transform(rows[1000:]),
            labels[1000:],
        )
        for given in (rows[order], da.from_array(rows[order], chunks=(100, -1)))
    ]
    assert scores[1] > scores[0] - 0.03


def test_transform_stays_lazy():
    learner, seen = nf.RCA(n_components=2).fit(X, y), []
    watched = LAZY[0].map_blocks(lambda block: seen.append(1) or block, meta=X[:0])
    mapped = learner.transform(watched)
    assert mapped.shape == (1500, 2)
    assert not seen
    np.testing.assert_allclose(mapped.compute(), learner.transform(X))


@pytest.mark.parametrize(
    ("learner", "given", "message"),
    [
        (nf.NCA(), LAZY, "LLML, SHLML and Contrastive can"),
        (nf.LLML(), (LAZY[0], y[1:]), "y has 1499 entries"),
        (nf.LLML(), (LAZY[0], 0 * y), "only one class"),
        (nf.LLML(), (da.where(LAZY[0] > 1200, np.nan, LAZY[0]), y), "NaN in column 2"),
        (nf.LLML(), (LAZY[0], nf.Pairs([[0, 1]], [1], n_samples=1500)), "needs labels"),
        (nf.LLML(), (LAZY[0], np.round(100 * X[:, 0])), "MLKR"),
        (nf.Contrastive(sampling="never"), LAZY, "only within shards"),
    ],
)
def test_what_a_cluster_cannot_do_is_named(learner, given, message):
    with pytest.raises((ValueError, TypeError), match=message):
        learner.fit(*given)


@pytest.mark.parametrize(
    "labels",
    [np.arange(1500) >= 1490, np.arange(1500) % 750, np.r_[0, 0, 1:1499]],
    ids=["a rare class", "pairs across partitions", "one similar pair"],
)
def test_every_shard_gets_both_kinds_of_pair_and_small_classes_stay_together(labels):
    task = cluster_task(LAZY[0], labels, nf.LLML()._plan(), SERIAL)
    sizes = [shard.compute().supervision.class_sizes for shard in task.shards]
    assert all(len(each) > 1 and each.max() > 1 for each in sizes)
    assert min(each.min() for each in sizes) == np.bincount(labels).min()


@pytest.mark.usefixtures("hurried")
@pytest.mark.parametrize("as_frame", [False, True])
def test_predictions_and_searches_run_by_partition(as_frame):
    rows, labels = base_data(60)
    if as_frame:
        rows = pd.DataFrame(rows, columns=list("abcde")).assign(kind=["x", "y"] * 30)
        lazy = dd.from_pandas(rows, npartitions=3)
    else:
        lazy = da.from_array(rows, chunks=((25, 0, 35), (2, 3)))
    classifier = nf.NeighborClassifier().fit(rows, np.array(["lo", "mid", "high"])[labels])
    regressor = nf.NeighborRegressor(metric=classifier.metric_).fit(rows, labels + 0.5)
    assert list(classifier.predict(lazy).compute()) == list(classifier.predict(rows))
    index = nf.Index(classifier, rows)
    for method in classifier.predict_proba, regressor.predict:
        np.testing.assert_allclose(method(lazy).compute(), method(rows), atol=1e-6)
    for found, expected in zip(index.search(lazy, 4), index.search(rows, 4), strict=True):
        np.testing.assert_allclose(found.compute(), expected, atol=1e-9)


@pytest.mark.parametrize("learner", [nf.LLML(), nf.Contrastive(batch_size=500, max_iter=3)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_shards_that_are_rebuilt_at_every_call_give_the_same_fit(learner):
    """Rows enough for a shard to sample from, which uses up its random numbers."""
    rows, labels = base_data(4000)
    lazy = da.from_array(rows, chunks=(2000, -1)), labels
    whole = learner.fit(*lazy).components_
    with mock.patch("dask.persist", lambda *recipes: recipes):
        np.testing.assert_array_equal(learner.fit(*lazy).components_, whole)
