"""A fitted matcher: the evidence, the distance, the user's answers, and what follows from them."""

from dataclasses import dataclass, field, replace

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.base.progress import tell
from nearfar.base.resources import Workers
from nearfar.matching.distance import Distance
from nearfar.matching.evidence import Compared, Evidence
from nearfar.matching.grouping import CERTAIN, Consistent, make_consistent
from nearfar.matching.learning import learn_distance, teach_distance
from nearfar.matching.questions import choose_questions
from nearfar.matching.seeds import find_seeds
from nearfar.matching.verdicts import LEAST_DOUBTFUL, Verdicts
from nearfar.storage.parts import part

_SETTLING_ANSWERS, _SETTLED_SHARE = 20, 0.005


def _no_pairs() -> Integers:
    return np.empty((0, 2), np.intp)


@part("matcher")
@dataclass(frozen=True)
class Model:
    """Its pairs are of records."""

    evidence: Evidence
    exclusive: tuple[bool, bool]  # whether a record of each table has at most one partner
    unlabeled: Distance
    distance: Distance
    verdicts: Verdicts
    taught: Integers = field(default_factory=_no_pairs)
    answers: Booleans = field(default_factory=lambda: np.empty(0, bool))
    changes: Floats = field(default_factory=lambda: np.empty(0))  # verdicts, for each answer

    @classmethod
    def fit(cls, evidence: Evidence, one_to_one: bool | None, workers: Workers) -> "Model":
        found, problem = evidence.candidates(workers), evidence.problem
        tell("Learning the distance", 0.8)
        seeds = find_seeds(problem, evidence.comparisons, found, one_to_one)
        distance = learn_distance(problem, found, seeds)
        records = problem.first.record_of, problem.second.record_of
        verdicts = Verdicts(records, _no_pairs(), np.empty(0), copies_pair_off=bool(one_to_one))
        return cls(evidence, seeds.exclusive, distance, distance, verdicts)._decided(workers)

    def teach(self, pairs: Integers, answers: Booleans, workers: Workers) -> "Model":
        """A later answer about a pair replaces an earlier one."""
        taught, answers = np.vstack([self.taught, pairs]), np.append(self.answers, answers)
        last = len(taught) - 1 - np.unique(taught[::-1], axis=0, return_index=True)[1]
        taught, answers = taught[last], answers[last]
        found, places = self.evidence.including(taught, workers)
        new = replace(self, taught=taught, answers=answers)
        distance = teach_distance(found, places, answers, new._leeway, self.unlabeled)
        new = replace(new, distance=distance)._decided(workers)
        n_changed = len(np.setxor1d(self._same_keys(), new._same_keys()))
        n_new = max(len(taught) - len(self.taught), 1)
        return replace(new, changes=np.append(self.changes, np.full(n_new, n_changed / n_new)))

    @property
    def settled(self) -> bool:
        recent = self.changes[-_SETTLING_ANSWERS:]
        allowed = _SETTLED_SHARE * len(self._same_keys())
        return bool(len(recent) == _SETTLING_ANSWERS and recent.sum() <= allowed)

    def probabilities(self, pairs: Integers, workers: Workers) -> Floats:
        distinct = (pairs[:, 0] != pairs[:, 1]) | (not self.evidence.problem.within)
        _, places, consistent = self._judge(pairs[distinct], workers)
        probabilities = np.ones(len(pairs))
        probabilities[distinct] = consistent.probabilities[places]
        return probabilities

    def questions(self, n: int, asked: Integers, workers: Workers) -> Integers:
        found, places, consistent = self._judge(np.vstack([self.taught, asked]), workers)
        return choose_questions(self.evidence.problem, found, consistent, places, n)

    def _judge(self, pairs: Integers, workers: Workers) -> tuple[Compared, Integers, Consistent]:
        """Of the candidates, the taught pairs and these, with the places of these."""
        found, places = self.evidence.including(np.vstack([self.taught, pairs]), workers)
        taught, places = np.split(places, [len(self.taught)])
        margins = self.distance.margins(found.levels)
        margins[taught] = np.where(self.answers, CERTAIN, -CERTAIN)
        groups = None
        if len(pairs) and self.verdicts.groups is not None and self.verdicts.floors is not None:
            groups = self.verdicts.groups, self.verdicts.floors  # asking changes no group
        problem = self.evidence.problem
        return found, places, make_consistent(problem, found.pairs, margins, self._leeway, groups)

    @property
    def _leeway(self) -> tuple[float, float]:
        """From 0 for one partner to 1 for any number. Answers may show that some have two."""
        matches = self.taught[self.answers & (not self.verdicts.copies_pair_off)]
        repeats = [1 - len(np.unique(side)) / len(side) if len(side) else 0 for side in matches.T]
        first, second = np.where(self.exclusive, repeats, 1).tolist()
        return first, second

    def _decided(self, workers: Workers) -> "Model":
        found, _, (probabilities, groups, floors) = self._judge(_no_pairs(), workers)
        kept = probabilities > LEAST_DOUBTFUL
        verdicts = replace(
            self.verdicts,
            pairs=found.pairs[kept],
            probabilities=probabilities[kept],
            groups=groups,
            floors=floors,
        )
        return replace(self, verdicts=verdicts)

    def _same_keys(self) -> Integers:
        return self.evidence.problem.keys(*self.verdicts.pairs[self.verdicts.probabilities > 0.5].T)
