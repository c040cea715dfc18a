"""Small codes keep the neighbours, and come out the same every time."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist

import nearfar as nf
from nearfar.codes import planes

pytestmark = pytest.mark.filterwarnings("error")
RNG = np.random.default_rng(0)
X = (RNG.normal(size=(12, 20))[np.arange(300) % 12] + RNG.normal(size=(300, 20)) / 2) + 9
METRIC = nf.Metric(np.diag(0.8 ** np.arange(20)))


def kept(bits, X=X):
    """The share of the last rows' 5 nearest that are among their 15 nearest by bits."""
    Z = METRIC.transform(X)
    true = cdist(Z[200:], Z[:200]).argsort()[:, :5]
    found = cdist(bits[200:], bits[:200], "hamming").argsort()[:, :15]
    return np.mean([np.isin(*pair) for pair in zip(true, found, strict=True)])


def test_bits_keep_more_neighbours_than_plain_signs():
    codes = nf.Quantizer(METRIC, X[:200]).transform(X)
    assert codes.shape == (300, 3) and codes.dtype == np.uint8
    assert kept(np.unpackbits(codes, axis=1)) > kept(X > X.mean(axis=0)) + 0.05


def test_training_keeps_more_neighbours_than_the_rotation_alone(rng, monkeypatch):
    rows = rng.normal(size=(1100, 20))
    monkeypatch.setattr(planes, "_POOL", 256)
    monkeypatch.setattr(planes, "_QUERIES", 128)

    def share(n_rows):
        codes = nf.Quantizer(METRIC, rows[:n_rows]).transform(rows)
        return kept(np.unpackbits(codes, axis=1), rows)

    assert share(1000) > share(999) + 0.02


def test_the_gradient_is_that_of_the_cross_entropy(rng):
    pool, at, way = rng.normal(size=(9, 4)) / 4, rng.normal(size=(4, 3)), rng.normal(size=(4, 3))
    others = ~np.eye(9, dtype=bool)

    def loss(at):
        bits = np.tanh(planes._SHARPNESS * pool @ at)
        wanted = np.exp(-cdist(pool, pool, "sqeuclidean") / planes._WIDTH) * others
        given = np.exp(bits @ bits.T / (3 * planes._BIT_WIDTH))
        given /= (given * others).sum(axis=1, keepdims=True)
        return -np.sum(wanted / wanted.sum(axis=1, keepdims=True) * np.log(given))

    slope = (loss(at + 1e-6 * way) - loss(at - 1e-6 * way)) / 2e-6
    factor = planes._SHARPNESS / (3 * planes._BIT_WIDTH)
    assert_allclose(factor * np.sum(planes._gradient(pool, at) * way), slope, rtol=1e-5)


def test_bytes_keep_distances_and_clip_far_rows():
    quantizer = nf.Quantizer(METRIC, X, "int8")
    assert np.corrcoef(pdist(quantizer.transform(X)), pdist(METRIC.transform(X)))[0, 1] > 0.9999
    assert set(np.abs(quantizer.transform(1e9 * X[0])).flat) == {127}


def test_bytes_keep_the_cosines_of_unit_vectors():
    metric = nf.Metric(METRIC.components, center=np.full(20, 8), normalize=True)
    codes = nf.Quantizer(metric, X, "int8").transform(X)
    assert_allclose(pdist(codes, "cosine"), pdist(metric.transform(X), "cosine"), atol=0.02)


@pytest.mark.parametrize("precision", ["bits", "int8"])
def test_a_saved_one_gives_the_same_codes_without_scikit_learn(precision, tmp_path):
    quantizer, path = nf.Quantizer(METRIC, X[:50], precision), tmp_path / "small.npz"
    quantizer.save(path)
    codes, loaded = quantizer.transform(X), nf.load(path)
    assert_array_equal(np.vstack([loaded.transform(row) for row in X]), codes)
    assert_array_equal(nf.Quantizer(METRIC, X[:50], precision).transform(X), codes)
    assert loaded.transform(X[:0]).shape == codes[:0].shape
    if precision == "bits":
        code = f"import sys, nearfar; nearfar.load({str(path)!r}).transform([0] * 20);"
        code += "assert not {'sklearn', 'numba'} & set(sys.modules)"
        subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("precision", ["bits", "int8"])
def test_two_rows_and_one_dimension_are_enough(precision):
    first, second = nf.Quantizer(nf.Metric([[1]]), [[0], [1]], precision).transform([[0], [1]])
    assert first != second


def test_errors_name_the_cause():
    with pytest.raises(ValueError, match="precision must be 'bits' or 'int8'"):
        nf.Quantizer(METRIC, X, "int4")
    with pytest.raises(ValueError, match="two rows that differ"):
        nf.Quantizer(METRIC, X[[0, 0]])
