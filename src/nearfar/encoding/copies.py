"""Telling copies of a row from rows that are equal by chance."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.encoding.encoded import Encoded

_BY_CHANCE = 0.01  # equal rows to expect, below which they are taken as copies


def related_rows(rows: Encoded, outcomes: np.ndarray | None, groups: Integers | None) -> Integers:
    """A number that rows share if they are in one group, or are copies of one another.

    Equal rows are copies if chance would hardly have made them so. Rows that have only a few
    common categories are as new as any other, and each gets a number of its own.
    """
    _, firsts, equal = np.unique(rows.fingerprints(), True, True)
    numbers = np.arange(len(rows))
    if len(firsts) < len(rows):
        chances = _log_chances(rows[firsts])
        if outcomes is not None:
            agree = np.bincount(equal, outcomes != outcomes[firsts][equal]) == 0
            chances += _log_shares(outcomes[firsts]) * agree
        copied = chances[equal] < np.log(_BY_CHANCE / len(rows))
        numbers = np.unique(np.where(copied, firsts[equal], numbers), return_inverse=True)[1]
    return numbers if groups is None else joined_groups(numbers, groups)


def distinctive(rows: Encoded, n_rows: int) -> Booleans:
    """Whether chance would hardly give a row's equal among so many."""
    _, firsts, equal = np.unique(rows.fingerprints(), True, True)
    return _log_chances(rows[firsts])[equal] < np.log(_BY_CHANCE / n_rows)


def signatures(rows: Encoded) -> Integers:
    """As `Encoded.fingerprints`, but the same for a row in any table."""
    values = (
        (each.hashes() >> np.uint64(12)).astype(float) if hasattr(each, "hashes") else each
        for each in rows.values
    )
    if rows.encoding.is_matrix:
        return rows.fingerprints()
    return Encoded.of_matrix(np.column_stack(list(values))).fingerprints()


def joined_groups(copies: Integers, groups: Integers) -> Integers:
    """Rows share a number if a chain of copies and groups links them.

    Where that would chain most rows together, and leave few to hold out, copies all go to the
    first of their groups instead.
    """
    size = copies.max() + groups.max() + 2
    links = csr_array((np.ones(len(copies)), (copies, copies.max() + 1 + groups)), (size, size))
    joined = connected_components(links, directed=False)[1][copies]
    if np.bincount(joined).max() > max(len(joined) / 2, np.bincount(groups).max()):
        homes = np.full(copies.max() + 1, groups.max())
        np.minimum.at(homes, copies, groups)
        joined = homes[copies] if np.ptp(homes[copies]) else copies
    return np.unique(joined, return_inverse=True)[1]


def _log_chances(distinct: Encoded) -> Floats:
    """Of each row, if its cells were drawn one by one."""
    n_rows = len(distinct)
    chances, largest = np.zeros(n_rows), np.zeros(n_rows)
    for shares in map(_log_shares, distinct.keys()):
        # Where values hardly ever recur, one that is seen once is far rarer than its share.
        once = shares < np.log(1.5 / n_rows)
        rarity = once * np.log((n_rows + 1) / (n_rows + 1 - once.sum()))
        chances, largest = chances + shares - rarity, np.maximum(largest, rarity)
    surprise = sum(column.surprise(values) for column, values in distinct.items())
    # Distinct rows must differ somewhere, so one such column is no evidence.
    return np.asarray(chances + largest - surprise)


def _log_shares(values: np.ndarray) -> Floats:
    _, places, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return np.log(sizes / len(values))[places]
