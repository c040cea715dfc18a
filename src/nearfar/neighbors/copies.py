"""Rows that would crowd a search: copies, and clumps that float32 cannot tell apart."""

import numpy as np

from nearfar.base.arrays import Floats, Integers, row_batches
from nearfar.neighbors.sieve import Narrowing

_LEAST_CLUMP = 1 / 64  # of the rows; a smaller one costs less than a search of its own


def copy_sets(rows: Floats) -> Integers:
    """A number for each row, which only equal rows share. Nearly always, they all do."""
    keys = np.empty(len(rows))
    weights = np.random.default_rng(0).uniform(0.5, 1, rows.shape[1]) / rows.shape[1]
    for batch in row_batches(rows):
        keys[batch] = np.einsum("ij,j->i", rows[batch], weights)
    order = np.argsort(keys)
    new = np.append(True, np.diff(keys[order]) != 0)
    alike = np.flatnonzero(~new)
    for batch in row_batches(rows[: len(alike)]):
        at = alike[batch]
        new[at] = (rows.take(order[at], axis=0) != rows.take(order[at - 1], axis=0)).any(axis=1)
    sets = np.empty(len(rows), np.intp)
    sets[order] = np.cumsum(new) - 1
    return sets


def first_copies(sets: Integers, k: int, groups: Integers | None) -> Integers:
    """The rows that can be among the first k of their set, also without any one of the groups."""
    if groups is None:
        return _first_of_each(sets, k)
    codes = np.unique(groups, return_inverse=True)[1]
    rows = _first_of_each(sets * len(sets) + codes, k)
    return rows[_first_of_each(sets[rows], 2 * k)]


def clumps(sample: Floats, narrowing: Narrowing) -> list[tuple[Floats, float]]:
    """The centre and radius of each ball whose rows are too close, for how far out they lie."""
    single, norms, clipped = narrowing(sample)
    blurs = (8 * narrowing.rounding * norms).astype(np.float32)  # squared
    halves = (norms / 2).astype(np.float32)
    close = halves - single @ single.T < (blurs / 2 - halves)[:, None]
    found, taken = [], clipped | (blurs == 0)
    for row in np.flatnonzero(close.sum(axis=1) > max(_LEAST_CLUMP * len(sample), 3)):
        if not taken[row]:
            radius = 2 * narrowing.unit * float(np.sqrt(blurs[row]))
            found.append((sample[row].astype(np.float64), radius))
            taken |= close[row]
    return found


def _first_of_each(values: Integers, k: int) -> Integers:
    order = np.argsort(values, kind="stable")
    ordered, kept = values[order], np.ones(len(values), bool)
    kept[order[k:]] = ordered[k:] != ordered[:-k]
    return np.flatnonzero(kept)
