"""The rows of each training step: random ones, near ones, and those around a rare class."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import SERIAL
from nearfar.neighbors.search import Search
from nearfar.supervision import Labels, Targets

_BATCH, _FEWEST_GROUPS, _PURE = 192, 16, 0.8
_POOL, _STEPS_PER_POOL = 12_000, 60  # the rows that near batches are found among
# Added to a batch: rare classes, rows of each, and rows that one of those might be taken for.
_RARE_CLASSES, _RARE_ROWS, _RIVALS = 6, 8, 16


@dataclass(frozen=True)
class Batches:
    rows: Integers
    y: Labels | Targets
    groups: Integers | None
    mapped: Callable[[Integers], Floats]  # by the map as it stands
    rng: np.random.Generator
    weights: Floats | None = None  # of all rows; heavier ones are drawn more often

    def stream(self, near: float, delay: int) -> Iterator[Integers]:
        """After `delay` steps the map is worth asking, and a share of the batches are `near`."""
        for batch in self._chosen(near, delay):
            for rows in self._some(self.rare_classes):
                batch = np.union1d(batch, self.rng.choice(rows, _RARE_ROWS))
            yield self._unrelated(batch)

    @cached_property
    def rare_classes(self) -> list[Integers]:
        """The rows of each class that would seldom have two in a batch, and so would be lost."""
        if not isinstance(self.y, Labels):
            return []
        codes = self.y.codes[self.rows]
        sizes = np.bincount(codes)
        rare = (sizes > 1) & (sizes < min(0.01 * len(codes), 0.1 * sizes.max()))
        return [self.rows[codes == number] for number in np.flatnonzero(rare)]

    def _chosen(self, near: float, delay: int) -> Iterator[Integers]:
        rows, rng, values = self.rows, self.rng, self.y.values
        if len(rows) <= _BATCH:
            yield from repeat(rows)
        for _ in range(delay if len(rows) > 2 * _BATCH else 2**62):
            yield self._draw(_BATCH)
        while True:
            pool = self._draw(_POOL)
            Z, rivals = self.mapped(pool), self._rivals()
            norms = np.einsum("ij,ij->i", Z, Z)
            for step in range(_STEPS_PER_POOL):
                if rng.random() < near:
                    distances = norms - 2 * (Z @ Z[rng.integers(len(Z))])
                    batch = pool[np.argpartition(distances, min(_BATCH, len(pool) - 1))[:_BATCH]]
                    # Rows that nearly all agree would only pull the map towards one point.
                    if np.unique(values[batch], return_counts=True)[1].max() < _PURE * _BATCH:
                        yield batch
                        continue
                batch = self._draw(_BATCH)
                yield np.union1d(batch[len(rivals[step]) :], rivals[step])

    def _draw(self, size: int) -> Integers:
        if self.weights is None:
            return self.rng.choice(self.rows, min(size, len(self.rows)), replace=False)
        drawn = self.rows[
            np.searchsorted(self._totals, self.rng.random(4 * size) * self._totals[-1])
        ]
        return drawn[np.sort(np.unique(drawn, return_index=True)[1])][:size]

    @cached_property
    def _totals(self) -> Floats:
        assert self.weights is not None
        return np.cumsum(self.weights[self.rows])

    def _rivals(self) -> Integers:
        """For each step, the rows around a row of each rare class. They may be as rare as it is."""
        if not self.rare_classes:
            return np.empty((_STEPS_PER_POOL, 0), dtype=np.intp)
        asking = [
            self.rng.choice(rows)
            for _ in range(_STEPS_PER_POOL)
            for rows in self._some(self.rare_classes)
        ]
        search = Search(self.mapped(self.rows))
        found = search.nearest(self.mapped(np.array(asking)), _RIVALS, SERIAL)[1]
        return self.rows[found].reshape(_STEPS_PER_POOL, -1)

    def _some(self, classes: list[Integers]) -> list[Integers]:
        return [classes[n] for n in self.rng.permutation(len(classes))[:_RARE_CLASSES]]

    def _unrelated(self, batch: Integers) -> Integers:
        """One row of a group, if that leaves enough, or the metric would learn the groups."""
        if self.groups is None:
            return batch
        batch = self.rng.permutation(batch)
        firsts = np.unique(self.groups[batch], return_index=True)[1]
        return batch[firsts] if len(firsts) >= _FEWEST_GROUPS else batch
