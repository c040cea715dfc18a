"""Weights for a query's nearest cases, by ordinary kriging.

The weights sum to 1, and give the least expected squared error if targets covary as the kernel
says. Cases near one another share their weight, and one behind another may get less than 0.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearfar.arrays import Floats, Integers
from nearfar.compiled import dot, half_power, inlined, kernel
from nearfar.neighbors.search import NO_NEIGHBOR

N_CASES = 128
_LOG2_E = float(np.log2(np.e))


class Kernel(NamedTuple):
    """Targets at distance d covary as exp(-r) * (1 + smoothness * r), where r is scale * d."""

    scale: float
    smoothness: float  # from 0 to 1
    noise: float  # a case's own variance, beside the 1 that it shares


class Weighed(NamedTuple):
    """Some queries' nearest cases, nearest first, under each of several kernels."""

    rows: Integers  # (queries, k); `NO_NEIGHBOR`, with no weight, where there are too few
    distances: Floats
    weights: Floats  # (kernels, queries, k)
    spreads: Floats  # (kernels, queries): the error that the cases' targets lead one to expect

    def means(self, targets: Floats) -> Floats:
        return np.einsum("sqk,qk->sq", self.weights, targets[self.rows])

    def shares(self, classes: Integers, n_classes: int) -> Floats:
        """(kernels, queries, classes). They sum to 1, but may lie a little outside 0 to 1."""
        n_queries = len(self.rows)
        places = (np.arange(n_queries)[:, None] * n_classes + classes[self.rows]).ravel()
        totals = [np.bincount(places, each.ravel(), n_queries * n_classes) for each in self.weights]
        return np.reshape(totals, (len(self.weights), n_queries, n_classes)).astype(float)


def weigh(
    cases: Floats,
    found: tuple[Floats, Integers],
    kernels: Sequence[Kernel],
    precisions: Floats | None = None,
    targets: Floats | None = None,
) -> Weighed:
    """From `Neighbors.first`. A case found with a precision of 2 counts as two copies."""
    distances, rows = found
    precisions = (np.ones(rows.shape) if precisions is None else precisions) * (rows != NO_NEIGHBOR)
    values = np.zeros(rows.shape) if targets is None else targets[rows]
    reach = np.minimum(distances, 1e100)
    solved = _solve(cases, rows, reach, precisions, values, np.array(kernels, dtype=np.float64))
    return Weighed(rows, distances, *solved)


@inlined
def _covariance(reach: float, smoothness: float) -> float:
    return half_power(_LOG2_E * reach) * (1 + smoothness * min(reach, 300.0))


@kernel
def _solve(
    cases: Floats,
    rows: Integers,
    distances: Floats,
    precisions: Floats,
    targets: Floats,
    kernels: Floats,
) -> tuple[Floats, Floats]:
    n_queries, most = rows.shape
    weights, spreads = (
        np.zeros((len(kernels), n_queries, most)),
        np.zeros((len(kernels), n_queries)),
    )
    points, system = np.zeros((most, cases.shape[1])), np.zeros((most + 6, most))
    used, norms, solution = np.empty(most, np.intp), np.empty(most), np.empty(most)
    for query in range(n_queries):
        k = 0
        for place in range(most):
            if precisions[query, place] > 0:
                used[k] = place
                for column in range(cases.shape[1]):  # centred, so that the products keep digits
                    points[k, column] = (
                        cases[rows[query, place], column] - cases[rows[query, 0], column]
                    )
                k += 1
        if k == 0:
            continue
        between = np.dot(points, points.T)
        for i in range(k):
            norms[i] = between[i, i]
            for j in range(np.uint64(i)):
                between[i, j] = np.sqrt(max(norms[i] + norms[j] - 2 * between[i, j], 0.0))

        for which in range(len(kernels)):
            scale, smoothness, noise = kernels[which, 0], kernels[which, 1], kernels[which, 2]
            for i in range(k):
                for j in range(np.uint64(i)):
                    system[i, j] = _covariance(scale * between[i, j], smoothness)
                system[i, i] = 1 + noise / precisions[query, used[i]] + 1e-9
                # Three right-hand sides ride below the matrix, and are solved as it is factored.
                system[k, i] = _covariance(scale * distances[query, used[i]], smoothness)
                system[k + 1, i] = 1
                system[k + 2, i] = targets[query, used[i]] - targets[query, used[0]]
            system[k + 3 : k + 6] = 0
            _factor(system, k)
            own, ones, values = system[k, :k], system[k + 1, :k], system[k + 2, :k]
            total = dot(ones, ones)
            shortfall = (1 - dot(own, ones)) / total
            for i in range(k):
                solution[i] = own[i] + shortfall * ones[i]
            for i in range(k - 1, -1, -1):
                weight = weights[which, query, used[i]] = solution[i] / system[i, i]
                for j in range(np.uint64(i)):
                    solution[j] -= weight * system[i, j]
            unknown = max(1 - dot(own, own), 0.0) + shortfall**2 * total + noise
            size = max(dot(values, values) - dot(values, ones) ** 2 / total, 0.0) / max(k - 1, 1)
            spreads[which, query] = np.sqrt(size * unknown)
    return weights, spreads


@inlined
def _factor(system: Floats, k: int) -> None:
    """Cholesky's method in place, four rows at a time, on the first k + 3 rows."""
    for j in range(k):
        pivot = system[j]
        pivot[j] = np.sqrt(max(pivot[j] - dot(pivot[:j], pivot[:j]), 1e-10))
        inverse = 1 / pivot[j]
        for i in range(j + 1, k + 3, 4):
            a, b, c, d = system[i, j], system[i + 1, j], system[i + 2, j], system[i + 3, j]
            for column in range(np.uint64(j)):
                a -= system[i, column] * pivot[column]
                b -= system[i + 1, column] * pivot[column]
                c -= system[i + 2, column] * pivot[column]
                d -= system[i + 3, column] * pivot[column]
            system[i, j], system[i + 1, j] = a * inverse, b * inverse
            system[i + 2, j], system[i + 3, j] = c * inverse, d * inverse
