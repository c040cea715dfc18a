"""Contributions: their values, their independence of all else, and how they are shown."""

import math
import pickle
import subprocess
import sys
from html.parser import HTMLParser
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import nearfar as nf
from nearfar.predictors.contributions import Shapley

pytestmark = pytest.mark.filterwarnings("ignore:X has")


def given(X, y, kind=nf.NeighborRegressor, weights=1.0, **options):
    metric = nf.Metric(np.eye(X.shape[1]) * weights)
    return kind(metric=metric, trees=False).fit(X, y, **options)


def sales(n=260):
    """Every kind of column, with gaps, and prices that rise."""
    rng = np.random.default_rng(0)
    area, agent, tidy = rng.uniform(40, 160, n), rng.integers(50, size=n), rng.random(n) < 0.5
    words = rng.choice(["park", "school", "hill", "shed", "lane", "creek", "oak"], (n, 5))
    frame = pd.DataFrame(
        {
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(5 * np.arange(n), "D"),
            "<b>area": np.where(rng.random(n) < 0.1, np.nan, area.round()),
            "agent": [f"A{each}" for each in agent],
            "note": [
                f"<script>{['a damp ruin', 'a lovely home'][int(t)]} {' '.join(w)}"
                for t, w in zip(tidy, words, strict=True)
            ],
            "photo": list(rng.normal(size=(n, 3))),
        },
        index=[f"<i>S{each}" for each in range(n)],
    )
    return frame, (area + 60 * tidy) * (2 + np.arange(n) / 100) + rng.normal(0, 5, n)


SALES, PRICES = sales()
NEW = SALES[240:244]


@pytest.fixture(scope="module")
def valuer():
    return nf.NeighborRegressor().fit(SALES[:220], PRICES[:220])


def naive_shapley(predict, row, background):
    def worth(taken):
        return predict(np.where(np.isin(range(len(row)), taken), row, background)).mean()

    n, found = len(row), np.zeros(len(row))
    for column in range(n):
        for size in range(n):
            for taken in combinations(set(range(n)) - {column}, size):
                gain = worth([*taken, column]) - worth(list(taken))
                found[column] += gain / (n * math.comb(n - 1, size))
    return worth([]), found


def test_they_are_near_the_exact_shapley_values(rng):
    X = rng.normal(size=(150, 4))
    model = given(X, 3 * X[:, 0] + X[:, 0] * X[:, 1] + 2 * np.abs(X[:, 2]))
    for row in [1.0, 1.5, -1.5, 0.3], [-1.0, 1.0, 0.1, 1.0]:
        base, exact = naive_shapley(model.predict, row, X)
        why = model.explain([row])[0]
        assert_allclose(why.contributions, exact, atol=0.15)
        assert why.base_value == pytest.approx(base, abs=0.1)


@pytest.mark.parametrize("n_columns", [6, 40])
def test_they_find_the_parts_of_an_additive_target(rng, n_columns):
    X, used = rng.uniform(-1, 1, (806, n_columns)), [1, 3, n_columns - 1]
    X[:, 3] = X[:, 3] > 0.4
    parts = np.zeros_like(X)
    parts[:, used] = np.c_[4 * X[:, 1], 5 * X[:, 3], 8 * X[:, -1] ** 2]
    weights = np.where(np.isin(range(n_columns), used), 1, 0.01)
    model = given(X[6:], parts[6:].sum(axis=1) + rng.normal(0, 0.2, 800), weights=weights)
    why = model.explain(X[:6])
    errors = np.abs(why.contributions - (parts[:6] - parts[6:].mean(axis=0)))
    assert errors[:, used].mean() < 0.15
    assert np.delete(errors, used, axis=1).max() < 0.05
    assert_allclose(why.base_value + why.contributions.sum(axis=1), model.predict(X[:6]), 0, 1e-12)


