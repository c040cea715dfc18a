"""The public face of record matching."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from numbers import Integral
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from nearfar.base.arrays import Floats, Integers, Rows
from nearfar.base.lazy import is_lazy, map_rows
from nearfar.base.parameters import SHARED_RULES, Rule, check
from nearfar.base.progress import tell
from nearfar.base.resources import Workers, start_workers
from nearfar.base.wording import count
from nearfar.matching.evidence import Evidence
from nearfar.matching.fields import choose_fields
from nearfar.matching.model import Model
from nearfar.matching.new_rows import find_rows
from nearfar.matching.pair_explanation import PairExplanation, explain_pairs
from nearfar.matching.records import Records
from nearfar.storage.archive import write_model
from nearfar.storage.parts import part
from nearfar.storage.pickling import Stored
from nearfar.supervision.checks import as_table, row_numbers, similarity_flags

_ONE_TO_ONE = Rule("'auto', True or False", lambda value: value in ("auto", True, False))
_COUNT = Rule("a whole number of 0 or more", lambda n: isinstance(n, Integral) and int(n) >= 0)


@part("matcher parameters")
class Parameters(NamedTuple):
    ignore: Sequence[str] | None
    one_to_one: bool | Literal["auto"]


class Matcher(Stored):
    """Find the duplicates in a table, or link two tables, with no settings and no labels.

    It learns a distance between records and a threshold, under which two are the same. A matcher
    holds the compared columns of its tables, and so does its file.

    Parameters
    ----------
    ignore : list of str, optional
        Columns not to compare. Those that only number the rows are left out anyway.
    one_to_one : "auto" or bool, default="auto"
        With two tables, whether a row can have only one partner. "auto" decides for each table.
    n_jobs : int or None, default=None
        The threads; None uses every core. It never changes the result.

    Attributes
    ----------
    pairs_ : ndarray of shape (n_pairs, 2)
        The positions of all rows that are the same. The second is in `other`, if that was given.
    probabilities_ : ndarray of shape (n_pairs,)
    groups_ : ndarray of shape (n_samples,)
        With one table, each row's group, numbered from 0. `pairs_` are the pairs within groups.
    doubtful_ : ndarray of shape (n_doubtful, 2)
        Pairs that may be the same, with a probability from 0.1 to 0.5. The likeliest come first.
    columns_ : list of (tuple of str, tuple of str)
        Which columns of the first table are compared with which of the second.
    settled_ : bool
        Whether the last 20 answers have changed at most 0.5% of the matches.

    Examples
    --------
    >>> import pandas as pd
    >>> import nearfar as nf
    >>> towns = ["Aldwick", "Corby", "Derwent", "Elmstead"]
    >>> names = ["Ana Brell", "Jon Tarn", "Mira Voss", "Otto Quill"]
    >>> left = pd.DataFrame({"name": names, "town": towns})
    >>> right = pd.DataFrame({"city": ["CORBY", "Aldwick"], "customer": ["Jon Tarn", "Ana Brel"]})
    >>> nf.Matcher().fit(left, other=right).pairs_.tolist()
    [[0, 1], [1, 0]]
    """

    def __init__(
        self,
        *,
        ignore: Sequence[str] | None = None,
        one_to_one: bool | Literal["auto"] = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.ignore, self.one_to_one, self.n_jobs = ignore, one_to_one, n_jobs

    def __repr__(self) -> str:
        if "_fitted" not in vars(self):
            return "Matcher()"
        sizes = (count(len(table), "row") for table in self._model.evidence.tables)
        return f"<Matcher of {' and '.join(sizes)}>"

    def fit(self, X: Rows, *, other: Rows | None = None) -> Self:
        """Find the duplicates in X, or its links with `other`. Earlier answers are forgotten.

        Parameters
        ----------
        X, other : frame or array-like
            The columns of two tables are paired by their names and their contents.

        Returns
        -------
        self
        """
        check("one_to_one", self.one_to_one, _ONE_TO_ONE)
        with self._workers() as workers:
            tell("Reading the records", 0.0)
            tables = [Records.read(table) for table in ([X] if other is None else [X, other])]
            ignored = [self.ignore] if isinstance(self.ignore, str) else self.ignore
            evidence = Evidence.of(*choose_fields(tables, () if ignored is None else ignored))
            one_to_one = None if self.one_to_one == "auto" else bool(self.one_to_one)
            self._fitted = Model.fit(evidence, one_to_one, workers)
        self._asked: Integers = np.empty((0, 2), np.intp)
        return self

    @property
    def pairs_(self) -> Integers:
        return self._model.verdicts.same[0]

    @property
    def probabilities_(self) -> Floats:
        return self._model.verdicts.same[1]

    @property
    def groups_(self) -> Integers:
        if self._model.verdicts.groups is None:
            raise AttributeError("Only one table has groups_. The links of two are in pairs_.")
        return self._model.verdicts.row_groups

    @property
    def doubtful_(self) -> Integers:
        return self._model.verdicts.doubtful[0]

    @property
    def columns_(self) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
        return [(each.first, each.second) for each in self._model.evidence.fields]

    @property
    def settled_(self) -> bool:
        return self._model.settled

    def ask(self, n: int = 10) -> Integers:
        """The pairs most worth judging. None has been asked or taught before.

        Parameters
        ----------
        n : int, default=10

        Returns
        -------
        ndarray of shape (n, 2)
            Positions, as in `pairs_`. There are fewer if no more pairs are left.
        """
        check("n", n, _COUNT)
        with self._workers() as workers:
            pairs = self._model.questions(n, self._asked, workers)
        self._asked = np.vstack([self._asked, pairs])
        return self._model.evidence.rows(pairs)

    def teach(self, pairs: ArrayLike, same: ArrayLike) -> Self:
        """Add answers, and fit again. A pair that is taught keeps its answer.

        Parameters
        ----------
        pairs : array-like of shape (n_pairs, 2)
            Any positions. A new answer about a pair replaces the old one.
        same : array-like of bool of shape (n_pairs,)

        Returns
        -------
        self
        """
        model, rows = self._model, self._rows(pairs)
        answers, records = similarity_flags(same, len(rows)), model.evidence.records(rows)
        copies = (records[:, 0] == records[:, 1]) & model.evidence.problem.within
        for i, j in rows[copies & ~answers][:1]:
            raise ValueError(
                f"Rows {i} and {j} are equal in every column that is compared, so they cannot be "
                "taught as different. Add a column that tells them apart."
            )
        if not copies.all():
            with self._workers() as workers:
                self._fitted = model.teach(records[~copies], answers[~copies], workers)
        return self

    def pair_probabilities(self, pairs: ArrayLike) -> Floats:
        """The probability that each pair is the same, given the other rows.

        Parameters
        ----------
        pairs : array-like of shape (n_pairs, 2)

        Returns
        -------
        ndarray of shape (n_pairs,)
        """
        with self._workers() as workers:
            return self._model.probabilities(
                self._model.evidence.records(self._rows(pairs)), workers
            )

    def explain(self, i: int, j: int) -> PairExplanation:
        """Two records side by side, with each column's part in their squared distance.

        Parameters
        ----------
        i, j : int
            Positions, as in `pairs_`.

        Returns
        -------
        object
            Print it, or read its `probability`, `squared_distance`, `threshold` and `lines`. A
            line has a `column`, the `first` and `second` cells, and their `part`.
        """
        with self._workers() as workers:
            return explain_pairs(self._model, self._rows([[i, j]]), workers)[0]

    def match(self, X: Rows) -> tuple[Integers, Floats]:
        """Look for each new row in the first table.

        Parameters
        ----------
        X : frame
            With the columns of either table, or some of them. A Dask frame gives lazy results.

        Returns
        -------
        rows : ndarray of shape (n_rows,)
            The position of each row's match, or -1.
        probabilities : ndarray of shape (n_rows,)
            Of the likeliest candidate, even if that is no match.
        """
        if is_lazy(X):
            both = map_rows(self, "_side_by_side", X, ["row", "probability"])
            return both["row"].astype(np.intp), both["probability"]
        if not len(records := Records.read(X, self._model.evidence.tables)):
            return np.empty(0, np.intp), np.empty(0)
        with self._workers() as workers:
            return find_rows(self._model, records, workers)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the records, the distance and the answers to a file, which :func:`load` reads.

        Share the file only as you would share the tables.

        Parameters
        ----------
        path : str or path
        """
        ignore = self.ignore if isinstance(self.ignore, str | None) else list(self.ignore)
        parameters = Parameters(ignore, self.one_to_one)
        write_model(path, "Matcher", model=self._model, asked=self._asked, parameters=parameters)

    @classmethod
    def _from_fields(cls, model: Model, asked: Integers, parameters: Parameters) -> Self:
        self = cls(ignore=parameters.ignore, one_to_one=parameters.one_to_one)
        self._fitted, self._asked = model, asked
        return self

    @property
    def _model(self) -> Model:
        if "_fitted" not in vars(self):
            raise NotFittedError("This Matcher is not fitted yet. Call fit first.")
        return self._fitted

    def _workers(self) -> AbstractContextManager[Workers]:
        check("n_jobs", self.n_jobs, SHARED_RULES["n_jobs"])
        return start_workers(self.n_jobs)

    def _rows(self, pairs: ArrayLike) -> Integers:
        table, tables = as_table(pairs, 2, "pair").reshape(-1, 2), self._model.evidence.tables
        sizes, owners = (len(tables[0]), len(tables[-1])), np.arange(len(table))
        return np.column_stack([row_numbers(table[:, s], owners, sizes[s], "pair") for s in (0, 1)])

    def _side_by_side(self, X: Rows) -> Floats:
        return np.column_stack(self.match(X))


def model_of(matcher: Matcher) -> Model:
    """For the command and its report, which show more than the public attributes."""
    return matcher._model
