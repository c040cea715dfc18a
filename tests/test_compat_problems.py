"""metric-learn's parameters pose the problems that they name."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import eigh
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, load_wine

import nearfar as nf
from nearfar.compat import metric_learn as ml

X, y = load_iris(return_X_y=True)
X = X + np.random.default_rng(0).normal(0, 0.01, X.shape)  # no ties
PARTIAL = np.where(np.arange(len(y)) % 5, y, -1 - y)
PAIRS, SIGNS = ml.constraints.wrap_pairs(X, ml.Constraints(y).positive_negative_pairs(60, False, 0))
SUPERVISED = {
    ml.ITML_Supervised: {},
    ml.LSML_Supervised: {},
    ml.MMC_Supervised: {},
    ml.RCA_Supervised: {"n_chunks": 30},
    ml.SCML_Supervised: {},
    ml.SDML_Supervised: {"balance_param": 1e-4},
}


def matrix(learner, *arguments, **options):
    return learner.fit(*arguments, **options).get_mahalanobis_matrix()


@pytest.mark.parametrize(("gamma", "expected"), [(1, 2 / 5), (3, 4 / 13), (np.inf, 1 / 4)])
def test_itml_by_hand(gamma, expected):
    # m - log m + gamma (4m - log 4m) is least at (1 + gamma) / (1 + 4 gamma).
    pairs = [[[0, 7], [4, 7]], [[0, 7], [40, 7]]]
    learned = matrix(ml.ITML(gamma), pairs, [1, -1], bounds=[4, 9])
    assert_allclose(learned, np.diag([expected, 1]), atol=0.01)  # a constant column keeps its prior


def test_sdml_without_sparsity_is_an_inverse():
    differences, prior = PAIRS[:, 0] - PAIRS[:, 1], np.diag([1.0, 2, 3, 4])
    cost = np.linalg.inv(prior) + 1e-4 * (differences.T * SIGNS) @ differences
    assert_allclose(matrix(ml.SDML(1e-4, 0, prior), PAIRS, SIGNS), np.linalg.inv(cost), atol=1e-6)
    assert np.count_nonzero(matrix(ml.SDML(1e-4, 1), PAIRS, SIGNS).round(9)) == 4


def test_a_weight_of_two_repeats_a_quadruplet():
    quadruplets = 10 * np.random.default_rng(0).normal(size=(6, 4, 3))
    weighted = matrix(ml.LSML(), quadruplets, weights=[2, 2, 2, 1, 0, 0])
    assert_allclose(weighted, matrix(ml.LSML(), quadruplets[[0, 0, 1, 1, 2, 2, 3]]), atol=0.02)
    assert not np.allclose(weighted, matrix(ml.LSML(), quadruplets), atol=0.05)


def test_mmc_takes_its_size_from_init_or_diagonal_c():
    near = PAIRS[SIGNS == 1]
    plain = np.sum((near[:, 0] - near[:, 1]) ** 2)
    sizes = [(ml.MMC(init=4 * np.eye(4)), plain / 25), (ml.MMC(diagonal=True, diagonal_c=6), 3)]
    for learner, total in sizes:
        assert np.sum(learner.fit(PAIRS, SIGNS).pair_distance(near) ** 2) == pytest.approx(total)
    assert_array_equal(learner.components_, np.diag(np.diag(learner.components_)))


def test_closed_forms():
    assert_allclose(matrix(ml.Covariance(), X), np.linalg.inv(np.cov(X.T)))
    within = np.mean([np.cov(X[k == PARTIAL].T, bias=True) for k in range(3)], axis=0)
    assert_allclose(matrix(ml.RCA(), X, PARTIAL), np.linalg.inv(within))
    components = ml.LFDA(2, embedding_type="orthonormalized").fit(X, y).components_
    assert_allclose(components @ components.T, np.eye(2), atol=1e-9)
    with pytest.warns(UserWarning, match="regularised"):
        assert np.isfinite(matrix(ml.RCA(), X[[0, 1, 60, 61, 99]], [0, 0, 1, 1, 2])).all()


def test_lfda_is_sugiyamas_on_unscaled_wine_in_any_order():
    rows, classes = (part[::2] for part in load_wine(return_X_y=True))
    n, distances = len(rows), cdist(rows, rows)
    widths = [np.sort(distances[i, classes == classes[i]])[7] for i in range(n)]
    within, between = np.zeros((2, 13, 13))
    for i in range(n):
        for j in range(i):
            outer = np.outer(rows[i] - rows[j], rows[i] - rows[j])
            if classes[i] == classes[j]:
                affinity = np.exp(-(distances[i, j] ** 2) / (widths[i] * widths[j]))
                size = np.sum(classes == classes[i])
                within += affinity / size * outer
                between += affinity * (1 / n - 1 / size) * outer
            else:
                between += outer / n
    ratios, directions = eigh(between, within)
    expected = rows @ directions * np.sqrt(ratios)
    for order in np.arange(n), np.random.default_rng(0).permutation(n):
        mapped = ml.LFDA().fit(rows[order], classes[order]).transform(rows)
        assert_allclose(cdist(mapped, mapped), cdist(expected, expected), rtol=1e-5)


def test_nca_reaches_a_maximum_of_goldbergers_objective():
    classes = np.arange(90) % 2
    rows = np.random.default_rng(0).normal(size=(90, 2)) + np.outer(classes, [1.5, 0])
    rows = rows.round()  # with ties, no map is free of error

    def share_right(entries):
        mapped, total = rows @ entries.reshape(2, 2).T, 0
        for i in range(len(rows)):
            squares = np.delete(np.sum((mapped - mapped[i]) ** 2, axis=1), i)
            chances = np.exp(squares.min() - squares)
            total += chances[np.delete(classes, i) == classes[i]].sum() / chances.sum()
        return total / len(rows)

    start, learned = np.eye(2).ravel(), ml.NCA().fit(rows, classes).components_.ravel()
    best = -minimize(lambda entries: -share_right(entries), start, method="L-BFGS-B").fun
    assert share_right(learned) == pytest.approx(best, abs=2e-3)
    assert best > share_right(start) + 0.02


@pytest.mark.parametrize("kind", [ml.LMNN, ml.NCA, ml.MLKR, ml.LFDA, ml.RCA])
@pytest.mark.parametrize("n_components", [None, 2, 5])
def test_shapes_hold_below_full_rank(kind, n_components):
    wide = np.column_stack([X, X[:, 0], np.ones(len(X))])
    assert kind(n_components=n_components).fit_transform(wide, y).shape == (150, n_components or 6)


@pytest.mark.parametrize(
    ("kind", "name", "values"),
    [
        (ml.ITML_Supervised, "prior", ["identity", "covariance", "random"]),
        (ml.LSML_Supervised, "prior", ["identity", "covariance", "random"]),
        (ml.MMC_Supervised, "n_constraints", [20, None]),
        (ml.RCA_Supervised, "chunk_size", [2, 3]),
        (ml.SCML_Supervised, "beta", [1e-5, 0.01]),
        (ml.SCML_Supervised, "basis", ["lda", "triplet_diffs", np.eye(4)]),
        (ml.SCML_Supervised, "n_basis", [2, None]),
        (ml.SCML_Supervised, "k_genuine", [1, 3]),
        (ml.SCML_Supervised, "k_impostor", [1, 10]),
        (ml.LMNN, "regularization", [0.1, 0.9]),
        (ml.LMNN, "n_neighbors", [1, 3]),
        (ml.NCA, "init", ["identity", "lda", "random"]),
        (ml.MLKR, "init", ["identity", "random"]),
        (ml.LFDA, "k", [None, 7]),
    ],
)
def test_parameters_take_effect(kind, name, values):
    seeded = {} if kind is ml.LFDA else {"random_state": 0}
    options = SUPERVISED.get(kind, {}) | seeded
    first, *others = (matrix(kind(**options, **{name: value}), X, y) for value in values)
    assert not any(np.allclose(first, other, rtol=0.01) for other in others)


@pytest.mark.parametrize("kind", SUPERVISED)
def test_rows_with_negative_labels_play_no_part(kind):
    learner, moved = kind(random_state=0, **SUPERVISED[kind]), X + 9 * (PARTIAL < 0)[:, None]
    assert_array_equal(matrix(learner, X, PARTIAL), matrix(learner, moved, PARTIAL))


@pytest.mark.parametrize("kind", [nf.NCA, nf.MLKR, nf.LMNN])
def test_init_picks_the_local_minimum(kind):
    # Either column separates the classes.
    classes = np.arange(60) % 2
    rows = np.random.default_rng(0).normal(0, 0.05, (60, 2))
    rows[:, 0] += np.where(classes, np.repeat([1, -1], 30), 0)
    rows[:, 1] += np.where(classes, np.resize([1, 1, -1, -1], 60), 0)
    for column, init in enumerate([[[3, 0]], [[0, 0.03]]]):
        learner = kind(n_components=1, init=init).fit(rows * [1, 100], classes)
        assert np.abs(learner.components_[0] * [1, 100]).argmax() == column
    for init, words in [([[1, 2, 3]], "3 columns"), (np.eye(2), "2 rows"), ([[0, 0]], "one point")]:
        with pytest.raises(ValueError, match=words):
            kind(n_components=1, init=init).fit(rows, classes)


def test_pairs_are_distinct_and_of_their_kind():
    a, b, c, d = ml.Constraints(PARTIAL).positive_negative_pairs(500, random_state=0)
    assert (y[a] == y[b]).all() and (a != b).all() and (y[c] != y[d]).all()
    assert len(set(zip(a, b, strict=True))) == len(set(zip(c, d, strict=True))) == 500
    assert PARTIAL[np.concatenate([a, b, c, d])].min() == 0
    for same_length, lengths in [(False, [4, 4, 8, 8]), (True, [4] * 4)]:
        with pytest.warns(UserWarning, match="only 4 similar"):
            drawn = ml.Constraints([0, 0, 1, 1]).positive_negative_pairs(50, same_length)
        assert list(map(len, drawn)) == lengths


def test_chunks_are_whole_and_of_one_class():
    chunks = ml.Constraints(PARTIAL).chunks(39, 3, random_state=0)
    assert_array_equal(np.bincount(chunks[chunks >= 0]), [3] * 39)
    assert all(np.ptp(PARTIAL[chunks == chunk]) == 0 for chunk in range(39))
    assert (chunks[PARTIAL < 0] == -1).all()


def test_all_neighbour_triplets():
    order, expected = cdist(X, X).argsort(axis=1)[:, 1:], []
    for row in np.flatnonzero(PARTIAL >= 0):
        others = order[row][PARTIAL[order[row]] >= 0]
        near, far = others[y[others] == y[row]][:2], others[y[others] != y[row]][:3]
        expected += [(row, b, c) for b in near for c in far]
    assert_array_equal(ml.Constraints(PARTIAL).generate_knntriplets(X, 2, 3), expected)
    learner = nf.SCML(basis=np.eye(4), n_neighbors=2, n_impostors=3, n_triplets="all", scale=None)
    given = learner.fit(X, nf.Triplets(expected, n_samples=len(X))).objective_
    from_labels = learner.fit(X, np.where(PARTIAL < 0, None, y)).objective_
    assert from_labels == pytest.approx(given, rel=2e-3)
