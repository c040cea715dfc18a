"""Telling copies of a row from rows that are equal by chance."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from nearfar.base.arrays import Booleans, Integers
from nearfar.encoding.encoded import _BY_CHANCE, Encoded, _log_shares


def distinctive(rows: Encoded, n_rows: int) -> Booleans:
    """Whether chance would hardly give a row's equal among so many."""
    _, firsts, equal = np.unique(rows.fingerprints(), True, True)
    chances = np.sum([_log_shares(keys[firsts]) for keys in rows._keys()], axis=0)
    return np.asarray(chances + np.log(n_rows) < np.log(_BY_CHANCE))[equal]


def signatures(rows: Encoded) -> Integers:
    """As `Encoded.fingerprints`, but the same for a row in any table."""
    values = (
        (each.hashes() >> np.uint64(12)).astype(float) if hasattr(each, "hashes") else each
        for each in rows.values
    )
    if rows.encoding.is_matrix:
        return rows.fingerprints()
    return Encoded.of_matrix(np.column_stack(list(values))).fingerprints()


def joined_groups(first: Integers, second: Integers) -> Integers:
    """Rows share a number if a chain of groups of either kind links them."""
    size = first.max() + second.max() + 2
    links = csr_array((np.ones(len(first)), (first, first.max() + 1 + second)), (size, size))
    return np.unique(connected_components(links, directed=False)[1][first], return_inverse=True)[1]
