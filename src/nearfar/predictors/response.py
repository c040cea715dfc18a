"""The one search: some rows' nearest cases, weighed."""

from typing import Any, NamedTuple

import numpy as np

from nearfar.base.arrays import Floats, Integers, row_batches
from nearfar.metric import map_numbers
from nearfar.neighbors.kriging import N_CASES, Kernel
from nearfar.neighbors.neighborhoods import Neighborhoods, places_of, stacked
from nearfar.neighbors.search import Neighbors
from nearfar.predictors.cases import Cases
from nearfar.predictors.errors import Guesses
from nearfar.predictors.held_out import isolation
from nearfar.predictors.trees import Trees
from nearfar.predictors.trend import Trend
from nearfar.search.rows import MappedRows


class Listed(NamedTuple):
    """Cases end to end, each with the query that it answers, and heaviest first for each."""

    queries: Integers
    cases: Integers
    weights: Floats
    distances: Floats
    targets: np.ndarray  # moved to the query's date, if there is a trend


class Response(NamedTuple):
    guesses: Guesses
    points: Floats  # the queries under the metric
    isolations: Floats
    listed: Listed
    from_trees: Floats | None
    fresh: Floats  # the weight of the cases that the trees have not seen, from 0 to 1


def respond(
    cases: Cases,
    rows: MappedRows,
    queries: MappedRows,
    kernel: Kernel,
    trend: Trend | None,
    trees: Trees | None,
    n_jobs: int | None,
    n_listed: float = 0,
    k: int = N_CASES,
) -> Response:
    """From the `k` nearest of `rows`, which are the cases under the queries' metric."""
    k, outcomes, horizons = min(k, len(cases)), cases.outcomes, np.zeros(len(queries))
    if trend:
        horizons = np.abs(trend.horizons(dates := queries.values[trend.column]))
    if trend and trend.slope:  # the cases come to the last training date, and go on from there
        levels = trend.level(dates)
        outcomes = outcomes._replace(
            values=trend.moved(cases.targets, -trend.level(rows.values[trend.column]))
        )

    added = cases.added_since(trees.n_fitted) if trees else None

    def summary(near: Neighbors) -> tuple[Any, ...]:
        around = Neighborhoods.of(near, k, outcomes, cases.weights[near.rows])
        [weighed] = around.weigh(rows.points, [kernel])
        order, weights, fresh = np.empty(0, np.intp), np.empty(0), np.zeros(near.n_queries)
        if n_listed or added is not None:  # the cases in a place share its weight by their own
            places = places_of(near, k)
            shares = cases.weights[near.rows] / around.precisions.ravel()[places]
            weights = weighed.weights.ravel()[places] * shares
        if added is not None:
            fresh = np.bincount(near.owners, weights * added[near.rows]).clip(0, 1)
        if n_listed:
            order = np.lexsort((-weights, near.owners))
            order = order[np.arange(len(order)) - near.starts[near.owners] < n_listed]
        listed = (
            near.owners[order] + near.queries.start,
            near.rows[order],
            weights[order],
            near.distances[order],
        )
        return (
            weighed.answers,
            weighed.spreads,
            isolation(near, cases.copies[near.rows]),
            fresh,
            *listed,
        )

    points, from_trees = _mapped_and_asked(queries, trees, outcomes.n_classes)
    parts = zip(*rows.summarise(points, k, summary, n_jobs), strict=True)
    means, spreads, isolations, fresh, asking, found, weights, distances = map(stacked, parts)
    targets = outcomes.values[found]
    if trend and trend.slope:
        means, targets = trend.moved(means, levels), trend.moved(targets, levels[asking])
        from_trees = None if from_trees is None else trend.moved(from_trees, levels)
        spreads = trend.moved(spreads, levels * trend.relative)
    listed = Listed(asking, found, weights, distances, targets)
    return Response(
        Guesses(means, spreads, horizons), points, isolations, listed, from_trees, fresh
    )


def _mapped_and_asked(
    queries: MappedRows, trees: Trees | None, n_classes: int
) -> tuple[Floats, Floats | None]:
    """The queries under their metric, and the trees' answers, from one encoding of them."""
    if not trees:
        return queries.points, None
    points, answers = [], []
    for batch in row_batches(queries.cells):
        numbers = (cells := queries.cells[batch]).numbers()
        points.append(map_numbers(queries.metric, numbers))
        answers.append(trees(cells, numbers, n_classes))
    return stacked(points), stacked(answers)
