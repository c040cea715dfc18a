"""Simplex pivots that minimise c'w + sum of u max(0, shortfall(w)) over w >= 0.

With k weights, k constraints hold the point: a weight is fixed, or a hinge sits on its kink. Each
has an edge, the direction that moves it alone. A pivot follows the steepest edge across as many
kinks as pay, so there is no slack variable, and the matrices are k by k however many hinges exist.
"""

from dataclasses import dataclass

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.base.compiled import dot, kernel

_FAR = 1e300  # kernels must not see infinity
_WORK_PER_CALL = 1e9  # multiplications between chances to interrupt
_FLATTENING = 0.003  # of the squared slope, after which fresh columns are a better buy


@dataclass
class Vertex:
    """A point, and the constraints that hold it."""

    weights: Floats
    shortfalls: Floats
    short: Booleans  # the hinges that are past their kink; none of them holds the point
    holders: Integers  # hinge t as t, and the fixed weight k as ~k

    @property
    def kinks(self) -> Integers:
        return self.holders[self.holders >= 0]

    @property
    def free(self) -> Booleans:
        return ~np.isin(np.arange(len(self.weights)), ~self.holders)

    def multipliers(self, margins: Floats, costs: Floats, repeats: Floats) -> Floats:
        """The hinges' slopes that leave no gradient on the free weights, cut to their range."""
        slopes, free = repeats * self.short, self.free
        gradient = (costs - margins @ slopes)[free]
        slopes[self.kinks] = np.linalg.solve(margins[:, self.kinks][free], gradient)
        return slopes.clip(0, repeats)


