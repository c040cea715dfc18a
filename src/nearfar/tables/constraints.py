"""Files of pairs and triplets, which name a table's rows by number or by ID."""

import re
from pathlib import Path

import numpy as np

from nearfar.base.wording import count, quoted
from nearfar.encoding.numbers import parse_number
from nearfar.encoding.text import spelling
from nearfar.supervision import Pairs, Ratings, Triplets
from nearfar.tables.row_names import RowNames, places, read_lines
from nearfar.tables.training_file import TrainingFile

YES, NO = "1|true|t|yes|y", "0|-1|false|f|no|n"
_SIMILAR = r"similar|same|match|near|close|duplicate|positive|pos|must.?link|\+"
_DISSIMILAR = (
    r"dissimilar|different|diff|mismatch|far|negative|neg|cannot.?link|-"
    rf"|(not|non|no).?({_SIMILAR})"
)
GRADE = r"score|grade|rating|similarity|relevance|relatedness"
REVERSED_GRADE = r"distance|dissimilarity|difference"


def read_pairs(path: Path, table: TrainingFile, transitive: bool = False) -> Pairs | Ratings:
    """Two rows a line, and then whether or how much they are alike. Without that, all are."""
    rows = RowNames(len(table.table), table.ids)
    titles, lines = read_lines(path, rows)
    width = len(lines[0][1])
    if width not in (2, 3):
        raise ValueError(
            f"{path} has {count(width, 'column')}, but a pairs file has two that name rows, and "
            "may have a third that says whether they are similar, or grades them."
        )
    flags = places(titles, f"(is.?)?({_SIMILAR}|{_DISSIMILAR})|label")
    flags = flags or places(titles, f"{GRADE}|{REVERSED_GRADE}")
    flag = flags[0] if len(flags) == 1 and width == 3 else 2
    inverted = flag in places(titles, f"(is.?)?({_DISSIMILAR})")
    ends = [place for place in range(width) if place != flag]
    indices = [[rows.find(cells[end], place) for end in ends] for place, cells in lines]
    if width == 3 and (grades := _grades([(place, cells[flag]) for place, cells in lines])):
        if transitive:
            raise ValueError(f"{path} has grades, but --transitive is for pairs that match or not.")
        sign = -1 if inverted or flag in places(titles, REVERSED_GRADE) else 1
        return Ratings(indices, sign * np.array(grades), n_samples=len(table.table))
    similar = [width == 2 or _is_similar(cells[flag], inverted, place) for place, cells in lines]
    return Pairs(indices, similar, n_samples=len(table.table), transitive=transitive)


def read_triplets(path: Path, table: TrainingFile) -> Triplets:
    """Three rows a line: anchor, near and far, unless the header gives another order."""
    rows = RowNames(len(table.table), table.ids)
    titles, lines = read_lines(path, rows)
    if (width := len(lines[0][1])) != 3:
        raise ValueError(
            f"{path} has {count(width, 'column')}, but a triplets file has 3: anchor, near and far."
        )
    near, far = (places(titles, rf"({words})([\W_].*)?") for words in (_SIMILAR, _DISSIMILAR))
    order = [0, 1, 2]
    if len(near) == len(far) == 1 and near != far:
        order = [3 - near[0] - far[0], near[0], far[0]]
    indices = [[rows.find(cells[end], place) for end in order] for place, cells in lines]
    return Triplets(indices, n_samples=len(table.table))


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
    answers = {YES: not inverted, NO: inverted, _SIMILAR: True, _DISSIMILAR: False}
    for pattern, answer in answers.items():
        if re.fullmatch(pattern, text):
            return answer
    raise ValueError(
        f"{place}: {quoted(cell)} does not say whether the rows are similar; write 1 or 0, yes or "
        "no, or similar or different; or give every pair a number as its grade."
    )
