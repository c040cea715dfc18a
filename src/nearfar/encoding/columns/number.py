"""Numbers, which may be written with a currency, a percent sign or grouped thousands."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, Self

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.wording import count, listed, quoted, show_value
from nearfar.encoding.cells import Cells
from nearfar.encoding.columns.column import (
    FEWEST_KEPT,
    Column,
    Landmarks,
    LeftOut,
    Recognised,
    Role,
)
from nearfar.encoding.curves import Curve, Curves
from nearfar.encoding.identifiers import are_whole, is_named_like_id, numbering
from nearfar.encoding.numbers import currency, looks_numeric, plain_numbers, split_unit
from nearfar.encoding.parse_state import ParseState
from nearfar.encoding.ranges import blurred, ordinary_values, rounded, unremarkable
from nearfar.encoding.text import each_distinct, tidy

_DIGIT, _FEW_CODES, _BITS = re.compile(r"\d"), 32, {"true": "1", "false": "0"}
_MOST_LANDMARKS, _LARGEST = 60, 1e300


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
    extremes: tuple[float, ...] | None = None  # of the ordinary values; infinity is just past them
    symbol: str | None = None  # the currency or percent sign of the training cells, if any
    absent: tuple[str, ...] = ()  # further words for no value

    def __post_init__(self) -> None:
        if not math.isfinite(self.fill):
            raise ValueError(f"The fill value of column {self.name!r} must be finite.")

    @classmethod
    def recognise(cls, cells: Cells, decimal: str) -> Recognised | None:
        if cells.vector:
            return Recognised(cls(cells.name), cells.numbers(decimal))
        if cells.categorical or cells.values.dtype.kind == "m":
            return None
        column, name = cls(cells.name, symbol=symbol_in(cells)), cells.name
        if (numbers := plain_numbers(cells.values, decimal, cells.options.markers)) is not None:
            numbers = cells.by_row(numbers)
        else:
            column = replace(column, absent=recurring_words(cells, looks_numeric))
            cells = cells.without(column.absent)
            if not is_measurement(cells, looks_numeric) or any(map(_is_bound, cells.distinct[0])):
                return None
            numbers = cells.numbers(decimal, infinite=True)
        present = numbers[~np.isnan(numbers)]
        if 0 < len(present) < len(numbers) and present.min() == present.max():
            return None  # a box that is ticked or blank
        if name not in cells.options.keep:
            if reason := numbering(name, numbers):
                raise LeftOut(f"{reason}; {cells.hint('keep')} uses it")
            if is_named_like_id(name) and are_whole(present):
                return None  # such numbers name things
        return Recognised(column, varying(numbers))

    def claim(self, cells: Cells, decimal: str) -> Recognised | None:
        """For a kind that has `number_in`: the column, if its cells are meant as such."""

        def readable(cell: str) -> bool:
            return self.number_in(cell, decimal) is not None

        column = replace(self, absent=recurring_words(cells, readable))
        if not is_measurement(cells := cells.without(column.absent), readable):
            return None
        return Recognised(column, varying(column.parse_each(cells, decimal)))

    def read(self, cells: Cells, state: ParseState) -> Floats:
        values = self.parse(cells.without(self.absent), state)
        self._require_symbol(cells)
        if self.range:
            finite = np.where(np.isinf(values), np.nan, values)[:, None]
            state.unusual.watch(finite, np.array([self.range]), [self.name], self.cell)
        return values

    def parse(self, cells: Cells, state: ParseState) -> Floats:
        first = cells.values[:50] if cells.values.dtype == object else ()
        if any(cell.casefold() in _BITS for cell in first):
            bits = each_distinct(lambda cell: _BITS.get(cell.casefold(), cell), cells.values)
            cells = replace(cells, values=bits)
        return cells.numbers(state.decimal(cells), infinite=bool(self.extremes))

    def _require_symbol(self, cells: Cells) -> None:
        if self.symbol is None or (found := symbol_in(cells)) in ("", self.symbol):
            return
        # 15% is rightly 0.15 among shares, and $15 is 15 among bare numbers.
        shares = max(map(abs, self.extremes or [0])) <= 1.5
        if self.symbol or (found == "%" and not shares):
            raise ValueError(
                f"Column {quoted(self.name)} is in {found.upper()}, but in the fit it was "
                f"{f'in {self.symbol.upper()}' if self.symbol else 'bare numbers'}; convert it."
            )

    def number_in(self, cell: str, decimal: str) -> float | None:
        """In one tidy cell in lower case."""
        raise NotImplementedError

    def parse_each(self, cells: Cells, decimal: str) -> Floats:
        if cells.values.dtype.kind in "iufm":
            return cells.numbers(decimal, infinite=True)
        texts, codes = cells.distinct
        numbers = []
        for place, text in enumerate(tidy(each).casefold() for each in texts):
            gap = text in cells.options.markers
            numbers.append(np.nan if gap else self.number_in(text, decimal))
            if numbers[-1] is None:
                row = int(np.argmax(codes == place))
                raise cells.error(row, f"is not like the other {self.noun}; {cells.remedy(row)}")
        return np.array(numbers, dtype=float)[codes]

    def learned(self, values: Floats, curves: bool, for_metric: bool) -> Self:
        present, fewest = values[np.isfinite(values)], FEWEST_KEPT if for_metric else 1
        ordinary, limits = ordinary_values(present)
        ordinary = blurred(ordinary, fewest)
        return replace(
            self,
            fill=float(np.median(blurred(present, fewest))) if len(present) else 0.0,
            curve=Curve.of(ordinary, bool(np.isnan(values).any())) if curves else None,
            range=None if limits is None else tuple(rounded(limits)[0].tolist()),
            extremes=tuple(ordinary[[0, -1]].tolist()) if len(ordinary) else (0.0, 0.0),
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

    @property
    def plain_limits(self) -> tuple[float, float] | None:
        if type(self) is not NumberColumn or self.absent:
            return None
        low, high = unremarkable(np.array([self.range]))[0] if self.range else (np.nan, np.nan)
        return (float(low), float(high)) if low < high else (-_LARGEST, _LARGEST)

    def write(self, values: Floats, out: Floats) -> None:
        if self.curve:
            Curves([self.curve], [self.fill], [0]).write(self.finite(values)[:, None], out)
        else:
            out[:, 0] = np.where(np.isnan(values), self.fill, self.finite(values))

    def finite(self, values: Floats) -> Floats:
        """With infinity as a value past all the others."""
        if not (self.extremes and np.isinf(values).any()):
            return values
        (low, high), reach = self.extremes, 100 if self.curve else 0.25
        beyond = reach * (high - low or 1)
        return np.where(np.isinf(values), np.where(values > 0, high + beyond, low - beyond), values)

    def cell(self, value: float) -> Any:
        return float(value)

    def show(self, values: Floats, source: str) -> list[Any]:
        return [None if value != value else self.cell(value) for value in values.tolist()]

    def describe(self, values: Floats) -> str:
        gaps = int(self.gaps(values).sum())
        filled = f"; {count(gaps, 'missing cell')} filled with {show_value(self.cell(self.fill))}"
        filled += f"; no value in {listed(map(quoted, self.absent), 3)}" * bool(self.absent)
        return self.noun + ", as a curve" * bool(self.curve) + filled * (gaps > 0)

    def landmarks(self, values: Floats) -> Landmarks | None:
        present = values[np.isfinite(values)]
        if len(steps := np.unique(present)) > _MOST_LANDMARKS:
            # Without the extremes, which would squeeze the rest of the curve into a corner.
            low, high = np.quantile(present, [0.01, 0.99])
            low, high = (low, high) if low < high else steps[[0, -1]]
            knots = np.clip(self.curve.knots if self.curve else [], low, high)
            steps = np.union1d(np.linspace(low, high, _MOST_LANDMARKS), knots)
        return Landmarks(steps, steps if len(steps) > 2 else self.show(steps, self.name))


def holds_numbers(cells: Cells) -> bool:
    """Whether most of the cells that are not missing are meant as numbers."""
    return is_measurement(cells.without(recurring_words(cells, looks_numeric)), looks_numeric)


def recurring_words(cells: Cells, readable: Callable[[str], bool]) -> tuple[str, ...]:
    """Words such as "unknown" that stand for no value, among many different values."""
    if not cells.sometimes(readable):
        return ()
    texts, codes = cells.distinct
    words: Counter[str] = Counter()
    for text, size in zip(texts, np.bincount(codes, minlength=len(texts)).tolist(), strict=True):
        if not _DIGIT.search(text) and (word := tidy(text).casefold()) not in cells.options.markers:
            words[word] += size * (not readable(word))
    varied = sum(map(readable, cells.sample)) > max(10, 5 * len(words))
    return tuple(sorted(word for word, size in words.items() if varied and size >= FEWEST_KEPT))


def is_measurement(cells: Cells, readable: Callable[[str], bool]) -> bool:
    """Whether the cells that cannot be read are few enough to be slips, and not codes."""
    if not cells.sometimes(readable):
        return False
    counts = cells.sample
    others = [size for cell, size in counts.items() if not readable(cell)]
    share = sum(others) / counts.total()
    scattered = 2 * (len(counts) - len(others)) > counts.total()
    if len(counts) <= _FEW_CODES:
        return share < 0.5 and max(others, default=0) < FEWEST_KEPT
    return share < (0.2 if scattered else 0.01) or (len(others) <= 2 and share < 0.05)


def varying(numbers: Floats) -> Floats:
    present = numbers[~np.isnan(numbers)]
    if len(present) == 0:
        raise LeftOut("empty")
    if present.min() == present.max() and len(present) == len(numbers):
        raise LeftOut("constant")
    return numbers


def _is_bound(cell: str) -> bool:
    """Such as <0.5 or 90+."""
    number, unit = split_unit(cell) or ("", "")
    return not unit and looks_numeric(number) and not looks_numeric(cell)


def symbol_in(cells: Cells) -> str:
    """The currency or the percent sign in the first cells, if any."""
    text = "\n".join(cells.values[:1000]) if cells.values.dtype == object else ""
    return "%" if "%" in text else currency(text) or ""
