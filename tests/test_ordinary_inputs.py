"""Untidy but ordinary inputs. Every exported learner gets every test."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from support import (
    assert_same_distances,
    base_data,
    constraints_for,
    random_pairs,
    random_triplets,
    read_set,
    require_linear,
    require_parameter,
)

import nearfar as nf

X, y = base_data()
X_FRESH, y_FRESH = base_data(600, seed=1)
NAMES = list("abcde")


@pytest.fixture
def class_learner(learner):
    require_parameter(learner, "unlabeled")
    return learner


def assert_usable(learner, rows):
    mapped = learner.transform(rows)
    assert mapped.dtype == np.float64
    assert np.isfinite(mapped).all()
    assert np.ptp(mapped, axis=0).max() > 0


@pytest.mark.parametrize(
    ("units", "offset"),
    [
        (1e-4 * np.array([1, 5, 5, 5, 5]), 0),
        (np.array([1, 5, 5, 5, 5]), 0),
        (1e4 * np.array([1, 5, 5, 5, 5]), 0),
        (np.array([1e-6, 1e3, 1, 1e8, 1e-2]), 0),
        (1, np.array([1e9, 0, 0, 0, 0])),
    ],
)
def test_units_and_offsets_change_nothing(learner, units, offset):
    if learner.scale == "global":
        learner.set_params(scale="columns")
    expected = clone(learner).fit(X, y).transform(X_FRESH)
    learner.fit(X * units + offset, y)
    mapped = learner.transform(X_FRESH * units + offset)
    assert_same_distances(mapped, expected)
    if learner.__sklearn_tags__().target_tags.required:
        classifier = KNeighborsClassifier(3).fit(learner.transform(X * units + offset), y)
        assert classifier.score(mapped, y_FRESH) > 0.83


def test_units_do_not_break_ties_on_a_grid(learner):
    learner.set_params(scale="columns")
    grid = np.indices((4, 4, 4)).reshape(3, -1).T + 1.0
    labels = (grid[:, 0] * grid[:, 1] > 2 * grid[:, 2]).astype(int)
    converted = grid * [0.1, 2.54, 1e3] + [0.3, -7, 1e4]
    expected = clone(learner).fit_transform(grid, labels)
    assert_same_distances(learner.fit_transform(converted, labels), expected)


def test_constant_column_changes_no_distance(learner):
    expected = clone(learner).fit(X, y).transform(X_FRESH)
    learner.fit(np.c_[X, np.full(len(X), 0.1)], y)
    assert_same_distances(learner.transform(np.c_[X_FRESH, X_FRESH[:, 1]]), expected, 1e-6)


def test_dependent_column(learner):
    rows = np.c_[X, X[:, 0] + X[:, 1]]
    assert_usable(learner.fit(rows, y), rows)


def test_more_columns_than_rows(learner, rng):
    rows = rng.normal(size=(30, 100))
    rows[:, :10] += y[:30, None]
    assert_usable(learner.fit(rows, y[:30]), rng.normal(size=(5, 100)))
    assert np.abs(learner.components_).max() < 1e3


def test_fewer_constraints_than_columns(learner, rng):
    rows = np.c_[X, rng.normal(size=(len(X), 35))]
    constraints = constraints_for(learner, y)[:30]
    assert 0 < len(constraints.weights) < 40
    assert_usable(learner.fit(rows[:30], constraints=constraints), rows)


def test_repeated_rows_with_conflicting_labels(learner):
    rows, labels = np.tile(X[:30], (4, 1)), np.r_[np.tile(y[:30], 3), y[:25], y[26:31]]
    assert_usable(learner.fit(rows, labels), rows)


def test_tiny_classes(learner):
    labels = y.copy()
    labels[:6] = [3, 4, 4, 5, 5, 5]
    assert_usable(learner.fit(X, labels), X)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (np.zeros(120), "only one class"),
        (np.arange(120), "its own class"),
        ([None] * 120, "No row has a label"),
        (y[:100], "100 entries"),
    ],
)
def test_unusable_labels(class_learner, labels, cause):
    with pytest.raises(ValueError, match=cause):
        class_learner.fit(X, labels)


@pytest.mark.parametrize("similar", [True, False])
def test_one_kind_of_pair_fits_or_names_the_cause(learner, similar):
    constraints_for(learner, y)
    pairs = random_pairs(y, 300)
    chosen = pairs.indices[pairs.similar == similar]
    pairs = nf.Pairs(chosen, np.full(len(chosen), similar), n_samples=len(X))
    if similar and type(learner).__name__ in ("RCA", "Contrastive", "AutoMetric"):
        assert_usable(learner.fit(X, constraints=pairs), X)
    else:
        with pytest.raises(ValueError, match=r"only (dis)?similar pairs"):
            learner.fit(X, constraints=pairs)


def test_dissimilar_pair_of_identical_rows(learner):
    constraints_for(learner, y)
    rows = np.vstack([X, X[:2]])
    indices = np.vstack([random_triplets(y, 200).indices, [[0, 3, 120], [1, 4, 121]]])
    with pytest.warns(UserWarning, match="^2 dissimilar pair"):
        learner.fit(rows, constraints=nf.Triplets(indices, n_samples=len(rows)))
    assert_usable(learner, rows)


def test_constraints_for_other_rows(learner):
    with pytest.raises(ValueError, match="n_samples=120, but X has 60 rows"):
        learner.fit(X[:60], constraints=constraints_for(learner, y))


def test_label_types(class_learner):
    expected = clone(class_learner).fit(X, y).components_
    words = np.array(["pear", "fig", "apple"])[y]
    for labels in words, list(words), pd.Categorical(words), pl.Series(words), y - 1, y * 2.0:
        np.testing.assert_array_equal(class_learner.fit(X, labels).components_, expected)
    expected = class_learner.fit(X, np.minimum(y, 1)).components_
    for labels in y > 0, np.where(y > 0, -1, 1):
        np.testing.assert_array_equal(class_learner.fit(X, labels).components_, expected)


def test_missing_labels_are_unlabeled(class_learner):
    hidden = np.arange(len(y)) % 4 == 0
    marked = np.where(hidden, -1, y)
    as_class = clone(class_learner).fit(X, marked).get_mahalanobis_matrix()
    expected = clone(class_learner).set_params(unlabeled=-1).fit(X, marked)
    assert not np.allclose(expected.get_mahalanobis_matrix(), as_class)
    for labels in (
        np.where(hidden, np.nan, y),
        [None if gone else "abc"[label] for gone, label in zip(hidden, y, strict=True)],
        [np.nan if gone else "abc"[label] for gone, label in zip(hidden, y, strict=True)],
        pd.Series(y, dtype="Int64").mask(hidden),
    ):
        np.testing.assert_array_equal(
            class_learner.fit(X, labels).components_, expected.components_
        )


def test_row_order(learner, rng):
    rows = np.round(X)  # full of ties and repeats
    order = rng.permutation(len(rows))
    expected = clone(learner).fit(rows, y).transform(rows)
    assert_same_distances(learner.fit(rows[order], y[order]).transform(rows), expected, 1e-3)


def test_threads_change_nothing_and_global_randomness_is_untouched(learner):
    rows, labels = base_data(900)
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    results = []
    for n_jobs in 1, 3:
        if "n_jobs" in learner.get_params():
            learner.set_params(n_jobs=n_jobs)
        results.append(learner.fit(rows, labels).components_)
    np.testing.assert_array_equal(*results)
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_array_kinds(learner, tmp_path):
    whole = np.round(10 * X)
    expected = clone(learner).fit(whole, y).components_
    np.save(tmp_path / "rows.npy", whole)
    read_only = whole.copy()
    read_only.flags.writeable = False
    for rows in (
        *(whole.astype(dtype) for dtype in (np.float64, np.float32, np.float16, np.int16)),
        whole.tolist(),
        read_only,
        np.asfortranarray(whole),
        np.load(tmp_path / "rows.npy", mmap_mode="r"),
    ):
        np.testing.assert_array_equal(learner.fit(rows, y).components_, expected)
        assert_usable(learner, rows)
        np.testing.assert_array_equal(rows, whole)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames(learner, library, tmp_path):
    frame = library.DataFrame(dict(zip(NAMES, X.T, strict=True)))
    learner.set_params(n_components=1).set_output(transform=library.__name__)
    mapped = learner.fit_transform(frame, y)
    assert list(mapped.columns) == [f"{type(learner).__name__.lower()}0"]
    assert list(learner.feature_names_in_) == NAMES
    learner.metric_.save(tmp_path / "model.npz")
    loaded = nf.load(tmp_path / "model.npz")
    np.testing.assert_allclose(loaded.transform(frame), mapped.to_numpy())
    require_linear(learner)  # an encoding finds its columns by name
    for model in learner, loaded:
        with pytest.raises(ValueError, match="feature names"):
            model.transform(frame[NAMES[::-1]])


@pytest.mark.parametrize(("value", "remedy"), [(np.nan, "SimpleImputer"), (np.inf, "finite")])
def test_non_finite_cells(learner, value, remedy):
    require_linear(learner)
    rows = X.copy()
    rows[7, 2] = value
    with pytest.raises(ValueError, match=f"column 2, first in row 7.*{remedy}"):
        learner.fit(rows, y)
    with pytest.raises(ValueError, match=f"column 'c', first in row 7.*{remedy}"):
        learner.fit(pd.DataFrame(X, columns=NAMES), y).transform(pd.DataFrame(rows, columns=NAMES))
    with pytest.raises(ValueError, match=f"column 2.*{remedy}"):
        learner.fit(X, y).transform(rows)


@pytest.mark.filterwarnings("ignore::nearfar.base.warning.DataWarning")
def test_outliers_and_rare_classes(learner):
    rows, labels = base_data(300)
    rows[[5, 50, 150], [1, 2, 0]] = -26000, 9000, 4000
    labels[:3] = 3
    assert_usable(learner.fit(rows, labels), rows)


@pytest.mark.filterwarnings("ignore::nearfar.base.warning.DataWarning")
def test_shuttle(learner, data_folder):
    rows, labels = read_set(data_folder / "large" / "shuttle.csv.gz")
    extremes = np.r_[rows.argmin(axis=0), rows.argmax(axis=0)]
    kept = np.unique(np.r_[:1200, extremes, np.flatnonzero(np.bincount(labels)[labels] < 60)])
    assert_usable(learner.fit(rows[kept], labels[kept]), rows)


@pytest.mark.filterwarnings("error")
def test_defaults_converge_on_the_uci_sets(learner, data_folder, request):
    if not hasattr(learner, "tol"):  # it has no solver of its own to converge
        request.getfixturevalue("hurried")
    paths = sorted((data_folder / "uci").glob("*.csv"))
    assert paths
    for path in paths:
        rows, labels = read_set(path)
        assert_usable(learner.fit(rows, labels), rows)
        assert getattr(learner, "converged_", True), path.name


def test_problem_too_large_for_memory(learner):
    rows = np.broadcast_to(0.0, (400_000, 400_000))
    with pytest.raises(MemoryError, match=r"needs about [\d,.]+ GB.*PCA"):
        learner.fit(rows, np.arange(400_000) % 2)


@pytest.mark.parametrize("target", [X[:, 0], np.round(40 * X[:, 0])], ids=["fractional", "whole"])
def test_continuous_targets_are_not_taken_for_classes(class_learner, target):
    if isinstance(class_learner, nf.AutoMetric):
        assert class_learner.fit(X, target).scoring_ == "knn_r2"
    elif isinstance(class_learner, nf.TableMetric):
        assert nf.evaluation.knn_r2(class_learner.fit_transform(X, target), target) > 0.9
    else:
        with pytest.raises(ValueError, match="MLKR"):
            class_learner.fit(X, target)


def test_row_order_with_pairs(learner, rng):
    constraints_for(learner, y)
    pairs, order = random_pairs(y, 1500), rng.permutation(len(X))
    expected = clone(learner).fit(X, constraints=pairs).transform(X)
    learner.fit(X[order], constraints=pairs[order])
    assert_same_distances(learner.transform(X), expected, 1e-3)
