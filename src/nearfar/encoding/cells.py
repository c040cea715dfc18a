"""One column's cells as numbers, dates or categories, from a frame, a file or a stream alike."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.base.wording import quoted
from nearfar.encoding.categories import Categories
from nearfar.encoding.dates import (
    DAY_OR_MONTH_FIRST,
    Calendar,
    find_order,
    looks_like_date,
    parse_date,
    parse_dates,
)
from nearfar.encoding.numbers import currency, looks_numeric, parse_numbers
from nearfar.encoding.options import ColumnOptions
from nearfar.encoding.text import as_text, each_distinct, spelling, tidy

_SAMPLE, _PILOT = 5000, 30  # cells, to tell what kind of column it is
_PROOFS = 3  # dates in another order, which are too many for slips of the hand


@dataclass(frozen=True)
class Cells:
    """A column, or a block of one, as a file or a frame holds it."""

    name: str
    values: Any  # numbers, datetimes, durations, or an object array of text
    codes: Integers | None = None  # if given, row i holds values[codes[i]]
    categorical: bool = False  # declared so, by the user or by the table
    levels: tuple[str, ...] = ()  # if it is declared to have an order
    vector: str | None = None  # the column of vectors that it is a part of
    options: ColumnOptions = field(default_factory=ColumnOptions)
    lines: Integers | None = None  # where each row is, if not at its position
    unit: str = "Row"
    training: bool = True  # whether it is still open what the column is used as

    def numbers(self, decimal: str, infinite: bool = False) -> Floats:
        """Floats with NaN where missing. Any other cell is an error."""
        values = as_text(self.values) if self.values.dtype.kind == "M" else self.values
        numbers, wrong = parse_numbers(values, decimal, self.options.markers)
        if wrong.any():
            row = self.first(wrong)
            remedy = self.remedy(row)
            if looks_numeric(self.text(row)):
                remedy = f"the decimal mark here is {decimal!r}, so correct it, or add "
                remedy += self.options.hint("decimal", "," if decimal == "." else ".")
            elif self.training and len(set(values[wrong])) > 5:
                remedy = f"write plain numbers, or add {self.hint('ignore')}"
            raise self.error(row, f"is not a plain number, in a column of numbers; {remedy}")
        if not infinite and np.isinf(numbers).any():
            row = self.first(np.isinf(numbers))
            raise ValueError(f"{self.place(row)} is infinite; {self.remedy(row)}.")
        if values.dtype == object and (first := currency("\n".join(values[:1000]))):
            other = each_distinct(lambda cell: currency(cell) not in (None, first), values, bool)
            if other.any():
                problem = f"is in another currency than {first.upper()}; convert it"
                raise ValueError(f"{self.place(self.first(other))} {problem}.")
        return self.by_row(numbers)

    def dates(self, calendar: Calendar, usual: str | None = None) -> tuple[Floats, str | None]:
        """Days with NaN where missing, and the order of day and month if the cells needed one.

        Without an order, the cells decide, and if they cannot, the `usual` one is taken.
        """
        order = calendar.order
        if self.values.dtype.kind == "M":
            moments = self.values.astype("M8[us]") - np.datetime64(0, "us")
            return self.by_row(moments / np.timedelta64(1, "D")), order
        texts, markers = as_text(self.values), self.options.markers
        days, wrong = parse_dates(texts, calendar, markers)
        if order is None and wrong.any() and (order := find_order(texts[wrong]) or usual):
            if usual and order != usual:
                self._require_other_order(texts, usual, order)
            days, wrong = parse_dates(texts, calendar._replace(order=order), markers)
        if not wrong.any():
            return self.by_row(days), order
        row = self.first(wrong)
        choices = [self.options.hint("dates", each) for each in DAY_OR_MONTH_FIRST]
        if not looks_like_date(self.text(row)):
            raise self.error(row, f"is not a date, in a column of dates; {self.remedy(row)}")
        problem = "could have the day or the month first;"
        if order is not None:
            problem = f"is not in the order {order} of this column; correct it, or"
        raise self.error(row, f"{problem} add {' or '.join(choices)}")

    def _require_other_order(self, texts: Any, usual: str, other: str) -> None:
        """A row must not change its meaning with the rows beside it.

        Only a file, which is read as a whole, can show by several dates that it has another order.
        """
        read = {cell: (parse_date(cell, usual), parse_date(cell, other)) for cell in set(texts)}
        proofs = {cell for cell, (old, new) in read.items() if old is None and new is not None}
        doubts = {cell for cell, days in read.items() if None not in days and days[0] != days[1]}
        if not doubts or (self.options.in_command and len(proofs) >= _PROOFS):
            return
        proof, doubt = (self.first(np.isin(texts, list(each))) for each in (proofs, doubts))
        remedy = "convert the column to datetimes"
        if self.options.in_command:
            remedy = f"add {self.options.hint('dates', other)}"
        raise ValueError(
            f"{self.place(proof)} is not in the order {usual} of the fit, so "
            f"{quoted(self.text(doubt))} could have the day or the month first; correct it, or "
            f"{remedy}."
        )

    def categories(self, markers: tuple[str, ...], as_written: bool = False) -> Categories:
        """Cells that mean the same share a name, and `markers` have none."""
        texts, codes = self.distinct
        spelled = [spelling(text, self.options.match_case) for text in texts]
        keys = [
            None if key.casefold() in markers else tidy(text) if as_written else key
            for text, key in zip(texts, spelled, strict=True)
        ]
        return Categories.of(keys, list(map(tidy, texts)))[codes]

    def without(self, words: tuple[str, ...]) -> "Cells":
        """With these words taken as missing too."""
        if not words:
            return self
        return replace(self, options=replace(self.options, missing=(*self.options.missing, *words)))

    @cached_property
    def distinct(self) -> tuple[list[str], Integers]:
        """The different cells as text, and each row's place among them."""
        if self.values.dtype != object:
            values, codes = np.unique(self.values, return_inverse=True)
            return as_text(values).tolist(), self.by_row(codes)
        places: dict[Any, int] = {
            text: place for place, text in enumerate(dict.fromkeys(self.values.tolist()))
        }
        return list(places), self.by_row(each_distinct(places.__getitem__, self.values, np.intp))

    @cached_property
    def sample(self) -> Counter[str]:
        """Some of the cells that are not missing, tidied and in lower case."""
        return self._sample(_SAMPLE)

    def mostly(self, test: Callable[[str], Any]) -> bool:
        """Whether over half of the cells that are not missing are text that passes the test."""
        if not self.sometimes(test):
            return False
        return 2 * sum(n for cell, n in self.sample.items() if test(cell)) > self.sample.total()

    def sometimes(self, test: Callable[[str], Any]) -> bool:
        """A quick look at a few cells, which spares most columns a longer one."""
        return self.values.dtype == object and any(map(test, self._pilot or self.sample))

    @cached_property
    def _pilot(self) -> Counter[str]:
        return self._sample(_PILOT)

    def _sample(self, size: int) -> Counter[str]:
        places = self._filled
        if len(places) > size:
            places = np.random.default_rng(0).choice(places, size)
        cells = each_distinct(lambda cell: tidy(cell).casefold(), as_text(self.values[places]))
        return Counter(cell for cell in cells if cell not in self.options.markers)

    @cached_property
    def _filled(self) -> Integers:
        """The places among `values` of the cells that are not empty."""
        return self.by_row(np.arange(len(self.values)))[self.by_row(self.values != "")]

    def by_row(self, for_each_value: Any) -> Any:
        return for_each_value if self.codes is None else for_each_value[self.codes]

    def text(self, row: int) -> str:
        place = row if self.codes is None else self.codes[row]
        return str(as_text(self.values[place : place + 1])[0])

    def place(self, row: int) -> str:
        line = row if self.lines is None else self.lines[row]
        return f"{self.unit} {line}, column {quoted(self.name)}: {quoted(self.text(row))}"

    def hint(self, choice: str) -> str:
        return self.options.hint(choice, self.name)

    def first(self, marks: Booleans) -> int:
        """The first row that holds one of the marked `values`."""
        return int(self.by_row(marks).argmax())

    def remedy(self, row: int) -> str:
        hint = self.options.hint("missing", tidy(self.text(row)))
        return f"correct it, or add {hint} if it means no value"

    def error(self, row: int, problem: str) -> ValueError:
        other = f" (or {self.hint('categorical')} if these are categories)" if self.training else ""
        return ValueError(f"{self.place(row)} {problem}{other}.")
