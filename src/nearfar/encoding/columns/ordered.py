"""Categories that have an order."""

from typing import Any, ClassVar

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.encoding.cells import Cells
from nearfar.encoding.columns.column import Landmarks, Recognised
from nearfar.encoding.columns.number import NumberColumn, varying
from nearfar.encoding.parse_state import UNSEEN, ParseState
from nearfar.encoding.text import spelling


class OrderedColumn(NumberColumn):
    """The place of the cell among `levels`, from 0."""

    kind: ClassVar[str] = "ordered"
    noun: ClassVar[str] = "ordered levels"
    rank: ClassVar[int] = 10
    has_decimal_mark: ClassVar[bool] = False

    levels: tuple[str, ...] = ()

    @classmethod
    def recognise(cls, cells: Cells, decimal: str) -> Recognised | None:
        if not cells.levels or cells.name in cells.options.categorical:
            return None
        levels = dict.fromkeys(spelling(each, cells.options.match_case) for each in cells.levels)
        column = cls(cells.name, levels=tuple(levels))
        return Recognised(column, varying(cells, column.read(cells, ParseState(decimal))))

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
