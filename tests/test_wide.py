"""Sparse rows, and the factored path."""

import tracemalloc
from functools import cache

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from support import assert_same_distances, base_data, random_pairs, random_triplets

import nearfar as nf
from nearfar.base.resources import SERIAL, start_workers
from nearfar.fitting.sketch import principal_sketch
from nearfar.fitting.space import Columns
from nearfar.pairwise.tiles import cross_product, project

FACTORED = [nf.LLML, nf.SHLML, nf.LRMLMR, nf.NCA, nf.MLKR, nf.LMNN, nf.Contrastive]


@cache
def documents(n, width):
    """Each class has ten words of its own, among louder common words and many rare ones."""
    rng, y = np.random.default_rng(0), np.arange(n) % 4
    own, common = 10 * y[:, None] + rng.integers(10, size=(n, 4)), rng.integers(40, 60, (n, 5))
    words = np.hstack([own, common, rng.integers(60, width, (n, 4))])
    counts = np.tile(np.repeat([1.0, 2, 0.5], [4, 5, 4]), n)
    return sparse.csr_array((counts, words.ravel(), 13 * np.arange(n + 1)), shape=(n, width)), y


@pytest.fixture
def all_factored(monkeypatch):
    monkeypatch.setattr("nearfar.fitting.plan.Plan.sketch_width", lambda *_: 5)


def test_sparse_columns_are_summarised_as_dense_ones(rng):
    X = rng.normal(size=(30, 6)) * (rng.random((30, 6)) < [0, 0.2, 0.5, 1, 1, 1])
    X[:, 4:] = np.abs(X[:, 4:]) * [1, -1]
    expected = X.min(axis=0), X.max(axis=0), X.mean(axis=0), X.std(axis=0)
    np.testing.assert_allclose(Columns.of(sparse.csr_array(X)), expected)
    merged = Columns.merged([Columns.of(X[:7]), Columns.of(X[7:])], [7, 23])
    np.testing.assert_allclose(merged, expected)


@pytest.mark.parametrize("shape", [(20, 50), (50, 20)])
def test_a_full_sketch_keeps_every_distance(shape, rng):
    X = rng.normal(size=shape) + 3
    sketch, axes = principal_sketch(sparse.csr_array(X), 20, SERIAL)
    assert_same_distances(sketch, X, 1e-8)
    np.testing.assert_allclose((X - X.mean(axis=0)) @ axes, sketch, atol=1e-8)


@pytest.mark.parametrize("method", FACTORED)
def test_the_factored_path_learns_without_a_dense_or_square_array(method):
    X, y = documents(500, 40_000)
    learner = method(n_components=3, scale="global")
    tracemalloc.start()
    learner.fit(X[:300], y[:300])
    Z, peak = learner.transform(X), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 300 * 40_000 / 2
    assert learner.duality_gap_ is None
    assert not learner.center_.any()
    assert nf.evaluation.knn_accuracy(Z[300:], y[300:], Z[:300], y[:300]) > 0.9


@pytest.mark.parametrize(
    ("method", "draw"),
    [
        (nf.LLML, None),
        (nf.SHLML, random_pairs),
        (nf.LMNN, random_triplets),
        (nf.LRMLMR, random_triplets),
        (nf.LMNN, None),
    ],
)
def test_a_factor_as_wide_as_the_rows_reaches_the_certified_optimum(method, draw, monkeypatch):
    X, y = base_data()
    supervision = draw(y, 400) if draw else y
    convex = method(tol=1e-5).fit(X, supervision)
    monkeypatch.setattr("nearfar.fitting.plan.Plan.sketch_width", lambda *_: 5)
    narrow = method(n_components=5, tol=1e-5).fit(X, supervision)
    assert narrow.duality_gap_ is None
    assert 1 - 1e-4 < narrow.objective_ / convex.objective_ < 1.01


@pytest.mark.usefixtures("all_factored")
@pytest.mark.parametrize("method", FACTORED)
def test_the_factored_path_reads_sparse_and_dense_alike_and_starts_warm(method):
    X, y = base_data()
    learner = method(n_components=2, warm_start=True)
    dense = clone(learner).fit(X, y).transform(X)
    first = learner.fit(sparse.coo_matrix(X), y).objective_
    assert np.corrcoef(dense[:, 0], learner.transform(X)[:, 0])[0, 1] > 0.95
    assert learner.fit(sparse.csc_array(X), y).objective_ <= 1.05 * first


def test_others_work_in_the_span_or_name_a_learner_that_fits(learner):
    if learner._needs.keeps_sparse:
        pytest.skip("takes any sparse rows")
    X, y = documents(40, 3000)
    if learner._needs.in_span:
        expected = clone(learner).fit(X.toarray(), y).transform(X.toarray())
        found = learner.fit(X, y).transform(X)
        assert found.shape[1] < 40
        np.testing.assert_allclose(found, learner.transform(X.toarray()), atol=1e-9)
        if isinstance(learner, nf.LLML | nf.RCA | nf.Covariance | nf.LFDA):
            assert_same_distances(found, expected, 0.1)  # the rest draw rows, or have ties
    with pytest.raises(ValueError, match=r"dense.*Contrastive.*n_components"):
        learner.fit(*documents(3000, 40_000))


def test_a_non_finite_sparse_cell_is_named():
    X = sparse.lil_array((300, 500))
    X[5, 3], X[200, 400] = 1, np.nan
    with pytest.raises(ValueError, match="NaN in column 400, first in row 200"):
        nf.NCA(n_components=2).fit(X, np.arange(300) % 2)


@pytest.mark.usefixtures("all_factored")
@pytest.mark.parametrize("method", [nf.LLML, nf.Contrastive])
def test_a_huge_offset_in_a_sparse_column_changes_nothing(method):
    X, y = base_data()
    plain, shifted = (
        method(n_components=2).fit(sparse.csr_array(X + np.eye(5)[1] * offset), y).objective_
        for offset in (0, 1e9)
    )
    assert shifted == pytest.approx(plain, rel=0.3 if method is nf.Contrastive else 0.01)


@pytest.mark.usefixtures("all_factored")
def test_the_factored_path_reports_a_zero_metric():
    with pytest.warns(UserWarning, match="zero metric"):
        assert nf.LRMLMR(n_components=2, rank_penalty=1e9).fit(*base_data()).rank_ == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sparse_products_equal_dense_ones(dtype, rng):
    """Rows have from 0 to a dozen entries, and are more than one task takes."""
    dense = (rng.normal(size=(600, 40)) * (rng.random((600, 40)) < 0.1)).astype(dtype)
    factor, pulled = rng.normal(size=(37, 40)), rng.normal(size=(600, 37)).astype(dtype)
    with start_workers(2) as workers:
        mapped = project(sparse.csr_array(dense), factor, workers)
        gradient = cross_product(pulled, sparse.csr_array(dense), workers)
    assert mapped.dtype == dtype
    np.testing.assert_allclose(mapped, dense @ factor.T, atol=1e3 * np.finfo(dtype).eps)
    np.testing.assert_allclose(gradient, pulled.T @ dense, atol=1e3 * np.finfo(dtype).eps)
