"""Which rows a table's assessment holds out, and what it scores them on."""

import numpy as np

from nearfar.arrays import Floats, Integers
from nearfar.learners.base import Learner
from nearfar.scoring.folds import Fold, make_folds
from nearfar.scoring.scores import Truth, choose_scoring, read_truth
from nearfar.supervision.constraints import Constraints, Pairs, Tuples
from nearfar.supervision.conversion import chunks_from_pairs
from nearfar.supervision.labels import read_labels
from nearfar.tables.table import Table

# Past these sizes five fits are slow, and one hold-out has enough to judge by.
_SMALL_ROWS, _SMALL_CELLS, _FEW_CONSTRAINTS = 1000, 100_000, 3000
_MOST_HELD_OUT = 5000


def read_evidence(
    table: Table, learner: Learner, constraints: Constraints | None
) -> tuple[str, Truth]:
    """The score that suits the supervision, and what it is checked against."""
    if constraints is None:
        scoring = "knn_r2" if table.continuous else "precision_at_1"
        return scoring, read_truth(scoring, table.labels, getattr(learner, "unlabeled", None))
    if isinstance(constraints, Pairs) and constraints.similar.all():
        constraints = chunks_from_pairs(constraints)  # no AUC without dissimilar pairs
    scoring = choose_scoring("auto", None, constraints, "precision_at_1")
    return scoring, read_truth(scoring, constraints)


def choose_folds(scoring: str, truth: Truth, n_columns: int, whole_classes: bool) -> list[Fold]:
    """Every fold of a small table, or one hold-out of a large one."""
    rng, n_rows = np.random.default_rng(0), len(known_rows(truth))
    small = n_rows <= _SMALL_ROWS and n_rows * n_columns <= _SMALL_CELLS
    if isinstance(truth, Constraints):
        # A constraint counts only if all its rows are on one side, which favours large folds.
        folds = [fold for fold in make_folds(truth, None, 3, rng) if _can_train(truth[fold[0]])]
        return folds if small or len(truth.weights) <= _FEW_CONSTRAINTS else folds[:1]

    groups = read_labels(truth).codes + 1 if whole_classes else None
    eligible = truth if scoring == "knn_r2" else _without_single_rows(truth)
    folds = [
        (training, held_out)
        for training, held_out in make_folds(eligible, groups, 5 if small else 4, rng)
        if len(held_out) and _has_contrast(scoring, truth[training])
        if not whole_classes or _has_contrast(scoring, truth[held_out])
    ]
    if small or not folds:
        return folds
    training, held_out = folds[0]
    if whole_classes:  # the rows search one another, so a class is kept or dropped whole
        return [(training, held_out[np.argsort(truth[held_out])][:_MOST_HELD_OUT])]
    return [(training, np.sort(rng.permutation(held_out)[:_MOST_HELD_OUT]))]


def known_rows(truth: Truth) -> Integers:
    """The rows that have a label or target, or are in a constraint."""
    if isinstance(truth, Tuples):
        return np.unique(truth.indices)
    return np.flatnonzero(~np.isnan(np.asarray(truth)))


def _without_single_rows(classes: Floats) -> Floats:
    """No metric could place a class's only row, so it is never held out."""
    numbers, sizes = np.unique(classes, return_counts=True)
    return np.where(np.isin(classes, numbers[sizes > 1]), classes, np.nan)


def _has_contrast(scoring: str, truth: Floats) -> bool:
    _, sizes = np.unique(truth[~np.isnan(truth)], return_counts=True)
    return len(sizes) > 1 and bool(sizes.sum() > 3 if scoring == "knn_r2" else sizes.max() > 1)


def _can_train(constraints: Constraints) -> bool:
    if isinstance(constraints, Pairs):
        return len(set(constraints.similar)) == 2
    return len(constraints.weights) > 0
