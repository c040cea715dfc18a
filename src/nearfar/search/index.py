"""Exact search over a table, by a metric."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from nearfar.base.arrays import Floats, Integers, Rows, as_rows
from nearfar.base.lazy import is_lazy, map_rows
from nearfar.base.parameters import COUNT, NONE, POSITIVE_SHARE, SHARED_RULES, check
from nearfar.base.resources import SERIAL, require_memory, start_workers
from nearfar.base.wording import count
from nearfar.encoding.unusual import UnusualCells
from nearfar.metric import Metric, metric_of
from nearfar.neighbors.approximate import Approximate
from nearfar.neighbors.search import Neighbors, Search
from nearfar.predictors.rows import KeptRows
from nearfar.search.explanation import Explanation, Shown
from nearfar.storage.archive import VERSION, write_archive

_DERIVED = "_search", "_approximate"


class Index:
    """Rows that can be searched exactly by a learned distance.

    Unlike a :class:`Metric`, it holds the rows, and so does its file.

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
        As given, or else the positions. ``index.ids[rows]`` names what `search` found.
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
        self.metric, self.n_jobs = metric_of(metric), n_jobs
        rows = self._read(X)
        if len(rows) == 0:
            raise ValueError("An Index needs at least one row.")
        self._named, self.ids = ids is not None, _read_ids(ids, 0, len(rows))
        # A copy, or a later change to the user's array would part it from its mapped rows.
        self._rows = rows if rows is X else rows[np.arange(len(rows))]

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Index of {count(len(self), 'row')} in {len(self.metric.components)} dimensions>"

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _DERIVED}

    def search(
        self, X: Rows, k: int = 10, *, recall: float | None = None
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

        Returns
        -------
        distances : ndarray of shape (n_queries, k)
            Nearest first.
        rows : ndarray of int of shape (n_queries, k)
            Positions from 0. Of rows at the same distance, the earlier comes first.
        """
        check("k", k, COUNT)
        check("recall", recall, POSITIVE_SHARE | NONE)
        k = min(k, len(self))
        if is_lazy(X):
            names = [f"{kind}{place}" for kind in ("distance", "row") for place in range(1, k + 1)]
            both = map_rows(self, "_side_by_side", X, names, k=k, recall=recall)
            both = getattr(both, "iloc", both)
            return both[:, :k], both[:, k:].astype(np.intp)
        queries, n_lists = self._read(X), 0
        if recall is not None:
            n_lists, self.recall_ = self._approximate.effort(k, recall)
        if n_lists:
            return self._approximate.find(queries.mapped(), k, n_lists)
        return self._nearest(queries, k)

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
        distances, rows = self._nearest(queries := self._read(X), k)
        weights = np.full(rows.shape, 1 / rows.shape[1])
        return Explanation(rows, weights, distances, Shown(queries, self._rows, rows, self.ids))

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
        if self._named != (ids is not None):
            raise ValueError(
                f"The rows of this Index have {'' if self._named else 'no '}ids, so new rows must "
                f"have {'them too' if self._named else 'none'}."
            )
        rows = self._read(X)
        names = _read_ids(ids, len(self), len(rows))
        if (names.dtype.kind == "U") != (self.ids.dtype.kind == "U"):
            raise ValueError("ids must be all numbers or all text.")
        state = {"_rows": self._rows.joined(rows), "ids": np.append(self.ids, names)}
        if "_search" in vars(self):
            state["_search"] = Search(np.vstack([self._search.rows, rows.mapped()]))
        vars(self).pop("_approximate", None)
        vars(self).update(state)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the metric and the rows to an ``.npz`` file, which :func:`load` reads.

        Parameters
        ----------
        path : str or path
        """
        write_archive(path, {"format": "nearfar.Index", "version": VERSION, **self._entries()})

    @cached_property
    def _search(self) -> Search:
        return Search(self._rows.mapped())

    @cached_property
    def _approximate(self) -> Approximate:
        return Approximate(self._search)

    def _side_by_side(self, X: Rows, k: int, recall: float | None) -> Floats:
        return np.hstack(self.search(X, k, recall=recall))

    def _read(self, X: Rows) -> KeptRows:
        rows = KeptRows.read(self.metric, as_rows(X), unusual := UnusualCells())
        unusual.warn()
        return rows

    def _nearest(self, queries: KeptRows, k: int) -> tuple[Floats, Integers]:
        check("k", k, COUNT)
        k = min(k, len(self))
        require_memory(
            40 * len(queries) * k, f"Listing {k:,} rows for each query", "Pass fewer at a time."
        )
        parts = self._summarise(queries.mapped(), k, lambda near: near.first(k))
        distances, rows = zip((np.empty((0, k)), np.empty((0, k), np.intp)), *parts, strict=True)
        return np.concatenate(distances), np.concatenate(rows)

    def _summarise(self, Z: Floats, k: int, summary: Callable[[Neighbors], Any]) -> list[Any]:
        search = self._search
        with nullcontext(SERIAL) if len(Z) == 1 else start_workers(self.n_jobs) as workers:
            return search.summarise(Z, k, summary, workers)

    def _entries(self) -> dict[str, Any]:
        return (
            self.metric._entries()
            | self._rows.entries()
            | {"ids": self.ids if self._named else None}
        )

    @classmethod
    def _from_entries(cls, entries: dict[str, Any]) -> "Index":
        own = {each.name: entries.pop(each.name) for each in fields(Metric) if each.name in entries}
        metric = Metric._from_entries(own)
        return cls(metric, KeptRows.take_from(entries, metric), entries.pop("ids", None))


def _read_ids(ids: ArrayLike | None, first: int, n_rows: int) -> np.ndarray:
    names = np.arange(first, first + n_rows) if ids is None else np.array(ids, ndmin=1)
    if names.shape != (n_rows,):
        raise ValueError(f"ids must have shape ({n_rows},), one for each row; got {names.shape}.")
    names = np.array(names.tolist()) if names.dtype == object else names
    return names if names.dtype.kind in "iuf" else names.astype(str)
