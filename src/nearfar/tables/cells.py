"""One column's cells as numbers, dates or categories, in a whole file and in a stream alike."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearfar.arrays import Floats, Integers
from nearfar.encoding.dates import find_order, looks_like_date, parse_dates
from nearfar.encoding.numbers import looks_numeric, parse_number, parse_numbers
from nearfar.encoding.text import as_text, each_distinct, spelling, tidy
from nearfar.tables.options import ReadOptions
from nearfar.tables.source import Source
from nearfar.tables.wording import option, quoted


@dataclass(frozen=True)
class Cells:
    """A column, or a block of one, with the lines that it is on."""

    name: str
    values: Any  # numbers, or an object array of text
    lines: Integers
    unit: str
    options: ReadOptions
    training: bool = True  # whether it is still open what the column is used as

    def numbers(self, decimal: str) -> Floats:
        """Floats with NaN where missing. Any other cell is an error."""
        numbers, wrong = parse_numbers(self.values, decimal, self.options.markers)
        if wrong.any():
            row = int(wrong.argmax())
            remedy = self._remedy(row)
            if looks_numeric(self.values[row]):
                remedy = f"the decimal mark here is {decimal!r}, so correct it, or add --decimal"
            elif self.training and len(set(self.values[wrong])) > 5:
                remedy = f"write plain numbers, or add {self.flag('ignore')}"
            raise self._error(row, f"is not a plain number, in a column of numbers; {remedy}")
        if np.isinf(numbers).any():
            row = int(np.isinf(numbers).argmax())
            raise ValueError(f"{self.place(row)} is infinite; {self._remedy(row)}.")
        return numbers

    def dates(self, order: str | None, usual: str | None = None) -> tuple[Floats, str | None]:
        """Days with NaN where missing, and the order of day and month if the cells needed one.

        Without an `order`, the cells decide, and if they cannot, the `usual` one is taken.
        """
        texts, markers = as_text(self.values), self.options.markers
        days, wrong = parse_dates(texts, order, markers)
        if order is None and wrong.any() and (order := find_order(texts[wrong]) or usual):
            days, wrong = parse_dates(texts, order, markers)
        if not wrong.any():
            return days, order
        row = int(wrong.argmax())
        if not looks_like_date(texts[row]):
            raise self._error(row, f"is not a date, in a column of dates; {self._remedy(row)}")
        if order is None:
            problem = "could have the day or the month first; add --dates dmy or --dates mdy"
        else:
            problem = f"is not in the order {order} of this column; correct it, or add --dates"
        raise self._error(row, problem)

    def spellings(self, markers: tuple[str, ...]) -> Any:
        """One spelling for cells that mean the same, and "" for `markers`."""

        def spell(cell: str) -> str:
            text = spelling(cell, self.options.match_case)
            return "" if text.casefold() in markers else text

        return each_distinct(spell, as_text(self.values))

    def text(self, row: int) -> str:
        return str(as_text(self.values[row : row + 1])[0])

    def place(self, row: int) -> str:
        where = f"{self.unit} {self.lines[row]}, column {quoted(self.name)}"
        return f"{where}: {quoted(self.text(row))}"

    def flag(self, flag: str) -> str:
        return option(flag, self.name)

    def _remedy(self, row: int) -> str:
        return f"correct it, or add {option('missing', tidy(self.text(row)))} if it means no value"

    def _error(self, row: int, problem: str) -> ValueError:
        other = f" (or {self.flag('categorical')} if these are categories)" if self.training else ""
        return ValueError(f"{self.place(row)} {problem}{other}.")


class DecimalMark:
    """A file's decimal mark. The first block with evidence decides, and for good."""

    def __init__(self, source: Source, options: ReadOptions, usual: str | None = None) -> None:
        self._mark = options.decimal or source.decimal
        self._usual = usual
        self._points_may_group = source.separator == ";" or (
            usual == "," and source.separator != ","
        )
        self._doubt: tuple[str, str] | None = None  # the first cell like 1,234, and its place
        self._pointed = False

    def watch(self, columns: Iterable[Cells]) -> None:
        """Count the evidence in one block."""
        if self._mark:
            return
        votes: Counter[str] = Counter()
        for column in columns:
            if column.values.dtype == object:
                votes.update(self._votes(column))
        if votes:
            self._mark = "," if votes[","] > votes["."] else "."

    def settle(self) -> str:
        """The mark for the blocks so far. 1,234 alone is no evidence, and is refused."""
        if self._mark is None and self._doubt:
            cell, place = self._doubt
            if self._usual is None or self._usual not in cell:
                raise ValueError(
                    f"{place} could be a decimal or have grouped thousands; add --decimal , or "
                    "--decimal . to name the decimal mark."
                )
            self._mark = self._usual
        elif self._mark is None and self._pointed:
            self._mark = "."
        return self._mark or "."

    def _votes(self, column: Cells) -> list[str]:
        texts = column.values.tolist()
        joined = "".join(texts)
        if "," not in joined and "." not in joined:
            return []
        marked = list(dict.fromkeys(cell for cell in texts if "," in cell or "." in cell))
        votes = []
        for cell in marked[: 1000 if "," in joined or self._points_may_group else 20]:
            readings = [mark for mark in ".," if parse_number(cell, mark) is not None]
            if len(readings) == 1:
                votes += readings
            elif readings and ("," in cell or self._points_may_group):
                self._doubt = self._doubt or (cell, column.place(texts.index(cell)))
            elif readings:
                self._pointed = True
            if len(votes) == 20:
                break
        return votes
