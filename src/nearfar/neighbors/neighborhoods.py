"""Each query's nearest cases in k places, and their weighted mean.

Where more cases tie for the last places than there are places, several share one. So all of them
count, by their numbers, and no order of the cases decides.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from nearfar.base.arrays import Floats, Integers
from nearfar.neighbors.kriging import Kernel, krige
from nearfar.neighbors.search import Neighbors


class Outcomes(NamedTuple):
    """Each case's number; or its class, from 0."""

    values: np.ndarray
    n_classes: int = 0


class Weighed(NamedTuple):
    answers: Any  # each query's mean; or the classes' shares, as a sparse matrix
    spreads: Floats  # the error that the cases' targets lead one to expect
    weights: Floats  # (queries, k)


class Neighborhoods(NamedTuple):
    """The first three have the shape (queries, k). An empty place has a precision of 0."""

    rows: Integers  # a case in each place
    distances: Floats
    precisions: Floats  # the total weight of the cases in each place
    outcomes: Any  # the mean in each place, end to end; or its classes' shares

    @classmethod
    def of(
        cls, near: Neighbors, k: int, outcomes: Outcomes, weights: Floats | None = None
    ) -> "Neighborhoods":
        """`weights` are those of the entries of `near`."""
        weights = np.ones(len(near.rows)) if weights is None else weights
        places, size = places_of(near, k), near.n_queries * k
        rows, distances = np.zeros(size, np.intp), np.full(size, np.inf)
        rows[places[::-1]], distances[places[::-1]] = near.rows[::-1], near.distances[::-1]
        precisions = np.bincount(places, weights, size).astype(float)
        shares = weights / np.where(precisions > 0, precisions, 1)[places]
        values = outcomes.values[near.rows]
        if outcomes.n_classes:
            starts = np.searchsorted(places, np.arange(size + 1))
            means = csr_array((shares, values, starts), (size, outcomes.n_classes))
        else:
            means = np.bincount(places, shares * values, size)
        return cls(rows.reshape(-1, k), distances.reshape(-1, k), precisions.reshape(-1, k), means)

    def every(self, step: int) -> "Neighborhoods":
        places = np.arange(self.rows.size).reshape(self.rows.shape)[::step].ravel()
        parts: Any = [each[::step].copy() for each in self[:3]]
        return Neighborhoods._make([*parts, self.outcomes[places]])

    def weigh(self, cases: Floats, kernels: Sequence[Kernel]) -> list[Weighed]:
        """Under each kernel."""
        (n, k), numbers = self.rows.shape, isinstance(self.outcomes, np.ndarray)
        values = self.outcomes.reshape(n, k) if numbers else np.zeros((n, k))

        def answers(weights: Floats) -> Any:
            if numbers:
                return np.einsum("qk,qk->q", weights, values)
            places = weights.ravel(), np.arange(n * k), np.arange(n + 1) * k
            return csr_array(places, (n, n * k)) @ self.outcomes

        units = np.ldexp(0.5, np.frexp(np.abs(values).max(axis=1))[1])  # so no square overflows
        solved = zip(*krige(cases, *self[:3], values / units[:, None], kernels), strict=True)
        return [Weighed(answers(weights), units * spreads, weights) for weights, spreads in solved]


def places_of(near: Neighbors, k: int) -> Integers:
    """Each entry's place, counted through all the queries."""
    owners, counts = near.owners, np.diff(near.starts)
    ranks = np.arange(len(owners)) - near.starts[owners]
    if counts.max(initial=0) > k:
        n_sure = np.bincount(owners, near.shares == 1, len(counts)).astype(np.intp)[owners]
        shared = n_sure + (ranks - n_sure) * (k - n_sure) // np.maximum(counts[owners] - n_sure, 1)
        ranks = np.where(ranks < n_sure, ranks, shared)
    return owners * k + ranks


def stacked(answers: Sequence[Any]) -> Any:
    if len(answers) == 1:
        return answers[0]
    dense = isinstance(answers[0], np.ndarray)
    return np.concatenate(answers) if dense else csr_array(vstack(answers, format="csr"))
