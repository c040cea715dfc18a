"""The short way to read one row, for a model that serves them one at a time.

An ordinary number needs no reading, and a text that was read before need not be read again. Any
other cell goes the usual way, which also gives all errors and warnings.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nearfar.encoding.columns.column import Column, Values
from nearfar.encoding.numbers import marker_values
from nearfar.encoding.unusual import UnusualCells

_MOST_REMEMBERED, _LONGEST_REMEMBERED = 2000, 100  # cells of a column; characters


class RowReader:
    def __init__(self, columns: Sequence[Column], markers: tuple[str, ...]) -> None:
        self._limits = [column.plain_limits for column in columns]
        self._marks = {*marker_values(".", markers), *marker_values(",", markers)}
        self._known: list[dict[Any, Values]] = [{} for _ in columns]

    def __call__(
        self,
        cells: Sequence[Any],
        read: Callable[[int, UnusualCells], Values],
        unusual: UnusualCells,
    ) -> tuple[Values, ...]:
        """`read` is the usual way, for the column in a place."""
        values = []
        for place, (cell, limits) in enumerate(zip(cells, self._limits, strict=True)):
            kind, known = type(cell), self._known[place]
            number = limits and kind in (int, float) and cell not in self._marks
            if number and limits and limits[0] < cell < limits[1]:
                values.append(np.array([cell], np.float64))
            elif (key := _key(cell)) in known:
                values.append(known[key])
            else:
                n_before = unusual.total
                values.append(read(place, unusual))
                if key and unusual.total == n_before and len(known) < _MOST_REMEMBERED:
                    known[key] = values[-1]
        return tuple(values)


def _key(cell: Any) -> tuple[type, Any] | None:
    """With the type, since True equals 1. A float may have been a narrower one in its table."""
    kind = type(cell)
    if cell is None or (kind is float and cell != cell):
        return type(None), None
    short = kind is str and len(cell) <= _LONGEST_REMEMBERED
    return (kind, cell) if short or kind in (int, bool) else None
