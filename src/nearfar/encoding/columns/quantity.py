"""Numbers with a unit or a bound, such as 74.5 sq ft or <0.5; and times of day and durations."""

import re
from collections import Counter
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.wording import listed
from nearfar.encoding.cells import Cells
from nearfar.encoding.columns.column import FEWEST_KEPT, Recognised
from nearfar.encoding.columns.number import NumberColumn, symbol_in, varying
from nearfar.encoding.identifiers import numbering
from nearfar.encoding.numbers import looks_numeric, parse_number, split_unit
from nearfar.encoding.parse_state import ParseState
from nearfar.encoding.text import MISSING

_SCALES: list[dict[str, float]] = [
    {"mg": 1e-3, "g": 1, "kg": 1e3, "oz": 28.349523125, "lb": 453.59237},
    {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048, "mi": 1609.344},
    {"ml": 1, "cl": 10, "l": 1e3},
    {"kb": 1, "mb": 2**10, "gb": 2**20, "tb": 2**30},
    {"month": 1, "year": 12, "yr": 12},
]
_MULTIPLES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9, "bn": 1e9}
_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_PART = re.compile(
    r"([-+]?\d+(?:\.\d+)?) ?(w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?"
    r"|s(?:ec(?:ond)?s?)?)(?![a-su-z])[, t]*"
)
_CLOCK = re.compile(r"([-+]?)(\d{1,15}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?")


class QuantityColumn(NumberColumn):
    """The number in its `unit`, which a bare number is taken to have."""

    kind: ClassVar[str] = "quantity"
    rank: ClassVar[int] = 72

    _: KW_ONLY
    unit: str = ""
    other_units: tuple[str, ...] = ()  # they recur but cannot be converted, so their cells are gaps
    multiples: bool = False  # it has no unit, and 1.2k is 1200

    @classmethod
    def recognise(cls, cells: Cells, decimal: str) -> Recognised | None:
        if cells.categorical or not cells.mostly(split_unit):
            return None
        if all(map(looks_numeric, filter(split_unit, cells.distinct[0]))):
            return None  # plain numbers that are left to categories
        units = Counter(parts[1] for cell in cells.sample.elements() if (parts := split_unit(cell)))
        symbol, unit = symbol_in(cells), max(units, key=lambda u: (bool(u), units[u], u))
        if units.keys() <= _MULTIPLES.keys() and (
            units["k"] >= FEWEST_KEPT or (symbol and units[unit] >= FEWEST_KEPT)
        ):
            return cls(cells.name, symbol=symbol, multiples=True).claim(cells, decimal)
        # A letter on a few of the numbers makes codes of them, as in 1A, 2 and 3.
        unit = "" if 2 * units[""] > units.total() else unit
        others = [u for u in units if units[u] >= FEWEST_KEPT and _factor(u, unit) is None]
        if len(unit) < 2 or sum(units[each] for each in others) > 0.2 * units.total():
            others = []
        column = cls(cells.name, symbol=symbol, unit=unit, other_units=tuple(sorted(others)))
        found = column.claim(cells, decimal)
        lettered = len(unit) == 1 and not any(unit in each for each in _SCALES)
        return None if found and lettered and numbering("", found.values) else found

    def describe(self, values: Floats) -> str:
        unit = f" in {self.unit}" * bool(self.unit)
        others = f"; no value in {listed(self.other_units)}" * bool(self.other_units)
        return super().describe(values).replace(self.noun, self.noun + unit, 1) + others

    def title(self, values: Floats) -> str:
        return self.name + f" ({self.unit})" * bool(self.unit)

    def number_in(self, cell: str, decimal: str) -> float | None:
        if self.unit and cell.removesuffix(self.unit).strip() in MISSING:
            return np.nan  # as in "null bhp"
        if not (parts := split_unit(cell)) or (number := parse_number(parts[0], decimal)) is None:
            return None
        if parts[1] in self.other_units:
            return np.nan
        factor = _MULTIPLES.get(parts[1]) if self.multiples else _factor(parts[1], self.unit)
        return None if factor is None else float(f"{number * factor:.15g}")

    def parse(self, cells: Cells, state: ParseState) -> Floats:
        return self.parse_each(cells, state.decimal(cells))


class DurationColumn(NumberColumn):
    """Days, also for a time of day. So a frame's and a workbook's durations are read alike."""

    kind: ClassVar[str] = "duration"
    noun: ClassVar[str] = "times"
    rank: ClassVar[int] = 74
    has_decimal_mark: ClassVar[bool] = False

    @classmethod
    def recognise(cls, cells: Cells, decimal: str) -> Recognised | None:
        if cells.values.dtype.kind == "m" and not cells.categorical:
            return Recognised(cls(cells.name), varying(cells.numbers(decimal)))
        if cells.categorical or not cells.mostly(lambda cell: seconds_in(cell) is not None):
            return None
        return cls(cells.name).claim(cells, decimal)

    def number_in(self, cell: str, decimal: str) -> float | None:
        return None if (seconds := seconds_in(cell)) is None else seconds / _SECONDS["d"]

    def parse(self, cells: Cells, state: ParseState) -> Floats:
        return self.parse_each(cells, ".")

    def cell(self, value: float) -> Any:
        if not np.isfinite(value):
            return value
        minutes, seconds = divmod(round(abs(value) * _SECONDS["d"], 3), 60)
        text = f"{'-' * (value < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
        return text.removesuffix(".000").removesuffix(":00" if seconds == 0 else "")


def _factor(given: str, wanted: str) -> float | None:
    if given in ("", wanted):
        return 1
    family = next((each for each in _SCALES if {given, wanted} <= each.keys()), None)
    return family[given] / family[wanted] if family else None


def seconds_in(cell: str) -> float | None:
    """Of 14:30, 2:30 pm, 1h 14m, 0 days 12:25:00 or PT1H14M."""
    rest, total = re.sub(r"^pt?", "", cell), 0.0
    while part := _PART.match(rest):
        rest, total = rest[part.end() :], total + float(part[1]) * _SECONDS[part[2][0]]
    if not (clock := _CLOCK.fullmatch(rest)):
        return total if cell[-1:].isalpha() and not rest and any(map(str.isdigit, cell)) else None
    hours = int(clock[2]) % 12 + 12 * (clock[5] == "p") if clock[5] else int(clock[2])
    time = 3600 * hours + 60 * int(clock[3]) + float((clock[4] or "0").replace(",", "."))
    return total + (-time if clock[1] == "-" else time)
