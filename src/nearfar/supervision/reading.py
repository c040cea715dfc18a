"""From the user's `y`, `constraints` and `groups` to typed values."""

from typing import Any

import numpy as np

from nearfar.base.arrays import Integers
from nearfar.supervision.constraints import Constraints, Pairs
from nearfar.supervision.converting import conversion_for
from nearfar.supervision.joining import with_y
from nearfar.supervision.kind import Kinds, Supervision, Unsupervised
from nearfar.supervision.labeled_pairs import LabeledPairs
from nearfar.supervision.labels import Labels, read_labels
from nearfar.supervision.target_matrix import has_several_columns, read_target_matrix
from nearfar.supervision.targets import (
    Targets,
    looks_continuous,
    read_targets,
    require_discrete,
    warn_if_quantity,
)


def read_y(y: Any, kinds: Kinds, unlabeled: Any = None, target: str = "auto") -> Supervision:
    """As labels or as a target, whichever is among `kinds`. If both are, its values decide."""
    if isinstance(y, Supervision):
        return y
    if has_several_columns(y):
        return read_target_matrix(y, unlabeled, target)
    if Targets in kinds and (Labels not in kinds or looks_continuous(y)):
        return read_targets(y)
    return read_labels(y, unlabeled, fractions=target == "classes")


def read_supervision(
    y: Any,
    constraints: Any,
    n_rows: int,
    kinds: Kinds,
    unlabeled: Any,
    learner: str,
    target: str = "auto",
) -> Supervision:
    """What a learner that takes these `kinds` is to learn from, checked but not yet converted."""
    if isinstance(y, Supervision) and constraints is None:
        y, constraints = None, y
    if kinds == (Unsupervised,):
        if constraints is not None:
            raise ValueError(
                f"{learner} is unsupervised and cannot learn from constraints. It takes: X alone."
            )
        return Unsupervised(n_rows)
    if constraints is None:
        if y is None:
            raise ValueError(
                f"{learner} requires y to be passed, but the target y is None and there are no "
                "constraints."
            )
        given = read_y(y, kinds, unlabeled, target)
        given.require_enough()
        if isinstance(given, Labels) and target == "auto":
            require_discrete(y)
            warn_if_quantity(given)
        return one_for_each_row(given, n_rows)
    matches = isinstance(constraints, Pairs) and constraints.similar.all()
    if matches and y is not None and LabeledPairs in kinds:
        labels: Any = read_supervision(y, None, n_rows, kinds, unlabeled, learner)
        return LabeledPairs(labels, one_for_each_row(constraints, n_rows))
    conversion_for(constraints, tuple(kind for kind in kinds if kind is not LabeledPairs), learner)
    checked: Constraints = one_for_each_row(constraints, n_rows)
    return checked if y is None else with_y(checked, y, unlabeled, target)


def one_for_each_row(given: Any, n_rows: int) -> Any:
    if (count := len(given)) != n_rows:
        subject = (
            f"The constraints have n_samples={count}"
            if isinstance(given, Constraints)
            else f"y has {count} entries"
        )
        raise ValueError(f"{subject}, but X has {n_rows} rows.")
    return given


def read_groups(groups: Any, n_rows: int) -> Integers | None:
    if groups is None:
        return None
    codes = read_labels(np.asarray(groups).astype(str)).codes
    if len(codes) != n_rows:
        raise ValueError(f"groups has {len(codes)} entries, but X has {n_rows} rows.")
    return codes
