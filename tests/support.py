"""Data and comparisons that several test files share."""

from datetime import date, timedelta

import documented
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import nearfar as nf
from nearfar.encoding.unusual import UnusualCells
from nearfar.fitting import Learner
from nearfar.supervision import Constraints
from nearfar.tables.batches import read_batches
from nearfar.tables.options import FileOptions

_CLASSES = [*(getattr(nf, name) for name in nf.__all__), documented.ColumnWeights]
LEARNERS = {
    each.__name__: each for each in _CLASSES if isinstance(each, type) and issubclass(each, Learner)
}


def base_data(n=120, seed=0):
    """Three classes that differ in column 0 alone."""
    y = np.arange(n) % 3
    X = np.random.default_rng(seed).normal(size=(n, 5))
    X[:, 0] += 3 * y
    return X, y


def embeddings(n, seed=0):
    """Ten classes in 120 columns, under strong noise along a few shared directions."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 10
    X = 0.45 * rng.normal(size=(10, 120))[y] + rng.normal(size=(n, 120))
    X += rng.normal(size=(n, 4)) @ rng.normal(size=(4, 120))
    return X / np.linalg.norm(X, axis=1, keepdims=True), y


def read_set(path):
    table = pd.read_csv(path)
    y = pd.factorize(table.pop("label"))[0]
    return table.fillna(table.mean()).to_numpy(float), y


def random_pairs(y, count, seed=0, **options):
    indices = np.random.default_rng(seed).integers(len(y), size=(count, 2))
    return nf.Pairs(indices, y[indices[:, 0]] == y[indices[:, 1]], n_samples=len(y), **options)


def random_triplets(y, count, seed=0, **options):
    drawn = np.random.default_rng(seed).integers(len(y), size=(50 * count, 3))
    anchor, near, far = y[drawn].T
    return nf.Triplets(drawn[(anchor == near) & (near != far)][:count], n_samples=len(y), **options)


def constraints_for(learner, y):
    """Constraints of the kind that the learner works from; skips one that takes none."""
    kinds = [kind for kind in learner._needs.kinds if issubclass(kind, Constraints)]
    if not kinds:
        pytest.skip("takes no constraints")
    pairs, triplets = random_pairs(y, 600), random_triplets(y, 600)
    chunks = [chunk for label in set(y) for chunk in np.array_split(np.flatnonzero(y == label), 5)]
    return {
        nf.Pairs: pairs,
        nf.Triplets: triplets,
        nf.Ratings: nf.Ratings(pairs.indices, -np.ptp(y[pairs.indices], axis=1), n_samples=len(y)),
        nf.Quadruplets: nf.Quadruplets(triplets.indices[:, [0, 1, 0, 2]], n_samples=len(y)),
        nf.Chunks: nf.Chunks(chunks, n_samples=len(y)),
    }[kinds[0]]


def require_parameter(learner, name):
    if name not in learner.get_params():
        pytest.skip(f"has no {name}")


def assert_same_distances(first, second, tolerance=0.02):
    """Two mapped copies of the same rows have the same distances, to a share of the typical one."""
    expected = pdist(second)
    assert expected.mean() > 0
    np.testing.assert_allclose(pdist(first), expected, atol=tolerance * expected.mean(), rtol=0)


def numeric_gradient(function, x, step=1e-6):
    gradient = np.empty_like(x)
    for index in np.ndindex(x.shape):
        nudge = np.zeros_like(x)
        nudge[index] = step
        gradient[index] = (function(x + nudge) - function(x - nudge)) / (2 * step)
    return gradient


def values_of(table):
    return {column.name: values for column, values in table.items()}


def encoded(file):
    """A training file's rows as numbers."""
    return file.table.learn(for_metric=False).numbers()


def streamed(path, metric, options=None, unusual=None):
    return read_batches(path, metric, options or FileOptions(None), unusual or UnusualCells())


SIZES = ["small", "medium", "large"]


def mixed(n=120, seed=0):
    """A column of every kind. The classes differ in `signal` and `size`."""
    (rows, labels), rng = base_data(n, seed), np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": rng.permutation(n),
            "signal": rows[:, 0],
            "gappy": pd.array(np.where(np.arange(n) % 9, (9 * rows[:, 1]).round(), None), "Int64"),
            "colour": rng.choice(np.array(["red", "Blue", "blue", None]), n),
            "flag": rows[:, 2] > 0,
            "code": pd.Categorical(rng.choice([10, 20, 99], n)),
            "size": pd.Categorical.from_codes((labels + (rows[:, 3] > 1)) % 3, SIZES, ordered=True),
            "day": [date(2024, 1, 1) + timedelta(int(days)) for days in rng.integers(30, size=n)],
            "vector": list(rng.normal(size=(n, 3))),
        }
    )
    return frame, labels


def require_linear(learner):
    """What holds of a plain map of X does not hold with curves, which test_predictors covers."""
    if learner._needs.curves:
        pytest.skip("always has curves")


def stored_text(model, folder):
    """Every text and number in a model's file."""
    model.save(folder / "stored.npz")
    with np.load(folder / "stored.npz") as file:
        return " ".join(str(file[name].tolist()) for name in file)
