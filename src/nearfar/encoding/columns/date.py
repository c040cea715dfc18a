"""Dates and timestamps."""

import re
from typing import Any, ClassVar

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.encoding.cells import Cells
from nearfar.encoding.columns.column import Landmarks, LeftOut, Recognised
from nearfar.encoding.columns.number import NumberColumn, varying
from nearfar.encoding.dates import ORDERS, looks_like_date
from nearfar.encoding.numbers import looks_numeric
from nearfar.encoding.parse_state import ParseState

_TIME = re.compile(r"\d\d?:\d\d(:[\d.]+)?( ?[ap]m)?|\d{4}-\d\d-\d\d[ t]\d\d?:\d\d.* [a-z/_]+")


class DateColumn(NumberColumn):
    """Days since 1970. `order` is how the training table wrote 01/02/2024."""

    kind: ClassVar[str] = "date"
    noun: ClassVar[str] = "dates"
    rank: ClassVar[int] = 60
    has_decimal_mark: ClassVar[bool] = False

    order: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order not in (None, *ORDERS):
            raise ValueError(f"The order of column {self.name!r} must be 'dmy' or 'mdy'.")

    @classmethod
    def recognise(cls, cells: Cells, decimal: str) -> Recognised | None:
        if cells.categorical:
            return None
        if cells.values.dtype.kind == "M" or cells.mostly(_is_date):
            days, order = cells.dates(cells.options.dates)
            return Recognised(cls(cells.name, order=order), varying(cells, days))
        if cells.mostly(_TIME.fullmatch):
            raise LeftOut("times of day, or in a named time zone")
        return None

    def parse(self, cells: Cells, state: ParseState) -> Floats:
        order = state.orders.get(self.name, cells.options.dates)
        days, state.orders[self.name] = cells.dates(order, self.order)
        return days

    def cell(self, value: float) -> Any:
        return str(_moments(np.array(value))).removesuffix(".000").removesuffix("T00:00:00")

    def landmarks(self, values: Floats) -> Landmarks | None:
        found = super().landmarks(values)
        if found and len(found.values) > 2:
            return found._replace(shown=_moments(found.values))
        return found


def _is_date(cell: str) -> bool:
    return not looks_numeric(cell) and looks_like_date(cell)


def _moments(days: Floats) -> Any:
    return np.round(days * 86_400_000).astype(np.int64).astype("M8[ms]")
