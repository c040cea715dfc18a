"""Rows that sum up a table or comment on it, and so are not data."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from nearfar.base.arrays import Booleans, Floats
from nearfar.encoding.numbers import looks_numeric, parse_numbers, plain_numbers
from nearfar.encoding.text import MISSING, tidy

_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt(summe|ergebnis)?|totale|totaal):?")
_SUBTOTAL = re.compile(r"(?i)(.* )?sub-?total:?( .*)?|.+ total:?|total .+|zwischensumme")
_MEAN = re.compile(r"(?i)((grand )?average|avg\.?|mean|mittelwert|durchschnitt|moyenne):?")
_STATISTIC = re.compile(r"(?i)(median|min(imum)?|max(imum)?|count|n|sd|std\.?|st\.? ?dev\.?):?")
_NOTE = re.compile(r"(?i)(sources?|notes?|quelle) ?:|©|\*+ |\(\d+ rows?( affected)?\)$")
_MARKS = ".,"
_COLUMNS = 24  # the most that are summed: the first and the last
_BUDGET = 10**6  # cells, after which only three columns are summed, to keep long files quick
_FEWEST, _MANY = 4, 8  # numbers in a sum that is no chance: in every column, and in half of them


class Totals:
    """The sums of a table's rows so far, under either decimal mark."""

    def __init__(self, top: Any) -> None:
        """The `top` rows show which columns have numbers."""
        self._width, self._n_rows = (width := top.shape[1]), 0
        numeric = (n for n in range(width) if any(map(looks_numeric, top[:20, n])))
        self._places = list(numeric)
        del self._places[_COLUMNS // 2 : -_COLUMNS // 2]
        self._last: Any = np.empty((0, width), object)
        self._sums, self._largest, self._counts, self._nonzero, self._closed = np.zeros(
            (5, len(_MARKS), width)
        )

    def without_subtotals(self, table: Any) -> Booleans:
        """Count these rows, and mark those that are data."""
        kept, start = np.ones(len(table), bool), 0
        names = "\n".join(table[:, :2].ravel().tolist()).casefold()
        for row in range(len(table)) if "total" in names or "summe" in names else ():
            if any(map(_SUBTOTAL.fullmatch, table[row, :2])):
                self.add(table[start:row])
                start = row
                if self._agrees(table[row], self._sums - self._closed):
                    kept[row], start, self._closed = False, row + 1, self._sums.copy()
        self.add(table[start:])
        return kept

    def add(self, table: Any) -> None:
        if not len(table):
            return
        if self._n_rows * len(self._places) > _BUDGET:
            del self._places[1:-2]
        self._n_rows += len(table)
        self._last = table if len(table) > 1 else np.vstack([self._last[-200:], table])
        for place in self._places:
            numbers = _readings(table[:, place])
            self._counts[:, place] += np.isfinite(numbers).sum(axis=1)
            numbers = np.nan_to_num(numbers, posinf=0, neginf=0).clip(-1e100, 1e100)
            self._sums[:, place] += numbers.sum(axis=1)
            self._nonzero[:, place] += np.count_nonzero(numbers, axis=1)
            self._largest[:, place] = np.maximum(self._largest[:, place], abs(numbers).max(axis=1))

    def ends_table(self, cells: Sequence[str], below: Sequence[Sequence[str]]) -> str | None:
        """What a row is if it and all the rows `below` are not data."""
        word = _first(cells)
        if not self._n_rows or not all(_may_follow(row, self._width) for row in below):
            return None
        if all(_is_note(row, self._width) for row in (cells, *below)):
            return "a note"
        if _TOTAL.fullmatch(word) and word not in map(tidy, self._last.ravel()):
            return "a total"
        if len(cells) < self._width:
            return None
        if _MEAN.fullmatch(word) and self._agrees(cells, self._sums / self._counts.clip(1)):
            return "an average"
        return "a total" if self._holds_sums(cells) else None

    def _compare(self, cells: Sequence[str], expected: Floats) -> tuple[Floats, Booleans]:
        """A row's numbers, and which are as expected, but for the rounding of what is shown."""
        numbers, units = np.full((2, *expected.shape), np.nan)
        shown = np.array([cells[place] for place in self._places], object)
        numbers[:, self._places] = _readings(shown)
        for row, mark in enumerate(_MARKS):
            decimals = (re.match(r"\d*", cell.partition(mark)[2]) for cell in shown)
            units[row, self._places] = [0.1 ** len(found[0] if found else "") for found in decimals]
        slack = units / 2 + np.minimum(units * np.sqrt(self._counts), 1e-3 * abs(expected))
        return numbers, abs(numbers - expected) <= slack + 1e-12 * abs(expected)

    def _agrees(self, cells: Sequence[str], expected: Floats) -> bool:
        """For a row whose name already says what it is."""
        numbers, close = self._compare(cells, expected)
        n_close, n_numbers = (close & (numbers != 0)).sum(axis=1), (abs(numbers) > 0).sum(axis=1)
        return bool(((n_close > 0) & (2 * n_close >= n_numbers)).any())

    def _holds_sums(self, cells: Sequence[str]) -> bool:
        numbers, close = self._compare(cells, self._sums)
        # A sum that is no larger than its terms could be an ordinary cell.
        room = np.where(np.isclose(numbers, self._sums, rtol=1e-9, atol=0), 1, 2)
        telling = close & (abs(self._sums) > room * self._largest)
        n_against = (~close & ~np.isnan(numbers)).sum(axis=1)
        n_few, n_many = ((telling & (self._nonzero >= n)).sum(axis=1) for n in (_FEWEST, _MANY))
        return bool((((n_few > 1) & (n_against == 0)) | (n_many >= n_against.clip(1))).any())


def _readings(cells: Any) -> Floats:
    """The numbers under each of the two marks, with NaN for any other cell."""
    for mark in _MARKS:
        numbers = plain_numbers(cells, mark, MISSING)
        if numbers is not None and not _may_be_grouped(cells, mark):
            return np.array([numbers, numbers])
    return np.array([parse_numbers(cells, mark, MISSING)[0] for mark in _MARKS])


def _may_be_grouped(cells: Any, mark: str) -> bool:
    """Whether the mark has three digits after it, wherever the first cells have it."""
    some = [cell.strip() for cell in cells[:50] if mark in cell]
    return bool(some) and all(re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell) for cell in some)


def _first(cells: Sequence[str]) -> str:
    return tidy(next(cell for cell in cells if cell.strip()))


def _n_filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_note(cells: Sequence[str], width: int) -> bool:
    """A remark, or the end of a Markdown code block, in a row that is not filled as data is."""
    word = _first(cells)
    return word == "```" or (bool(_NOTE.match(word)) and 2 * _n_filled(cells) <= width)


def _may_follow(cells: Sequence[str], width: int) -> bool:
    """Whether a row could stand below a total."""
    word = _first(cells)
    named = any(pattern.fullmatch(word) for pattern in (_TOTAL, _MEAN, _STATISTIC))
    alone = _n_filled(cells) == 1 < width and not looks_numeric(word)
    return named or alone or _is_note(cells, width)
