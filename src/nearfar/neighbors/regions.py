"""Rows in boxes, so that a query can pass over whole tiles.

That pays where a few columns carry most of the variance, as they do under a learned metric.
"""

from collections.abc import Callable, Iterator

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.compiled import kernel, larger

FEWEST_ROWS, ROWS_IN_A_BOX = 30_000, 512
_MOST_COLUMNS, _LEAST_SHARE, _FIRST_BOXES = 12, 0.7, 2


def leading_columns(sample: Floats) -> Integers | None:
    """The widest few columns, if they carry most of the spread."""
    low, high = np.quantile(sample.astype(np.float64), [0.02, 0.98], axis=0)
    spreads = ((high - low) / ((high - low).max() or 1)) ** 2
    widest = np.argsort(-spreads)[:_MOST_COLUMNS]
    return widest if spreads[widest].sum() > _LEAST_SHARE * spreads.sum() else None


def boxed_order(points: Floats, order: Integers) -> Integers:
    """Halve the rows along their widest column, again and again, until each part fills a box."""
    order, parts = order.copy(), [(0, len(order))]
    while parts:
        start, stop = parts.pop()
        if (n_boxes := -(-(stop - start) // ROWS_IN_A_BOX)) > 1:
            rows, half = order[start:stop], n_boxes // 2 * ROWS_IN_A_BOX
            column = (
                np.abs(np.diff(points[rows[:: len(rows) // 200 + 1]], axis=0)).sum(axis=0).argmax()
            )
            order[start:stop] = rows[np.argpartition(points[rows, column], half)]
            parts += [(start, start + half), (start + half, stop)]
    return order


class Boxes:
    """The extremes, in some columns, of each run of rows."""

    def __init__(self, points: Floats, columns: Integers) -> None:
        """`points` has a line for each of the `columns`."""
        self._columns, self._n_rows = columns, points.shape[1]
        starts = np.arange(0, self._n_rows, ROWS_IN_A_BOX)
        self._lows, self._highs = (
            f.reduceat(points, starts, axis=1).T.copy() for f in (np.minimum, np.maximum)
        )

    def visits(
        self, queries: Floats, reach: Callable[[], Floats]
    ) -> Iterator[tuple[Integers, slice]]:
        """Each box, with the queries whose squared `reach`, which only shrinks, touches it."""
        gaps = _squared_gaps(queries[:, self._columns].T.copy(), self._lows, self._highs)
        # Its nearest boxes come first, since they cut a query's reach the most.
        first = gaps <= np.partition(gaps, _FIRST_BOXES - 1, axis=0)[_FIRST_BOXES - 1]
        for turn in first, ~first:
            for box in np.flatnonzero((turn & (gaps <= reach())).any(axis=1)):
                if len(asking := np.flatnonzero(turn[box] & (gaps[box] <= reach()))):
                    start = box * ROWS_IN_A_BOX
                    yield asking, slice(start, min(start + ROWS_IN_A_BOX, self._n_rows))


@kernel
def _squared_gaps(columns: Floats, lows: Floats, highs: Floats) -> Floats:
    """From each box to each query."""
    gaps = np.zeros((len(lows), columns.shape[1]))
    for box in range(len(lows)):
        for k in range(len(columns)):
            low, high = float(lows[box, k]), float(highs[box, k])
            for query in range(columns.shape[1]):
                value = float(columns[k, query])
                gaps[box, query] += larger(larger(low - value, value - high), 0.0) ** 2
    return gaps
