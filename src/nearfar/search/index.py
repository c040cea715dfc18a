"""Exact search over a table, by a metric."""

import os
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from nearfar.base.arrays import Booleans, Floats, Integers, Rows, as_rows
from nearfar.base.lazy import is_lazy, map_rows
from nearfar.base.parameters import COUNT, NONE, POSITIVE_SHARE, SHARED_RULES, check
from nearfar.base.resources import require_memory, start_workers
from nearfar.base.threads import CHANGING, cached
from nearfar.base.wording import count
from nearfar.metric import Metric, metric_of, read_rows
from nearfar.neighbors.search import nearest_of_all
from nearfar.search.explanation import Explanation, Shown
from nearfar.search.ids import RowIds
from nearfar.search.rows import MappedRows, workers_for
from nearfar.storage.archive import write_model
from nearfar.storage.parts import part
from nearfar.storage.pickling import Stored

_SHORTEST_RUN, _GROWTH = 256, 8


@part("index")
@dataclass(frozen=True)
class Contents:
    """All that an Index holds. A call takes it once, and so sees no change halfway.

    Added rows form short runs of their own, so that the long ones are neither copied nor prepared
    again. A run joins the one before it once it has an eighth of its length.
    """

    rows: MappedRows  # of the latest run
    ids: RowIds
    earlier: "Contents | None" = None

    def __len__(self) -> int:
        return sum(len(run.rows) for run in self.runs)

    @property
    def runs(self) -> list["Contents"]:
        return [self] if self.earlier is None else [*self.earlier.runs, self]

    @cached
    def all_ids(self) -> RowIds:
        return reduce(RowIds.joined, (run.ids for run in self.runs))

    @cached
    def ids_by_position(self) -> np.ndarray:
        if len(self) == self.ids.n_given:
            return self.all_ids.ids
        ids = np.full(self.ids.n_given, None, dtype=object)
        ids[self.all_ids.positions] = list(self.all_ids.ids)
        return ids

    def added(self, rows: MappedRows, ids: ArrayLike | None) -> "Contents":
        new = self.ids.following(len(rows), ids)
        if not len(rows):
            return self
        earlier: Contents | None = self
        while earlier is not None and len(earlier.rows) < max(_GROWTH * len(rows), _SHORTEST_RUN):
            rows, new, earlier = earlier.rows.joined(rows), earlier.ids.joined(new), earlier.earlier
        return Contents(rows, new, earlier)

    def whole(self) -> "Contents":
        """As one run."""
        latest_first = (run.rows for run in reversed(self.runs))
        return Contents(reduce(lambda later, rows: rows.joined(later), latest_first), self.all_ids)

    def take(self, places: Integers) -> "Contents":
        """The rows at these rising places, as one run."""
        taken = None
        for run in self.runs:
            own, places = places[places < len(run.rows)], places[places >= len(run.rows)]
            taken, places = Contents(run.rows[own], run.ids[own], taken), places - len(run.rows)
        return cast(Contents, taken).whole()

    def positions(self, places: Integers) -> Integers:
        positions, start = np.empty_like(places), 0
        for run in self.runs:
            own = (places >= start) & (places < start + len(run.rows))
            positions[own] = run.ids.positions[places[own] - start]
            start += len(run.rows)
        return positions

    def read(self, X: Rows) -> MappedRows:
        metric = self.rows.metric
        return MappedRows.of(metric, read_rows(metric, as_rows(X)))

    def allowed(self, among: ArrayLike | None) -> list[Booleans] | None:
        """Of each run."""
        if among is None:
            return None
        mask, n = np.asarray(among), self.ids.n_given
        if mask.dtype != bool or mask.shape != (n,):
            raise ValueError(
                f"among must be True or False for each of the {n:,} positions; got "
                f"{mask.dtype} of shape {mask.shape}."
            )
        return [mask[run.ids.positions] for run in self.runs]

    def nearest(
        self,
        queries: Floats,
        k: int,
        n_jobs: int | None,
        allowed: list[Booleans] | None = None,
        recall: float | None = None,
    ) -> tuple[Floats, Integers, float]:
        """Distances, places among the rows of all runs, and the measured recall."""
        n, runs, measured = len(queries), self.runs, 1.0
        require_memory(40 * n * k, f"Listing {k:,} rows for each query", "Pass fewer at a time.")
        if n == 0 or k == 0:
            return np.empty((n, k)), np.empty((n, k), np.intp), measured
        searches, found = [run.rows.search for run in runs], []
        if recall is not None and allowed is None and k <= len(runs[0].rows):
            with start_workers(n_jobs) as workers:  # the short runs are searched exactly
                first, measured = runs[0].rows.roughly_nearest(queries, k, recall, workers)
            found.append(first)
        with workers_for(queries, n_jobs) as workers:
            for place in range(len(found), len(runs)):
                # A query passes over its own group.
                groups = (np.zeros(n, np.intp), allowed[place].astype(np.intp)) if allowed else None
                found.append(searches[place].nearest(queries, k, workers, groups))
        return *nearest_of_all(searches, found, queries, k), measured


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
        return len(self._contents)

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
        k = min(k, len(contents) if allowed is None else sum(map(np.count_nonzero, allowed)))
        if is_lazy(X):
            names = [f"{kind}{place}" for kind in ("distance", "row") for place in range(1, k + 1)]
            both = map_rows(self, "_side_by_side", X, names, k=k, recall=recall, among=among)
            both = getattr(both, "iloc", both)
            return both[:, :k], both[:, k:].astype(np.intp)
        queries = contents.read(X).points
        distances, places, measured = contents.nearest(queries, k, self.n_jobs, allowed, recall)
        if recall is not None:
            self.recall_ = measured
        return distances, contents.positions(places)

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
        queries, k = contents.read(X), min(k, len(contents))
        distances, places, _ = contents.nearest(queries.points, k, self.n_jobs)
        listed = np.unique(places)
        cases, places = contents.take(listed), np.searchsorted(listed, places)
        shown = Shown(queries, cases.rows, places, cases.ids.ids)
        weights = np.full(places.shape, 1 / k)
        return Explanation(cases.ids.positions[places], weights, distances, shown)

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
        given = self._contents.read(X)
        rows = MappedRows.of(given.metric, given.cells.trimmed())
        with CHANGING:
            self._contents = self._contents.added(rows, ids)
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
            self._contents = old.take(np.flatnonzero(old.all_ids.others(ids)))
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the metric and the rows to an ``.npz`` file, which :func:`load` reads.

        Parameters
        ----------
        path : str or path
        """
        write_model(path, "Index", contents=self._contents.whole())

    @classmethod
    def _from_fields(cls, contents: Contents) -> Self:
        self = object.__new__(cls)
        self.n_jobs, self._contents = None, contents
        return self

    def _side_by_side(self, X: Rows, **options: Any) -> Floats:
        return np.hstack(self.search(X, **options))
