"""A sieve for many rows. They lie in panels, so that most products never leave the registers."""

from itertools import repeat

import numpy as np

from nearfar.base.arrays import Floats, Integers, blocks
from nearfar.base.lanes import aligned_zeros
from nearfar.base.resources import Workers
from nearfar.neighbors import kernels, regions
from nearfar.neighbors.kernels import PANEL
from nearfar.neighbors.sieve import FAR, Asked, Narrowing, scattered
from nearfar.neighbors.ties import ROUNDING

_TILE = 2**18  # products
_MOST_CANDIDATES = 2**21  # at a time
_CROWD = 8  # final candidates for each place
_CELLS_AT_ONCE, _CELLS_FOR_A_THREAD = 2**17, 2**22


class Panels:
    """A `Sieve` whose loop is compiled."""

    def __init__(self, rows: Floats, narrowing: Narrowing, workers: Workers) -> None:
        (n, width), self._rows, self._narrowing = rows.shape, rows, narrowing
        # In sorted rows, each might be nearer than all before it, and none could be ruled out.
        self.order = scattered(n, n)
        many, columns = n >= regions.FEWEST_ROWS, None
        if many and (columns := regions.leading_columns(rows[self.order[:2000]])) is not None:
            self.order = regions.boxed_order(rows[:, columns], self.order)
        # The last panel is filled up with copies of a row, which no search lists.
        padded = np.pad(self.order, (0, -n % PANEL), "edge")
        self._panels = aligned_zeros((len(padded) // PANEL, width, PANEL), np.float32)
        self.lows, self._highs = (np.empty(len(padded), np.float32) for _ in range(2))

        def rows_with(cells: int) -> int:
            return (cells // (width * PANEL) + 1) * PANEL

        def fill(share: slice) -> None:
            for run in blocks(share.start, share.stop, rows_with(_CELLS_AT_ONCE)):
                narrowed = narrowing(rows.take(padded[run], axis=0))
                self.lows[run], self._highs[run] = narrowing.bounds(narrowed)
                panels = narrowed.rows.reshape(-1, PANEL, width).transpose(0, 2, 1)
                self._panels[run.start // PANEL : run.stop // PANEL] = panels

        list(workers.map(fill, blocks(0, len(padded), rows_with(_CELLS_FOR_A_THREAD))))
        self._highest = float(self._highs.max())
        self._boxes = None if columns is None else regions.Boxes(self._panels, n, columns)

    def columns(self, run: slice) -> Floats:
        """The run starts with a panel."""
        panels = self._panels[run.start // PANEL : -(-run.stop // PANEL)]
        return panels.transpose(1, 0, 2).reshape(panels.shape[1], -1)[:, : run.stop - run.start]

    def candidates(self, asked: Asked) -> tuple[Integers, Integers] | None:
        queries, depths, n = asked.queries, asked.depths, len(self.order)
        narrowed, rounding = self._narrowing(queries), self._narrowing.rounding
        single, slack = narrowed.rows, self._narrowing.slack(queries, narrowed, self._highest)
        own, others = asked.groups or (np.full(len(queries), -1), self.order)
        heaps = np.full((len(queries), depths.max()), FAR, np.float32)
        width = max(_TILE // len(queries) // PANEL, 1) * PANEL
        tile = len(queries) * max(width, regions.ROWS_IN_A_BOX)
        # Ties can make every row a candidate, and one query cannot be split.
        most = n if len(queries) == 1 else _MOST_CANDIDATES
        room = min(len(queries) * n, most + tile)
        found, lows, count = np.empty((room, 2), np.int32), np.empty(room, np.float32), 0
        # A heap holds half squared distances less half the query's squared norm.
        widening = 2 / (1 - 4 * rounding)
        offsets = slack + (0.5 + 4 * rounding) * narrowed.norms
        visits = (
            self._boxes.visits(single, lambda: widening * (heaps[:, 0] + offsets))
            if self._boxes
            else zip(repeat(np.arange(len(queries))), blocks(0, n, width))
        )
        state = self.lows, self._highs, slack, depths, own, others, heaps, found, lows
        for asking, run in visits:
            if count > most:
                return None
            some = single if len(asking) == len(single) else single[asking]
            count = kernels.sift(some, asking, self._panels, run.start, run.stop, *state, count)
        count = kernels.keep_within(found, lows, count, heaps[:, 0] + slack)
        if count > _CROWD * depths.sum():
            count = self._thin(asked, found[:count])
        return found[:count, 0].astype(np.intp), self.order[found[:count, 1]]

    def _thin(self, asked: Asked, found: Integers) -> int:
        scale, shape = self._narrowing.scale, (len(asked.depths), asked.depths.max())
        widest = ROUNDING * scale * np.abs(asked.queries).max(axis=1)
        scratch = np.full((2, *shape), 1e300), np.empty((len(found), 2))
        rows = self._rows, self.order, scale
        return kernels.thin(
            asked.queries, asked.depths, widest, asked.every_tie, *rows, found, *scratch
        )
