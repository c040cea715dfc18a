"""A predictor's assessment and its page."""

import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

import nearfar as nf
from nearfar.encoding.cells import Cells
from nearfar.encoding.table import Table
from nearfar.report import rivals
from nearfar.report.hold_out import hold_out
from nearfar.report.prediction_scores import row_results, scores_of
from nearfar.report.predictor_assessment import PredictorAssessment, Rival, assess_predictor
from nearfar.report.predictor_page import render_predictor
from nearfar.report.search_assessment import interval
from nearfar.scoring.margins import paired_margin
from nearfar.supervision import Targets
from nearfar.tables.options import FileOptions
from nearfar.tables.training_file import TrainingFile

MARKUP = '"><script>alert_(1)</script>'


def table_of(columns, label="y"):
    return Table.read(map(Cells, columns, columns.values()), ".", FileOptions(), {}, label=label)


@pytest.mark.usefixtures("hurried")
def test_the_rivals_are_scikit_learns(rng, monkeypatch):
    X = rng.normal(size=(150, 2)) * [1, 1000]
    y, fold = X[:, 0] + rng.normal(size=150), (np.arange(100), np.arange(100, 150))
    table, truth = table_of({"a": X[:, 0], "b": X[:, 1]}), Targets(y)
    ones = np.ones(150)
    trees = HistGradientBoostingRegressor().fit(X[:100], y[:100])
    assert_allclose(rivals.boosting(table, truth, ones, fold), trees.predict(X[100:]))
    assert_allclose(rivals.constant_guess(truth, ones, fold), y[:100].mean())
    monkeypatch.setattr(rivals, "_KS", (1, 10))  # 1 would win if a row could find itself
    Z = StandardScaler().fit(X[:100]).transform(X)
    expected = KNeighborsRegressor(10).fit(Z[:100], y[:100]).predict(Z[100:])
    assert_allclose(rivals.plain_neighbors(table, truth, ones, None, fold), expected)

    weights = np.where(y > 0, 9.0, 1.0)
    assert_allclose(
        rivals.constant_guess(truth, weights, fold), np.average(y[:100], 0, weights[:100])
    )
    assert rivals.plain_neighbors(table, truth, weights, None, fold).mean() > expected.mean() + 0.3
    assert rivals.boosting(table, truth, weights, fold).mean() > trees.predict(X[100:]).mean() + 0.2


def test_boosting_gets_a_texts_words_and_not_its_place_in_the_alphabet(rng):
    y, words = rng.integers(2, size=120), ["red", "old", "big", "wet", "new", "shy"]
    texts = [f"{' '.join(rng.choice(words, 6))} it was {('bad', 'good')[n]}" for n in y]
    table, fold = table_of({"note": np.array(texts, object)}), (np.arange(90), np.arange(90, 120))
    said = rivals.boosting(table, Targets(1.0 * y), np.ones(120), fold)
    assert np.mean((said > 0.5) == y[90:]) > 0.9


def test_the_scores_are_scikit_learns_and_a_weight_is_so_many_rows(rng):
    chances, weights = rng.uniform(size=200).round(1), rng.integers(1, 4, 200)
    hits, both = rng.uniform(size=200) < chances / 2, np.column_stack([chances, 1 - chances])
    found = scores_of(row_results(both, 1 - hits), ["rare", "usual"], weights)
    assert found["positive"] == "rare"
    assert_allclose(found["auc"], metrics.roc_auc_score(hits, chances, sample_weight=weights))
    for threshold, *pair in map(dict.values, found["thresholds"]):
        expected = metrics.precision_recall_fscore_support(
            hits, chances >= threshold, average="binary", sample_weight=weights
        )
        assert_allclose(pair, expected[:2])
    perfect = np.arange(100) < 10
    found = scores_of(row_results(np.column_stack([1.0 - perfect, perfect]), perfect), ["a", "b"])
    assert_allclose([each["lift"] for each in found["lift"]], [10, 10, 4])

    actual = rng.integers(0, 9, 200)
    found = scores_of(row_results(9 * chances, actual), None, weights)
    misses, actual = np.repeat([abs(9 * chances - actual), actual], weights, axis=1)
    assert_allclose(found["mae"], misses.mean())
    relative = misses[actual > 0] / actual[actual > 0]
    assert_allclose(found["median_percentage_error"], 100 * np.median(relative))


def test_the_latest_rows_are_held_out_if_time_orders_them(rng):
    days, (x, y) = np.datetime64("2020-01-01") + np.arange(120) // 2, rng.normal(size=(2, 120))
    file = TrainingFile(table_of({"day": days[::-1], "x": x}), y)
    found = hold_out(file)
    assert sorted(found.rows) == list(range(30))
    assert found.latest == {"column": "day", "first": "2020-02-15", "last": "2020-02-29"}
    assert 0 not in hold_out(replace(file, weights=np.arange(120.0))).rows
    [(old, new)] = hold_out(replace(file, groups=np.arange(120) % 10)).folds
    assert new.max() < old.min()
    assert not set(old % 10) & set(new % 10)
    assert len(hold_out(replace(file, time=None)).folds) == 5
    shuffled = TrainingFile(table_of({"day": rng.permutation(days), "x": x}), y)
    assert "within the same dates; --time day" in hold_out(shuffled).meaning
    assert hold_out(replace(shuffled, time="day")).latest == found.latest


