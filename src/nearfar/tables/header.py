"""Which of a file's first rows is its header, and which is the first row of data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nearfar.base.arrays import Integers
from nearfar.base.wording import quoted
from nearfar.encoding.dates import looks_like_date
from nearfar.encoding.numbers import looks_numeric
from nearfar.encoding.text import spelling, tidy
from nearfar.tables.options import FileOptions

_SAMPLE = 200  # rows


@dataclass(frozen=True)
class Grid:
    """The first rows that are not empty, the header and anything above it included."""

    cells: Any  # (rows, columns) of str, with "" beyond the end of a short row
    lengths: Integers  # the cells that each row has in the file
    lines: Integers  # where each row starts in the file, from 1
    separator: str


class Top:
    """The first rows of a file, judged by how they compare with the rows below them."""

    def __init__(self, grid: Grid, width: int, options: FileOptions) -> None:
        self._grid, self._width, self._options = grid, width, options
        sample = grid.cells[:_SAMPLE, :width]
        self._rows = [[tidy(cell) for cell in row] for row in sample]
        lower = zip(*self._rows[len(sample) // 2 :], strict=True)
        present = [[cell for cell in column if self._is_value(cell)] for column in lower]
        self._used = sum(map(bool, present))
        self._numeric = [2 * sum(map(is_measure, cells)) > len(cells) for cells in present]
        self._counts = {
            place: Counter(grid.cells[:, place])
            for place in range(width)
            if not self._numeric[place]
        }

    def find_header(self, expected: Sequence[str]) -> tuple[int | None, int]:
        """The header's row, if there is one, and the first data row."""
        rows = range(len(self._rows))
        first = next((row for row in rows if self._is_data(row)), len(rows))
        if self._options.header is False:
            return None, 0
        wanted = {name.casefold() for name in expected}
        for row in rows if wanted else ():
            if wanted <= {cell.casefold() for cell in self._rows[row]}:
                return row, row + 1 + self._is_units(row + 1)
        fullest = max(range(first), key=lambda row: len(set(self._titles(row))), default=None)
        if fullest is not None and 2 * len(self._titles(fullest)) > self._used:
            header = fullest
        elif first == len(rows):
            header = 0
        elif self._options.header or self._names_are_numbers(first):
            header = first
        else:
            return None, next(row for row in rows if row == first or self._may_be_data(row))
        return header, header + 1 + self._is_units(header + 1)

    def show(self, row: int) -> str:
        return quoted(self._grid.separator.join(self._grid.cells[row, : self._grid.lengths[row]]))

    def _is_value(self, cell: str) -> bool:
        return cell.casefold() not in self._options.markers

    def _titles(self, row: int) -> list[str]:
        whole = self._grid.lengths[row] >= self._width - 1
        return list(filter(None, self._rows[row])) if whole else []

    def _under_numbers(self, row: int) -> list[str]:
        return [cell for cell, flag in zip(self._rows[row], self._numeric, strict=True) if flag]

    def _recurs(self, row: int) -> bool:
        """Whether a text cell is a value that its column has elsewhere, as classes are."""
        cells = self._grid.cells[row]
        copies = (self._grid.cells[cells[0] == self._grid.cells[:, 0]] == cells).all(axis=1).sum()
        # Files that were joined repeat their whole header, which does not make it data.
        return any(
            self._is_value(tidy(cells[place])) and counts[cells[place]] > copies
            for place, counts in self._counts.items()
        )

    def _is_data(self, row: int) -> bool:
        if _numbers_columns(self._rows[row]):
            return False
        values = list(filter(self._is_value, self._under_numbers(row)))
        if len(set(values)) > 1 and not self._may_be_data(row):
            return False  # names, even if a column called spam has the value spam
        numeric = 2 * sum(map(is_measure, values)) > len(values)
        return self._grid.lengths[row] >= self._width and (numeric or self._recurs(row))

    def _may_be_data(self, row: int) -> bool:
        return any(map(is_measure, self._under_numbers(row)))

    def _is_units(self, row: int) -> bool:
        if row < len(self._rows) and _numbers_columns(self._rows[row]):
            return True
        if row >= len(self._rows) or self._may_be_data(row) or self._recurs(row):
            return False
        # A row of missing cells is data, unless it has only dashes for "no unit" among blanks.
        dashes = set(self._rows[row]) == {"", "-"}
        return dashes or any(map(self._is_value, self._under_numbers(row)))

    def _names_are_numbers(self, row: int) -> bool:
        """Tell a header such as 400,410,420,label from a data row, or ask."""
        cells = self._rows[row]
        if self._recurs(row):
            return False
        texts = [cells[place] for place in self._counts if self._is_value(cells[place])]
        if self._options.label and spelling(self._options.label) in map(spelling, texts):
            return True
        worded = [c for c in self._under_numbers(row) if self._is_value(c) and not looks_numeric(c)]
        stray = any(
            self._is_value(cells[place])
            and counts[self._grid.cells[row, place]] == 1
            and 2 * len(counts) < len(self._grid.cells)
            for place, counts in self._counts.items()
        )
        counting = len(cells) > 3 and cells == [str(place) for place in range(len(cells))]
        if stray or counting or worded:
            if self._options.label in worded:
                return True
            raise ValueError(
                f"Line {self._grid.lines[row]} ({self.show(row)}) could be column names or data; "
                "add --header or --no-header."
            )
        return False


def _numbers_columns(cells: list[str]) -> bool:
    """Printed tables have (1), (2), (3) below their names, and those are no losses."""
    filled = list(filter(None, cells))
    return len(filled) > 1 and filled == [f"({n})" for n in range(1, len(filled) + 1)]


def is_measure(cell: str) -> bool:
    return looks_numeric(cell) or looks_like_date(cell)
