"""Rows under a metric, kept as the user gave them so that they can be shown."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import SERIAL, start_workers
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
        return Search(self.points)

    @cached
    def approximate(self) -> Approximate:
        return Approximate(self.search)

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
        with nullcontext(SERIAL) if len(queries) == 1 else start_workers(n_jobs) as workers:
            return search.summarise(queries, k, summary, workers, groups)
