"""Searching sparse rows without making them dense."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, issparse

from nearfar.base.arrays import Floats, Integers, Matrix, blocks
from nearfar.base.resources import Workers
from nearfar.neighbors.search import Neighbors, Search, Summary

_QUERIES_AT_ONCE, _ROUNDING = 64, 1e-12


class SparseSearch:
    """A few queries span a small space. Any row is a point in it, and a height above it."""

    def __init__(self, rows: Matrix) -> None:
        rows = csr_array(rows, dtype=np.float64)
        # An offset would cost the products their digits, and only a well-filled column has one.
        filled = np.flatnonzero(np.bincount(rows.indices) > rows.shape[0] / 2)
        middles = np.median(rows[:: -(-rows.shape[0] // 101)][:, filled].toarray(), axis=0)
        self._center = csr_array((middles, (0 * filled, filled)), shape=(1, rows.shape[1]))
        self.rows = self._centred(rows)
        self._squares = self.rows.multiply(self.rows).sum(axis=1)

    def summarise(
        self,
        queries: Matrix,
        k: int | Integers,
        summary: Callable[[Neighbors], Summary],
        workers: Workers,
        groups: tuple[Integers, Integers] | None = None,
    ) -> list[Summary]:
        """As `Search.summarise`."""
        queries = csr_array(queries, dtype=np.float64)
        depths, found = np.broadcast_to(k, queries.shape[0]), []
        for part in blocks(0, queries.shape[0], _QUERIES_AT_ONCE):
            asked, rows = self.beside(queries[part])
            own = groups and (groups[0][part], groups[1])
            for near in Search(rows).summarise(asked, depths[part], lambda n: n, workers, own):
                numbers = slice(part.start + near.queries.start, part.start + near.queries.stop)
                found.append(summary(near._replace(queries=numbers)))
        return found

    def _centred(self, rows: Matrix) -> Matrix:
        return rows - csr_array(np.ones((rows.shape[0], 1))) @ self._center

    def beside(self, queries: Matrix) -> tuple[Floats, Floats]:
        """Dense queries and rows, with the same distance from each query to each row."""
        queries = self._centred(queries)
        gram = (queries @ queries.T).toarray()
        values, vectors = np.linalg.eigh(gram)
        kept = values > _ROUNDING * values[-1]
        basis = vectors[:, kept] / np.sqrt(values[kept])
        inside = (self.rows @ queries.T).toarray() @ basis
        above = self._squares - np.sum(inside**2, axis=1)
        heights = np.sqrt(np.where(above > _ROUNDING * self._squares, above, 0))
        return np.c_[gram @ basis, np.zeros(len(gram))], np.c_[inside, heights]


def search_of(rows: Matrix) -> Search | SparseSearch:
    return SparseSearch(rows) if issparse(rows) else Search(rows)
