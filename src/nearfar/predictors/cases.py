"""A predictor's cases, and the weights that they get for a query."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.neighbors.kriging import N_CASES, Kernel, Weighed, weigh
from nearfar.neighbors.search import Neighbors
from nearfar.predictors.centres import Centres
from nearfar.search.index import Index
from nearfar.supervision import Labels, Targets

_FOR_ISOLATION = 5  # nearest cases
Summary = TypeVar("Summary")


@dataclass(frozen=True)
class Cases:
    """Rows that are equal, with their targets, are one case."""

    index: Index  # its ids are each case's first position among the user's rows
    targets: Any  # floats, or class numbers
    weights: Floats  # of all its rows together
    copies: Integers
    routing: bool = False  # embeddings with a few examples a class

    def __len__(self) -> int:
        return len(self.targets)

    def weigh(
        self, Z: Floats, kernel: Kernel, summary: Callable[[Weighed], Summary]
    ) -> list[Summary]:
        """`summary` of one run of queries after another."""
        k, cases = min(N_CASES, len(self)), self.index._search.rows

        def each(near: Neighbors) -> Summary:
            found = near.first(k)
            return summary(weigh(cases, found, [kernel], self.weights[found[1]], self.quantities))

        return self.index._summarise(Z, k, each)

    def isolations(self, Z: Floats) -> Floats:
        if self.routing:
            return self.centres.distances(Z)

        def each(near: Neighbors) -> Floats:
            distances, rows = near.first(min(_FOR_ISOLATION, len(self)))
            return isolation(distances, self.copies[rows])

        return np.concatenate(self.index._summarise(Z, _FOR_ISOLATION, each))

    @cached_property
    def centres(self) -> Centres:
        return Centres(self.index._search.rows, self.targets, self.weights)

    @property
    def quantities(self) -> Floats | None:
        return self.targets if self.targets.dtype.kind == "f" else None


def isolation(distances: Floats, copies: Integers) -> Floats:
    """The mean distance to the nearest few rows, from cases that may each stand for several."""
    counted = np.diff(np.minimum(np.cumsum(copies, axis=1), _FOR_ISOLATION), axis=1, prepend=0)
    return np.sum(np.where(counted > 0, distances, 0) * counted, axis=1) / counted.sum(axis=1).clip(
        1
    )


def targets_of(supervision: Labels | Targets) -> Any:
    return supervision.codes if isinstance(supervision, Labels) else supervision.values
