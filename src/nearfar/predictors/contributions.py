"""Each column's part in an answer: its Shapley value, over sampled orders and background rows.

A walk starts at a background row and takes on the query's cells, one column at a time. What the
answer does at a step goes to that column, so the steps add up to the query's answer.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Floats, Integers
from nearfar.base.threads import cached
from nearfar.encoding.columns.vector import looks_like_embedding
from nearfar.encoding.encoded import Encoded
from nearfar.predictors.answers import Answers
from nearfar.predictors.background import choose_background
from nearfar.search.reasons import Ends
from nearfar.search.rows import MappedRows
from nearfar.storage.parts import part

if TYPE_CHECKING:
    from nearfar.predictors.fitted import Fitted

_STEPS, _MOST_WALKS, _MOST_COLUMNS = 360, 120, 250  # the first is what a row's reasons cost
_MAIN_COLUMNS, _LEAST_SIZE = 12, 1e-9


class Shapley:
    """What a predictor keeps for all queries: where the walks start, and their orders.

    With many columns, few walks could have a step for each. So the walks then have one for each
    main column and one for all the others. A survey, which is a walk or two from a row of typical
    cells, says which are the main ones, and how the others share their step.
    """

    def __init__(self, fitted: "Fitted") -> None:
        self._fitted, cells = fitted, fitted.cases.rows.cells
        n_columns, rng = len(cells.encoding.sources[0]), np.random.default_rng(0)
        surveyed = n_columns > 2 * _MAIN_COLUMNS
        n_surveys = surveyed * (1 + (2 * n_columns < _STEPS / 2))
        n_steps = _MAIN_COLUMNS + 1 if surveyed else n_columns
        n_walks = (_STEPS - n_surveys * n_columns) // max(n_steps - 1, 1) // 2 * 2
        self._orders = _orders(min(n_walks, _MOST_WALKS), n_steps, rng)
        self._surveys = _orders(n_surveys, n_columns, rng)
        chosen, self._spreads, typical = choose_background(fitted.cases, len(self._orders))
        # As new rows, which the user could ask about too.
        parts = replace(cells[rng.permutation(chosen)], derived=None)
        one = mixed_rows(cells[typical], np.arange(n_columns)[None])
        self._rows = Encoded.joined([parts.trimmed(), one.trimmed()])
        self._starts = outcomes(fitted, self._rows, 1)

    @property
    def base_values(self) -> Floats:
        return self._starts[:-1].mean(axis=0)

    def __call__(self, query: Encoded, answer: float, response: int, n_jobs: int | None) -> Floats:
        """The contributions that lead from the base value to the `answer`."""
        pool, n_walks = Encoded.joined([self._rows, query]), len(self._orders)

        def walk(starts: Integers, orders: Integers, groups: Integers) -> Floats:
            """Each group of columns' mean change. `orders` has the step at which each is taken."""
            between: Floats = np.empty((len(starts), n_stops := orders.max()))
            if n_stops:
                taken = orders[:, None, groups] <= np.arange(n_stops)[:, None]
                rows = np.where(taken, len(pool) - 1, starts[:, None, None])
                mixed = mixed_rows(pool, rows.reshape(-1, len(groups)))
                between = outcomes(self._fitted, mixed, n_jobs)[:, response].reshape(between.shape)
            steps = np.diff(between, prepend=self._starts[starts, response, None], append=answer)
            return np.take_along_axis(steps, orders, axis=1).mean(axis=0)

        columns = np.arange(len(self._spreads))
        if not len(self._surveys):
            return walk(np.arange(n_walks), self._orders, columns)
        rough = walk(np.full(len(self._surveys), n_walks), self._surveys, columns)
        sizes = _shares(np.abs(rough)) + _shares(self._spreads)
        main = np.sort(np.argsort(-sizes, kind="stable")[:_MAIN_COLUMNS])
        groups = np.full(len(columns), _MAIN_COLUMNS)
        groups[main] = np.arange(_MAIN_COLUMNS)
        missed = walk(np.arange(n_walks), self._orders, groups) - np.bincount(groups, rough)
        # What the survey missed of the others' total goes to each by its variance.
        parts = _shares((groups == _MAIN_COLUMNS) * (sizes + _LEAST_SIZE) ** 2)
        parts[main] = 1
        return rough + parts * missed[groups]


