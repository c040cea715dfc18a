"""What is known before anything is learned: which records are near, and how they differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearfar.base.arrays import Floats, Integers, positions_in
from nearfar.base.progress import tell
from nearfar.base.resources import Workers
from nearfar.base.threads import cached
from nearfar.matching.comparisons import Comparison, choose_comparisons
from nearfar.matching.fields import Field
from nearfar.matching.problem import Problem
from nearfar.matching.records import Records
from nearfar.storage.parts import part

# The nearest pairs are compared: so many, or else so many for each record or each alike pair.
_MOST_PAIRS, _PAIRS_FOR_EACH, _ALIKE = 300_000, 3, 0.55


class Compared(NamedTuple):
    """Pairs of records, in sorted order."""

    pairs: Integers
    cosines: Floats
    levels: Integers  # (pairs, dissimilarities)


@part("evidence")
@dataclass(frozen=True)
class Evidence:
    """Only the fields are stored. The rest is found again when it is needed."""

    tables: tuple[Records, ...]
    fields: tuple[Field, ...]
    comparisons: tuple[Comparison, ...]

    @classmethod
    def of(cls, tables: Sequence[Records], fields: Sequence[Field]) -> "Evidence":
        problem = Problem.of(tables, fields)
        self = cls(tuple(tables), tuple(fields), choose_comparisons(problem.first, problem.second))
        vars(self)["problem"] = problem
        return self

    @cached
    def problem(self) -> Problem:
        return Problem.of(self.tables, self.fields)

    def nearest(self, workers: Workers) -> tuple[Integers, Floats, tuple[Floats, Floats]]:
        """The candidates, their cosines, and each record's highest cosine."""
        if "_nearest" not in vars(self):
            tell("Finding similar records", 0.15)
            pairs, cosines = self.problem.candidates(workers)
            best = self.problem.best(pairs, cosines)
            wanted = max(map(len, best)), int(np.sum(cosines > _ALIKE))
            most = max(_MOST_PAIRS, _PAIRS_FOR_EACH * max(wanted))
            kept = cosines >= (np.partition(cosines, -most)[-most] if len(pairs) > most else 0)
            vars(self)["_nearest"] = pairs[kept], cosines[kept], best
        return vars(self)["_nearest"]

    def compare(self, pairs: Integers, workers: Workers) -> Compared:
        cosines, best = self.problem.cosines(pairs), self.nearest(workers)[2]
        levels = self.problem.levels(self.comparisons, pairs, cosines, best, workers)
        return Compared(pairs, cosines, levels)

    def candidates(self, workers: Workers) -> Compared:
        if "_candidates" not in vars(self):
            pairs, cosines, best = self.nearest(workers)
            tell(f"Comparing {len(pairs):,} pairs", 0.4)
            levels = self.problem.levels(self.comparisons, pairs, cosines, best, workers)
            vars(self)["_candidates"] = Compared(pairs, cosines, levels)
        return vars(self)["_candidates"]

    def including(self, pairs: Integers, workers: Workers) -> tuple[Compared, Integers]:
        """The candidates and these pairs, and where these stand among them."""
        found, keys = self.candidates(workers), self.problem.keys
        known, wanted = keys(*found.pairs.T), keys(*pairs.T)
        new, firsts = np.unique(wanted, return_index=True)
        if (lacking := positions_in(known, new) < 0).any():
            places = np.searchsorted(known, new[lacking])
            added = self.compare(pairs[firsts[lacking]], workers)
            both = zip(found, added, strict=True)
            found = Compared(*(np.insert(own, places, more, axis=0) for own, more in both))
        return found, np.searchsorted(keys(*found.pairs.T), wanted)

    def records(self, rows: Integers) -> Integers:
        """Pairs of rows as pairs of records."""
        problem = self.problem
        pairs = np.c_[problem.first.record_of[rows[:, 0]], problem.second.record_of[rows[:, 1]]]
        return np.sort(pairs, axis=1) if problem.within else pairs

    def rows(self, pairs: Integers) -> Integers:
        """A pair of rows for each pair of records."""
        problem = self.problem
        rows = np.c_[problem.first.firsts[pairs[:, 0]], problem.second.firsts[pairs[:, 1]]]
        return np.sort(rows, axis=1) if problem.within else rows
