"""Exact nearest rows, with ties that neither rounding nor the rows' order can break.

Products in float32 rule out most rows, with a proven allowance for their rounding. What is left is
measured in float64 from differences, so that a far row or an offset costs no digits.
"""

import math
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from typing import NamedTuple, TypeVar

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers, blocks, row_batches, runs
from nearfar.base.lanes import aligned_zeros, into_panels
from nearfar.base.resources import Workers
from nearfar.neighbors import kernels, regions

NO_NEIGHBOR = -1
_HEIGHT, _WIDTH = 256, 1024  # of a tile
_MOST_CANDIDATES = 2**21  # at a time; ties can make every row one
# In typical distances: where float32 stops following a cell, and where float64's squares overflow.
_CLIP, _TOO_FAR = 1e12, 1e140
Summary = TypeVar("Summary")


class Neighbors(NamedTuple):
    """The nearest rows of some queries, end to end: nearest first, and ties by row number.

    Every row that ties for the last place is listed, and tied rows have exactly equal distances.
    """

    queries: slice
    starts: Integers  # where each query's rows begin, and where the last one's end
    rows: Integers
    distances: Floats
    shares: Floats  # of a place: 1, except among the rows that tie for the last

    @property
    def n_queries(self) -> int:
        return len(self.starts) - 1

    @property
    def owners(self) -> Integers:
        """The query of each entry, counted from the first of `queries`."""
        return np.repeat(np.arange(self.n_queries), np.diff(self.starts))

    def first(self, k: int) -> tuple[Floats, Integers]:
        """Distances and rows in `k` columns, padded with infinity and `NO_NEIGHBOR`."""
        places = self.starts[:-1, None] + np.arange(k)
        places[places >= self.starts[1:, None]] = -1
        return np.append(self.distances, np.inf)[places], np.append(self.rows, NO_NEIGHBOR)[places]


