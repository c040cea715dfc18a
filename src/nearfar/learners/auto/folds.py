"""The folds that AutoMetric judges its candidates on."""

import numpy as np

from nearfar.base.arrays import Integers
from nearfar.learners.auto.candidates import WIDE
from nearfar.scoring.folds import Fold, choose_folds
from nearfar.supervision import Chunks, Labels, Supervision

_ENOUGH_QUERIES, _FEWEST_ROWS, _FEWEST_CLASSES = 2000, 300, 8
_MOST_SEARCH_ROWS = {False: 4000, True: 20_000}  # by whether the data is wide


def search_folds(
    given: Supervision,
    groups: Integers | None,
    n_columns: int,
    share: float,
    rng: np.random.Generator,
) -> list[Fold]:
    """Large data needs only some of the folds, and only some of the rows in each."""
    if not given.per_row:
        # Only constraints wholly outside a fold are learned from, which favours small folds.
        return choose_folds(given, groups, rng, 3 if isinstance(given, Chunks) else 5)
    folds = choose_folds(given, groups, rng, 4, _ENOUGH_QUERIES)
    most, unknown = _MOST_SEARCH_ROWS[n_columns >= WIDE], ~given.known

    def sample(rows: Integers, size: int) -> Integers:
        rows, size = rng.permutation(rows), min(size, max(int(share * len(rows)), _FEWEST_ROWS))
        return np.sort(rows[np.argsort(unknown[rows], kind="stable")][:size])

    return [(sample(kept, most), sample(held, 2 * _ENOUGH_QUERIES)) for kept, held in folds]


def class_groups(given: Supervision, groups: Integers | None) -> Integers:
    """Groups that hold out whole classes."""
    if not isinstance(given, Labels):
        raise ValueError("new_classes needs class labels as y.")
    if (count := np.count_nonzero(given.class_sizes > 1)) < _FEWEST_CLASSES:
        raise ValueError(
            f"new_classes needs {_FEWEST_CLASSES} classes of two or more rows, to hold some out; y "
            f"has {count}."
        )
    if groups is not None:
        memberships = np.unique(np.c_[groups, given.codes][given.known], axis=0)
        if len(memberships) > len(np.unique(memberships[:, 0])):
            raise ValueError(
                "With new_classes, whole classes are held out, so no group may span two."
            )
    # Rows without a label are never held out, and must not weigh down one fold.
    return np.where(given.known, given.codes, len(given.class_sizes) + np.arange(len(given)))
