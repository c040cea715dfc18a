"""What a kind of column must know: how to recognise, read, encode, compare and show its cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias, dataclass_transform

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.encoding.cells import Cells
from nearfar.encoding.parse_state import ParseState
from nearfar.storage.parts import part

# A column's cells once they are read: an array or a part, which takes rows as an array does.
Values: TypeAlias = Any
FEWEST_KEPT = 3  # a Metric keeps no cell that fewer rows have
KINDS: list[type["Column"]] = []


class LeftOut(Exception):
    """The column is not used, for the reason given."""


class Role(IntEnum):
    """What an output is. TableMetric lets outputs of one role share a weight."""

    VALUE = 0
    RAMP = 1
    GAP = 2
    INDICATOR = 3
    # The rest each count as a column of their own.
    WEEKDAY = 4
    HOUR = 5
    SEASON = 6
    CODE = 7
    TOPIC = 8
    SIZE = 9
    SCORE = 10


class Recognised(NamedTuple):
    """A column that has yet to learn from training rows, and all its values."""

    column: "Column"
    values: Values
    notes: tuple[str, ...] = ()


class Landmarks(NamedTuple):
    """Some values of a column, along which a picture follows the distance."""

    values: Values
    shown: Any  # an array of numbers or dates, for a curve; or a list of cells, for bars
    ordered: bool = True
    outputs: int | None = None  # how many of the first outputs count, if not all


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True)
class Column:
    """A subclass is a frozen dataclass, and is stored under its `kind`.

    The defaults suit values that are an array of floats, with NaN for a gap.
    """

    kind: ClassVar[str]
    noun: ClassVar[str]  # as in "3 columns of numbers"
    rank: ClassVar[int] = 50  # kinds of lower rank are asked first whether a column is theirs
    has_decimal_mark: ClassVar[bool] = False
    filling: ClassVar[str] = "as zeros"  # as in "Filled in 3 missing cells as zeros"

    name: str

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        KINDS.append(part(cls.kind)(dataclass(frozen=True)(cls)))
        KINDS.sort(key=lambda kind: (kind.rank, kind.kind))

    @classmethod
    def recognise(cls, cells: Cells, decimal: str) -> Recognised | None:
        """A whole training column, if it is of this kind. It may raise `LeftOut`."""
        raise NotImplementedError

    def read(self, cells: Cells, state: ParseState) -> Values:
        """New cells, as the training column was read."""
        raise NotImplementedError

    def learned(self, values: Values, curves: bool, for_metric: bool) -> Self:
        """From the training rows. `for_metric`, it keeps no cell of under `FEWEST_KEPT` of them."""
        return self

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the numbers that a cell becomes."""
        return (self.name,)

    @property
    def roles(self) -> Sequence[Role]:
        return [Role.INDICATOR] * len(self.outputs)

    @property
    def sources(self) -> Sequence[str]:
        """The user's column that each output comes from."""
        return [self.name] * len(self.outputs)

    @property
    def plain_limits(self) -> tuple[float, float] | None:
        """Between these, if any, a cell that is a number is its own value."""
        return None

    def write(self, values: Values, out: Floats) -> None:
        """Each row's outputs, into zeros."""
        raise NotImplementedError

    def show(self, values: Values, source: str) -> list[Any]:
        """The cells as the user knows them: numbers or text, and None for a gap."""
        return [None if value != value else value for value in values.tolist()]

    def describe(self, values: Values) -> str:
        """What was done with these training values, for `Encoder.columns_`."""
        return self.noun

    def title(self, values: Values) -> str:
        """In a list of the columns of this kind."""
        return self.name

    def landmarks(self, values: Values) -> Landmarks | None:
        return None

    def gaps(self, values: Values) -> Booleans:
        return np.asarray(np.isnan(values))

    def unknown(self, values: Values) -> Values:
        """As many cells that say nothing."""
        return np.full_like(values, np.nan)

    def keys(self, values: Values) -> Sequence[Floats | Integers]:
        """Arrays that are equal for equal cells, and only for those."""
        return [values]

    def surprise(self, values: Values) -> Floats:
        """How unlikely each cell is to come again by chance, beyond its share; as minus a log."""
        return np.zeros(values.shape[0])

    def codes(self, values: Values) -> Integers | None:
        """Each row's category, or -1, if the cells name things and do not measure them."""
        return None

    @property
    def hides_differences(self) -> bool:
        """Whether different cells can have the same outputs, or nearly, without being alike."""
        return False

    def joined(self, parts: Sequence[Values]) -> Values:
        return np.concatenate(parts)

    def trimmed(self, values: Values) -> Values:
        """A copy that holds nothing of other rows."""
        return values.copy()

    def forgetting(self, gone: Values, kept: Values) -> Self:
        """Without the cells that only the rows that are `gone` had. The outputs stay."""
        return self
