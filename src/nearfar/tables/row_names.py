"""Files whose lines name another table's rows, by number or by ID."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.base.wording import quoted
from nearfar.encoding.numbers import looks_numeric
from nearfar.encoding.text import as_text, spelling, tidy
from nearfar.tables.formats import open_source
from nearfar.tables.options import FileOptions

Line = tuple[str, list[str]]  # its place in words, and its cells


class RowNames:
    """The rows that a cell can name."""

    def __init__(self, n_rows: int, ids: Any, flag: str = "--id", first: int = 1) -> None:
        self._n_rows, self._by_id = n_rows, ids is not None
        self._flag, self._first = flag, first
        self._exact, self._alike = defaultdict(list), defaultdict(list)
        for row, text in enumerate(ids if self._by_id else ()):
            self._exact[tidy(text)].append(row)
            self._alike[spelling(text)].append(row)
        self._shapes = set(map(_shape, self._exact)) - {""}

    def resembles(self, cell: str) -> bool:
        """Whether a cell is meant as a row, even a wrong one, and not as a column's name."""
        return looks_numeric(cell) or spelling(cell) in self._alike or _shape(cell) in self._shapes

    def find(self, cell: str, place: str) -> int:
        text = spelling(cell)
        if not text:
            raise ValueError(f"{place} has an empty cell where a row must be named.")
        if self._by_id:
            found = self._exact.get(tidy(cell)) or self._alike.get(text, [])
            if len(found) == 1:
                return found[0]
            problem = (
                f"the ID of {len(found):,} rows" if found else f"not in the {self._flag} column"
            )
            raise ValueError(f"{place}: {quoted(cell)} is {problem}.")
        if not re.fullmatch(r"-?\d{1,18}", text):
            raise ValueError(
                f"{place}: {quoted(cell)} is not a row number; if it is an ID, name its column "
                f"with {self._flag}."
            )
        if not 0 <= (row := int(text) - self._first) < self._n_rows:
            raise ValueError(
                f"{place}: there is no row {text}; data rows are counted from {self._first} to "
                f"{self._n_rows - 1 + self._first:,}, unless {self._flag} names a column of IDs."
            )
        return row


def read_lines(
    path: Path, *tables: RowNames, sheet: str | None = None
) -> tuple[list[str], list[Line]]:
    """The header's names, if there is one, and the lines below it."""
    with open_source(path, FileOptions(None, header=False, sheet=sheet)) as source:
        own = [place for place, name in enumerate(source.names) if name not in source.bookkeeping]

        def each_line() -> Iterator[Line]:
            for block in source.blocks:
                table = np.column_stack([as_text(block.columns[place]) for place in own]).tolist()
                for line, cells in zip(block.lines, table, strict=True):
                    yield f"{source.unit} {line} of {path}", cells

        lines = list(each_line())
    titles = [source.names[place] for place in own] if source.named else []
    first = list(filter(str.strip, lines[0][1]))
    if not titles and not any(rows.resembles(cell) for rows in tables for cell in first):
        titles = lines.pop(0)[1]
    if not lines:
        raise ValueError(f"{path} has a header but no data rows.")
    if len(titles) > 2 and not titles[0].strip():  # the index that pandas and R write
        titles, lines = titles[1:], [(place, cells[1:]) for place, cells in lines]
    return titles, lines


def places(titles: list[str], pattern: str) -> list[int]:
    return [place for place, title in enumerate(titles) if re.fullmatch(pattern, spelling(title))]


def _shape(cell: str) -> str:
    """What IDs such as A-17 and A-230 share, or "" for one without digits."""
    shape, n_numbers = re.subn(r"\d+", "0", tidy(cell))
    return shape if n_numbers else ""
