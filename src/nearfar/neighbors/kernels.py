"""The compiled steps of a search: sift in float32, and settle in float64."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from nearfar.base import lanes
from nearfar.base.arrays import Floats, Integers
from nearfar.base.compiled import inlined, kernel, larger

TIE = 5e-10  # distances that differ by this share are equal
ROUNDING = 1e-14  # and so are those within this share of a cell in which the rows differ
FAR = 1e36  # kernels must not see infinity
PANEL = lanes.BYTES // 4  # rows that lie side by side, so that a Lanes holds one column of them


@kernel
def sift(
    queries: Floats,
    asking: Integers,
    panels: Floats,
    start: int,
    stop: int,
    lows: Floats,
    highs: Floats,
    slack: Floats,
    depths: Integers,
    own: Integers,
    groups: Integers,
    heaps: Floats,
    found: Integers,
    found_lows: Floats,
    count: int,
) -> int:
    """List the (query, row) entries that may be among the nearest, for rows `start` to `stop`.

    Up to a query's own constant and its `slack`, half a squared distance lies between `lows` and
    `highs` less the inner product. Each query has a heap of its lowest upper bounds.
    """
    limits = np.full(len(asking) + lanes.ROWS_AT_ONCE, -FAR, np.float32)
    for turn, i in enumerate(asking):
        limits[turn] = heaps[i, 0] + slack[i]
    tile = np.empty((lanes.ROWS_AT_ONCE, PANEL), np.float32)
    for first in range(start, stop, PANEL):
        low = lanes.load(lows, first)
        for turn in range(0, len(asking), lanes.ROWS_AT_ONCE):
            products = lanes.products(queries, turn, panels, first * queries.shape[1], PANEL)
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
def survivors(
    found: Integers, lows: Floats, limits: Floats, order: Integers
) -> tuple[Integers, Integers]:
    """The rows that are within their query's final limit, and where each query's start."""
    ends = np.zeros(len(limits) + 2, np.intp)
    for entry in range(len(found)):
        ends[found[entry, 0] + 2] += lows[entry] <= limits[found[entry, 0]]
    for query in range(len(limits)):
        ends[query + 2] += ends[query + 1]
    rows = np.empty(ends[-1], np.intp)
    for entry in range(len(found)):
        query = found[entry, 0]
        if lows[entry] <= limits[query]:
            rows[ends[query + 1]] = order[found[entry, 1]]
            ends[query + 1] += 1
    return ends[:-1], rows


@kernel
def settle(
    queries: Floats,
    X: Floats,
    scale: float,
    starts: Integers,
    rows: Integers,
    depths: Integers,
) -> tuple[Integers, Integers, Floats, Floats]:
    """Measure and sort each query's candidates. Returns the fields of `Neighbors`."""
    kept_starts, kept = np.zeros(len(starts), np.intp), np.empty(len(rows), np.intp)
    distances, shares, end = np.empty(len(rows)), np.empty(len(rows)), 0
    for query in range(len(queries)):
        candidates = rows[starts[query] : starts[query + 1]]
        exact, blur = np.empty(len(candidates)), np.empty(len(candidates))
        for place, row in enumerate(candidates):
            total, size = 0.0, 0.0
            for k in range(X.shape[1]):
                difference = queries[query, k] - X[row, k]
                total += (scale * difference) ** 2
                size = larger(size, abs(queries[query, k]) if difference else 0.0)
            exact[place], blur[place] = np.sqrt(total), ROUNDING * scale * size
        order, start = np.argsort(exact), 0
        while start < min(depths[query], len(order)):
            level, stop = exact[order[start]], start + 1
            while stop < len(order) and exact[order[stop]] <= level * (1 + TIE) + max(
                blur[order[start]], blur[order[stop]]
            ):
                stop += 1
            if stop > start + 1:  # by row number, in the sort that is compiled already
                tied = order[start:stop].copy()
                for place, pick in enumerate(np.argsort(candidates[tied].astype(np.float64))):
                    order[start + place] = tied[pick]
            for place in range(start, stop):
                kept[end], distances[end] = candidates[order[place]], level / scale
                shares[end] = (min(stop, depths[query]) - start) / (stop - start)
                end += 1
            start = stop
        kept_starts[query + 1] = end
    return kept_starts, kept[:end], distances[:end], shares[:end]
