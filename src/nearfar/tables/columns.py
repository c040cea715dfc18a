"""What a training file's column is: numbers, dates, categories, labels, or one to leave out."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearfar.arrays import Floats
from nearfar.encoding.dates import looks_like_date
from nearfar.encoding.numbers import looks_numeric, parse_number, plain_numbers
from nearfar.encoding.text import as_text, each_distinct, spelling, tidy
from nearfar.tables.cells import Cells
from nearfar.tables.wording import listed, quoted

MAX_CATEGORIES = 100  # each is a column, and a fit's cost grows with the square of the columns
_SAMPLE = 5000  # cells, to tell what kind of column it is
_TIME = re.compile(r"\d\d?:\d\d(:[\d.]+)?( ?[ap]m)?|\d{4}-\d\d-\d\d[ t]\d\d?:\d\d.* [a-z/_]+")
_QUANTITY = re.compile(r"[-+(<>~]?[$€£¥]? ?-?\d[\d.,' ]*(?!st|nd|rd|th)[^\d\s]{0,4}")
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|unnamed: 0|__index_level_\d+__)|.*[a-z](Id|ID)"
)
# "-" and "none" are common names for a class.
_NO_LABEL = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null")


class LeftOut(Exception):
    """The column is not used, for the reason given."""


@dataclass(frozen=True)
class Used:
    """Floats with NaN where missing, or spellings with "" where missing."""

    values: Any
    dates: bool = False
    order: str | None = None
    notes: tuple[str, ...] = ()


def read_column(cells: Cells, decimal: str, keep: bool, categorical: bool) -> Used:
    """Decide what a whole column is, and read it as that."""
    markers = cells.options.markers
    if not categorical:
        numbers = plain_numbers(cells.values, decimal, markers)
        if numbers is not None and not np.isinf(numbers).any():
            return Used(_checked_numbers(cells, numbers, keep))
        kind = "numbers" if numbers is not None else _kind(cells)
        if kind == "numbers":
            return Used(_checked_numbers(cells, cells.numbers(decimal), keep))
        if kind == "dates":
            days, order = cells.dates(cells.options.dates)
            return Used(_checked_numbers(cells, days, keep=True), True, order)
        if kind == "times":
            raise LeftOut("times of day, or in a named time zone")
    spellings = _checked_categories(cells, cells.spellings(markers), keep or categorical)
    return Used(spellings, notes=_merged(cells))


def read_label_column(cells: Cells, decimal: str, categorical: bool) -> Used:
    """Each row's class as it was first written, or None; or floats, if some are fractions.

    With `categorical`, any text but "" is a class.
    """
    if not categorical and _has_fractions(cells):
        return Used(cells.numbers(decimal))
    markers = (*([""] if categorical else _NO_LABEL), *map(spelling, cells.options.missing))
    spellings, texts = cells.spellings(markers), as_text(cells.values)
    first = dict(zip(spellings[::-1], texts[::-1], strict=True))
    labels = each_distinct(lambda key: tidy(first[key]) if key else None, spellings)
    notes = _merged(cells)
    if words := sorted({*map(tidy, set(texts[spellings == ""]))} - {"", *cells.options.missing}):
        notes += (
            f"Took {listed(map(quoted, words))} in column {quoted(cells.name)} to mean no label; "
            "--categorical with that column makes it a class.",
        )
    return Used(labels, notes=notes)


def _has_fractions(cells: Cells) -> bool:
    if cells.values.dtype != object:
        finite = cells.values[np.isfinite(cells.values)]
        return bool((finite != np.round(finite)).any())
    for cell in dict.fromkeys(cells.values.tolist()):
        number = parse_number(cell, ".") or parse_number(cell, ",")
        if number is not None and not number.is_integer():
            return _kind(cells) == "numbers"
    return False


def _kind(cells: Cells) -> str:
    """What most of the cells that are not missing are."""
    markers = cells.options.markers
    absent = each_distinct(lambda cell: tidy(cell).casefold() in markers, cells.values, bool)
    sample = cells.values[~absent]
    if len(sample) > _SAMPLE:
        sample = np.random.default_rng(0).choice(sample, _SAMPLE)
    counts = Counter(tidy(cell).casefold() for cell in sample)
    texts = [cell for cell in counts if not looks_numeric(cell)]
    if 2 * sum(counts[cell] for cell in texts if looks_like_date(cell)) > len(sample):
        return "dates"
    if 2 * sum(counts[cell] for cell in texts if _TIME.fullmatch(cell)) > len(sample):
        return "times"
    words = [cell for cell in texts if not _QUANTITY.fullmatch(cell)]
    # Many different numbers are a measurement, even if one word fills most of the rows.
    varied = len(counts) - len(words) > max(10, 5 * len(words))
    worded = 2 * sum(counts[cell] for cell in words) > len(sample)
    return "categories" if worded and not varied else "numbers"


def _merged(cells: Cells) -> tuple[str, ...]:
    """A note on two cells that are written differently but count as the same, if any are."""
    seen: dict[str, str] = {}
    for text in map(tidy, dict.fromkeys(as_text(cells.values).tolist())):
        first = seen.setdefault(spelling(text, cells.options.match_case), text)
        if first != text and text.casefold() not in cells.options.markers:
            by_case = spelling(first, match_case=True) != spelling(text, match_case=True)
            return (
                f"Took {quoted(first)} and {quoted(text)} in column {quoted(cells.name)} as the "
                f"same{'; --match-case keeps them apart' if by_case else ''}.",
            )
    return ()


def _checked_numbers(cells: Cells, numbers: Floats, keep: bool) -> Floats:
    present = numbers[~np.isnan(numbers)]
    if len(present) == 0:
        raise LeftOut("empty")
    if present.min() == present.max():
        gaps = f"one value or none in each row; {cells.flag('categorical')} uses it"
        raise LeftOut(gaps if len(present) < len(numbers) else "constant")
    if not keep and (present == np.round(present)).all():
        if len(present) == len(numbers) >= 10 and (np.diff(np.sort(present)) == 1).all():
            raise LeftOut(f"a row counter; {cells.flag('keep')} uses it")
        if _ID_NAME.fullmatch(cells.name):
            raise LeftOut(f"named like an ID; {cells.flag('keep')} uses it")
    return numbers


def _checked_categories(cells: Cells, spellings: Any, keep: bool) -> Any:
    present = spellings[spellings != ""]
    distinct = set(present)
    if len(set(spellings)) < 2:
        raise LeftOut("constant" if distinct else "empty")
    if not keep:
        wordy = np.mean([text.count(" ") for text in distinct]) >= 3
        scattered = len(distinct) == len(present) or len(distinct) > max(10, len(present) / 2)
        if scattered or (wordy and len(distinct) > MAX_CATEGORIES):
            raise LeftOut("free text" if wordy else "IDs or names, mostly different in each row")
        if _ID_NAME.fullmatch(cells.name):
            raise LeftOut(f"named like an ID; {cells.flag('keep')} uses it")
    if len(distinct) > MAX_CATEGORIES:
        raise ValueError(
            f"Column {quoted(cells.name)} has {len(distinct):,} categories, and the limit is "
            f"{MAX_CATEGORIES}; group the rare ones, or add {cells.flag('ignore')}."
        )
    return spellings
