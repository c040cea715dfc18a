"""What a score looks at."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import Workers, require_memory
from nearfar.neighbors.sparse import search_of
from nearfar.scoring import ranking
from nearfar.supervision import Supervision, TargetMatrix


@dataclass(frozen=True)
class HeldOut:
    """What a score looks at: the `queries`, among the `reference` rows or else one another."""

    place: Callable[[Integers], Floats]  # from row numbers to the rows after the map
    supervision: Supervision
    reference: Integers
    queries: Integers
    k: int
    workers: Workers

    @property
    def asked(self) -> Integers:
        """The queries that have a label or a target."""
        return self.queries[self.supervision.known[self.queries]]

    @property
    def values(self) -> Floats:
        return (
            self.supervision.numbers
            if isinstance(self.supervision, TargetMatrix)
            else self.supervision.values
        )

    @property
    def rows(self) -> Integers:
        """What the row numbers of `listed` refer to."""
        return np.append(self.queries, self.reference).astype(np.intp)

    @property
    def listed(self) -> Any:
        """The constraints among the queries.

        Those that reach into the reference rows count too, if their first row is a query, so that
        each is scored once, and if every pair in them has a query, so that none was learned from.
        """
        given: Any = self.supervision[self.rows]
        if len(self.reference) == 0:
            return given
        asked = given.indices < len(self.queries)
        return given._where(asked[:, 0] & (asked[:, 2:].any(axis=1) | (asked.shape[1] < 4)))

    def shares(self) -> Floats:
        """The share of each query's vote that goes to each class."""
        n_classes = int(self.supervision.strata.max()) + 1
        require_memory(
            16 * len(self.queries) * n_classes, "Every row's votes", "Use another score."
        )
        return self.measure(partial(ranking.class_shares, n_classes))

    def measure(self, measure: ranking.Measure, whole_class: bool = False) -> Floats:
        """Of each query's `k` nearest rows, or as many as it has classmates, if it has any."""
        values, known = self.values, self.supervision.known
        queries, alone = self.asked, len(self.reference) == 0
        pool = queries if alone else self.reference[known[self.reference]]
        depths = np.full(len(queries), min(self.k, len(pool) - alone))
        if whole_class:
            classes = self.supervision.strata
            depths = np.bincount(classes[pool], minlength=len(classes))[classes[queries]] - alone
        if not (asking := depths > 0).any():
            return np.empty(0)
        rows, found, own = self.place(pool), values[pool], values[queries[asking]]
        scores = search_of(rows).summarise(
            (rows if alone else self.place(queries))[asking],
            depths[asking],
            lambda near: measure(near, found[near.rows], own[near.queries]),
            self.workers,
            (np.flatnonzero(asking), np.arange(len(pool))) if alone else None,
        )
        return np.concatenate(scores)
