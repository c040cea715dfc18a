"""Dates and timestamps: the running date, and its place in the day, the week and the year."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, Self

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.encoding.cells import Cells
from nearfar.encoding.columns.column import Landmarks, Recognised, Role
from nearfar.encoding.columns.number import NumberColumn, recurring_words, varying
from nearfar.encoding.dates import ORDERS, POSIX_CENTURY, Calendar, looks_like_date
from nearfar.encoding.numbers import looks_numeric
from nearfar.encoding.parse_state import ParseState

_YEAR = 365.2425
_WEEKDAYS = "thu", "fri", "sat", "sun", "mon", "tue", "wed"  # from 1970-01-01
_HARMONICS = {"hour": 3, "season": 2}
_ROLES = {"weekday": Role.WEEKDAY, "hour": Role.HOUR, "season": Role.SEASON}
_FEWEST_FOR_CYCLES = 30  # different moments


class DateColumn(NumberColumn):
    """Days since 1970. `order` is how the training table wrote 01/02/2024."""

    kind: ClassVar[str] = "date"
    noun: ClassVar[str] = "dates"
    rank: ClassVar[int] = 60
    has_decimal_mark: ClassVar[bool] = False

    order: str | None = None
    _: KW_ONLY
    century: int = POSIX_CENTURY  # the first year that two digits can mean
    local: bool = False  # the clock is taken as written, and not as in UTC
    span: tuple[float, ...] | None = None  # the running date stops at these
    cycles: tuple[str, ...] = ()
    amplitude: float = 1.0  # of the cycles

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order not in (None, *ORDERS):
            raise ValueError(f"The order of column {self.name!r} must be one of {ORDERS}.")

    @classmethod
    def recognise(cls, cells: Cells, decimal: str) -> Recognised | None:
        if cells.categorical or not (cells.values.dtype.kind == "M" or cells.mostly(_is_date)):
            return None
        absent = recurring_words(cells, _is_date) if cells.values.dtype == object else ()
        cells = cells.without(absent)
        texts = cells.distinct[0] if cells.values.dtype == object else []
        calendar = Calendar.of(texts, cells.options.dates)
        try:
            days, order = cells.dates(calendar)
        except ValueError:
            surely = any(re.search(r"\d{4}|[a-z/-]", cell) for cell in cells.sample)
            if surely or cells.options.dates:
                raise
            return None  # such as the versions 1.2.10 and 4.0.1
        column = cls(cells.name, order=order, century=calendar.century, local=True, absent=absent)
        return Recognised(column, varying(days))

    def parse(self, cells: Cells, state: ParseState) -> Floats:
        order = state.orders.get(self.name, cells.options.dates)
        order = order or ("ymd" if self.order == "ymd" else None)
        calendar = Calendar(order, self.century, self.local)
        days, state.orders[self.name] = cells.dates(calendar, self.order)
        return days

    def learned(self, values: Floats, curves: bool, for_metric: bool) -> Self:
        learned, days = super().learned(values, curves, for_metric), values[~np.isnan(values)]
        if len(moments := np.unique(days)) < 2:
            return learned
        assert learned.extremes
        low, high = np.quantile(days, [0.005, 0.995]).clip(learned.extremes[0], learned.extremes[1])
        varies = {
            "weekday": high - low >= 14
            and np.median(np.diff(moments)) < 28
            and len(np.unique(moments // 1 % 7)) > 1,
            "hour": high - low >= 2 and len(np.unique((moments % 1 * 24).round(3))) > 2,
            "season": high - low >= 0.95 * _YEAR and (moments % _YEAR).std() > 30,
        }
        cycles = tuple(
            name for name in varies if varies[name] and len(moments) >= _FEWEST_FOR_CYCLES
        )
        # Without a curve the date is in days, and the cycles must be of its size to count.
        amplitude = 1.0 if curves else float(f"{0.1 * (high - low):.2g}")
        learned = replace(learned, cycles=cycles, amplitude=amplitude)
        return replace(learned, span=learned.extremes, range=None) if for_metric else learned

    @property
    def outputs(self) -> tuple[str, ...]:
        return (*super().outputs, *(f"{self.name}:{name}" for _, name in self._cyclic))

    @property
    def roles(self) -> Sequence[Role]:
        return [*super().roles, *(_ROLES[cycle] for cycle, _ in self._cyclic)]

    def write(self, values: Floats, out: Floats) -> None:
        end = out.shape[1] - len(self._cyclic)
        running = values.clip(self.span[0], self.span[1]) if self.span else values
        super().write(running, out[:, :end])
        if self.cycles:
            known = ~np.isnan(values)
            cycles = [_cycle(name, values[known]) for name in self.cycles]
            out[known, end:] = self.amplitude * np.hstack(cycles)

    def cell(self, value: float) -> Any:
        return str(_moments(np.array(value))).removesuffix(".000").removesuffix("T00:00:00")

    def describe(self, values: Floats) -> str:
        names = " and ".join(", ".join(self.cycles).rsplit(", ", 1))
        cycles = f", with their {names}" * bool(names)
        return super().describe(values).replace(self.noun, self.noun + cycles, 1)

    def landmarks(self, values: Floats) -> Landmarks | None:
        found = super().landmarks(values)
        if found and len(found.values) > 2:
            return found._replace(shown=_moments(found.values), outputs=len(super().outputs))
        return found

    @property
    def _cyclic(self) -> list[tuple[str, str]]:
        """The cycle and the name of each of their outputs."""
        return [(cycle, name) for cycle in self.cycles for name in _names(cycle)]


def _names(cycle: str) -> Sequence[str]:
    if cycle == "weekday":
        return _WEEKDAYS
    return [f"{cycle}_{wave}{n + 1}" for wave in ("sin", "cos") for n in range(_HARMONICS[cycle])]


def _cycle(name: str, days: Floats) -> Floats:
    if name == "weekday":
        return 0.7 * np.eye(7)[(days // 1 % 7).astype(int)]
    harmonics = np.arange(1, _HARMONICS[name] + 1)
    angles = 2 * np.pi * (days % 1 if name == "hour" else days / _YEAR)[:, None] * harmonics
    return np.hstack([np.sin(angles) / harmonics, np.cos(angles) / harmonics])


def _is_date(cell: str) -> bool:
    return not looks_numeric(cell) and looks_like_date(cell)


def _moments(days: Floats) -> Any:
    return np.round(days * 86_400_000).astype(np.int64).astype("M8[ms]")
