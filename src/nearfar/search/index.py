"""Exact search over a table, by a metric."""

import os
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from nearfar.base.arrays import Booleans, Floats, Integers, Rows, as_rows
from nearfar.base.lazy import is_lazy, map_rows
from nearfar.base.parameters import COUNT, NONE, POSITIVE_SHARE, SHARED_RULES, check
from nearfar.base.resources import require_memory
from nearfar.base.threads import CHANGING, cached
from nearfar.base.wording import count
from nearfar.metric import Metric, metric_of, read_rows
from nearfar.search.explanation import Explanation, Shown
from nearfar.search.ids import RowIds
from nearfar.search.rows import MappedRows
from nearfar.storage.archive import write_model
from nearfar.storage.parts import part
from nearfar.storage.pickling import Stored


@part("index")
@dataclass(frozen=True)
class Contents:
    """All that an Index holds. A call takes it once, and so sees no change halfway."""

    rows: MappedRows
    ids: RowIds

    @cached
    def ids_by_position(self) -> np.ndarray:
        if len(self.rows) == self.ids.n_given:
            return self.ids.ids
        ids = np.full(self.ids.n_given, None, dtype=object)
        ids[self.ids.positions] = list(self.ids.ids)
        return ids

    def read(self, X: Rows) -> MappedRows:
        metric = self.rows.metric
        return MappedRows.of(metric, read_rows(metric, as_rows(X)))

    def allowed(self, among: ArrayLike | None) -> Booleans | None:
        if among is None:
            return None
        mask, n = np.asarray(among), self.ids.n_given
        if mask.dtype != bool or mask.shape != (n,):
            raise ValueError(
                f"among must be True or False for each of the {n:,} positions; got "
                f"{mask.dtype} of shape {mask.shape}."
            )
        return mask[self.ids.positions]

    def nearest(
        self, queries: MappedRows, k: int, allowed: Booleans | None, n_jobs: int | None
    ) -> tuple[Floats, Integers]:
        """Distances, and places among `rows`."""
        n = len(queries)
        require_memory(40 * n * k, f"Listing {k:,} rows for each query", "Pass fewer at a time.")
        if n == 0 or k == 0:
            return np.empty((n, k)), np.empty((n, k), np.intp)
        # A query passes over its own group.
        groups = None if allowed is None else (np.zeros(n, np.intp), allowed.astype(np.intp))
        parts = self.rows.summarise(queries.points, k, lambda near: near.first(k), n_jobs, groups)
        distances, places = map(np.concatenate, zip(*parts, strict=True))
        return distances, places


