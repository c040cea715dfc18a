"""Where a column's ordinary values lie, and which values are far outside that.

How far is far depends on the tail: the more a column's extremes stretch it beyond its middle nine
tenths, the further the next one may fall without surprise.
"""

import numpy as np

from nearfar.base.arrays import Booleans, Floats
from nearfar.base.wording import count
from nearfar.encoding.options import ColumnOptions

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


def describe_wild(places: list[tuple[str, float, Floats, int]], options: ColumnOptions) -> str:
    """From each column's first wild cell: its place, its value, the range, and their number."""
    place, value, (low, high, *_), _ = places[0]
    n_others = sum(size for *_, size in places) - 1
    verb = "is" if n_others == 1 else "are"
    others = f", and so {verb} {count(n_others, 'other cell')}" * (n_others > 0)
    others += f" in {len(places)} columns" * (len(places) > 1)
    fill = options.hint("missing", repr(float(value)).removesuffix(".0"))
    clip, how = options.hint("curves"), "add" if options.in_command else "pass as encoder"
    return (
        f"{place} is far from the rest of its column ({low:.4g} to {high:.4g}){others}. One such "
        f"cell can ruin a metric. Correct it, or {how} {fill} if it means no value, or {clip}, "
        "which limits how far a cell can move a row."
    )
