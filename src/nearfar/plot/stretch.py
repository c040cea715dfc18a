"""How far a row moves under a metric when one of its columns changes."""

from typing import Any, NamedTuple

import numpy as np

from nearfar.base.arrays import Floats, Rows, column_names
from nearfar.encoding.column_kinds import CategoryColumn, NumberColumn, OrderedColumn
from nearfar.encoding.encoding import Encoded
from nearfar.encoding.text import distinct_names
from nearfar.encoding.unusual import UnusualCells
from nearfar.metric import Metric
from nearfar.plot.measures import column_shares
from nearfar.search.explanation import show_value

_MOST_ROWS, _MOST_STEPS, _MOST_NAMES = 5000, 60, 7


class Stretch(NamedTuple):
    """Distances along one column, in units of the usual distance between two rows."""

    column: str
    share: float
    kind: str  # as the column's
    values: Any  # rising numbers; levels in order; or categories, the commonest first
    distances: Floats  # travelled from the first value; for categories, straight from it
    n_hidden: int = 0  # categories or levels that there is no room for

    @property
    def named(self) -> bool:
        """Whether `values` are words, to be shown as bars."""
        return isinstance(self.values, list)


def stretches(metric: Metric, X: Rows, most: int, only: str | None = None) -> list[Stretch]:
    """Of the columns with the largest shares. A column of vectors has no one value to follow."""
    rows, encoding = metric._numbers(X, UnusualCells()), metric.encoding
    if encoding and not isinstance(rows, Encoded):
        raise ValueError("X must have the table's own columns, and not encoded ones.")
    shares = column_shares(metric, X)
    sample = rows[:: -(-rows.shape[0] // _MOST_ROWS)]
    sample = sample.toarray() if hasattr(sample, "toarray") else sample
    usual = float(np.sqrt(2 * (sample @ metric.components.T).var(axis=0).sum())) or 1.0
    columns: Any
    if encoding:
        columns, values = encoding.columns, rows.values
    else:
        names = metric.feature_names or column_names(X) or [f"x{n}" for n in range(len(shares))]
        columns, values = list(map(NumberColumn, distinct_names(names))), sample.T
    ends = np.cumsum([0, *(len(column.outputs) for column in columns)])
    places = {column.name: place for place, column in enumerate(columns)}
    found: list[Stretch] = []
    for name, share in shares:
        if name in places and only in (None, name) and len(found) < most:
            place = places[name]
            part = metric.components[:, ends[place] : ends[place + 1]] / usual
            follow: Any = _categories if columns[place].kind == "category" else _numbers
            if drawn := follow(columns[place], values[place], part):
                found.append(Stretch(name, share, columns[place].kind, *drawn))
    return found


def _numbers(column: NumberColumn, values: Floats, part: Floats) -> tuple[Any, ...] | None:
    present = values[~np.isnan(values)]
    if len(steps := np.unique(present)) < 2:
        return None
    if len(steps) > _MOST_STEPS and not isinstance(column, OrderedColumn):
        # Without the extremes, which would squeeze the rest of the curve into a corner.
        low, high = np.quantile(present, [0.01, 0.99])
        low, high = (low, high) if low < high else steps[[0, -1]]
        knots = np.clip(column.curve.knots if column.curve else [], low, high)
        steps = np.union1d(np.linspace(low, high, _MOST_STEPS), knots)
    encoded = np.zeros((len(steps), part.shape[1]))
    column.write(steps, encoded)
    moves = np.linalg.norm(np.diff(encoded, axis=0) @ part.T, axis=1)
    travelled = np.append(0, np.cumsum(moves))
    if len(steps) > 2 and not isinstance(column, OrderedColumn):  # two points are no curve
        return steps, travelled
    kept = np.unique(np.linspace(0, len(steps) - 1, _MOST_NAMES).round().astype(int))
    names = [show_value(column.show(step)) for step in steps[kept]]
    return names, travelled[kept], len(steps) - len(kept)


def _categories(column: CategoryColumn, values: Any, part: Floats) -> tuple[Any, ...] | None:
    sizes = dict(zip(values.names, values.sizes.tolist(), strict=True))
    written = dict(zip(values.names, values.written or values.names, strict=True))
    places = {name: place for place, name in enumerate(column.categories) if sizes.get(name)}
    common = sorted(places, key=lambda name: -sizes[name])[:_MOST_NAMES]
    if len(common) < 2:
        return None
    points = part.T[[places[name] for name in common]]
    distances = np.linalg.norm(points - points[0], axis=1)
    order = np.argsort(distances, kind="stable")
    return [written[common[n]] for n in order], distances[order], len(places) - len(common)
