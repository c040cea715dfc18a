"""Which rows a table's assessment holds out, and what it scores them on."""

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Integers
from nearfar.base.wording import count
from nearfar.encoding.copies import related_rows
from nearfar.encoding.encoded import Encoded
from nearfar.fitting import Learner
from nearfar.scoring.criterion import Criterion
from nearfar.scoring.folds import Fold, choose_folds
from nearfar.supervision import (
    UNLABELED,
    Constraints,
    Labels,
    Pairs,
    Supervision,
    Targets,
    TooLittleSupervision,
)
from nearfar.supervision.conversion import matches_in, require_both_kinds
from nearfar.supervision.reading import read_groups
from nearfar.tables.training_file import TrainingFile

# Past these sizes five fits are slow, and one hold-out has enough to judge by.
_SMALL_ROWS, _SMALL_CELLS, _FEW_CONSTRAINTS = 1000, 100_000, 3000
MOST_HELD_OUT = 5000


def choose_criterion(
    file: TrainingFile, learner: Learner, constraints: Constraints | None, scoring: str
) -> Criterion:
    """The score that suits the supervision, and what it is checked against."""
    if constraints is None:
        target = "continuous" if file.continuous else "classes"
        unlabeled = getattr(learner, "unlabeled", None)
        return Criterion.of(scoring, file.labels, unlabeled, target, if_uneven="balanced_accuracy")
    # Similar pairs alone give no AUC, and make classes only if the user says that they chain.
    if isinstance(constraints, Pairs) and constraints.transitive and constraints.similar.all():
        return Criterion.of(scoring, matches_in(constraints))
    return Criterion.of(scoring, constraints)


def related_in(file: TrainingFile, supervision: Supervision) -> Integers | None:
    """A number that copies of a row, and the rows of a group, share. None if there are neither."""
    groups = read_groups(file.groups, len(file.table))
    related: Integers
    if issparse(file.rows):  # so wide that no two rows are equal by chance; it has no groups
        related = np.unique(Encoded.of_matrix(file.rows).fingerprints(), return_inverse=True)[1]
    else:
        related = related_rows(file.table, supervision.values, groups)
    return related if groups is not None or related.max() + 1 < len(related) else None


def assessment_folds(
    supervision: Supervision, n_columns: int, whole_classes: bool, groups: Integers | None
) -> list[Fold]:
    """Every fold of a small table, or one hold-out of a large one."""
    rng, n_rows = np.random.default_rng(0), int(supervision.known.sum())
    small = n_rows <= _SMALL_ROWS and n_rows * n_columns <= _SMALL_CELLS
    if isinstance(supervision, Constraints):
        # A constraint counts only if all its rows are on one side, which favours large folds.
        both = isinstance(supervision, Pairs) and not supervision.similar.all()
        folds = choose_folds(supervision, groups, rng, 3)
        folds = [fold for fold in folds if _teaches(supervision[fold[0]], both)]
        return folds if small or len(supervision.weights) <= _FEW_CONSTRAINTS else folds[:1]

    groups = supervision[:].strata + 1 if whole_classes and groups is None else groups
    eligible = supervision
    if isinstance(supervision, Labels):  # no metric could place a class's only row
        eligible = Labels(
            np.where(
                np.append(supervision.class_sizes, 0)[supervision.codes] > 1,
                supervision.codes,
                UNLABELED,
            )
        )
    folds = [
        (training, held_out)
        for training, held_out in choose_folds(eligible, groups, rng, 5 if small else 4)
        if _teaches(supervision[training])
        if not whole_classes or _teaches(supervision[held_out])
    ]
    if small or not folds:
        return folds
    training, held_out = folds[0]
    if whole_classes:  # the rows search one another, so a class is kept or dropped whole
        return [(training, held_out[np.argsort(supervision.values[held_out])][:MOST_HELD_OUT])]
    return [(training, np.sort(rng.permutation(held_out)[:MOST_HELD_OUT]))]


def describe_folds(
    folds: list[Fold], n_scored: int, unit: str, grouped: bool, related: bool
) -> str:
    scored, how = count(n_scored, f"held-out {unit}"), f"by {len(folds)}-fold cross-validation"
    if len(folds) == 1:
        how = f"after one fit on {count(len(folds[0][0]), 'other row')}"
    whole = (
        " Each group was held out whole." if grouped else " Copies of a row were held out together."
    )
    return f"Measured on {scored}, {how}.{whole * related}"


def _teaches(given: Supervision, both_kinds: bool = False) -> bool:
    try:
        given.require_enough()
        if both_kinds and isinstance(given, Pairs):
            require_both_kinds(given)
    except TooLittleSupervision:
        return False
    return not isinstance(given, Targets) or given.known.sum() > 3
