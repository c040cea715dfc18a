"""Dividing rows into folds: evenly by class, and with groups and linked rows kept together."""

import heapq

import numpy as np

from nearfar.base.arrays import Integers
from nearfar.supervision import UNLABELED, Supervision
from nearfar.supervision.links import linked_groups

Fold = tuple[Integers, Integers]  # training rows, then held-out rows
_ENOUGH_ERRORS = 2000


def make_folds(
    supervision: Supervision, groups: Integers | None, n_folds: int, rng: np.random.Generator
) -> list[Fold]:
    """Rows without a label or target are never held out."""
    if groups is None and not supervision.per_row:
        groups = linked_rows(supervision, n_folds)
    if groups is not None:
        numbers = deal_groups(groups, n_folds, rng)
    else:
        # Dealt in the order of their classes or targets, so that every fold gets its share.
        order = rng.permutation(len(supervision))
        order = order[np.argsort(supervision.values[order], kind="stable")]
        numbers = np.argsort(order) % n_folds
    if supervision.per_row:
        numbers[~supervision.known] = UNLABELED
    return split_by(numbers, n_folds)


def split_by(numbers: Integers, n_folds: int) -> list[Fold]:
    return [(np.flatnonzero(numbers != k), np.flatnonzero(numbers == k)) for k in range(n_folds)]


def deal_groups(groups: Integers, n_folds: int, rng: np.random.Generator) -> Integers:
    """Each row's fold: the largest group goes to the smallest fold, and so on."""
    sizes = np.bincount(groups)
    order = rng.permutation(len(sizes))
    folds, loads = np.empty(len(sizes), dtype=np.intp), [(0, k) for k in range(n_folds)]
    for group in order[np.argsort(-sizes[order], kind="stable")]:
        load, folds[group] = loads[0]
        heapq.heapreplace(loads, (load + sizes[group], loads[0][1]))
    return folds[groups]


def linked_rows(given: Supervision, n_folds: int) -> Integers:
    """Groups of rows that constraints link. One that would dominate a fold is broken up."""
    n, groups = len(given), linked_groups(given.links, len(given))
    too_large = np.bincount(groups)[groups] > max(n / n_folds / 4, 4)
    return np.unique(np.where(too_large, n + np.arange(n), groups), return_inverse=True)[1]


def choose_folds(
    supervision: Supervision,
    groups: Integers | None,
    rng: np.random.Generator,
    n_folds: int | None = None,
    enough: float = np.inf,
) -> list[Fold]:
    """The folds that a fit or a report judges by: as few as hold out `enough` rows.

    Without `n_folds` they are a predictor's: quarters, or of many rows a smaller part.
    """
    if n_folds is None:
        n_folds = int(np.clip(supervision.known.sum() // _ENOUGH_ERRORS, 4, 500))
        enough = 0.6 * _ENOUGH_ERRORS
    known, folds = supervision.known, list[Fold]()
    if groups is not None and supervision.per_row and 2 * (groups.max() + 1) > len(groups):
        # Most rows are alone, so classes can still be dealt evenly, by each group's first row.
        _, firsts, members = np.unique(groups, True, True)
        dealt = make_folds(supervision[firsts], None, n_folds, rng)
        held_out = [np.isin(members, rows) for _, rows in dealt]
        folds = [(np.flatnonzero(~(own & known)), np.flatnonzero(own & known)) for own in held_out]
    else:
        folds = make_folds(supervision, groups, n_folds, rng)
    return leading_folds([f for f in folds if len(f[1]) and known[f[0]].sum() > 1], enough)


def leading_folds(folds: list[Fold], n_held_out: float) -> list[Fold]:
    """As few as hold out this many rows between them, or else all."""
    return folds[: np.searchsorted(np.cumsum([len(rows) for _, rows in folds]), n_held_out) + 1]
