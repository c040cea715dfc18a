"""How a predictor's answers change as one column does, and the others stay."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Floats, Rows
from nearfar.base.wording import quoted, suggestion
from nearfar.encoding.columns.column import Column, Landmarks, Values
from nearfar.encoding.columns.number import NumberColumn
from nearfar.encoding.encoded import Encoded
from nearfar.predictors.contributions import explained, mixed_rows, outcomes
from nearfar.predictors.predictor import Predictor

_MOST_ROWS, _MOST_CATEGORIES = 30, 12


class Effect(NamedTuple):
    values: Any  # an array of numbers or dates; or a list of cells
    answers: Floats  # (rows, values)
    own: list[Any]  # each row's cell
    own_answers: Floats
    explained_class: Any  # whose probability the answers are; None for a number


def column_effect(model: Predictor, X: Rows, name: str) -> Effect:
    """For some evenly spaced rows of X, over the values that the cases have."""
    fitted = model._state()
    cases, rows = fitted.cases.rows.cells, model._read(X, fitted).cells
    rows = rows[:: -(-len(rows) // _MOST_ROWS)]
    if rows.encoding.is_matrix and not cases.encoding.is_matrix:
        raise ValueError("X must have the table's own columns, and not encoded ones.")
    if name not in (names := cases.encoding.sources[0]):
        raise ValueError(f"The model reads no column {quoted(name)}; {suggestion(name, names)}")
    marks, donors = _landmarks(cases, name)
    n_rows, n_values = len(rows), len(donors)
    picks = np.repeat(np.arange(n_rows), n_values)[:, None].repeat(len(names), axis=1)
    picks[:, names.index(name)] = n_rows + np.tile(np.arange(n_values), n_rows)
    pool = Encoded.joined([rows, donors])
    own = outcomes(fitted, rows, model.n_jobs)
    response = explained(own.mean(axis=0))
    answers = outcomes(fitted, mixed_rows(pool, picks), model.n_jobs)[:, response]
    classes = fitted.cases.classes
    return Effect(
        marks.shown[:n_values],
        answers.reshape(n_rows, n_values),
        pool[:n_rows].cells(name),
        own[:, response],
        None if classes is None else classes[response],
    )


def _landmarks(cases: Encoded, name: str) -> tuple[Landmarks, Encoded]:
    """The values to try, and rows that have them."""
    column: Column | None
    values: Values
    if cases.encoding.is_matrix:
        column, values = NumberColumn(name), np.array(cases.cells(name))
    else:
        column, values = next(((c, v) for c, v in cases.items() if c.name == name), (None, None))
    if not (column and (marks := column.landmarks(values)) and len(marks.values) > 1):
        raise ValueError(f"Column {quoted(name)} has no numbers, dates or categories that vary.")
    tried = marks.values if marks.ordered else marks.values[:_MOST_CATEGORIES]
    rows = cases[np.zeros(len(tried), np.intp)]
    if cases.encoding.is_matrix:
        X = rows.values[0].toarray() if issparse(rows.values[0]) else rows.values[0]
        X = np.where(np.array(cases.encoding.outputs) == name, tried[:, None], X)
        return marks, Encoded(cases.encoding, (X,))
    return marks, Encoded(
        rows.encoding, tuple(tried if c is column else v for c, v in rows.items())
    )
