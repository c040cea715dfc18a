"""Rows as the user gave them, kept so that a case can be shown in the user's own values."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse, vstack

from nearfar.base.arrays import Floats, Integers, Matrix, Rows
from nearfar.encoding.cells import Categories
from nearfar.encoding.column_kinds import CategoryColumn
from nearfar.encoding.encoding import Encoded
from nearfar.encoding.unusual import UnusualCells
from nearfar.metric import Metric


@dataclass(frozen=True)
class KeptRows:
    """For a metric with an encoding, each column's values; for any other, its matrix."""

    metric: Metric
    values: tuple[Any, ...] | None = None
    matrix: Matrix = None

    @classmethod
    def read(cls, metric: Metric, X: Rows, unusual: UnusualCells) -> "KeptRows":
        if isinstance(X, KeptRows):
            return X
        return cls.of(metric, metric._numbers(X, unusual))

    @classmethod
    def of(cls, metric: Metric, rows: Matrix) -> "KeptRows":
        if isinstance(rows, Encoded) and metric.encoding:
            return cls(metric, tuple(rows.values))
        return cls(metric, None, rows[:] if isinstance(rows, Encoded) else rows)

    def __len__(self) -> int:
        return len(self.values[0]) if self.values else self.matrix.shape[0]

    def __getitem__(self, rows: Integers) -> "KeptRows":
        if self.values:
            return replace(self, values=tuple(each[rows] for each in self.values))
        return replace(self, matrix=self.matrix[rows])

    def joined(self, later: "KeptRows") -> "KeptRows":
        if self.values and later.values:
            pairs = zip(self.values, later.values, strict=True)
            both = (a.joined(b) if isinstance(a, Categories) else np.append(a, b) for a, b in pairs)
            return replace(self, values=tuple(both))
        parts = [self.numbers()[:], later.numbers()[:]]
        stacked = (
            csr_array(vstack(list(map(csr_array, parts))))
            if any(map(issparse, parts))
            else np.vstack(parts)
        )
        return KeptRows(self.metric, None, stacked)

    def numbers(self) -> Matrix:
        """What the metric's components act on."""
        return (
            Encoded(self.metric.encoding, self.values)
            if self.metric.encoding and self.values
            else self.matrix
        )

    def mapped(self) -> Floats:
        return self.metric._map(self.numbers())

    @property
    def sources(self) -> tuple[tuple[str, ...], Integers]:
        """The user's columns, and the one that each of `numbers` comes from."""
        if self.metric.encoding:
            return self.metric.encoding.sources
        width = len(self.metric.center)
        return self.metric.feature_names or tuple(f"x{n}" for n in range(width)), np.arange(width)

    def cell(self, row: int, source: int) -> Any:
        """A number or text; None for a gap; or an ellipsis for what has no one value."""
        names, sources = self.sources
        if not self.values:
            places = np.flatnonzero(sources == source)
            return float(self.matrix[row, places[0]]) if len(places) == 1 else ...
        assert self.metric.encoding
        for column, values in zip(self.metric.encoding.columns, self.values, strict=True):
            if column.name == names[source]:
                if isinstance(column, CategoryColumn):
                    return values.shown(row)
                return None if np.isnan(values[row]) else column.show(values[row])
        return ...

    def entries(self) -> dict[str, Any]:
        if issparse(self.matrix):
            return {
                f"cells_{part}": getattr(self.matrix, part)
                for part in ("data", "indices", "indptr")
            }
        stored = {} if self.values else {"cells": self.matrix}
        for place, values in enumerate(self.values or ()):
            if isinstance(values, Categories):
                stored[f"names{place}"] = json.dumps([values.names, values.written])
            stored[f"cells{place}"] = getattr(values, "codes", values)
        return stored

    @classmethod
    def take_from(cls, entries: dict[str, Any], metric: Metric) -> "KeptRows":
        if "cells_data" in entries:
            parts = [entries.pop(f"cells_{part}") for part in ("data", "indices", "indptr")]
            matrix = csr_array(tuple(parts), shape=(len(parts[2]) - 1, len(metric.center)))
            matrix.check_format()
            return cls(metric, None, matrix)
        if "cells" in entries or not metric.encoding:
            return cls(metric, None, entries.pop("cells"))
        values = []
        for place, column in enumerate(metric.encoding.columns):
            values.append(entries.pop(f"cells{place}"))
            if isinstance(column, CategoryColumn):
                names, written = map(tuple, json.loads(str(entries.pop(f"names{place}"))))
                values[-1] = Categories(names, values[-1], written)
        return cls(metric, tuple(values))


def fingerprints(columns: Iterable[Any]) -> Integers:
    """A number for each row that depends on its values alone, and differs wherever they do."""
    marks: Any = np.uint64(0)
    for values in columns:
        cells = getattr(values, "codes", values) + 0.0  # which makes -0.0 into 0.0
        bits = np.where(np.isnan(cells), np.inf, cells).astype(np.float64).view(np.uint64)
        marks = (marks ^ bits ^ (bits >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
        marks = (marks ^ (marks >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
        marks ^= marks >> np.uint64(32)
    return np.asarray(marks)
