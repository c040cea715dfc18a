"""The cases behind some answers, and how each differs from its query."""

import math
from dataclasses import dataclass
from html import escape
from itertools import chain, repeat, starmap
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Floats, Integers, runs
from nearfar.base.resources import require_memory
from nearfar.base.wording import count, visible
from nearfar.predictors.rows import KeptRows

_SHOWN_CASES, _SHOWN_COLUMNS, _SHOWN_QUERIES = 5, 3, 3
_LEAST_SHARE = 0.02


class Shown(NamedTuple):
    """What an explanation needs in order to speak in the user's own values."""

    queries: KeptRows
    cases: KeptRows
    found: Integers  # (queries, k): places among `cases`
    names: Any  # of each case
    targets: Any = None  # of each case
    answers: Any = None  # for each query, in words
    copies: Any = None  # how many equal rows each case stands for


class Difference(NamedTuple):
    """A column that sets a case apart from its query."""

    column: str
    share: float
    query: Any
    case: Any

    def __str__(self) -> str:
        if self.case is ...:
            return self.column
        return f"{self.column} {show_value(self.case)} (not {show_value(self.query)})"


class Case(NamedTuple):
    """One of the rows behind an answer."""

    row: int
    id: Any
    weight: float
    distance: float
    target: Any
    copies: int
    differences: list[Difference]


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """The cases behind each answer. ``why[i]`` is that of one query, and prints as a table.

    Attributes
    ----------
    rows : ndarray of int of shape (n_queries, k)
        The cases, as positions from 0 among the rows that were fitted and added: heaviest first
        from a predictor, and nearest first from an :class:`Index`. Rows that are equal in every
        cell and in their target are one case, at the first of their positions.
    weights : ndarray of shape (n_queries, k)
        They sum to 1. A case that stands behind another may have a small negative weight. From
        an :class:`Index` they are equal.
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
    def columns(self) -> tuple[str, ...]:
        """The names of the table's columns that the metric reads."""
        return self._shown.cases.sources[0]

    @property
    def shares(self) -> Floats:
        """Each of `columns`' share in each case's distance, of shape (n_queries, k, n_columns).

        A column counts by how far the query would move if that column alone were the case's. The
        shares are never negative, and sum to 1 unless the two rows are the same.
        """
        if self.rows.ndim == 1:
            return self._shares(slice(None))
        shape = (*self.rows.shape, len(self.columns))
        require_memory(16 * math.prod(shape), "Every case's shares", "Take why[i].shares.")
        return np.reshape([self[query].shares for query in range(len(self))], shape)

    def cases(self, n: int = _SHOWN_CASES) -> list[Case]:
        """One query's first cases, each with the columns that set it apart, largest share first.

        Parameters
        ----------
        n : int, default=5

        Returns
        -------
        list of named tuples
            With `row`, `id`, `weight`, `distance`, `target`, `copies` and `differences`. Each
            difference has a `column`, a `share`, and the `query`'s and the `case`'s value.
        """
        if self.rows.ndim != 1:
            raise TypeError("This explains several queries. Take one first, as why[0].cases().")
        shown, query, columns, cases = self._shown, int(self._numbers), self.columns, []
        for place, shares in enumerate(self._shares(slice(n))):
            case = int(shown.found[query, place])
            order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares >= _LEAST_SHARE)]
            order = order if len(order) or not shares.any() else shares.argmax(keepdims=True)
            differences = [
                Difference(
                    columns[j],
                    float(shares[j]),
                    shown.queries.cell(query, j),
                    shown.cases.cell(case, j),
                )
                for j in order
            ]
            target = None if shown.targets is None else shown.targets[case : case + 1].tolist()[0]
            copies = 1 if shown.copies is None else int(shown.copies[case])
            numbers = float(self.weights[place]), float(self.distances[place])
            cases.append(
                Case(
                    int(self.rows[place]),
                    shown.names[case].item(),
                    *numbers,
                    target,
                    copies,
                    differences,
                )
            )
        return cases

    def __repr__(self) -> str:
        def as_text(title: str, lines: list[list[str]], rest: str) -> str:
            lines = [[visible(cell) for cell in line] for line in lines]
            widths = [max(map(len, column)) for column in zip(*lines, strict=True)][:-1]
            table = ("  ".join([*map(str.rjust, line, widths), line[-1]]) for line in lines)
            return "\n".join(filter(None, [visible(title), *table, rest]))

        return "\n\n".join([*starmap(as_text, self._tables()), *self._others()])

    def _repr_html_(self) -> str:
        def as_html(title: str, lines: list[list[str]], rest: str) -> str:
            rows = "".join(
                "<tr>"
                + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in line[:-1])
                + f'<{tag} style="text-align:left">{escape(line[-1])}</{tag}></tr>'
                for line, tag in zip(lines, chain(["th"], repeat("td")), strict=False)
            )
            return f"<p><b>{escape(title)}</b></p><table>{rows}</table><p>{escape(rest)}</p>"

        # The classes keep a notebook from reading a cell such as $5 as mathematics.
        parts = "".join([*starmap(as_html, self._tables()), *self._others()])
        return f'<div class="tex2jax_ignore mathjax_ignore">{parts}</div>'

    @property
    def _numbers(self) -> Any:
        return np.arange(len(self._shown.found)) if self._queries is None else self._queries

    def _shares(self, places: slice) -> Floats:
        shown, query = self._shown, np.array([self._numbers])
        cases, own = (
            shown.cases[shown.found[query[0], places]].numbers()[:],
            shown.queries[query].numbers()[:],
        )
        changes = np.subtract(
            *(each.toarray() if issparse(each) else each for each in (cases, own)), dtype=float
        )
        (names, sources), components = shown.cases.sources, shown.cases.metric.components
        if len(names) == len(sources):
            moves = changes**2 * np.sum(components**2, axis=0)
        else:
            parts = [changes[:, part] @ components[:, part].T for part in runs(sources)]
            moves = np.column_stack([np.sum(part**2, axis=1) for part in parts])
        totals = moves.sum(axis=1, keepdims=True)
        return moves / np.where(totals > 0, totals, 1)

    def _tables(self) -> list[tuple[str, list[list[str]], str]]:
        if self.rows.ndim != 1:
            return [self[query]._tables()[0] for query in range(min(len(self), _SHOWN_QUERIES))]
        predicts, cases = self._shown.targets is not None, self.cases()
        lines = [["row", *["weight", "target"] * predicts, "distance", "differs most in"]]
        for case in cases:
            name = show_value(case.id) + f" (x{case.copies})" * (case.copies > 1)
            apart = ", ".join(map(str, case.differences[:_SHOWN_COLUMNS])) or "nothing"
            vote = [f"{case.weight:.0%}", show_value(case.target)]
            lines.append([name, *vote * predicts, f"{case.distance:.3g}", apart])
        if not predicts:
            return [("", lines, "")]
        n_others, weight = len(self.rows) - len(cases), self.weights[len(cases) :].sum()
        rest = f"The other {count(n_others, 'case')} weigh {weight:z.0%} together." * (n_others > 0)
        return [(f"Prediction: {self._shown.answers[self._numbers]}", lines, rest)]

    def _others(self) -> list[str]:
        n_others = len(self) - _SHOWN_QUERIES if self.rows.ndim != 1 else 0
        return [f"And {count(n_others, 'more query', 'more queries')}."] * (n_others > 0)


def show_value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
    return "missing" if value is None else str(value)
