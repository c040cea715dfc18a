"""Two records side by side, with each column's part in their distance."""

from dataclasses import dataclass
from html import escape
from typing import NamedTuple

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import Workers
from nearfar.base.wording import visible
from nearfar.matching.model import Model

WHOLE = "(whole record)"
_LONGEST_CELL = 40


class Line(NamedTuple):
    column: str
    first: str
    second: str
    part: float  # of the squared distance


@dataclass(frozen=True)
class PairExplanation:
    rows: tuple[int, int]
    lines: tuple[Line, ...]
    threshold: float
    probability: float

    @property
    def squared_distance(self) -> float:
        return sum(line.part for line in self.lines)

    def __repr__(self) -> str:
        rows = [[_short(cell) for cell in row] for row in self._table()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row[:-1], widths)) + row[-1].rjust(10) for row in rows)
        return "\n".join([self._headline(), *lines])

    def _repr_html_(self) -> str:
        rows = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in self._table())
        return f"<p>{self._headline()}</p><table><tr>{'</tr><tr>'.join(rows)}</tr></table>"

    def _headline(self) -> str:
        return (
            f"Probability {self.probability:.0%} of being the same. The squared distance is "
            f"{self.squared_distance:.1f}, and the threshold {self.threshold:.1f}."
        )

    def _table(self) -> list[tuple[str, ...]]:
        header = ("column", *(f"row {row}" for row in self.rows), "distance")
        return [header, *((*line[:-1], f"{line.part:.1f}") for line in self.lines)]


def _short(cell: str) -> str:
    cell = visible(cell)
    return cell if len(cell) <= _LONGEST_CELL else cell[: _LONGEST_CELL - 3] + "..."


def column_parts(model: Model, rows: Integers, workers: Workers) -> Floats:
    """Of each pair of rows' squared distance: each field's part, and then the whole record's."""
    evidence, n_fields = model.evidence, len(model.evidence.fields)
    parts = model.distance.parts(evidence.compare(evidence.records(rows), workers).levels)
    owners = [each.field for each in evidence.comparisons for _ in range(each.width)]
    owners += [-1] * (parts.shape[1] - len(owners))
    return parts @ np.eye(n_fields + 1)[owners]


def explain_pairs(model: Model, rows: Integers, workers: Workers) -> list[PairExplanation]:
    evidence, found = model.evidence, []
    probabilities = model.probabilities(evidence.records(rows), workers).tolist()
    all_parts = column_parts(model, rows, workers).tolist()
    for (i, j), parts, probability in zip(rows.tolist(), all_parts, probabilities, strict=True):
        first, second = evidence.tables[0], evidence.tables[-1]
        cells = [
            (f.name, first.shown(f.first, i), second.shown(f.second, j)) for f in evidence.fields
        ]
        lines = tuple(
            Line(*each, part) for each, part in zip([*cells, (WHOLE, "", "")], parts, strict=True)
        )
        found.append(PairExplanation((i, j), lines, model.distance.threshold, probability))
    return found
