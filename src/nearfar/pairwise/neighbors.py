"""Exact nearest neighbours, tile by tile, with ties that rounding cannot reorder."""

import numpy as np

from nearfar.arrays import Floats, Integers
from nearfar.compiled import kernel
from nearfar.pairwise.tiles import blocks, runs, tile_in
from nearfar.resources import Workers

NO_NEIGHBOR = -1
_ROWS, _COLUMNS, _SCAN = 256, 1024, 64
_FAR = 1e300  # kernels must not see infinity


def nearest_rows(
    X: Floats, count: int, workers: Workers, groups: Integers | None = None
) -> Integers:
    """Each row's nearest rows outside its own group (by default, itself), nearest first.

    Distances within a millionth of each other are tied, and the earlier row wins. A row with too
    few candidates is padded with `NO_NEIGHBOR`.
    """
    X = X - X.mean(axis=0)
    owners = np.arange(len(X)) if groups is None else groups
    half_norms = np.einsum("ij,ij->i", X, X) / 2

    def search(rows: slice) -> Integers:
        queries, buffer = X[rows].copy(), np.empty(_ROWS * min(len(X), _COLUMNS))
        found = np.full((len(queries), count), NO_NEIGHBOR)
        to_beat = np.full((len(queries), count), _FAR)
        for columns in blocks(0, len(X), _COLUMNS):
            tile = np.matmul(queries, X[columns].T, out=tile_in(buffer, rows, columns))
            _keep_nearest(tile, rows.start, columns.start, half_norms, owners, found, to_beat)
        return found

    return np.concatenate(list(workers.map(search, blocks(0, len(X), _ROWS))))


def nearest_within(
    X: Floats, parts: Integers, count: int, workers: Workers, groups: Integers | None = None
) -> Integers:
    """`nearest_rows` within each part, such as a class or a block."""
    found = np.empty((len(X), count), dtype=np.intp)
    order = np.argsort(parts, kind="stable")
    for members in (order[run] for run in runs(parts[order])):
        local = nearest_rows(
            X[members], count, workers, None if groups is None else groups[members]
        )
        found[members] = np.where(local == NO_NEIGHBOR, NO_NEIGHBOR, members[local])
    return found


@kernel
def _keep_nearest(
    tile: Floats,
    first_row: int,
    first_column: int,
    half_norms: Floats,
    groups: Integers,
    found: Integers,
    to_beat: Floats,
) -> None:
    """Insert a tile's columns into each row's sorted list. Distances are halved and squared."""
    column_norms, last = half_norms[first_column:], found.shape[1] - 1
    for i in range(tile.shape[0]):
        norm = half_norms[first_row + i]
        for start in range(0, tile.shape[1], _SCAN):
            stop = min(start + _SCAN, tile.shape[1])
            # Most runs hold no candidate, and a vectorised count finds that out quickly.
            limit, candidates = to_beat[i, last] - norm, 0
            for j in range(np.uint64(start), np.uint64(stop)):
                candidates += column_norms[j] - tile[i, j] < limit
            if candidates == 0:
                continue
            for column in range(start, stop):
                distance = norm + column_norms[column] - tile[i, column]
                other = first_column + column
                if distance < to_beat[i, last] and groups[other] != groups[first_row + i]:
                    place = last
                    while place > 0 and distance < to_beat[i, place - 1]:
                        to_beat[i, place] = to_beat[i, place - 1]
                        found[i, place] = found[i, place - 1]
                        place -= 1
                    to_beat[i, place] = distance * (1 - 1e-6) - 1e-13 * norm
                    found[i, place] = other
