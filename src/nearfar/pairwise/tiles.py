"""How rows are cut into tiles, and tall matrix products shared among threads."""

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Floats, Integers, Matrix, blocks
from nearfar.base.compiled import bare_kernel
from nearfar.base.resources import Workers

_PRODUCTS_PER_TASK = 2**24  # enough multiplications to be worth handing to a thread
_SPARSE_ROWS_PER_TASK = 256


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
    if issparse(X):
        return _sparse_product(X, factor.T, workers)
    columns = factor.T.astype(X.dtype, copy=False)
    parts = _row_tasks(len(X), factor.size)
    if len(parts) == 1:
        return X @ columns
    result = np.empty((len(X), len(factor)), X.dtype)
    list(workers.map(lambda rows: np.matmul(X[rows], columns, out=result[rows]), parts))
    return result


def cross_product(A: Floats, B: Matrix, workers: Workers) -> Floats:
    """A.T @ B, with the parts summed in float64."""
    if issparse(B):
        return np.ascontiguousarray(sparse_cross_product(A, B, workers), np.float64)
    parts = _row_tasks(len(A), A.shape[1] * B.shape[1])
    products = workers.map(lambda rows: A[rows].T @ B[rows], parts)
    return sum(products, np.zeros((A.shape[1], B.shape[1])))


def sparse_cross_product(A: Floats, B: Matrix, workers: Workers) -> Floats:
    """A.T @ B, in their precision and in Fortran's order, which `project` need not copy."""
    bands = workers.map(lambda part: B.T @ A[:, part], blocks(0, A.shape[1], 32))
    return np.hstack(list(bands)).T


def _sparse_product(X: Matrix, columns: Floats, workers: Workers) -> Floats:
    assert X.shape[1] == len(columns)  # the kernel checks no bounds
    X, columns = X.tocsr(), np.ascontiguousarray(columns, X.dtype)
    result = np.empty((X.shape[0], columns.shape[1]), X.dtype)

    def multiply(rows: slice) -> None:
        starts = X.indptr[rows.start : rows.stop + 1]
        _multiply_rows(starts, X.indices, X.data, columns, result[rows])

    list(workers.map(multiply, blocks(0, len(result), _SPARSE_ROWS_PER_TASK)))
    return result


@bare_kernel
def _multiply_rows(
    starts: Integers, indices: Integers, values: Floats, columns: Floats, out: Floats
) -> None:
    """SciPy's product waits for one row of `columns` at a time. This one reads four together."""
    for row in range(len(out)):
        line, stop = out[row], starts[row + 1]
        for k in range(len(line)):
            line[k] = 0
        rest = stop - (stop - starts[row]) % 4
        for i in range(starts[row], rest, 4):
            a, b = columns[indices[i]], columns[indices[i + 1]]
            c, d = columns[indices[i + 2]], columns[indices[i + 3]]
            p, q, r, s = values[i], values[i + 1], values[i + 2], values[i + 3]
            for k in range(len(line)):
                line[k] += p * a[k] + q * b[k] + r * c[k] + s * d[k]
        for i in range(rest, stop):
            a, p = columns[indices[i]], values[i]
            for k in range(len(line)):
                line[k] += p * a[k]


def _row_tasks(n_rows: int, products_per_row: int) -> list[slice]:
    return blocks(0, n_rows, max(1024, _PRODUCTS_PER_TASK // max(products_per_row, 1)))
