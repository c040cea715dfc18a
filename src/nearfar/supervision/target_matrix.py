"""Several labels, or several continuous targets, for each row."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Booleans, Floats, as_array
from nearfar.base.resources import require_memory
from nearfar.supervision.kind import Supervision, TooLittleSupervision


@dataclass(frozen=True, eq=False)
class TargetMatrix(Supervision):
    """A column for each target, or if `binary` for each label. NaN is unknown."""

    numbers: Floats
    binary: bool
    per_row = True

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Any) -> "TargetMatrix":
        return TargetMatrix(self.numbers[rows], self.binary)

    def joined(self, later: Self) -> "TargetMatrix":
        return TargetMatrix(np.vstack([self.numbers, later.numbers]), self.binary and later.binary)

    @property
    def default_score(self) -> str:
        return "label_overlap" if self.binary else "knn_r2"

    @property
    def known(self) -> Booleans:
        return np.asarray(~np.isnan(self.numbers).all(axis=1))

    @property
    def standardised(self) -> Floats:
        """Centred, with gaps at 0 and a total variance of 1. Labels keep their own spreads."""
        gaps = np.isnan(self.numbers)
        means = np.nansum(self.numbers, axis=0) / (~gaps).sum(axis=0).clip(1)
        centred = np.where(gaps, 0, self.numbers - means)
        spreads = np.linalg.norm(centred, axis=0)
        if not self.binary:
            centred /= np.where(spreads > 1e-12 * np.abs(means), spreads, np.inf)
        return centred * np.sqrt(self.known.sum()) / (np.linalg.norm(centred) or 1)

    def require_enough(self) -> None:
        if not self.standardised.any():
            raise TooLittleSupervision("No column of y varies, so there is nothing to predict.")


def has_several_columns(y: Any) -> bool:
    shape = y.shape if hasattr(y, "shape") else np.shape(np.asarray(y, dtype=object))
    return len(shape) == 2 and shape[1] > 1


def read_target_matrix(y: Any, unlabeled: Any, target: str) -> TargetMatrix:
    if issparse(y):
        require_memory(32 * y.shape[0] * y.shape[1], "A dense y", "Drop the rarest labels.")
    try:
        numbers = as_array(y.toarray() if issparse(y) else y).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"A y of several columns must be numbers ({error}). For sets of labels, make a 0/1 "
            "matrix with sklearn.preprocessing.MultiLabelBinarizer."
        ) from None
    if np.isinf(numbers).any():
        raise ValueError(f"y has infinity, first in row {np.isinf(numbers).any(axis=1).argmax()}.")
    if isinstance(unlabeled, Real):
        numbers[numbers == unlabeled] = np.nan
    binary = bool(np.isin(numbers[~np.isnan(numbers)], (0, 1)).all())
    if target == "classes" and not binary:
        raise ValueError(
            "For classes, a y of several columns must hold only 0 and 1. Give each class a column, "
            "as sklearn.preprocessing.OneHotEncoder does."
        )
    return TargetMatrix(numbers, binary and target != "continuous")
