"""A new row is judged by held-out rows that were in its situation."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.encoding.encoded import Encoded
from nearfar.neighbors.kriging import Kernel
from nearfar.predictors.cases import Cases
from nearfar.predictors.errors import Errors, Guesses, conformal
from nearfar.predictors.trend import Trend
from nearfar.predictors.typicality import Typicality
from nearfar.scoring.calibration import Calibration
from nearfar.search.rows import MappedRows
from nearfar.storage.parts import part

# A row that is in several takes the last of them.
USUAL, NEW_GROUP, LATER, COPY = NAMES = "usual", "new group", "later", "copy"
_CHOICES = 2  # the held-out rows that choosing a trend is taken to use up


@part("situation")
@dataclass(frozen=True)
class Situation:
    """How to weigh the cases for such rows, and how far to trust the answer."""

    kernel: Kernel
    typicality: Typicality
    calibration: Calibration = field(default_factory=Calibration)  # for classes
    errors: Errors = field(default_factory=Errors)  # for a number
    components: Floats | None = None  # in place of the metric's
    case_share: float = 1.0  # of the answer; the trees have the rest

    def mapped(self, rows: MappedRows) -> MappedRows:
        if self.components is None:
            return rows
        return replace(rows, metric=replace(rows.metric, components=self.components))


@part("unknown cells")
@dataclass(frozen=True)
class UnknownCells:
    """What it costs if a column has a gap where training had none, or a category that no case has.

    Each array has a line for each of `columns`, then one for all at once, and one for none.
    """

    columns: tuple[int, ...]
    had_gaps: tuple[bool, ...]
    misses: Floats  # sorted
    isolations: Floats  # their means
    doubts: Floats  # for classes: the part of the answer that goes to their overall shares

    def find(self, cases: Cases, rows: Encoded) -> Booleans:
        found = np.zeros((len(rows), len(self.columns)), dtype=bool)
        for line, place in enumerate(() if rows.encoding.is_matrix else self.columns):
            column, values = rows.encoding.columns[place], rows.values[place]
            if not self.had_gaps[line]:
                found[:, line] = column.gaps(values)
            if column.codes(values) is not None:
                found[:, line] |= cases.lacks(place, rows)
        return found

    def widened(self, half_widths: Floats, found: Booleans, coverage: float) -> Floats:
        limits = conformal(self.misses, coverage)
        *each, together = (
            np.sqrt((limits - limits[-1]).clip(0))[:-1] * np.sqrt(limits + limits[-1])[:-1]
        )
        extra = np.hypot.reduce(found * np.array(each), axis=1)
        return np.hypot(half_widths, np.minimum(extra, max(together, *each)))

    def doubt(self, found: Booleans) -> Floats:
        return 1 - np.prod(1 - found * self.doubts[:-2], axis=1)

    def inflation(self, found: Booleans) -> Floats:
        """How much farther from the cases such rows usually lie."""
        return np.max(found * self.isolations[:-2] / (self.isolations[-1] or np.inf), axis=1).clip(
            1
        )


@part("tuning")
@dataclass(frozen=True)
class Tuning:
    """All that a predictor has learned from held-out rows."""

    situations: dict[str, Situation]
    trend: Trend | None = None
    group_column: int | None = None
    unknown: UnknownCells | None = None
    keeps_sign: bool = False  # no answer is below 0 while no target is

    def sort(self, cases: Cases, rows: Encoded) -> tuple[Integers, Booleans | None]:
        """Each row's place among `NAMES`, and which of its cells are unknown, if any are."""
        places = np.zeros(len(rows), np.intp)
        if rows.encoding.is_matrix != cases.rows.cells.encoding.is_matrix:
            return places, None
        found = self.unknown.find(cases, rows) if self.unknown else None
        if (column := self.group_column) is not None:
            new = cases.lacks(column, rows)
            places[new] = NAMES.index(NEW_GROUP)
        if self.trend:
            places[rows.values[self.trend.column] > self.trend.last] = NAMES.index(LATER)
        if COPY in self.situations:
            places[cases.originals(rows) >= 0] = NAMES.index(COPY)
        if self.unknown and found is not None and column in self.unknown.columns:
            found[places == NAMES.index(NEW_GROUP), self.unknown.columns.index(column)] = False
        return places, found if found is not None and found.any() else None

    def each(self, places: Integers) -> list[tuple[str, Situation, Integers]]:
        """The situations that occur, each with its rows."""
        found = ((NAMES[n], (places == n).nonzero()[0]) for n in np.bincount(places).nonzero()[0])
        return [(name, self.situations[name], rows) for name, rows in found]

    def half_widths(
        self, guesses: Guesses, places: Integers, found: Any, coverage: float
    ) -> Floats:
        self.situations[USUAL].errors.require_enough(coverage)
        widths = np.empty(len(places))
        for name, situation, rows in self.each(places):
            some, errors = Guesses(*(each[rows] for each in guesses)), situation.errors
            widths[rows] = errors.quantile(coverage) * errors.scales(some)
            if name == LATER:  # those held-out rows also chose the trend, which flatters a few
                widths[rows] *= 1 + _CHOICES / len(errors.ordered)
        return (
            self.unknown.widened(widths, found, coverage)
            if self.unknown and found is not None
            else widths
        )
