"""Lines as rows of cells. A quote that is only a character, such as a ditto mark, joins no rows."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from nearfar.tables.header import is_measure
from nearfar.tables.layout import Row

_DITTO = '"'


def split_rows(
    lines: Iterable[str], sample: Sequence[str], separator: str, line: int, path: Path
) -> Iterator[Row]:
    """The first of `lines` has the number `line`. The `sample` shows what rows look like."""
    if separator == " ":
        lines = (" ".join(text.split()) + "\n" for text in lines)
    else:
        padding = re.compile(f'" +(?={re.escape(separator)}|$)')
        lines = (padding.sub('"', text) if '" ' in text else text for text in lines)
    plain, again, taken = _PlainLines(sample, separator), deque[str](), list[str]()

    def feed() -> Iterator[str]:
        while again:
            taken.append(again.popleft())
            yield taken[-1]
        for text in lines:
            taken.append(text)
            yield text

    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=separator, skipinitialspace=True, strict=True
            ):
                if len(taken) > 1 and plain.are_rows(taken, len(cells)):
                    break
                yield line, cells
                line += len(taken)
                taken.clear()
            else:
                return
        except csv.Error as error:
            too_long = len(taken[0]) > csv.field_size_limit()
            # Most programs that write tabs quote nothing.
            if too_long or not (separator == "\t" or _DITTO in plain.cells(taken[0])):
                limit = f", or a cell of over {csv.field_size_limit():,} characters"
                raise ValueError(
                    f'Line {line} of {path} has a quote (") that is not closed at the end of its '
                    f"cell{limit if 'limit' in str(error) else ''}; correct it."
                ) from error
        yield line, plain.cells(taken[0])
        again.extendleft(reversed(taken[1:]))
        line += 1
        taken.clear()


class _PlainLines:
    """Lines that are each read as one row."""

    def __init__(self, sample: Sequence[str], separator: str) -> None:
        self._sample, self._separator = sample, separator
        mark = re.escape(separator)
        self._cell = re.compile(rf'{mark}(?:"((?!{mark})(?:[^"]|"")*+)"(?={mark}|$)|([^{mark}]*))')

    def cells(self, line: str) -> list[str]:
        found = self._cell.findall(self._separator + line.rstrip("\n"))
        return [quoted.replace('""', '"') or bare.lstrip(" ") for quoted, bare in found]

    def are_rows(self, lines: Sequence[str], n_cells: int) -> bool:
        """Whether lines that quotes join into one row of `n_cells` are whole rows themselves."""
        first, last = self.cells(lines[0]), self.cells(lines[-1])
        if len(first) != len(last):
            return False
        filled = [line for line in lines if line.strip()]
        rows = [row for row in map(self.cells, filled) if len(row) == len(first)]
        if len(rows) < 0.8 * len(filled):
            return False
        if _DITTO in first and _DITTO in last:
            return True
        if not 1 < n_cells == len(first):
            return False
        own = set(lines)
        others = [row for line, row in self._rows if len(row) == n_cells and line not in own]
        columns = zip(zip(*rows, strict=True), zip(*others, strict=True), strict=False)
        n_signs = sum(_sign(*column) for column in columns) + (self._separator == "\t")
        return (len(rows) - 1) * n_signs >= 2

    @cached_property
    def _rows(self) -> list[tuple[str, list[str]]]:
        return [(line, self.cells(line)) for line in self._sample]


def _sign(cells: Sequence[str], column: Sequence[str]) -> int:
    """1 if nearly all the cells suit the column, and -1 if most are words among its numbers."""
    numeric = sum(map(is_measure, column[:10])) > len(column[:10]) / 2
    known = set(column) if numeric else set(column) - {""}
    n_alike = sum(cell in known or (numeric and is_measure(cell)) for cell in cells)
    return 1 if n_alike >= 0.8 * len(cells) else -(numeric and 2 * n_alike <= len(cells))
