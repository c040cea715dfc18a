"""A rough verdict on each field of some pairs, which needs no fit: do the two agree, or not?"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import OSA
from scipy.special import expit

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.matching.comparisons import Comparison, Sides
from nearfar.matching.problem import Problem
from nearfar.matching.profiles import entropy

_APART, _MOST_STRAYS, _MUCH, _N_RANDOM = 0.45, 0.34, 0.8, 5000
_IF_EQUAL, _IF_NEAR, _IF_APART = np.log([0.7, 0.25, 0.15])  # the chances of each in a true match
_WORDS_COUNT = 0.8  # of what they would if they were independent
_FEWEST_TOGETHER, _TIMES_CHANCE = 5, 16


class Agreement(NamedTuple):
    contradicted: Floats  # the share of what both records say that is plainly different
    conflicts: Floats  # the share that is alike but for a number or a code
    odds: Floats  # the log odds that they agree by more than chance, as Fellegi and Sunter count
    respelled: Booleans  # both say much, and the same but for how words are spelled
    reworded: Booleans  # (fields, pairs): each has a word that the other has in no spelling
    apart: Booleans
    known: Booleans


def agreement(problem: Problem, comparisons: Sequence[Comparison], pairs: Integers) -> Agreement:
    m, n = len(problem.first), len(problem.second)
    random = np.random.default_rng(0).integers(0, (m, n), (_N_RANDOM, 2))
    fields, evidence = [], np.zeros(len(pairs))
    for place in range(len(problem.first.fields)):
        methods = {each.method for each in comparisons if each.field == place}
        sides, by_chance = (problem.sides(place, each) for each in (pairs, random))
        differences = _differences(sides, methods)
        usual = np.sort(_differences(by_chance, methods)[by_chance.known])
        share = (np.searchsorted(usual, differences, "right") + 1) / (len(usual) + 1)
        unit = np.log(max(m, n) + 1)
        rarity = unit * np.maximum(
            sides.first.rarity[sides.rows], sides.second.rarity[sides.others]
        )
        told = np.where(
            differences > 0, _IF_NEAR + np.minimum(-np.log(share), rarity), _IF_EQUAL + rarity
        )
        apart, conflicts = differences > _APART, np.zeros(len(pairs), bool)
        told[apart] = _IF_APART
        if "words" in methods:
            told = np.fmax(told, _IF_APART + _WORDS_COUNT * unit * sides.overlap("words").shared)
        if "numbered" in methods:
            numbers = sides.overlap("numbered")
            conflicts = ~apart & (np.minimum(numbers.rarest_of_first, numbers.rarest_of_second) > 0)
        if "elsewhere" in methods:
            moved = apart & (next(Comparison(place, "elsewhere").of(sides)) == 0)
            apart, told = apart & ~moved, np.where(moved, 0, told)
        evidence += np.where(sides.known, told, 0)
        equal, reworded = differences == 0, np.zeros(len(pairs), bool)
        if "strays" in methods:
            fewer, more = sides.strays()
            reworded = fewer > 0
            equal |= (fewer == 0) & (more <= _MOST_STRAYS)
        fields.append((apart & ~equal, conflicts, equal, reworded, sides.known))
    apart, conflicts, equal, reworded, known = np.array(fields).swapaxes(0, 1)
    sizes = np.array([entropy(each.cells) for each in problem.first.fields])
    said = (sizes @ known).clip(1e-9)
    odds = evidence + _prior(evidence, m * n / (1 + problem.within), max(m, n))
    respelled = (equal == known).all(axis=0) & (said >= _MUCH * sizes.sum())
    return Agreement(
        sizes @ apart / said, sizes @ conflicts / said, odds, respelled, reworded, apart, known
    )


def _differences(sides: Sides, methods: set[str]) -> Floats:
    if "words" in methods:
        found = sides.overlap("trigrams")
        inside = np.maximum(found.first_inside, found.second_inside)
        return np.where(found.cosine > 0.999, 0, 0.01 + 0.75 * (1 - inside))
    if "spelling" in methods:
        return sides.distance(OSA.normalized_distance)
    # Two dates or phone numbers have much in common by chance, so it is the edits that count.
    return np.maximum(sides.distance(OSA.distance) / 5, sides.distance(OSA.normalized_distance))


def _prior(evidence: Floats, n_pairs: float, n_matches: float) -> float:
    """The log odds that any two records are the same, from how many seem to be."""
    for _ in range(10):
        n_matches = 1 + expit(evidence + np.log(n_matches / n_pairs)).sum()
    return float(np.log(n_matches / n_pairs))


def relatives(found: Agreement) -> Booleans:
    """Pairs that agree too well for chance, but differ in two fields that tend to differ together.

    Slips fall on each field by themselves, and seldom. A household differs in both first names and
    birth dates.
    """
    alike, flagged = found.odds > 0, np.zeros(len(found.odds), bool)
    differs = found.apart | found.reworded
    apart, known = differs[:, alike], found.known[:, alike]
    for a, b in combinations(range(len(apart)), 2):
        first, second = apart[[a, b]][:, known[a] & known[b]]
        both, by_chance = coincidences(first, second)
        if both >= _FEWEST_TOGETHER and both > min(_TIMES_CHANCE * by_chance, len(first) / 2):
            flagged |= alike & differs[a] & differs[b]
    return flagged


def coincidences(first: Booleans, second: Booleans) -> tuple[int, float]:
    """How many pairs differ in both of two fields, and how many would if those were independent."""
    alone = (np.sum(first & ~second) + 0.5) * (np.sum(~first & second) + 0.5)
    return int(np.sum(first & second)), float(alone / (np.sum(~first & ~second) + 1))
