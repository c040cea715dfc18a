"""The compiled steps of a search: sift in float32, and settle in float64."""

import numpy as np

from nearfar.arrays import Floats, Integers
from nearfar.compiled import kernel, larger

TIE = 5e-10  # distances that differ by this share are equal
ROUNDING = 1e-14  # and so are those within this share of a cell in which the rows differ
FAR = 1e36  # kernels must not see infinity
_SCAN = 64


@kernel
def sift(
    tile: Floats,
    asking: Integers,
    first: int,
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
    """List the (query, row) entries of a tile of inner products that may be among the nearest.

    Up to a query's own constant and its `slack`, half a squared distance lies between `lows` and
    `highs` less the product. Each query has a heap of its lowest upper bounds.
    """
    for place_in_tile, i in enumerate(asking):
        line, heap, depth = tile[place_in_tile], heaps[i], depths[i]
        limit = heap[0] + slack[i]
        for start in range(0, len(line), _SCAN):
            stop, hits = min(start + _SCAN, len(line)), np.int32(0)
            # Most runs hold no candidate, and a vectorised test finds that out quickly.
            for j in range(np.uint64(start), np.uint64(stop)):
                hits |= np.int32(lows[j] - line[j] <= limit)
            if not hits:
                continue
            for j in range(start, stop):
                if lows[j] - line[j] > limit or groups[first + j] == own[i]:
                    continue
                found[count, 0], found[count, 1] = i, first + j
                found_lows[count], high = lows[j] - line[j], highs[j] - line[j]
                count += 1
                if high < heap[0]:
                    place, child = 0, 1
                    while child < depth:
                        if child + 1 < depth and heap[child + 1] > heap[child]:
                            child += 1
                        if heap[child] <= high:
                            break
                        heap[place], place, child = heap[child], child, 2 * child + 1
                    heap[place] = high
                    limit = heap[0] + slack[i]
    return count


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
