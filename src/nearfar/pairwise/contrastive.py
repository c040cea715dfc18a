"""Softmax losses over a batch: each anchor should pick rows of its own class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Booleans, Floats, Matrix, blocks
from nearfar.base.compiled import half_power, kernel, larger
from nearfar.base.resources import Workers
from nearfar.pairwise.on_device import contrastive_sums
from nearfar.pairwise.tiles import cross_product, project, sparse_cross_product

_ANCHORS_PER_TILE, _MOST_ROWS_AT_HAND, _WIDE = 256, 4096, 128
_LOWEST = np.float32(-1e30)


@dataclass(frozen=True)
class ContrastiveLoss:
    """With p an anchor's softmax of -d^2 / temperature over the other rows, the loss is

    - the mean of -log p over its classmates, if `all_classmates`;
    - or else -log of their summed p, which the nearest of them can satisfy.
    """

    all_classmates: bool
    normalize: bool
    workers: Workers

    def __call__(
        self,
        factor: Floats,
        temperature: float,
        X: Matrix,
        classes: Matrix,
        weights: Floats,
        gradient: bool = True,
    ) -> tuple[float, Floats]:
        """The weighted mean loss and its gradient. The anchors are the rows with `weights`.

        `classes` has a number for each row, or is a sparse matrix of which rows match.
        """
        mapped, root = project(X, factor, self.workers), float(np.sqrt(temperature))
        lengths: Any = 1.0
        if self.normalize:
            lengths = np.sqrt(np.einsum("ij,ij->i", mapped, mapped))[:, None] + X.dtype.type(1e-20)
            mapped /= lengths
        Z = mapped - mapped.mean(axis=0)
        Z /= root
        loss, counted, pulled = self._sums(Z, classes, weights, gradient)
        share = 1 / counted if counted else 0.0
        if not gradient:
            return loss * share, factor[:0]
        if self.normalize:
            mapped *= np.einsum("ij,ij->i", pulled, mapped)[:, None]
            pulled -= mapped
        pulled *= 2 * share / root / lengths
        product = sparse_cross_product if issparse(X) else cross_product
        return loss * share, product(pulled, X, self.workers)

    def _sums(
        self, Z: Floats, classes: Matrix, weights: Floats, gradient: bool
    ) -> tuple[float, float, Floats]:
        def matches(rows: slice) -> Booleans:
            return classes[rows].toarray() if issparse(classes) else classes[rows, None] == classes

        if self.workers.device:
            return contrastive_sums(self.workers.device, Z, matches, weights, self.all_classmates)
        n, bits = len(Z), Z.dtype.type(2 * np.log2(np.e))
        half_norms = np.einsum("ij,ij->i", Z, Z) * (bits / 2)
        # With every slope at hand, one product serves a pair's two rows.
        whole = gradient and len(weights) == n <= _MOST_ROWS_AT_HAND and Z.shape[1] > _WIDE
        slopes = np.empty((n, n) if whole else 0, Z.dtype)

        def reduce_rows(rows: slice) -> tuple[float, float, Floats, Floats | None]:
            tile = np.matmul(bits * Z[rows], Z.T, out=slopes[rows] if whole else None)
            degrees, pull = np.zeros(n, Z.dtype), None
            loss, counted = _contrastive_pass(
                tile, rows.start, half_norms, matches(rows), weights, self.all_classmates, degrees
            )
            if gradient and not whole:
                pull = tile.T @ Z[rows]
                pull[rows] += tile @ Z
            return loss, counted, degrees, pull

        def pull_rows(rows: slice) -> None:
            pulled[rows] = degrees[rows, None] * Z[rows] - (slopes[rows] + slopes[:, rows].T) @ Z

        loss, counted, degrees, pulled = 0.0, 0.0, np.zeros(n, Z.dtype), np.zeros_like(Z)
        tiles = blocks(0, len(weights), _ANCHORS_PER_TILE)
        for part in self.workers.map(reduce_rows, tiles):
            loss, counted, degrees = loss + part[0], counted + part[1], degrees + part[2]
            if part[3] is not None:
                pulled -= part[3]
        if whole:
            list(self.workers.map(pull_rows, tiles))
        elif gradient:
            pulled += degrees[:, None] * Z
        return loss, counted, pulled


@kernel
def _contrastive_pass(
    tile: Floats,
    first_row: int,
    half_norms: Floats,
    matches: Booleans,
    weights: Floats,
    all_classmates: bool,
    degrees: Floats,
) -> tuple[float, float]:
    """Turn inner products, in bits, into derivatives by d^2 / temperature.

    Returns the summed loss, and the weight of the anchors that have a classmate.
    """
    n, number = tile.shape[1], tile.dtype.type
    mates, shares = np.empty(n, np.uint32), np.empty(n)
    loss = counted = 0.0
    for i in range(first_row, first_row + len(tile)):
        line, count = tile[i - first_row], 0
        for j in range(n):
            mates[np.uint64(count)] = j
            count += matches[i - first_row, j] & (j != i)
        if count == 0:
            for j in range(n):
                line[j] = 0
            continue
        line[i], nearest = _LOWEST, number(_LOWEST)
        for j in range(n):
            line[j] -= half_norms[j]
            nearest = larger(nearest, line[j])

        # The share of the anchor that each classmate should get, and the log of what it has.
        # Loops, because numba takes seconds to compile array methods.
        best, wanted, held = np.float64(_LOWEST), 0.0, 0.0
        for mate in range(count):
            shares[mate] = line[mates[mate]]
            best, wanted = larger(best, shares[mate]), wanted + shares[mate] / count
        for mate in range(count):
            shares[mate] = 1.0 if all_classmates else half_power(best - shares[mate])
            held += shares[mate]
        if not all_classmates:
            wanted = best + np.log(held) / np.log(2)

        total = number(0)
        for j in range(n):
            line[j] = half_power(nearest - line[j])
            total += line[j]
        rate = number(-weights[i] / total)
        for j in range(n):
            line[j] *= rate
        for mate in range(count):
            line[mates[mate]] += weights[i] / held * shares[mate]
        for j in range(n):
            degrees[j] += line[j]
        loss += weights[i] * (np.log(2) * (nearest - wanted) + np.log(total))
        counted += weights[i]
    return loss, counted
