"""Constraints together with a `y`."""

from typing import Any

import numpy as np

from nearfar.supervision.constraints import Chunks, Constraints, Pairs, Ratings
from nearfar.supervision.converting import convert
from nearfar.supervision.kind import TooLittleSupervision
from nearfar.supervision.labels import read_labels
from nearfar.supervision.target_matrix import TargetMatrix, has_several_columns, read_target_matrix
from nearfar.supervision.targets import looks_continuous, read_targets


def with_y(constraints: Constraints, y: Any, unlabeled: Any, target: str) -> Constraints:
    """The constraints, and more of their kind that follow from `y`, if it says anything."""
    several = has_several_columns(y)
    classes = not (several or target == "continuous" or (target == "auto" and looks_continuous(y)))
    if classes:
        labels = read_labels(y, unlabeled, fractions=True)
        given: Any = labels
    elif several:
        given = read_target_matrix(y, unlabeled, target)
    else:
        given = TargetMatrix(read_targets(y).numbers[:, None], binary=False)
    if len(given) != len(constraints):
        raise ValueError(f"y has {len(given)} entries, but X has {len(constraints)} rows.")
    try:
        given.require_enough()
        if classes:
            names = np.where(labels.known, labels.codes, -1)
            if not isinstance(constraints, Ratings):
                return constraints.with_labels(names, unlabeled=-1)
            none = Pairs(np.empty((0, 2), int), [], n_samples=len(labels), transitive=True)
            given = none.with_labels(names, unlabeled=-1)
        elif isinstance(constraints, Chunks):  # a quantity does not say which rows share a class
            return constraints
        drawn = convert(given, (type(constraints),), "y")
    except TooLittleSupervision:
        return constraints
    if not classes:  # a target weighs as a label does
        drawn.weights *= 2 * given.known.sum() / drawn.weights.sum()
    if isinstance(constraints, Ratings):
        grades, middle = constraints.scores, constraints.scores.mean()
        high, low = grades[grades >= middle].mean(), grades[grades <= middle].mean()
        drawn.scores = np.where(drawn.scores > 0, high, low)
    joined: Constraints = constraints + drawn
    return joined
