"""Files that say which documents answer which queries: a table, or TREC's qrels."""

import re
from pathlib import Path

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.wording import count, listed, quoted
from nearfar.encoding.numbers import parse_number
from nearfar.encoding.text import spelling
from nearfar.tables.constraints import GRADE, NO, REVERSED_GRADE, YES
from nearfar.tables.row_names import Line, RowNames, places, read_lines
from nearfar.tables.vectors import VectorFile, array_named

_NUMBER = r"[\W_]?(id|no|number|row|index)"
_QUERY, _DOCUMENT = "q|query|question|topic", "d|p|doc|document|corpus|passage|item|product"
_GRADE = rf"{GRADE}|rel|(is.?)?relevant|label|judge?ment|click(s|ed)?"
_FEW_ROUNDS = 12  # TREC's second column is 0, Q0 or the round of judging


def read_judgements(
    path: Path, queries: VectorFile, documents: VectorFile, first: int = 1
) -> tuple[Floats, list[str]]:
    """Rows of (query, document, grade) from 0, and notes. The file counts rows from `first`."""
    files = {"--query-id": queries, "--document-id": documents}
    names = [RowNames(len(file.rows), file.ids, flag, first) for flag, file in files.items()]
    titles, lines = read_lines(path, *names, sheet=array_named(path, "judgements"))
    *ends, grade = _columns(titles, lines, path)
    found = []
    for (flag, file), rows, end in zip(files.items(), names, ends, strict=True):
        cells = [(place, line[end]) for place, line in lines]
        if file.ids is None:
            _refuse_doubt(cells, file, flag, first)
        found.append([rows.find(cell, place) for place, cell in cells])
    grades = [1.0 if grade is None else _grade(line[grade], place) for place, line in lines]
    roles = dict(zip([*ends, grade], ("query", "document", "grade"), strict=True))
    read = (
        f"{quoted(title)} as {roles.get(place, 'unused')}" for place, title in enumerate(titles)
    )
    obvious = all(title == roles.get(place) for place, title in enumerate(titles))
    return np.column_stack([*found, grades]), [f"Read {listed(read)}."] * (not obvious)


def _columns(titles: list[str], lines: list[Line], path: Path) -> tuple[int, int, int | None]:
    """The places of the query, the document and any grade: by name, or else in that order."""
    width = len(lines[0][1])
    query, document = (
        places(titles, f"({words}){_NUMBER}") or places(titles, words)
        for words in (_QUERY, _DOCUMENT)
    )
    grade = places(titles, _GRADE)
    if len(grade) > 1:
        choices = listed(quoted(titles[place]) for place in grade)
        raise ValueError(
            f"{path} has several columns that could be the grade ({choices}); keep one."
        )
    if width > 3 and len(query) == len(document) == 1:
        return query[0], document[0], grade[0] if grade else None
    if width == 4 and len({line[1] for _, line in lines}) <= _FEW_ROUNDS:
        return 0, 2, 3
    if width not in (2, 3):
        raise ValueError(
            f"{path} has {count(width, 'column')}, but judgements have a query, a document and "
            "perhaps a grade, or TREC's four. Among more, name them query, document and grade."
        )
    named = [query[:1], document[:1], grade][:width]
    rest = (place for place in range(width) if [place] not in named)
    order = [each[0] if each else next(rest) for each in named]
    if width == 3 and order[2] in places(titles, f"{REVERSED_GRADE}|rank|position"):
        raise ValueError(
            f"In {path}, a lower {quoted(titles[order[2]])} is better, but a higher grade must be; "
            "convert that column, or delete it."
        )
    return order[0], order[1], order[2] if width == 3 else None


def _refuse_doubt(cells: list[tuple[str, str]], file: VectorFile, flag: str, first: int) -> None:
    """IDs that are whole numbers would pass for row numbers, and name the wrong rows."""
    used = {spelling(cell) for _, cell in cells}
    for name, column in file.unused_ids.items():
        rows = {spelling(text): row for row, text in enumerate(column, first)}
        if used <= rows.keys() and any(text != str(rows[text]) for text in used):
            raise ValueError(
                f"The judgements seem to name the rows of {file.path} by its column "
                f"{quoted(name)}; say so with {flag}, or --ignore it if they are row numbers."
            )
    if first == 1 and "0" in used:
        place = next(place for place, cell in cells if spelling(cell) == "0")
        raise ValueError(
            f"{place}: there is no row 0 in {file.path}; add --from-zero if rows are counted from "
            f"0, or name a column of IDs with {flag}."
        )


def _grade(cell: str, place: str) -> float:
    number = parse_number(cell, "," if "," in cell else ".")
    if number is not None and np.isfinite(number):
        return number
    for pattern, grade in (f"{YES}|relevant", 1.0), (f"{NO}|(ir|not.?|non.?)relevant", 0.0):
        if re.fullmatch(pattern, spelling(cell)):
            return grade
    raise ValueError(
        f"{place}: {quoted(cell)} is not a grade; write a number, with 0 for not relevant, or yes "
        "or no."
    )
