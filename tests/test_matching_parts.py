"""The matcher's mathematics, each part against a slow and plain way to the same answer."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from nearfar.base.resources import SERIAL, start_workers
from nearfar.matching import distance as distance_module
from nearfar.matching.candidates import InvertedIndex
from nearfar.matching.distance import BASIS, MISSING, TOP, Distance, as_levels, fit_distance
from nearfar.matching.grouping import average_linkage, one_to_one
from nearfar.matching.problem import K_WITHIN
from nearfar.matching.spellings import Words, strays
from nearfar.matching.tokens import Tokens, overlap

seeds = st.integers(0, 2**32 - 1)


# The distance


class Program:
    """`fit_distance`'s problem, written out with a dense matrix."""

    def __init__(self, kind, ridge):
        rng, n = np.random.default_rng(0), 3500 if kind == "sampled Hessian" else 150
        truth = rng.random(n) < 0.3
        spread = 0.05 if kind == "separable" else 0.3
        values = np.where(truth, 0.2, 0.7)[:, None] + spread * rng.normal(size=(n, 3))
        self.levels = as_levels(np.where(rng.random((n, 3)) < 0.1, np.nan, values))
        soft = np.where(truth, 0.9, 0.05)
        self.same = {"soft": soft, "all same": np.ones(n), "none same": np.zeros(n)}.get(
            kind, 1.0 * truth
        )
        self.weights, self.ridge = rng.uniform(0.2, 2, n), ridge
        shape = 3, BASIS.shape[1]
        self.centre = Distance(rng.random(shape) * (rng.random(shape) < 0.5), 2.0)

    def fit(self, **options):
        given = self.levels, self.same, self.weights, self.centre, self.ridge
        return fit_distance(*given, **options)

    def objective(self, weights, threshold):
        margins = threshold - BASIS[self.levels].reshape(len(self.levels), -1) @ weights
        risk = self.weights @ (cp.logistic(margins) - cp.multiply(self.same, margins))
        steps = cp.sum_squares(weights - self.centre.weights.ravel())
        steps += distance_module._THRESHOLD_PULL * cp.square(threshold - self.centre.threshold)
        return risk + self.ridge / 2 * steps

    def value(self, distance):
        return self.objective(distance.weights.ravel(), distance.threshold).value

    def solve(self):
        weights, threshold = cp.Variable(self.centre.weights.size), cp.Variable()
        limits = [weights >= 0, threshold >= 0]
        cp.Problem(cp.Minimize(self.objective(weights, threshold)), limits).solve(cp.CLARABEL)
        return Distance.of(np.append(weights.value, threshold.value).clip(0))


@pytest.mark.parametrize(
    ("kind", "ridge"),
    [
        *itertools.product(["hard", "soft", "separable", "all same", "none same"], [0.02, 1]),
        ("sampled Hessian", 1),
    ],
)
def test_the_distance_is_optimal_and_its_gap_is_a_bound(kind, ridge, monkeypatch):
    program = Program(kind, ridge)
    best, found = program.solve(), program.fit(tol=1e-9)
    optimum = program.value(best)
    assert program.value(found) == pytest.approx(optimum, rel=1e-5, abs=1e-6)
    np.testing.assert_allclose(found.point, best.point, atol=0.02)
    for start in None, Distance(np.full_like(best.weights, 5), 0.0):
        usual = program.fit(start=start)
        assert program.value(usual) - optimum - 1e-7 <= usual.gap <= 0.01 * program.value(usual)
    for steps in range(4):  # the bound has to hold far from the optimum too
        monkeypatch.setattr(distance_module, "_MOST_STEPS", steps)
        early = program.fit(tol=0)
        assert early.point.min() >= 0
        assert early.gap >= program.value(early) - optimum - 1e-7


def test_with_no_pairs_the_distance_is_its_centre():
    centre = Program("hard", 1).centre
    found = fit_distance(np.empty((0, 3), np.uint8), np.empty(0), np.empty(0), centre, 1.0)
    np.testing.assert_array_equal(found.point, centre.point)
    assert found.gap == 0