def test_a_table_has_one_for_each_of_its_own_columns(valuer):
    new = pd.concat([NEW, SALES[:1], NEW[:1].assign(agent="unseen", note=None, sold=pd.NaT)])
    why = valuer.explain(new)
    assert why.columns == tuple(SALES)
    assert why.contributions.shape == (6, 5)
    assert (why.case_share < 1).any()
    assert_allclose(why.base_value + why.contributions.sum(axis=1), valuer.predict(new), 1e-13)
    assert why.base_value[0] == pytest.approx(PRICES[:220].mean(), rel=0.03)
    assert (why.contributions[:4, 0] > 100).all()  # the trend
    assert_array_equal(why.contributions[:4, 3] > 0, NEW.note.str.contains("lovely"))
    assert_array_equal(why[2].contributions, why.contributions[2])
    assert_array_equal(why[[3, 1]][0].contributions, why.contributions[3])
    assert why[:0].contributions.shape == (0, 5)
    reasons = why[1].reasons()
    assert why.reasons(2)[1] == reasons[:2]
    assert [abs(r.contribution) for r in reasons] == sorted(abs(why[1].contributions))[::-1]
    assert {r.column: r.value for r in reasons}["agent"] == NEW.agent.iloc[1]


def test_they_depend_on_no_batch_thread_or_file(valuer, tmp_path):
    expected = valuer.explain(NEW).contributions[2]
    valuer.save(tmp_path / "m.npz")
    for n_jobs in 1, 2:
        loaded = nf.load(tmp_path / "m.npz").set_params(n_jobs=n_jobs)
        assert_allclose(loaded.explain(NEW[2:3]).contributions[0], expected, atol=1e-7)


def test_a_metric_of_any_columns_opens_in_a_new_process(valuer, tmp_path):
    valuer.metric_.save(tmp_path / "m.npz")
    code = "import nearfar, sys; nearfar.load('m.npz'); assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_a_pickle_works_them_out_in_a_new_process(valuer, tmp_path):
    why = valuer.explain(NEW)[1]
    (tmp_path / "why").write_bytes(pickle.dumps(why))
    code = "import pickle; print(pickle.load(open('why', 'rb')))"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed == f"{why}\n"


@pytest.mark.parametrize("names", [["no", "yes"], ["a", "b", "c"]])
def test_a_classifiers_explain_the_second_of_two_classes_or_the_predicted_one(rng, names):
    X, new = rng.uniform(size=(150, 2)), [[0.05, 0.5], [0.95, 0.5]]
    model = given(X, np.array(names)[(X[:, 0] * len(names)).astype(int)], nf.NeighborClassifier)
    why, places = model.explain(new), [1, 1] if len(names) == 2 else [0, 2]
    assert why.explained_class.tolist() == [names[place] for place in places]
    chances = model.predict_proba(new)[[0, 1], places]
    assert_allclose(why.base_value + why.contributions.sum(axis=1), chances, atol=1e-14)
    assert_allclose(why.base_value, 1 / len(names), atol=0.1)
    assert f"average probability of {names[places[0]]}" in str(why[0])


@pytest.mark.parametrize(("form", "width"), [(np.array, 1), (np.array, 3), (csr_array, 3)])
def test_they_follow_added_removed_and_weighted_cases(rng, form, width):
    X = rng.normal(size=(40, width))
    model, new = given(form(X), X[:, 0].clip(0)), form(-3 * np.eye(width))
    before = model.explain(new)
    why = model.add(form(X + 5), np.full(40, 50), np.full(40, 3)).explain(new)
    assert_allclose(why.base_value + why.contributions.sum(axis=1), model.predict(new), atol=1e-12)
    assert_allclose(why.base_value, 37.5, atol=2)
    after = model.remove(range(40, 80)).explain(new)
    assert_allclose(after.contributions, before.contributions, atol=1e-9)


def test_only_those_that_are_shown_are_worked_out(valuer, monkeypatch):
    calls, call = [], Shapley.__call__
    monkeypatch.setattr(Shapley, "__call__", lambda *given: calls.append(1) or call(*given))
    why = valuer.explain(SALES)
    assert len(why.base_value) == len(why.cases(1)) == 260
    assert not calls
    assert "And 257 more queries." in str(why)
    assert "And 257 more queries." in why._repr_html_()
    assert len(calls) == 3


