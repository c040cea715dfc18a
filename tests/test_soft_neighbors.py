"""NCA and MLKR against dense arithmetic and finite differences."""

import os
import subprocess
import sys
from functools import partial
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.neighbors import KNeighborsRegressor
from support import base_data, numeric_gradient

import nearfar as nf
from nearfar.base.resources import SERIAL
from nearfar.fitting.parts.soft_neighbors import penalised_loss, telling_axes
from nearfar.pairwise.softmax import SoftNeighborLoss


def dense_loss(X, targets, classify, factor):
    distances = cdist(X @ factor.T, X @ factor.T, "sqeuclidean")
    np.fill_diagonal(distances, np.inf)
    chances = softmax(-distances, axis=1)
    if classify:
        return np.mean(np.sum(chances * (targets[:, None] != targets), axis=1))
    return np.mean((chances @ targets - targets) ** 2)


@pytest.mark.parametrize("classify", [True, False])
@given(st.integers(2, 200), st.integers(1, 4), st.sampled_from([0.1, 1, 4]), st.integers(0, 99))
def test_loss_and_gradient(classify, n, rank, size, seed):
    rng = np.random.default_rng(seed)
    X, factor = rng.normal(size=(n, 4)), size * rng.normal(size=(rank, 4))
    targets = rng.integers(3, size=n) if classify else rng.normal(size=n)
    naive = partial(dense_loss, X, targets, classify)
    expected = numeric_gradient(naive, factor)
    for dtype, error in (np.float64, 1e-7), (np.float32, 1e-3):
        with mock.patch("nearfar.pairwise.softmax._MOST_IN_A_TASK", 53):
            value, gradient = SoftNeighborLoss(X, targets, classify, SERIAL, dtype)(factor)
        assert value == pytest.approx(naive(factor), abs=error)
        np.testing.assert_allclose(gradient, expected, atol=error)


@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-7), (np.float32, 1e-4)])
def test_a_factor_of_many_rows_has_the_right_gradient(dtype, error, rng):
    X, factor = rng.normal(size=(70, 3)), 0.2 * rng.normal(size=(37, 3))
    targets = rng.integers(3, size=70)
    gradient = SoftNeighborLoss(X, targets, True, SERIAL, dtype)(factor)[1]
    expected = numeric_gradient(partial(dense_loss, X, targets, True), factor)
    np.testing.assert_allclose(gradient, expected, atol=error)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1e8, 1e16, 1e30])
def test_a_huge_factor_has_the_nearest_neighbours_error(dtype, size, rng):
    X, targets, factor = rng.normal(size=(37, 3)), rng.integers(2, size=37), size * np.eye(3)
    value = SoftNeighborLoss(X, targets, True, SERIAL, dtype)(factor)[0]
    assert value == pytest.approx(dense_loss(X, targets, True, factor))


def test_the_lanes_are_as_wide_as_the_cached_kernels():
    command = [sys.executable, "-c", "from nearfar.base import lanes; print(lanes.BYTES)"]
    for features, width in ("+avx2", 64), ("+avx2,+avx512f", 128):
        environment = os.environ | {"NUMBA_CPU_FEATURES": features}
        assert int(subprocess.check_output(command, env=environment)) == width


def test_penalty_gradient(rng):
    loss = SoftNeighborLoss(*base_data(30), True, SERIAL)
    origin, factor = rng.normal(size=(2, 3, 5))
    objective = partial(penalised_loss, loss, origin, 0.1)
    expected = numeric_gradient(lambda x: objective(x).value, factor)
    np.testing.assert_allclose(objective(factor).gradient, expected, atol=1e-7)


@pytest.mark.parametrize("n", [120, 1200])
@pytest.mark.parametrize("classify", [True, False])
def test_without_a_penalty_the_objective_is_the_papers(classify, n):
    X, y = base_data(n)
    learner = (nf.NCA if classify else nf.MLKR)(regularization=0, n_components=2).fit(X, y)
    expected = dense_loss(X, y if classify else y / y.std(), classify, learner.components_)
    assert learner.objective_ == pytest.approx(expected, abs=1e-4)
    assert learner.objective_ < learner.history_[0]
    assert learner.duality_gap_ is None


def test_penalty_keeps_nca_from_fitting_noise(rng):
    X, y = rng.normal(size=(60, 20)), np.arange(60) % 2
    free, held = (nf.NCA(regularization=r).fit(X, y).components_ for r in (0, 100))
    assert dense_loss(X, y, True, free) < 0.1 < 0.3 < dense_loss(X, y, True, held)


