"""All that a fitted predictor is, and the one search by which it answers."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nearfar.base.arrays import Integers
from nearfar.base.resources import require_memory
from nearfar.base.threads import cached
from nearfar.neighbors.kriging import N_CASES
from nearfar.neighbors.neighborhoods import stacked
from nearfar.predictors.answers import Answers
from nearfar.predictors.cases import Cases
from nearfar.predictors.contributions import Contributions, Shapley
from nearfar.predictors.errors import Guesses
from nearfar.predictors.response import Listed, respond
from nearfar.predictors.situations import COPY, LATER, Tuning
from nearfar.predictors.trees import Trees
from nearfar.search.explanation import Explanation, Shown
from nearfar.search.rows import MappedRows
from nearfar.storage.parts import part


@part("schema")
class Schema(NamedTuple):
    """The columns of the X that was fitted."""

    n_columns: int
    names: tuple[str, ...] | None
    described: dict[str, str] | None  # what was done with each, if the fit learned an encoding


@part("predictor")
@dataclass(frozen=True)
class Fitted:
    """It never changes. A call takes it once, and so sees no `add` or `remove` halfway."""

    cases: Cases
    tuning: Tuning
    schema: Schema
    trees: Trees | None = None
    groups: Integers | None = None  # of the rows that were fitted, by position

    def with_cases(self, cases: Cases) -> "Fitted":
        trees = self.trees and self.trees.among(self.cases.classes, cases.classes)
        if trees and trees.means and len(cases.case_of) < len(self.cases.case_of):
            trees = trees.forgetting(self.cases.rows.cells, cases.rows.cells)
        return replace(self, cases=cases, trees=trees)

    @cached
    def rows(self) -> dict[str, MappedRows]:
        """The cases under each situation's metric."""
        return {name: each.mapped(self.cases.rows) for name, each in self.tuning.situations.items()}

    @cached
    def shapley(self) -> Shapley:
        return Shapley(self)

    def answer(
        self, queries: MappedRows, n_listed: float, n_jobs: int | None, k: int = N_CASES
    ) -> Answers:
        """From the `k` nearest cases, of which the explanation has the `n_listed` heaviest."""
        cases, tuning = self.cases, self.tuning
        places, unknown = tuning.sort(cases, queries.cells)
        inflation = (
            tuning.unknown.inflation(unknown)
            if tuning.unknown and unknown is not None
            else np.ones(len(places))
        )
        guesses, listed, typicality = [], [], np.empty(len(places))
        width = () if cases.classes is None else (len(cases.classes) * bool(self.trees),)
        shares, from_trees = np.ones(len(places)), np.zeros((len(places), *width))
        for name, situation, asking in tuning.each(places):
            rows, some = (
                self.rows[name],
                queries.cells[asking] if len(asking) < len(places) else queries.cells,
            )
            asked = MappedRows.of(rows.metric, cases.as_originals(some) if name == COPY else some)
            trend = tuning.trend if name == LATER else None
            trees = self.trees if situation.case_share < 1 else None
            response = respond(
                cases,
                rows,
                asked,
                situation.kernel,
                trend,
                trees,
                n_jobs,
                n_listed,
                k,
            )
            isolations = response.isolations / inflation[asking]
            typicality[asking] = situation.typicality(cases, response.points, isolations)
            if response.from_trees is not None:
                # Added cases count at once, though the trees have not seen them.
                shares[asking] = 1 - (1 - situation.case_share) * (1 - response.fresh)
                from_trees[asking] = response.from_trees
            guesses.append(response.guesses)
            listed.append(response.listed._replace(queries=asking[response.listed.queries]))
        if len(guesses) > 1:
            order = np.argsort(np.argsort(places, kind="stable"))
            guesses = [Guesses(*(stacked(each)[order] for each in zip(*guesses, strict=True)))]
        answers = Answers(
            typicality,
            cases.classes,
            shares,
            guesses[0],
            from_trees,
            places,
            unknown,
            tuning,
            cases.overall,
        )
        if not n_listed:
            return answers
        why = self._explain(queries, listed, places, answers, n_jobs)
        return replace(answers, explanation=why)

    def _explain(
        self,
        queries: MappedRows,
        parts: list[Listed],
        places: Integers,
        answers: Answers,
        n_jobs: int | None,
    ) -> Explanation:
        order = np.argsort(np.concatenate([each.queries for each in parts]), kind="stable")
        listed = Listed(*(np.concatenate(each)[order] for each in zip(*parts, strict=True)))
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
        shown = Shown(
            queries,
            cases.rows,
            found,
            cases.ids.ids,
            targets,
            answers.headlines,
            cases.copies,
            answers=answers,
            breakdowns=Contributions(self, queries, answers, n_jobs),
        )
        if self.tuning.trend and self.tuning.trend.slope:
            shown = shown._replace(moved=listed.targets[entries])
        own = [
            (s.components, rows)
            for _, s, rows in self.tuning.each(places)
            if s.components is not None
        ]
        shown = shown._replace(others=tuple(own))
        return Explanation(cases.ids.positions[found], weights, listed.distances[entries], shown)