@pytest.mark.parametrize(("width", "cause"), [(128, "embeddings"), (300, "300 columns")])
def test_embeddings_and_very_wide_rows_have_none(rng, width, cause):
    X = rng.normal(size=(20, width))
    why = (model := given(X, X[:, 0])).explain(X[:1])
    with pytest.raises(AttributeError, match=cause):
        _ = why.contributions
    with pytest.raises(ValueError, match=cause):
        nf.plot.waterfall(model, X)
    assert "differs most in" in str(why)
    assert "Reasons" not in why._repr_html_()
    assert not hasattr(nf.Index(model.metric_, X).explain(X[:1]), "contributions")


def test_rows_that_come_encoded_have_none_and_still_print():
    frame = SALES[["<b>area", "agent"]]
    learner = nf.Covariance().fit(frame)
    model = nf.NeighborRegressor(metric=learner.metric_, trees=False).fit(frame[:25], PRICES[:25])
    why = model.explain(learner.encoder_.transform(frame[30:31]))
    assert not hasattr(why, "contributions")
    assert "agent" in str(why)
    assert "Comparable cases" in why._repr_html_()


def test_the_printed_reasons_come_first_and_add_up(valuer):
    why = valuer.explain(NEW)[0]
    lines = str(why).splitlines()
    base, *steps, answer = (float(line.split()[0]) for line in lines[1:8])
    assert base + sum(steps) == pytest.approx(answer, abs=0.4)
    assert answer == pytest.approx(valuer.predict(NEW)[0], abs=0.05)
    assert lines[2].endswith(str(why.reasons(1)[0]))
    assert f"agent = {NEW.agent.iloc[0]}" in str(why)
    assert "differs most in" in "".join(lines[8:10])


def test_the_page_has_the_cases_beside_the_row_and_keeps_text_as_text(valuer):
    why, tags, texts, parser = valuer.explain(NEW)[0], set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(why._repr_html_())
    assert not tags & {"script", "b", "i"}
    low, high = valuer.predict_interval(NEW)[0]
    assert f"90% interval: {low:.4g} to {high:.4g}" in texts
    for case in why.cases():
        assert {case.id, f"{case.moved:.4g}", SALES.note[case.id]} <= set(texts)
    assert {"<b>area", NEW.note.iloc[0], str(why.reasons(1)[0])} <= set(texts)


def test_the_plots_show_the_predictors_own_numbers(valuer):
    axes, why = Figure().subplots(4), valuer.explain(NEW)[1]
    bars = nf.plot.waterfall(valuer, NEW, 1, ax=axes[0]).patches
    assert_allclose([bar.get_width() for bar in bars], [r.contribution for r in why.reasons()])
    assert bars[0].get_x() == pytest.approx(why.base_value)

    areas, answers = nf.plot.column_effect(valuer, NEW, "<b>area", ax=axes[1]).lines[0].get_data()
    assert answers[5] == pytest.approx(valuer.predict(NEW.assign(**{"<b>area": areas[5]})).mean())
    answers = nf.plot.column_effect(valuer, NEW[:1], "agent", ax=axes[2]).lines[0].get_xdata()
    agent = axes[2].get_yticklabels()[3].get_text()
    assert answers[3] == pytest.approx(valuer.predict(NEW[:1].assign(agent=agent))[0])
    nf.plot.column_effect(valuer, NEW, "sold", ax=axes[3]).figure.draw_without_rendering()
    for column, message in ("agnet", "did you mean 'agent'"), ("note", "no numbers"):
        with pytest.raises(ValueError, match=message):
            nf.plot.column_effect(valuer, NEW, column)


def test_a_columns_effect_on_an_array_of_classes(rng):
    X = rng.uniform(size=(60, 2))
    model = given(X, X[:, 1] > 0.5, nf.NeighborClassifier)
    line = nf.plot.column_effect(model, X[:1], "x1", ax=Figure().subplots()).lines[0]
    values, chances = line.get_data()
    assert_allclose(chances, model.predict_proba([[X[0, 0], value] for value in values])[:, 1])
