"""The sheet of pairs that a user judges: a line for each pair, with its answer and its cells."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nearfar.base.warning import warn
from nearfar.base.wording import count, quoted
from nearfar.encoding.text import as_text, distinct_names, spelling
from nearfar.matching.fields import Field
from nearfar.tables.constraints import NO, YES
from nearfar.tables.formats import open_source
from nearfar.tables.options import FileOptions
from nearfar.tables.record_file import RecordFile
from nearfar.tables.writing import Written, write_table

SAME, ROWS, KEYS, UNSURE = "same", ("row_a", "row_b"), ("key_a", "key_b"), "unsure"
Line = dict[str, str]
Pair = tuple[int, int]


class Answer(NamedTuple):
    pair: Pair
    same: bool | None  # None: the user could not tell
    place: str


def read_sheet(path: Path) -> dict[str, Line]:
    """Each line, by its place in words."""
    needed, lines = (SAME, *ROWS), {}
    with open_source(path, FileOptions(None, header=True), needed) as source:
        names = [n.casefold() if n.casefold() in needed + KEYS else n for n in source.names]
        for name in [name for name in needed if name not in names][:1]:
            raise ValueError(
                f"{path} has no column {quoted(name)}; a file of answers has same, row_a and "
                "row_b, as --questions writes them."
            )
        for block in source.blocks:
            for number, *cells in zip(block.lines, *map(as_text, block.columns), strict=True):
                lines[f"{source.unit} {number} of {path}"] = dict(zip(names, cells, strict=True))
    return lines


def write_sheet(path: Path, lines: Sequence[Line]) -> Written:
    names = dict.fromkeys(name for line in lines for name in line)
    columns = {name: np.array([line.get(name, "") for line in lines], object) for name in names}
    return write_table(path, [columns])


def is_answered(line: Line) -> bool:
    return bool(spelling(line[SAME]))


def line_for(pair: Pair, answer: str, files: Sequence[RecordFile], fields: Sequence[Field]) -> Line:
    ends = list(zip((files[0], files[-1]), pair, "ab", strict=True))
    cells = [(SAME, answer), *((f"row_{end}", str(row + 1)) for _, row, end in ends)]
    keys = [(f"key_{end}", file.key(row)) for file, row, end in ends]
    shown = [
        (f"{' + '.join(names)}_{end}", file.shown(names, row))
        for field in fields
        for names, (file, row, end) in zip(field, ends, strict=True)
    ]
    # Ours are named first, so that a user's column called "key" or "row" gives way.
    titles = distinct_names([name for name, _ in cells + keys + shown])[len(cells + keys) :]
    return dict([*cells, *zip(titles, (text for _, text in shown), strict=True), *keys])


def find_answers(lines: dict[str, Line], files: Sequence[RecordFile]) -> list[Answer]:
    """An answer follows its rows if they have moved, and is set aside if one has changed."""

    @cache
    def rows_by_key(side: int) -> dict[str, int]:
        return {files[side].key(row): row for row in reversed(range(len(files[side])))}

    answers, lost, n_moved = [], [], 0
    for place, line in lines.items():
        if not is_answered(line):
            continue
        same, written = _verdict(line[SAME], place), [_row(line[name], place) for name in ROWS]
        rows = list(written)
        for end, side in enumerate((0, len(files) - 1)):
            file, key = files[side], spelling(line.get(KEYS[end]))
            inside = 0 <= rows[end] < len(file)
            if key and not (inside and file.key(rows[end]) == key):
                rows[end] = rows_by_key(side).get(key, -1)
            elif not inside:
                raise ValueError(
                    f"{place}: there is no row {rows[end] + 1}; the data rows of {file.name} are "
                    f"counted from 1 to {len(file):,}."
                )
        if -1 in rows:
            lost.append(place)
        else:
            n_moved += rows != written
            answers.append(Answer((rows[0], rows[1]), same, place))
    _report_changes(" and ".join(file.name for file in files), lost, n_moved, len(answers))
    return answers


def _report_changes(data: str, lost: list[str], n_moved: int, n_found: int) -> None:
    if lost and not n_found:
        raise ValueError(
            f"{lost[0]} is about a row that is not in {data}, as is every other answer. Give the "
            "data that was judged, in the same order of files. If only cells or columns have "
            "changed and no row has moved, delete the columns key_a and key_b."
        )
    if n_moved:
        warn(
            f"Rows of {data} have moved since they were judged. Found those of "
            f"{count(n_moved, 'answer')} again by their contents."
        )
    if lost:
        warn(
            f"Left out {count(len(lost), 'answer')} about rows of {data} that have changed or "
            f"gone since they were judged. {lost[0]} is the first."
        )


def _verdict(cell: str, place: str) -> bool | None:
    for pattern, same in (f"{YES}|same", True), (f"{NO}|different", False), (rf"{UNSURE}|\?", None):
        if re.fullmatch(pattern, spelling(cell)):
            return same
    raise ValueError(
        f"{place}: {quoted(cell)} does not say whether the rows are the same; write yes or no, or "
        "leave it empty."
    )


def _row(cell: str, place: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text := spelling(cell)):
        raise ValueError(f"{place}: {quoted(cell)} is not a row number.")
    return int(text) - 1
