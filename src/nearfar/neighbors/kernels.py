"""The compiled steps of a search among many rows: sift in float32, and thin a crowd in float64."""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from nearfar.base import lanes
from nearfar.base.arrays import Floats, Integers
from nearfar.base.compiled import inlined, kernel, larger
from nearfar.neighbors import short
from nearfar.neighbors.sieve import FAR
from nearfar.neighbors.ties import ROUNDING, TIE

PANEL = lanes.BYTES // 4  # rows that lie side by side, so that a Lanes holds one column of them


@kernel
def sift(
    queries: Floats | Integers,
    query_steps: Floats,
    asking: Integers,
    start: int,
    stop: int,
    count: int,
    panels: Floats | Integers,
    steps: Floats,
    lows: Floats,
    highs: Floats,
    slack: Floats,
    depths: Integers,
    own: Integers,
    groups: Integers,
    heaps: Floats,
    found: Integers,
    found_lows: Floats,
) -> int:
    """List the (query, row) entries that may be among the nearest, for rows `start` to `stop`.

    Up to a query's own constant and its `slack`, half a squared distance lies between `lows` and
    `highs` less the inner product. Each query has a heap of its lowest upper bounds. The
    list has `count` entries so far, and its new length is returned.
    """
    limits = np.full(len(asking) + lanes.ROWS_AT_ONCE, -FAR, np.float32)
    for turn, i in enumerate(asking):
        limits[turn] = heaps[i, 0] + slack[i]
    tile = np.empty((lanes.ROWS_AT_ONCE, PANEL), np.float32)
    for first in range(start, stop, PANEL):
        low = lanes.load(lows, first)
        for turn in range(0, len(asking), lanes.ROWS_AT_ONCE):
            products = short.products(queries, query_steps, turn, panels, steps, first)
            # Most hold no candidate, and never leave the registers.
            hits = 0
            for line, product in enumerate(products):
                hits |= lanes.at_most(low - product, limits[np.uint64(turn + line)])
            if not hits:
                continue
            for line, product in enumerate(products):
                lanes.store(tile, line * PANEL, product)
            for line in range(min(len(tile), len(asking) - turn)):
                i, limit = asking[turn + line], limits[turn + line]
                hits = lanes.at_most(low - lanes.load(tile, line * PANEL), limit)
                while hits:
                    lane = trailing_zeros(hits)
                    hits, row = hits & (hits - 1), first + lane
                    if row >= stop or groups[row] == own[i]:
                        continue
                    found[count, 0], found[count, 1] = i, row
                    found_lows[count] = lows[row] - tile[line, lane]
                    count += 1
                    _offer(heaps, i, depths[i], highs[row] - tile[line, lane])
                limits[turn + line] = heaps[i, 0] + slack[i]
    return count


@inlined
def _offer(heaps: Floats, i: int, depth: int, value: float) -> None:
    """Put the value in the place of heap i's largest, if it is smaller."""
    if value >= heaps[i, 0]:
        return
    place, child = 0, 1
    while child < depth:
        other = min(child + 1, depth - 1)
        child += heaps[i, np.uint64(other)] > heaps[i, np.uint64(child)]
        if heaps[i, np.uint64(child)] <= value:
            break
        heaps[i, np.uint64(place)] = heaps[i, np.uint64(child)]
        place, child = child, 2 * child + 1
    heaps[i, np.uint64(place)] = value


@kernel
def keep_within(found: Integers, lows: Floats, count: int, limits: Floats) -> int:
    """Move the entries that are within their query's final limit to the front, and count them."""
    kept = 0
    for entry in range(count):
        i, row = found[entry, 0], found[entry, 1]
        found[kept, 0], found[kept, 1] = i, row
        kept += lows[entry] <= limits[i]
    return kept


@kernel
def thin(
    queries: Floats,
    depths: Integers,
    widest: Floats,
    every_tie: bool,
    X: Floats,
    order: Integers,
    scale: float,
    found: Integers,
    heaps: Floats,
    measured: Floats,
) -> int:
    """As `keep_within`, for near copies and ties, which float32 cannot tell apart.

    It drops rows that are too far, or that tie behind enough earlier ones. `widest` is the most
    that rounding can blur each query's distances. Both sets of `heaps` start full of a huge number.
    """
    nearest, earliest = heaps[0], heaps[1]
    for entry in range(len(found)):
        i = found[entry, 0]
        query, row = np.uint64(i), np.uint64(order[np.uint64(found[entry, 1])])
        total, size = 0.0, 0.0
        for k in range(np.uint64(X.shape[1])):
            difference = scale * (queries[query, k] - X[row, k])
            total += difference * difference
            size = larger(size, abs(queries[query, k]) if difference else 0.0)
        measured[entry, 0], measured[entry, 1] = math.sqrt(total), ROUNDING * scale * size
        _offer(nearest, i, depths[i], measured[entry, 0])
    # The last level starts at `levels` or later, so what ties with that has a place or shares one.
    levels, lacking = np.empty(len(depths)), np.ones(len(depths), np.bool_)
    for i in range(len(depths)):
        levels[i] = nearest[i, 0]
        for place in range(depths[i]):
            if nearest[i, place] * (1 + 2 * TIE) + 2 * widest[i] >= nearest[i, 0]:
                levels[i] = min(levels[i], nearest[i, place])
    for entry in range(0 if every_tie else len(found)):
        i, number = found[entry, 0], float(order[found[entry, 1]])
        reach = levels[i] * (1 + 0.99 * TIE) + 0.99 * measured[entry, 1]
        if number < earliest[i, 0] and measured[entry, 0] <= max(reach, nearest[i, 0]):
            _offer(earliest, i, depths[i], number)
    kept = 0
    for entry in range(len(found)):
        i, place, distance = found[entry, 0], found[entry, 1], measured[entry, 0]
        last = nearest[i, 0]
        if distance == last and lacking[i]:  # it may be what gives the last level its distance
            lacking[i] = False
        elif distance > last * (1 + 2 * TIE) + 2 * widest[i] or (
            distance >= last and order[place] > earliest[i, 0]
        ):
            continue
        found[kept, 0], found[kept, 1] = i, place
        kept += 1
    return kept
