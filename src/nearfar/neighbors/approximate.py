"""Approximate search in FAISS's inverted lists, with its recall measured on the rows themselves."""

import math
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats, Integers, blocks, row_batches
from nearfar.base.resources import SERIAL
from nearfar.neighbors.search import Search

_PROBES, _ROWS_TO_PLACE_A_LIST, _CELLS_AT_ONCE = 300, 50, 2**22
_MOST_LISTS = 0.1  # of them all


class Approximate:
    """The rows in about sqrt(n) clusters, of which a query looks into the nearest few."""

    def __init__(self, exact: Search) -> None:
        try:
            import faiss
        except ImportError:
            raise ImportError("recall needs FAISS: pip install faiss-cpu.") from None
        self._faiss: Any = faiss
        self._exact, rows = exact, exact.rows
        self._efforts: dict[tuple[int, float], tuple[int, float]] = {}
        n_lists = max(1, min(math.isqrt(len(rows)), len(rows) // _ROWS_TO_PLACE_A_LIST))
        self._shuffled = np.random.default_rng(0).permutation(len(rows))
        self._lists = self._faiss.index_factory(rows.shape[1], f"IVF{n_lists},Flat")
        self._lists.cp.min_points_per_centroid = 1  # or it prints a warning for a few rows
        self._lists.train(exact.in_float32(rows[self._shuffled[: _ROWS_TO_PLACE_A_LIST * n_lists]]))
        for batch in row_batches(rows):
            self._lists.add(exact.in_float32(rows[batch]))

    def effort(self, k: int, recall: float) -> tuple[int, float]:
        """The lists to look into for this recall, and the recall that they gave.

        0 means that the exact search is quicker.
        """
        if (k, recall) not in self._efforts:
            # Each probe finds itself first, which must not count.
            probes = self._exact.rows[self._shuffled[-_PROBES:]]
            depth = min(k + 1, len(self._shuffled))
            limits, n_lists = self._exact.nearest(probes, depth, SERIAL)[0][:, -1:] * (1 + 1e-6), 1
            while True:
                within = self.find(probes, depth, n_lists)[0] <= limits
                found = float(within[:, min(1, depth - 1) :].mean())
                if found >= recall:
                    break
                n_lists = math.ceil(1.4 * n_lists)
                if n_lists > _MOST_LISTS * self._lists.nlist:
                    n_lists, found = 0, 1.0
                    break
            self._efforts[k, recall] = n_lists, found
        return self._efforts[k, recall]

    def find(self, queries: Floats, k: int, n_lists: int) -> tuple[Floats, Integers]:
        """The distances are exact. A query whose lists hold too few rows is searched exactly."""
        distances, rows = np.empty((len(queries), k)), np.empty((len(queries), k), np.intp)
        settings = self._faiss.SearchParametersIVF(nprobe=n_lists)

        for part in blocks(0, len(queries), _CELLS_AT_ONCE // (k * queries.shape[1]) + 1):
            found = self._lists.search(self._exact.in_float32(queries[part]), k, params=settings)[1]
            lengths = np.linalg.norm(self._exact.rows[found] - queries[part, None], axis=2)
            order = np.lexsort((found, lengths))
            distances[part], rows[part] = (
                np.take_along_axis(x, order, 1) for x in (lengths, found)
            )

        if (short := (rows < 0).any(axis=1)).any():
            distances[short], rows[short] = self._exact.nearest(queries[short], k, SERIAL)
        return distances, rows
