"""Class labels of any type, as small whole numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import column_or_1d

from nearfar.base.arrays import Booleans, Integers, is_missing
from nearfar.storage.parts import part
from nearfar.supervision.kind import UNLABELED, Supervision, TooLittleSupervision


@part("labels")
@dataclass(frozen=True, eq=False)
class Labels(Supervision):
    """Each row's class, numbered from 0, or `UNLABELED`."""

    codes: Integers
    names: tuple[Any, ...] = ()  # the user's label for each number, if there was one
    per_row = True

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Labels":
        """These rows' labels, numbered by first appearance so that their names leave no trace."""
        codes = self.codes[rows].copy()
        known = codes != UNLABELED
        old, first_places, inverse = np.unique(codes[known], return_index=True, return_inverse=True)
        order = np.argsort(first_places)
        codes[known] = np.argsort(order)[inverse]
        return Labels(codes, self.names and tuple(self.names[number] for number in old[order]))

    def joined(self, later: Self) -> "Labels":
        """Classes are matched by name, and the earlier ones keep their numbers."""
        numbers = {name: number for number, name in enumerate(self.names)}
        renumbered = [numbers.setdefault(name, len(numbers)) for name in later.names]
        codes = np.array([*renumbered, UNLABELED])[later.codes]
        return Labels(np.append(self.codes, codes), tuple(numbers))

    @property
    def known(self) -> Booleans:
        return self.codes != UNLABELED

    @property
    def strata(self) -> Integers:
        return self.codes

    outcomes = strata

    @property
    def uneven(self) -> bool:
        """Whether plain accuracy would hardly notice a class that has rows enough to matter."""
        sizes = np.sort(self.class_sizes)
        counted = sizes[sizes >= 10]
        return len(counted) > 0 and bool(sizes[-1] >= min(4 * sizes[:-1].sum(), 8 * counted[0]))

    def require_enough(self) -> None:
        sizes = self.class_sizes
        require_class_sizes(sizes[sizes > 0])

    @property
    def labeled(self) -> Integers:
        """The numbers of the rows that have a label."""
        return np.flatnonzero(self.known)

    @property
    def class_sizes(self) -> Integers:
        return np.bincount(self.codes[self.known], minlength=len(self.names))


def read_labels(y: Any, unlabeled: Any = None, fractions: bool = False) -> Labels:
    """Number the classes. None, NaN and the value `unlabeled` mark rows without a label."""
    # As objects, or NumPy would turn a NaN among strings into the class "nan".
    if isinstance(y, np.ma.MaskedArray) or hasattr(y, "detach"):
        y = y.tolist()  # with None where it is masked; and a tensor may be on a GPU
    values = column_or_1d(np.asarray(y, dtype=object), warn=True)
    # Among strings, NumPy has already turned a marker such as -1 into text.
    markers = () if unlabeled is None else (unlabeled, str(unlabeled))
    numbers = dict.fromkeys(values, UNLABELED)
    classes = [value for value in numbers if not (is_missing(value) or value in markers)]
    numbers.update({value: number for number, value in enumerate(classes)})
    for value in () if fractions else classes:
        if isinstance(value, float | np.floating) and not float(value).is_integer():
            raise ValueError(
                f"y has continuous values, such as {value}, but this learner needs class labels. "
                "Use MLKR for a continuous target."
            )
    return Labels(np.fromiter(map(numbers.__getitem__, values), np.intp), tuple(classes))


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
            "instead; if it is a continuous target, pass it as floats, and use MLKR or AutoMetric."
        )
