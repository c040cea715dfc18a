"""A living set of cases: IDs, ties, `add` and `remove`, threads, and one search for everything."""

import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from support import stored_text

import nearfar as nf
from nearfar.base import resources
from nearfar.base.wording import show_values
from nearfar.cli import main

PLAIN = nf.Metric(np.eye(2))
X = np.random.default_rng(0).normal(size=(60, 2))
y = X[:, 0] + X[:, 1] ** 2


def regressor(rows=X, targets=y, **options):
    return nf.NeighborRegressor(metric=PLAIN, trees=False).fit(rows, targets, **options)


def test_ids_are_those_given_or_the_index_or_the_positions():
    names = np.array([f"sale {n}" for n in range(60)])
    frame = pd.DataFrame(X, index=np.arange(60)[::-1] * 2)
    for model, ids in [
        (regressor(ids=names), names),
        (regressor(frame), frame.index.to_numpy()),
        (regressor(frame.set_axis(days := pd.date_range("2024", periods=60))), days.to_numpy()),
        (regressor(), np.arange(60)),
    ]:
        why = model.explain(X[:4])
        assert_array_equal(why.ids, ids[why.rows])
        assert_array_equal(why.targets, y[why.rows])
        assert str(why[3].ids[0]) in str(why[3]).partition("differs most in\n")[2].splitlines()[0]
        assert 3 not in model.remove([why.ids[3, 0]]).explain(X[:4]).rows


def test_rows_added_without_ids_never_take_an_earlier_rows():
    model = regressor(pd.DataFrame(X, index=np.arange(60) + 30)).add([[9, 9]], [5])
    why = model.explain([[9, 9]])
    assert (why.rows[0, 0], why.ids[0, 0]) == (60, 90)
    with pytest.raises(ValueError, match="must have them too"):
        regressor(ids=range(60)).add([[9, 9]], [5])


@pytest.mark.parametrize(
    "ids",
    [[2**63 + 1, 2**62 + 1, 7], [2**80, -1, 3], [2**60 + 1, 0.5, 2], ["007", "7", "a\N{SNOWMAN}"]],
)
def test_ids_come_back_as_given(ids, tmp_path):
    index = nf.Index(PLAIN, X[:1], ids=np.array(ids[:1])).add(X[1:3], ids=ids[1:])
    index.save(tmp_path / "index.npz")
    assert index.ids.tolist() == nf.load(tmp_path / "index.npz").ids.tolist() == ids
    assert index.remove(ids[:1]).ids.tolist() == [None, *ids[1:]]


@given(st.sets(st.integers(0, 59), max_size=50), st.integers(0, 9))
def test_a_search_after_removals_and_among_some_rows_is_the_naive_one(gone, seed):
    mask = np.random.default_rng(seed).random(60) < 0.3
    index = nf.Index(PLAIN, X[:40]).add(X[40:]).remove(sorted(gone))
    allowed = np.setdiff1d(np.flatnonzero(mask), sorted(gone))
    distances, rows = index.search(X[:5] + 0.1, k=8, among=mask)
    exact = cdist(X[:5] + 0.1, X[allowed])
    assert_array_equal(rows, allowed[np.argsort(exact)[:, :8]])
    assert_allclose(distances, np.sort(exact)[:, :8])
    assert len(index) == 60 - len(gone)


def test_a_removal_that_cannot_be_done_changes_nothing():
    model = regressor()
    for ids, cause in ([3, 60], "No row has the ID 60"), (range(60), "every row"):
        with pytest.raises(ValueError, match=cause):
            model.remove(ids)
    assert 3 in model.explain(X[3:4]).rows
    with pytest.raises(ValueError, match="True or False for each of the 60"):
        nf.Index(PLAIN, X).search(X, among=[1, 2])


def test_removing_undoes_adding_also_of_a_copy_and_a_class():
    labels = np.where(y > 1, "high", "low")
    model = nf.NeighborClassifier(metric=PLAIN).fit(X, labels)
    before = model.predict_proba(X + 0.2)
    model.add(np.r_[X[:2], [[0, 0]]], [*labels[:2], "a new one"], [5, 1, 1])
    assert model.explain(X[:1])[0].cases(1)[0].copies == 2
    assert_allclose(model.remove([60, 61, 62]).predict_proba(X + 0.2), before)
    assert model.classes_.tolist() == ["high", "low"]


@pytest.mark.usefixtures("hurried")
def test_the_file_holds_nothing_of_removed_rows(tmp_path):
    people = np.array([f"person{n // 4}@example.org" for n in range(60)])
    frame, gone = pd.DataFrame({"who": people, "size": X[:, 0]}), np.arange(8, 12)
    model = nf.NeighborRegressor().fit(frame, y, ids=[f"visit-{n}-" for n in range(60)])
    others = model.metric_.transform(frame.drop(gone))
    assert "person2@" in stored_text(model, tmp_path)
    text = stored_text(model.remove([f"visit-{n}-" for n in gone]), tmp_path)
    assert not [c for c in ["person2@", "visit-8-", *X[gone, 0], *y[gone]] if str(c) in text]
    assert all(str(cell) in text for cell in ["person3@", "visit-12-", X[12, 0], y[12]])
    assert_allclose(model.metric_.transform(frame.drop(gone)), others)