def test_the_distance_is_zero_for_equal_values_and_never_falls():
    distance, levels = Program("hard", 1).fit(), np.tile(np.arange(MISSING + 1), (3, 1)).T
    parts = distance.parts(levels.astype(np.uint8))
    assert not parts[0].any()
    assert np.diff(parts[: TOP + 1], axis=0).min() >= -1e-12
    np.testing.assert_allclose(parts[MISSING], distance.weights[:, -1])
    margins = distance.margins(levels.astype(np.uint8))
    np.testing.assert_allclose(margins, distance.threshold - parts.sum(axis=1))


def test_levels_are_hundredths():
    levels = as_levels(np.array([-1, 0, 0.254, 1, np.inf, np.nan]))
    assert levels.tolist() == [0, 0, 25, TOP, TOP, MISSING]


# One to one


def random_tree(rng, n_pairs):
    pairs, sizes = [(0, 0)], [1, 1]
    for side in rng.integers(2, size=n_pairs - 1):
        old = rng.integers(sizes[1 - side])
        pairs.append((old, sizes[1]) if side else (sizes[0], old))
        sizes[side] += 1
    return np.array(pairs)


def enumerated(pairs, margins, exclusive):
    worlds = np.array(list(itertools.product([0, 1], repeat=len(pairs))))
    for side in np.flatnonzero(exclusive):
        partners = worlds @ (pairs[:, side, None] == np.unique(pairs[:, side]))
        worlds = worlds[partners.max(axis=1) <= 1]
    odds = np.exp(worlds @ margins)
    return odds @ worlds / odds.sum()


@pytest.mark.parametrize("exclusive", list(itertools.product([False, True], repeat=2)))
@given(seed=seeds, n_pairs=st.integers(1, 10), scale=st.sampled_from([1, 5, 25]))
def test_belief_propagation_is_exact_on_a_tree(exclusive, seed, n_pairs, scale):
    rng = np.random.default_rng(seed)
    pairs, margins = random_tree(rng, n_pairs), rng.uniform(-scale, scale, n_pairs)
    expected = enumerated(pairs, margins, exclusive)
    np.testing.assert_allclose(
        one_to_one(pairs, margins, 1.0 - np.array(exclusive)), expected, atol=1e-4
    )


@given(seed=seeds, middle=st.sampled_from([0, 8, 20]))
def test_no_record_has_two_likely_partners_even_with_loops(seed, middle):
    rng = np.random.default_rng(seed)
    pairs = np.argwhere(rng.random((6, 6)) < 0.7)
    chances = one_to_one(pairs, middle + rng.normal(size=len(pairs)), (0, 0))
    for side in pairs[chances > 0.5].T:
        assert len(set(side)) == len(side)


def test_equal_rivals_are_never_likely():
    for margin in np.linspace(0, 40, 81):
        for pairs in [[0, 0], [1, 0]], [[0, 0], [0, 1], [1, 0], [1, 1]]:
            chances = one_to_one(np.array(pairs), np.full(len(pairs), margin), (0, 0))
            assert chances.max() <= 0.5, (margin, pairs)


# Groups


def naive_linkage(chances):
    groups = {frozenset([record]): 1.0 for record in range(len(chances))}
    while len(groups) > 1:
        means = {
            (a, b): chances[np.ix_(list(a), list(b))].mean()
            for a, b in itertools.combinations(groups, 2)
        }
        a, b = max(means, key=means.get)
        if means[a, b] <= 0.5:
            break
        groups[a | b] = min(groups.pop(a), groups.pop(b), means[a, b])
    return groups


@given(seed=seeds, n=st.integers(2, min(K_WITHIN, 14)), density=st.sampled_from([0.3, 0.7, 1]))
def test_average_linkage_equals_a_naive_loop(seed, n, density):
    rng = np.random.default_rng(seed)
    matrix = np.triu(rng.uniform(0.05, 1, (n, n)) * (rng.random((n, n)) < density), 1)
    groups, floors = average_linkage(np.argwhere(matrix), matrix[matrix > 0], n)
    found = {frozenset(np.flatnonzero(groups == group)): floors[group] for group in groups}
    assert found == pytest.approx(naive_linkage(matrix + matrix.T))


