"""Measuring candidates in float64, and the one rule for which of them tie."""

import math
from collections.abc import Callable

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers, blocks
from nearfar.base.compiled import bare_kernel

TIE = 5e-10  # distances that differ by this share are equal
ROUNDING = 1e-14  # and so are those within this share of a cell in which the rows differ
_CELLS_AT_ONCE = 2**15  # which stay in the cache


def measure(queries: Floats, X: Floats, owners: Integers, rows: Integers, scale: float) -> Floats:
    """From each of the `owners` to its row. `scale` keeps the squares within float64's range."""
    distances = np.empty(len(rows))
    owners, rows = (np.ascontiguousarray(each, np.intp) for each in (owners, rows))
    _measure(np.ascontiguousarray(queries, np.float64), X, owners, rows, float(scale), distances)
    return distances


@bare_kernel
def _measure(
    queries: Floats, X: Floats, owners: Integers, rows: Integers, scale: float, distances: Floats
) -> None:
    for entry in range(len(rows)):
        query, row, total = np.uint64(owners[entry]), np.uint64(rows[entry]), 0.0
        for column in range(np.uint64(X.shape[1])):
            difference = scale * (queries[query, column] - X[row, column])
            total += difference * difference
        distances[entry] = math.sqrt(total) / scale


def settle(
    queries: Floats,
    cells: Callable[[Integers], Floats],
    owners: Integers,
    rows: Integers,
    distances: Floats,
    depths: Integers,
) -> tuple[Integers, Integers, Floats, Floats]:
    """Sort each query's candidates, whose `cells` tell the ties. Gives `Neighbors`' fields."""
    order = np.argsort(distances)
    narrow = owners.astype(np.min_scalar_type(len(queries)))  # which NumPy sorts by radix
    order = order[np.argsort(narrow[order], kind="stable")]
    rows, distances = rows[order], distances[order]
    counts = np.bincount(owners, minlength=len(queries))
    owners, starts = np.arange(len(queries)).repeat(counts), np.cumsum(counts) - counts
    left = (starts + depths).repeat(counts) - np.arange(len(rows))  # places, with its own

    widest = ROUNDING * np.abs(queries).max(axis=1)
    leads = np.ones(len(rows), bool)
    leads[1:] = distances[1:] > distances[:-1] * (1 + TIE) + widest.repeat(counts)[1:]
    leads[starts[counts > 0]] = True
    if leads.all():
        kept = left > 0
        shares = np.ones(np.count_nonzero(kept))
    else:
        _split_chains(leads, left > 0, distances, queries, owners, cells, rows)
        firsts, levels = np.flatnonzero(leads), np.cumsum(leads) - 1
        sizes, offsets = np.diff(firsts, append=len(rows)), levels * (rows.max() + 1)
        rows, distances = np.sort(offsets + rows) - offsets, distances[firsts][levels]
        kept = (left[firsts] > 0)[levels]
        shares = (np.minimum(left[firsts], sizes) / sizes)[levels[kept]]
    ends = np.cumsum(np.bincount(owners[kept], minlength=len(queries)))
    return np.concatenate([[0], ends]), rows[kept], distances[kept], shares


def _split_chains(
    leads: Booleans,
    placed: Booleans,
    distances: Floats,
    queries: Floats,
    owners: Integers,
    cells: Callable[[Integers], Floats],
    rows: Integers,
) -> None:
    """A row ties with the first of its level, and not merely with the row before it."""
    firsts, levels = np.flatnonzero(leads), np.cumsum(leads) - 1
    lasts = np.append(firsts[1:], len(leads)) - 1
    doubtful = placed[firsts] & (distances[lasts] > distances[firsts] * (1 + TIE))
    at = np.flatnonzero(doubtful[levels])
    blurs = np.zeros(len(leads))
    for part in blocks(0, len(at), _CELLS_AT_ONCE // queries.shape[1] + 1):
        asked = queries[owners[at[part]]]
        differing = np.where(asked != cells(rows[at[part]]), np.abs(asked), 0)
        blurs[at[part]] = ROUNDING * differing.max(axis=1)
    while len(at):
        leaders = np.maximum.accumulate(np.where(leads[at], at, 0))
        reach = distances[leaders] * (1 + TIE) + np.maximum(blurs[leaders], blurs[at])
        beyond = (distances[at] > reach) & placed[leaders]
        splits = np.full(len(leads), len(leads))
        np.minimum.at(splits, leaders[beyond], at[beyond])
        leads[splits[splits < len(leads)]] = True
        at = at[at >= splits[leaders]]
