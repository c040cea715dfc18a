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
_MAIN_COLUMNS, _SHARE_OF_FULL_WALKS = 12, 0.4


class Shapley:
    """What a predictor keeps for all queries: where the walks start, and their orders."""

    def __init__(self, fitted: "Fitted") -> None:
        self._fitted, cells = fitted, fitted.cases.rows.cells
        n_columns = len(cells.encoding.sources[0])
        self._n_full, n_short = _numbers_of_walks(n_columns)
        chosen, self._spreads = choose_background(fitted.cases, self._n_full + n_short)
        rng = np.random.default_rng(0)
        # As new rows, which the user could ask about too.
        self._background = replace(cells[rng.permutation(chosen)], derived=None).trimmed()
        self.starts = outcomes(fitted, self._background, 1)
        self._full = _orders(self._n_full, n_columns, rng)
        self._short = _orders(n_short, _MAIN_COLUMNS + 1, rng)

    def __call__(self, query: Encoded, answer: float, response: int, n_jobs: int | None) -> Floats:
        """The contributions that lead from the mean of the `starts` to the `answer`."""
        pool, starts = Encoded.joined([self._background, query]), self.starts[:, response]

        def walk(first: int, orders: Integers) -> Floats:
            """The change at each step. `orders` has the step at which each column is taken."""
            walks, n_steps = first + np.arange(len(orders)), orders.max()
            taken = orders[:, None] <= np.arange(n_steps)[:, None]
            rows = np.where(taken, len(pool) - 1, walks[:, None, None]).reshape(-1, orders.shape[1])
            between: Floats = np.empty(0)
            if n_steps:
                between = outcomes(self._fitted, mixed_rows(pool, rows), n_jobs)[:, response]
            between = between.reshape(len(walks), n_steps)
            return np.diff(between, prepend=starts[walks, None], append=answer)

        steps = np.take_along_axis(walk(0, self._full), self._full, axis=1)
        found = steps.mean(axis=0)
        if len(self._short):
            # Further walks go to the columns that matter, and take all the others in one step.
            sizes = np.abs(steps).mean(axis=0)
            sizes = _shares(sizes) + _shares(self._spreads)
            main = np.argsort(-sizes, kind="stable")[:_MAIN_COLUMNS]
            group = np.full(len(found), _MAIN_COLUMNS)
            group[np.sort(main)] = np.arange(_MAIN_COLUMNS)
            more = np.take_along_axis(walk(self._n_full, self._short[:, group]), self._short, 1)
            totals = (np.bincount(group, steps.sum(axis=0)) + more.sum(axis=0)) / len(starts)
            # The others share their total's correction, each by its variance.
            doubts = _shares(np.where(group == _MAIN_COLUMNS, sizes, 0) ** 2)
            doubts[main] = 1
            found += (totals - np.bincount(group, found))[group] * doubts
        return found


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
        base_value = float(self.fitted.shapley.starts[:, response].mean())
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


def _numbers_of_walks(n_columns: int) -> tuple[int, int]:
    """Those with a step for every column, and those with one for each main column."""
    n_steps = max(n_columns - 1, 1)
    if n_steps <= 2 * _MAIN_COLUMNS:
        return min(_STEPS // n_steps // 2 * 2, _MOST_WALKS), 0
    n_full = max(int(_SHARE_OF_FULL_WALKS * _STEPS) // n_steps, 1)
    return n_full, (_STEPS - n_full * n_steps) // _MAIN_COLUMNS


def _orders(n_walks: int, n_steps: int, rng: np.random.Generator) -> Integers:
    """Each is followed by its reverse, so that any column comes before another in half of them."""
    some = rng.permuted(np.tile(np.arange(n_steps), (-(-n_walks // 2), 1)), axis=1)
    return np.stack([some, n_steps - 1 - some], axis=1).reshape(-1, n_steps)[:n_walks]


def _shares(sizes: Floats) -> Floats:
    return sizes / (sizes.sum() or 1)
