"""What every kind of supervision can be asked."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers

UNLABELED = -1


class TooLittleSupervision(ValueError):
    """Nothing is similar, or nothing dissimilar. Another fold, or more of a stream, may do."""


class Supervision(ABC):
    """What is known about the rows of X. Its length is their number."""

    per_row: ClassVar[bool] = (
        False  # whether a row has a label or target of its own, apart from other rows
    )

    @property
    def default_score(self) -> str | None:
        """None: whichever the caller uses for classes."""
        return None

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: Any) -> Self:
        """What is known about ``X[rows]``."""

    @abstractmethod
    def joined(self, later: Self) -> Self:
        """What is known about these rows followed by those of `later`."""

    @property
    @abstractmethod
    def known(self) -> Booleans:
        """Whether anything is known about each row."""

    @property
    def strata(self) -> Integers:
        """What a sample should keep in proportion, numbered from 0, or `UNLABELED`."""
        return np.where(self.known, 0, UNLABELED)

    @property
    def values(self) -> Floats:
        """A number for each row, equal or near where rows are alike, and NaN if unknown."""
        return np.where(self.known, self.strata, np.nan)

    @property
    def links(self) -> Integers:
        """Pairs of rows that say nothing once a fold parts them."""
        return np.empty((0, 2), dtype=np.intp)

    def require_enough(self) -> None:  # noqa: B027
        """Raise `TooLittleSupervision` if no method could learn from this."""


@dataclass(frozen=True)
class Unsupervised(Supervision):
    """Nothing but the rows."""

    n_rows: int

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, rows: Any) -> "Unsupervised":
        return Unsupervised(len(self.known[rows]))

    def joined(self, later: Self) -> "Unsupervised":
        return Unsupervised(len(self) + len(later))

    @property
    def known(self) -> Booleans:
        return np.zeros(self.n_rows, dtype=bool)


Kinds = tuple[type[Supervision], ...]
