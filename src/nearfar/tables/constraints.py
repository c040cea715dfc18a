"""Files of pairs and triplets, which name a table's rows by number or by ID."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from nearfar.encoding.numbers import looks_numeric, parse_number
from nearfar.encoding.text import as_text, spelling, tidy
from nearfar.supervision import Pairs, Ratings, Triplets
from nearfar.tables.formats import open_source
from nearfar.tables.options import ReadOptions
from nearfar.tables.training_file import TrainingFile
from nearfar.wording import count, quoted

_YES, _NO = "1|true|t|yes|y", "0|-1|false|f|no|n"
_SIMILAR = r"similar|same|match|near|close|duplicate|positive|pos|must.?link|\+"
_DISSIMILAR = (
    r"dissimilar|different|diff|mismatch|far|negative|neg|cannot.?link|-"
    rf"|(not|non|no).?({_SIMILAR})"
)
_GRADE = r"score|grade|rating|similarity|relevance|relatedness"
_REVERSED_GRADE = r"distance|dissimilarity|difference"
_Line = tuple[str, list[str]]  # its place in words, and its cells


def read_pairs(path: Path, table: TrainingFile, transitive: bool = False) -> Pairs | Ratings:
    """Two rows a line, and then whether or how much they are alike. Without that, all are."""
    rows = _RowNames(table)
    titles, lines = _read(path, rows)
    width = len(lines[0][1])
    if width not in (2, 3):
        raise ValueError(
            f"{path} has {count(width, 'column')}, but a pairs file has two that name rows, and "
            "may have a third that says whether they are similar, or grades them."
        )
    flags = _places(titles, f"(is.?)?({_SIMILAR}|{_DISSIMILAR})|label")
    flags = flags or _places(titles, f"{_GRADE}|{_REVERSED_GRADE}")
    flag = flags[0] if len(flags) == 1 and width == 3 else 2
    inverted = flag in _places(titles, f"(is.?)?({_DISSIMILAR})")
    ends = [place for place in range(width) if place != flag]
    indices = [[rows.find(cells[end], place) for end in ends] for place, cells in lines]
    if width == 3 and (grades := _grades([(place, cells[flag]) for place, cells in lines])):
        if transitive:
            raise ValueError(f"{path} has grades, but --transitive is for pairs that match or not.")
        sign = -1 if inverted or flag in _places(titles, _REVERSED_GRADE) else 1
        return Ratings(indices, sign * np.array(grades), n_samples=len(table.table))
    similar = [width == 2 or _is_similar(cells[flag], inverted, place) for place, cells in lines]
    return Pairs(indices, similar, n_samples=len(table.table), transitive=transitive)


def read_triplets(path: Path, table: TrainingFile) -> Triplets:
    """Three rows a line: anchor, near and far, unless the header gives another order."""
    rows = _RowNames(table)
    titles, lines = _read(path, rows)
    if (width := len(lines[0][1])) != 3:
        raise ValueError(
            f"{path} has {count(width, 'column')}, but a triplets file has 3: anchor, near and far."
        )
    near, far = (_places(titles, rf"({words})([\W_].*)?") for words in (_SIMILAR, _DISSIMILAR))
    order = [0, 1, 2]
    if len(near) == len(far) == 1 and near != far:
        order = [3 - near[0] - far[0], near[0], far[0]]
    indices = [[rows.find(cells[end], place) for end in order] for place, cells in lines]
    return Triplets(indices, n_samples=len(table.table))


class _RowNames:
    """The rows that a cell can name."""

    def __init__(self, table: TrainingFile) -> None:
        self._n_rows, self._by_id = len(table.table), table.ids is not None
        self._exact, self._alike = defaultdict(list), defaultdict(list)
        for row, text in enumerate(table.ids if self._by_id else ()):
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
            problem = f"the ID of {len(found):,} rows" if found else "not in the --id column"
            raise ValueError(f"{place}: {quoted(cell)} is {problem}.")
        if not re.fullmatch(r"-?\d{1,18}", text):
            raise ValueError(
                f"{place}: {quoted(cell)} is not a row number; if it is an ID, name its column "
                "with --id."
            )
        if not 1 <= int(text) <= self._n_rows:
            raise ValueError(
                f"{place}: there is no row {text}; data rows are counted from 1 to "
                f"{self._n_rows:,}, unless --id names a column of IDs."
            )
        return int(text) - 1


def _read(path: Path, rows: _RowNames) -> tuple[list[str], list[_Line]]:
    """The header's names, if there is one, and the lines below it."""
    with open_source(path, ReadOptions(None, header=False)) as source:

        def each_line() -> Iterator[_Line]:
            for block in source.blocks:
                table = np.column_stack([as_text(cells) for cells in block.columns]).tolist()
                for line, cells in zip(block.lines, table, strict=True):
                    yield f"{source.unit} {line} of {path}", cells

        lines = list(each_line())
    titles = list(source.names) if source.named else []
    if not titles and not any(map(rows.resembles, filter(str.strip, lines[0][1]))):
        titles = lines.pop(0)[1]
    if not lines:
        raise ValueError(f"{path} has a header but no data rows.")
    if len(titles) > 2 and not titles[0].strip():  # the index that pandas and R write
        titles, lines = titles[1:], [(place, cells[1:]) for place, cells in lines]
    return titles, lines


def _places(titles: list[str], pattern: str) -> list[int]:
    return [place for place, title in enumerate(titles) if re.fullmatch(pattern, spelling(title))]


def _shape(cell: str) -> str:
    """What IDs such as A-17 and A-230 share, or "" for one without digits."""
    shape, n_numbers = re.subn(r"\d+", "0", tidy(cell))
    return shape if n_numbers else ""


def _grades(cells: list[tuple[str, str]]) -> list[float]:
    """The column's numbers; none if it has only 1, 0 and -1, or is mostly words."""
    mark = "," if any("," in cell for _, cell in cells) else "."
    numbers = [parse_number(cell, mark) for _, cell in cells]
    found = [number for number in numbers if number is not None and np.isfinite(number)]
    if set(found) <= {-1, 0, 1} or 2 * len(found) < len(cells):
        return []
    for (place, cell), number in zip(cells, numbers, strict=True):
        if number is None or not np.isfinite(number):
            raise ValueError(f"{place}: {quoted(cell)} is not a number, as the other grades are.")
    return found


def _is_similar(cell: str, inverted: bool, place: str) -> bool:
    text = spelling(cell)
    answers = {_YES: not inverted, _NO: inverted, _SIMILAR: True, _DISSIMILAR: False}
    for pattern, answer in answers.items():
        if re.fullmatch(pattern, text):
            return answer
    raise ValueError(
        f"{place}: {quoted(cell)} does not say whether the rows are similar; write 1 or 0, yes or "
        "no, or similar or different; or give every pair a number as its grade."
    )
