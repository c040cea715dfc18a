"""Whether columns are better measured by their deviations or by their ranges.

A pixel at the edge of an image hardly varies, and standardising it makes its rare ink far too loud.
Its range is about that of any other pixel. Neither choice depends on the user's units.
"""

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Floats, Integers, Matrix
from nearfar.base.resources import Workers
from nearfar.fitting.space import Columns
from nearfar.neighbors.search import Neighbors, Search
from nearfar.neighbors.vote import mean_vote
from nearfar.scoring.validation import mean_and_error
from nearfar.supervision import Labels, Supervision

_FEWEST_COLUMNS, _MOST_ROWS, _MOST_CELLS, _NEIGHBORS = 50, 1000, 2**22, 10
_CLEARLY = 2  # standard errors


def better_scale(X: Matrix, columns: Columns, given: Supervision, workers: Workers) -> str:
    """The scale for a `WorkingSpace`: by columns, unless ranges are clearly better."""
    if issparse(X) or not isinstance(given, Labels) or columns.varying.sum() < _FEWEST_COLUMNS:
        return "columns"
    count = min(_MOST_ROWS, max(_MOST_CELLS // X.shape[1], 10 * _NEIGHBORS))
    rows = np.random.default_rng(0).permutation(given.labeled)[:count]
    sample, classes = (X[rows] - columns.mean)[:, columns.varying], given.codes[rows]

    ranges, deviations = (
        sample / units[columns.varying] for units in (columns.high - columns.low, columns.deviation)
    )
    return "ranges" if finds_classmates_better(ranges, deviations, classes, workers) else "columns"


def finds_classmates_better(
    mapped: Floats, rival: Floats, classes: Integers, workers: Workers, n_queries: int | None = None
) -> bool:
    """Whether the first rows' neighbours clearly more often have their class than in `rival`."""
    numbers = np.arange(len(classes))

    def own_class(near: Neighbors) -> Floats:
        return mean_vote(near, 1.0 * (classes[near.rows] == classes[near.queries][near.owners]))

    def precisions(rows: Floats) -> Floats:
        queries, itself = rows[:n_queries], (numbers[:n_queries], numbers)
        return np.concatenate(
            Search(rows).summarise(queries, _NEIGHBORS, own_class, workers, itself)
        )

    gain, error = mean_and_error(precisions(mapped) - precisions(rival))
    return gain > _CLEARLY * error
