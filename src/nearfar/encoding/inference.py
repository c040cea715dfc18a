"""What a training table's column is: numbers, dates, levels, categories, or one to leave out."""

import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.wording import quoted
from nearfar.encoding.cells import Categories, Cells
from nearfar.encoding.column_kinds import (
    MOST_CATEGORIES,
    CategoryColumn,
    Column,
    DateColumn,
    NumberColumn,
    OrderedColumn,
)
from nearfar.encoding.dates import looks_like_date
from nearfar.encoding.numbers import looks_numeric, plain_numbers
from nearfar.encoding.parse_state import ParseState
from nearfar.encoding.text import each_distinct, spelling, tidy

_SAMPLE = 5000  # cells, to tell what kind of column it is
_TIME = re.compile(r"\d\d?:\d\d(:[\d.]+)?( ?[ap]m)?|\d{4}-\d\d-\d\d[ t]\d\d?:\d\d.* [a-z/_]+")
_QUANTITY = re.compile(r"[-+(<>~]?[$€£¥]? ?-?\d[\d.,' ]*(?!st|nd|rd|th)[^\d\s]{0,4}")
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|unnamed: 0|__index_level_\d+__)|.*[a-z](Id|ID)"
)
_NUMBERING_NAME = re.compile(
    r"(?i:(.*[\W_])?(no|nr|num|number|key|index)\.?)|.*[a-z](No|Nr|Number)"
)
_FEWEST_RISING = 20  # rows, from which a rise without a pause is no accident


class LeftOut(Exception):
    """The column is not used, for the reason given."""


class Used(NamedTuple):
    """A column that has yet to learn from training rows, and all its values."""

    column: Column
    values: Any  # floats with NaN where missing, or Categories
    notes: tuple[str, ...] = ()


def read_column(cells: Cells, decimal: str) -> Used:
    """Decide what a whole column is, and read it as that."""
    name, options = cells.name, cells.options
    keep = name in options.keep
    if cells.vector:
        return Used(NumberColumn(name), cells.numbers(decimal))
    if cells.levels and name not in options.categorical:
        levels = dict.fromkeys(spelling(level, options.match_case) for level in cells.levels)
        column = OrderedColumn(name, levels=tuple(levels))
        return Used(column, _varying(cells, column.read(cells, ParseState(decimal))))
    if not cells.categorical:
        numbers, kind = None, "dates"
        if cells.values.dtype.kind != "M":
            numbers = plain_numbers(cells.values, decimal, options.markers)
            kind = "numbers" if numbers is not None else usual_kind(cells)
        if kind == "numbers":
            plain = numbers is not None and not np.isinf(numbers).any()
            numbers = _varying(cells, cells.by_row(numbers) if plain else cells.numbers(decimal))
            if not keep and (reason := numbering(name, numbers)):
                raise LeftOut(f"{reason}; {cells.hint('keep')} uses it")
            return Used(NumberColumn(name), numbers)
        if kind == "dates":
            days, order = cells.dates(options.dates)
            return Used(DateColumn(name, order=order), _varying(cells, days))
        if kind == "times":
            raise LeftOut("times of day, or in a named time zone")
    values, as_written, notes = read_categories(cells, options.markers)
    _require_categories(cells, values, keep or name in options.categorical)
    return Used(CategoryColumn(name, as_written=as_written), values, notes)


def read_categories(
    cells: Cells, markers: tuple[str, ...]
) -> tuple[Categories, bool, tuple[str, ...]]:
    """The categories; whether numerals count as written; and a note of merged spellings."""
    seen: dict[str, str] = {}
    options = cells.options
    for text in map(tidy, cells.distinct[0]):
        first = seen.setdefault(spelling(text, options.match_case), text)
        if first != text and text.casefold() not in options.markers:
            if cells.categorical and options.match_case:
                return cells.categories(markers, as_written=True), True, ()
            apart = cells.categorical or spelling(first, True) != spelling(text, True)
            note = f"Took {quoted(first)} and {quoted(text)} in column {quoted(cells.name)} "
            note += "as the same" + f"; {options.hint('match_case')} keeps them apart" * apart + "."
            return cells.categories(markers), False, (note,)
    return cells.categories(markers), False, ()


def usual_kind(cells: Cells) -> str:
    """What most of the cells that are not missing are."""
    markers = cells.options.markers
    absent = each_distinct(lambda cell: tidy(cell).casefold() in markers, cells.values, bool)
    sample = cells.by_row(np.arange(len(absent)))[~cells.by_row(absent)]
    if len(sample) > _SAMPLE:
        sample = np.random.default_rng(0).choice(sample, _SAMPLE)
    counts = Counter(each_distinct(lambda cell: tidy(cell).casefold(), cells.values[sample]))
    texts = [cell for cell in counts if not looks_numeric(cell)]
    if 2 * sum(counts[cell] for cell in texts if looks_like_date(cell)) > len(sample):
        return "dates"
    if 2 * sum(counts[cell] for cell in texts if _TIME.fullmatch(cell)) > len(sample):
        return "times"
    if len(texts) == len(counts) <= 10:  # answers such as "1. Yes", or sizes such as 4GB
        return "categories"
    words = [cell for cell in texts if not _QUANTITY.fullmatch(cell)]
    # Many different numbers are a measurement, even if one word fills most of the rows.
    varied = len(counts) - len(words) > max(10, 5 * len(words))
    worded = 2 * sum(counts[cell] for cell in words) > len(sample)
    return "categories" if worded and not varied else "numbers"


def numbering(name: str, numbers: Floats) -> str | None:
    """Why these numbers seem only to name rows, if they do."""
    present = numbers[~np.isnan(numbers)]
    if len(present) == 0 or any((part != np.round(part)).any() for part in (present[:50], present)):
        return None
    steps, gaps = np.diff(present), np.diff(np.sort(present))
    if len(present) == len(numbers) >= 10 and (gaps == 1).all():
        return "a row counter"
    if len(present) >= _FEWEST_RISING and ((steps > 0).all() or (steps < 0).all()):
        return "a row counter"
    many = np.count_nonzero(gaps) >= _FEWEST_RISING
    serial = many and (np.mean(gaps > 0) > 0.9 or (steps >= 0).all())
    if is_named_like_id(name) or (serial and _NUMBERING_NAME.fullmatch(name)):
        return "named like an ID"
    return None


def is_named_like_id(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def _varying(cells: Cells, numbers: Floats) -> Floats:
    present = numbers[~np.isnan(numbers)]
    if len(present) == 0:
        raise LeftOut("empty")
    if present.min() == present.max():
        gaps = f"one value or none in each row; {cells.hint('categorical')} uses it"
        raise LeftOut(gaps if len(present) < len(numbers) else "constant")
    return numbers


def _require_categories(cells: Cells, values: Categories, keep: bool) -> None:
    n_distinct, n_present = len(values.names), int(values.sizes.sum())
    if n_distinct + (n_present < len(values)) < 2:
        raise LeftOut("constant" if n_distinct else "empty")
    if keep:
        return
    wordy = np.mean([text.count(" ") for text in values.names]) >= 3
    scattered = n_distinct == n_present or n_distinct > max(10, n_present / 2)
    if scattered or (wordy and n_distinct > MOST_CATEGORIES and not cells.categorical):
        raise LeftOut("free text" if wordy else "IDs or names, mostly different in each row")
    if is_named_like_id(cells.name):
        raise LeftOut(f"named like an ID; {cells.hint('keep')} uses it")
