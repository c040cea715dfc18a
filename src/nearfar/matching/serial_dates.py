"""Dates that a spreadsheet has saved as its count of days, such as 31048 for 1985-01-01."""

import re
from collections.abc import Sequence

import numpy as np

from nearfar.base.arrays import Floats

EPOCHS = -25_569, -24_107  # day 0 as days from 1970: as usual, and in the 1904 system
_SERIAL = re.compile(r"-?\d{1,5}([.,]\d+)?")
_LATEST_YEAR, _LATEST_DAY = 2100, 73_050  # the latter begins that year
_DATE_NAME = re.compile(
    r"(?<![a-z])(date|d\.?o\.?b|born|b(irth)?[ _]?day|fecha|geboren|naissance|nascita)(?![a-z])"
    r"|birth(date|dt|[ _]dt)?$|dateof|datum"
)
_SHIFTS = np.array([-7, -5, -3, -2, 2, 3, 5, 7])  # in days


def serial(text: str, or_year: bool = False) -> float | None:
    """The count of days in a cell. A small one is likelier a year or an age, unless `or_year`."""
    if not _SERIAL.fullmatch(text):
        return None
    days = float(text.replace(",", "."))
    return days if abs(days) < _LATEST_DAY and (or_year or abs(days) > _LATEST_YEAR) else None


def is_named_like_date(name: str) -> bool:
    return bool(_DATE_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def shared_epoch(serials: Floats, dates: Sequence[Floats]) -> int | None:
    """The epoch, if any, by which far more serials are days of one of these columns than by chance.

    Chance is what the two share when one is moved by a few days.
    """
    own, sizes = np.unique(serials[~np.isnan(serials)] // 1, return_counts=True)
    leads = {}
    for number, column in enumerate(dates):
        days, counts = np.unique(column[~np.isnan(column)] // 1, return_counts=True)
        for epoch in EPOCHS:
            found = (np.intersect1d(own + epoch + n, days, True, True) for n in (0, *_SHIFTS))
            shared, *moved = (np.minimum(sizes[i], counts[j]).sum() for _, i, j in found)
            leads[epoch, number] = shared - np.mean(moved) - 4 * np.sqrt(np.mean(moved)) - 2
    best = max(leads, key=leads.__getitem__, default=None)
    return best[0] if best and leads[best] > 0 else None
