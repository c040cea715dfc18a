"""All that a fitted predictor is, and the one search by which it answers."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import require_memory
from nearfar.neighbors.kriging import N_CASES
from nearfar.neighbors.neighborhoods import Neighborhoods, places_of, stacked
from nearfar.neighbors.search import Neighbors
from nearfar.predictors.answers import Answers
from nearfar.predictors.cases import Cases
from nearfar.predictors.tuning import Tuning
from nearfar.search.explanation import Explanation, Shown
from nearfar.search.rows import MappedRows
from nearfar.storage.parts import part


@part("schema")
class Schema(NamedTuple):
    """The columns of the X that was fitted."""

    n_columns: int
    names: tuple[str, ...] | None
    described: dict[str, str] | None  # what was done with each, if the fit learned an encoding


class Listed(NamedTuple):
    """Cases end to end, each with the query that it answers."""

    queries: Integers
    cases: Integers
    weights: Floats
    distances: Floats


@part("predictor")
@dataclass(frozen=True)
class Fitted:
    """It never changes. A call takes it once, and so sees no `add` or `remove` halfway."""

    cases: Cases
    tuning: Tuning
    schema: Schema

    def answer(
        self, queries: MappedRows, n_listed: float, n_jobs: int | None, k: int = N_CASES
    ) -> Answers:
        """From the `k` nearest cases, of which the explanation has the `n_listed` heaviest."""
        cases, tuning, points, k = self.cases, self.tuning, queries.points, min(k, len(self.cases))

        def summary(near: Neighbors) -> tuple[Any, Floats, Floats, Listed | None]:
            around = Neighborhoods.of(near, k, cases.outcomes, cases.weights[near.rows])
            [weighed] = around.weigh(cases.rows.points, [tuning.kernel])
            typicality = tuning.typicality(cases, points[near.queries], near)
            listed = self._list(near, around, weighed.weights, n_listed) if n_listed else None
            return weighed.answers, weighed.spreads, typicality, listed

        parts = cases.rows.summarise(points, k, summary, n_jobs)
        means, spreads, typicality, listed = zip(*parts, strict=True)
        answers = Answers(
            stacked(typicality), cases.classes, stacked(means), stacked(spreads), tuning
        )
        if not n_listed:
            return answers
        whole = Listed(*map(np.concatenate, zip(*listed, strict=True)))
        return replace(answers, explanation=self._explain(queries, whole, answers.headlines))

    def _list(self, near: Neighbors, around: Neighborhoods, weights: Floats, most: float) -> Listed:
        """The cases in a place share its weight by their own."""
        places, owners = places_of(near, around.rows.shape[1]), near.owners
        shares = self.cases.weights[near.rows] / around.precisions.ravel()[places]
        weights = weights.ravel()[places] * shares
        order = np.lexsort((-weights, owners))
        order = order[np.arange(len(order)) - near.starts[owners] < most]
        queries = owners[order] + near.queries.start
        return Listed(queries, near.rows[order], weights[order], near.distances[order])

    def _explain(self, queries: MappedRows, listed: Listed, headlines: list[str]) -> Explanation:
        counts, cases = np.bincount(listed.queries), self.cases
        starts, width = np.cumsum(counts) - counts, counts.max()
        purpose = f"Listing {width:,} cases for each row"
        require_memory(48 * len(counts) * width, purpose, "Pass fewer rows at a time.")
        # A short list is padded with its first case, which goes before any negative weights.
        padding = np.arange(width) >= counts[:, None]
        entries = starts[:, None] + np.where(padding, 0, np.arange(width))
        weights = np.where(padding, 0, listed.weights[entries])
        if padding.any():
            order = np.argsort(-weights, axis=1, kind="stable")
            entries, weights = (np.take_along_axis(each, order, 1) for each in (entries, weights))
        found = listed.cases[entries]
        targets = cases.targets if cases.classes is None else cases.classes[cases.targets]
        shown = Shown(queries, cases.rows, found, cases.ids.ids, targets, headlines, cases.copies)
        return Explanation(cases.ids.positions[found], weights, listed.distances[entries], shown)
