"""Categories, which take every column that no other kind does."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.base.wording import count, quoted
from nearfar.encoding.categories import Categories
from nearfar.encoding.cells import Cells
from nearfar.encoding.columns.column import Column, Landmarks, LeftOut, Recognised
from nearfar.encoding.identifiers import is_named_like_id
from nearfar.encoding.parse_state import UNSEEN, ParseState
from nearfar.encoding.text import spelling, tidy

_MOST = 100  # each is a column, and a fit's cost grows with the square of the columns
_FEWEST_FOR_CURVES = 3  # rows of a category


class CategoryColumn(Column):
    """One output of 0 or 1 for each category. A missing or unseen one is all zeros."""

    kind: ClassVar[str] = "category"
    noun: ClassVar[str] = "categories"
    rank: ClassVar[int] = 100
    filling: ClassVar[str] = "as no category"

    categories: tuple[str, ...] = ()
    _: KW_ONLY
    pooled: bool = False  # all other categories share one more output
    rare: bool = False  # training had others, too seldom for an output, so more are no surprise
    as_written: bool = False  # 01 and 001 differ

    @classmethod
    def recognise(cls, cells: Cells, decimal: str) -> Recognised | None:
        values, as_written, notes = read_categories(cells, cells.options.markers)
        _require_categories(cells, values)
        return Recognised(cls(cells.name, as_written=as_written), values, notes)

    def read(self, cells: Cells, state: ParseState) -> Categories:
        values = cells.categories(cells.options.markers, self.as_written)
        state.count_unseen(self.name, self._places(values))
        return values

    def learned(self, values: Categories, curves: bool, fewest: int) -> Self:
        sizes, names = values.sizes, np.array(values.names, dtype=object)
        common = sizes >= (_FEWEST_FOR_CURVES if curves else fewest)
        if np.count_nonzero(sizes) > _MOST:
            common[np.argsort(-sizes, kind="stable")[_MOST - 1 :]] = False
            return replace(self, categories=tuple(names[common]), pooled=True)
        return replace(self, categories=tuple(names[common]), rare=bool(sizes[~common].any()))

    @property
    def outputs(self) -> tuple[str, ...]:
        names = *self.categories, *["(other)"] * self.pooled
        return tuple(f"{self.name}={each}" for each in names)

    def write(self, values: Categories, out: Floats) -> None:
        places = self._places(values)
        out[places >= 0, places[places >= 0]] = 1

    def show(self, values: Categories, source: str) -> list[Any]:
        return [None if code < 0 else values.written[code] for code in values.codes.tolist()]

    def describe(self, values: Categories) -> str:
        n_names, gaps = int(np.count_nonzero(values.sizes)), int(self.gaps(values).sum())
        parts = [count(n_names, "category", "categories")]
        if (n_rare := n_names - len(self.categories)) > 0:
            parts.append(f"the rarest {n_rare:,} {'pooled' if self.pooled else 'left out'}")
        return "; ".join(parts + [f"{count(gaps, 'missing cell')} in no category"] * (gaps > 0))

    def title(self, values: Categories) -> str:
        size = len(values.names)
        return f"{self.name} ({size:,}{', the rarest pooled' * (size > _MOST)})"

    def landmarks(self, values: Categories) -> Landmarks | None:
        sizes = values.sizes * [name in self._known for name in values.names]
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        common = replace(values, codes=order)
        return Landmarks(common, self.show(common, self.name), ordered=False)

    def gaps(self, values: Categories) -> Booleans:
        return values.codes < 0

    def keys(self, values: Categories) -> Sequence[Integers]:
        return [values.codes]

    def codes(self, values: Categories) -> Integers:
        return values.codes

    def joined(self, parts: Sequence[Categories]) -> Categories:
        return Categories.joined(parts)

    def trimmed(self, values: Categories) -> Categories:
        return values.trimmed()

    def forgetting(self, gone: Categories, kept: Categories) -> Self:
        lost = set(gone.trimmed().names) - set(kept.trimmed().names)
        # No cell is read as a name with a space in front.
        names = (f" (removed {n})" if c in lost else c for n, c in enumerate(self.categories))
        return replace(self, categories=tuple(names))

    @cached_property
    def _known(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.categories)}

    def _places(self, values: Categories) -> Integers:
        """Each row's output, or a number below 0."""
        other = len(self.categories) if self.pooled else -1 if self.rare else UNSEEN
        return values.places(self._known, other)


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


def _require_categories(cells: Cells, values: Categories) -> None:
    n_distinct, n_present = len(values.names), int(values.sizes.sum())
    if n_distinct + (n_present < len(values)) < 2:
        raise LeftOut("constant" if n_distinct else "empty")
    if cells.name in (*cells.options.keep, *cells.options.categorical):
        return
    wordy = np.mean([text.count(" ") for text in values.names]) >= 3
    scattered = n_distinct == n_present or n_distinct > max(10, n_present / 2)
    if scattered or (wordy and n_distinct > _MOST and not cells.categorical):
        raise LeftOut("free text" if wordy else "IDs or names, mostly different in each row")
    if is_named_like_id(cells.name):
        raise LeftOut(f"named like an ID; {cells.hint('keep')} uses it")
