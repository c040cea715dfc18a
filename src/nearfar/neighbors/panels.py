"""A sieve for many rows. They lie in panels, so that most products never leave the registers."""

from itertools import repeat
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats, Integers, blocks
from nearfar.base.lanes import aligned_zeros
from nearfar.base.resources import Workers
from nearfar.neighbors import kernels, regions
from nearfar.neighbors.kernels import PANEL
from nearfar.neighbors.short import shortened
from nearfar.neighbors.sieve import FAR, Asked, Narrowed, Narrowing, scattered
from nearfar.neighbors.ties import ROUNDING

_TILE = 2**18  # products
_MOST_CANDIDATES = 2**21  # at a time
_CROWD = 8  # final candidates for each place
_CELLS_AT_ONCE, _CELLS_FOR_A_THREAD = 2**16, 2**22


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
        n_cells, kind = (-(-width // 2), np.int32) if narrowing.short else (width, np.float32)
        self._panels = aligned_zeros((len(padded) // PANEL, n_cells, PANEL), kind)
        self.lows, self._highs, self._steps = np.empty((3, len(padded)), np.float32)
        leading = np.arange(0) if columns is None else columns
        points = np.empty((len(leading), len(padded)), np.float32)

        def rows_with(cells: int) -> int:
            return (cells // (width * PANEL) + 1) * PANEL

        def fill(share: slice) -> None:
            for run in blocks(share.start, share.stop, rows_with(_CELLS_AT_ONCE)):
                narrowed = narrowing(rows.take(padded[run], axis=0))
                self.lows[run], self._highs[run] = narrowing.bounds(narrowed)
                points[:, run] = narrowed.rows[:, leading].T
                cells, self._steps[run] = self._cells(narrowed)
                panels = cells.reshape(-1, PANEL, n_cells).transpose(0, 2, 1)
                self._panels[run.start // PANEL : run.stop // PANEL] = panels

        list(workers.map(fill, blocks(0, len(padded), rows_with(_CELLS_FOR_A_THREAD))))
        self._highest = float(self._highs.max())
        self._boxes = None if columns is None else regions.Boxes(points[:, :n], columns)

    def columns(self, run: slice) -> Floats:
        """The run starts with a panel."""
        panels = self._panels[run.start // PANEL : -(-run.stop // PANEL)]
        if not self._narrowing.short:
            return panels.transpose(1, 0, 2).reshape(panels.shape[1], -1)[:, : run.stop - run.start]
        rows = np.ascontiguousarray(panels.transpose(0, 2, 1)).reshape(-1, panels.shape[1])
        cells = rows.view(np.int16)[: run.stop - run.start, : self._rows.shape[1]]
        return (cells * self._steps[run, None]).T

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
        rows = self._panels, self._steps, self.lows, self._highs
        state: Any = *rows, slack, depths, own, others, heaps, found, lows
        cells, steps = self._cells(narrowed)
        for asking, run in visits:
            if count > most:
                return None
            some = slice(None) if len(asking) == len(cells) else asking
            count = kernels.sift(
                cells[some], steps[some], asking, run.start, run.stop, count, *state
            )
        count = kernels.keep_within(found, lows, count, heaps[:, 0] + slack)
        if count > _CROWD * depths.sum():
            count = self._thin(asked, found[:count])
        return found[:count, 0].astype(np.intp), self.order[found[:count, 1]]

    def _cells(self, narrowed: Narrowed) -> tuple[Floats | Integers, Floats]:
        if self._narrowing.short:
            return shortened(narrowed)
        return narrowed.rows, np.ones(len(narrowed.rows), np.float32)

    def _thin(self, asked: Asked, found: Integers) -> int:
        scale, shape = self._narrowing.scale, (len(asked.depths), asked.depths.max())
        widest = ROUNDING * scale * np.abs(asked.queries).max(axis=1)
        scratch = np.full((2, *shape), 1e300), np.empty((len(found), 2))
        rows = self._rows, self.order, scale
        return kernels.thin(
            asked.queries, asked.depths, widest, asked.every_tie, *rows, found, *scratch
        )
