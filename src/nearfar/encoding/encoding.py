"""The columns that a metric reads, and how they are found among new ones."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.wording import count, listed, quoted, suggestion
from nearfar.encoding.cells import Cells
from nearfar.encoding.columns.column import Column, Values
from nearfar.encoding.columns.number import NumberColumn
from nearfar.encoding.columns.vector import MatrixColumn
from nearfar.encoding.frames import Frame
from nearfar.encoding.options import ColumnOptions
from nearfar.encoding.parse_state import ParseState
from nearfar.encoding.text import MISSING, matching_names
from nearfar.encoding.unusual import UnusualCells
from nearfar.storage.parts import part, to_data

_ELEMENT = re.compile(r"(.*)\[(\d+)\]")


@part("encoding")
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

    @classmethod
    def of_matrix(cls, width: int, names: tuple[str, ...] | None) -> "Encoding":
        """For rows that are numbers already, and are kept as one matrix."""
        return cls((MatrixColumn("", width, names),))

    @classmethod
    def of_numbers(cls, names: Sequence[str], ranges: Floats | None = None) -> "Encoding":
        """For such rows column by column, as a file has them."""
        limits = [None] * len(names) if ranges is None else list(map(tuple, ranges.tolist()))
        return cls(tuple(NumberColumn(n, range=r) for n, r in zip(names, limits, strict=True)))

    @property
    def is_matrix(self) -> bool:
        return isinstance(self.columns[0], MatrixColumn)

    @property
    def changed(self) -> list[str]:
        """The columns whose outputs are not simply their cells."""
        return [c.name for c in self.columns if type(c) is not NumberColumn or c.curve]

    @property
    def has_curves(self) -> bool:
        return any(isinstance(c, NumberColumn) and c.curve for c in self.columns)

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        """The names of the encoded columns."""
        return tuple(name for column in self.columns for name in column.outputs)

    @cached_property
    def spans(self) -> list[slice]:
        """Each column's outputs."""
        ends = np.cumsum([0, *(len(column.outputs) for column in self.columns)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @property
    def roles(self) -> Integers:
        return np.array([role for column in self.columns for role in column.roles])

    @property
    def fills(self) -> Floats:
        """Each output's usual value where that is in the table's own units, and otherwise 0."""
        fills = np.zeros(len(self.outputs))
        for column, span in zip(self.columns, self.spans, strict=True):
            fills[span] = (
                column.fill if isinstance(column, NumberColumn) and not column.curve else 0
            )
        return fills

    @cached_property
    def sources(self) -> tuple[tuple[str, ...], Integers]:
        """The table's own columns that are used, and the one that each output comes from."""
        owners = [self.vector_of(name) or name for c in self.columns for name in c.sources]
        places = {name: place for place, name in enumerate(dict.fromkeys(owners))}
        return tuple(places), np.array([places[name] for name in owners], np.intp)

    @property
    def layouts(self) -> tuple[tuple[str, ...], ...]:
        """What columns without names may be: the training table's, those but its label, or ours."""
        unlabeled = tuple(name for name in self.file_columns if name != self.label)
        used = dict.fromkeys(self.vector_of(c.name) or c.name for c in self.columns)
        return self.file_columns, unlabeled, tuple(used)

    def read(self, columns: Sequence[Cells], state: ParseState) -> tuple[Values, ...]:
        """The values in new cells, of which there is one `Cells` for each of `columns`."""
        pairs = list(zip(self.columns, columns, strict=True))
        state.watch(cells for column, cells in pairs if column.has_decimal_mark)
        return tuple(column.read(cells, state) for column, cells in pairs)

    def takes_raw(self, X: Frame) -> bool:
        """Whether X is the table's own columns, and not `outputs`."""
        if X.named:
            return True
        if len(X.names) != len(self.outputs):
            return len(X.names) in map(len, self.layouts)
        return self.raw_arrays and len(X.names) == len(self.file_columns)

    def names_in(self, frame: Frame) -> tuple[str, ...]:
        fitting = (names for names in self.layouts if len(names) == len(frame.names))
        return frame.names if frame.named else next(fitting, frame.names)

    def read_frame(self, frame: Frame, unusual: UnusualCells) -> tuple[Values, ...]:
        """Its columns are found by name or, if it has none, by position."""
        places = {name: place for place, name in enumerate(self.names_in(frame))}
        options = ColumnOptions(missing=self.missing, match_case=self.match_case)
        lengths = Counter(self.vector_of(column.name) for column in self.columns)
        wanted = [_source_in(places, column.name) for column in self.columns]
        found = find_columns([source for source, _ in wanted], list(places), "X")
        parts = cache(frame.cells)

        def cells(name: str, source: str, element: int | None) -> Cells:
            given = parts(places[found[source]])
            if element is not None and len(given) == 1 and not any(given[0].distinct[0]):
                # Gaps alone do not say how long the vectors are.
                return Cells(name, np.full(frame.n_rows, np.nan))
            expected = 1 if element is None else lengths[source] or len(given)
            if len(given) != expected or (element or 0) >= len(given):
                raise ValueError(
                    f"Column {source!r} has {count(len(given), 'value')} a row, unlike in the fit."
                )
            return replace(given[element or 0], options=options, training=False)

        columns = [cells(c.name, *place) for c, place in zip(self.columns, wanted, strict=True)]
        return self.read(columns, ParseState(self.decimal, None, unusual))

    def to_json(self) -> str:
        return json.dumps(to_data(self), default=np.ndarray.tolist)

    def vector_of(self, name: str) -> str | None:
        element = self.vectors and _ELEMENT.fullmatch(name)
        return element[1] if element and element[1] in self.vectors else None


def find_columns(wanted: Sequence[str], names: Sequence[str], subject: str) -> dict[str, str]:
    """The name that each wanted column has among `names`, where case and spaces may differ."""
    present, found = set(names), dict[str, str]()
    for name in dict.fromkeys(wanted):
        matches = [name] if name in present else matching_names(name, names)
        if len(matches) > 1:
            raise ValueError(f"The metric needs column {quoted(name)}; {subject} has several.")
        if matches:
            found[name] = matches[0]
    if absent := [name for name in dict.fromkeys(wanted) if name not in found]:
        spare = present - set(found.values())
        hint = suggestion(absent[0], sorted(spare)) if spare else ""
        raise ValueError(
            f"The metric needs {count(len(absent), 'column')} that {subject} lacks: "
            f"{listed(map(quoted, absent), 5)}{f'; {hint}' if hint.endswith('?') else '.'}"
        )
    return found


def _source_in(names: dict[str, int], name: str) -> tuple[str, int | None]:
    """The column that holds `name`, and its place there if that is a column of vectors."""
    element = name not in names and _ELEMENT.fullmatch(name)
    return (element[1], int(element[2]) - 1) if element else (name, None)
