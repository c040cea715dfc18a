"""A table's cells as text that can be compared."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from nearfar.base.arrays import Floats, Integers, Rows, mixed
from nearfar.base.lazy import is_lazy
from nearfar.encoding.categories import Categories
from nearfar.encoding.cells import Cells
from nearfar.encoding.dates import Calendar, find_order, looks_like_date, parse_date
from nearfar.encoding.decimal_mark import DecimalMark
from nearfar.encoding.frames import Frame
from nearfar.encoding.identifiers import is_named_like_id, numbering
from nearfar.encoding.numbers import looks_numeric, parse_number
from nearfar.encoding.text import spelling, tidy
from nearfar.matching.serial_dates import EPOCHS, is_named_like_date, serial, shared_epoch
from nearfar.storage.parts import part

LONGEST = 2000  # characters of a cell; the rest is not compared
_PHONE = re.compile(r"\+?\(?\d(?:[ ()/-]{0,2}\d){8,14}")
_ACCENTS = re.compile("[\u0300-\u036f]")


@part("style")
class Style(NamedTuple):
    """How a column writes its dates or its numbers, so that each gets one spelling."""

    order: str | None = None  # of a date's parts
    century: int = 0
    decimal: str | None = None
    epoch: int | None = None  # if it holds dates as a spreadsheet's serial numbers

    @classmethod
    def of(cls, cells: Cells) -> "Style":
        texts, options = cells.distinct[0], cells.options
        if cells.values.dtype.kind == "M" or (
            cells.mostly(lambda cell: serial(cell) or _is_date(cell))
            and any(map(_is_date, filterfalse(serial, cells.sample)))
        ):
            calendar = Calendar.of(texts, options.dates)
            written = np.array(list(filterfalse(serial, texts)), object)
            return cls(calendar.order or find_order(written) or "dmy", calendar.century)
        if cells.values.dtype != object or cells.mostly(looks_numeric):
            (mark := DecimalMark(options.decimal, ".")).watch([cells])
            return cls(decimal=mark.settle(strict=False))
        return cls()

    def spell(self, text: str) -> str:
        if self.order and (days := self._days(text)) is not None:
            return str(np.datetime64(round(days * 86_400), "s")).removesuffix("T00:00:00")
        if _PHONE.fullmatch(text):  # without its spaces, and with little of a country's code
            digits = "".join(filter(str.isdigit, text))
            return (digits[-10:] if text.startswith(("+", "00")) else digits).lstrip("0") or "0"
        if self.decimal and text.isdigit():  # which may be too long for a float
            return text.lstrip("0") or "0"
        if self.decimal and (number := parse_number(text, self.decimal)) is not None:
            return spelling(number)
        if not text.isascii():
            text = unicodedata.normalize(
                "NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
            )
        return text.casefold()

    def _days(self, text: str) -> float | None:
        number = parse_number(text, self.decimal) if self.decimal else None
        days = serial(text if number is None else spelling(number), self.epoch is not None)
        if days is None:
            return parse_date(text, self.order, self.century, local=True)
        return days + (self.epoch or EPOCHS[0])


@part("records")
@dataclass(frozen=True)
class Records:
    """Each column's `names` are in one spelling, and `written` as the table first had them."""

    names: tuple[str, ...]
    columns: tuple[Categories, ...]
    styles: tuple[Style, ...]
    marks: Integers | None = None  # of what each row has in the columns that were dropped

    @classmethod
    def read(cls, X: Rows, like: Sequence["Records"] = ()) -> "Records":
        """A column that one of the tables in `like` has is read as it was there."""
        if isinstance(X, Records):
            return X
        if is_lazy(X):
            raise TypeError("A matcher is fitted in memory. Call compute() on the Dask frame.")
        frame = Frame(X)
        parts = (frame.cells(place) for place in range(len(frame.names)))
        return cls.of((cells[0] for cells in parts if not cells[0].vector), like)

    @classmethod
    def of(cls, columns: Iterable[Cells], like: Sequence["Records"] = ()) -> "Records":
        known = {
            n: style for table in like for n, style in zip(table.names, table.styles, strict=True)
        }
        read, styles = {}, []
        for cells in columns:
            styles.append(known.get(cells.name) or Style.of(cells))
            read[cells.name] = _read(cells, styles[-1])
        return cls(tuple(read), tuple(read.values()), tuple(styles))

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def __getitem__(self, name: str) -> Categories:
        return self.columns[self.names.index(name)]

    def only(self, names: Sequence[str], marked: Sequence[str] = ()) -> "Records":
        """Rows that differ in a `marked` column stay different, though it is dropped."""
        styles = tuple(self.styles[self.names.index(name)] for name in names)
        marks = fingerprints([self[name] for name in marked]) if marked else None
        return Records(tuple(names), tuple(self[name] for name in names), styles, marks)

    def joined(self, names: Sequence[str]) -> Categories:
        """Several columns as one, such as a first name and a surname."""
        if len(names) == 1:
            return self[names[0]]
        texts = [text or None for text in joined_texts([self[name] for name in names])]
        return Categories.of(texts, texts)

    def compared(self, names: Sequence[str], row: int) -> str:
        cells = (self[name] for name in names)
        return " ".join(each.names[each.codes[row]] for each in cells if each.codes[row] >= 0)

    def shown(self, names: Sequence[str], row: int) -> str:
        cells = (self[name] for name in names)
        return " ".join(each.written[each.codes[row]] for each in cells if each.codes[row] >= 0)

    def with_serial_dates(self, other: "Records | None") -> "Records":
        """Numbers become dates if their column's name, or the other table's dates, show it."""
        columns, styles = list(self.columns), list(self.styles)
        for place, (name, cells) in enumerate(zip(self.names, self.columns, strict=True)):
            if not styles[place].decimal or styles[place].order:
                continue
            serials = _each_row(serial, cells)
            if 2 * np.sum(~np.isnan(serials)) <= np.sum(cells.codes >= 0):
                continue
            epoch = shared_epoch(serials, other._dates()) if other else None
            if epoch or is_named_like_date(name):
                styles[place] = style = styles[place]._replace(
                    order="dmy", epoch=epoch or EPOCHS[0]
                )
                keys = [*map(style.spell, cells.written), None]
                columns[place] = Categories.of(keys, [*cells.written, ""])[cells.codes]
        return replace(self, columns=tuple(columns), styles=tuple(styles))

    def _dates(self) -> list[Floats]:
        dated = (each for each, style in zip(self.columns, self.styles, strict=True) if style.order)
        return [_each_row(lambda text: parse_date(text, None), each) for each in dated]

    def useful(self, alone: bool) -> list[str]:
        """The columns that are not empty, and do more than number the rows."""
        return [n for n in self.names if self[n].names and not _numbers_rows(n, self[n], alone)]


