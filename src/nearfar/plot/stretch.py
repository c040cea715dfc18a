"""How far a row moves under a metric when one of its columns changes."""

from typing import Any, NamedTuple

import numpy as np

from nearfar.base.arrays import Floats, Rows
from nearfar.base.wording import show_values
from nearfar.encoding.columns.column import Column, Landmarks
from nearfar.encoding.encoded import Encoded
from nearfar.encoding.encoding import Encoding
from nearfar.encoding.frames import column_names
from nearfar.encoding.text import distinct_names
from nearfar.metric import Metric, read_quietly
from nearfar.plot.measures import column_shares

_MOST_ROWS, _MOST_NAMES = 5000, 7


class Stretch(NamedTuple):
    """Distances along one column, in units of the usual distance between two rows."""

    column: str
    share: float
    ordered: bool
    values: Any  # rising numbers; levels in order; or categories, the commonest first
    distances: Floats  # travelled from the first value; for categories, straight from it
    n_hidden: int = 0  # categories or levels that there is no room for

    @property
    def named(self) -> bool:
        """Whether `values` are words, to be shown as bars."""
        return isinstance(self.values, list)


def stretches(metric: Metric, X: Rows, most: int, only: str | None = None) -> list[Stretch]:
    """Of the columns with the largest shares. A column of vectors has no one value to follow."""
    rows = read_quietly(metric, X)
    if metric.encoding and rows.encoding.is_matrix:
        raise ValueError("X must have the table's own columns, and not encoded ones.")
    sample = rows[:: -(-len(rows) // _MOST_ROWS)].numbers()
    sample = sample.toarray() if hasattr(sample, "toarray") else sample
    usual = float(np.sqrt(2 * (sample @ metric.components.T).var(axis=0).sum())) or 1.0
    if not metric.encoding:
        names = distinct_names(metric.feature_names or column_names(X) or rows.encoding.outputs)
        rows = Encoded(Encoding.of_numbers(names), tuple(sample.T))
    parts = {c.name: (c, v, s) for (c, v), s in zip(rows.items(), rows.encoding.spans, strict=True)}
    found: list[Stretch] = []
    for name, share in column_shares(metric, X):
        if name in parts and only in (None, name) and len(found) < most:
            column, values, span = parts[name]
            if (marks := column.landmarks(values)) and len(marks.values) > 1:
                drawn = _follow(column, marks, metric.components[:, span] / usual)
                found.append(Stretch(name, share, marks.ordered, *drawn))
    return found


def _follow(column: Column, marks: Landmarks, components: Floats) -> tuple[Any, Floats, int]:
    n = len(marks.values)
    values = marks.values if marks.ordered else marks.values[:_MOST_NAMES]
    column.write(values, encoded := np.zeros((len(values), components.shape[1])))
    points = encoded[:, : marks.outputs] @ components[:, : marks.outputs].T
    if marks.ordered:
        distances = np.append(0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1)))
        kept = np.unique(np.linspace(0, n - 1, _MOST_NAMES).round().astype(int))
    else:
        distances = np.linalg.norm(points - points[0], axis=1)
        kept = np.argsort(distances, kind="stable")
    if not isinstance(marks.shown, list):
        return marks.shown, distances, 0
    return show_values([marks.shown[place] for place in kept]), distances[kept], n - len(kept)
