"""The distance without labels, which is fitted to seeds and then to its own verdicts; and with."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from nearfar.base.arrays import Booleans, Integers
from nearfar.matching.distance import BASIS, Distance, fit_distance
from nearfar.matching.evidence import Compared
from nearfar.matching.grouping import make_consistent, room_for
from nearfar.matching.problem import N_RIVALRIES, Problem
from nearfar.matching.seeds import Seeds

_ROUNDS, _TAUGHT_ROUNDS, _FEW_CHANGES = 6, 2, 0.005
_RIDGE, _TAUGHT_RIDGE = 1.0, 0.3
_ANCHORS, _ANCHORS_SAY = 1000, 10  # the latter in answers
_DOUBTFUL = 0.2  # the probability that relatives are fitted to
_INSISTENCE = 4
_MOST_SHIFT, _MOST_OFFSET = 3.0, 6.0  # in log odds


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
    leeway = 1.0 - seeds.exclusive[0], 1.0 - seeds.exclusive[1]
    doubtful, weights = seeds.doubtful, np.ones(len(pairs))
    for _ in range(_ROUNDS):
        for side in np.flatnonzero(seeds.exclusive):
            different = different | np.isin(pairs[:, side], pairs[same, side])
        known, shift = same | different | doubtful, _shift(problem, seeds, int(same.sum()))
        targets = np.where(doubtful, _DOUBTFUL, same)[known]
        offsets = max(shift, 0) * doubtful[known]  # so that the shift leaves them doubtful
        distance = fit_distance(
            levels[known], targets, weights[known], prior, _RIDGE, distance, offsets=offsets
        )
        shifted = replace(distance, threshold=distance.threshold + shift)
        verdicts = make_consistent(problem, pairs, shifted.margins(levels), leeway)
        before, same = same, (verdicts.probabilities > 0.5) & ~seeds.variants
        # One or two housemates cannot outweigh the ridge, so their say grows while they are merged.
        merged = same & seeds.housemates
        same, doubtful = same & ~merged, doubtful | merged
        weights[merged] *= _INSISTENCE
        if np.sum(same != before) <= _FEW_CHANGES * same.sum() and not merged.any():
            break
        different = seeds.different
    return shifted


def _shift(problem: Problem, seeds: Seeds, n_matches: int) -> float:
    """Of the threshold. Where most records have a partner, the best candidate needs less proof.

    The fit only sets matches against their rivals, and so cannot know that.
    """
    sizes = np.array([len(problem.first), len(problem.second)])[list(seeds.exclusive)]
    if not len(shares := np.minimum((n_matches + 1) / (sizes + 2), 0.99)):
        return 0.0
    return float(np.clip(np.log(shares.max()) - np.log1p(-shares).sum(), -_MOST_SHIFT, _MOST_SHIFT))


def teach_distance(
    found: Compared,
    places: Integers,
    answers: Booleans,
    leeway: tuple[float, float],
    unlabeled: Distance,
) -> Distance:
    """The ridge is centred on what was learned without answers, so a few of them go far."""
    # The likeliest pairs keep a small say as they stood, so that one slip cannot overturn them all.
    margins = unlabeled.margins(found.levels)
    likeliest = np.argsort(-margins, kind="stable")[: 4 * np.sum(margins > 0) + _ANCHORS // 5]
    anchors = likeliest[:: len(likeliest) // _ANCHORS + 1]
    distance, levels = unlabeled, found.levels[np.append(places, anchors)]
    targets = np.append(answers, expit(margins[anchors]))
    weights = np.append(np.ones(len(places)), np.full(len(anchors), _ANCHORS_SAY / len(anchors)))
    # Rivals lower a link's odds afterwards, and the distance must not do that a second time.
    for _ in range(_TAUGHT_ROUNDS if min(leeway) < 1 else 1):
        rooms = room_for(found.pairs, distance.margins(found.levels), leeway)[places]
        offsets = np.append(np.log(rooms).clip(-_MOST_OFFSET), np.zeros(len(anchors)))
        distance = fit_distance(
            levels, targets, weights, unlabeled, _TAUGHT_RIDGE, distance, offsets=offsets
        )
    return distance
