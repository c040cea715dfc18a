from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import base_data, random_pairs

import nearfar as nf
from nearfar.fitting.space import canonical_order
from nearfar.supervision import LabeledPairs, Targets, Unsupervised
from nearfar.supervision.conversion import triplets_from_pairs
from nearfar.supervision.drawing import ClassSampler
from nearfar.supervision.labels import read_labels


@pytest.mark.parametrize(
    ("indices", "cause"),
    [
        ([[0, 1], [2, 5], [9, 0]], "pair 1 has row number 5"),
        ([[0, 1], [2, 3], [-1, 0]], "pair 2 has row number -1"),
        ([[0, 1], [2.5, 3], [1, 0]], "pair 1 has row number 2.5"),
        ([[0, 1], [np.nan, 3], [1, 0]], "pair 1 has row number nan"),
        ([[0, 1], [2, 3, 4], [1, 0]], r"pair 1 is \[2, 3, 4\]"),
        ([[0, 1, 2]] * 3, r"shape \(m, 2\).*pair 0"),
        ([0, 1, 2], r"shape \(m, 2\)"),
        ([["a", "b"]] * 3, "row numbers"),
        ([[True, False]] * 3, "row numbers"),
    ],
)
def test_bad_row_numbers_are_named(indices, cause):
    with pytest.raises(ValueError, match=cause):
        nf.Pairs(indices, [True, False, True], n_samples=5)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: nf.Pairs([[0, 1]], [2], n_samples=3), "pair 0 has 2"),
        (lambda: nf.Pairs([[0, 1]], ["no"], n_samples=3), "pair 0 has no"),
        (lambda: nf.Pairs([[0, 1]], [1, 0], n_samples=3), r"shape \(1,\)"),
        (lambda: nf.Triplets([[0, 1, 2]], n_samples=3, weights=[-1]), "triplet 0 has weight"),
        (lambda: nf.Quadruplets([[0, 1, 2, 3]], n_samples=3), "quadruplet 0 has row number 3"),
        (lambda: nf.Chunks([[0, 1], [2, 7]], n_samples=3), "chunk 1 has row number 7"),
        (lambda: nf.Chunks([[0, 1], [2, 1]], n_samples=3), "chunk 1 repeats row 1"),
        (lambda: nf.Chunks([0, 0, 1], n_samples=3), "list of row numbers"),
    ],
)
def test_bad_constraints(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()


@given(st.lists(st.integers(0, 11), unique=True, min_size=1))
def test_indexing_keeps_the_constraints_inside_the_rows(rows):
    pairs = random_pairs(np.arange(12) % 3, 40, weights=np.arange(40))
    subset = pairs[rows]
    inside = [k for k, pair in enumerate(pairs.indices) if set(pair) <= set(rows)]
    assert subset.shape == (len(subset),) == (len(rows),)
    np.testing.assert_array_equal(np.array(rows)[subset.indices], pairs.indices[inside])
    np.testing.assert_array_equal(subset.similar, pairs.similar[inside])
    np.testing.assert_array_equal(subset.weights, inside)


def test_errors_that_say_how_to_pass_constraints():
    X, _ = base_data()
    with pytest.raises(ValueError, match="It takes: labels as y, Pairs, Triplets"):
        nf.LLML().fit(X, constraints=nf.Quadruplets([[0, 1, 2, 3]], n_samples=120))
    with pytest.raises(ValueError, match="no constraints"):
        nf.LLML().fit(X[:5], constraints=nf.Pairs([[7, 8]], [True], n_samples=120)[:5])


@pytest.mark.parametrize(("kind", "n_possible"), [("similar", 4), ("dissimilar", 11)])
def test_pairs_are_drawn_uniformly(kind, n_possible, rng):
    names = ["a", "b", None, "a", "c", "a", "b"]
    drawn = getattr(ClassSampler(read_labels(names), rng), f"{kind}_pairs")(20000)
    counts = Counter(tuple(sorted(pair)) for pair in drawn)
    assert len(counts) == n_possible
    assert all((names[i] == names[j]) == (kind == "similar") and i != j for i, j in counts)
    np.testing.assert_allclose(list(counts.values()), 20000 / n_possible, rtol=0.1)


@given(st.lists(st.tuples(*[st.sampled_from([-2.5, -1e-9, -0.0, 0.0, 1, 1e9])] * 3), min_size=1))
def test_canonical_order_sorts_rows(rows):
    assert list(canonical_order(np.array(rows, float))) == sorted(
        range(len(rows)), key=rows.__getitem__
    )


def test_triplets_are_drawn_uniformly_and_may_repeat_the_anchor(rng):
    names = ["a", "b", None, "a", "c"]
    counts = Counter(map(tuple, ClassSampler(read_labels(names), rng).triplets(20000)))
    assert set(counts) == {
        (i, j, k) for i, j, k in product([0, 1, 3, 4], repeat=3) if names[i] == names[j] != names[k]
    }
    np.testing.assert_allclose(list(counts.values()), 20000 / len(counts), rtol=0.12)


def test_pairs_that_share_a_row_become_triplets():
    pairs = nf.Pairs([[0, 1], [2, 0], [0, 3], [4, 1], [5, 6]], [1, 0, 0, 0, 1], n_samples=7)
    assert triplets_from_pairs(pairs).indices.tolist() == [[0, 1, 2], [0, 1, 3], [1, 0, 4]]
    with pytest.raises(ValueError, match="no triplets"):
        triplets_from_pairs(nf.Pairs([[0, 1], [2, 3]], [1, 0], n_samples=4))


EVERY_KIND = [
    read_labels(["b", None, "a", "b", "a", "c"]),
    Targets(np.array([0.5, np.nan, 2, 3, 4, 5])),
    Unsupervised(6),
    nf.Pairs([[0, 3], [2, 5]], [True, False], n_samples=6, weights=[1, 2]),
    nf.Triplets([[0, 3, 2]], n_samples=6),
    nf.Quadruplets([[0, 3, 2, 5]], n_samples=6),
    nf.Chunks([[0, 3], [2, 4]], n_samples=6),
]
EVERY_KIND.append(LabeledPairs(EVERY_KIND[0], nf.Pairs([[0, 3]], [True], n_samples=6)))


@pytest.mark.parametrize("given", EVERY_KIND, ids=lambda given: type(given).__name__)
def test_every_kind_takes_rows_and_joins(given):
    backwards = given[np.arange(6)[::-1]]
    both = given.joined(backwards)
    assert len(both) == 12
    assert not both.known[1]
    np.testing.assert_array_equal(both.known, np.r_[given.known, given.known[::-1]])
    np.testing.assert_array_equal(both.strata >= 0, both.known)
    np.testing.assert_array_equal(both.values[:6], both.values[:5:-1])
    assert {*map(tuple, both[np.arange(6, 12)].links)} == {*map(tuple, 5 - given.links)}
