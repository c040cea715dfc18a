"""The columns that a metric reads, and how they are found among new ones."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.wording import count, listed, quoted, suggestion
from nearfar.encoding.cells import Cells
from nearfar.encoding.columns.column import Column, Role, Values
from nearfar.encoding.columns.number import NumberColumn
from nearfar.encoding.columns.vector import MatrixColumn
from nearfar.encoding.curves import Curves
from nearfar.encoding.features.feature import Feature, Output
from nearfar.encoding.frames import Frame, split_vectors
from nearfar.encoding.one_row import RowReader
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
    features: tuple[Feature, ...] = ()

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
    def hashed(self) -> list[str]:
        """The columns with outputs that come from hashes, which only nearfar can compute."""
        places = {place for output in self.derived for place in output.columns}
        return [c.name for n, c in enumerate(self.columns) if n in places or Role.CODE in c.roles]

    @property
    def has_curves(self) -> bool:
        return any(isinstance(c, NumberColumn) and c.curve for c in self.columns)

    @cached_property
    def derived(self) -> list[Output]:
        """The features' outputs, which follow those of the columns."""
        names = [column.name for column in self.columns]
        return [output for feature in self.features for output in feature.outputs(names)]

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        """The names of the encoded columns."""
        own = (name for column in self.columns for name in column.outputs)
        return (*own, *(output.name for output in self.derived))

    @cached_property
    def spans(self) -> list[slice]:
        """Each column's outputs."""
        ends = np.cumsum([0, *(len(column.outputs) for column in self.columns)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @property
    def roles(self) -> Integers:
        return np.array(
            [role for column in self.columns for role in column.roles]
            + [each.role for each in self.derived]
        )

    @property
    def fills(self) -> Floats:
        """Each output's usual value where that is in the table's own units, and otherwise 0."""
        fills = np.zeros(len(self.outputs))
        for column, span in zip(self.columns, self.spans, strict=True):
            if isinstance(column, NumberColumn) and not column.curve:
                fills[span.start] = column.fill
        return fills

    @cached_property
    def sources(self) -> tuple[tuple[str, ...], Integers]:
        """The table's own columns that are used, and the place of each output's among `origins`."""
        return tuple(name for name, *others in self.origins if not others), self._origins[1]

    @property
    def origins(self) -> list[tuple[str, ...]]:
        """What outputs are made from: each column alone, and then some together."""
        return self._origins[0]

    @cached_property
    def _origins(self) -> tuple[list[tuple[str, ...]], Integers]:
        owners: list[tuple[str, ...]]
        owners = [(self.vector_of(name) or name,) for c in self.columns for name in c.sources]
        owners += [tuple(self.columns[n].name for n in output.columns) for output in self.derived]
        alone = [] if self.is_matrix else [(name,) for name in self.layouts[-1]]
        places = {owner: place for place, owner in enumerate(dict.fromkeys(alone + owners))}
        return list(places), np.array([places[owner] for owner in owners], np.intp)

    @cached_property
    def layouts(self) -> tuple[tuple[str, ...], ...]:
        """What columns without names may be: the training table's, those but its label, or ours."""
        unlabeled = tuple(name for name in self.file_columns if name != self.label)
        used = dict.fromkeys(self.vector_of(c.name) or c.name for c in self.columns)
        places = {name: place for place, name in enumerate(self.file_columns)}
        return (
            self.file_columns,
            unlabeled,
            tuple(sorted(used, key=lambda name: places.get(name, 0))),
        )

    def read(self, columns: Sequence[Cells], state: ParseState) -> tuple[Values, ...]:
        """The values in new cells, of which there is one `Cells` for each of `columns`."""
        pairs = list(zip(self.columns, columns, strict=True))
        state.watch(cells for column, cells in pairs if column.has_decimal_mark)
        return tuple(column.read(cells, state) for column, cells in pairs)

    def running(self, place: int) -> Integers:
        """The outputs of a column of dates that follow the date itself, and not its cycles."""
        span = self.spans[place]
        return span.start + np.flatnonzero(self.roles[span] <= Role.INDICATOR)

    def takes_raw(self, X: Frame) -> bool:
        """Whether X is the table's own columns, and not `outputs`."""
        if X.named:
            return True
        if len(X.names) != len(self.outputs):
            return len(X.names) in map(len, self.layouts)
        return self.raw_arrays and len(X.names) == len(self.file_columns)

    def names_in(self, frame: Frame) -> tuple[str, ...]:
        # A fit on names of several levels that took them as no names still goes by position.
        named = frame.named and not (frame.nested and self.file_columns[:1] == ("column1",))
        if named:
            return frame.names
        return next(
            (names for names in self.layouts if len(names) == len(frame.names)), frame.names
        )

    def read_frame(self, frame: Frame, unusual: UnusualCells) -> tuple[Values, ...]:
        """Its columns are found by name or, if it has none, by position."""
        names = self.names_in(frame)
        if (known := self._last_names.get(names)) is None:
            known = self.find(names, "X"), {name: place for place, name in enumerate(names)}
            vars(self)["_last_names"] = {names: known}
        found, places = known

        def cells(name: str) -> list[Cells]:
            own = frame.cells(places[name])
            return [replace(each, options=self._options, training=False) for each in own]

        def read(place: int, unusual: UnusualCells) -> Values:
            [own] = self.gather(found[place : place + 1], cells, [self.columns[place]])
            return self.columns[place].read(own, ParseState(self.decimal, None, unusual))

        if (
            frame.n_rows == 1
            and len(set(found)) == len(found)
            and (row := frame.only_row()) is not None
        ):
            return self._row_reader([row[places[name]] for name in found], read, unusual)
        return self.read(self.gather(found, cells), ParseState(self.decimal, None, unusual))

    def write(self, values: Sequence[Values], out: Floats) -> None:
        """The columns' own outputs, into zeros."""
        curved, curves = self._curves
        if curves:
            block = np.array([values[place] for place in curved])
            if np.isinf(block).any():
                block = np.array([column.finite(values[n]) for n, column in curved.items()])
            curves.write(block.T, out)
        for place, (column, span) in enumerate(zip(self.columns, self.spans, strict=True)):
            if place not in curved:
                column.write(values[place], out[:, span])

    @cached_property
    def _curves(self) -> tuple[dict[int, NumberColumn], Curves | None]:
        """The columns that are only a curve, by their places; and what writes them all at once."""
        curved = {
            place: column
            for place, column in enumerate(self.columns)
            if isinstance(column, NumberColumn) and column.curve
            if type(column).write is NumberColumn.write
        }
        parts = [(c.curve, c.fill, self.spans[place].start) for place, c in curved.items()]
        return curved, Curves(*zip(*parts, strict=True)) if parts else None

    @cached_property
    def _options(self) -> ColumnOptions:
        return ColumnOptions(missing=self.missing, match_case=self.match_case)

    @cached_property
    def _row_reader(self) -> RowReader:
        return RowReader(self.columns, self._options.markers)

    @cached_property
    def _last_names(self) -> dict[tuple[str, ...], tuple[list[str], dict[str, int]]]:
        """What `find` gave for the last frame, and its columns' places."""
        return {}

    def find(self, names: Sequence[str], subject: str) -> list[str]:
        """The one of `names` that holds each of `columns`. Case and spaces may differ."""
        present, found = set(names), dict[str, str]()
        folded = {name.casefold() for name in names}
        wanted = [
            c.name if c.name.casefold() in folded else _vector_name(c.name) for c in self.columns
        ]
        for name in dict.fromkeys(wanted):
            matches = [name] if name in present else matching_names(name, names)
            if len(matches) > 1:
                raise ValueError(f"The metric needs column {quoted(name)}; {subject} has several.")
            if matches:
                found[name] = matches[0]
        if absent := [name for name in dict.fromkeys(wanted) if name not in found]:
            spare = sorted(present - set(found.values()))
            hint = suggestion(absent[0], spare) if spare else ""
            raise ValueError(
                f"The metric needs {count(len(absent), 'column')} that {subject} lacks: "
                f"{listed(map(quoted, absent), 5)}{f'; {hint}' if hint.endswith('?') else '.'}"
            )
        return [found[name] for name in wanted]

    def gather(
        self,
        found: Sequence[str],
        cells: Callable[[str], list[Cells]],
        wanted: Sequence[Column] = (),
    ) -> list[Cells]:
        """The cells for each of `columns`, or of the `wanted`, by the name `found` for it."""
        lengths, columns = Counter(found), []

        @cache
        def parts(name: str) -> list[Cells]:
            given = cells(name)
            if lengths[name] > 1 and len(given) == 1:
                gaps = not any(given[0].distinct[0])  # which do not say how long the vectors are
                given = given * lengths[name] if gaps else split_vectors(given[0])
            if len(given) != lengths[name]:
                size = count(len(given), "value")
                raise ValueError(f"Column {name!r} has {size} a row, unlike in the fit.")
            return given

        for column, name in zip(wanted or self.columns, found, strict=True):
            element = lengths[name] > 1 and _ELEMENT.fullmatch(column.name)
            columns.append(parts(name)[int(element[2]) - 1 if element else 0])
        return columns

    def forgetting(self, gone: Sequence[Values], kept: Sequence[Values]) -> "Encoding":
        """Without what it knows only of the rows that are `gone`. The outputs stay."""
        columns = (c.forgetting(a, b) for c, a, b in zip(self.columns, gone, kept, strict=True))
        features = (feature.forgetting(gone, kept) for feature in self.features)
        return replace(self, columns=tuple(columns), features=tuple(features))

    def to_json(self) -> str:
        return json.dumps(to_data(self), default=np.ndarray.tolist)

    def vector_of(self, name: str) -> str | None:
        element = self.vectors and _ELEMENT.fullmatch(name)
        return element[1] if element and element[1] in self.vectors else None


def _vector_name(name: str) -> str:
    return element[1] if (element := _ELEMENT.fullmatch(name)) else name