@part("contributions")
@dataclass(frozen=True, eq=False)
class Contributions:
    """Those of some queries, each worked out when it is first asked for, and alone."""

    fitted: "Fitted"
    queries: MappedRows
    answers: Answers
    n_jobs: int | None

    @cached
    def obstacle(self) -> str:
        cells = self.fitted.cases.rows.cells
        encoding = cells.encoding
        if self.queries.cells.encoding.is_matrix and not encoding.is_matrix:
            return "the rows were given as encoded numbers, and not as the table's own columns"
        if (n_columns := len(encoding.sources[0])) > _MOST_COLUMNS:
            return f"the rows have {n_columns:,} columns, and the limit is {_MOST_COLUMNS}"
        plain = encoding.is_matrix or not (encoding.changed or encoding.vectors)
        if plain and looks_like_embedding(cells[:: -(-len(cells) // 1000)].numbers()):
            return "the rows are embeddings, whose columns mean nothing alone"
        return ""

    def ends(self, query: int) -> Ends:
        (answer, response), classes = self._answer(query), self.answers.classes
        base_value = float(self.fitted.shapley.base_values[response])
        return Ends(base_value, answer, None if classes is None else classes[response])

    def contributions(self, query: int) -> Floats:
        if query not in self._known:
            row = self.queries.cells[np.array([query])]
            self._known[query] = self.fitted.shapley(row, *self._answer(query), self.n_jobs)
        return self._known[query]

    def _answer(self, query: int) -> tuple[float, int]:
        """The number that is explained, and its place among the query's `outcomes`."""
        [numbers] = _numbers(self.answers._only(query))
        return float(numbers[response := explained(numbers)]), response

    @cached
    def _known(self) -> dict[int, Floats]:
        return {}


def explained(numbers: Floats) -> int:
    """Which of a row's `outcomes`: the second of two classes, as is usual, or else the largest."""
    return 1 if len(numbers) == 2 else int(numbers.argmax())


def outcomes(fitted: "Fitted", rows: Encoded, n_jobs: int | None) -> Floats:
    """The predictor's answers: a column of numbers, or one for each class's probability."""
    return _numbers(fitted.answer(MappedRows(fitted.cases.rows.metric, rows.values), 0, n_jobs))


def mixed_rows(pool: Encoded, rows: Integers) -> Encoded:
    """New rows. `rows` says, for each of the user's columns, whose cell in `pool` they have."""
    encoding = pool.encoding
    if encoding.is_matrix:
        X = pool.values[0].toarray() if issparse(pool.values[0]) else pool.values[0]
        return Encoded(encoding, (np.take_along_axis(X, rows[:, encoding.sources[1]], axis=0),))
    places = {name: place for place, name in enumerate(encoding.sources[0])}
    owners = (places[encoding.vector_of(c.name) or c.name] for c in encoding.columns)
    return Encoded(encoding, tuple(v[rows[:, n]] for v, n in zip(pool.values, owners, strict=True)))


def _numbers(answers: Answers) -> Floats:
    return answers.predictions[:, None] if answers.classes is None else answers.probabilities


def _orders(n_walks: int, n_steps: int, rng: np.random.Generator) -> Integers:
    """Each is followed by its reverse, so that any column comes before another in half of them."""
    some = rng.permuted(np.tile(np.arange(n_steps), (-(-n_walks // 2), 1)), axis=1)
    return np.stack([some, n_steps - 1 - some], axis=1).reshape(-1, n_steps)[:n_walks]


def _shares(sizes: Floats) -> Floats:
    return sizes / (sizes.sum() or 1)
