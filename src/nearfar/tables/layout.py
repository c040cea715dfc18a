"""Where the table is in rows of text: below titles, a header and units, and above a total."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np

from nearfar.base.wording import count, quoted
from nearfar.encoding.text import distinct_names, tidy
from nearfar.tables.header import Grid, Top
from nearfar.tables.options import FileOptions
from nearfar.tables.source import Block, Source

Row = tuple[int, list[str]]  # where it starts in the file, from 1, and its cells
SAMPLE = 200  # rows
BLOCK_CELLS = 30_000  # few enough to stay in the processor's cache
_TOP_CELLS = 200_000
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum):?")


def find_table(
    rows: Iterator[Row],
    separator: str,
    path: Path,
    options: FileOptions,
    expected: Sequence[str],
    unit: str = "Line",
    notes: list[str] | None = None,
) -> Source:
    """Settle the layout from the first rows. Each line that is passed over gets a note."""
    rows = (row for row in rows if _is_filled(row[1]))
    first = list(islice(rows, SAMPLE))
    if not first:
        raise ValueError(f"{path} has only empty cells.")
    sizes = Counter(len(cells) for _, cells in first)
    width = max(sizes, key=lambda size: (sizes[size], size))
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
    elif len(titles) == width - 1 and len(set(cells[:, 0])) == len(cells):
        titles.insert(0, "")  # R writes no name above its row names
    elif named > width or len(titles) < width:
        raise ValueError(
            f"The header on line {grid.lines[header]} has {count(named, 'name')}, but most rows "
            f"have {width} cells; correct it, or add --separator or --skip {grid.lines[header]}."
        )
    names = distinct_names((titles or [""] * width)[:width])
    blocks = _blocks(chain(first[start:], rows), width, separator, unit, notes)
    return Source(names, blocks, notes, header is not None, unit, separator)


def _is_filled(cells: list[str]) -> bool:
    return bool(cells and (cells[0].strip() or "".join(cells).strip()))


def _grid(rows: list[Row], width: int, separator: str) -> Grid:
    padded = [(cells + [""] * width)[:width] for _, cells in rows]
    lengths = np.array([len(cells) for _, cells in rows])
    lines = np.array([line for line, _ in rows])
    return Grid(np.array(padded, dtype=object), lengths, lines, separator)


def _blocks(
    rows: Iterator[Row], width: int, separator: str, unit: str, notes: list[str]
) -> Iterator[Block]:
    size = max(SAMPLE, BLOCK_CELLS // width)
    flat: list[str] = []  # one list, because a list for each row keeps the garbage collector busy
    lines: list[int] = []
    for (line, cells), following in pairwise(chain(rows, [(0, [])])):
        if not following[1] and _is_total(cells, flat):
            shown = quoted(separator.join(cells))
            notes.append(f"Skipped {unit.lower()} {line}, which is a total: {shown}.")
            break
        if not following[1] and lines and "".join(cells).strip() == "```":
            notes.append(f"Skipped {unit.lower()} {line}, which closes a Markdown code block.")
            break
        if len(lines) == size:
            yield _block(flat, lines)
            flat, lines = [], []
        if len(cells) != width:
            if len(cells) < width or "".join(cells[width:]).strip():
                raise ValueError(
                    f"{unit} {line} has {count(len(cells), 'cell')} where the table has {width} "
                    f"({quoted(separator.join(cells))}); correct or delete it."
                )
            cells = cells[:width]
        flat += cells
        lines.append(line)
    yield _block(flat, lines)


def _block(flat: list[str], lines: list[int]) -> Block:
    table = np.fromiter(flat, object, len(flat)).reshape(len(lines), -1)
    return Block(list(table.T), np.array(lines))


def _is_total(cells: list[str], above: list[str]) -> bool:
    """Whether a last row starts with a word such as Total, which no cell above it has."""
    word = next(cell for cell in cells if cell.strip())
    return bool(above and _TOTAL.fullmatch(tidy(word))) and word not in above
