"""Exact nearest rows, with ties that neither rounding nor the rows' order can break.

A sieve in float32 rules out most rows. What is left is measured in float64 from differences, so
that a far row or an offset costs no digits.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers, blocks, runs
from nearfar.base.resources import SERIAL, Workers
from nearfar.base.threads import cached
from nearfar.neighbors.copies import clumps, copy_sets, first_copies
from nearfar.neighbors.panels import Panels
from nearfar.neighbors.short import pays
from nearfar.neighbors.sieve import FAR, Asked, FewRows, Narrowing, Sieve, scattered
from nearfar.neighbors.ties import ROUNDING, TIE, measure, settle

NO_NEIGHBOR = -1
_FEW_ROWS = 10_000
_HEIGHT, _WIDTH = 256, 1024  # of a tile
_MOST_PLACES = 2**18  # at a time
_SAMPLE = 1024  # rows, which show whether any has very many copies or near copies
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
        return np.arange(self.n_queries).repeat(self.starts[1:] - self.starts[:-1])

    def first(self, k: int) -> tuple[Floats, Integers]:
        """Distances and rows in `k` columns, padded with infinity and `NO_NEIGHBOR`."""
        places = self.starts[:-1, None] + np.arange(k)
        places[places >= self.starts[1:, None]] = -1
        return np.append(self.distances, np.inf)[places], np.append(self.rows, NO_NEIGHBOR)[places]


class Search:
    """Rows that are ready to be searched by Euclidean distance.

    They are held in float64; but `as_given`, rows in float32 are not copied. The answers are equal.
    """

    def __init__(self, rows: Floats, as_given: bool = False) -> None:
        single = as_given and rows.dtype == np.float32
        self.rows: Floats = np.ascontiguousarray(rows, np.float32 if single else np.float64)
        short = len(rows) > _FEW_ROWS and pays(rows.shape[1])
        self._narrowing = Narrowing(self.rows[scattered(len(rows), 101)], short)
        self._sieve: Sieve | None = None
        self._fewer: dict[int, tuple[Search, Integers | None]] = {}
        self._in_clump: dict[int, tuple[Search, Integers] | None] = {}

    def summarise(
        self,
        queries: Floats,
        k: int | Integers,
        summary: Callable[[Neighbors], Summary],
        workers: Workers,
        groups: tuple[Integers, Integers] | None = None,
        every_tie: bool = True,
    ) -> list[Summary]:
        """`summary` of the `k` nearest rows, for one run of queries after another.

        With `groups`, of the queries and of the rows, a query passes over its own group. Without
        `every_tie`, only `Neighbors.first` is sure to be right.
        """
        queries = np.ascontiguousarray(queries, dtype=np.float64)
        depths = np.minimum(k, np.full(len(queries), len(self.rows)))
        sieve = self._prepared(workers)
        if groups:  # of one type, so that one compiled kernel serves
            groups = groups[0].astype(np.intp), groups[1].astype(np.intp, copy=False)[sieve.order]

        def search(whole: slice) -> list[Summary]:
            start, height, summaries = whole.start, whole.stop - whole.start, []
            while start < whole.stop:
                part = slice(start, min(start + height, whole.stop))
                own = groups and (groups[0][part], groups[1])
                if near := self._find(sieve, Asked(queries[part], depths[part], own, every_tie)):
                    summaries.append(summary(near._replace(queries=part)))
                    start = part.stop
                else:
                    height = (part.stop - part.start + 1) // 2
            return summaries

        height = min(max(_MOST_PLACES // int(depths.max(initial=1)), 1), _HEIGHT)
        return list(chain.from_iterable(workers.map(search, blocks(0, len(queries), height))))

    def nearest(
        self,
        queries: Floats,
        k: int,
        workers: Workers,
        groups: tuple[Integers, Integers] | None = None,
    ) -> tuple[Floats, Integers]:
        """`Neighbors.first` for all the queries, of which there must be one."""
        queries = np.ascontiguousarray(queries, dtype=np.float64)
        distances, rows = np.empty((len(queries), k)), np.empty((len(queries), k), np.intp)
        left = np.ones(len(queries), bool)

        def ask(asking: Integers, search: Search, numbers: Integers) -> None:
            own = groups and (groups[0][asking], groups[1][numbers])
            distances[asking], found = search.nearest(queries[asking], k, workers, own)
            rows[asking] = np.where(found == NO_NEIGHBOR, NO_NEIGHBOR, numbers[found])

        fewer, kept = self.without_spare_copies(k, groups[1] if groups else None)
        if kept is not None:
            ask(np.arange(len(queries)), fewer, kept)
            return distances, rows
        for asking, room, search, numbers in self._clumps_around(queries, left):
            ask(asking, search, numbers)
            left[asking] = distances[asking, -1] * (1 + 2 * TIE) >= room
        if len(asking := np.flatnonzero(left)):
            own = groups and (groups[0][asking], groups[1])
            parts = self.summarise(queries[asking], k, lambda n: n.first(k), workers, own, False)
            distances[asking], rows[asking] = map(np.concatenate, zip(*parts, strict=True))
        return distances, rows

    def without_spare_copies(
        self, k: int, groups: Integers | None = None
    ) -> tuple["Search", Integers | None]:
        """The rows that can be among `k` nearest, and their numbers; None if all are kept."""
        if len(self.rows) < _SAMPLE or self._most_copies < 4 * k + 32:
            return self, None
        if groups is None and (fewer := self._fewer.get(k)):
            return fewer
        kept = first_copies(self._copy_sets, k, groups)
        fewer = (
            (self, None) if len(kept) == len(self.rows) else (Search(self.rows[kept], True), kept)
        )
        if groups is None:
            self._fewer = {k: fewer}
        return fewer

    def within(
        self, queries: Floats, squared_limit: float, after: Integers | None = None
    ) -> Iterator[tuple[Integers, Integers, Floats]]:
        """Queries, rows and distances of the pairs that are below the limit, a tile at a time.

        With `after`, a query passes over the rows up to that number.
        """
        queries, sieve = queries.astype(np.float64, copy=False), self._prepared(SERIAL)
        (single, norms, clipped), rounding = self._narrowing(queries), self._narrowing.rounding
        limit = math.sqrt(squared_limit)
        reach = min(limit / self._narrowing.unit, 1e18) ** 2 * (1 + rounding)
        limits = (reach - norms) / 2 + rounding * norms + 1e-30
        limits = np.where(clipped, FAR, limits).astype(np.float32)[:, None]
        width = _WIDTH * max(_HEIGHT // max(queries.shape), 1)
        for columns in blocks(0, len(self.rows), width):
            tile = single @ sieve.columns(columns)
            near = np.flatnonzero(np.subtract(sieve.lows[columns], tile, out=tile) <= limits)
            asking, rows = near // tile.shape[1], sieve.order[columns][near % tile.shape[1]]
            if after is not None:
                asking, rows = (each[rows > after[asking]] for each in (asking, rows))
            distances = measure(queries, self.rows, asking, rows, self._narrowing.scale)
            close = distances < limit
            yield asking[close], rows[close], distances[close]

    def in_float32(self, rows: Floats) -> Floats:
        """Centred and scaled as the searched rows are, so that an offset costs no digits."""
        return self._narrowing(rows).rows

    def _find(self, sieve: Sieve, asked: Asked) -> Neighbors | None:
        if (found := sieve.candidates(asked)) is None:
            return None
        distances = measure(asked.queries, self.rows, *found, self._narrowing.scale)
        near = settle(asked.queries, self.rows.__getitem__, *found, distances, asked.depths)
        return Neighbors(slice(len(asked.queries)), *near)

    def _clumps_around(
        self, queries: Floats, left: Booleans
    ) -> Iterator[tuple[Integers, Floats, "Search", Integers]]:
        """Queries in a clump, how far they are from its edge, its own search, and its rows.

        That search is centred on the clump, where float32 has digits enough for it.
        """
        for number, (center, radius) in enumerate(self._clumps):
            every, scale = np.arange(len(queries)), self._narrowing.scale
            room = radius - measure(queries, center[None], every, 0 * every, scale)
            if not len(asking := np.flatnonzero(left & (room > radius / 4))):
                continue
            if number not in self._in_clump:
                found = [rows for _, rows, _ in self.within(center[None], radius**2)]
                rows = np.sort(np.concatenate(found))
                some = 0 < len(rows) < len(self.rows)
                self._in_clump[number] = (Search(self.rows[rows], True), rows) if some else None
            if clump := self._in_clump[number]:
                blurs = 2 * ROUNDING * np.abs(queries[asking]).max(axis=1)
                yield asking, room[asking] * (1 - TIE) - blurs, *clump

    def _prepared(self, workers: Workers) -> Sieve:
        """Threads that race here make equal sieves."""
        if self._sieve is None:
            if len(self.rows) <= _FEW_ROWS:
                self._sieve = FewRows(self.rows, self._narrowing)
            else:
                self._sieve = Panels(self.rows, self._narrowing, workers)
        return self._sieve

    @cached
    def _most_copies(self) -> float:
        """About how many the commonest row has, if it has enough to slow a search."""
        sets = copy_sets(self.rows[scattered(len(self.rows), _SAMPLE)])
        return (int(np.bincount(sets).max()) - 2) * len(self.rows) / len(sets)

    @cached
    def _clumps(self) -> list[tuple[Floats, float]]:
        if len(self.rows) <= _FEW_ROWS or not 1e-100 < self._narrowing.unit < 1e100:
            return []
        return clumps(self.rows[scattered(len(self.rows), _SAMPLE)], self._narrowing)

    @cached
    def _copy_sets(self) -> Integers:
        return copy_sets(self.rows)


def nearest_of_all(
    searches: Sequence[Search], found: Sequence[tuple[Floats, Integers]], queries: Floats, k: int
) -> tuple[Floats, Integers]:
    """`nearest` in the rows of several searches, end to end, from what each of them `found`."""
    if len(searches) == 1:
        return found[0]
    starts = np.cumsum([0, *(len(each.rows) for each in searches)])

    def cells(rows: Integers) -> Floats:
        taken = np.empty((len(rows), queries.shape[1]))
        for search, start in zip(searches, starts, strict=False):
            own = (rows >= start) & (rows < start + len(search.rows))
            taken[own] = search.rows[rows[own] - start]
        return taken

    distances = np.hstack([each for each, _ in found])
    rows = np.hstack([each + start for (_, each), start in zip(found, starts, strict=False)])
    real, depths = np.isfinite(distances), np.full(len(queries), k)
    near = settle(queries, cells, real.nonzero()[0], rows[real], distances[real], depths)
    return Neighbors(slice(len(queries)), *near).first(k)


def nearest_rows(
    X: Floats, count: int, workers: Workers, groups: Integers | None = None
) -> Integers:
    """Each row's nearest rows outside its own group (by default, itself), as `Neighbors.first`."""
    groups = np.arange(len(X)) if groups is None else groups
    return Search(X).nearest(X, count, workers, (groups, groups))[1]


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
