"""What a query's neighbours say. Rows that tie for the last place share its vote."""

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.neighbors.search import Neighbors


def mean_vote(near: Neighbors, values: Floats) -> Floats:
    """The mean of a value that each entry of `near` has, or NaN if none has one."""
    if values.ndim == 2:
        return np.column_stack([mean_vote(near, column) for column in values.T])
    owners, shares = near.owners, near.shares * ~np.isnan(values)
    totals = np.bincount(owners, shares * np.nan_to_num(values), near.n_queries)
    with np.errstate(invalid="ignore"):
        return totals / np.bincount(owners, shares, near.n_queries)


def class_votes(near: Neighbors, classes: Integers, n_classes: int) -> Floats:
    """For each query and class, from the class of each entry. One below 0 has no vote."""
    places = near.owners * n_classes + classes.clip(0)
    votes = np.bincount(places, near.shares * (classes >= 0), near.n_queries * n_classes)
    return np.asarray(votes, float).reshape(near.n_queries, n_classes)


def leading_classes(near: Neighbors, classes: Integers, n_classes: int) -> Booleans:
    votes = class_votes(near, classes, n_classes)
    return (votes > 0) & (votes > votes.max(axis=1, keepdims=True) - 1e-9)


def winning_class(near: Neighbors, classes: Integers, n_classes: int) -> Integers:
    """One of the leading classes: that of the nearest row, and then the lowest; -1 if none."""
    owners, winners = near.owners, np.full(near.n_queries, -1)
    leads = leading_classes(near, classes, n_classes)[owners, classes] & (classes >= 0)
    owners, classes = owners[leads], classes[leads]
    order = np.lexsort((classes, near.distances[leads], owners))
    voted, firsts = np.unique(owners[order], return_index=True)
    winners[voted] = classes[order[firsts]]
    return winners