# Candidates and tokens


def unit_rows(rng, n, width=60):
    rows = rng.uniform(0.1, 1, (n, width)) * (rng.random((n, width)) < 0.08)
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9)).astype(np.float32)


def check_cosines(found, cosines, products):
    own = np.where(found >= 0, np.take_along_axis(products, found, axis=1), 0)
    np.testing.assert_allclose(cosines, own, atol=1e-6)
    assert np.array_equal(found >= 0, cosines > 0)
    assert all(len(set(row[row >= 0])) == (row >= 0).sum() for row in found)


@given(seed=seeds, n=st.integers(1, 200), k=st.integers(1, 12))
def test_the_index_equals_a_dense_product(seed, n, k):
    rng = np.random.default_rng(seed)
    rows, queries = unit_rows(rng, n), unit_rows(rng, 20)
    queries[0] = 0
    found, cosines = InvertedIndex(csr_array(rows)).nearest(csr_array(queries), k, SERIAL)
    products = queries @ rows.T
    best = -np.sort(-np.pad(products, [(0, 0), (0, k)]))[:, :k]
    np.testing.assert_allclose(cosines, best, atol=1e-6)
    check_cosines(found, cosines, products)


def test_past_its_budget_the_index_gives_true_cosines_on_any_threads(rng):
    n = 9000
    rows = np.c_[unit_rows(rng, n, 400), np.full((n, 3), 0.1, np.float32)]  # tokens of every row
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    index, queries = InvertedIndex(csr_array(rows)), csr_array(rows[-4200:])
    found, cosines = index.nearest(queries, 5, SERIAL)
    assert np.mean(found[:, 0] == np.arange(n - 4200, n)) > 0.99  # the search is not exact here
    check_cosines(found[-50:], cosines[-50:], rows[-50:] @ rows.T)
    with start_workers(2) as workers:
        np.testing.assert_array_equal(index.nearest(queries, 5, workers)[0], found)


token_sets = st.lists(st.sets(st.integers(0, 11)), min_size=1, max_size=5)


@given(token_sets, token_sets)
def test_overlap_equals_python_sets(first, second):
    weight = np.random.default_rng(0).uniform(0.01, 1, 12).astype(np.float32)

    def tokens(sets):
        flat = np.array([token for each in sets for token in sorted(each)], np.uint64)
        return Tokens(np.cumsum([0, *map(len, sets), 0]), flat, weight[flat])

    def mass(tokens):
        return sum(weight[token] ** 2 for token in tokens)

    pairs = np.array(list(itertools.product(range(-1, len(first)), range(-1, len(second)))))
    found = np.transpose(overlap(tokens(first), pairs[:, 0], tokens(second), pairs[:, 1]))
    for (i, j), values in zip(pairs, found, strict=True):
        a, b, expected = [*first, set()][i], [*second, set()][j], [np.nan] * 7
        if a and b:
            expected = [mass(a & b) / m for m in (np.sqrt(mass(a) * mass(b)), mass(a), mass(b))]
            expected += [max(weight[list(each)], default=0) for each in (a & b, a - b, b - a)]
            expected.append(weight[list(a & b)].sum())
        np.testing.assert_allclose(values, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("6a 30 quary rd", "flat 6a 30 quarry road", (0, 1 / 5)),
        ("6a 30 quarry", "6c 3 quarry", (2 / 3, 2 / 3)),
        ("j tarn", "jonas tarn", (0, 0)),
        ("jan brell", "jon brill", (1 / 2, 1 / 2)),
        ("", "tarn", (np.nan, np.nan)),
    ],
)
def test_a_stray_is_a_word_that_the_other_text_has_in_no_spelling(first, second, expected):
    only = np.zeros(1, int)
    found = strays(Words.of([first]), only, Words.of([second]), only)
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-6)
