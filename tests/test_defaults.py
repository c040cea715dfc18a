"""Results that hold with no option: wild cells, later dates, thresholds and mixed supervision."""

import dask.array
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from support import assert_same_distances, base_data, random_pairs, random_triplets

import nearfar as nf
from nearfar.fitting.wild import limit_cells
from nearfar.learners.llml.spread import new_rows_variance

pytestmark = pytest.mark.filterwarnings("ignore::nearfar.base.warning.DataWarning")

X, y = base_data(240)
FRESH, TRUTH = base_data(1500, seed=1)


def accuracy(model, rows=X, fresh=FRESH):
    vote = KNeighborsClassifier(3).fit(model.transform(rows), y)
    return vote.score(model.transform(fresh), TRUTH)


def with_cell(value, row=7, column=0):
    rows = X.copy()
    rows[row, column] = value
    return rows


@pytest.mark.usefixtures("hurried")
def test_one_wild_cell_of_any_size_costs_under_two_points(learner):
    clean = accuracy(clone(learner).fit(X, y))

    @settings(max_examples=3, suppress_health_check=list(HealthCheck))
    @given(st.integers(0, 239), st.integers(0, 4), st.floats(1.2, 300), st.sampled_from([-1, 1]))
    def check(row, column, power, sign):
        rows = with_cell(sign * 10**power + 3, row, column)
        assert accuracy(clone(learner).fit(rows, y)) > clean - 0.02

    check()


def test_the_certificate_is_that_of_the_rows_with_the_class_median_in_the_cell():
    rows = with_cell(-9999)
    wild, mended = (
        nf.LLML().fit(each, y) for each in (rows, with_cell(np.median(rows[y == 1, 0])))
    )
    assert (wild.objective_, wild.duality_gap_) == pytest.approx(
        (mended.objective_, mended.duality_gap_), abs=1e-3 * mended.objective_
    )


@pytest.mark.parametrize("draw", ["normal", "uniform", "exponential"])
def test_ordinary_cells_are_left_alone(rng, draw):
    rows = getattr(rng, draw)(size=(300, 50))
    assert limit_cells(rows, alike=False) is rows


def test_without_scaling_the_problem_is_solved_as_given():
    rows = with_cell(-9999)
    matrix = nf.Covariance(scale=None).fit(rows).get_mahalanobis_matrix()
    assert matrix[0, 0] == pytest.approx(np.linalg.inv(np.cov(rows.T))[0, 0], rel=0.01)


def test_a_small_far_class_stays_apart(rng):
    rows, classes = rng.normal(size=(300, 1)), np.arange(300) < 6
    rows[classes] += 1000
    assert (limit_cells(rows, False, 1 * classes)[classes] == rows[~classes].max()).all()


@pytest.mark.parametrize("form", ["sparse", "frame", "stream", "wide", "dask"])
def test_a_wild_cell_steers_no_other_kind_of_fit(form, rng):
    rows, learner, fresh, clean = with_cell(-1e6), nf.LLML(), FRESH, X
    if form == "sparse":
        learner.fit(csr_array(rows), y)
    elif form == "frame":
        rows, clean, fresh = (
            pd.DataFrame(each).add_prefix("x").assign(kind=rng.choice(["a", "b"], len(each)))
            for each in (rows, X, FRESH)
        )
        learner.fit(rows, y)
    elif form == "stream":
        learner.partial_fit(rows, y)
    elif form == "wide":
        rows, clean, fresh = (np.pad(each, [(0, 0), (0, 1600)]) for each in (rows, X, FRESH))
        learner.fit(rows, y)
    else:
        learner.fit(dask.array.from_array(rows, (120, 5)), y)
    assert accuracy(learner, clean, fresh) > 0.86


@pytest.mark.parametrize("columns", [0, slice(2)])
def test_a_wild_target_does_not_steer_a_fit(columns):
    wild, missing = (with_cell(value)[:, columns] for value in (-1e6, np.nan))
    assert np.array_equal(*(nf.MLKR().fit(X, each).components_ for each in (wild, missing)))


