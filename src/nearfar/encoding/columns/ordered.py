"""Categories that have an order: as declared, or as bands such as 18-25 and 5+."""

import re
from typing import Any, ClassVar

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.encoding.cells import Cells
from nearfar.encoding.columns.column import Landmarks, Recognised
from nearfar.encoding.columns.number import NumberColumn, varying
from nearfar.encoding.numbers import looks_numeric, parse_number
from nearfar.encoding.parse_state import UNSEEN, ParseState
from nearfar.encoding.text import spelling, tidy

_NUMBER = r"[$€£¥]? ?\d[\d.,]*k?"
_BAND = re.compile(
    rf"(?P<below>[<≤]=?|under|below|less than|up to)?(?P<above>[>≥]=?|over|above|more than)? ?"
    rf"[\[(]?(?P<low>-?{_NUMBER})%?(?: ?(?P<to>-|\u2013|to|, ) ?-?{_NUMBER}[\])]?)?"
    r"(?P<more> ?\+|st|nd|rd|th)?(?: ?%| [a-z ]+)?"
)
_MOST_BANDS = 32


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
    keys, banded = {}, False
    for text in {tidy(each) for each in cells.distinct[0]}:
        if text.casefold() in cells.options.markers:
            continue
        if not (band := _BAND.fullmatch(text.casefold())):
            return ()
        if (low := parse_number(band["low"].removesuffix("k"), ".")) is None:
            return ()
        side = -1 if band["below"] else 1 if band["to"] else 2 * bool(band["above"] or band["more"])
        keys[text] = low * (1000 if band["low"].endswith("k") else 1), side
        banded |= side != 0 and not looks_numeric(text)
    names = {spelling(text): key for text, key in keys.items()}
    return (
        tuple(sorted(keys, key=keys.__getitem__))
        if banded and len(set(names.values())) == len(names)
        else ()
    )