class Search:
    """Rows that are ready to be searched by Euclidean distance."""

    def __init__(self, rows: Floats) -> None:
        self.rows = np.ascontiguousarray(rows, dtype=np.float64)
        # In sorted rows, each might be nearer than all before it, and none could be ruled out.
        self._order = _scattered(len(rows))
        sample = self.rows[self._order[:101]]
        self._center = np.sort(sample, axis=0)[len(sample) // 2]
        radii = np.sort(np.abs(sample - self._center).max(axis=1))
        self._unit = float(max(radii[len(radii) // 2] or radii[-1], 1e-100 * radii[-1]) or 1)
        self._rounding = (rows.shape[1] + 12) * 2.0**-23
        many, columns = len(rows) >= regions.FEWEST_ROWS, None
        if many and (columns := regions.leading_columns(self.rows[self._order[:2000]])) is not None:
            self._order = regions.boxed_order(self.rows[:, columns], self._order)
        # The last panel is filled up with copies of a row, which no search lists.
        padded = np.pad(self._order, (0, -len(rows) % kernels.PANEL), "edge")
        single, norms, clipped = self._narrowed(self.rows, padded)
        self._boxes = None if columns is None else regions.Boxes(single[: len(rows)], columns)
        self._panels = into_panels(single)
        self._lows = ((1 - self._rounding) / 2 * norms).astype(np.float32)
        highs = np.where(clipped, kernels.FAR, (1 + self._rounding) / 2 * norms)
        self._highs = highs.astype(np.float32)

    def summarise(
        self,
        queries: Floats,
        k: int | Integers,
        summary: Callable[[Neighbors], Summary],
        workers: Workers,
        groups: tuple[Integers, Integers] | None = None,
    ) -> list[Summary]:
        """`summary` of the `k` nearest rows, for one run of queries after another.

        With `groups`, of the queries and of the rows, a query passes over its own group.
        """
        queries = np.ascontiguousarray(queries, dtype=np.float64)
        depths = np.minimum(k, np.full(len(queries), len(self.rows)))
        own, others = groups or (np.full(len(queries), -1), self._order)
        others = others[self._order] if groups else others

        def search(whole: slice) -> list[Summary]:
            # A closure that called itself would keep the rows alive until a garbage collection.
            waiting, summaries = [whole], []
            while waiting:
                part = waiting.pop()
                if found := self._find(part, queries[part], depths[part], own[part], others):
                    summaries.append(summary(found))
                else:
                    half = (part.stop - part.start + 1) // 2
                    waiting += reversed(blocks(part.start, part.stop, half))
            return summaries

        height = np.clip(_MOST_CANDIDATES // (8 * depths.max(initial=1)), 1, _HEIGHT)
        return list(chain.from_iterable(workers.map(search, blocks(0, len(queries), height))))

    def nearest(
        self,
        queries: Floats,
        k: int,
        workers: Workers,
        groups: tuple[Integers, Integers] | None = None,
    ) -> tuple[Floats, Integers]:
        """`Neighbors.first` for all the queries, of which there must be one."""
        parts = self.summarise(queries, k, lambda near: near.first(k), workers, groups)
        distances, rows = map(np.concatenate, zip(*parts, strict=True))
        return distances, rows

    def within(
        self, queries: Floats, squared_limit: float, after: Integers | None = None
    ) -> Iterator[tuple[Integers, Integers, Floats]]:
        """Queries, rows and distances of the pairs that are below the limit, a tile at a time.

        With `after`, a query passes over the rows up to that number.
        """
        single, norms, clipped = self._narrowed(queries, np.arange(len(queries)))
        reach = min(math.sqrt(squared_limit) / self._unit, 1e18) ** 2 * (1 + self._rounding)
        limits = (reach - norms) / 2 + self._rounding * norms + 1e-30
        limits = np.where(clipped, kernels.FAR, limits).astype(np.float32)[:, None]
        step = max(1, _MOST_CANDIDATES // (4 * queries.shape[1]))
        for columns in blocks(0, len(self.rows), _WIDTH):
            panels = self._panels[columns.start // kernels.PANEL :][: _WIDTH // kernels.PANEL]
            tile = single @ np.concatenate(panels, axis=1)[:, : columns.stop - columns.start]
            near = np.flatnonzero(np.subtract(self._lows[columns], tile, out=tile) <= limits)
            asking, rows = near // tile.shape[1], self._order[columns][near % tile.shape[1]]
            if after is not None:
                asking, rows = (each[rows > after[asking]] for each in (asking, rows))
            squares = np.empty(len(rows))
            for part in blocks(0, len(rows), step):
                differences = queries[asking[part]] - self.rows[rows[part]]
                squares[part] = np.einsum("ij,ij->i", differences, differences)
            close = squares < squared_limit
            yield asking[close], rows[close], np.sqrt(squares[close])

    def in_float32(self, rows: Floats) -> Floats:
        """Centred and scaled as the searched rows are, so that an offset costs no digits."""
        return self._narrowed(rows, np.arange(len(rows)))[0]

    def _find(
        self, part: slice, queries: Floats, depths: Integers, own: Integers, others: Integers
    ) -> Neighbors | None:
        """None if these queries have too many candidates to take together."""
        single, norms, clipped = self._narrowed(queries, np.arange(len(queries)))
        floors = kernels.ROUNDING * np.abs(queries).max(axis=1) / self._unit
        slack = self._rounding * norms + 1e7 * floors.clip(max=1e20) ** 2 + 1e-30
        slack = np.where(clipped, kernels.FAR, slack.clip(max=kernels.FAR)).astype(np.float32)
        heaps = np.full((len(queries), depths.max()), kernels.FAR, np.float32)
        n = len(self.rows)
        room = min(len(queries) * n, max(_MOST_CANDIDATES, n) + _HEIGHT * _WIDTH)
        found, count = (np.empty((room, 2), np.int32), np.empty(room, np.float32)), 0
        width = _WIDTH * (_HEIGHT // len(queries))
        # A heap holds half squared distances less half the query's squared norm.
        widening = 2 / (1 - 4 * self._rounding)
        offsets = slack + (0.5 + 4 * self._rounding) * norms
        visits = (
            self._boxes.visits(single, lambda: widening * (heaps[:, 0] + offsets))
            if self._boxes
            else zip(repeat(np.arange(len(queries))), blocks(0, n, width))
        )
        state = self._lows, self._highs, slack, depths, own, others, heaps, *found
        for asking, run in visits:
            if count > _MOST_CANDIDATES and len(queries) > 1:
                return None
            asked = single if len(asking) == len(single) else single[asking]
            count = kernels.sift(asked, asking, self._panels, run.start, run.stop, *state, count)
        limits = heaps[:, 0] + slack
        starts, rows = kernels.survivors(found[0][:count], found[1], limits, self._order)
        settled = kernels.settle(queries, self.rows, 1 / self._unit, starts, rows, depths)
        return Neighbors(part, *settled)

    def _narrowed(self, rows: Floats, order: Integers) -> tuple[Floats, Floats, Booleans]:
        """Centred rows in float32, their squared norms, and which of them had to be clipped."""
        single, reach = aligned_zeros((len(order), rows.shape[1]), np.float32), np.empty(len(order))
        for batch in row_batches(single):
            with np.errstate(over="ignore"):
                scaled = (rows[order[batch]] - self._center) / self._unit
            reach[batch] = np.abs(scaled).max(axis=1)
            single[batch] = scaled.clip(-_CLIP, _CLIP, out=scaled)
        if not (reach < _TOO_FAR).all():
            raise ValueError("A row is too far from the others for its distance to be measured.")
        return single, np.einsum("ij,ij->i", single, single, dtype=np.float64), reach > _CLIP


def _scattered(n: int) -> Integers:
    """The numbers below n, in steps of the golden ratio, which spread every stretch evenly."""
    step = next(step for step in range(int(0.618 * n), 2 * n + 2) if math.gcd(step, n) == 1)
    return np.arange(n) * step % n


def nearest_rows(
    X: Floats, count: int, workers: Workers, groups: Integers | None = None
) -> Integers:
    """Each row's nearest rows outside its own group (by default, itself), as `Neighbors.first`."""
    groups = np.arange(len(X)) if groups is None else groups
    found = Search(X).summarise(X, count, lambda near: near.first(count)[1], workers, (groups,) * 2)
    return np.concatenate(found)


def nearest_within(
    X: Floats, parts: Integers, count: int, workers: Workers, groups: Integers | None = None
) -> Integers:
    """`nearest_rows` within each part, such as a class or a block."""
    found = np.empty((len(X), count), dtype=np.intp)
    order = np.argsort(parts, kind="stable")
    for members in (order[run] for run in runs(parts[order])):
        local = nearest_rows(
            X[members], count, workers, None if groups is None else groups[members]
        )
        found[members] = np.where(local == NO_NEIGHBOR, NO_NEIGHBOR, members[local])
    return found