def _numbers_rows(name: str, cells: Categories, alone: bool) -> bool:
    if len(cells.names) < len(cells):
        return False
    if alone and is_named_like_id(name):
        return True
    found = [re.fullmatch(r"(\D*)(\d{1,15})(\D*)", each) for each in cells.names]
    if not all(found) or len({(each[1], each[3]) for each in found if each}) > 1:
        return False
    return numbering("", np.array([float(each[2]) for each in found if each])) is not None


def _each_row(read: Callable[[str], float | None], cells: Categories) -> Floats:
    return np.array([*map(read, cells.names), None], float)[cells.codes]


def row_texts(cells: Categories) -> np.ndarray:
    """Each row's, and "" for a gap."""
    return np.array([*cells.names, ""], object)[cells.codes]


def joined_texts(columns: Sequence[Categories]) -> list[str]:
    return [" ".join(filter(None, row)) for row in zip(*map(row_texts, columns), strict=True)]


def fingerprints(columns: Sequence[Categories]) -> Integers:
    """A number for each row, which does not depend on the order of the columns' rows."""
    marks: Integers = np.zeros(len(columns[0]), np.uint64)
    for cells in columns:
        marks = mixed(marks + np.uint64(1), cells.hashes())
    return marks


def _is_date(cell: str) -> bool:
    return not cell.isdigit() and looks_like_date(cell)


def _read(cells: Cells, style: Style) -> Categories:
    texts, codes = cells.distinct
    texts, markers = list(map(tidy, texts)), cells.options.markers
    keys = [None if text.casefold() in markers else style.spell(text[:LONGEST]) for text in texts]
    return Categories.of(keys, texts)[codes].trimmed()
