"""Categories, which take every column that no other kind does."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.base.wording import count, quoted
from nearfar.encoding.categories import Categories
from nearfar.encoding.cells import Cells
from nearfar.encoding.columns.column import (
    FEWEST_KEPT,
    Column,
    Landmarks,
    LeftOut,
    Recognised,
    Role,
)
from nearfar.encoding.features.terms import words_in
from nearfar.encoding.parse_state import UNSEEN, ParseState
from nearfar.encoding.text import spelling, tidy

_MANY = 32  # levels, past which only the commonest get an output each
_MOST, _FEW = 100, 16
_CODE_WIDTH, _CODE_SCALE = 8, 0.5
_BYTE_DEVIATION = 74
_HASH = re.compile(r"[-0-9a-f{}]{16,}")
_BITS = {"true": "1", "false": "0", "1": "true", "0": "false"}


class CategoryColumn(Column):
    """One output of 0 or 1 for each common category. A missing or unseen one is all zeros."""

    kind: ClassVar[str] = "category"
    noun: ClassVar[str] = "categories"
    rank: ClassVar[int] = 100
    filling: ClassVar[str] = "as no category"

    categories: tuple[str, ...] = ()
    _: KW_ONLY
    pooled: bool = False  # all other categories share one more output
    rare: bool = False  # training had others, too seldom for an output, so more are no surprise
    as_written: bool = False  # 01 and 001 differ
    coded: bool = False  # there are many, so each also has a code made of its name's hash
    worded: bool = False  # its cells are read as text too
    levels: tuple[str, ...] = ()  # declared ones, such as None, that would be taken for gaps

    @classmethod
    def recognise(cls, cells: Cells, decimal: str) -> Recognised | None:
        options, levels = cells.options, set[str]()
        if cells.categorical:
            levels = {tidy(text).casefold() for text in cells.distinct[0]} & {"none", "na", "-"}
            levels -= set(map(spelling, options.missing))
        markers = tuple(each for each in options.markers if each not in levels)
        values, as_written, notes = read_categories(cells, markers)
        n_distinct = len(values.names)
        if n_distinct + (values.codes < 0).any() < 2:
            raise LeftOut("constant" if n_distinct else "empty")
        if cells.name not in (*options.keep, *options.categorical) and names_rows(values):
            raise LeftOut(
                f"IDs or names, different in each row; {cells.hint('text')} reads their parts"
            )
        worded = n_distinct > _MANY and cells.name not in options.categorical and has_words(cells)
        column = cls(cells.name, as_written=as_written, worded=worded, levels=tuple(sorted(levels)))
        return Recognised(column, values, notes)

    def read(self, cells: Cells, state: ParseState) -> Categories:
        markers = tuple(each for each in cells.options.markers if each not in self.levels)
        values = cells.categories(markers, self.as_written)
        state.count_unseen(self.name, self._places(values))
        return values

    def learned(self, values: Categories, curves: bool, for_metric: bool) -> Self:
        sizes, names = values.sizes, np.array(values.names, dtype=object)
        common = sizes >= (FEWEST_KEPT if curves or for_metric else 1)
        coded = bool(np.count_nonzero(sizes) > (_MANY if for_metric else _MOST))
        if coded:
            most = _FEW if curves else _MOST - _CODE_WIDTH
            common[np.argsort(-sizes, kind="stable")[most:]] = False
        rare = bool(sizes[~common].any()) or coded
        return replace(self, categories=tuple(names[common]), rare=rare, coded=coded)

    def beside_means(self, values: Categories) -> Self:
        """With few outputs of 0 or 1.

        A linear map can turn those into a category's whole mean, take that from the out-of-fold
        one, and be left with the row's own target. In the largest categories, little is left.
        """
        largest = {values.names[n] for n in np.argsort(-values.sizes, kind="stable")[:_FEW]}
        return replace(self, categories=tuple(each for each in self.categories if each in largest))

    @property
    def outputs(self) -> tuple[str, ...]:
        names = *self.categories, *["(other)"] * self.pooled
        codes = (f"{self.name}:code{n + 1}" for n in range(_CODE_WIDTH * self.coded))
        return (*(f"{self.name}={each}" for each in names), *codes)

    @property
    def roles(self) -> Sequence[Role]:
        n_codes = _CODE_WIDTH * self.coded
        return [Role.INDICATOR] * (len(self.categories) + self.pooled) + [Role.CODE] * n_codes

    @property
    def hides_differences(self) -> bool:
        return self.coded or self.pooled or self.rare or self.worded

    def write(self, values: Categories, out: Floats) -> None:
        places = self._places(values)
        rows = (places >= 0).nonzero()[0]
        out[rows, places[rows]] = 1
        if self.coded:
            codes = values.hashes().view(np.int8).reshape(-1, _CODE_WIDTH)
            out[:, -_CODE_WIDTH:] = codes * (_CODE_SCALE / (_BYTE_DEVIATION * _CODE_WIDTH**0.5))

    def show(self, values: Categories, source: str) -> list[Any]:
        return [None if code < 0 else values.written[code] for code in values.codes.tolist()]

    def describe(self, values: Categories) -> str:
        n_names, gaps = int(np.count_nonzero(values.sizes)), int(self.gaps(values).sum())
        parts = [count(n_names, "category", "categories")]
        if (n_rare := n_names - len(self.categories)) > 0 and not self.coded:
            parts.append(f"the rarest {n_rare:,} {'pooled' if self.pooled else 'left out'}")
        parts += ["read as text too"] * self.worded
        return "; ".join(parts + [f"{count(gaps, 'missing cell')} in no category"] * (gaps > 0))

    def title(self, values: Categories) -> str:
        return f"{self.name} ({len(values.names):,}{', and as text' * self.worded})"

    def landmarks(self, values: Categories) -> Landmarks | None:
        sizes = values.sizes * [name in self._known for name in values.names]
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        common = replace(values, codes=order)
        return Landmarks(common, self.show(common, self.name), ordered=False)

    def gaps(self, values: Categories) -> Booleans:
        return values.codes < 0

    def unknown(self, values: Categories) -> Categories:
        return Categories(
            (" ",), np.zeros(len(values), np.int32), (" ",)
        )  # no cell is read as that

    def keys(self, values: Categories) -> Sequence[Integers]:
        return [values.codes]

    def codes(self, values: Categories) -> Integers | None:
        return values.codes

    def joined(self, parts: Sequence[Categories]) -> Categories:
        return Categories.joined(parts)

    def trimmed(self, values: Categories) -> Categories:
        return values.trimmed()

    def forgetting(self, gone: Categories, kept: Categories) -> Self:
        lost = set(gone.trimmed().names) - set(kept.trimmed().names)
        # No cell is read as a name with a space in front.
        names = (f" (removed {n})" if c in lost else c for n, c in enumerate(self.categories))
        return replace(self, categories=tuple(names), rare=self.rare or bool(lost))

    @cached_property
    def _known(self) -> dict[str, int]:
        known = {name: place for place, name in enumerate(self.categories)}
        return {_BITS[name]: known[name] for name in known.keys() & _BITS} | known  # True is 1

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


def names_rows(values: Categories) -> bool:
    """Whether a new row is most unlikely to have a category that was seen."""
    sizes = values.sizes
    return bool(sizes[sizes > 1].sum() <= 0.05 * sizes.sum()) and len(sizes) > 1


def has_words(cells: Cells) -> bool:
    """Whether cells have several words, which vary from cell to cell by more than a number."""
    if cells.values.dtype != object:
        return False
    cells_seen = list(cells.sample)[:300]
    some = [
        tuple(word for word in words_in(cell) if word.isalpha() or not word.isascii())
        for cell in cells_seen
        if not _HASH.fullmatch(cell)
    ]
    return 0 < 1.4 * len(cells_seen) <= sum(map(len, some)) and 4 * len(set(some)) > len(some)
