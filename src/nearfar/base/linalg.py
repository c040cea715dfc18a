"""Symmetric matrices and their factors. A factor F stands for the matrix F.T @ F."""

import numpy as np
from scipy.sparse import csc_array

from nearfar.base.arrays import Floats, Integers

# Eigenvalues this far below the largest are rounding error, in data that was float32 too.
_ROUNDING = 1e-13


def psd_factor(matrix: Floats, ceiling: float = np.inf) -> Floats:
    """A factor of the nearest matrix whose eigenvalues lie between 0 and `ceiling`."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 0
    return (vectors[:, kept] * np.sqrt(np.minimum(values[kept], ceiling))).T


def psd_part(matrix: Floats) -> Floats:
    """The nearest positive semidefinite matrix."""
    factor = psd_factor(matrix)
    return factor.T @ factor


def whitener(matrix: Floats, ridge: float = _ROUNDING) -> Floats:
    """A factor of the inverse, after adding `ridge` times the diagonal to a PSD matrix."""
    lengths = np.sqrt(np.diag(matrix))
    values, vectors = np.linalg.eigh(matrix / np.outer(lengths, lengths))
    return (vectors / np.sqrt(values.clip(0) + ridge)).T / lengths


def row_space(X: Floats) -> Floats | None:
    """Orthonormal columns that span the rows of X, or None if the rows span everything."""
    lengths = np.linalg.norm(X, axis=0)
    unit = X / np.where(lengths > 0, lengths, 1)  # so that units do not decide the rank
    wide = X.shape[1] > X.shape[0]
    values, vectors = np.linalg.eigh(unit @ unit.T if wide else unit.T @ unit)
    vectors = vectors[:, values > _ROUNDING * values[-1]]
    if vectors.shape[1] == X.shape[1]:
        return None
    return np.linalg.qr(X.T @ vectors if wide else vectors * lengths[:, None]).Q


def covariance_space(covariance: Floats) -> Floats | None:
    """`row_space` of rows that are known only by their covariance."""
    lengths = np.sqrt(np.diag(covariance))
    return row_space(psd_factor(covariance / np.outer(lengths, lengths)) * lengths)


def aligned(factor: Floats, target: Floats) -> Floats:
    """The same metric, with its outputs rotated to lie nearest to those of `target`."""
    left, _, right = np.linalg.svd(target @ factor.T, full_matrices=False)
    return left @ right @ factor


def principal_rows(factor: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """The same metric with uncorrelated outputs by falling variance, and those variances."""
    variances, rotation = np.linalg.eigh(factor @ covariance @ factor.T)
    return rotation.T[::-1] @ factor, variances[::-1]


def principal_outputs(factor: Floats, mapped: Floats) -> tuple[Floats, Floats]:
    """`principal_rows` from the mapped rows, which spares wide data its covariance."""
    centred = mapped - mapped.mean(axis=0)
    variances, rotation = np.linalg.eigh(centred.T @ centred / len(centred))
    return rotation.T[::-1] @ factor, variances[::-1]


def without_dust(factor: Floats, covariance: Floats, share: float = 1e-10) -> Floats:
    """Drop the directions that carry less than `share` of the mapped rows' variance."""
    rows, variances = principal_rows(factor, covariance)
    return rows[variances > share * variances.sum()]


def group_means(X: Floats, groups: Integers) -> Floats:
    """The mean row of each group. Groups are numbered from 0, and none is empty."""
    shares = 1 / np.bincount(groups)[groups]
    return csc_array((shares, groups, np.arange(len(X) + 1))) @ X


def weighted_scatter(rows: Floats, weights: Floats | Integers) -> Floats:
    """The sum of weight * row row^T, for weights of at least 0."""
    scaled = rows * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


def unit_rows(X: Floats) -> Floats:
    """Each row at length 1, unless it is zero."""
    lengths = np.linalg.norm(X, axis=1, keepdims=True)
    return X / np.where(lengths > 0, lengths, 1)
