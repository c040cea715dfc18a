"""Approximate search in FAISS's inverted lists, with its recall measured on the rows themselves."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats, Integers, blocks, row_batches
from nearfar.base.resources import Workers
from nearfar.neighbors.search import Search

_PROBES, _ROWS_TO_PLACE_A_LIST, _CELLS_AT_ONCE = 300, 50, 2**22
_MOST_LISTS = 0.1  # of them all
_JUMP = 2  # in distance, from a probe's last near copy to the next row


class Approximate:
    """The rows in about sqrt(n) clusters, of which a query looks into the nearest few.

    Some rows stand in for new queries. Such a probe passes over itself and its near copies, which
    any list would find, and these do not place the clusters either.
    """

    def __init__(self, exact: Search, workers: Workers) -> None:
        try:
            import faiss
        except ImportError:
            raise ImportError("recall needs FAISS: pip install faiss-cpu.") from None
        self._faiss: Any = faiss
        self.exact, rows = exact, exact.rows
        self._efforts: dict[tuple[int, float], tuple[int, float]] = {}
        n_lists = max(1, min(math.isqrt(len(rows)), len(rows) // _ROWS_TO_PLACE_A_LIST))
        shuffled = np.random.default_rng(0).permutation(len(rows))
        self._probes = rows[shuffled[-_PROBES:]]
        self._n_copies, copies = _near_copies(exact, self._probes, 2 * n_lists, workers)
        shuffled = shuffled[np.argsort(np.isin(shuffled, copies), kind="stable")]
        self._lists = self._faiss.index_factory(rows.shape[1], f"IVF{n_lists},Flat")
        self._lists.cp.min_points_per_centroid = 1  # or it prints a warning for a few rows
        with self._threads(workers):
            self._lists.train(exact.in_float32(rows[shuffled[: _ROWS_TO_PLACE_A_LIST * n_lists]]))
            for batch in row_batches(rows):
                self._lists.add(exact.in_float32(rows[batch]))

    def effort(self, k: int, recall: float, workers: Workers) -> tuple[int, float]:
        """The lists to look into for this recall, and the recall that they gave.

        0 means that the exact search is quicker.
        """
        if (k, recall) not in self._efforts:
            found = self._recalls(k, workers)
            means, errors = found.mean(axis=0), found.std(axis=0) / math.sqrt(len(found))
            enough = np.flatnonzero(means - errors >= recall).tolist()
            best = (enough[0] + 1, float(means[enough[0]])) if enough else (0, 1.0)
            self._efforts[k, recall] = best
        return self._efforts[k, recall]

    def find(
        self, queries: Floats, k: int, n_lists: int, workers: Workers
    ) -> tuple[Floats, Integers]:
        """The distances are exact. A query whose lists hold too few rows is searched exactly."""
        distances, rows = np.empty((len(queries), k)), np.empty((len(queries), k), np.intp)
        settings = self._faiss.SearchParametersIVF(nprobe=n_lists)

        for part in blocks(0, len(queries), _CELLS_AT_ONCE // (k * queries.shape[1]) + 1):
            with self._threads(workers):
                single = self.exact.in_float32(queries[part])
                found = self._lists.search(single, k, params=settings)[1]
            lengths = np.linalg.norm(self.exact.rows[found] - queries[part, None], axis=2)
            order = np.lexsort((found, lengths))
            distances[part], rows[part] = (
                np.take_along_axis(x, order, 1) for x in (lengths, found)
            )

        if (short := (rows < 0).any(axis=1)).any():
            distances[short], rows[short] = self.exact.nearest(queries[short], k, workers)
        return distances, rows

    def _recalls(self, k: int, workers: Workers) -> Floats:
        """Each probe's, with one list, with two, and so on. Rows that tie are as good."""
        most, n = max(int(_MOST_LISTS * self._lists.nlist), 1), len(self.exact.rows)
        if self._n_copies.max() + k > n:
            return np.zeros((1, 1))
        depth = min(int(self._n_copies.max()) + 4 * k, n)
        distances, rows = self.exact.nearest(self._probes, depth, workers)
        limits = np.take_along_axis(distances, self._n_copies[:, None] + k - 1, axis=1)
        wanted = (np.arange(depth) >= self._n_copies[:, None]) & (distances <= limits)
        numbers, places = np.unique(rows[wanted], return_inverse=True)
        with self._threads(workers):
            search = self._lists.quantizer.search
            homes = search(self.exact.in_float32(self.exact.rows[numbers]), 1)[1][places, 0]
            visited = search(self.exact.in_float32(self._probes), most)[1]
        counts = np.zeros((len(rows), self._lists.nlist))
        np.add.at(counts, (wanted.nonzero()[0], homes), 1)
        return np.minimum(np.take_along_axis(counts, visited, axis=1).cumsum(axis=1) / k, 1)

    @contextmanager
    def _threads(self, workers: Workers) -> Iterator[None]:
        """OpenMP keeps this setting for each thread that calls it."""
        before = self._faiss.omp_get_max_threads()
        self._faiss.omp_set_num_threads(workers.count)
        try:
            yield
        finally:
            self._faiss.omp_set_num_threads(before)


def _near_copies(
    exact: Search, probes: Floats, depth: int, workers: Workers
) -> tuple[Integers, Integers]:
    """How many rows lie before each probe's last jump in distance, with itself; and those rows."""
    distances, rows = exact.nearest(probes, min(depth, len(exact.rows)), workers)
    jumps = distances[:, 1:] > _JUMP * distances[:, :-1]
    counts = (jumps * np.arange(1, rows.shape[1])).max(axis=1, initial=1)
    counts = np.maximum(counts, (distances == 0).sum(axis=1))
    return counts, rows[np.arange(rows.shape[1]) < counts[:, None]]
