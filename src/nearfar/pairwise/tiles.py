"""How rows are cut into tiles, and tall matrix products shared among threads."""

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Floats, Matrix, blocks
from nearfar.base.resources import Workers

_PRODUCTS_PER_TASK = 2**24  # enough multiplications to be worth handing to a thread


def tile_shape(n_samples: int) -> tuple[int, int]:
    """Large enough to hide the cost of a call, and low enough that every thread has a stripe.

    The shape never depends on the number of threads, or the result would too.
    """
    return min(384, max(128, 64 * (n_samples // 1280))), min(n_samples, 1536)


def tile_in(buffer: Floats, rows: slice, columns: slice) -> Floats:
    """A contiguous tile at the start of a flat buffer."""
    n_rows, n_columns = rows.stop - rows.start, columns.stop - columns.start
    return buffer[: n_rows * n_columns].reshape(n_rows, n_columns)


def project(X: Matrix, factor: Floats, workers: Workers) -> Floats:
    """X @ factor.T, in the precision of X."""
    columns = factor.T.astype(X.dtype, copy=False)
    if issparse(X):
        return np.hstack(list(workers.map(lambda part: X @ columns[:, part], _bands(len(factor)))))
    parts = _row_tasks(len(X), factor.size)
    if len(parts) == 1:
        return X @ columns
    result = np.empty((len(X), len(factor)), X.dtype)
    list(workers.map(lambda rows: np.matmul(X[rows], columns, out=result[rows]), parts))
    return result


def cross_product(A: Floats, B: Matrix, workers: Workers) -> Floats:
    """A.T @ B, with the parts summed in float64."""
    if issparse(B):
        bands = workers.map(lambda part: (B.T @ A[:, part]).T, _bands(A.shape[1]))
        return np.concatenate(list(bands), out=np.empty((A.shape[1], B.shape[1])))
    parts = _row_tasks(len(A), A.shape[1] * B.shape[1])
    products = workers.map(lambda rows: A[rows].T @ B[rows], parts)
    return sum(products, np.zeros((A.shape[1], B.shape[1])))


def _bands(width: int) -> list[slice]:
    return blocks(0, width, 32)


def _row_tasks(n_rows: int, products_per_row: int) -> list[slice]:
    return blocks(0, n_rows, max(1024, _PRODUCTS_PER_TASK // max(products_per_row, 1)))
