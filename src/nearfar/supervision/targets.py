"""A continuous target."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.utils import column_or_1d

from nearfar.base.arrays import Booleans, Floats, Integers, as_array
from nearfar.base.warning import warn
from nearfar.supervision.kind import UNLABELED, Supervision, TooLittleSupervision
from nearfar.supervision.labels import Labels


@dataclass(frozen=True, eq=False)
class Targets(Supervision):
    """A number for each row, or NaN."""

    numbers: Floats
    per_row = True
    default_score = "knn_r2"

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Any) -> "Targets":
        return Targets(self.numbers[rows])

    def joined(self, later: Self) -> "Targets":
        return Targets(np.append(self.numbers, later.numbers))

    @property
    def known(self) -> Booleans:
        return ~np.isnan(self.numbers)

    @property
    def values(self) -> Floats:
        return self.numbers

    outcomes = values

    @property
    def standardised(self) -> Floats:
        known = self.numbers[self.known]
        return (self.numbers - known.mean()) / known.std()

    @property
    def strata(self) -> Integers:
        """Tenths of the range, by rank."""
        known, strata = self.numbers[self.known], np.full(len(self), UNLABELED)
        tenths = np.searchsorted(np.quantile(known, np.linspace(0.1, 0.9, 9)), known)
        strata[self.known] = np.unique(tenths, return_inverse=True)[1]
        return strata

    def require_enough(self) -> None:
        if len(np.unique(self.numbers[self.known])) < 2:
            raise TooLittleSupervision(
                "y has fewer than two distinct values, so there is nothing to predict."
            )


def read_targets(y: Any) -> Targets:
    try:
        targets = (given := as_array(y)).astype(np.float64)
        targets[np.isnat(given) if given.dtype.kind in "mM" else False] = np.nan
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"A continuous target must be numbers ({error}). For classes, use NCA or "
            "NeighborClassifier."
        ) from None
    targets = column_or_1d(targets, warn=True)
    if np.isinf(targets).any():
        raise ValueError(f"y has infinity, first in row {np.isinf(targets).argmax()}.")
    return Targets(targets)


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


def warn_if_quantity(labels: Labels) -> None:
    """Whole numbers may be prices or counts, of which each would silently be a class."""
    sizes, names = labels.class_sizes, labels.names
    if len(sizes) <= 30 or not all(isinstance(name, Real) for name in names):
        return
    scattered = len(names) > 100 and len(names) < 0.9 * (max(names) - min(names))
    if scattered or np.count_nonzero(sizes == 1) > 0.6 * sizes.sum():
        warn(
            f"y has {len(names):,} different whole numbers, and each is taken as a class. For a "
            "quantity, pass target='continuous' or use MLKR; for classes, pass target='classes' "
            "or make them text."
        )
