"""The reasons for some answers, the cases behind them, and how each differs from its query."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, repeat, starmap, takewhile
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Floats, Integers, blocks, runs
from nearfar.base.resources import require_memory
from nearfar.base.wording import show_values
from nearfar.encoding.encoded import Encoded
from nearfar.encoding.moves import TellingWords, column_moves, differing
from nearfar.search.reasons import Breakdowns, Ends, Reason
from nearfar.search.rows import MappedRows
from nearfar.storage.parts import part
from nearfar.storage.pickling import Stored

_SHOWN_CASES, _SHOWN_REASONS, _LONGEST_CELL = 5, 5, 40
_LEAST_SHARE, _CELLS_AT_ONCE = 0.02, 2**21


@part("shown")
class Shown(NamedTuple):
    """What an explanation needs in order to speak in the user's own values."""

    queries: MappedRows
    cases: MappedRows
    found: Integers  # (queries, k): places among `cases`
    ids: np.ndarray  # of each case
    targets: np.ndarray | None = None  # of each case
    headlines: Any = None  # each query's answer, in words
    copies: Integers | None = None  # how many equal rows each case stands for
    moved: Floats | None = None  # (queries, k): the targets at each query's date
    others: tuple[tuple[Floats, Integers], ...] = ()  # other components, each with its queries
    answers: Any = None  # the predictor's
    breakdowns: Breakdowns | None = None


class Difference(NamedTuple):
    """A column that sets a case apart from its query."""

    column: str
    share: float
    query: Any
    case: Any
    words: tuple[str, ...] = ()  # of a text: those that count most, +of the case or -of the query

    def __str__(self) -> str:
        if self.case is ...:
            return self.column
        case, query = show_values([self.case, self.query])
        words = " ".join(self.words)
        if max(len(case), len(query)) > _LONGEST_CELL:
            same = len(list(takewhile(bool, map(str.__eq__, case, query))))
            start = 0 if same < _LONGEST_CELL - 10 else same - _LONGEST_CELL // 2
            case, query = _excerpt(case, start), _excerpt(query, start)
            if words and self.case is not None:  # they say more than the query's first words
                return f'{self.column} "{case}" ({words})'
        return f"{self.column} {case} (not {query}{f': {words}' * bool(words)})"


def _excerpt(text: str, start: int) -> str:
    end = start + _LONGEST_CELL
    return "..." * (start > 0) + text[start:end] + "..." * (len(text) > end)


class Case(NamedTuple):
    """One of the rows behind an answer."""

    row: int
    id: Any
    weight: float
    distance: float
    target: Any
    copies: int
    differences: list[Difference]
    moved: float | None = None  # the target at the query's date, if there is a trend


