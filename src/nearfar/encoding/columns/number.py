"""Numbers, which may be written with a currency, a percent sign or grouped thousands."""

import math
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, Self

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.wording import count
from nearfar.encoding.cells import Cells
from nearfar.encoding.columns.column import Column, Landmarks, LeftOut, Recognised, Role
from nearfar.encoding.curves import Curve
from nearfar.encoding.identifiers import numbering
from nearfar.encoding.numbers import looks_numeric, plain_numbers
from nearfar.encoding.parse_state import ParseState
from nearfar.encoding.ranges import blurred, ordinary_values, rounded

_QUANTITY = re.compile(r"[-+(<>~]?[$€£¥]? ?-?\d[\d.,' ]*(?!st|nd|rd|th)[^\d\s]{0,4}")
_MOST_LANDMARKS = 60


class NumberColumn(Column):
    """The cell, or `fill` where it is missing: as it is, or as a `curve`."""

    kind: ClassVar[str] = "number"
    noun: ClassVar[str] = "numbers"
    rank: ClassVar[int] = 70
    has_decimal_mark: ClassVar[bool] = True
    filling: ClassVar[str] = "with the column's median"

    fill: float = 0.0
    _: KW_ONLY
    curve: Curve | None = None
    range: tuple[float, ...] | None = None  # as from `find_ranges`

    def __post_init__(self) -> None:
        if not math.isfinite(self.fill):
            raise ValueError(f"The fill value of column {self.name!r} must be finite.")

    @classmethod
    def recognise(cls, cells: Cells, decimal: str) -> Recognised | None:
        if cells.vector:
            return Recognised(cls(cells.name), cells.numbers(decimal))
        if cells.categorical:
            return None
        numbers = plain_numbers(cells.values, decimal, cells.options.markers)
        if numbers is None and not holds_numbers(cells):
            return None
        plain = numbers is not None and not np.isinf(numbers).any()
        numbers = varying(cells, cells.by_row(numbers) if plain else cells.numbers(decimal))
        if cells.name not in cells.options.keep and (reason := numbering(cells.name, numbers)):
            raise LeftOut(f"{reason}; {cells.hint('keep')} uses it")
        return Recognised(cls(cells.name), numbers)

    def read(self, cells: Cells, state: ParseState) -> Floats:
        values = self.parse(cells, state)
        if self.range:
            state.unusual.watch(values[:, None], np.array([self.range]), [self.name], self.cell)
        return values

    def parse(self, cells: Cells, state: ParseState) -> Floats:
        return cells.numbers(state.decimal(cells))

    def learned(self, values: Floats, curves: bool, fewest: int) -> Self:
        present = values[~np.isnan(values)]
        ordinary, limits = ordinary_values(present)
        return replace(
            self,
            fill=float(np.median(blurred(present, fewest))) if len(present) else 0.0,
            curve=Curve.of(blurred(ordinary, fewest), len(present) < len(values))
            if curves
            else None,
            range=None if limits is None else tuple(rounded(limits)[0].tolist()),
        )

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.curve.outputs(self.name) if self.curve else (self.name,)

    @property
    def roles(self) -> Sequence[Role]:
        if not self.curve:
            return [Role.INDICATOR]
        n_ramps = max(len(self.curve.knots) - 1, 0)
        return [Role.VALUE, *[Role.RAMP] * n_ramps, *[Role.GAP] * self.curve.flag]

    def write(self, values: Floats, out: Floats) -> None:
        if self.curve:
            self.curve.write(values, self.fill, out)
        else:
            out[:, 0] = np.where(np.isnan(values), self.fill, values)

    def cell(self, value: float) -> Any:
        return float(value)

    def show(self, values: Floats, source: str) -> list[Any]:
        return [None if value != value else self.cell(value) for value in values.tolist()]

    def describe(self, values: Floats) -> str:
        gaps = int(self.gaps(values).sum())
        filled = f"; {count(gaps, 'missing cell')} filled with {self.cell(self.fill)}"
        return self.noun + ", as a curve" * bool(self.curve) + filled * (gaps > 0)

    def landmarks(self, values: Floats) -> Landmarks | None:
        present = values[~np.isnan(values)]
        if len(steps := np.unique(present)) > _MOST_LANDMARKS:
            # Without the extremes, which would squeeze the rest of the curve into a corner.
            low, high = np.quantile(present, [0.01, 0.99])
            low, high = (low, high) if low < high else steps[[0, -1]]
            knots = np.clip(self.curve.knots if self.curve else [], low, high)
            steps = np.union1d(np.linspace(low, high, _MOST_LANDMARKS), knots)
        return Landmarks(steps, steps if len(steps) > 2 else self.show(steps, self.name))


def holds_numbers(cells: Cells) -> bool:
    """Whether most of the cells that are not missing are meant as numbers."""
    counts = cells.sample
    texts = [cell for cell in counts if not looks_numeric(cell)]
    if len(texts) == len(counts) <= 10:  # answers such as "1. Yes", or sizes such as 4GB
        return False
    words = [cell for cell in texts if not _QUANTITY.fullmatch(cell)]
    # Many different numbers are a measurement, even if one word fills most of the rows.
    varied = len(counts) - len(words) > max(10, 5 * len(words))
    return varied or 2 * sum(counts[cell] for cell in words) <= counts.total()


def varying(cells: Cells, numbers: Floats) -> Floats:
    present = numbers[~np.isnan(numbers)]
    if len(present) == 0:
        raise LeftOut("empty")
    if present.min() == present.max():
        gaps = f"one value or none in each row; {cells.hint('categorical')} uses it"
        raise LeftOut(gaps if len(present) < len(numbers) else "constant")
    return numbers