def test_mlkr_finds_the_columns_that_matter(rng):
    X = rng.normal(size=(600, 8))
    y = 1e6 + 50 * (np.sin(2 * X[:, 0]) + X[:, 1])
    Z = nf.MLKR().fit(X, np.where(np.arange(600) < 300, y, np.nan)).transform(X)
    plain, learned = (
        KNeighborsRegressor(3).fit(R[:300], y[:300]).score(R[300:], y[300:]) for R in (X, Z)
    )
    assert learned > 0.9 > 0.7 > plain


@pytest.mark.parametrize(
    ("y", "cause"), [(["a", "b", "a"], "NCA"), ([1, 1, 1], "distinct"), ([1, np.inf, 2], "row 1")]
)
def test_mlkr_refuses_unusable_targets(y, cause):
    with pytest.raises(ValueError, match=cause):
        nf.MLKR().fit(np.eye(3), y)


def test_many_rows_on_one_line_are_resolved():
    X, y = base_data(3000)
    learner = nf.NCA(regularization=0, n_components=1).fit(X[:, :1], y)
    expected = dense_loss(X[:, :1], y, True, learner.components_)
    assert learner.objective_ == pytest.approx(expected, abs=1e-5)


def pictures(n, rng):
    """Twenty pixels show the class, and forty at the edge have a rare speck of ink."""
    y = np.arange(n) % 4
    middle = (rng.uniform(size=(4, 20))[y] + 0.5 * rng.normal(size=(n, 20))).clip(0, 1)
    return np.hstack([middle, rng.random((n, 40)) < 0.02]), y


def test_nca_measures_pixels_by_their_ranges_in_any_units(rng):
    X, y = pictures(400, rng)
    units = 10 ** rng.uniform(-2, 2, 60)
    wanted = nf.NCA(scale="global").fit(X, y).metric_.pairwise(X[:9])
    found = nf.NCA().fit(X * units, y).metric_.pairwise(X[:9] * units)
    np.testing.assert_allclose(found, wanted, rtol=0.01)


@pytest.mark.parametrize("setting", [{"regularization": 1.0}, {"init": np.eye(3, 60)}])
def test_a_setting_turns_nca_to_standardised_columns(setting, rng):
    X, y = pictures(200, rng)
    given, named = (
        nf.NCA(n_components=3, **setting, **more) for more in ({}, {"scale": "columns"})
    )
    np.testing.assert_array_equal(given.fit(X, y).components_, named.fit(X, y).components_)


def test_large_wide_nca_learns_a_faint_direction_that_tells_and_keeps_the_others(rng):
    y = np.arange(2600) % 2
    X = rng.normal(size=(2600, 6)) @ rng.normal(size=(6, 110)) + 0.3 * rng.normal(size=(2600, 110))
    X[:, 0] = X[:, 1] + 1.5 * y + 0.05 * rng.normal(size=2600)
    learner = nf.NCA().fit(X[:2100], y[:2100])
    Z = learner.transform(X)
    assert Z.shape[1] == 110
    assert learner.problem_ == "all 2,100 rows, compared within 2 blocks"
    assert nf.evaluation.precision_at_1(X[2100:], y[2100:], X[:2100], y[:2100]) < 0.8
    assert nf.evaluation.precision_at_1(Z[2100:], y[2100:], Z[:2100], y[:2100]) > 0.95


def test_an_axis_is_learned_if_it_varies_much_or_tells_the_classes_apart(rng):
    y = np.arange(3000) % 2
    mapped = rng.normal(size=(3000, 6)) + np.outer(y, [0.5, 0.5, 0, 0, 2, 0])
    mapped = (mapped - mapped.mean(axis=0)) * [9, 9, 1, 1, 0.01, 0.01]
    assert np.flatnonzero(telling_axes(mapped, y, 1)).tolist() == [0, 1, 4]


def test_a_narrow_map_of_many_wide_rows_starts_where_the_classes_differ(rng):
    y = np.arange(2100) % 2
    X = rng.normal(size=(2100, 6)) @ rng.normal(size=(6, 110)) + 0.3 * rng.normal(size=(2100, 110))
    X[:, 0] += 2 * y
    assert nf.NCA(n_components=2).fit(X, y).history_[0] < 0.05
