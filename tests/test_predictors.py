"""The predictors: their weights against a plain solve, their promises, and ordinary inputs."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import base_data, embeddings, mixed

import nearfar as nf
from nearfar.neighbors.kriging import Kernel, krige
from nearfar.scoring.calibration import Calibration

(X, y), (FRESH, TRUTH) = base_data(), base_data(300, seed=1)
both = pytest.mark.parametrize("kind", [nf.NeighborClassifier, nf.NeighborRegressor])


def answers(model, rows):
    return getattr(model, "predict_proba", model.predict)(rows)


@pytest.mark.filterwarnings("ignore::nearfar.base.warning.DataWarning")
@parametrize_with_checks([nf.NeighborClassifier(), nf.NeighborRegressor()])
@pytest.mark.usefixtures("hurried")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@given(st.integers(1, 130), st.floats(0, 1), st.sampled_from([1e-3, 0.1, 30]), st.integers(0, 99))
def test_weights_solve_the_kriging_system(k, smoothness, noise, seed):
    rng = np.random.default_rng(seed)
    cases, query, precisions = (
        rng.normal(size=(k, 3)),
        rng.normal(size=(1, 3)),
        rng.uniform(0.5, 3, k),
    )
    cases[-1] = cases[0]
    r = 0.7 * cdist(np.vstack([cases, query]), cases)
    K = np.exp(-r) * (1 + smoothness * r)
    system = np.block([[K[:k] + np.diag(noise / precisions), np.ones((k, 1))], [np.ones(k), 0]])
    expected = np.linalg.solve(system, np.r_[K[k], 1])[:k]
    # Padded with a place that holds no case.
    found = np.r_[:k, 0][None], np.c_[cdist(query, cases), np.inf], np.r_[precisions, 0][None]
    weights = krige(cases, *found, np.zeros((1, k + 1)), [Kernel(0.7, smoothness, noise)])[0]
    np.testing.assert_allclose(weights[0, 0], np.r_[expected, 0], atol=1e-4)


@pytest.mark.parametrize("far", [1e8, 1e12, 1e90])
def test_weights_hold_beside_a_far_cluster(far, rng):
    def weights(shift):
        moved = cases + shift * (np.arange(60) >= 54)[:, None] * np.eye(5)[0]
        found = np.arange(60)[None], cdist(query, moved), np.ones((1, 60)), np.zeros((1, 60))
        return krige(moved, *found, [Kernel(0.5, 0.5, 0.05)])[0]

    cases, query = rng.normal(size=(60, 5)), rng.normal(size=(1, 5))
    cases[54:, 0] = 0
    np.testing.assert_allclose(weights(far), weights(500), atol=1e-8)


def test_a_few_wild_rows_do_not_blur_a_given_metric(rng):
    rows, new = rng.normal(size=(2, 100, 5))
    rows[:10, 0] = 1e6
    model = nf.NeighborRegressor(metric=nf.Metric(np.eye(5))).fit(rows, rows[:, 1])
    assert model.score(new, new[:, 1]) > 0.95


@given(st.floats(0.05, 10), st.floats(1e-3, 1), st.integers(0, 99))
def test_calibration_keeps_the_order(power, softness, seed):
    shares = np.sort(np.random.default_rng(seed).normal(0.2, 0.4, size=(9, 5)))
    shares[shares < 0.1] *= np.arange(45).reshape(9, 5)[shares < 0.1] > 20  # classes without a case
    shares[:, -1] = 1
    shares.sort()
    calibration, classes = Calibration(power, softness), np.arange(9) % 5
    chances = calibration(csr_array(shares))
    brier = np.sum((chances - np.eye(5)[classes]) ** 2, axis=1)
    np.testing.assert_allclose(calibration.errors(csr_array(shares), classes), brier, atol=1e-12)
    assert (np.diff(chances) >= 0).all()
    np.testing.assert_allclose(chances.sum(axis=1), 1)


@pytest.fixture(scope="module")
def priced():
    frame, classes = mixed(2400)
    noise = np.random.default_rng(5).normal(size=2400) * (0.1 + 0.5 * (frame.signal > 3))
    prices = (np.sin(frame.signal) + (frame.colour == "red") + noise).to_numpy()
    return nf.NeighborRegressor().fit(frame[:900], prices[:900]), frame[900:], prices, classes


def test_a_prediction_is_its_explanation(priced):
    model, new, prices, _ = priced
    why = model.explain(new)
    assert why.rows.shape == why.weights.shape == why.distances.shape == (1500, 128)
    from_cases, share = np.sum(why.weights * prices[why.rows], axis=1), why.case_share
    np.testing.assert_allclose(
        share * from_cases + (1 - share) * why.from_trees, model.predict(new), atol=1e-12
    )
    np.testing.assert_allclose(why.weights.sum(axis=1), 1)
    assert (np.diff(why.weights) <= 0).all()
    exact = model.metric_.pairwise(new[:5], mixed(2400)[0][:900])
    np.testing.assert_allclose(np.sort(why.distances[:5]), np.sort(exact)[:, :128])
    assert str(why[3]).startswith(f"Prediction: {model.predict(new[3:4])[0]:.4g}")


def test_intervals_cover_and_widen_with_the_noise(priced):
    model, new, prices, _ = priced
    for coverage in 0.5, 0.9:
        low, high = model.predict_interval(new, coverage).T
        assert np.mean((low <= prices[900:]) & (prices[900:] <= high)) == pytest.approx(
            coverage, abs=0.045
        )
    assert np.mean((high - low)[new.signal > 3]) > 1.5 * np.mean((high - low)[new.signal < 3])
    with pytest.raises(ValueError, match="too few for a coverage"):
        model.predict_interval(new, 0.99999)


def test_typicality_is_even_on_ordinary_rows_and_low_on_strange_ones(priced):
    model, new, *_ = priced
    assert 0.03 < np.mean(model.typicality(new) < 0.05) < 0.07
    assert np.mean(model.typicality(new.assign(signal=25.0)[:9])) < 0.05


@both
@pytest.mark.usefixtures("hurried")
def test_a_saved_predictor_answers_the_same_in_a_new_process(kind, tmp_path):
    (frame, classes), new = mixed(), mixed(20, seed=1)[0]
    model = kind().fit(frame[:100], classes[:100]).add(frame[100:], classes[100:])
    model.save(tmp_path / "model.npz")
    new.to_parquet(tmp_path / "new.parquet")
    code = (
        "import nearfar, pandas; m = nearfar.load('model.npz'); "
        "X = pandas.read_parquet('new.parquet'); print(m.predict(X), m.typicality(X), m.explain(X))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed == f"{model.predict(new)} {model.typicality(new)} {model.explain(new)}\n"
    np.testing.assert_allclose(answers(nf.load(tmp_path / "model.npz"), new), answers(model, new))


def test_added_rows_bring_a_new_class_without_a_refit():
    names = np.array(["owl", "ant", "cat"])
    model = nf.NeighborClassifier().fit(X[y < 2], names[y[y < 2]])
    metric = model.metric_
    model.add(X[y == 0] - [5, 0, 0, 0, 0], ["bee"] * 40)
    assert (list(model.classes_), model.metric_) == (["ant", "bee", "owl"], metric)
    assert list(model.predict([[-5, 0, 0, 0, 0], [0, 0, 0, 0, 0], [3, 0, 0, 0, 0]])) == [
        "bee",
        "owl",
        "ant",
    ]
    assert model.explain([[-5, 0, 0, 0, 0]]).rows[0, 0] >= 80


def test_shuffled_labels_give_the_classes_shares(rng):
    rows, labels = rng.normal(size=(3500, 8)), rng.choice(3, 3500, p=[0.7, 0.2, 0.1])
    chances = nf.NeighborClassifier().fit(rows[:500], labels[:500]).predict_proba(rows[500:])
    truth = np.eye(3)[labels[500:]]
    constant = np.sum((np.bincount(labels[:500]) / 500 - truth) ** 2)
    assert np.sum((chances - truth) ** 2) < 1.02 * constant


def test_groups_keep_probabilities_honest_for_new_groups(rng):
    patients = np.repeat(np.arange(80), 5)
    rows = rng.normal(size=(80, 5))[patients] + 0.05 * rng.normal(size=(400, 5))
    labels, new = rng.integers(2, size=80)[patients], rng.normal(size=(500, 5))
    leaked, honest = (
        nf.NeighborClassifier().fit(rows, labels, groups=groups).predict_proba(new)[:, 0].std()
        for groups in (None, patients)
    )
    assert honest < 0.15 < leaked


def test_a_weight_counts_as_copies_and_zero_as_absence():
    metric, rows = nf.Metric([[1.0]]), [[0], [0], [9]]
    model = nf.NeighborRegressor(metric=metric).fit(rows, [0.0, 4, 99], sample_weight=[3, 1, 0])
    assert model.predict([[0]]) == pytest.approx(1)


def test_tied_rows_all_count_in_any_order(rng):
    rows = rng.integers(2, size=(600, 2))
    labels = rows[:, 0] ^ rows[:, 1] ^ (rng.random(600) < 0.15)
    order, corners = np.argsort(labels), [[0, 0], [0, 1], [1, 0], [1, 1]]
    chances = nf.NeighborClassifier().fit(rows[order], labels[order]).predict_proba(corners)[:, 1]
    expected = [labels[(rows == corner).all(axis=1)].mean() for corner in corners]
    np.testing.assert_allclose(chances, expected, atol=0.04)


@pytest.mark.parametrize(
    "metric", [nf.LLML(), nf.AutoMetric(max_time=0.1), nf.RCA().fit(X, y).metric_], ids=repr
)
def test_any_learner_or_metric_serves(metric):
    model = nf.NeighborClassifier(metric=metric).fit(X, y)
    assert model.score(FRESH, TRUTH) > 0.85
    if isinstance(metric, nf.LLML):
        np.testing.assert_allclose(model.metric_.components, clone(metric).fit(X, y).components_)
        assert clone(model).fit(csr_array(X), y).score(csr_array(FRESH), TRUTH) > 0.85
        with pytest.raises(ValueError, match="LLML cannot learn from a continuous target"):
            nf.NeighborRegressor(metric=metric).fit(X, X[:, 0])


def test_embeddings_get_a_cosine_distance_and_no_curves():
    rows, labels = embeddings(600)
    model = nf.NeighborClassifier().fit(rows[:200], labels[:200])
    assert model.metric_.normalize
    assert model.metric_.encoding is None
    assert model.score(rows[200:], labels[200:]) > 0.9


@both
@pytest.mark.usefixtures("hurried")
def test_units_order_threads_and_array_kinds_change_nothing(kind, rng):
    model, order = kind().fit(X, y), rng.permutation(120)
    expected, usual = answers(model, FRESH), model.answer(FRESH)
    units, offsets = np.array([1e-6, 1e3, 1, 1e8, 1e-2]), np.array([0, 0, 1e9, 0, 0])
    moved = kind().fit(X * units + offsets, y).answer(FRESH * units + offsets)
    # The rows' values order them for sampling, so the trees get other draws.
    np.testing.assert_allclose(moved.from_cases, usual.from_cases, atol=0.05)
    assert np.abs(moved.from_trees - usual.from_trees).mean() < 0.1
    padded = kind().fit(np.c_[X, np.ones(120)], y)
    np.testing.assert_allclose(answers(padded, np.c_[FRESH, TRUTH]), expected, atol=1e-9)
    for model in (
        kind(n_jobs=1).fit(X[order], y[order]),
        kind(n_jobs=3).fit(np.asfortranarray(X), list(y)),
        kind().fit(pl.DataFrame(X), pd.Series(y)),
    ):
        np.testing.assert_allclose(answers(model, FRESH), expected, atol=1e-9)


@both
@pytest.mark.parametrize("case", ["wide", "conflicts", "tiny classes", "gaps", "unlabeled", "wild"])
@pytest.mark.filterwarnings("error")
@pytest.mark.usefixtures("hurried")
def test_awkward_tables_fit(kind, case, rng):
    rows, labels = X.copy(), y.astype(float)
    if case == "wide":
        rows, labels = np.c_[X, rng.normal(size=(120, 80))][:30], labels[:30]
    elif case == "conflicts":
        rows, labels = np.tile(X[:40], (3, 1)), np.r_[y[:40], y[:40], y[:30], y[31:41]]
    elif case == "tiny classes":
        labels[:6] = [3, 4, 4, 5, 5, 5]
    elif case == "gaps":
        rows[::4, 1:] = np.nan
    elif case == "unlabeled":
        labels[::2] = np.nan
    else:
        rows[5, 0] = 9e9
    model, new = kind().fit(rows, labels), np.pad(FRESH, [(0, 0), (0, rows.shape[1] - 5)])
    assert np.corrcoef(model.predict(new), TRUTH)[0, 1] > 0.6


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (0 * y, "one class"),
        (np.arange(120), "own class"),
        (X[:, 0], "NeighborRegressor"),
        (y[:9], "9 entries"),
    ],
)
def test_unusable_labels_are_named_and_leave_the_model_as_it_was(labels, cause):
    model = nf.NeighborClassifier(metric=nf.RCA()).fit(X, y)
    before = model.predict_proba(FRESH)
    with pytest.raises(ValueError, match=cause):
        model.fit(X, labels)
    np.testing.assert_array_equal(model.predict_proba(FRESH), before)


def test_grid_search_over_the_metric():
    model = nf.NeighborClassifier(metric=nf.RCA())
    search = GridSearchCV(model, {"metric__n_components": [1, 3]}, cv=2, error_score="raise")
    assert search.fit(*mixed()).best_score_ > 0.8


@pytest.mark.usefixtures("hurried")
def test_progress_goes_on_through_the_fits_on_other_dates(rng, capsys):
    frame = pd.DataFrame(
        {"day": pd.date_range("2022-01-01", periods=150), "x": rng.normal(size=150)}
    )
    nf.NeighborRegressor(trees=False, verbose=1).fit(frame, frame["x"] + rng.normal(size=150))
    shares = [int(line.split()[-1][:-1]) for line in capsys.readouterr().err.splitlines()]
    assert shares == sorted(shares)
    assert shares[0] < 45
    assert 85 < shares[-1] <= 100
