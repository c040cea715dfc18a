"""What every kind of supervision can be asked, and the table of conversions between kinds."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers

UNLABELED = -1
Conversion = TypeVar("Conversion", bound=Callable[[Any], "Supervision"])
_CONVERSIONS: dict[tuple[Any, Any], Callable[[Any], "Supervision"]] = {}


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


def converts(source: type, target: type) -> Callable[[Conversion], Conversion]:
    """Enter a function in the table, so that whatever takes `target` also takes `source`."""
    return lambda function: _CONVERSIONS.setdefault((source, target), function)  # type: ignore[return-value]


def conversion_for(given: Any, kinds: Kinds, user: str) -> Callable[[Any], Supervision]:
    """The way to one of `kinds`, or an error that lists what `user` takes."""
    if isinstance(given, kinds):
        return lambda unchanged: unchanged
    for (source, target), conversion in _CONVERSIONS.items():
        if isinstance(given, source) and target in kinds:
            return conversion
    taken = [*kinds, *(source for source, target in _CONVERSIONS if target in kinds)]
    names = ("labels as y" if kind.per_row else kind.__name__ for kind in taken)
    per_row = getattr(given, "per_row", False)
    what = "a y of several columns" if per_row else f"constraints of type {type(given).__name__}"
    raise ValueError(
        f"{user} cannot learn from {what}. It takes: {', '.join(dict.fromkeys(names))}."
    )


def convert(given: Supervision, kinds: Kinds, user: str) -> Any:
    """The supervision as one of `kinds`."""
    conversion = conversion_for(given, kinds, user)
    given.require_enough()
    return conversion(given)
