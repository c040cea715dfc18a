"""The kinds of column: how each reads new cells, learns from training rows, and becomes numbers.

A kind is plain data, and is stored under its `kind` with every field that is not at its default.
"""

import math
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.encoding.cells import Categories, Cells
from nearfar.encoding.curves import Curve
from nearfar.encoding.dates import ORDERS
from nearfar.encoding.parse_state import UNSEEN, ParseState

MOST_CATEGORIES = 100  # each is a column, and a fit's cost grows with the square of the columns
_FEWEST_FOR_CURVES = 3  # rows of a category
_NO_OUTPUT = -1


@dataclass(frozen=True)
class NumberColumn:
    """The cell, or `fill` where it is missing: as it is, or as a `curve`."""

    kind: ClassVar[str] = "number"
    name: str
    fill: float = 0.0
    curve: Curve | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if not math.isfinite(self.fill):
            raise ValueError(f"The fill value of column {self.name!r} must be finite.")
        if isinstance(self.curve, dict):
            vars(self)["curve"] = Curve(**self.curve)

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.curve.outputs(self.name) if self.curve else (self.name,)

    def describe(self) -> str:
        return "numbers"

    def read(self, cells: Cells, state: ParseState) -> Any:
        """Floats, with NaN where missing."""
        return cells.numbers(state.decimal(cells))

    def learned(self, values: Any, ordinary: Floats, curves: bool) -> Self:
        """From the training rows' values, and those of them that are neither missing nor wild."""
        present = values[~np.isnan(values)]
        curve = Curve.of(ordinary, len(present) < len(values)) if curves else None
        return replace(self, fill=float(np.median(present)) if len(present) else 0.0, curve=curve)

    def write(self, values: Any, out: Floats) -> None:
        if self.curve:
            self.curve.write(values, self.fill, out)
        else:
            out[:, 0] = np.where(np.isnan(values), self.fill, values)

    def show(self, value: float) -> Any:
        """A value as the user knows it."""
        return float(value)


@dataclass(frozen=True)
class DateColumn(NumberColumn):
    """Days since 1970. `order` is how the training table wrote 01/02/2024."""

    kind: ClassVar[str] = "date"
    order: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order not in (None, *ORDERS):
            raise ValueError(f"The order of column {self.name!r} must be 'dmy' or 'mdy'.")

    def describe(self) -> str:
        return "dates"

    def read(self, cells: Cells, state: ParseState) -> Any:
        order = state.orders.get(self.name, cells.options.dates)
        days, state.orders[self.name] = cells.dates(order, self.order)
        return days

    def show(self, value: float) -> Any:
        return str(np.datetime64(round(value * 86400), "s")).removesuffix("T00:00:00")


@dataclass(frozen=True)
class OrderedColumn(NumberColumn):
    """The place of the cell among `levels`, from 0."""

    kind: ClassVar[str] = "ordered"
    levels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["levels"] = tuple(self.levels)

    def describe(self) -> str:
        return "ordered levels"

    def read(self, cells: Cells, state: ParseState) -> Any:
        # A level may be called None.
        markers = tuple(set(cells.options.markers) - {level.casefold() for level in self.levels})
        places = _places(
            cells.categories(markers), {n: p for p, n in enumerate(self.levels)}, UNSEEN
        )
        state.count_unseen(self.name, places)
        return np.where(places < 0, np.nan, places)

    def show(self, value: float) -> Any:
        return self.levels[round(value)]


@dataclass(frozen=True)
class CategoryColumn:
    """One output of 0 or 1 for each category. A missing or unseen one is all zeros."""

    kind: ClassVar[str] = "category"
    name: str
    categories: tuple[str, ...] = ()
    _: KW_ONLY
    pooled: bool = False  # all other categories share one more output
    rare: tuple[str, ...] = ()  # these were seen, but too seldom to have an output
    as_written: bool = False  # 01 and 001 differ

    def __post_init__(self) -> None:
        vars(self).update(categories=tuple(self.categories), rare=tuple(self.rare))

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(
            f"{self.name}={each}" for each in (*self.categories, *["(other)"] * self.pooled)
        )

    def describe(self) -> str:
        return "categories"

    def read(self, cells: Cells, state: ParseState) -> Any:
        values = cells.categories(cells.options.markers, self.as_written)
        state.count_unseen(self.name, self.places(values))
        return values

    def learned(self, values: Any, ordinary: Floats, curves: bool) -> Self:
        sizes, names = values.sizes, np.array(values.names, dtype=object)
        common = sizes >= (_FEWEST_FOR_CURVES if curves else 1)
        if np.count_nonzero(sizes) > MOST_CATEGORIES:
            common[np.argsort(-sizes, kind="stable")[MOST_CATEGORIES - 1 :]] = False
            return replace(self, categories=tuple(names[common]), pooled=True)
        return replace(
            self, categories=tuple(names[common]), rare=tuple(names[~common & (sizes > 0)])
        )

    def places(self, values: Categories) -> Integers:
        """Each row's output, or a number below 0."""
        known = dict.fromkeys(self.rare, _NO_OUTPUT)
        known |= {name: place for place, name in enumerate(self.categories)}
        return _places(values, known, len(self.categories) if self.pooled else UNSEEN)

    def write(self, values: Any, out: Floats) -> None:
        """From `places`, into zeros."""
        rows = np.flatnonzero(values >= 0)
        out[rows, values[rows]] = 1


def _places(values: Categories, known: dict[str, int], otherwise: int) -> Integers:
    found = [known.get(name, otherwise) for name in values.names]
    return np.array([*found, _NO_OUTPUT], dtype=np.int32)[values.codes]


Column = NumberColumn | CategoryColumn
KINDS: dict[str, type[Column]] = {
    each.kind: each for each in (NumberColumn, DateColumn, OrderedColumn, CategoryColumn)
}
