"""Contrastive's batches where matching pairs overlap, and so do not form classes."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from nearfar.base.arrays import Floats, Integers
from nearfar.base.linalg import weighted_scatter
from nearfar.fitting import Task
from nearfar.fitting.parts.scatter import alike
from nearfar.learners.contrastive.batches import MOST_VALIDATION_ROWS, Batches
from nearfar.supervision import Pairs, TooLittleSupervision


def batches_of(all_classmates: bool, normalize: bool, batch_size: int, task: Task) -> Batches:
    task = replace(task, supervision=alike(task.supervision))
    kind = MatchBatches if isinstance(task.supervision, Pairs) else Batches
    return kind(all_classmates, normalize, batch_size, task)


class MatchBatches(Batches):
    """A row's classmates are the rows that it is listed with."""

    def _read(self, given: Pairs) -> Integers:
        members, places = np.unique(given.indices, return_inverse=True)
        if len(members) < 4:
            raise TooLittleSupervision("The similar pairs need at least four rows among them.")
        self._pairs, self._weights = places.reshape(-1, 2), given.weights
        ends, weights = self._pairs.ravel(), given.weights.repeat(2)
        self._graph = csr_array((np.ones(len(ends), bool), (ends, self._pairs[:, ::-1].ravel())))
        self._row_weights = np.bincount(ends, weights) / np.bincount(ends)
        return members

    def _within(self, rows: Integers) -> Floats:
        inside = self._inside(rows)
        (left, right), weights = self._sketch[self._pairs[inside].T], self._weights[inside]
        return weighted_scatter((left - right) / 2, weights / weights.sum())

    def _evaluate(
        self, factor: Floats, temperature: float, rows: Integers, n_anchors: int | None = None
    ) -> tuple[float, Floats]:
        graph, weights = self._graph[rows][:, rows], self._row_weights[rows[:n_anchors]]
        return self._loss(factor, temperature, self._X[rows], graph, weights, n_anchors is None)

    def _epoch(self, rows: Integers, size: int, rng: np.random.Generator) -> list[Integers]:
        pairs = rng.permutation(self._pairs[self._inside(rows)])
        count = 1 if len(rows) <= size else -(-2 * len(pairs) // size)
        return [np.unique(batch) for batch in np.array_split(pairs, count)]

    def _validation_rows(self) -> Integers:
        """A seventh of the rows that come first in a pair, as queries do. One pair always stays."""
        firsts = self._rng.permutation(np.setdiff1d(self._pairs[:, 0], self._pairs[-1]))
        return firsts[: np.clip(len(firsts) // 7, 1, MOST_VALIDATION_ROWS)]

    def _inside(self, rows: Integers) -> Integers:
        return np.flatnonzero(np.isin(self._pairs, rows).all(axis=1))
