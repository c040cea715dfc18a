"""Dates as days since 1970-01-01, however they are spelled.

General date parsers guess the order of day and month cell by cell, and complete what is absent
from today's date. A stored metric can afford neither.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.encoding.text import each_distinct, spelling, tidy

DAY_OR_MONTH_FIRST = "dmy", "mdy"
ORDERS = (*DAY_OR_MONTH_FIRST, "ymd")
POSIX_CENTURY = 1969
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = timedelta(days=1)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = (
    r"(?P<name>jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
    r"|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?)\.?"
)
_YEAR, _GAP, _NTH = r"(?P<year>\d{4}|\d\d)", r"[-/., ]+", r"(?P<day>\d\d?)(st|nd|rd|th)?"
_FORMS = [
    re.compile(rf"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{form}")
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        rf"(?P<first>\d\d?)[-/.] ?(?P<second>\d\d?)[-/.] ?{_YEAR}",
        rf"{_NTH}[-/. ]*{_NAME}[-/., ]*{_YEAR}",
        rf"{_NAME}{_GAP}{_NTH}{_GAP}{_YEAR}",
        rf"(?P<year>\d{{4}}){_GAP}{_NAME}{_GAP}{_NTH}",
        r"(?P<year>(19|20)\d\d)[-/](?P<month>[01]\d)",
        r"(?P<month>[01]?\d)[-/](?P<year>(19|20)\d\d)",
        rf"{_NAME}{_GAP}(?P<year>\d{{4}})",
    )
]
_CLOCK = re.compile(
    r"(?:t|,? (?:at )?)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)? ?(?:([-+])(\d\d?):?(\d\d)?)?(?: [a-z]{1,4}t| ?\[?[a-z]+/[a-z_/]+\]?)?$"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ].*)?|\d{8}(T.*)?")
_SHORT = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d\d)(?!\d)")
_SHORT_YEAR = re.compile(r"(?i)[^:]*[a-z][-/., ]*(?:\d\d?[a-z]{0,2},? )?(\d\d)(?: |$)")


class Calendar(NamedTuple):
    """How a column writes its dates."""

    order: str | None = None  # without one, 01/02/2024 is not a date
    century: int = POSIX_CENTURY  # the first year that two digits can mean
    local: bool = False  # whether the clock is taken as written, and not as in UTC

    @classmethod
    def of(cls, cells: Sequence[str], order: str | None) -> "Calendar":
        """What the whole column says of its years of two digits."""
        cells = [cell for cell in map(str.strip, cells) if not re.search(r"\d{4}", cell)]
        short = np.array([m.groups() for cell in cells if (m := _SHORT.match(cell))], int)
        if order is None and len(short) and _has_year_first(*short.T):
            order = "ymd"
        years = {int(m[1]) for cell in cells if (m := _SHORT_YEAR.match(cell))}
        years |= {*short[:, 0 if order == "ymd" else 2].tolist()} if len(short) else set()
        if not years:
            return cls(order, local=True)
        # The years lie closest together if the century turns in their widest gap.
        ordered = sorted(years)
        gaps = np.diff(ordered, append=ordered[0] + 100)
        middle = ordered[gaps.argmax()] - (100 - gaps.max()) // 2
        return cls(order, int(1945 + (middle - 45) % 100 - 50), local=True)


def _has_year_first(first: Integers, middle: Integers, last: Integers) -> bool:
    """Days fill their range of 31, and years seldom do."""
    if not (1 <= middle.min() <= middle.max() <= 12 and 1 <= last.min() <= last.max() <= 31):
        return False
    if first.min() == 0 or first.max() > 31:
        return True
    return bool(first.max() > 1 and np.ptp(last) >= 24 and np.ptp(last) > 1.5 * np.ptp(first))


def parse_date(
    cell: str, order: str | None, century: int = POSIX_CENTURY, local: bool = False
) -> float | None:
    """The days in a cell, or None. The other arguments are a `Calendar`."""
    if _ISO.fullmatch(cell):
        with suppress(ValueError):
            moment = datetime.fromisoformat(cell)
            return (moment.replace(tzinfo=UTC if local else moment.tzinfo or UTC) - _EPOCH) / _DAY
    text, time = tidy(cell).casefold(), timedelta()
    if clock := _CLOCK.search(text):
        hours, minutes = int(clock[1]), int(clock[2])
        seconds = float((clock[3] or "0").replace(",", "."))
        if hours > (12 if clock[4] else 24) or minutes > 59 or seconds >= 61:
            return None
        if clock[4]:
            hours = hours % 12 + 12 * (clock[4] == "p")
        offset = timedelta(hours=int(clock[6] or 0), minutes=int(clock[7] or 0)) * (not local)
        time = timedelta(hours=hours, minutes=minutes, seconds=seconds)
        text, time = text[: clock.start()], time + (offset if clock[5] == "-" else -offset)
    day = _midnight(text, order, century)
    return None if day is None else (day + time) / _DAY


def looks_like_date(cell: str) -> bool:
    return any(parse_date(cell, order) is not None for order in ORDERS)


def find_order(cells: Any) -> str | None:
    """The order of day and month in the first cell that allows only one."""
    for cell in dict.fromkeys(cells.tolist()):
        if parse_date(cell, None) is None:
            possible = [
                order for order in DAY_OR_MONTH_FIRST if parse_date(cell, order) is not None
            ]
            if len(possible) == 1:
                return possible[0]
    return None


def parse_dates(
    cells: Any, calendar: Calendar, markers: tuple[str, ...]
) -> tuple[Floats, Booleans]:
    """A column's days, with NaN where there are none, and which cells are not even missing."""
    absent = (*markers, "nat")

    def read(cell: str) -> float:
        days = parse_date(cell, *calendar)
        if days is None:
            return math.nan if spelling(cell) in absent else math.inf
        return math.nan if cell in markers else days

    days = each_distinct(read, cells, np.float64)
    wrong = np.isinf(days)
    return np.where(wrong, np.nan, days), wrong


@lru_cache(maxsize=4096)
def _midnight(text: str, order: str | None, century: int) -> timedelta | None:
    match = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if match is None:
        return None
    parts = match.groupdict()
    if "first" in parts:
        if order is None:
            return None
        if order == "ymd":
            first, second, last = parts["first"], parts["second"], parts["year"]
            parts |= {"year": first.zfill(2), "first": second, "second": last}
        day, month = (parts["first"], parts["second"])[:: 1 if order == "dmy" else -1]
    else:
        day, month = parts.get("day", 1), parts.get("month") or _MONTHS.index(parts["name"][:3]) + 1
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year = century + (year - century) % 100
    try:
        return datetime(year, int(month), int(day), tzinfo=UTC) - _EPOCH
    except ValueError:
        return None
