"""Where a column's ordinary values lie, and which values are far outside that.

How far is far depends on the tail: the more a column's extremes stretch it beyond its middle nine
tenths, the further the next one may fall without surprise.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nearfar.base.arrays import Booleans, Floats
from nearfar.base.wording import count
from nearfar.encoding.cells import Cells
from nearfar.encoding.options import ColumnOptions

Wild = tuple[str, float, Floats, int]  # the first's place and value, the range, and how many
FEWEST_ROWS = 20  # that say where values lie
_LEAST_REACH, _MOST_REACH = 3, 100  # in widths of the range


def find_ranges(X: Floats) -> Floats:
    """For each column: its lowest and highest ordinary value, and the limits past which one is far.

    Values of X that are outside the first two are wild. A constant column has NaN for all four.
    """
    ordered = X.T.copy()
    ordered.sort(axis=1)
    (high, above), (low, below) = _upper_end(ordered), _upper_end(-ordered[:, ::-1])
    least = _LEAST_REACH * (high + low)
    ranges = np.column_stack(
        [-low, high, -low - np.fmax(below, least), high + np.fmax(above, least)]
    )
    return np.where(least[:, None] > 0, ranges, np.nan)


def _upper_end(ordered: Floats) -> tuple[Floats, Floats]:
    """The last value of each sorted line that is within reach of the one before, and its reach."""
    n, lines = ordered.shape[1], np.arange(len(ordered))
    tail = ordered[:, n - 1 - n // 20 :]
    spans = tail - ordered[:, [n // 20]]
    with np.errstate(all="ignore"):
        reach = spans * np.clip(2 * (spans / spans[:, :1]) ** 2, _LEAST_REACH, _MOST_REACH)
    breaks = (np.diff(tail, axis=1, append=np.inf) > reach) & (spans > 0)
    breaks[:, -1] = True
    last = breaks.argmax(axis=1)
    for line in np.flatnonzero(last < n // 20):
        rest = np.unique(ordered[line][ordered[line] <= tail[line, last[line]]])
        if len(rest) < 5 and (rest % 1).any():  # such as 0 and the mean that filled gaps, below 1
            last[line] = n // 20
    ends, reach = tail[lines, last], reach[lines, last]
    for line in np.flatnonzero(tail[:, 0] == tail[:, -1]):  # a code for no value may be common
        rest = ordered[line, : np.searchsorted(ordered[line], ends[line])]
        far = len(rest) > n / 2 and ends[line] - rest[-1] > 10 * (rest[-1] - rest[0])
        if far and len(np.unique(rest)) >= 10:
            ends[line], reach[line] = rest[-1], 0
    return ends, reach


def outside(X: Floats, limits: Floats) -> Booleans:
    """Against a lower and an upper limit for each column."""
    return (X < limits[:, 0]) | (X > limits[:, 1])


def unremarkable(ranges: Floats) -> Floats:
    """The limits within which new values are never spoken of."""
    return ranges[:, :2] + (ranges[:, 1:2] - ranges[:, :1]) * [-0.5, 0.5]


def ordinary_values(present: Floats) -> tuple[Floats, Floats | None]:
    """The values of one column that are not wild, and its range if it has one."""
    if len(present) < FEWEST_ROWS or not np.isfinite(limits := find_ranges(present[:, None])).all():
        return present, None
    return present[~outside(present, limits)], limits


def rounded(ranges: Floats) -> Floats:
    """Outwards, to round numbers, so that a stored range gives away no row's cell."""
    with np.errstate(all="ignore"):
        steps = 10 ** np.floor(np.log10((ranges[:, [1]] - ranges[:, [0]]) / 3)) * [-1, 1, -1, 1]
        return np.asarray(np.ceil(ranges / steps) * steps + 0.0)


def blurred(values: Floats, fewest: int) -> Floats:
    """Sorted, with the mean of `fewest` neighbours for each value that fewer rows have."""
    ordered, size = np.sort(values), min(fewest, len(values))
    if size < 2:
        return ordered
    means = sliding_window_view(ordered / size, size).sum(axis=1)
    means = np.pad(means, (size // 2, (size - 1) // 2), "edge")
    counts = np.unique(ordered, return_counts=True)[1]
    return np.where(np.repeat(counts >= fewest, counts), ordered, means)


def wild_cells(cells: Cells, values: Floats) -> list[Wild]:
    limits = ordinary_values(values[finite := np.isfinite(values)])[1]
    if limits is None or not (wild := outside(values, limits) & finite).any():
        return []
    return [(cells.place(int(wild.argmax())), values[wild.argmax()], limits[0], int(wild.sum()))]


def describe_wild(places: list[Wild], options: ColumnOptions) -> str:
    place, value, (low, high, *_), _ = places[0]
    n_others = sum(size for *_, size in places) - 1
    verb = "is" if n_others == 1 else "are"
    others = f", and so {verb} {count(n_others, 'other cell')}" * (n_others > 0)
    others += f" in {len(places)} columns" * (len(places) > 1)
    fill = options.hint("missing", repr(float(value)).removesuffix(".0"))
    how = "add" if options.in_command else "pass as encoder"
    return (
        f"{place} is far from the rest of its column ({low:.4g} to {high:.4g}){others}. By default "
        "a fit does not heed such a cell, but its row stays far from the others. Correct it, or "
        f"{how} {fill} if it means no value."
    )
