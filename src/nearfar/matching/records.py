"""A table's cells as text that can be compared."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from nearfar.base.arrays import Rows
from nearfar.encoding.categories import Categories
from nearfar.encoding.cells import Cells
from nearfar.encoding.dates import Calendar, find_order, looks_like_date, parse_date
from nearfar.encoding.decimal_mark import DecimalMark
from nearfar.encoding.frames import Frame
from nearfar.encoding.identifiers import is_named_like_id, numbering
from nearfar.encoding.numbers import looks_numeric, parse_number
from nearfar.encoding.text import spelling, tidy
from nearfar.storage.parts import part

LONGEST = 2000  # characters of a cell; the rest is not compared
_ACCENTS = re.compile("[\u0300-\u036f]")


@part("records")
@dataclass(frozen=True)
class Records:
    """Each column's `names` are in one spelling, and `written` as the table first had them."""

    names: tuple[str, ...]
    columns: tuple[Categories, ...]

    @classmethod
    def read(cls, X: Rows) -> "Records":
        if isinstance(X, Records):
            return X
        frame = Frame(X)
        parts = (frame.cells(place) for place in range(len(frame.names)))
        return cls.of(cells[0] for cells in parts if not cells[0].vector)

    @classmethod
    def of(cls, columns: Iterable[Cells]) -> "Records":
        read = {cells.name: _read(cells) for cells in columns}
        return cls(tuple(read), tuple(read.values()))

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def __getitem__(self, name: str) -> Categories:
        return self.columns[self.names.index(name)]

    def only(self, names: Sequence[str]) -> "Records":
        return Records(tuple(names), tuple(self[name] for name in names))

    def joined(self, names: Sequence[str]) -> Categories:
        """Several columns as one, such as a first name and a surname."""
        if len(names) == 1:
            return self[names[0]]
        parts = [np.array([*self[name].names, ""], object)[self[name].codes] for name in names]
        texts = [" ".join(filter(None, row)) or None for row in zip(*parts, strict=True)]
        return Categories.of(texts, texts)

    def shown(self, names: Sequence[str], row: int) -> str:
        cells = (self[name] for name in names)
        return " ".join(each.written[each.codes[row]] for each in cells if each.codes[row] >= 0)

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


def _read(cells: Cells) -> Categories:
    texts, codes = cells.distinct
    texts, spell = list(map(tidy, texts)), _speller(cells)
    markers = cells.options.markers
    keys = [None if text.casefold() in markers else spell(text[:LONGEST]) for text in texts]
    return Categories.of(keys, texts)[codes].trimmed()


def _speller(cells: Cells) -> Callable[[str], str]:
    """Dates and numbers get one spelling, however they were typed."""
    if cells.values.dtype.kind == "M" or cells.mostly(
        lambda c: not c.isdigit() and looks_like_date(c)
    ):
        calendar = Calendar.of(cells.distinct[0], cells.options.dates)
        order = calendar.order or find_order(np.array(cells.distinct[0], object)) or "dmy"

        def date(text: str) -> str:
            days = parse_date(text, order, calendar.century, local=True)
            moment = None if days is None else np.datetime64(round(days * 86_400), "s")
            return _folded(text) if moment is None else str(moment).removesuffix("T00:00:00")

        return date
    if cells.values.dtype != object or cells.mostly(looks_numeric):
        (mark := DecimalMark(cells.options.decimal, ".")).watch([cells])
        decimal = mark.settle(strict=False)

        def number(text: str) -> str:
            value = None if text.isdigit() else parse_number(text, decimal)
            return (
                (text.lstrip("0") or "0")
                if text.isdigit()
                else _folded(spelling(text if value is None else value))
            )

        return number
    return _folded


def _folded(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    return text.casefold()
