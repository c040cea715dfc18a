"""Cells far outside their column, which a fit replaces so that they cannot steer it."""

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Floats, Integers, Matrix
from nearfar.base.warning import DataWarning, warn
from nearfar.base.wording import quoted
from nearfar.encoding.options import ColumnOptions
from nearfar.encoding.ranges import FEWEST_ROWS, describe_wild, find_ranges, outside, rounded

_WIDEST_WATCHED = 1500  # columns
_MOST_ROWS_STEERED = 2000  # among more, a cell that is not wild has too little pull to matter
_FEWEST_VALUES = 15  # different ones, in a column whose tail can be judged


def limit_cells(
    X: Matrix, alike: bool, classes: Integers | None = None, ranges: Floats | None = None
) -> Matrix:
    """With the median of its class for each wild or lone cell. `ranges` spares finding those.

    A class whose median is itself far out gets the nearest ordinary value, and so stays apart.
    """
    if issparse(X):
        return _limit_sparse(X, alike)
    limits = _limits(X, column_ranges(X, alike) if ranges is None else ranges)
    far = outside(X, limits)
    if not len(columns := np.flatnonzero(far.any(axis=0))):
        return X
    limited, classes = X.copy(), np.zeros(len(X), np.intp) if classes is None else classes
    for each in np.unique(classes[far.any(axis=1)]):
        cells = np.ix_(classes == each, columns)
        usual = np.median(X[cells], axis=0).clip(*limits[columns].T)
        limited[cells] = np.where(far[cells], usual, X[cells])
    return limited


def without_wild(values: Floats) -> Floats:
    """One column, with a gap for each wild or lone value."""
    known = values[~np.isnan(values), None]
    wild = outside(values[:, None], _limits(known, column_ranges(known, False)))
    return np.where(wild[:, 0], np.nan, values)


def column_ranges(X: Floats, alike: bool) -> Floats | None:
    """If the columns are `alike`, as pixels are, the narrow ones may vary as the others do."""
    if len(X) < FEWEST_ROWS:
        return None
    ranges = find_ranges(X)
    if alike and np.isfinite(ranges).any():
        usual = np.nanmedian(ranges[:, 1] - ranges[:, 0])
        ranges += (usual - (ranges[:, [1]] - ranges[:, [0]])).clip(0) * [-1, 1, -4, 4]
    return ranges


def name_wild_cells(
    X: Floats, ranges: Floats | None, numbers: Integers, names: tuple[str, ...] | None
) -> None:
    """`numbers` are the user's for the rows."""
    if ranges is None:
        return
    wild, places = outside(X, ranges), []
    for column in np.flatnonzero(wild.any(axis=0)):
        rows = np.flatnonzero(wild[:, column])
        first = rows[numbers[rows].argmin()]
        place = f"Row {numbers[first]}, column {quoted(names[column]) if names else column}"
        places.append(
            (f"{place}: {X[first, column]:g}", X[first, column], ranges[column], len(rows))
        )
    if places:
        warn(describe_wild(places, ColumnOptions()), DataWarning)


def watched_ranges(ranges: Floats | None) -> Floats | None:
    """Those that a Metric keeps, to tell of far values in new rows."""
    return None if ranges is None or len(ranges) > _WIDEST_WATCHED else rounded(ranges)


def _limits(X: Floats, ranges: Floats | None) -> Floats:
    """Each column's lowest and highest value that is neither wild nor lone."""
    limits = np.tile([-np.inf, np.inf], (X.shape[1], 1))
    if ranges is None:
        return limits
    limits = np.where(np.isnan(ranges[:, :2]), limits, ranges[:, :2])
    if len(X) <= _MOST_ROWS_STEERED:
        ordered = np.sort(X.clip(*limits.T).T, axis=1)
        lone = np.column_stack([-_before_lone(-ordered[:, ::-1]), _before_lone(ordered)])
        limits = limits.clip(lone[:, :1], lone[:, 1:])
    return limits


def _before_lone(ordered: Floats) -> Floats:
    """Of each sorted line, the value before its lone cells; or infinity.

    A lone cell is not so far out as to be surely a slip, but among few rows it steers a fit all the
    same. It follows a gap that is long beside the tail before it: more so if that tail is heavy,
    or is known from few rows.
    """
    n = ordered.shape[1]
    tail, quartile = ordered[:, n - 1 - n // 20 :], ordered[:, [n - 1 - n // 4]]
    middle, length = quartile - ordered[:, [n // 4]], tail[:, :-1] - quartile
    with np.errstate(all="ignore"):
        reach = 2 * length * np.maximum(1, length / middle / 1.2) ** 1.5 * max(1, 100 / n)
    lone = (np.diff(tail, axis=1) > np.maximum(reach, 1.25 * middle)) & (length > 0)
    lone &= tail[:, 1:] - quartile > middle * np.sqrt(n) / 8  # it adds much to the variance
    lone &= np.count_nonzero(np.diff(ordered, axis=1), axis=1)[:, None] >= _FEWEST_VALUES
    return np.where(lone, tail[:, :-1], np.inf).min(axis=1)


def _limit_sparse(X: Matrix, alike: bool) -> Matrix:
    """By the stored values. If columns are `alike`, those with few such values count as one."""
    sizes = np.bincount(X.indices, minlength=X.shape[1])
    owners = np.where(sizes >= FEWEST_ROWS, np.arange(X.shape[1]), -1)[X.indices]
    order, limited = np.argsort(owners, kind="stable"), X.copy()
    order = order if alike else order[owners[order] >= 0]
    for cells in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
        values = X.data[cells]
        if len(cells) and np.abs(values).max() > 4 * np.abs(values).mean():  # spares most columns
            limited.data[cells] = limit_cells(values[:, None], False)[:, 0]
    return limited
