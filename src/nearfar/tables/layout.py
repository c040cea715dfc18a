"""Where the table is in rows of text: below titles, a header and units, and above a total."""

import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.base.wording import count, quoted
from nearfar.encoding.text import distinct_names, tidy
from nearfar.tables.header import Grid, Top, is_measure
from nearfar.tables.options import FileOptions
from nearfar.tables.source import Block, Source
from nearfar.tables.totals import Totals

Row = tuple[int, list[str]]  # where it starts in the file, from 1, and its cells
SAMPLE = 200  # rows
BLOCK_CELLS = 30_000  # few enough to stay in the processor's cache
_TOP_CELLS = 200_000
_FOOT = 12  # the last rows, where totals and notes may be
_BEFORE_COMMA, _AFTER_COMMA = re.compile(r"\D{0,4}\d+(\.\d{3})*"), re.compile(r"\d+(\.\d+)?\D{0,4}")


def find_table(
    rows: Iterator[Row],
    separator: str,
    path: Path,
    options: FileOptions,
    expected: Sequence[str],
    unit: str = "Line",
    notes: list[str] | None = None,
    in_quotes: bool = False,
) -> Source:
    """Settle the layout from the first rows. Each line that is passed over gets a note.

    `in_quotes` says that every line starts with a quoted cell.
    """
    rows = (row for row in rows if _is_filled(row[1]))
    first = list(islice(rows, SAMPLE))
    if not first:
        raise ValueError(f"{path} has only empty cells.")
    sizes = Counter(len(cells) for _, cells in first)
    usual = width = max(sizes, key=lambda size: (sizes[size], size))
    first += islice(rows, _TOP_CELLS // width)
    grid = _grid(first, width, separator)
    top = Top(grid, width, options)
    header, start = top.find_header(expected)
    notes = [] if notes is None else notes
    notes += [
        f"Skipped {unit.lower()} {grid.lines[row]}, which is not data: {top.show(row)}."
        for row in range(start)
        if row != header
    ]
    cells = grid.cells[start:]
    if len(cells) == 0:
        raise ValueError("The file has a header but no data rows.")

    titles = [] if header is None else [tidy(cell) for cell in first[header][1]]
    named = max((place + 1 for place, title in enumerate(titles) if title), default=0)
    # A separator at the end of each line. In a short file it may be a missing last cell.
    least = max(named, 1) if header is not None else max(min(len(expected), width), 1)
    while width > least and not "".join(cells[:, width - 1]).strip():
        width -= 1
    if header is None:
        notes.append("Found no header, so columns are named column1, column2 and so on.")
    elif len(titles) == width - 1 and _has_row_names(cells[:, :width], separator, in_quotes):
        titles.insert(0, "")  # R writes no name above its row names
    elif len(titles) == width - 1:
        raise ValueError(
            f"{unit} {grid.lines[start]} has {width} cells ({top.show(start)}), but the header on "
            f"line {grid.lines[header]} has {count(len(titles), 'name')}. Put quotes around a cell "
            f"that holds {separator!r}; or, if the first cells name the rows, start the header "
            "with one."
        )
    elif named > width or len(titles) < width:
        raise ValueError(
            f"The header on line {grid.lines[header]} has {count(named, 'name')}, but most rows "
            f"have {width} cells; correct it, or add --separator or --skip {grid.lines[header]}."
        )
    names = distinct_names((titles or [""] * width)[:width])
    blocks = _Body(cells[:, :width], usual, separator, unit, notes).blocks(
        chain(first[start:], rows)
    )
    return Source(names, blocks, notes, header is not None, unit, separator)


def _is_filled(cells: list[str]) -> bool:
    return bool(cells and (cells[0].strip() or "".join(cells).strip()))


def _grid(rows: list[Row], width: int, separator: str) -> Grid:
    padded = [(cells + [""] * width)[:width] for _, cells in rows]
    lengths = np.array([len(cells) for _, cells in rows])
    lines = np.array([line for line, _ in rows])
    return Grid(np.array(padded, dtype=object), lengths, lines, separator)


def _has_row_names(cells: Any, separator: str, in_quotes: bool) -> bool:
    """Whether the cell too many in each row is its name, and not half of a cell like 21,5."""
    names = [cell.strip() for cell in cells[:, 0]]
    if len(set(names)) < len(names):
        return False
    counting = any(names == [str(n + start) for n in range(len(names))] for start in (0, 1))
    if in_quotes or (counting and len(names) > 2):
        return True
    if all(map(is_measure, names)) and (len(names) < 3 or not all(map(str.isdecimal, names))):
        return False
    return separator not in ", " or not any(
        all(map(_may_be_halves, left, right)) for left, right in pairwise(cells[:SAMPLE].T)
    )


def _may_be_halves(left: str, right: str) -> bool:
    in_number = _BEFORE_COMMA.fullmatch(left) and _AFTER_COMMA.fullmatch(right)
    return bool(in_number) or not (is_measure(left) or is_measure(right))


class _Body:
    """The rows below the header, which start with `top`."""

    def __init__(self, top: Any, usual: int, separator: str, unit: str, notes: list[str]) -> None:
        self._width, self._separator = top.shape[1], separator
        self._usual = usual  # cells in a line, with those that trailing separators add
        self._size = max(SAMPLE, BLOCK_CELLS // self._width)
        self._unit, self._notes = unit, notes
        self._totals, self._subtotals = Totals(top), list[int]()

    def blocks(self, rows: Iterator[Row]) -> Iterator[Block]:
        width, size = self._width, self._size
        flat: list[str] = []  # one list: a list for each row keeps the garbage collector busy
        lines: list[int] = []
        foot = deque(islice(rows, _FOOT))
        for row in rows:
            foot.append(row)
            if len(lines) == size:
                yield from self._cut(*self._data(flat, lines))
                flat, lines = [], []
            line, cells = foot.popleft()
            flat += cells if len(cells) == width else self._fitted(line, cells, flat)
            lines.append(line)
        parts = [self._data(flat, lines)]
        while foot:
            line, cells = foot.popleft()
            if kind := self._totals.ends_table(cells, [below for _, below in foot]):
                self._skip(line, cells, kind)
                for row in foot:
                    self._skip(*row, f"below {kind}")
                break
            parts.append(self._data(self._fitted(line, cells, flat), [line]))
            flat += cells[:width]
        if found := self._subtotals:
            self._notes.append(
                f"Skipped {count(len(found), 'subtotal')}, from {self._unit.lower()} {found[0]} on."
            )
        yield from self._cut(*map(np.concatenate, zip(*parts, strict=True)))

    def _data(self, flat: list[str], lines: list[int]) -> tuple[Any, Any]:
        table = np.fromiter(flat, object, len(flat)).reshape(len(lines), self._width)
        kept, numbers = self._totals.without_subtotals(table), np.array(lines, int)
        self._subtotals += numbers[~kept].tolist()
        return (table, numbers) if kept.all() else (table[kept], numbers[kept])

    def _cut(self, table: Any, lines: Any) -> Iterator[Block]:
        for start in range(0, len(lines), self._size):
            rows = slice(start, start + self._size)
            yield Block(list(table[rows].T), lines[rows])

    def _fitted(self, line: int, cells: list[str], above: list[str]) -> list[str]:
        """Without separators at its end, unless those may be a last cell that was pushed out."""
        width = self._width
        pushed = (
            len(cells) > self._usual
            and self._separator == ","
            and "" in above[width - 1 :: width]
            and cells[width - 1].strip()
        )
        if len(cells) < width or pushed or "".join(cells[width:]).strip():
            raise ValueError(
                f"{self._unit} {line} has {count(len(cells), 'cell')} where the table has {width} "
                f"({quoted(self._separator.join(cells))}); correct or delete it."
            )
        return cells[:width]

    def _skip(self, line: int, cells: list[str], kind: str) -> None:
        shown = quoted(self._separator.join(cells))
        self._notes.append(f"Skipped {self._unit.lower()} {line}, which is {kind}: {shown}.")
