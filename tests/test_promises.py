"""What a predictor promises holds on the rows that really come."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nearfar as nf

pytestmark = [
    pytest.mark.usefixtures("hurried"),
    pytest.mark.filterwarnings("error", "ignore:X has:nearfar.base.warning.DataWarning"),
]
PLAIN = nf.Metric(np.eye(2))


def draw(situation, n, seed=0, n_new=300, visits=4):
    """`n` training rows and their targets; then new rows in the situation, and theirs."""
    rng, size = np.random.default_rng(seed), n + n_new
    X = pd.DataFrame(rng.normal(size=(size, 2)), columns=["a", "b"])
    y = 2 * X.a + np.abs(X.b) + 0.5 * rng.normal(size=size)
    if situation == "groups":
        who = np.r_[np.arange(n) // visits, n:size]
        X["customer"] = [f"C{each}" for each in who]
        y += 1.5 * rng.normal(size=size)[who]
    if situation in ("dates", "trend"):
        years = np.r_[np.sort(rng.uniform(0, 3, n)), rng.uniform(3.01, 4, n_new)]
        X["sold"] = pd.Timestamp("2020") + pd.to_timedelta((365 * years).round(), "D")
        y += years * (situation == "trend")
    y = np.exp(y.to_numpy() / 2) if situation == "skew" else y.to_numpy()
    rows = np.arange(n) // 2 if situation == "copies" else np.arange(n)
    new = X[n:].assign(a=np.nan) if situation == "gaps" else X[n:]
    return X.iloc[rows].reset_index(drop=True), y[rows], new, y[n:]


def covered(model, new, actual):
    low, high = model.predict_interval(new).T
    return (low <= actual) & (actual <= high)


def error(model, new, actual):
    return np.sqrt(np.mean((model.predict(new) - actual) ** 2))


@pytest.mark.parametrize("situation", ["copies", "groups", "trend", "gaps", "skew"])
def test_intervals_cover_in_each_situation(situation):
    def share(n, seed):
        X, y, new, actual = draw(situation, n, seed)
        return covered(nf.NeighborRegressor().fit(X, y), new, actual).mean()

    sizes, shares = [20, 40, 60, 100, 300, 2000], []
    for first, n in enumerate(sizes):
        # Coverage varies by about 0.1 between small tables, so one says little.
        seeds = first + len(sizes) * np.arange(4 if n <= 100 else 1)
        shares.append(np.mean([share(n, seed) for seed in seeds]))
    print(situation, np.round(shares, 3), np.mean(shares))
    assert 0.87 <= np.mean(shares) <= 0.94


def test_a_small_table_promises_no_more_than_it_keeps():
    shares = []
    for seed in range(30):
        X, y, new, actual = draw("plain", 20, seed, 100)
        shares.append(covered(nf.NeighborRegressor(metric=PLAIN).fit(X, y), new, actual).mean())
    assert 0.87 <= np.mean(shares) <= 0.94


def test_a_copy_keeps_its_advantage_in_any_batch():
    X, y, new, _ = draw("copies", 160)
    model = nf.NeighborRegressor().fit(X, y)
    assert error(model, X, y) < 0.1
    both = model.predict_interval(pd.concat([new[:20], X[:20]]))
    assert np.ptp(both[20:], axis=1).mean() < 0.2 * np.ptp(both[:20], axis=1).mean()
    assert_allclose(both, np.r_[model.predict_interval(new[:20]), model.predict_interval(X[:20])])


def test_a_known_customer_keeps_its_advantage_and_a_new_one_is_typical():
    X, y, new, _ = draw("groups", 350, visits=7)
    model = nf.NeighborRegressor().fit(X[X.index % 7 > 0], y[X.index % 7 > 0])
    strangers = X[::7].assign(customer="D" + X.customer[::7])
    assert error(model, X[::7], y[::7]) < 0.75 * error(model, strangers, y[::7])
    assert np.mean(model.typicality(new) < 0.05) < 0.12


def test_an_oversampled_class_is_still_found(rng):
    rows = rng.normal(size=(1300, 2))
    rare = rows[:, 0] + 0.7 * rng.normal(size=1300) > 1.5
    drawn = np.r_[np.flatnonzero(~rare[:300]), rng.choice(np.flatnonzero(rare[:300]), 270)]
    model = nf.NeighborClassifier().fit(rows[drawn], rare[drawn])
    assert model.predict(rows[300:][rare[300:]]).mean() > 0.5


def test_the_folds_of_table_metric_keep_copies_together():
    X, y, *_ = draw("copies", 160)
    folds = nf.TableMetric().fit(X, y).folds_
    assert folds
    for fold in folds:
        assert set(np.bincount(fold.rows // 2)) == {0, 2}


def test_cases_are_moved_along_a_trend_and_shown_both_ways():
    X, y, new, actual = draw("trend", 200)
    model, flat = (nf.NeighborRegressor(time=time).fit(X, y + 20) for time in ("auto", None))
    assert error(model, new, actual + 20) < 0.8 * error(flat, new, actual + 20)
    why = model.explain(pd.concat([new[:1], X[:1]]))
    assert_allclose(np.sum(why.weights * why.targets, axis=1), why.from_cases)
    years = (new.sold.iloc[0] - X.sold[why.rows[0]]).dt.days / 365
    assert_allclose(why.targets[0] - 20 - y[why.rows[0]], years, atol=0.4)
    assert_allclose(why.targets[1], 20 + y[why.rows[1]])
    header, first = str(why[0]).partition("\nrow")[2].splitlines()[:2]
    assert "target  at this date" in header
    assert first.split()[2:4] == [f"{20 + y[why.rows[0, 0]]:.4g}", f"{why.targets[0, 0]:.4g}"]
    assert "at this date" not in str(why[1])
    # A later case is not moved again to a date that it already has.
    why = model.add(new[:1], [50]).explain(new[:1])
    assert why.targets[why.rows == 200] == pytest.approx([50])


@pytest.mark.parametrize("metric", ["auto", nf.MLKR()], ids=repr)
def test_time_may_name_a_number_that_only_counts_the_rows(metric):
    X, y, new, actual = draw("plain", 60, n_new=10)
    X, new = X.assign(index=np.arange(60)), new.assign(index=np.arange(60, 70))
    model = nf.NeighborRegressor(metric=metric, time="index").fit(X, y + 0.5 * X["index"])
    assert error(model, new, actual + 0.5 * new["index"]) < 2
    with pytest.raises(ValueError, match="time is 'indx'"):
        model.set_params(time="indx").fit(X, y)


def test_no_answer_is_below_zero_unless_a_target_is():
    X, y, new, _ = draw("plain", 150)
    counts = y.clip(0).round()
    for shift in 0, -1e-9:
        answers = nf.NeighborRegressor(metric=PLAIN).fit(X, counts + shift).answer(new)
        lowest = np.array([answers.predictions.min(), answers.interval().min()])
        assert (lowest < -0.01).all() if shift else (lowest == 0).all()


def test_a_constant_target_is_predicted():
    X, _, new, _ = draw("dates", 40)
    answers = nf.NeighborRegressor().fit(X, np.full(40, -3.5)).answer(new)
    assert_allclose(np.c_[answers.predictions, answers.interval()], -3.5, rtol=1e-6)


def test_one_wild_target_spoils_no_other_row_but_a_heavy_tail_counts(rng):
    X, y, new, actual = draw("plain", 150)
    for slip in 1e4, 1e30:
        model = nf.NeighborRegressor().fit(X, np.r_[slip, y[1:]])
        assert np.median(np.abs(model.predict(new) - actual)) < 0.5
    claims = rng.lognormal(0, 1.5, 150)
    model = nf.NeighborRegressor(metric=PLAIN).fit(X, claims)
    assert model.predict(new).mean() == pytest.approx(claims.mean(), rel=0.2)


def test_rows_of_next_to_no_weight_shape_neither_answers_nor_intervals():
    X, y, new, actual = draw("plain", 360)
    wrong = np.arange(360) >= 120
    light, absent = (
        nf.NeighborRegressor().fit(X, np.where(wrong, -y, y), np.where(wrong, weight, 1))
        for weight in (1e-6, 0)
    )
    assert error(light, new, actual) < 1.1 * error(absent, new, actual)
    widths = [np.ptp(each.predict_interval(new), axis=1).mean() for each in (light, absent)]
    assert widths[0] == pytest.approx(widths[1], rel=0.15)


def test_rows_of_an_added_class_are_typical(rng):
    def examples(classes, size):
        y = np.repeat(classes, size)
        X = centres[y] + rng.normal(size=(len(y), 110))
        return X / np.linalg.norm(X, axis=1, keepdims=True), y

    centres = rng.normal(size=(9, 110))
    model = nf.NeighborClassifier().fit(*examples(range(4), 12)).add(*examples(range(4, 8), 12))
    assert np.mean(model.typicality(examples(range(4, 8), 50)[0]) < 0.05) < 0.15
    assert np.mean(model.typicality(examples([8], 50)[0]) < 0.05) > 0.9


@pytest.mark.parametrize("n_groups", [2, 8])
def test_copies_that_chain_all_groups_together_leave_rows_to_hold_out(n_groups):
    X, y, new, actual = draw("copies", 160)
    groups = (np.arange(160) + 1) // 2 % n_groups
    assert 0.8 < covered(nf.NeighborRegressor().fit(X, y, groups=groups), new, actual).mean() < 0.98
    assert nf.NeighborClassifier().fit(X, y > 1, groups=groups).score(new, actual > 1) > 0.8


def test_a_row_that_equals_many_cases_is_typical_in_any_batch():
    X, y, *_ = draw("plain", 4)
    model = nf.NeighborRegressor().fit(pd.concat([X] * 30), np.tile(y, 30))
    assert min(*model.typicality(X), *(model.typicality(X[n : n + 1])[0] for n in range(4))) == 1


def test_the_unit_of_the_target_changes_nothing():
    X, y, new, _ = draw("trend", 60, n_new=5)
    usual, huge = (nf.NeighborRegressor().fit(X, y * unit) for unit in (1, 1e300))
    assert_allclose(huge.predict(new) / 1e300, usual.predict(new), atol=0.5)
    assert_allclose(huge.predict_interval(new) / 1e300, usual.predict_interval(new), atol=1)