@pytest.mark.parametrize("slip", [None, "1900-01-01"])
def test_later_dates_do_not_swamp_the_distance(rng, slip):
    def dated(rows, first):
        days = pd.to_timedelta(rng.uniform(first, first + 60, len(rows)), "D")
        return pd.DataFrame(rows).add_prefix("x").assign(day=pd.Timestamp("2020-01-01") + days)

    rows = dated(X, 0)
    if slip:
        rows.loc[7, "day"] = pd.Timestamp(slip)
    assert accuracy(nf.LLML().fit(rows, y), rows, dated(FRESH, 700)) > 0.85


@pytest.mark.parametrize("precision", ["int8", "bits"])
@pytest.mark.parametrize("value", [-60, -9999, 1e200])
def test_a_wild_row_does_not_take_the_codes_range(rng, precision, value):
    rows = rng.normal(size=(200, 32))
    wild = np.vstack([rows, [value] + [0] * 31])
    metric = nf.Metric(np.eye(32))
    clean, found = (nf.Quantizer(metric, each, precision).transform(rows) for each in (rows, wild))
    assert len(np.unique(found, axis=0)) == 200
    assert found.std() == pytest.approx(clean.std(), rel=0.1)


def judged_pairs(n, seed):
    centres = np.random.default_rng(0).normal(size=(30, 8)) @ np.eye(8, 60)
    rng = np.random.default_rng(seed)
    same, first = np.arange(n) % 2 == 0, rng.integers(30, size=n)
    second = np.where(same, first, (first + rng.integers(1, 30, n)) % 30)
    mixing = np.random.default_rng(0).normal(size=(60, 60)) / 3
    A, B = (centres[k] @ mixing + 1.3 * rng.normal(size=(n, 60)) for k in (first, second))
    return A, B, same


def test_the_threshold_of_few_pairs_holds_on_new_ones_also_when_saved(tmp_path):
    (A, B, same), (P, Q, truth) = judged_pairs(100, 1), judged_pairs(2000, 2)
    pairs = nf.Pairs(np.arange(200).reshape(2, -1).T, same, n_samples=200)
    learner = nf.LLML().fit(np.vstack([A, B]), constraints=pairs)
    learner.metric_.save(tmp_path / "metric.npz")
    said, squares = (
        nf.load(tmp_path / "metric.npz").predict_pairs(P, Q),
        learner.metric_.distance(P, Q) ** 2,
    )
    best = max(np.mean((squares < cut) == truth) for cut in squares[::20])
    assert np.mean((squares < learner._uncut_threshold) == truth) < best - 0.1
    assert np.mean(said == truth) > best - 0.04
    assert np.array_equal(learner.predict_pairs_proba(P, Q) > 0.5, said)


def test_a_threshold_that_holds_is_the_papers_own(rng):
    rows = np.hstack([X, rng.normal(size=(240, 7))])
    learner = nf.LLML().fit(rows, constraints=random_pairs(y, 300))
    assert learner.squared_threshold_ == learner._uncut_threshold


@pytest.mark.parametrize("lazy", [False, True])
def test_with_many_classes_the_threshold_still_finds_matches(rng, lazy):
    classes = np.arange(600) % 60
    rows = rng.normal(size=(60, 4))[classes] + 0.6 * rng.normal(size=(600, 4))
    learner = nf.LLML().fit(dask.array.from_array(rows) if lazy else rows, classes)
    same = learner.predict_pairs(rows[:-60], rows[60:]).mean()
    assert same > max(0.15, 5 * learner.predict_pairs(rows[:-1], rows[1:]).mean())