@pytest.mark.parametrize("n_fitted", [20, 900])
def test_tied_cases_count_by_their_numbers_whether_fitted_or_added(n_fitted, rng):
    places = np.c_[1e4 * (np.arange(900) % 3), np.zeros(900)]
    claims = np.where(rng.random(900) < 0.6, 0, rng.exponential(100, 900))
    model = regressor(places[:n_fitted], claims[:n_fitted])
    if n_fitted < 900:
        model.add(places[n_fitted:], claims[n_fitted:])
    assert_allclose(model.predict(places[:3]), claims.reshape(-1, 3).mean(axis=0), rtol=0.02)
    many = regressor(np.zeros((900, 2)), claims).add(places[1:2], [7])
    why = many.explain(places[:2])
    assert_allclose(many.predict(places[:1]), claims.mean(), rtol=1e-4)
    assert_allclose((why.weights * why.targets).sum(axis=1), many.predict(places[:2]))
    assert (np.diff(why.weights) <= 0).all()


def test_cases_that_tie_from_different_places_all_count():
    angles = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    why = regressor(np.c_[np.cos(angles), np.sin(angles)], angles).explain([[0, 0]])
    assert np.count_nonzero(why.weights) == 400


def test_a_call_sees_the_model_before_or_after_a_change():
    model = nf.NeighborClassifier(metric=PLAIN).fit(X, np.where(X[:, 0] > 0, "right", "left"))
    index = nf.Index(PLAIN, X)

    def change(number):
        model.add([[90, 90 + number]], [f"a{number}"])
        index.add([90, 90 + number])
        return model.predict([[1.5, 0], [-1.5, 0]]).tolist(), index.search([90, 90 + number], 1)[0]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(change, range(40)))
    finally:
        sys.setswitchinterval(interval)
    assert all(names == ["right", "left"] and distance == 0 for names, distance in answers)
    assert (len(model.classes_), len(index)) == (42, 100)


def test_one_search_gives_what_the_separate_methods_do():
    model, new = regressor(), X[:7] + 0.3
    answers, why = model.answer(new, n_cases=2), model.explain(new)
    assert_array_equal(answers.predictions, model.predict(new))
    assert_array_equal(answers.interval(0.8), model.predict_interval(new, 0.8))
    assert_array_equal(answers.typicality, model.typicality(new))
    assert_array_equal(answers.explanation.weights, why.weights[:, :2])
    for together, alone in zip(answers.explanation.cases(), why, strict=True):
        for a, b in zip(together, alone.cases(2), strict=True):
            assert (a[:6], list(map(str, a.differences))) == (b[:6], list(map(str, b.differences)))


def test_memory_follows_the_cases_and_not_the_classes(rng):
    rows = rng.normal(size=(8000, 2))
    tracemalloc.start()
    model = nf.NeighborClassifier(metric=PLAIN).fit(np.r_[rows, rows + 1e-4], np.r_[:8000, :8000])
    found, peak = model.predict(rows[:2000]), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.mean(found == np.arange(2000)) > 0.99
    assert peak < 2000 * 8000 * 8
    with pytest.raises(ValueError, match="the limit is 100,000"):
        model.add(np.zeros((100_001, 2)), np.arange(100_001))


@pytest.mark.usefixtures("hurried")
def test_a_wide_table_needs_memory_only_for_the_dimensions_that_are_kept(rng, monkeypatch):
    monkeypatch.setattr(resources, "_container_limit", lambda: 3e8)
    wide = rng.normal(size=(25, 400))
    assert len(nf.TableMetric().fit(wide, wide[:, 0]).components_) <= 128


@given(st.floats(-1e18, 1e18), st.floats(-1e3, 1e3))
def test_different_values_never_print_alike(value, step):
    first, second = show_values([value, value + step])
    assert (first == second) == (value == value + step)
    assert len(set(show_values([None, "missing"]))) == 2


@pytest.mark.usefixtures("hurried")
def test_the_command_names_cases_by_their_ids(tmp_path, capsys):
    frame = pd.DataFrame({"sale": [f"S-{n}" for n in range(60)], "a": X[:, 0], "price": y})
    data, model, out = (str(tmp_path / name) for name in ("data.csv", "model.npz", "out.csv"))
    frame.to_csv(data, index=False)
    assert main(["fit", data, "--label", "price", "--id", "sale", "--predictor", "-o", model]) == 0
    assert main(["predict", model, data, "--explain", "-o", out]) == 0
    written = pd.read_csv(out)
    assert written.case1_id.tolist() == frame.sale[written.case1_row - 1].tolist()
    capsys.readouterr()
    assert main(["predict", model, data, "--explain"]) == 0
    assert f" {written.case2_id[0]} " in capsys.readouterr().out
