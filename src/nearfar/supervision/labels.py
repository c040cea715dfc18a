"""Class labels of any type, as small whole numbers, and continuous targets."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

from nearfar.arrays import Floats, Integers

UNLABELED = -1


class TooLittleSupervision(ValueError):
    """Nothing is similar, or nothing dissimilar. More rows of the same stream may mend that."""


@dataclass(frozen=True)
class Labels:
    """Each row's class, numbered from 0 by first appearance, or `UNLABELED`."""

    codes: Integers

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Integers) -> "Labels":
        """These rows' labels, numbered afresh so that the classes' names leave no trace."""
        codes = self.codes[rows]
        known = codes != UNLABELED
        _, first_places, inverse = np.unique(codes[known], return_index=True, return_inverse=True)
        codes[known] = np.argsort(np.argsort(first_places))[inverse]
        return Labels(codes)

    @property
    def labeled(self) -> Integers:
        """The numbers of the rows that have a label."""
        return np.flatnonzero(self.codes != UNLABELED)

    @property
    def class_sizes(self) -> Integers:
        return np.bincount(self.codes[self.labeled])


def read_labels(y: Any, unlabeled: Any = None) -> Labels:
    """Number the classes. None, NaN and the value `unlabeled` mark rows without a label."""
    # As objects, or NumPy would turn a NaN among strings into the class "nan".
    values = column_or_1d(np.asarray(y, dtype=object), warn=True)
    # Among strings, NumPy has already turned a marker such as -1 into text.
    markers = () if unlabeled is None else (unlabeled, str(unlabeled))
    numbers = dict.fromkeys(values, UNLABELED)
    classes = [value for value in numbers if not (_is_missing(value) or value in markers)]
    numbers.update({value: number for number, value in enumerate(classes)})
    for value in classes:
        if isinstance(value, float | np.floating) and not float(value).is_integer():
            raise ValueError(
                f"y has continuous values, such as {value}, but this learner needs class labels. "
                "Use MLKR for a continuous target."
            )
    return Labels(np.fromiter(map(numbers.__getitem__, values), np.intp))


def read_targets(y: Any) -> Floats:
    """A continuous target, with NaN where it is unknown."""
    try:
        targets = np.asarray(y, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"A continuous target must be numbers ({error}). Use NCA for class labels."
        ) from None
    targets = column_or_1d(targets, warn=True)
    if np.isinf(targets).any():
        raise ValueError(f"y has infinity, first in row {np.isinf(targets).argmax()}.")
    return targets


def looks_continuous(y: Any) -> bool:
    """Whether y is floats that are fractional, or whole but too often unique to be classes."""
    values = np.asarray(y)
    if values.dtype.kind != "f":
        return False
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    unique = np.count_nonzero(counts == 1)
    return bool(np.any(distinct != np.round(distinct)) or unique > max(30, len(distinct) / 3))


def require_discrete(y: Any) -> None:
    if looks_continuous(y):
        raise ValueError(
            "y is floats, and many of its values occur once, so it looks like a continuous "
            "target: use MLKR. If they are classes, pass them as integers or text."
        )


def require_classes(labels: Labels) -> None:
    require_class_sizes(labels.class_sizes)


def require_class_sizes(sizes: Integers) -> None:
    """Refuse classes that give no similar pair or no dissimilar pair."""
    if len(sizes) == 0:
        raise TooLittleSupervision("No row has a label.")
    if len(sizes) == 1:
        raise TooLittleSupervision(
            "y has only one class, so no rows are dissimilar. At least 2 are needed."
        )
    if sizes.max() == 1:
        raise TooLittleSupervision(
            "Every row is its own class, so no rows are similar. If y is an ID, pass the class "
            "instead; if it is a continuous target, use MLKR."
        )


def _is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA has no truth value
        return True