def test_an_oversampled_class_is_held_out_with_its_copies(rng):
    rows = np.append(np.arange(50), np.arange(45) % 5)
    table = table_of(dict(zip("abc", rng.normal(size=(3, 50))[:, rows], strict=True)))
    found = hold_out(TrainingFile(table, np.where(rows < 5, "rare", "usual").astype(object)))
    assert not any(set(rows[old]) & set(rows[new]) for old, new in found.folds)
    assert "Copies" in found.method


@pytest.mark.parametrize("group_size", [1, 10])
def test_the_interval_holds_the_true_difference(rng, group_size):
    folds, groups = [(np.arange(0), np.arange(400))], np.arange(400) // group_size
    held = []
    for _ in range(400):
        shared, one, other = rng.normal(size=(3, 400))[:, groups]
        ours, theirs = (shared + one) ** 2, (shared + 2 * other) ** 2
        gap = np.sqrt(ours.mean()) - np.sqrt(theirs.mean())
        margin = paired_margin(ours, theirs, spread=5, folds=folds, groups=groups)
        held.append(abs(gap - (np.sqrt(2) - np.sqrt(5))) < margin)
    assert 0.91 < np.mean(held) < 0.98


@pytest.mark.usefixtures("hurried")
def test_noise_is_not_called_a_gain_and_groups_stay_whole(rng):
    groups = np.arange(120) // 4
    x, y = rng.normal(size=(2, 30))[:, groups] + 1e-3 * rng.normal(size=(2, 120))
    file = TrainingFile(table_of({"x": x}), y, groups=groups)
    model = nf.NeighborRegressor(metric=nf.Covariance(), trees=False)
    found = assess_predictor(file, model, hold_out(file))
    assert not any(set(groups[old]) & set(groups[new]) for old, new in found.held_out.folds)
    assert found.error == pytest.approx(np.sqrt(np.mean((found.predicted - found.actual) ** 2)))
    assert "beats" not in found.headline
    assert found.headline.endswith("a constant guess")


@pytest.mark.usefixtures("hurried")
def test_users_cells_stay_text_and_a_lone_class_does_no_harm(rng):
    classes = (np.arange(90) % 9 == 0).astype(int)
    labels = np.array(["common", MARKUP + "rare"], dtype=object)[classes]
    labels[1], labels[2] = "alone", None
    words = np.array([MARKUP + "a", MARKUP + "b"], dtype=object)[rng.integers(2, size=90)]
    columns = {MARKUP + "x": 6 * classes + rng.normal(size=90), MARKUP + "word": words}
    file = TrainingFile(table_of(columns, MARKUP), labels)
    model = nf.NeighborClassifier(metric=nf.RCA())
    held_out = hold_out(file)
    found = assess_predictor(file, model, held_out._replace(folds=held_out.folds[:2]))
    assert_allclose(found.predicted.sum(axis=1), 1)
    assert found.scores["accuracy"] > 0.9
    about = {"source": MARKUP, "method": "m", "notes": [MARKUP]}
    page = render_predictor(found, file.table, model.fit(file.table, labels), **about)
    assert "<script" not in page
    assert "&lt;/script&gt;rare" in page
    sections = re.findall(r'<section id="(\w+)"', page)
    assert sections == ["verdict", "stretches", "calibration", "cases", "audit", "notes"]
    assert 'class="name whole" title="common"' in page  # a narrow screen must not break it
    assert 'whole" title="&#34;' not in page

    ends = {"guess": (-2, -1), "knn": (-2, -1), "boosting": (1, 2)}
    moved = {key: found.rivals[key]._replace(low=a, high=b) for key, (a, b) in ends.items()}
    headline = replace(found, rivals=moved).headline
    assert headline == "The predictor beats plain k-NN, and trails histogram boosting"


@pytest.mark.parametrize(
    ("low", "high", "outcome", "shown"),
    [
        (-0.072, -0.0003, "better", "-0.072 to -0.0003"),
        (-0.072, -2e-9, "better", "-0.072 to -2e-09"),
        (-0.072, 0.0003, "unclear", "-0.072 to +0.0003"),
        (-0.00004, 0.072, "unclear", "-0.00004 to +0.072"),
        (0.0004, 0.072, "worse", "+0.0004 to +0.072"),
        (-0.0, 0.0, "unclear", "+0.000 to +0.000"),
    ],
)
def test_a_printed_interval_agrees_with_its_verdict(low, high, outcome, shown):
    rival = Rival("plain k-NN", {"error": 0.25}, (low + high) / 2, low, high)
    found = PredictorAssessment({"error": 0.2}, {}, ["a", "b"], None, None, {}, None, [], None)
    assert (rival.outcome, found.as_interval(rival)) == (outcome, shown)
    assert interval({"low": low, "high": high}) == shown


@pytest.mark.usefixtures("hurried")
def test_the_constant_guess_ranks_no_row_above_another(rng):
    classes = np.arange(83) < 31  # the folds cannot have equal shares of these
    labels = np.where(classes, "yes", "no").astype(object)
    file = TrainingFile(table_of({"x": 3 * classes + rng.normal(size=83)}), labels)
    model = nf.NeighborClassifier(metric=nf.Covariance(), trees=False)
    found = assess_predictor(file, model, hold_out(file))
    guess = found.rivals["guess"].scores
    assert guess["auc"] == 0.5
    assert_allclose([each["lift"] for each in guess["lift"]], 1)
    assert found.scores["auc"] > 0.9