@pytest.mark.parametrize("n_rows", [30, 80])
def test_the_spread_of_new_rows_is_known_from_few(rng, n_rows):
    rows, new = np.split(rng.normal(size=(5000, 50)) * np.linspace(1, 2, 50), [n_rows])
    whitener = np.linalg.pinv(rows - rows.mean(axis=0)).T
    span = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False).Vh[: n_rows - 1].T
    estimate = new_rows_variance(rows @ span, whitener @ span, rng)
    assert estimate == pytest.approx((new @ whitener.T).var(axis=0).sum(), rel=0.2)


def test_contrastive_does_not_lose_to_plain_distance(rng):
    meanings = rng.normal(size=(900, 8))
    meanings /= np.linalg.norm(meanings, axis=1, keepdims=True)
    rows = np.pad(meanings, [(0, 0), (0, 56)]) + 0.08 * rng.normal(size=(900, 64))
    nearest = np.argsort(-meanings[400:] @ meanings[:400].T, axis=1)[:, :10]
    indices = np.c_[400 + np.arange(200).repeat(10), nearest[:200].ravel()]
    pairs = nf.Pairs(indices, np.ones(2000, bool), n_samples=600)

    def precision(mapped):
        found = np.argsort(-mapped[600:] @ mapped[:400].T, axis=1)[:, :10]
        return (found[:, :, None] == nearest[200:, None]).sum() / found.size

    learned = nf.Contrastive(normalize=True).fit(rows[:600], constraints=pairs).transform(rows)
    assert precision(learned) > precision(rows / np.linalg.norm(rows, axis=1)[:, None]) - 0.02


def test_labels_beside_constraints_are_used():
    pairs = random_pairs(y, 8)
    both, joined = nf.LLML().fit(X, y, constraints=pairs), nf.LLML().fit(X, pairs.with_labels(y))
    assert_same_distances(both.transform(X), joined.transform(X), 1e-6)
    assert accuracy(nf.LLML().partial_fit(X, y, constraints=pairs)) > 0.86


@pytest.mark.parametrize("target", [y, X[:, 0], np.eye(3)[y]], ids=["labels", "number", "matrix"])
@pytest.mark.parametrize("kind", ["pairs", "triplets", "ratings"])
def test_any_y_counts_beside_constraints_that_say_nothing(rng, kind, target):
    noise = rng.permutation(y)
    learner, constraints = {
        "pairs": (nf.ITML(), random_pairs(noise, 8)),
        "triplets": (nf.LRMLMR(), random_triplets(noise, 8)),
        "ratings": (nf.RatingMetric(), nf.Ratings([[0, 1], [2, 3]], [1, 5], n_samples=240)),
    }[kind]
    weights = np.linalg.norm(learner.fit(X, target, constraints=constraints).components_, axis=0)
    assert (weights * X.std(axis=0))[0] > 2 * weights[1:].max()


def test_a_y_without_labels_leaves_the_constraints_alone():
    pairs = random_pairs(y, 100)
    both, alone = (nf.LLML().fit(X, each, constraints=pairs) for each in ([None] * 240, None))
    assert np.array_equal(both.components_, alone.components_)


@pytest.mark.usefixtures("hurried")
@pytest.mark.parametrize("named", [True, False])
def test_the_order_of_the_columns_changes_no_answer(rng, named):
    rows = pd.DataFrame(X).add_prefix("x").assign(kind=rng.choice([*"abc"], 240), flag=y % 2)
    rows, target = rows if named else X, np.sin(X[:, 0]) + X[:, 1]
    turned = rows.iloc[:, ::-1] if named else X[:, ::-1]
    first, second = (
        nf.NeighborRegressor().fit(each[:200], target[:200]).predict(each[200:])
        for each in (rows, turned)
    )
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_copies_do_not_flatter_a_comparison(rng):
    rows, labels = rng.normal(size=(100, 4)).repeat(4, axis=0), rng.integers(2, size=100).repeat(4)
    assert nf.evaluation.compare([nf.LFDA()], rows, labels).results["LFDA()"]["score"] < 0.65
