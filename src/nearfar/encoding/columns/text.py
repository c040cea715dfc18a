"""Free text, such as a review or a title. `features.texts` makes its outputs."""

from typing import ClassVar, Self

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.encoding.categories import Categories
from nearfar.encoding.cells import Cells
from nearfar.encoding.columns.category import CategoryColumn, has_words
from nearfar.encoding.columns.column import FEWEST_KEPT, LeftOut, Recognised
from nearfar.encoding.parse_state import ParseState
from nearfar.encoding.text import tidy

_REPEATED = 0.25  # of the rows; from there on it is a column of categories, with words
_STOCK_PHRASE, _SURPRISE = 20, 0.3  # characters; and for each further one


class TextColumn(CategoryColumn):
    """Its values are categories, of which nearly all have one row."""

    kind: ClassVar[str] = "text"
    noun: ClassVar[str] = "text"
    rank: ClassVar[int] = 90
    filling: ClassVar[str] = "as no words"

    @classmethod
    def recognise(cls, cells: Cells, decimal: str) -> Recognised | None:
        column, options = cls(cells.name, worded=True), cells.options
        named = cells.name in options.text
        if not named and (cells.name in options.categorical or not has_words(cells)):
            return None
        values = column.read(cells, ParseState(decimal))
        sizes = values.sizes
        if len(sizes) + (values.codes < 0).any() < 2:
            raise LeftOut("constant" if len(sizes) else "empty")
        seldom = sizes[sizes >= FEWEST_KEPT].sum() < _REPEATED * sizes.sum()
        return Recognised(column, values) if named or seldom else None

    def read(self, cells: Cells, state: ParseState) -> Categories:
        texts, codes = cells.distinct
        markers = cells.options.markers
        kept = [None if text.casefold() in markers else text for text in map(tidy, texts)]
        return Categories.of(kept, kept)[codes]

    def learned(self, values: Categories, curves: bool, for_metric: bool) -> Self:
        return self

    def describe(self, values: Categories) -> str:
        return "text"

    def title(self, values: Categories) -> str:
        return self.name

    def surprise(self, values: Categories) -> Floats:
        """Many people write "Great product", but no two write the same three lines."""
        lengths = np.array([*map(len, values.names), 0])[values.codes]
        return _SURPRISE * (lengths - _STOCK_PHRASE).clip(0)

    def codes(self, values: Categories) -> None:
        return None
