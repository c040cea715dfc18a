"""Rows that chains of links join."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from nearfar.base.arrays import Integers


def linked_groups(links: Integers, n_rows: int) -> Integers:
    """A number for each row, which it shares with every row that a chain joins it to."""
    graph = coo_array((np.ones(len(links)), tuple(links.T)), shape=(n_rows, n_rows))
    return np.asarray(connected_components(graph, directed=False)[1])


def connected_rows(links: Integers, n_rows: int) -> list[Integers]:
    """The rows of each such group of two or more."""
    groups = linked_groups(links, n_rows)
    sets = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    return [rows for rows in sets if len(rows) > 1]