class Index(Stored):
    """Rows that can be searched exactly by a learned distance.

    Unlike a :class:`Metric`, it holds the rows, and so does its file. Threads may search it while
    others add or remove rows.

    Parameters
    ----------
    metric : Metric or fitted learner
    X : frame, array-like or sparse matrix of shape (n_samples, n_features)
    ids : array-like of shape (n_samples,), optional
        A number or text for each row, by which `explain` names it.
    n_jobs : int or None, default=None
        The threads; None uses every core. It never changes the result.

    Attributes
    ----------
    metric : Metric
    ids : ndarray of shape (n_samples,)
        As given, or else the positions. ``index.ids[rows]`` names what `search` found. A removed
        row's is None.
    recall_ : float
        After an approximate search, its measured recall.

    Examples
    --------
    >>> import nearfar as nf
    >>> index = nf.Index(nf.Metric([[1, 0], [0, 10]]), [[0, 1], [3, 0]], ids=["up", "right"])
    >>> distances, rows = index.search([[0, 0]], k=2)
    >>> distances, index.ids[rows].tolist()
    (array([[ 3., 10.]]), [['right', 'up']])
    """

    def __init__(
        self, metric: Any, X: Rows, ids: ArrayLike | None = None, *, n_jobs: int | None = None
    ) -> None:
        check("n_jobs", n_jobs, SHARED_RULES["n_jobs"])
        metric = metric_of(metric)
        rows = read_rows(metric, as_rows(X)).trimmed()
        if len(rows) == 0:
            raise ValueError("An Index needs at least one row.")
        self.n_jobs = n_jobs
        self._contents = Contents(MappedRows(metric, rows.values), RowIds.of(len(rows), ids))

    def __len__(self) -> int:
        return len(self._contents.rows)

    def __repr__(self) -> str:
        return f"<Index of {count(len(self), 'row')} in {len(self.metric.components)} dimensions>"

    @property
    def metric(self) -> Metric:
        return self._contents.rows.metric

    _fitted_metric = metric

    @property
    def ids(self) -> np.ndarray:
        return self._contents.ids_by_position

    def search(
        self, X: Rows, k: int = 10, *, recall: float | None = None, among: ArrayLike | None = None
    ) -> tuple[Floats, Integers]:
        """The `k` nearest rows to each row of X.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_queries, n_features)
            One vector counts as one row. A Dask array or frame gives lazy results.
        k : int, default=10
            If there are fewer rows, all are given.
        recall : float, optional
            Search faster and approximately, through FAISS, aiming to find this share of the `k`
            nearest. `recall_` then holds the share that it found for some of the index's own rows.
            Where the exact search would be quicker, it is used, and `recall_` is 1.
        among : array-like of bool of shape (len(ids),), optional
            Search only the rows at these positions. Such a search is always exact.

        Returns
        -------
        distances : ndarray of shape (n_queries, k)
            Nearest first.
        rows : ndarray of int of shape (n_queries, k)
            Positions from 0. Of rows at the same distance, the earlier comes first.
        """
        check("k", k, COUNT)
        check("recall", recall, POSITIVE_SHARE | NONE)
        contents = self._contents
        allowed = contents.allowed(among)
        k = min(k, len(contents.rows) if allowed is None else int(allowed.sum()))
        if is_lazy(X):
            names = [f"{kind}{place}" for kind in ("distance", "row") for place in range(1, k + 1)]
            both = map_rows(self, "_side_by_side", X, names, k=k, recall=recall, among=among)
            both = getattr(both, "iloc", both)
            return both[:, :k], both[:, k:].astype(np.intp)
        queries, n_lists = contents.read(X), 0
        if recall is not None:
            exact = allowed is not None
            n_lists, self.recall_ = (
                (0, 1.0) if exact else contents.rows.approximate.effort(k, recall)
            )
        if n_lists:
            distances, places = contents.rows.approximate.find(queries.points, k, n_lists)
        else:
            distances, places = contents.nearest(queries, k, allowed, self.n_jobs)
        return distances, contents.ids.positions[places]

    def explain(self, X: Rows, k: int = 10) -> Explanation:
        """What `search` finds, with the columns that set each row apart from its query.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_queries, n_features)
            One vector counts as one row.
        k : int, default=10

        Returns
        -------
        Explanation
        """
        check("k", k, COUNT)
        contents = self._contents
        queries, k = contents.read(X), min(k, len(contents.rows))
        distances, places = contents.nearest(queries, k, None, self.n_jobs)
        shown = Shown(queries, contents.rows, places, contents.ids.ids)
        weights = np.full(places.shape, 1 / k)
        return Explanation(contents.ids.positions[places], weights, distances, shown)

    def add(self, X: Rows, ids: ArrayLike | None = None) -> Self:
        """Add rows, whose positions follow those of the others.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_samples, n_features)
            One vector counts as one row, and its ID can be given bare.
        ids : array-like of shape (n_samples,), optional
            Needed if the other rows have them.

        Returns
        -------
        self
        """
        rows = self._contents.read(X)
        with CHANGING:
            old = self._contents
            self._contents = Contents(old.rows.joined(rows), old.ids.extended(len(rows), ids))
        return self

    def remove(self, ids: ArrayLike) -> Self:
        """Remove rows and their cells. The others keep their positions, and the metric stays.

        Parameters
        ----------
        ids : array-like
            Every row that has one of these is removed. Without IDs, give positions.

        Returns
        -------
        self
        """
        with CHANGING:
            old = self._contents
            kept = np.flatnonzero(old.ids.others(ids))
            self._contents = Contents(old.rows[kept], old.ids[kept])
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the metric and the rows to an ``.npz`` file, which :func:`load` reads.

        Parameters
        ----------
        path : str or path
        """
        write_model(path, "Index", contents=self._contents)

    @classmethod
    def _from_fields(cls, contents: Contents) -> Self:
        self = object.__new__(cls)
        self.n_jobs, self._contents = None, contents
        return self

    def _side_by_side(self, X: Rows, **options: Any) -> Floats:
        return np.hstack(self.search(X, **options))
