"""Numbers as people write them, with a decimal point or comma and grouped thousands."""

import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from nearfar.arrays import Booleans, Floats
from nearfar.encoding.text import as_number, each_distinct, spelling

_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,' ]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.' ]\d{3})+(,\d*)?"),
}


def parse_number(text: str, decimal: str) -> float | None:
    """The number in a cell, or None."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").strip()
    other = "," if decimal == "." else "."
    if _GROUPED[decimal].fullmatch(text):
        text = re.sub(f"[{other}' ]", "", text)
    return None if other in text else as_number(text.replace(decimal, "."))


def looks_numeric(text: str) -> bool:
    return any(parse_number(text, decimal) is not None for decimal in ".,")


def parse_numbers(cells: Any, decimal: str, markers: tuple[str, ...]) -> tuple[Floats, Booleans]:
    """A column's numbers, with NaN where there is none, and which cells are not even missing."""
    wrong = np.zeros(len(cells), dtype=bool)
    if (numbers := plain_numbers(cells, decimal, markers)) is not None:
        return numbers, wrong
    numbers = each_distinct(lambda cell: parse_number(cell, decimal), cells, np.float64)
    absent = np.isnan(numbers)
    wrong[absent] = each_distinct(lambda cell: spelling(cell) not in markers, cells[absent], bool)
    return _without_markers(numbers, decimal, markers), wrong


def plain_numbers(cells: Any, decimal: str, markers: tuple[str, ...]) -> Floats | None:
    """The quick way to the same numbers, or None if some cell needs a closer look."""
    if cells.dtype != object:
        return _without_markers(cells.astype(np.float64), decimal, markers)
    texts = cells.tolist()
    joined = "\n".join(texts)
    if "_" in joined or (decimal == "," and "." in joined):
        return None
    if decimal == "," and len(texts := joined.replace(",", ".").split("\n")) != len(cells):
        return None
    with suppress(ValueError):
        return _without_markers(np.array(texts, dtype=np.float64), decimal, markers)
    gaps = {form: "nan" for marker in markers for form in (marker, marker.upper(), marker.title())}
    with suppress(ValueError):
        numbers = np.array([float(gaps.get(text, text)) for text in texts])
        return _without_markers(numbers, decimal, markers)
    return None


def _without_markers(numbers: Floats, decimal: str, markers: tuple[str, ...]) -> Floats:
    for number in _marker_values(decimal, markers):
        numbers[numbers == number] = np.nan
    return numbers


@lru_cache(maxsize=16)
def _marker_values(decimal: str, markers: tuple[str, ...]) -> list[float]:
    values = (as_number(marker.replace(decimal, ".")) for marker in markers)
    return [value for value in values if value is not None]
