"""The distance without labels, which is fitted to seeds and then to its own verdicts; and with."""

import numpy as np

from nearfar.base.arrays import Booleans, Integers
from nearfar.matching.distance import BASIS, Distance, fit_distance
from nearfar.matching.evidence import Compared
from nearfar.matching.grouping import make_consistent
from nearfar.matching.problem import N_RIVALRIES, Problem
from nearfar.matching.seeds import Seeds

_ROUNDS, _RIDGE, _FEWEST_SEEDS = 5, 1.0, 5


def cautious_distance(n_dissimilarities: int) -> Distance:
    """It knows only the cosine, and takes a pair for the same if it is nearly equal."""
    weights = np.zeros((n_dissimilarities, BASIS.shape[1]))
    weights[-N_RIVALRIES, :-1] = 0.5, 1, 1.5, 2, 2, 2, 2
    return Distance(weights, 4.0)


def learn_distance(problem: Problem, found: Compared, seeds: Seeds) -> Distance:
    pairs, _, levels = found
    prior = cautious_distance(levels.shape[1])
    if seeds.same.sum() < _FEWEST_SEEDS:
        return prior
    known = seeds.same | seeds.different
    distance = fit_distance(
        levels[known], 1.0 * seeds.same[known], np.ones(known.sum()), prior, _RIDGE
    )
    for _ in range(_ROUNDS):
        chances = make_consistent(
            problem, pairs, distance.margins(levels), seeds.exclusive
        ).probabilities
        same = (chances > 0.5) & ~(seeds.variants & problem.within)
        distance = fit_distance(levels, 1.0 * same, np.ones(len(same)), prior, _RIDGE, distance)
    return distance


def teach_distance(
    problem: Problem,
    found: Compared,
    places: Integers,
    answers: Booleans,
    exclusive: tuple[bool, bool],
    unlabeled: Distance,
) -> Distance:
    return fit_distance(
        found.levels[places], 1.0 * answers, np.ones(len(places)), unlabeled, _RIDGE
    )
