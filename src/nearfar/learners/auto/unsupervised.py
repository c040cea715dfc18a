"""With nothing to learn from, a shorter row should keep the neighbours of the whole one."""

from typing import Any

import numpy as np

from nearfar.base.arrays import Matrix
from nearfar.fitting import Task
from nearfar.fitting.space import column_units
from nearfar.neighbors.sparse import search_of
from nearfar.supervision import Pairs, Unsupervised

_NEIGHBORS, _MOST_ROWS = 10, 10_000


class OwnNeighbors(Unsupervised):
    """Stands for the pairs that `neighbor_pairs` will find."""

    def __getitem__(self, rows: Any) -> "OwnNeighbors":
        return OwnNeighbors(len(self.known[rows]))


class NeighborPairs(Pairs):
    """Each of some rows, with one of its nearest."""


def neighbor_pairs(task: Task, X: Matrix, scale: str | None) -> tuple[NeighborPairs, str | None]:
    """Also gives the scale of that distance: by default the raw one, unless X is a mixed table."""
    if scale == "auto":
        scale = "global" if task.space.sources is None else "columns"
    rows = np.sort(task.rng.permutation(X.shape[0])[:_MOST_ROWS])
    Z = (
        X[rows] / column_units(task.space.units, task.space.sources)
        if scale == "columns"
        else X[rows]
    )
    k, own = min(_NEIGHBORS, len(rows) - 1), (np.arange(len(rows)),) * 2
    found = search_of(Z).summarise(Z, k, lambda near: near.first(k)[1], task.workers, own)
    indices = np.c_[rows.repeat(k), rows[np.concatenate(found).ravel()]]
    return NeighborPairs(indices, np.ones(len(indices)), n_samples=X.shape[0]), scale
