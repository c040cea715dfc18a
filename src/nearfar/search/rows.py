"""Rows under a metric, kept as the user gave them so that they can be shown."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import SERIAL, Workers, start_workers
from nearfar.base.threads import cached
from nearfar.encoding.columns.column import Values
from nearfar.encoding.encoded import Encoded
from nearfar.encoding.encoding import Encoding
from nearfar.metric import Metric
from nearfar.neighbors.approximate import Approximate
from nearfar.neighbors.search import Neighbors, Search
from nearfar.storage.parts import part

Summary = TypeVar("Summary")


@part("mapped rows")
@dataclass(frozen=True)
class MappedRows:
    """They never change, so any number of threads can search them."""

    metric: Metric
    values: tuple[Values, ...]  # for each column of the metric's encoding; or one matrix
    derived: Floats | None = None  # as in `Encoded`

    @classmethod
    def of(cls, metric: Metric, rows: Encoded) -> "MappedRows":
        return cls(metric, rows.values, rows.derived)

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: Integers) -> "MappedRows":
        """A copy that holds nothing of the other rows."""
        some = MappedRows.of(self.metric, self.cells[rows].trimmed())
        if "points" in vars(self):
            vars(some)["points"] = self.points[rows]
        return some

    def joined(self, later: "MappedRows") -> "MappedRows":
        both = MappedRows.of(self.metric, Encoded.joined([self.cells, later.cells]))
        if "points" in vars(self):
            vars(both)["points"] = np.vstack([self.points, later.points])
        return both

    @cached
    def cells(self) -> Encoded:
        encoding, first = self.metric.encoding, self.values[0]
        if not encoding or first.shape[1:] == self.metric.center.shape:
            encoding = Encoding.of_matrix(first.shape[1], self.metric.feature_names)
        return Encoded(encoding, self.values, derived=self.derived)

    @cached
    def points(self) -> Floats:
        return self.metric.transform(self.cells)

    @cached
    def search(self) -> Search:
        return Search(self.values[0] if self._are_their_points() else self.points, as_given=True)

    def roughly_nearest(
        self, queries: Floats, k: int, recall: float, workers: Workers
    ) -> tuple[tuple[Floats, Integers], float]:
        """`Search.nearest` with about this recall, and the recall that was measured."""
        search, kept = self.search.without_spare_copies(k)
        approximate = vars(self).get("_approximate")
        if approximate is None or approximate.exact is not search:
            approximate = vars(self)["_approximate"] = Approximate(search, workers)
        n_lists, measured = approximate.effort(k, recall, workers)
        if not n_lists:
            return self.search.nearest(queries, k, workers), measured
        distances, rows = approximate.find(queries, k, n_lists, workers)
        return (distances, rows if kept is None else kept[rows]), measured

    def summarise(
        self,
        queries: Floats,
        k: int,
        summary: Callable[[Neighbors], Summary],
        n_jobs: int | None,
        groups: Any = None,
    ) -> list[Summary]:
        """As `Search.summarise`, on threads if there is more than one query."""
        search = self.search
        with workers_for(queries, n_jobs) as workers:
            return search.summarise(queries, k, summary, workers, groups)

    def _are_their_points(self) -> bool:
        """Whether the metric is the plain distance, so that no mapped copy is needed."""
        metric, first = self.metric, self.values[0]
        height, width = metric.components.shape
        return (
            self.cells.encoding.is_matrix
            and isinstance(first, np.ndarray)
            and not (metric.normalize or metric.center.any())
            and height == width == np.count_nonzero(metric.components)
            and bool((metric.components.diagonal() == 1).all())
        )


def workers_for(queries: Floats, n_jobs: int | None) -> AbstractContextManager[Workers]:
    """Starting threads would be much of the time that one query takes."""
    return nullcontext(SERIAL) if len(queries) == 1 else start_workers(n_jobs)