def counted_from_one(case: Case, row: int | None = None) -> Case:
    """As the command counts rows. An ID that is only the position follows it."""
    number = 1 + (case.row if row is None else row)
    return case._replace(row=number, id=number if case.id == case.row else case.id)


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Stored):
    """The reasons for each answer, and its cases. ``why[i]`` is that of one query.

    It prints as tables, and in a notebook it is a page. A predictor's explanation holds the
    predictor as it was, with all its training rows, and so does its pickle.

    Attributes
    ----------
    rows : ndarray of int of shape (n_queries, k)
        The cases, as positions from 0 among the rows that were fitted and added: heaviest first
        from a predictor, and nearest first from an :class:`Index`. Rows that are equal in every
        cell and in their target are one case, at the first of their positions. A predictor lists
        128 cases, and more where cases tie for the last place. A query that has fewer than the
        others is padded with weights of 0.
    weights : ndarray of shape (n_queries, k)
        They sum to 1. A case that stands behind another may have a negative weight. These can be
        large, and the other weights then sum to well over 1. From an :class:`Index` they are equal.
    distances : ndarray of shape (n_queries, k)

    Examples
    --------
    >>> import nearfar as nf
    >>> metric = nf.Metric([[1, 0], [0, 2]], feature_names=["width", "height"])
    >>> why = nf.Index(metric, [[3, 2], [0, 9]]).explain([[0, 0]])
    >>> print(why[0])
    row  distance  differs most in
      0         5  height 2 (not 0), width 3 (not 0)
      1        18  height 9 (not 0)
    >>> why[0].shares[0]
    array([0.36, 0.64])
    """

    rows: Integers
    weights: Floats
    distances: Floats
    _shown: Shown
    _queries: Any = None  # the numbers of those in `_shown` that are meant, if not all

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, queries: Any) -> "Explanation":
        if self.rows.ndim == 1:
            raise TypeError("This explains one query. Its cases are in .cases() and .rows.")
        if isinstance(queries, tuple):
            raise TypeError(
                "An Explanation is indexed by queries alone. Slice .rows or .weights for cases."
            )
        parts = (each[queries] for each in (self.rows, self.weights, self.distances))
        rows, weights, distances = parts
        return Explanation(rows, weights, distances, self._shown, self._numbers[queries])

    @property
    def ids(self) -> np.ndarray:
        """The cases' IDs: as given; else a predictor's pandas index; else as `rows`."""
        return self._shown.ids[self._places]

    @property
    def targets(self) -> np.ndarray | None:
        """The cases' targets or classes; with a trend, moved to the query's date.

        From an :class:`Index`, None.
        """
        if self._shown.moved is not None:
            return self._shown.moved[self._numbers]
        return None if self._shown.targets is None else self._shown.targets[self._places]

    @property
    def contributions(self) -> Floats:
        """Each of `columns`' signed part in each answer, of shape (n_queries, n_columns).

        The answer is ``base_value + contributions.sum(axis=1)``: a regressor's prediction, or the
        probability of `explained_class`. They are Shapley values of the whole predictor, estimated
        with a fixed seed. Each row's are worked out when they are first asked for, which takes as
        long as predicting about 350 rows. Embeddings and rows of over 250 columns have none.
        """
        found = list(map(self._breakdowns().contributions, np.ravel(self._numbers).tolist()))
        return np.reshape(found, (*self.rows.shape[:-1], len(self.columns)))

    @property
    def base_value(self) -> Floats:
        """The mean answer for a sample of the training rows, of shape (n_queries,).

        It is the same for all queries that have the same `explained_class`.
        """
        return self._for_each_query([each.base_value for each in self._ends()])

    @property
    def explained_class(self) -> np.ndarray:
        """The class whose probability `contributions` explain, of shape (n_queries,).

        Of two classes it is always ``classes_[1]``, and of more the predicted one. For a number
        it is None.
        """
        return self._for_each_query([each.explained_class for each in self._ends()])

    @property
    def case_share(self) -> Floats:
        """A predictor's answer is ``case_share * from_cases + (1 - case_share) * from_trees``.

        A number is then kept at 0 or more, if every target is.
        """
        return self._of_answers("case_share")

    @property
    def from_cases(self) -> Floats:
        """``(weights * targets).sum(axis=1)``; or each class's weight, as a probability."""
        return self._of_answers("from_cases")

    @property
    def from_trees(self) -> Floats:
        """The trees' number or probabilities. Where they have no share, it is `from_cases`."""
        return self._of_answers("from_trees")

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the table's columns that the metric reads."""
        return self._shown.cases.cells.encoding.sources[0]

    @property
    def shares(self) -> Floats:
        """Each of `columns`' share in each case's distance, of shape (n_queries, k, n_columns).

        A column counts by how far the query would move if that column alone were the case's. The
        shares are never negative, and sum to 1 unless the two rows are the same.
        """
        shape = (*self.rows.shape, len(self.columns))
        require_memory(16 * math.prod(shape), "Every case's shares", "Take why[i].shares.")
        batches = self._batches(self.rows.shape[-1])
        shares = list(starmap(self._shares, batches))
        return np.concatenate(shares).reshape(shape)

    def reasons(self, n: int = _SHOWN_REASONS) -> list[Any]:
        """The largest `contributions`, up or down, with the query's own values.

        Parameters
        ----------
        n : int, default=5

        Returns
        -------
        list of named tuples
            With `column`, `value` and `contribution`. Of several queries, there is such a list
            for each.
        """
        names, numbers = self.columns, np.atleast_1d(self._numbers)
        sizes = np.atleast_2d(self.contributions)
        largest = np.argsort(-np.abs(sizes), axis=1, kind="stable")[:, :n].tolist()
        cells = cache(self._shown.queries.cells[numbers].cells)
        found = [
            [Reason(names[p], cells(names[p])[query], sizes[query, p].item()) for p in places]
            for query, places in enumerate(largest)
        ]
        return found[0] if self.rows.ndim == 1 else found

    def cases(self, n: int = _SHOWN_CASES) -> list[Any]:
        """The first cases, each with the columns that set it apart, largest share first.

        Parameters
        ----------
        n : int, default=5

        Returns
        -------
        list of named tuples
            With `row`, `id`, `weight`, `distance`, `target`, `copies`, `differences` and, with a
            trend, the target `moved` to the query's date. Each difference has a `column`, a
            `share`, the `query`'s and the `case`'s value, and for a
            text the `words` that count most: +word is the case's, and -word the query's. Of
            several queries, there is such a list for each.
        """
        shown, n = self._shown, len(range(self.rows.shape[-1])[:n])
        places = self._places[..., :n].ravel()
        cases = list(
            map(
                Case,
                self.rows[..., :n].ravel().tolist(),
                shown.ids[places].tolist() if shown.ids.dtype.kind != "M" else shown.ids[places],
                self.weights[..., :n].ravel().tolist(),
                self.distances[..., :n].ravel().tolist(),
                repeat(None) if shown.targets is None else shown.targets[places].tolist(),
                repeat(1) if shown.copies is None else shown.copies[places].tolist(),
                chain.from_iterable(starmap(self._differences, self._batches(n) if n else ())),
                repeat(None)
                if shown.moved is None
                else shown.moved[self._numbers, :n].ravel().tolist(),
            )
        )
        return (
            cases if self.rows.ndim == 1 else [cases[i * n : (i + 1) * n] for i in range(len(self))]
        )

    def __repr__(self) -> str:
        from nearfar.search.printing import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from nearfar.search.page import as_html

        return as_html(self)

    @property
    def _numbers(self) -> Any:
        return np.arange(len(self._shown.found)) if self._queries is None else self._queries

    @property
    def _places(self) -> Integers:
        return self._shown.found[self._numbers]

    def _of_answers(self, name: str) -> Floats:
        if self._shown.answers is None:
            raise AttributeError(f"Only a predictor's explanation has {name}.")
        return getattr(self._shown.answers, name)[self._numbers]

    def _breakdowns(self) -> Breakdowns:
        if (breakdowns := self._shown.breakdowns) is None:
            raise AttributeError(
                "Only a predictor's explanation has contributions, and not one that was pickled "
                "before nearfar 0.3."
            )
        if breakdowns.obstacle:
            raise AttributeError(f"There are no contributions: {breakdowns.obstacle}.")
        return breakdowns

    def _ends(self) -> list[Ends]:
        return list(map(self._breakdowns().ends, np.ravel(self._numbers).tolist()))

    def _for_each_query(self, values: list[Any]) -> Any:
        return values[0] if self.rows.ndim == 1 else np.array(values)

    def _batches(self, n: int) -> Iterator[tuple[Encoded, Encoded, Floats]]:
        """Some queries, and the first `n` cases of each, end to end."""
        shown, numbers = self._shown, np.atleast_1d(self._numbers)
        size = _CELLS_AT_ONCE // (n * shown.cases.cells.shape[1]) + 1
        maps, which = [shown.cases.metric.components], np.zeros(len(numbers), np.intp)
        for components, queries in shown.others:
            which[np.isin(numbers, queries)] = len(maps)
            maps.append(components)
        for some in (b for run in runs(which) for b in blocks(run.start, run.stop, size)):
            places = shown.found[numbers[some], :n].ravel()
            yield (
                shown.queries.cells[numbers[some]],
                shown.cases.cells[places],
                maps[which[some.start]],
            )

    def _shares(self, queries: Encoded, cases: Encoded, components: Floats) -> Floats:
        own, others = (rows.numbers() for rows in (queries, cases))
        own, others = (each.toarray() if issparse(each) else each for each in (own, others))
        changes = np.subtract(others, own.repeat(len(cases) // len(queries), axis=0), dtype=float)
        moves = column_moves(cases.encoding, changes, components, differing(queries, cases))
        totals = moves.sum(axis=1, keepdims=True)
        return moves / np.where(totals > 0, totals, 1)

    def _differences(
        self, queries: Encoded, cases: Encoded, components: Floats
    ) -> list[list[Difference]]:
        shares, names, n = (
            self._shares(queries, cases, components),
            self.columns,
            len(cases) // len(queries),
        )
        largest = (shares > 0) & (shares == shares.max(axis=1, keepdims=True))
        hidden = [c.name for c in cases.encoding.columns if c.hides_differences]
        always = differing(queries, cases) & np.isin(names, hidden) if hidden else False
        owners, sources = np.nonzero((shares >= _LEAST_SHARE) | largest | always)
        order = np.lexsort((-shares[owners, sources], owners))
        entries = (each[order].tolist() for each in (owners, sources, shares[owners, sources]))
        found: list[list[Difference]] = [[] for _ in shares]
        own, others = cache(queries.cells), cache(cases.cells)
        alike = queries.encoding.is_matrix == cases.encoding.is_matrix  # or some came encoded
        telling = TellingWords(queries, cases, components)
        for case, source, share in zip(*entries, strict=True):
            name = names[source]
            ours, theirs = (own(name)[case // n], others(name)[case]) if alike else (..., ...)
            found[case].append(Difference(name, share, ours, theirs, telling(name, ours, theirs)))
        return found
