"""A predictor's assessment and its page."""

import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

import nearfar as nf
from nearfar.encoding.cells import Cells
from nearfar.encoding.table import Table
from nearfar.report import rivals
from nearfar.report.predictor_assessment import assess_predictor, predictor_folds
from nearfar.report.predictor_page import render_predictor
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
    trees = HistGradientBoostingRegressor().fit(X[:100], y[:100])
    assert_allclose(rivals.boosting(table, truth, fold), trees.predict(X[100:]))
    assert_allclose(rivals.constant_guess(truth, fold), y[:100].mean())
    monkeypatch.setattr(rivals, "_KS", (1, 10))  # 1 would win if a row could find itself
    Z = StandardScaler().fit(X[:100]).transform(X)
    expected = KNeighborsRegressor(10).fit(Z[:100], y[:100]).predict(Z[100:])
    assert_allclose(rivals.plain_neighbors(table, truth, None, fold), expected)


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
    found = assess_predictor(
        file, nf.NeighborRegressor(metric=nf.Covariance()), predictor_folds(file)
    )
    assert not any(set(groups[old]) & set(groups[new]) for old, new in found.folds)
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
    found = assess_predictor(file, model, predictor_folds(file)[:2])
    assert_allclose(found.predicted.sum(axis=1), 1)
    assert found.accuracy > 0.9
    about = {"source": MARKUP, "method": "m", "notes": [MARKUP]}
    page = render_predictor(found, file.table, model.fit(file.table, labels).metric_, **about)
    assert "<script" not in page
    assert "&lt;/script&gt;rare" in page
    sections = re.findall(r'<section id="(\w+)"', page)
    assert sections == ["verdict", "stretches", "calibration", "cases", "notes"]

    ends = {"guess": (-2, -1), "knn": (-2, -1), "boosting": (1, 2)}
    moved = {key: found.rivals[key]._replace(low=a, high=b) for key, (a, b) in ends.items()}
    headline = replace(found, rivals=moved).headline
    assert headline == "The predictor beats plain k-NN, and trails histogram boosting"
