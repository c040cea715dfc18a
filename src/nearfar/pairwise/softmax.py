"""Leave-one-out predictions by a softmax over all other rows, and their loss's gradient.

Most rows are too far away to be picked. A tile of inner products and two vectorised sweeps find
the few that matter, and only those get an exp and a share in the gradient.
"""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from nearfar.arrays import Floats, Integers, Matrix, blocks, runs
from nearfar.compiled import half_power, kernel, larger
from nearfar.pairwise.on_device import several_target_slopes, softmax_sums
from nearfar.pairwise.tiles import cross_product, project
from nearfar.resources import Workers

_ENTRIES_PER_TILE, _TILES_PER_TASK, _SCAN = 2**20, 8, 64
_LOWEST = np.float32(-1e30)
# A row is left out if its chance is this many halvings below the nearest row's.
_NEGLIGIBLE_BITS: dict[type, int] = {np.float32: 18, np.float64: 50}


class SoftNeighborLoss:
    """Row i picks another row j of its block with a chance in proportion to exp(-d(i, j)^2).

    With `classify`, a row's loss is its chance of picking another class (NCA). Otherwise it is the
    squared error of the expected target, or of several (MLKR). With several labels, to
    `classify` is to minimise half the squared error of the picked row's.
    """

    def __init__(
        self,
        X: Matrix,
        targets: Floats | Integers,
        classify: bool,
        workers: Workers,
        dtype: type = np.float64,
        blocks: Integers | None = None,
    ) -> None:
        blocks = np.zeros(len(targets), dtype=np.intp) if blocks is None else blocks
        order = np.lexsort(
            (targets.reshape(len(blocks), -1)[:, 0], blocks)
        )  # puts a row's neighbours in few runs
        # Sparse rows cannot be centred, so they keep their digits until they are mapped.
        self.X = X[order] if issparse(X) else (X[order] - X.mean(axis=0)).astype(dtype)
        self.targets: Floats = targets[order].astype(dtype)
        self.classify, self.workers, self._bits = classify, workers, _NEGLIGIBLE_BITS[dtype]
        self._blocks = runs(blocks[order])

    def __call__(self, factor: Floats) -> tuple[float, Floats]:
        """The mean loss of the rows, and its gradient by the factor."""
        Z = project(self.X, factor, self.workers)
        Z = (Z - Z.mean(axis=0)).astype(self.targets.dtype)
        totals, pulls = zip(*(self._sums(Z[b], self.targets[b]) for b in self._blocks), strict=True)
        pulled = np.vstack(pulls, dtype=self.X.dtype) * (2 / len(Z))
        return sum(totals) / len(Z), cross_product(pulled, self.X, self.workers)

    def _sums(self, mapped: Floats, targets: Floats) -> tuple[float, Floats]:
        if self.workers.device:
            return softmax_sums(self.workers.device, mapped, targets, self.classify)
        # Scaled so that an inner product less a half norm is the exponent, in bits.
        n, scale = len(mapped), float(np.sqrt(2 * np.log2(np.e)))
        Z = scale * mapped
        half_norms, columns = np.einsum("ij,ij->i", Z, Z) / 2, Z.T.copy()
        height = min(128, max(16, _ENTRIES_PER_TILE // n))

        def reduce_rows(task: slice) -> tuple[float, Floats]:
            buffer, total, pulled = np.empty((height, n), Z.dtype), 0.0, np.zeros_like(Z)
            for rows in blocks(task.start, task.stop, height):
                tile = np.matmul(Z[rows], columns, out=buffer[: rows.stop - rows.start])
                if targets.ndim == 2:
                    total += _several_targets_pass(
                        tile, rows, Z, half_norms, targets, self.classify, pulled
                    )
                else:
                    total += _softmax_pass(
                        tile, rows.start, Z, half_norms, targets, self.classify, self._bits, pulled
                    )
            return total, pulled

        total, pulled = 0.0, np.zeros(Z.shape)
        for loss, part in self.workers.map(reduce_rows, blocks(0, n, _TILES_PER_TASK * height)):
            total += loss
            pulled += part
        return total, pulled / scale


def _several_targets_pass(
    tile: Floats,
    rows: slice,
    Z: Floats,
    half_norms: Floats,
    targets: Floats,
    classify: bool,
    pulled: Floats,
) -> float:
    """As `_softmax_pass`, in matrix products."""
    tile -= half_norms
    np.fill_diagonal(tile[:, rows], _LOWEST)
    tile -= tile.max(axis=1, keepdims=True)
    chances = np.exp2(tile.clip(-60, out=tile), out=tile)  # subnormal numbers would slow products
    chances /= chances.sum(axis=1, keepdims=True)
    loss, slopes = several_target_slopes(np, chances, targets, rows, classify)
    pulled += slopes.sum(axis=0)[:, None] * Z - slopes.T @ Z[rows]
    pulled[rows] -= slopes @ Z  # each row of slopes sums to 0
    return float(loss)


@kernel
def _softmax_pass(
    tile: Floats,
    first_row: int,
    Z: Floats,
    half_norms: Floats,
    targets: Floats,
    classify: bool,
    bits: int,
    pulled: Floats,
) -> float:
    """Return the rows' summed loss, and add the pair weights' Laplacian times Z to `pulled`."""
    n, width, number = len(Z), Z.shape[1], tile.dtype.type
    picks, chances, misses = np.empty(n, np.uint32), np.empty(n, Z.dtype), np.empty(n, Z.dtype)
    own_pull, loss = np.empty(width, Z.dtype), 0.0
    for i in range(first_row, first_row + len(tile)):
        line = tile[i - first_row]
        line[i] = _LOWEST
        nearest = number(_LOWEST)
        for j in range(n):
            line[j] -= half_norms[j]
            nearest = larger(nearest, line[j])
        count = _at_least(line, number(nearest - bits), picks)

        # A miss is 1 for another class, or the difference of the targets.
        for pick in range(count):
            chances[pick], misses[pick] = line[picks[pick]], targets[picks[pick]] - targets[i]
        total = error = number(0)
        for pick in range(count):
            chances[pick] = half_power(nearest - chances[pick])
            misses[pick] = number(misses[pick] != 0) if classify else misses[pick]
            total += chances[pick]
            error += chances[pick] * misses[pick]
        error /= total
        loss += float(error if classify else error**2)
        if error == 0:
            continue

        rate, least = (1 if classify else 2 * error) / total, 2.0**-bits / 100
        own_pull[:] = 0
        for pick in range(count):
            j, weight = picks[pick], number(rate * chances[pick] * (error - misses[pick]))
            if abs(weight) > least:
                for k in range(width):
                    pull = weight * (Z[i, k] - Z[j, k])
                    own_pull[k] += pull
                    pulled[j, k] -= pull
        for k in range(width):
            pulled[i, k] += own_pull[k]
    return loss


@kernel
def _at_least(line: Floats, limit: Any, places: Integers) -> int:
    """Write where `line` reaches `limit` into `places`, and count them."""
    count = 0
    for start in range(0, len(line), _SCAN):
        first, stop, highest = (
            np.uint64(start),
            np.uint64(min(start + _SCAN, len(line))),
            line[start],
        )
        for j in range(first, stop):
            highest = larger(highest, line[j])
        if highest >= limit:
            for j in range(first, stop):
                places[np.uint64(count)] = j
                count += line[j] >= limit
    return count
