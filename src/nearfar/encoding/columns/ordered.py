"""Categories that have an order: as declared, or as bands such as 18-25 and 5+."""

import re
from typing import Any, ClassVar

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.encoding.cells import Cells
from nearfar.encoding.columns.column import FEWEST_KEPT, Landmarks, Recognised
from nearfar.encoding.columns.number import NumberColumn, varying
from nearfar.encoding.numbers import parse_number
from nearfar.encoding.parse_state import UNSEEN, ParseState
from nearfar.encoding.text import spelling, tidy

_NUMBER = r"[$€£¥]? ?\d[\d.,]*k?"
_BAND = re.compile(
    rf"(?P<below>[<≤]=?|under|below|less than|up to)?(?P<above>[>≥]=?|over|above|more than)? ?"
    rf"[\[(]?(?P<low>-?{_NUMBER})%?(?: ?(?P<to>-|\u2013|to|, ) ?(?P<high>-?{_NUMBER})[\])]?)?"
    r"(?P<more> ?\+|st|nd|rd|th)?(?: ?%)?(?P<words> [a-z ]+)?"
)
_LESS, _MORE = ("less", "fewer", "under", "below"), ("more", "over", "above", "older", "up")
_MOST_BANDS, _MANY_NUMBERS = 32, 10


class OrderedColumn(NumberColumn):
    """The place of the cell among `levels`, from 0."""

    kind: ClassVar[str] = "ordered"
    noun: ClassVar[str] = "ordered levels"
    rank: ClassVar[int] = 65
    has_decimal_mark: ClassVar[bool] = False

    levels: tuple[str, ...] = ()

    @classmethod
    def recognise(cls, cells: Cells, decimal: str) -> Recognised | None:
        if cells.name in cells.options.categorical or not (given := cells.levels or _bands(cells)):
            return None
        levels = dict.fromkeys(spelling(each, cells.options.match_case) for each in given)
        column = cls(cells.name, levels=tuple(levels))
        return Recognised(column, varying(column.read(cells, ParseState(decimal))))

    def parse(self, cells: Cells, state: ParseState) -> Floats:
        # A level may be called None.
        markers = tuple(set(cells.options.markers) - {level.casefold() for level in self.levels})
        known = {level: place for place, level in enumerate(self.levels)}
        places = cells.categories(markers).places(known, UNSEEN)
        state.count_unseen(self.name, places)
        return np.where(places < 0, np.nan, places)

    def cell(self, value: float) -> Any:
        return self.levels[min(max(round(value), 0), len(self.levels) - 1)]

    def landmarks(self, values: Floats) -> Landmarks | None:
        steps = np.unique(values[~np.isnan(values)])
        return Landmarks(steps, self.show(steps, self.name))


def _bands(cells: Cells) -> tuple[str, ...]:
    """In order, if each different cell is a number or a band, and some are bands."""
    if not cells.mostly(_BAND.fullmatch) or len(cells.sample) > _MOST_BANDS:
        return ()
    keys = {}
    for text in {tidy(each) for each in cells.distinct[0]}:
        if text.casefold() not in cells.options.markers:
            if (key := _place(text.casefold())) is None:
                return ()
            keys[text] = key
    names = {spelling(text): key for text, key in keys.items()}
    bands = {text.casefold() for text, (_, side) in keys.items() if side}
    if not bands or len(set(names.values())) < len(names):
        return ()
    if len(names) > _MANY_NUMBERS and sum(cells.sample[band] for band in bands) < FEWEST_KEPT:
        return ()  # a slip among numbers
    return tuple(sorted(keys, key=keys.__getitem__))


def _place(cell: str) -> tuple[float, int] | None:
    """A band's first number, and its side of that: 0 if the cell is only the number."""
    if not (band := _BAND.fullmatch(cell)):
        return None
    low, high = _amount(band["low"]), _amount(band["high"] or band["low"])
    if low is None or high is None or high < low:
        return None  # a code, such as 90210-1234
    ending = (band["words"] or "").rpartition(" ")[2]
    if band["below"] or ending in _LESS:
        return low, -1
    return low, 1 if band["to"] else 2 * bool(band["above"] or band["more"] or ending in _MORE)


def _amount(text: str) -> float | None:
    number = parse_number(text.removesuffix("k"), ".")
    return number and number * (1000 if text.endswith("k") else 1)
