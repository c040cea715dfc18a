"""Weights for a query's nearest cases, by ordinary kriging.

The weights sum to 1, and give the least expected squared error if targets covary as the kernel
says. Cases near one another share their weight, and one behind another may get less than 0.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from nearfar.base import lanes
from nearfar.base.arrays import Floats, Integers
from nearfar.base.compiled import bare_inlined, bare_kernel, half_power
from nearfar.storage.parts import part

N_CASES = 128
_LOG2_E = float(np.log2(np.e))
_FAR = 1e3  # in the kernel's units; past it, inner products lose close cases' distances
_WIDTH, _BAND = lanes.BYTES // 8, lanes.ROWS_AT_ONCE


@part("kernel")
class Kernel(NamedTuple):
    """Targets at distance d covary as exp(-r) * (1 + smoothness * r), where r is scale * d."""

    scale: float
    smoothness: float  # from 0 to 1
    noise: float  # a case's own variance, beside the 1 that it shares


def krige(
    cases: Floats,
    rows: Integers,
    distances: Floats,
    precisions: Floats,
    values: Floats,
    kernels: Sequence[Kernel],
) -> tuple[Floats, Floats]:
    """Weights of shape (kernels, queries, k), and the error that `values` lead one to expect.

    A case with a precision of 2 counts as two copies, and one with 0 is passed over.
    """
    reach = np.minimum(distances, 1e100)
    stride = -(-(rows.shape[1] + 3) // _WIDTH) * _WIDTH
    heights = cases.shape[1], rows.shape[1] + _BAND, rows.shape[1] + _BAND
    block = lanes.aligned_zeros((sum(heights) + 2, stride), np.float64)
    matrices = (
        block[end - height : end] for height, end in zip(heights, accumulate(heights), strict=True)
    )
    room = *matrices, block[-2], block[-1], np.empty(stride, np.intp)
    settings = np.array(kernels, dtype=np.float64)
    weights, spreads = np.zeros((len(kernels), *rows.shape)), np.zeros((len(kernels), len(rows)))
    sharpest = float(settings[:, 0].max())
    _solve(cases, rows, reach, precisions, values, settings, sharpest, weights, spreads, *room)
    return weights, spreads


@bare_kernel
def _solve(
    cases: Floats,
    rows: Integers,
    distances: Floats,
    precisions: Floats,
    targets: Floats,
    kernels: Floats,
    sharpest: float,
    weights: Floats,
    spreads: Floats,
    points: Floats,
    between: Floats,
    system: Floats,
    norms: Floats,
    solution: Floats,
    used: Integers,
) -> None:
    """The last six are room to work in. Of their matrices, only upper triangles mean anything."""
    n_queries, most = rows.shape
    for query in range(n_queries):
        k, centre = 0, np.uint64(rows[query, 0])  # centred, so that the products keep their digits
        for place in range(most):
            if precisions[query, place] > 0:
                used[k], case, norm = place, np.uint64(rows[query, place]), 0.0
                for column in range(np.uint64(cases.shape[1])):
                    difference = cases[case, column] - cases[centre, column]
                    points[column, np.uint64(k)] = difference
                    norm += difference * difference
                norms[k] = norm
                k += 1
        if k == 0:
            continue
        _measure(points, norms, k, between)
        for j in range(k):
            between[j, k] = distances[query, used[j]]
            if norms[j] * sharpest * sharpest > _FAR * _FAR:
                _measure_exactly(points, j, k, between)

        for which in range(len(kernels)):
            scale, smoothness, noise = kernels[which, 0], kernels[which, 1], kernels[which, 2]
            # Three right-hand sides ride beside the matrix, and are solved as it is factored.
            for j in range(k):
                for i in _columns(j, k + 3):
                    place = j * system.shape[1] + i
                    reach = scale * lanes.load(between, place)
                    lanes.store(system, place, _covariance(reach, smoothness))
                system[j, j] = 1 + noise / precisions[query, used[j]] + 1e-9
                system[j, k + 1] = 1
                system[j, k + 2] = targets[query, used[j]] - targets[query, used[0]]
            _factor(system, k)
            # Inner products among the three: the query's covariances, the ones and the values.
            own = shared = total = values = lifted = 0.0
            for j in range(k):
                near, one, value = system[j, k], system[j, k + 1], system[j, k + 2]
                own, shared, total = own + near * near, shared + near * one, total + one * one
                values, lifted = values + value * value, lifted + value * one
            shortfall = (1 - shared) / total
            for j in range(k - 1, -1, -1):
                rest = system[j, k] + shortfall * system[j, k + 1]
                for later in range(np.uint64(j + 1), np.uint64(k)):
                    rest -= system[np.uint64(j), later] * solution[later]
                solution[j] = weights[which, query, used[j]] = rest / system[j, j]
            unknown = max(1 - own, 0.0) + shortfall * shortfall * total + noise
            size = max(values - lifted * lifted / total, 0.0) / max(k - 1, 1)
            spreads[which, query] = math.sqrt(size * unknown)


@bare_inlined
def _columns(row: int, stop: int) -> range:
    """Where the Lanes begin that cover the upper triangle, for all the rows of this row's band."""
    return range(row // _BAND * _BAND // _WIDTH * _WIDTH, stop, _WIDTH)


@bare_inlined
def _covariance(reach: Any, smoothness: float) -> Any:
    return half_power(_LOG2_E * reach) * (1 + smoothness * lanes.if_below(reach, 300, reach, 300))


@bare_inlined
def _measure(points: Floats, norms: Floats, k: int, between: Floats) -> None:
    """The distances among the first k columns of `points`, given their squared norms."""
    stride, turned = points.shape[1], points[:, :k].T
    for first in range(0, k, _BAND):
        for i in _columns(first, k):
            for line, product in enumerate(lanes.products(turned, first, points, i, stride)):
                square = lanes.load(norms, i) + norms[min(first + line, k - 1)] - 2 * product
                distance = lanes.root(lanes.if_below(square, 0, 0, square))
                lanes.store(between, (first + line) * stride + i, distance)


@bare_inlined
def _measure_exactly(points: Floats, j: int, k: int, between: Floats) -> None:
    for i in range(j + 1, k):
        square = 0.0
        for column in range(len(points)):
            difference = points[column, i] - points[column, j]
            square += difference * difference
        between[j, i] = math.sqrt(square)


@bare_inlined
def _factor(system: Floats, k: int) -> None:
    """Cholesky's method in place, a band of rows at a time, on the first k + 3 columns."""
    stride = system.shape[1]
    for first in range(0, k, _BAND):
        above = system[:first, :k].T
        for i in _columns(first, k + 3):
            for line, product in enumerate(lanes.products(above, first, system, i, stride)):
                place = (first + line) * stride + i
                lanes.store(system, place, lanes.load(system, place) - product)
        for j in range(first, min(first + _BAND, k)):
            square = system[j, j]
            for row in range(first, j):
                square -= system[row, j] * system[row, j]
            pivot = math.sqrt(max(square, 1e-10))
            for i in _columns(first, k + 3):
                rest = lanes.load(system, j * stride + i)
                for row in range(first, j):
                    rest = rest - system[row, j] * lanes.load(system, row * stride + i)
                lanes.store(system, j * stride + i, rest * (1 / pivot))
            system[j, j] = pivot
