"""Neighbour searches against sorting, and simplex weights against a QP solver."""

from contextlib import contextmanager
from unittest import mock

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from nearfar.base.resources import SERIAL
from nearfar.neighbors import panels
from nearfar.neighbors import search as neighbors
from nearfar.neighbors.close_pairs import close_pairs
from nearfar.neighbors.search import Search
from nearfar.solvers.convex_hull import hull_weights


@contextmanager
def small_steps(compiled):
    """Few rows then take the paths of many."""
    few = 0 if compiled else 10**6
    with (
        mock.patch.multiple(neighbors, _HEIGHT=17, _FEW_ROWS=few, _SAMPLE=64),
        mock.patch.multiple(panels, _TILE=1000, _MOST_CANDIDATES=500, _CROWD=2),
    ):
        yield


@given(st.integers(2, 150), st.integers(1, 8), st.booleans(), st.booleans(), st.integers(0, 99))
def test_nearest_rows_match_a_stable_sort(n, count, grouped, compiled, seed):
    rng = np.random.default_rng(seed)
    grid, groups = (
        rng.integers(4, size=(n, 3)),
        rng.integers(3, size=n) if grouped else np.arange(n),
    )
    with small_steps(compiled):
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
    with small_steps(compiled=seed % 2):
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
    monkeypatch.setattr(neighbors, "_FEW_ROWS", 0)
    monkeypatch.setattr("nearfar.neighbors.regions.FEWEST_ROWS", 1000)
    monkeypatch.setattr("nearfar.neighbors.regions.ROWS_IN_A_BOX", 128)
    search, near = found()
    assert search._sieve._boxes
    for ours, theirs in zip(near[1:], expected[1:], strict=True):
        np.testing.assert_array_equal(ours, theirs)


def tied_levels(query, rows, k):
    """The rule for ties, one row at a time: the first k rows, and their distances."""
    exact = np.sqrt(((rows - query) ** 2).sum(axis=1))
    blurs = 1e-14 * np.where(rows != query, np.abs(query), 0).max(axis=1)
    order, levels = np.argsort(exact, kind="stable"), np.empty(len(rows))
    leader = order[0]
    for row in order:
        if exact[row] > exact[leader] * (1 + 5e-10) + max(blurs[leader], blurs[row]):
            leader = row
        levels[row] = exact[leader]
    first = np.argsort(levels, kind="stable")[:k]
    return levels[first], first


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("noise", [0, 1e-15, 1e-12, 1e-9, 1e-6])
def test_copies_and_near_copies_follow_the_rule_for_ties(noise, compiled, rng):
    rows = 1 + rng.integers(2, size=(900, 3)) + noise * rng.normal(size=(900, 3))
    queries, groups = np.r_[rows[:6], rng.normal(size=(6, 3)), [[1.5] * 3]], np.arange(900) // 400
    own = np.arange(13) % 3
    with small_steps(compiled):
        search = Search(rows)
        plain, apart = (search.nearest(queries, 5, SERIAL, each) for each in (None, (own, groups)))
    for i, query in enumerate(queries):
        for (distances, found), allowed in (plain, groups >= 0), (apart, groups != own[i]):
            levels, first = tied_levels(query, rows[allowed], 5)
            assert list(found[i]) == list(np.flatnonzero(allowed)[first])
            np.testing.assert_allclose(distances[i], levels, rtol=1e-13)


@pytest.mark.parametrize("kind", ["copies", "near copies", "ties"])
def test_a_crowd_of_rows_is_not_measured_and_sorted_for_every_query(kind, rng):
    rows = 1.0 * rng.integers(2, size=(12_000, 14 if kind == "ties" else 2))
    rows += 1e-9 * rng.normal(size=rows.shape) * (kind == "near copies")
    queries = np.full((20, 14), 0.5) if kind == "ties" else rows[:20]
    with mock.patch.object(neighbors, "settle", wraps=neighbors.settle) as settle:
        Search(rows).nearest(queries, 5, SERIAL)
    assert len(settle.call_args.args[3]) <= 20 * 10


@pytest.mark.parametrize("unit", [1e-42, 1, 1e38])
def test_rows_in_float32_give_what_they_give_in_float64(unit, rng):
    rows = (unit * rng.uniform(-3, 3, size=(500, 6))).astype(np.float32)
    found = (Search(rows, as_given).nearest(rows[:30], 4, SERIAL) for as_given in (False, True))
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("grouped", [False, True])
def test_a_far_clump_is_searched_from_its_own_centre(grouped, rng):
    rows = rng.normal(size=(1500, 3))
    rows[::3, 0] -= 999
    queries = np.r_[rows[:30], rows[:90:3] + np.c_[0:30, np.zeros((30, 2))]]
    groups = (np.arange(60) % 2, np.arange(1500) % 6) if grouped else None
    with small_steps(compiled=True):
        search = Search(rows)
        found = search.nearest(queries, 7, SERIAL, groups)[1]
    exact = cdist(queries, rows) + (1e9 * np.equal.outer(*groups) if groups else 0)
    np.testing.assert_array_equal(found, np.argsort(exact)[:, :7])
    assert any(search._in_clump.values())


@pytest.mark.parametrize("kind", ["normal", "falling", "spikes", "lengths", "near copies"])
def test_sixteen_bits_change_no_answer(kind, rng, monkeypatch):
    rows = rng.normal(size=(700, 101))
    rows = {
        "normal": rows,
        "falling": rows * 0.3 ** np.arange(101),
        "spikes": np.eye(101)[np.arange(700) % 101] + 1e-5 * rows,
        "lengths": np.r_[rows[:600], rows[600:] * np.geomspace(1e-30, 1e30, 100)[:, None]],
        "near copies": rows[np.arange(700) % 70] + 1e-4 * rows,
    }[kind]
    queries, limit = rows[::11], np.quantile(cdist(rows[:20], rows, "sqeuclidean"), 0.02)

    def found():
        search = Search(rows)
        pairs = close_pairs(search, queries, limit, SERIAL, 10**6)
        return search, (*search.nearest(queries, 5, SERIAL), *pairs)

    _, expected = found()
    monkeypatch.setattr(neighbors, "pays", lambda width: True)
    monkeypatch.setattr("nearfar.neighbors.regions.FEWEST_ROWS", 100)
    monkeypatch.setattr("nearfar.neighbors.regions.ROWS_IN_A_BOX", 128)
    with small_steps(compiled=True):
        search, given = found()
    assert search._narrowing.short
    for ours, theirs in zip(given, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_one_row_with_many_copies_does_not_make_the_close_pairs_seem_too_many(rng):
    rows = rng.normal(size=(3000, 4))
    rows[:20] = rows[0]
    assert len(close_pairs(Search(rows), None, 1e-9, SERIAL, 200).rows) == 190
