"""LMNN's search for rows of other classes that come inside a row's margin."""

import numpy as np

from nearfar.base.arrays import Floats, Integers, blocks, runs
from nearfar.base.compiled import kernel
from nearfar.base.resources import Workers

_ENTRIES_PER_TILE, _SCAN = 2**20, 64


def find_impostors(
    Z: Floats,
    labels: Integers,
    row_blocks: Integers,
    radii: Floats,
    weights: Floats,
    reach: float,
    most: int,
    workers: Workers,
) -> tuple[float, Integers]:
    """The sum of weight * max(0, radius - d(row, stranger)^2), and the triplets that nearly count.

    Strangers share the row's block. Rows are sorted by block and by label, and no label is in two
    blocks. `radii` and `weights` have a slot for each of a row's targets, and an unused slot has
    radius 0. A triplet is listed if d^2 < reach * radius, for a row's `most` nearest strangers, as
    the key (row * n + stranger) * n_slots + slot. Keys are in order.
    """
    # float32 only sifts, with room for its rounding; what it lets through is measured again.
    single = (Z - Z.mean(axis=0)).astype(np.float32)
    half_norms = np.einsum("ij,ij->i", single, single) * np.float32(0.5 - 1e-5)
    starts, ends = (np.searchsorted(labels, labels, side) for side in ("left", "right"))

    def search(stripe: tuple[slice, slice]) -> tuple[float, Integers]:
        rows, block = stripe
        tile, corner = single[rows].copy() @ single[block].T, (rows.start, block.start)
        return _scan(tile, corner, Z, half_norms, starts, ends, radii, weights, reach, most)

    spans = runs(row_blocks)
    height = min(256, max(16, _ENTRIES_PER_TILE * len(spans) // len(Z)))
    stripes = [(rows, span) for span in spans for rows in blocks(span.start, span.stop, height)]
    parts = list(workers.map(search, stripes))
    return sum(part[0] for part in parts), np.concatenate([part[1] for part in parts])


@kernel
def _scan(
    tile: Floats,
    corner: tuple[int, int],
    Z: Floats,
    half_norms: Floats,
    class_starts: Integers,
    class_ends: Integers,
    radii: Floats,
    weights: Floats,
    reach: float,
    most: int,
) -> tuple[float, Integers]:
    (n, n_slots), (first_row, first), width = radii.shape, corner, tile.shape[1]
    strangers, distances, norms = np.empty(width, np.int64), np.empty(width), half_norms[first:]
    keys, n_keys, total = np.empty(len(tile) * min(most, width) * n_slots, np.int64), 0, 0.0
    for i in range(first_row, first_row + len(tile)):
        line, farthest = tile[i - first_row], reach * radii[i].max()
        limit, count = np.float32(farthest / 2 - half_norms[i]), 0
        for begin, end in ((0, class_starts[i] - first), (class_ends[i] - first, width)):
            for start in range(begin, end, _SCAN):
                stop, hits = min(start + _SCAN, end), np.int32(0)
                for j in range(np.uint64(start), np.uint64(stop)):
                    hits |= np.int32(norms[j] - line[j] < limit)
                if hits:
                    for other in range(start, stop):
                        strangers[count] = first + other
                        count += norms[other] - line[other] < limit

        for found in range(count):
            distance = 0.0
            for k in range(Z.shape[1]):
                distance += (Z[i, k] - Z[strangers[found], k]) ** 2
            distances[found] = distance
            for slot in range(n_slots):
                total += weights[i, slot] * max(radii[i, slot] - distance, 0.0)

        cut = _cut_off(distances[:count], most, farthest)
        listed = 0
        for found in range(count):
            if distances[found] <= cut and listed < most:
                listed += 1
                for slot in range(n_slots):
                    if distances[found] < reach * radii[i, slot]:
                        keys[n_keys] = (i * n + strangers[found]) * n_slots + slot
                        n_keys += 1
    return total, keys[:n_keys].copy()


@kernel
def _cut_off(distances: Floats, count: int, highest: float) -> float:
    """A distance that about `count` of these lie within, by bisection."""
    lowest = 0.0
    for _ in range(12 if len(distances) > count else 0):
        middle, within = (lowest + highest) / 2, 0
        for distance in distances:
            within += distance <= middle
        lowest, highest = (middle, highest) if within < count else (lowest, middle)
    return highest
