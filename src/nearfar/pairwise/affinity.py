"""The scatter of all pairs of rows, weighted by a locally scaled Gaussian affinity."""

import numpy as np

from nearfar.base.arrays import Floats, blocks
from nearfar.base.compiled import half_power, kernel
from nearfar.base.resources import Workers
from nearfar.pairwise.tiles import tile_in, tile_shape


def affinity_scatter(X: Floats, widths: Floats, workers: Workers) -> Floats:
    """The sum over i < j of exp(-|x_i - x_j|^2 / (width_i width_j)) (x_i - x_j)(x_i - x_j)^T.

    A row of width zero has affinity only with its copies, and so adds nothing.
    """
    X, widths = X[widths > 0], widths[widths > 0]
    n, d = X.shape
    if n < 2:
        return np.zeros((d, d))
    X -= X.sum(axis=0) / n
    half_norms = np.einsum("ij,ij->i", X, X) / 2
    rates = np.sqrt(2 / np.log(2)) / widths  # from half a squared distance to a power of 1/2
    height, width = tile_shape(n)
    stripes = blocks(0, n, height)

    def reduce_stripe(rows: slice) -> tuple[Floats, Floats]:
        left, buffer = X[rows].copy(), np.empty(min(height, n) * width)
        degrees, pulled = np.zeros(n), np.zeros_like(left)
        for columns in blocks(rows.start, n, width):
            tile = np.matmul(left, X[columns].T, out=tile_in(buffer, rows, columns))
            _to_affinities(tile, rows.start, columns.start, half_norms, rates, degrees)
            pulled += tile @ X[columns]
        return degrees, pulled

    degrees, pulled = np.zeros(n), np.empty_like(X)
    for rows, part in zip(stripes, workers.map(reduce_stripe, stripes), strict=True):
        degrees += part[0]
        pulled[rows] = part[1]
    scatter = X.T @ (degrees[:, None] * X - 2 * pulled)
    return (scatter + scatter.T) / 2


@kernel
def _to_affinities(
    tile: Floats,
    first_row: int,
    first_column: int,
    half_norms: Floats,
    rates: Floats,
    degrees: Floats,
) -> None:
    """Turn inner products into affinities above the diagonal, and add them to both rows' sums."""
    column_norms, column_rates = half_norms[first_column:], rates[first_column:]
    column_degrees = degrees[first_column:]
    for i in range(tile.shape[0]):
        row = first_row + i
        start = min(max(row + 1 - first_column, 0), tile.shape[1])
        norm, rate, total = half_norms[row], rates[row], 0.0
        tile[i, :start] = 0
        for j in range(np.uint64(start), np.uint64(tile.shape[1])):
            distance = max(norm + column_norms[j] - tile[i, j], 0.0)
            affinity = half_power(distance * rate * column_rates[j])
            tile[i, j] = affinity
            column_degrees[j] += affinity
            total += affinity
        degrees[row] += total
