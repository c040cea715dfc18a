"""The kinds of column that a model file stores, and how each becomes numbers."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from nearfar.arrays import Floats, Rows
from nearfar.encoding.dates import ORDERS, find_order, looks_like_date, parse_dates
from nearfar.encoding.numbers import parse_numbers
from nearfar.encoding.text import MISSING, as_text, each_distinct, matching_names, spelling


class NewerEncodingError(ValueError):
    """The encoding has a kind of column that this release does not know."""


@dataclass(frozen=True)
class NumberColumn:
    """One output: the cell, or `fill` where it is missing."""

    kind: ClassVar[str] = "number"
    name: str
    fill: float

    def __post_init__(self) -> None:
        if not math.isfinite(self.fill):
            raise ValueError(f"The fill value of column {self.name!r} must be finite.")

    @property
    def outputs(self) -> tuple[str, ...]:
        return (self.name,)

    def read(self, cells: Any, encoding: "Encoding") -> Floats:
        """A frame's column as floats, with NaN where missing."""
        if cells.dtype.kind in "biuf":
            return parse_numbers(cells, encoding.decimal, encoding.missing)[0]
        first_wrong = []
        # The training file's mark comes first, and one mark must do for the whole column.
        for mark in dict.fromkeys([encoding.decimal, ".", ","]):
            numbers, wrong = parse_numbers(_texts(cells, mark), mark, encoding.missing)
            if not wrong.any():
                return numbers
            first_wrong.append(wrong.argmax())
        cell = str(cells[max(first_wrong)])
        raise ValueError(f"Column {self.name!r} must hold numbers, but has {cell!r}.")

    def encode(self, cells: Any, encoding: "Encoding") -> Floats:
        return np.where(np.isnan(cells), self.fill, cells)[:, None]


@dataclass(frozen=True)
class DateColumn(NumberColumn):
    """One output: days since 1970. `order` is how the training file wrote 01/02/2024."""

    kind: ClassVar[str] = "date"
    order: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order not in (None, *ORDERS):
            raise ValueError(f"The order of column {self.name!r} must be 'dmy' or 'mdy'.")

    def read(self, cells: Any, encoding: "Encoding") -> Floats:
        if cells.dtype.kind == "M":
            return (cells.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
        texts = as_text(cells) if cells.dtype.kind in "iuf" else _texts(cells, ".")
        days, wrong = parse_dates(texts, find_order(texts) or self.order, encoding.missing)
        if not wrong.any():
            return days
        cell = texts[wrong.argmax()]
        if looks_like_date(cell):
            raise ValueError(
                f"Column {self.name!r} has {cell!r}, and the order of its days and months is in "
                "doubt; convert the column to datetimes first."
            )
        raise ValueError(f"Column {self.name!r} must hold dates, but has {cell!r}.")


@dataclass(frozen=True)
class CategoryColumn:
    """One output of 0 or 1 for each category. A missing or unseen one is all zeros."""

    kind: ClassVar[str] = "category"
    name: str
    categories: tuple[str, ...]

    def __post_init__(self) -> None:
        vars(self)["categories"] = tuple(self.categories)

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(f"{self.name}={category}" for category in self.categories)

    def read(self, cells: Any, encoding: "Encoding") -> Any:
        """A frame's column as text."""
        if cells.dtype.kind == "M":
            cells = np.datetime_as_string(cells, unit="auto")
        return _texts(cells, ".")

    def encode(self, cells: Any, encoding: "Encoding") -> Floats:
        places = {category: place for place, category in enumerate(self.categories)}
        found = each_distinct(
            lambda cell: places.get(spelling(cell, encoding.match_case), -1), cells, np.intp
        )
        return (found[:, None] == np.arange(len(places))).astype(np.float64)


Column = NumberColumn | DateColumn | CategoryColumn
_KINDS: dict[str, type[Column]] = {
    "number": NumberColumn,
    "date": DateColumn,
    "category": CategoryColumn,
}


@dataclass(frozen=True)
class Encoding:
    """The columns that a metric reads, in order, and how the training file was written."""

    columns: tuple[Column, ...]
    missing: tuple[str, ...] = MISSING
    match_case: bool = False
    decimal: str = "."
    # These two place the columns of a later file that has no header.
    file_columns: tuple[str, ...] = ()
    label: str | None = None

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the encoded columns."""
        return tuple(name for column in self.columns for name in column.outputs)

    def encode(self, cells: Sequence[Any]) -> Floats:
        """The numbers for one array for each of `columns`: floats, or the text of categories."""
        pairs = zip(self.columns, cells, strict=True)
        return np.hstack([column.encode(values, self) for column, values in pairs])

    def encode_frame(self, frame: Rows) -> Floats:
        """The numbers for a pandas or polars frame, whose columns are found by name."""
        names = [name for name in frame.columns if isinstance(name, str)]
        return self.encode(
            [c.read(np.asarray(frame[_find(c.name, names)]), self) for c in self.columns]
        )

    def to_json(self) -> str:
        columns = [{"kind": column.kind, **asdict(column)} for column in self.columns]
        return json.dumps(asdict(self) | {"columns": columns})

    @classmethod
    def from_json(cls, text: str) -> "Encoding":
        stored = json.loads(text)
        columns = []
        for entry in map(dict, stored["columns"]):
            kind = entry.pop("kind")
            if kind not in _KINDS:
                raise NewerEncodingError(f"a column of kind {kind!r}")
            columns.append(_KINDS[kind](**entry))
        return cls(
            tuple(columns),
            tuple(stored["missing"]),
            bool(stored["match_case"]),
            stored.get("decimal", "."),
            tuple(stored.get("file_columns", ())),
            stored.get("label"),
        )


def learn_column(name: str, cells: Any) -> Column:
    """The encoding of floats with NaN where missing, or of spellings with "" where missing."""
    if cells.dtype.kind == "f":
        present = cells[~np.isnan(cells)]
        return NumberColumn(name, float(np.median(present)) if len(present) else 0.0)
    return CategoryColumn(name, tuple(sorted(set(cells) - {""})))


def _texts(cells: Any, decimal: str) -> Any:
    """Any objects as text. Real numbers among them are written with this decimal mark."""
    texts = [
        cell if isinstance(cell, str) else "" if cell is None else str(cell).replace(".", decimal)
        for cell in cells
    ]
    return np.array(texts, dtype=object)


def _find(wanted: str, names: list[str]) -> str:
    matches = matching_names(wanted, names)
    if len(matches) != 1:
        problem = "more than one" if matches else "no"
        raise ValueError(f"The metric needs column {wanted!r}; X has {problem} such column.")
    return matches[0]
