"""The audit of a predictor's training rows, in Python and by the command."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from released import pin_fitted

import nearfar as nf
from nearfar.cli import main
from nearfar.predictors import audit

pytestmark = pytest.mark.usefixtures("hurried")
PLAIN = nf.Metric(np.eye(2))


def by_row(doubts, name):
    return getattr(doubts, name)[np.argsort(doubts.rows)]


def test_wrong_classes_come_first_under_their_ids(rng, tmp_path, monkeypatch):
    X = pd.DataFrame({"size": rng.normal(size=200), "noise": rng.normal(size=200)})
    y = np.where(X["size"] > 0, "<b>ig", "small").astype(object)
    X["size"] += np.sign(X["size"])
    X.index = [f"r{n}" for n in range(200)]
    y[:4], y[4], weights = (
        np.where(y[:4] == "small", "<b>ig", "small"),
        None,
        rng.uniform(1, 2, 200),
    )
    weights[5] = 0
    model = nf.NeighborClassifier().fit(X, y, weights)
    doubts = model.audit()
    assert sorted(doubts.rows[:4]) == [0, 1, 2, 3]
    assert sorted(doubts.rows) == [0, 1, 2, 3, *range(6, 200)]
    assert_array_equal(doubts.ids, X.index[doubts.rows])
    assert_array_equal(doubts.given, y[doubts.rows])
    assert_array_equal(doubts.expected != doubts.given, np.arange(198) < 4)
    assert (np.diff(doubts.scores) <= 0).all()
    assert (doubts.explanation.rows != doubts.rows[:, None]).all()
    assert repr(doubts).splitlines()[2].split()[:2] == [doubts.ids[0], doubts.given[0]]
    assert "<b>ig" not in doubts._repr_html_()

    model.save(tmp_path / "m.npz")
    monkeypatch.setattr(audit, "_MOST_QUERIES", 70)
    for again in nf.load(tmp_path / "m.npz").audit(), pickle.loads(pickle.dumps(doubts)):
        assert_allclose(again.scores, doubts.scores)
        assert repr(again) == repr(doubts)


def test_a_row_is_expected_as_a_model_without_it_would_predict(rng):
    X = rng.normal(size=(60, 2))
    y, weights = X[:, 0] + 0.1 * rng.normal(size=60), rng.uniform(1, 2, 60)
    model = nf.NeighborRegressor(metric=PLAIN).fit(X, y, weights)
    expected = by_row(model.audit(), "expected")
    for row in 0, 30, 59:
        without = pickle.loads(pickle.dumps(model)).remove([row])
        assert_allclose(expected[row], without.predict(X[[row]])[0])


@pytest.mark.parametrize("kin", ["copies", "group"])
def test_neither_copies_nor_a_group_vouch_for_a_row(kin, rng):
    X = rng.normal(size=(150, 2))
    y = 3.0 * (X[:, 0] > 0) + X[:, 1] + 0.1 * rng.normal(size=150)
    y[0] += 20
    groups = np.append(np.arange(150), [0] * 9)
    X, y = X[groups] + (kin == "group") * 1e-3 * rng.normal(size=(159, 2)), y[groups]
    model = nf.NeighborRegressor(metric=PLAIN).fit(X, y, groups=groups if kin == "group" else None)
    doubts = pickle.loads(pickle.dumps(model)).audit()
    assert not groups[doubts.rows[:10]].any()
    assert_allclose(doubts.expected[:10], y[0] - 20, atol=2.5)


def test_a_rows_own_target_reaches_neither_its_trees_nor_its_features(rng):
    words = [a + b + c for a in "bdfgklmn" for b in "aeiou" for c in "prstvz"]
    X = pd.DataFrame(
        {
            "step": rng.normal(size=400),
            "shop": rng.choice(words[:100], 400),
            "note": [" ".join(rng.choice(words, 8)) for _ in range(400)],
        }
    )
    noise = rng.normal(size=400)
    model = nf.NeighborRegressor().fit(X, (signal := 6.0 * (X.step.abs() > 0.7)) + noise)
    assert model.answer(X[:1].assign(step=0.1)).case_share < 1
    assert np.corrcoef(by_row(model.audit(), "expected") - signal, noise)[0, 1] < 0.12


def test_wild_targets_and_wild_cells_are_found(rng):
    X = rng.normal(size=(300, 3))
    y = 100 + 10 * (X[:, 0] > 0) + rng.normal(size=300)
    y[7], X[9, 2] = 1e200, 15
    doubts = nf.NeighborRegressor().fit(X, y).audit()
    assert doubts.rows[0] == 7
    assert 95 < doubts.expected[0] < 115
    assert doubts.unusual.tolist() == [9]


def test_added_rows_are_judged_and_removed_ones_are_not(rng):
    X = rng.normal(size=(160, 2))
    y = np.where(X[:, 0] > 0, "a", "b")
    y = np.array(["gone", *y[1:155], "new", *y[156:]])
    model = nf.NeighborClassifier().fit(X[:150], y[:150], groups=np.arange(150) // 2)
    doubts = model.add(X[150:], y[150:]).remove([0, 3]).audit()
    assert (doubts.rows[0], doubts.given[0]) == (155, "new")
    assert sorted(doubts.rows) == [1, 2, *range(4, 160)]


def test_rows_that_are_equal_by_chance_judge_one_another(rng):
    X = rng.integers(2, size=(120, 2))
    y = X[:, 0] ^ (np.arange(120) == 4)
    doubts = nf.NeighborClassifier(metric=PLAIN).fit(X, y).audit()
    assert doubts.rows[doubts.scores > 0.5].tolist() == [4]
    assert (doubts.explanation.rows != doubts.rows[:, None]).all()
    assert not len(doubts.unusual)


def test_embeddings(rng):
    y = np.arange(90) % 6
    X = rng.normal(size=(6, 128))[y] + 0.25 * rng.normal(size=(90, 128))
    y[3], X[8] = 0, rng.normal(size=128)
    doubts = nf.NeighborClassifier().fit(X, y).audit()
    assert 3 in doubts.rows[:2]
    assert doubts.unusual.tolist() == [8]


@pytest.mark.parametrize("X", [[[0, 0], [1, 1]], [[0, 0], [0, 0]], [[0, 0], [0, 0], [1, 1]]])
def test_tiny_tables(X):
    doubts = nf.NeighborRegressor(metric=PLAIN).fit(X, np.arange(len(X), dtype=float)).audit()
    assert np.isfinite([doubts.scores, doubts.isolations]).all()
    assert len(repr(doubts).splitlines()) == len(X) + 3


def test_released_predictors():
    archive = zipfile.ZipFile(Path(pin_fitted.__file__).with_name("0.2.0") / "fitted.zip")
    entries = [name.split(".") for name in archive.namelist() if not name.endswith(".answers")]
    models = [pin_fitted.stored(archive, *entry)[0] for entry in entries]
    models += map(nf.load, Path(__file__).with_name("data").glob("[cr]*r.npz"))
    audits = [model.audit() for model in models if hasattr(model, "audit")]
    assert len(audits) > 5
    for doubts in audits:
        assert len(set(doubts.rows)) == len(doubts)
        assert np.isfinite([doubts.scores, doubts.isolations]).all()
        assert (doubts.explanation.rows != doubts.rows[:, None]).all()


def test_the_command_and_the_report(rng, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    kinds = np.arange(60) % 2
    frame = pd.DataFrame(
        {"key": [f"{n:04}" for n in range(60)], "size": rng.random(60) + 3 * kinds}
    )
    frame["kind"] = np.where(kinds ^ (np.arange(60) == 7), "=1+1", "007")
    frame.to_csv("data.csv", index=False)
    fit = ["fit", "data.csv", "--label", "kind", "--id", "key", "--method", "covariance"]
    assert main([*fit, "--predictor", "-o", "m.npz", "--report", "r.html"]) == 0
    assert "Row 8 (0007)" in Path("r.html").read_text("utf-8").partition('id="audit"')[2]

    assert main(["audit", "m.npz", "-o", "out.csv"]) == 0
    out = pd.read_csv("out.csv", dtype=str)
    assert out.iloc[0, :4].tolist() == ["8", "0007", "007", "'=1+1"]
    assert_array_equal(out.case1_id, frame.key[out.case1_row.astype(int) - 1])
    assert_allclose(out.score.astype(float), nf.load("m.npz").audit().scores)
    capsys.readouterr()
    assert main(["audit", "m.npz", "--json"]) == 0
    results = json.loads(capsys.readouterr().out)["results"]
    assert (len(results), results[0]["row"], results[0]["expected"]) == (60, 8, "=1+1")

    PLAIN.save("metric.npz")
    for given, message in (["m.npz", "-o", "m.npz"], "also an input"), (["metric.npz"], "Metric"):
        assert main(["audit", *given]) != 0
        assert message in capsys.readouterr().err
