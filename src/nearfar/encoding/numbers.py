"""Numbers as people write them, with either decimal mark, thousands, a percent or a currency."""

import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np

from nearfar.base.arrays import Booleans, Floats
from nearfar.encoding.text import as_number, each_distinct, spelling

_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,' ]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.' ]\d{3})+(,\d*)?"),
}
_CODES = "usd|eur|gbp|jpy|chf|cad|aud|nzd|cny|hkd|sgd|inr|brl|mxn|sek|nok|dkk|pln|czk|huf|zar|krw"
_CURRENCY = re.compile(
    rf"(?i)(?:us|[acr]|nz|hk)?\$|[€£¥₹₩₽₺₪]|zł|kč|\bkr\.?|\brs\.?|(?<![a-z])(?:{_CODES})"
)
# Accountants put a loss in brackets or its sign last, and write a dash for nothing.
_LOSS = re.compile(r"\(([\d.,][\d.,' ]*%?)\)|([\d.,][\d.,' ]*(?<=\d))-")  # 12.- is no loss
_MONEY = re.compile(r"([-+]?) ?¤ ?(.+)|()(.+?) ?¤")
_PLAIN = str.maketrans("\N{MINUS SIGN}\N{RIGHT SINGLE QUOTATION MARK}", "-'")
_WITH_UNIT = re.compile(
    r"(?:[<>~≤≥]=? ?)?([-+]?[$€£¥]?\d(?:[\d.,' ]*\d)?%?)\+? ?"
    r"(?!(?:st|nd|rd|th)$)((?:[^\W\d_]|[°µ\"/])[^\d]{0,11}[23]?)?"
)


def split_unit(cell: str) -> tuple[str, str] | None:
    """The number and the unit, in the singular, of a cell such as 74.5 sq ft, <0.5 or 90+."""
    text = unicodedata.normalize("NFKC", cell).translate(_PLAIN).strip().casefold()
    if not (found := _WITH_UNIT.fullmatch(text)):
        return None
    return found[1], re.sub(r"(?<=[a-z]{2})s$", "", (found[2] or "").rstrip(". "))


def currency(text: str) -> str | None:
    found = _CURRENCY.search(text)
    return found and found[0].casefold()


def parse_number(text: str, decimal: str) -> float | None:
    """The number in a cell, or None."""
    text = unicodedata.normalize("NFKC", text).translate(_PLAIN).strip()
    if loss := _LOSS.fullmatch(text):
        text = "-" + (loss[1] or loss[2])
    if text.endswith("%"):
        number = _bare_number(text[:-1].rstrip(), decimal)
        return number and float(Decimal(repr(number)) / 100)  # so that 15.3% equals 0.153
    if not _CURRENCY.search(text):
        return _bare_number(text, decimal)
    if decimal == "," and re.fullmatch(r"\W*[$£¥] ?\d{1,3},\d{3}\)?", text):
        return None  # these currencies group with commas
    negative = "(" in text and ")" in text
    text = _CURRENCY.sub("¤", re.sub(r"\((.*)\)", r"\1", text), count=1).strip()
    if not (money := _MONEY.fullmatch(text)):
        return None
    amount = "".join(filter(None, money.groups()))
    number = 0.0 if amount == "-" else _bare_number(amount, decimal)
    return -number if number and negative else number


def _bare_number(text: str, decimal: str) -> float | None:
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
    if cells.dtype.kind == "m":
        return np.asarray(cells / np.timedelta64(1, "D"))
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
    for number in marker_values(decimal, markers):
        numbers[numbers == number] = np.nan
    return numbers


@lru_cache(maxsize=16)
def marker_values(decimal: str, markers: tuple[str, ...]) -> list[float]:
    values = (as_number(marker.replace(decimal, ".")) for marker in markers)
    return [value for value in values if value is not None]
