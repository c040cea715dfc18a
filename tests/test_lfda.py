import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from scipy.linalg import eigh
from scipy.spatial.distance import cdist
from support import assert_same_distances, base_data

import nearfar as nf
from nearfar.base.resources import SERIAL
from nearfar.learners.lfda import local_covariances
from nearfar.pairwise.affinity import affinity_scatter

X, y = base_data(70)
y[:4] = 3, 4, 4, 4  # classes too small for 7 neighbours
X[10:37:3] = X[10]  # more copies than neighbours, so a width of zero


def naive_covariances(X, y, n_neighbors=7):
    n, distances = len(X), cdist(X, X)
    widths = [np.sort(distances[i, y == y[i]])[: n_neighbors + 1][-1] for i in range(n)]
    within, between = np.zeros((2, X.shape[1], X.shape[1]))
    for i, j in combinations(range(n), 2):
        outer = np.outer(X[i] - X[j], X[i] - X[j])
        if y[i] != y[j]:
            between += outer / n
        elif widths[i] * widths[j]:
            affinity = np.exp(-(distances[i, j] ** 2) / (widths[i] * widths[j]))
            within += affinity / np.sum(y == y[i]) * outer
            between += affinity * (1 / n - 1 / np.sum(y == y[i])) * outer
    return within / n, between / n


@pytest.mark.parametrize("n_neighbors", [1, 7, 100])
def test_scatters_match_a_loop_over_pairs(n_neighbors):
    found = local_covariances(X, y, n_neighbors, SERIAL)
    np.testing.assert_allclose(found, naive_covariances(X, y, n_neighbors), atol=1e-11)


def test_affinities_across_tiles(rng):
    rows, widths = rng.normal(size=(1700, 3)) + 5, rng.uniform(0.2, 2, size=1700)
    affinities = np.exp(-cdist(rows, rows, "sqeuclidean") / np.outer(widths, widths))
    expected = rows.T @ (np.diag(affinities.sum(axis=1)) - affinities) @ rows
    np.testing.assert_allclose(affinity_scatter(rows, widths, SERIAL), expected, rtol=1e-8)


@pytest.mark.parametrize("embedding", ["weighted", "plain", "orthonormal"])
@pytest.mark.parametrize(("n_components", "regularization"), [(2, 0), (5, 0.3)])
def test_matches_the_generalised_eigenvectors(embedding, n_components, regularization):
    within, between = naive_covariances(X, y)
    ratios, vectors = eigh(between, within + regularization * np.trace(within) / 5 * np.eye(5))
    ratios, vectors = ratios[-n_components:], vectors[:, -n_components:]
    expected = {
        "weighted": vectors * ratios @ vectors.T,
        "plain": vectors @ vectors.T,
        "orthonormal": vectors @ np.linalg.pinv(vectors),
    }[embedding]
    learner = nf.LFDA(
        n_components=n_components, embedding=embedding, regularization=regularization, scale=None
    )
    np.testing.assert_allclose(learner.fit(X, y).get_mahalanobis_matrix(), expected, atol=1e-7)


def test_unlabeled_rows_are_left_out():
    mapped = nf.LFDA(scale=None, unlabeled=3).fit(X, y).transform(X)
    assert_same_distances(mapped, nf.LFDA(scale=None).fit(X[1:], y[1:]).transform(X), 1e-9)


def test_finds_a_class_on_both_sides_of_another(rng):
    rows, cluster = rng.normal(size=(300, 4)), np.arange(300) % 3
    rows[:, 2] += 8 * cluster
    direction = nf.LFDA(n_components=1).fit(rows, cluster == 1).components_[0]
    assert np.argmax(np.abs(direction) * rows.std(axis=0)) == 2


def test_memory_is_linear_in_the_rows(rng):
    rows, labels = rng.normal(size=(8000, 3)), np.arange(8000) % 2
    nf.LFDA().fit(X, y)  # so that compiling is not counted
    tracemalloc.start()
    try:
        nf.LFDA(n_jobs=1).fit(rows, labels)
        assert tracemalloc.get_traced_memory()[1] < 4000**2
    finally:
        tracemalloc.stop()