def pivot_to_optimum(vertex: Vertex, margins: Floats, costs: Floats, repeats: Floats) -> None:
    """Pivot in place until the edges flatten. Weight k adds margins[k] to the hinges' margins."""
    size, kinks, free = len(costs), vertex.kinks, vertex.free
    fixed = np.flatnonzero(~free)
    vertex.holders = np.concatenate([kinks, ~fixed])
    on_kinks = margins[:, kinks]
    inverse = np.linalg.inv(on_kinks[free])
    edges = np.zeros((size, size))
    edges[:, free] = np.vstack([inverse, -on_kinks[fixed] @ inverse])
    edges[np.arange(len(kinks), size), fixed] = 1

    # An edge is as long as it moves the hinges nearest their kinks, since those will end the step.
    count = min(2 * size, len(repeats))
    nearest = margins[:, np.argpartition(np.abs(vertex.shortfalls), count - 1)[:count]]
    gram = nearest @ nearest.T
    mean_squares = np.einsum("kt,kt->k", margins, margins) / len(repeats)
    gram[np.diag_indices(size)] += 0.1 * count * mean_squares
    lengths = np.einsum("jk,jk->j", edges @ gram, edges)
    gradient = costs - margins @ (repeats * vertex.short)

    point = vertex.weights, vertex.shortfalls, vertex.short, vertex.holders
    leaving, _, slope = _steepest(
        edges @ gradient, lengths, vertex.holders, vertex.weights, repeats
    )
    flat = _FLATTENING * slope**2 / lengths[leaving] if leaving >= 0 else 0.0
    # At most 5 pivots a weight, because the updates gather rounding error.
    batch = int(np.clip(_WORK_PER_CALL / (margins.size + 4 * edges.size), 1, 5 * size))
    for _ in range(5 * size // batch):
        if not _pivots(margins, repeats, gram, edges, lengths, gradient, *point, flat, batch):
            break


@kernel
def _pivots(
    margins: Floats,
    repeats: Floats,
    gram: Floats,
    edges: Floats,
    lengths: Floats,
    gradient: Floats,
    weights: Floats,
    shortfalls: Floats,
    short: Booleans,
    holders: Integers,
    flat: float,
    count: int,
) -> bool:
    """Take up to `count` pivots, and say whether more could follow. Lengths are squared."""
    size, n_hinges = margins.shape
    slopes, normal, bend = np.empty(size), np.empty(size), np.empty(size)
    rates, reach, passed = np.empty(n_hinges), np.empty(n_hinges), np.empty(n_hinges, np.intp)
    for j in range(size):
        slopes[j] = dot(edges[j], gradient)
    for _ in range(count):
        leaving, sign, slope = _steepest(slopes, lengths, holders, weights, repeats)
        if leaving < 0 or slope**2 < flat * lengths[leaving]:
            return False
        edge, released = sign * edges[leaving], holders[leaving]
        _combine(edge, margins, rates)
        _combine(edge, gram, bend)
        for j in range(size):
            if holders[j] >= 0:
                rates[holders[j]] = 0.0
        step, holder = _FAR, 0
        for k in range(size):
            if edge[k] < 0 and weights[k] < -edge[k] * step:
                step, holder = -weights[k] / edge[k], ~k
        n_passed, kink = _cross_kinks(slope, step, rates, shortfalls, short, repeats, reach, passed)
        if kink >= 0:
            step, holder = reach[kink], kink
        if step == _FAR:  # only rounding can make an endless edge look downhill
            return False

        if released >= 0:
            rates[released] = sign
        if released >= 0 and sign < 0:
            passed[n_passed], n_passed = released, n_passed + 1
        if kink >= 0 and short[kink]:
            passed[n_passed], n_passed = kink, n_passed + 1
        for t in passed[:n_passed]:
            change = repeats[t] if short[t] else -repeats[t]
            short[t] = not short[t]
            for k in range(size):
                gradient[k] += change * margins[k, t]
        for t in range(n_hinges):
            shortfalls[t] -= step * rates[t]
        for k in range(size):
            weights[k] = 0.0 if holder == ~k else max(weights[k] + step * edge[k], 0.0)
            normal[k] = margins[k, holder] if holder >= 0 else 1.0 * (holder == ~k)

        holders[leaving] = holder
        pivot, length = dot(edge, normal), dot(edge, bend)
        for j in range(size):
            # The other edges must now keep the new holder still.
            row = edges[j]
            ratio = dot(row, normal) / pivot
            shrunk = lengths[j] - 2 * ratio * dot(row, bend) + ratio**2 * length
            lengths[j] = max(shrunk, 1e-8 * lengths[j])
            for k in range(size):
                row[k] -= ratio * edge[k]
            if holder < 0:
                row[~holder] = 0.0
            slopes[j] = dot(row, gradient)
        for k in range(size):
            edges[leaving, k] = edge[k] / pivot
        lengths[leaving], slopes[leaving] = length / pivot**2, dot(edge, gradient) / pivot
    return True


@kernel
def _steepest(
    slopes: Floats, lengths: Floats, holders: Integers, weights: Floats, repeats: Floats
) -> tuple[int, float, float]:
    """The edge that falls fastest for its length (-1 if none falls), which way, and its slope."""
    best, chosen = 0.0, (-1, 0.0, 0.0)
    for j in range(len(slopes)):
        sign, slope = 1.0, slopes[j]
        if slope > 0 and holders[j] >= 0:
            sign, slope = -1.0, repeats[holders[j]] - slope
        elif slope > 0 and weights[~holders[j]] > 0:
            sign, slope = -1.0, -slope
        if slope < 0 < lengths[j] and slope**2 > best * lengths[j]:
            best, chosen = slope**2 / lengths[j], (j, sign, slope)
    return chosen


@kernel
def _cross_kinks(
    slope: float,
    longest: float,
    rates: Floats,
    shortfalls: Floats,
    short: Booleans,
    repeats: Floats,
    reach: Floats,
    passed: Integers,
) -> tuple[int, int]:
    """An exact line search: how many kinks it lists in `passed`, and where it stops, or -1."""
    for t in range(len(rates)):
        ahead = (rates[t] != 0) & ((rates[t] > 0) == short[t])
        reach[t] = max(shortfalls[t] / (rates[t] if ahead else 1.0), 0.0) if ahead else _FAR
    low = high = 0
    for t in range(len(rates)):
        passed[high] = t
        high += reach[t] < longest
    # A weighted quickselect: the kinks before `low` are passed, and those from `high` are not.
    while low < high:
        middle = (low + high) // 2
        kink, passed[middle] = passed[middle], passed[high - 1]
        split, rise = low, 0.0
        for place in range(low, high - 1):
            t = passed[place]
            nearer = reach[t] < reach[kink]
            passed[place], passed[split] = passed[split], t
            split += nearer
            rise += nearer * repeats[t] * abs(rates[t])
        if slope + rise >= 0:
            high = split
            continue
        slope += rise + repeats[kink] * abs(rates[kink])
        if slope >= 0:
            return split, kink
        passed[high - 1] = passed[split]
        passed[split], low = kink, split + 1
    return low, -1


@kernel
def _combine(shares: Floats, rows: Floats, result: Floats) -> None:
    """shares @ rows, without reading the rows whose share is zero."""
    result[:] = 0.0
    for k in range(len(shares)):
        share = shares[k]
        if share != 0:
            for t in range(len(result)):
                result[t] += share * rows[k, t]
