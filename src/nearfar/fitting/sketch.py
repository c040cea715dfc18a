"""The leading principal coordinates of wide or sparse rows, from products with them alone."""

import numpy as np
import scipy.linalg
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from nearfar.base.arrays import Floats, Matrix, blocks
from nearfar.base.linalg import group_means, weighted_scatter
from nearfar.base.resources import Workers
from nearfar.supervision import Supervision

_SWEEPS, _AT_ONCE, _ROUNDING = 2, 32, 1e-12


def principal_sketch(X: Matrix, width: int, workers: Workers) -> tuple[Floats, LinearOperator]:
    """The centred rows along at most `width` axes, and those axes as orthonormal columns.

    The axes are kept as combinations of the rows, so nothing as large as X is formed. They span
    the rows exactly if `width` allows, and are otherwise found by subspace iteration.
    """
    n = X.shape[0]

    def gram_times(vectors: Floats) -> Floats:
        def product(part: slice) -> Floats:
            result = X @ (X.T @ (vectors[:, part] - vectors[:, part].mean(axis=0)))
            return np.asarray(result - result.mean(axis=0))

        return np.hstack(list(workers.map(product, blocks(0, vectors.shape[1], _AT_ONCE))))

    if width >= n:
        trial = np.eye(n)
    else:
        trial = np.random.default_rng(0).normal(size=(n, min(width, X.shape[1])))
        for _ in range(_SWEEPS):
            trial = scipy.linalg.qr(gram_times(trial), overwrite_a=True, mode="economic")[0]
    image = gram_times(trial)
    values, vectors = np.linalg.eigh(trial.T @ image)
    kept = np.flatnonzero(values > _ROUNDING * values[-1])[::-1]
    rotation = vectors[:, kept] / np.sqrt(values[kept])
    mixing = trial @ rotation
    return image @ rotation, aslinearoperator(X).T @ aslinearoperator(mixing - mixing.mean(axis=0))


def telling_first(
    sketch: Floats, axes: LinearOperator, supervision: Supervision
) -> tuple[Floats, LinearOperator]:
    """Rotate a sketch so that the directions in which classes or targets differ come first.

    A narrow factor starts from the first few, and the loudest may say nothing.
    """
    if not supervision.per_row:
        return sketch, axes
    rows = np.flatnonzero(supervision.known)
    groups = supervision.strata[rows]
    between = weighted_scatter(group_means(sketch[rows], groups), np.bincount(groups) / len(rows))
    rotation = np.linalg.eigh(between + 0.01 * np.cov(sketch.T)).eigenvectors[:, ::-1]
    return sketch @ rotation, axes @ aslinearoperator(rotation)
