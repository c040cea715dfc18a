"""Neighbour searches against sorting, and simplex weights against a QP solver."""

from unittest import mock

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from nearfar.base.resources import SERIAL
from nearfar.neighbors import search as neighbors
from nearfar.neighbors.search import Search
from nearfar.solvers.convex_hull import hull_weights


@given(st.integers(2, 150), st.integers(1, 8), st.booleans(), st.integers(0, 99))
def test_nearest_rows_match_a_stable_sort(n, count, grouped, seed):
    rng = np.random.default_rng(seed)
    grid, groups = (
        rng.integers(4, size=(n, 3)),
        rng.integers(3, size=n) if grouped else np.arange(n),
    )
    with mock.patch.multiple(neighbors, _HEIGHT=17, _WIDTH=64, _MOST_CANDIDATES=900):
        found = neighbors.nearest_rows(0.1 * grid + 7, count, SERIAL, groups if grouped else None)
    for row in range(n):
        order = np.argsort(np.sum((grid - grid[row]) ** 2, axis=1), kind="stable")
        expected = [other for other in order if groups[other] != groups[row]] + [-1] * count
        assert list(found[row]) == expected[:count]


@pytest.mark.parametrize(("width", "count"), [(2, 12), (5, 12), (20, 12), (3, 1), (8, 30)])
@pytest.mark.parametrize("repeats", [False, True])
def test_simplex_weights_reach_the_least_residual(width, count, repeats, rng):
    X = rng.normal(size=(40, width)) * np.geomspace(1, 1e-2, width)
    if repeats:
        X[20:] = X[rng.integers(8, size=20)]
    found = neighbors.nearest_rows(X, count, SERIAL)
    weights = hull_weights(X, found, SERIAL)
    assert weights.min() >= 0
    np.testing.assert_allclose(weights.sum(axis=1), 1)

    best = cp.Variable(weights.shape, nonneg=True)
    errors = [cp.sum_squares(X[row] - best[row] @ X[found[row]]) for row in range(len(X))]
    cp.Problem(cp.Minimize(sum(errors)), [cp.sum(best, axis=1) == 1]).solve(cp.CLARABEL)
    ours = np.sum((X - np.einsum("nk,nkd->nd", weights, X[found])) ** 2, axis=1)
    assert np.all(ours <= np.array([error.value for error in errors]) + 1e-9)


@given(st.integers(1, 120), st.integers(1, 9), st.sampled_from([1, 1e10, 1e30]), st.integers(0, 99))
def test_every_tied_row_is_found_however_far_some_rows_are(n, k, far, seed):
    rng = np.random.default_rng(seed)
    rows, queries = (1.0 * rng.integers(4, size=(size, 3)) for size in (n, 20))
    rows[::7, 0] *= far
    with mock.patch.multiple(neighbors, _HEIGHT=7, _WIDTH=64, _MOST_CANDIDATES=300):
        parts = neighbors.Search(rows).summarise(queries, k, lambda near: near, SERIAL)
    for near in parts:
        for query, exact in enumerate(cdist(queries[near.queries], rows)):
            entries, last = near.owners == query, np.sort(exact)[min(k, n) - 1]
            assert set(near.rows[entries]) == set(np.flatnonzero(exact <= last * (1 + 5e-10)))
            np.testing.assert_allclose(near.distances[entries], exact[near.rows[entries]])
            assert near.shares[entries].sum() == pytest.approx(min(k, n))


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_rows_that_float32_cannot_tell_apart_are_in_order(unit, rng):
    rows = unit * (rng.normal(size=(5, 8))[np.arange(400) % 5] + 1e-7 * rng.normal(size=(400, 8)))
    expected = np.argsort(cdist(rows / unit, rows / unit), axis=1)[:, 1:4]
    assert np.mean(neighbors.nearest_rows(rows, 3, SERIAL) == expected) > 0.995


@pytest.mark.parametrize("kind", ["falling", "grid", "far", "offset"])
def test_boxes_change_no_answer(kind, rng, monkeypatch):
    rows = rng.normal(size=(3000, 16)) * 0.6 ** np.arange(16)
    rows = {"grid": rows.round(), "offset": rows + 1e7}.get(kind, rows)
    if kind == "far":
        rows[::500, 0], rows[7, 9] = 1e15 * np.arange(6), -1e30
    queries, groups = np.vstack([rows[:40], 3 * rows[500:520]]), np.arange(3000) // 4

    def found():
        search = Search(rows)
        (near,) = search.summarise(queries, 9, lambda near: near, SERIAL, (groups[:60], groups))
        return search, near

    _, expected = found()
    monkeypatch.setattr("nearfar.neighbors.regions.FEWEST_ROWS", 1000)
    monkeypatch.setattr("nearfar.neighbors.regions.ROWS_IN_A_BOX", 128)
    search, near = found()
    assert search._boxes
    for ours, theirs in zip(near[1:], expected[1:], strict=True):
        np.testing.assert_array_equal(ours, theirs)
