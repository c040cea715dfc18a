"""The rows with the largest inner products, by the shared search."""

import numpy as np

from nearfar.base.arrays import Floats, Integers, blocks
from nearfar.base.linalg import unit_rows
from nearfar.base.resources import Workers
from nearfar.neighbors.search import Search

_CELLS_AT_ONCE = 2**23


class ProductSearch:
    """One more column gives all rows the same length. The nearest then has the largest product."""

    def __init__(self, rows: Floats) -> None:
        rows = np.asarray(rows, np.float64)
        squares = np.einsum("ij,ij->i", rows, rows)
        self._length = np.sqrt(squares.max()) or 1.0
        self._search = Search(np.c_[rows, np.sqrt(squares.max() - squares)])

    def best(self, queries: Floats, k: int, workers: Workers) -> tuple[Floats, Integers]:
        """Each query's products, for a query of unit length, and rows. Ties go by row number."""
        k, asked = min(k, len(self._search.rows)), self._length * unit_rows(queries)
        asked = np.c_[asked, np.zeros(len(asked))]
        distances, rows = self._search.nearest(asked, k, workers)
        return self._length - distances**2 / (2 * self._length), rows


def largest_products(queries: Floats, rows: Floats, k: int, workers: Workers) -> Integers:
    """Of any number of rows, which are read a part at a time, so a memory map is never copied."""
    products, found = np.empty((len(queries), 0)), np.empty((len(queries), 0), np.intp)
    for part in blocks(0, len(rows), max(_CELLS_AT_ONCE // rows.shape[1], 1)):
        new, numbers = ProductSearch(rows[part]).best(queries, k, workers)
        products, found = np.c_[products, new], np.c_[found, numbers + part.start]
        order = np.argsort(-products, axis=1, kind="stable")[:, :k]
        products, found = (np.take_along_axis(each, order, axis=1) for each in (products, found))
    return found
