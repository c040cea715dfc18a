"""The distance without labels, which is fitted to seeds and then to its own verdicts; and with."""

from dataclasses import replace

import numpy as np

from nearfar.base.arrays import Booleans, Integers
from nearfar.matching.distance import BASIS, Distance, fit_distance
from nearfar.matching.evidence import Compared
from nearfar.matching.grouping import make_consistent
from nearfar.matching.problem import N_RIVALRIES, Problem
from nearfar.matching.seeds import Seeds

_TAUGHT_RIDGE = 1.0
_ROUNDS, _RIDGE, _DOUBTFUL, _MOST_SHIFT = 6, 1.0, 0.2, 3.0


def cautious_distance(n_dissimilarities: int) -> Distance:
    """It takes a pair for the same if the two are nearly equal, and say enough."""
    weights = np.zeros((n_dissimilarities, BASIS.shape[1]))
    weights[-N_RIVALRIES, :-1] = 0.5, 1, 1.5, 2, 2, 2, 2
    weights[-N_RIVALRIES - 1, 5:-1] = 3, 6  # the amount, which is the last comparison
    return Distance(weights, 4.0)


def learn_distance(problem: Problem, found: Compared, seeds: Seeds) -> Distance:
    """Pairs that are neither the same nor clearly different have no say, so matches can spread."""
    pairs, levels = found.pairs, found.levels.copy()
    levels[:, 1 - N_RIVALRIES :] = 0  # the seeds were chosen by these, and would teach no more
    distance = prior = cautious_distance(levels.shape[1])
    same, different = seeds.same, seeds.different
    for _ in range(_ROUNDS):
        for side in np.flatnonzero(seeds.exclusive):
            different = different | np.isin(pairs[:, side], pairs[same, side])
        known = same | different | seeds.doubtful
        targets = np.where(seeds.doubtful, _DOUBTFUL, same)[known]
        distance = fit_distance(
            levels[known], targets, np.ones(len(targets)), prior, _RIDGE, distance
        )
        shifted = _shifted(distance, problem, pairs[same], seeds.exclusive)
        verdicts = make_consistent(problem, pairs, shifted.margins(levels), seeds.exclusive)
        same, different = (verdicts.probabilities > 0.5) & ~seeds.variants, seeds.different
    return shifted


def _shifted(
    distance: Distance, problem: Problem, matches: Integers, exclusive: tuple[bool, bool]
) -> Distance:
    """The fit sets matches against their rivals, as if every record had a partner and one other
    in two. Where most records have one, a record's best candidate needs less proof."""
    sizes = len(problem.first), len(problem.second)
    shares = [(len(matches) + 1) / (sizes[side] + 2) for side in np.flatnonzero(exclusive)]
    if not shares:
        return distance
    shift = np.log(max(shares)) - np.log1p(-np.clip(shares, 0, 0.99)).sum()
    return replace(
        distance, threshold=distance.threshold + float(np.clip(shift, -_MOST_SHIFT, _MOST_SHIFT))
    )


def teach_distance(
    problem: Problem,
    found: Compared,
    places: Integers,
    answers: Booleans,
    exclusive: tuple[bool, bool],
    unlabeled: Distance,
) -> Distance:
    return fit_distance(
        found.levels[places], 1.0 * answers, np.ones(len(places)), unlabeled, _TAUGHT_RIDGE
    )
