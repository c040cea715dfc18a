"""Cells and names as text, and which of them mean the same."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

MISSING = ("", "?", "-", "--", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")
_NUMBER = re.compile(r"[-+]?((\d++\.?\d*+|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)


def tidy(text: str) -> str:
    """Text without the differences that a reader cannot see."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", " ").split())


def as_number(text: str) -> float | None:
    """The number that text spells, if any. `float` alone would take the code 2024_01."""
    return float(text) if _NUMBER.fullmatch(text) else None


def spelling(cell: Any, match_case: bool = False) -> str:
    """One spelling for cells that mean the same, such as ' Red' and 'red', or 1 and '1.0'."""
    text = "" if cell is None else tidy(str(cell))
    # Whole numbers stay text, because long codes would collide as floats.
    if whole := re.fullmatch(r"\+?(-?)0*(\d+)(\.0*)?", text):
        return whole[1] + whole[2]
    if (number := as_number(text)) is not None:
        return str(int(number)) if number.is_integer() else repr(number)
    return text if match_case and text.casefold() not in ("true", "false") else text.casefold()


def each_distinct(function: Callable[[Any], Any], cells: Any, dtype: Any = object) -> Any:
    """`function` of every cell, called once for each different one."""
    values = cells.tolist()
    results = {value: function(value) for value in set(values)}
    return np.fromiter(map(results.__getitem__, values), dtype, len(values))


def as_text(cells: Any) -> Any:
    """An array of text, numbers or times as text, with "" for a gap and 3 for 3.0."""
    if cells.dtype == object:
        return cells
    distinct, places = np.unique(cells, return_inverse=True)
    if cells.dtype.kind in "Mm":
        texts = ["" if moment is None else str(moment) for moment in distinct.tolist()]
    else:
        texts = ["" if text == "nan" else text.removesuffix(".0") for text in map(str, distinct)]
    return np.array(texts, dtype=object)[places]


def matching_names(wanted: str, names: Sequence[str]) -> list[str]:
    """The names that equal `wanted`, or else those that differ only in case and spaces."""
    if wanted in names:
        return [wanted] * names.count(wanted)
    return [name for name in names if tidy(name).casefold() == wanted.casefold()]


def distinct_names(titles: Sequence[str]) -> tuple[str, ...]:
    """Distinct names. Repeats become x.1, x.2, as in a pandas frame read from the same file."""
    names: dict[str, None] = {}
    for place, title in enumerate(titles, start=1):
        name = stem = tidy(title) or f"column{place}"
        repeat = 0
        while name in names:
            repeat += 1
            name = f"{stem}.{repeat}"
        names[name] = None
    return tuple(names)
