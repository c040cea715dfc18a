"""Rows whose cells are read: the one form in which the package passes a table around."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from nearfar.base.arrays import Floats, Integers, Matrix, mixed, row_batches
from nearfar.base.resources import require_memory
from nearfar.encoding.columns.column import Column, Values
from nearfar.encoding.encoding import Encoding

_GAP = np.finfo(float).max


@dataclass(frozen=True)
class Encoded:
    """Each column's values. They become numbers only when asked, as curves make them far wider."""

    encoding: Encoding
    values: tuple[Values, ...]
    # The features' outputs, if they are known. A training row's are made without its own target.
    derived: Floats | None = field(default=None, kw_only=True)

    @classmethod
    def of_matrix(cls, X: Matrix, names: tuple[str, ...] | None = None) -> "Encoded":
        return cls(Encoding.of_matrix(X.shape[1], names), (X,))

    @classmethod
    def joined(cls, parts: Sequence["Encoded"]) -> "Encoded":
        """Of one encoding, or some of them as its outputs."""
        if len({part.encoding.is_matrix for part in parts}) > 1:
            names = parts[0].encoding.outputs
            parts = [cls.of_matrix(part.numbers(), names) for part in parts]
        columns = zip(parts[0].encoding.columns, *(part.values for part in parts), strict=True)
        values, derived = tuple(column.joined(each) for column, *each in columns), None
        if any(part.derived is not None for part in parts):
            derived = np.vstack([part.features() for part in parts])
        return cls(parts[0].encoding, values, derived=derived)

    def __len__(self) -> int:
        return int(self.values[0].shape[0])

    def __getitem__(self, rows: Any) -> Self:
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self
        derived = None if self.derived is None else self.derived[rows]
        return replace(self, values=tuple(each[rows] for each in self.values), derived=derived)

    @property
    def shape(self) -> tuple[int, int]:
        """Of its numbers."""
        return len(self), len(self.encoding.outputs)

    def items(self) -> Iterator[tuple[Column, Values]]:
        return zip(self.encoding.columns, self.values, strict=True)

    def under(self, encoding: Encoding) -> "Encoded":
        """For another encoding of the same table, which may have fewer columns or another order."""
        values = {column.name: each for column, each in self.items()}
        derived = self.derived if encoding.features is self.encoding.features else None
        return Encoded(encoding, tuple(values[c.name] for c in encoding.columns), derived=derived)

    def trimmed(self) -> Self:
        """A copy that holds nothing of other rows, and shares no array with the user."""
        return replace(self, values=tuple(column.trimmed(each) for column, each in self.items()))

    def numbers(self) -> Matrix:
        """What a metric's components act on."""
        if self.encoding.is_matrix:
            return self.values[0]
        require_memory(
            8 * len(self) * self.shape[1],
            f"Encoding the table as {self.shape[1]:,} columns",
            "Use fewer rows, or leave out columns that have many categories.",
        )
        X = np.zeros(self.shape)
        for batch in row_batches(X):
            self.encoding.write(self[batch].values, X[batch])
        if self.encoding.features:
            X[:, self.encoding.spans[-1].stop :] = self.features()
        return X

    def features(self) -> Floats:
        if self.derived is not None:
            return self.derived
        return np.hstack([each(self.values) for each in self.encoding.features], dtype=np.float32)

    def unknown(self, places: Sequence[int]) -> "Encoded":
        """With nothing known of the cells in these columns."""
        values = tuple(
            column.unknown(each) if place in places else each
            for place, (column, each) in enumerate(self.items())
        )
        rows = Encoded(self.encoding, values, derived=self.derived)
        lost = [not set(places).isdisjoint(output.columns) for output in self.encoding.derived]
        if self.derived is None or not any(lost):
            return rows
        fresh = replace(rows, derived=None).features()
        return replace(rows, derived=np.where(lost, fresh, self.derived))

    def cells(self, source: str) -> list[Any]:
        """Of one of the user's columns. A column of vectors has no one value, so an ellipsis."""
        for column, values in self.items():
            if source == column.name or self.encoding.is_matrix:
                return column.show(values, source)
        return [...] * len(self)

    def missing_cells(self) -> dict[str, int]:
        """How many cells are missing, in each column that has any."""
        counts = {column.name: int(column.gaps(each).sum()) for column, each in self.items()}
        return {name: number for name, number in counts.items() if number}

    def categories(self) -> dict[str, Integers]:
        """Each row's category, or -1, in the columns that have categories."""
        codes = {column.name: column.codes(each) for column, each in self.items()}
        return {name: each for name, each in codes.items() if each is not None}

    def plain(self) -> Floats:
        """One number for each column, as trees take them: a category's code, and NaN for a gap."""
        columns = ((c.gaps(each), c.keys(each)[0]) for c, each in self.items())
        return np.column_stack([np.where(gaps, np.nan, keys) for gaps, keys in columns])

    def fingerprints(self, *others: Floats | Integers) -> Integers:
        """A number for each row that depends on its values alone, and differs wherever they do."""
        marks: Any = np.uint64(0)
        for keys in (*self.keys(), *others):
            cells = np.where(np.isnan(keys), _GAP, keys + 0.0)  # which makes -0.0 into 0.0
            marks = mixed(marks, cells.astype(np.float64).view(np.uint64))
        return np.asarray(marks)

    def keys(self) -> Iterator[Floats | Integers]:
        return (keys for column, values in self.items() for keys in column.keys(values))
