"""Leave-one-out predictions by a softmax over all other rows, and their loss's gradient.

Most rows are too far away to be picked. A tile of inner products and two vectorised sweeps find
the few that matter, and only those get an exp and a share in the gradient.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy.sparse import issparse

from nearfar.base import lanes
from nearfar.base.arrays import Floats, Integers, Matrix, blocks, runs
from nearfar.base.compiled import half_power, inlined, kernel
from nearfar.base.resources import Workers
from nearfar.pairwise.on_device import several_target_slopes, softmax_sums
from nearfar.pairwise.tiles import cross_product, project

_ENTRIES_PER_TILE, _BAND = 2**20, 4 * lanes.ROWS_AT_ONCE
_FEWEST_TASKS, _FEWEST_IN_A_TASK, _MOST_IN_A_TASK = 4, 384, 1024
_LOWEST = np.float32(-1e30)
_FARTHEST = 1e11  # by here rounding makes each pick certain, and no exponent is yet near _LOWEST
# A row is left out if its chance is this many halvings below the nearest row's.
_NEGLIGIBLE_BITS: dict[type, int] = {np.float32: 18, np.float64: 50}


Stripe = Callable[[slice], tuple[float, Floats]]  # some rows' loss, and their pulls on every row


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
        if not np.isfinite(farthest := float(max(mapped.max(), -mapped.min()))):
            return np.nan, np.zeros(mapped.shape)
        # Scaled so that an inner product less a half norm is the exponent, in bits.
        n, scale = len(mapped), float(np.sqrt(2 * np.log2(np.e)))
        scale /= max(farthest / _FARTHEST, 1)
        Z = scale * mapped
        half_norms = np.einsum("ij,ij->i", Z, Z) / 2
        prepare = self._one_target if targets.ndim == 1 else self._several_targets
        # Tasks of equal size, which never depend on the number of threads.
        n_tasks = max(min(_FEWEST_TASKS, n // _FEWEST_IN_A_TASK), -(-n // _MOST_IN_A_TASK))
        tasks, total, pulled = blocks(0, n, -(-n // n_tasks)), 0.0, np.zeros(Z.shape)
        for loss, part in self.workers.map(prepare(Z, half_norms, targets), tasks):
            total += loss
            pulled += part
        return total, pulled / scale

    def _one_target(self, Z: Floats, half_norms: Floats, targets: Floats) -> Stripe:
        rows, panels = lanes.padded(Z, True, True), lanes.into_panels(lanes.padded(Z, True, False))
        halves = np.full(len(rows), -2 * _LOWEST, Z.dtype)  # even a lone row picks no padding
        halves[: len(Z)] = half_norms

        def stripe(task: slice) -> tuple[float, Floats]:
            shapes = (_BAND, len(rows)), rows.shape
            tile, pulled = (lanes.aligned_zeros(shape, Z.dtype) for shape in shapes)
            given = rows, panels, halves, targets, self.classify, self._bits
            loss = _softmax_pass(task.start, task.stop, *given, tile, pulled)
            return loss, pulled[: len(Z), : Z.shape[1]]

        return stripe

    def _several_targets(self, Z: Floats, half_norms: Floats, targets: Floats) -> Stripe:
        height, columns = min(128, max(16, _ENTRIES_PER_TILE // len(Z))), Z.T.copy()

        def stripe(task: slice) -> tuple[float, Floats]:
            given = Z, half_norms, targets, self.classify, (pulled := np.zeros_like(Z))
            tiles = blocks(task.start, task.stop, height)
            return sum(_several_targets_pass(Z[r] @ columns, r, *given) for r in tiles), pulled

        return stripe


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
    start: int,
    stop: int,
    Z: Floats,
    panels: Floats,
    half_norms: Floats,
    targets: Floats,
    classify: bool,
    bits: int,
    tile: Floats,
    pulled: Floats,
) -> float:
    """Return some rows' summed loss, and add the pair weights' Laplacian times Z to `pulled`."""
    n, number, loss = len(Z), tile.dtype.type, 0.0
    picks, chances, misses = np.empty(n, np.uint32), np.empty(n, Z.dtype), np.empty(n, Z.dtype)
    for i in range(start, stop):
        if (i - start) % _BAND == 0:
            _exponents(Z[i : min(i + _BAND, stop), : panels.shape[1]], panels, half_norms, tile)
        line = tile[(i - start) % _BAND]
        line[i] = _LOWEST
        nearest, count = _near_the_largest(line, bits, picks)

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

        rate, least, kept = (1 if classify else 2 * error) / total, 2.0**-bits / 100, np.uint64(0)
        for pick in range(count):
            weight = number(rate * chances[pick] * (error - misses[pick]))
            picks[kept], chances[kept] = picks[pick], weight
            kept += np.uint64(abs(weight) > least)
        _pull(Z, i, picks[:kept], chances, pulled)
    return loss


@inlined
def _exponents(rows: Floats, panels: Floats, half_norms: Floats, tile: Floats) -> None:
    """Write the rows' inner products with all rows, less those rows' half norms."""
    depth, width = panels.shape[1:]
    for j in range(0, len(half_norms), width):
        for i in range(0, len(rows), lanes.ROWS_AT_ONCE):
            for line, product in enumerate(lanes.products(rows, i, panels, j * depth, width)):
                place = (i + line) * tile.shape[1] + j
                lanes.store(tile, place, product - lanes.load(half_norms, j))


@inlined
def _near_the_largest(line: Floats, reach: int, places: Integers) -> tuple[Any, int]:
    """The largest value, and how many are within reach of it. Writes where those are."""
    width, highs = lanes.BYTES // line.itemsize, lanes.load(line, 0)
    for j in range(width, len(line), width):
        highs = lanes.if_below(highs, lanes.load(line, j), lanes.load(line, j), highs)
    largest, count = lanes.largest(highs), 0
    limit = lanes.zeros(line) + (largest - reach)
    for j in range(0, len(line), width):
        hits = lanes.at_most(limit, lanes.load(line, j))
        while hits:
            places[np.uint64(count)] = j + trailing_zeros(hits)
            hits, count = hits & (hits - 1), count + 1
    return largest, count


@inlined
def _pull(Z: Floats, i: int, others: Integers, weights: Floats, pulled: Floats) -> None:
    """Add each weight times Z[i] - Z[j] to row i, and take it from the other row j."""
    for k in range(0, Z.shape[1], lanes.BYTES // Z.itemsize):
        own = i * Z.shape[1] + k
        here, total = lanes.load(Z, own), lanes.zeros(Z)
        for pick, j in enumerate(others):
            place = np.intp(j) * Z.shape[1] + k
            pull = weights[np.uint64(pick)] * (here - lanes.load(Z, place))
            lanes.store(pulled, place, lanes.load(pulled, place) - pull)
            total += pull
        lanes.store(pulled, own, lanes.load(pulled, own) + total)
