"""The columns that a metric reads, as plain data, and their rows as numbers."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats, Integers, row_batches
from nearfar.base.resources import require_memory
from nearfar.base.wording import count
from nearfar.encoding.cells import Cells
from nearfar.encoding.column_kinds import KINDS, CategoryColumn, Column
from nearfar.encoding.frames import Frame
from nearfar.encoding.options import ColumnOptions
from nearfar.encoding.parse_state import ParseState
from nearfar.encoding.text import MISSING, matching_names
from nearfar.encoding.unusual import UnusualCells

_ELEMENT = re.compile(r"(.*)\[(\d+)\]")
_FIRST_FIELDS = {"name", "fill", "order", "categories"}  # those of format version 1


class NewerEncodingError(ValueError):
    """The encoding has a kind of column that this release does not know."""


@dataclass(frozen=True)
class Encoding:
    """The columns that a metric reads, in order, and how the training table was written."""

    columns: tuple[Column, ...]
    missing: tuple[str, ...] = MISSING
    match_case: bool = False
    decimal: str = "."
    # These two place the columns of later rows that have no names.
    file_columns: tuple[str, ...] = ()
    label: str | None = None
    label_kind: str | None = None  # "classes", "as written" or "continuous", if the user said
    raw_arrays: bool = False  # an array as wide as the training table is not yet encoded
    vectors: tuple[str, ...] = ()  # the columns of vectors, whose elements are among `columns`
    ranges: tuple[tuple[float, ...] | None, ...] = ()  # from `find_ranges`, for each column

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        """The names of the encoded columns."""
        return tuple(name for column in self.columns for name in column.outputs)

    @cached_property
    def widths(self) -> list[int]:
        return [len(column.outputs) for column in self.columns]

    @cached_property
    def sources(self) -> tuple[tuple[str, ...], Integers]:
        """The table's own columns that are used, and the one that each output comes from."""
        owners = [self._vector_of(column.name) or column.name for column in self.columns]
        places = {name: place for place, name in enumerate(dict.fromkeys(owners))}
        return tuple(places), np.repeat([places[name] for name in owners], self.widths)

    @property
    def version(self) -> int:
        """The first version of the model file that can hold it."""
        stored = [_stored(column) for column in self.columns]
        return 1 if all(entry.keys() <= {"kind", *_FIRST_FIELDS} for entry in stored) else 2

    def read(self, columns: Sequence[Cells], state: ParseState) -> list[Any]:
        """The values in new cells, of which there is one `Cells` for each of `columns`."""
        values = [c.read(cells, state) for c, cells in zip(self.columns, columns, strict=True)]
        for column, each, limits in zip(self.columns, values, self.ranges, strict=False):
            if limits:
                dates = column.kind == "date"
                state.unusual.watch(each[:, None], np.array([limits]), [column.name], dates)
        return values

    def takes_raw(self, X: Frame) -> bool:
        """Whether X is the table's own columns, and not `outputs`."""
        if X.named:
            return True
        if len(X.names) != len(self.outputs):
            return self._layout(len(X.names)) is not None
        return self.raw_arrays and len(X.names) == len(self.file_columns)

    def names_in(self, frame: Frame) -> tuple[str, ...]:
        return frame.names if frame.named else self._layout(len(frame.names)) or frame.names

    def read_frame(self, frame: Frame, unusual: UnusualCells) -> list[Any]:
        """Its columns are found by name or, if it has none, by position."""
        names = self.names_in(frame)
        options = ColumnOptions(missing=self.missing, match_case=self.match_case)

        @cache
        def parts(name: str) -> list[Cells]:
            matches = matching_names(name, names)
            if len(matches) != 1:
                problem = "more than one" if matches else "no"
                raise ValueError(f"The metric needs column {name!r}; X has {problem} such column.")
            return frame.cells(names.index(matches[0]))

        def find(name: str) -> Cells:
            element = name not in names and _ELEMENT.fullmatch(name)
            source, place = (element[1], int(element[2]) - 1) if element else (name, 0)
            found = parts(source)
            if element and len(found) == 1 and not any(found[0].distinct[0]):
                # Gaps alone do not say how long the vectors are.
                return Cells(name, np.full(frame.n_rows, np.nan))
            expected = (lengths[source] or len(found)) if element else 1
            if len(found) != expected or place >= len(found):
                raise ValueError(
                    f"Column {source!r} has {count(len(found), 'value')} a row, unlike in the fit."
                )
            return replace(found[place], options=options, training=False)

        lengths = Counter(self._vector_of(column.name) for column in self.columns)
        state = ParseState(self.decimal, None, unusual)
        return self.read([find(column.name) for column in self.columns], state)

    def to_json(self) -> str:
        stored = {each.name: getattr(self, each.name) for each in fields(self)}
        return json.dumps(stored | {"columns": list(map(_stored, self.columns))})

    @classmethod
    def from_json(cls, text: str) -> "Encoding":
        stored, columns = json.loads(text), []
        for entry in map(dict, stored["columns"]):
            if (kind := entry.pop("kind")) not in KINDS:
                raise NewerEncodingError(f"a column of kind {kind!r}")
            columns.append(KINDS[kind](**entry))
        others: dict[str, Any] = {
            each.name: _tupled(stored[each.name]) for each in fields(cls) if each.name in stored
        }
        others["columns"] = tuple(columns)
        return cls(**others)

    def _vector_of(self, name: str) -> str | None:
        element = _ELEMENT.fullmatch(name)
        return element[1] if element and element[1] in self.vectors else None

    def _layout(self, width: int) -> tuple[str, ...] | None:
        unlabeled = tuple(name for name in self.file_columns if name != self.label)
        layouts = self.file_columns, unlabeled, self.sources[0]
        return next((names for names in layouts if len(names) == width), None)


class Encoded:
    """Rows that become numbers only when taken, since curves make them many times wider."""

    def __init__(self, encoding: Encoding, values: Sequence[Any]) -> None:
        self.encoding, self.values = encoding, values
        self.shape = len(values[0]), len(encoding.outputs)
        self._ready = [
            column.places(each) if isinstance(column, CategoryColumn) else each
            for column, each in zip(encoding.columns, values, strict=True)
        ]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Floats:
        taken, width = [each[rows] for each in self._ready], self.shape[1]
        require_memory(
            8 * len(taken[0]) * width,
            f"Encoding the table as {width:,} columns",
            "Use fewer rows, or leave out columns that have many categories.",
        )
        X, ends = np.zeros((len(taken[0]), width)), np.cumsum(self.encoding.widths)
        for batch in row_batches(X):
            parts = zip(self.encoding.columns, taken, ends, self.encoding.widths, strict=True)
            for column, values, end, size in parts:
                column.write(values[batch], X[batch, end - size : end])
        return X


def _stored(column: Column) -> dict[str, Any]:
    entries = asdict(column).items()
    return {"kind": column.kind} | {k: v for k, v in entries if v or k in _FIRST_FIELDS}


def _tupled(value: Any) -> Any:
    return tuple(map(_tupled, value)) if isinstance(value, list) else value
