"""The first matches and non-matches, found without labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import OSA

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.matching.comparisons import Comparison, Sides
from nearfar.matching.evidence import Compared
from nearfar.matching.problem import Problem
from nearfar.matching.profiles import entropy

_LEAST_COSINE, _LEAST_LEAD, _LEAST_DROP = {True: 0.5, False: 0.3}, 0.1, 0.15  # by `Problem.within`
_MOST_CONTRADICTED, _LEAST_KNOWN, _CONFLICT = 0.15, 0.5, 0.5
_MANY_REPEATS = 0.1  # of the clear matches


class Seeds(NamedTuple):
    same: Booleans
    different: Booleans
    variants: Booleans  # alike but for a number or a code, as two flats or two models are
    exclusive: tuple[bool, bool]  # whether a record of each table has at most one partner


def find_seeds(
    problem: Problem, comparisons: Sequence[Comparison], found: Compared, one_to_one: bool | None
) -> Seeds:
    """Pairs that stand clear of their rivals are the same, and those rivals are not."""
    pairs, cosines, _ = found
    alike = np.flatnonzero(cosines > _LEAST_COSINE[problem.within])
    contradicted, conflicts, known = _disagreements(problem, comparisons, pairs[alike])
    variants = np.isin(np.arange(len(pairs)), alike[conflicts > 0.3])
    scores = np.where(variants & problem.within, _CONFLICT * cosines, cosines)
    trusted = np.isin(np.arange(len(pairs)), alike)
    if problem.within:
        trusted[alike] = (
            (contradicted <= _MOST_CONTRADICTED) & (known >= _LEAST_KNOWN) & (conflicts == 0)
        )
        above = _above_widest_drop(pairs.T.ravel(), np.tile(scores, 2)).reshape(2, -1)
        same = trusted & above.all(axis=0)
        seeded = np.isin(pairs, pairs[same]).T
        return Seeds(
            same,
            variants | ((seeded & ~above).any(axis=0) & ~above.any(axis=0)),
            variants,
            (False, False),
        )
    leads = np.array([_leads(pairs[:, side], scores) for side in (0, 1)])
    same = trusted & (leads > _LEAST_LEAD).all(axis=0)
    # A record has several partners if others, that want it alone, are as like it as matches are.
    good = scores >= (np.quantile(scores[same], 0.3) if same.any() else 0.7)
    repeats = [
        np.sum(good & (leads[1 - s] > _LEAST_LEAD) & (leads[s] <= 0) & ~variants) for s in (0, 1)
    ]
    first, second = (
        bool(each <= _MANY_REPEATS * same.sum() + 2) if one_to_one is None else one_to_one
        for each in repeats
    )
    same = (
        trusted
        & (leads[[side for side in (0, 1) if (first, second)[side]] or [0, 1]] > _LEAST_LEAD).all(
            axis=0
        )
        & (good | same)
    )
    beaten = [np.isin(pairs[:, s], pairs[same, s]) & (leads[s] < -_LEAST_LEAD) for s in (0, 1)]
    different = (beaten[0] & first) | (beaten[1] & second) | (beaten[0] & beaten[1])
    return Seeds(same, different & ~same, variants, (first, second))


def _leads(records: Integers, scores: Floats) -> Floats:
    """Each pair's score, less the best of the other pairs of its record."""
    order = np.lexsort((-scores, records))
    tops = np.append(True, np.diff(records[order]) != 0)
    ranked, leads = scores[order], np.empty(len(order))
    following = np.where(np.append(tops[1:], True), 0, np.append(ranked[1:], 0))
    leads[order] = ranked - np.where(tops, following, ranked[tops][np.cumsum(tops) - 1])
    return leads


def _above_widest_drop(records: Integers, scores: Floats) -> Booleans:
    """Among each record's candidates from the best down, if that drop is a clear one."""
    order = np.lexsort((-scores, records))
    tops = np.append(True, np.diff(records[order]) != 0)
    ranked, owners = scores[order], np.cumsum(tops) - 1
    drops = ranked - np.where(
        np.append(tops[1:], True), np.minimum(ranked, 0.2), np.append(ranked[1:], 0)
    )
    widest = np.maximum.reduceat(drops, np.flatnonzero(tops))[owners]
    floors = np.maximum.reduceat(np.where(drops == widest, ranked, 0), np.flatnonzero(tops))[owners]
    above = np.empty(len(order), dtype=bool)
    above[order] = (ranked >= floors) & (widest > _LEAST_DROP)
    return above


def _disagreements(problem: Problem, comparisons: Sequence[Comparison], pairs: Integers) -> Floats:
    """The shares of what two records both say that are plainly different, and that are texts with
    other numbers in them; and the share of all the fields that both have."""
    found, total = np.zeros((3, len(pairs))), 1e-9
    for place, columns in enumerate(zip(problem.first.fields, problem.second.fields, strict=True)):
        sides = Sides(
            *columns, *np.ascontiguousarray(pairs.T), (problem.first.whole, problem.second.whole)
        )  # type: ignore[call-arg]
        methods, size = (
            {c.method for c in comparisons if c.field == place},
            entropy(columns[0].cells),
        )
        if "words" in methods:
            overlap = sides.overlap("trigrams")
            apart = np.maximum(overlap.first_inside, overlap.second_inside) < 0.4
        elif "gaps" in methods or "spelling" not in methods:
            apart = sides.distance(OSA.distance) > 1
        else:
            apart = sides.distance(OSA.normalized_distance) > 0.4
        if "numbered" in methods:
            overlap = sides.overlap("numbered")
            found[1] += size * (np.minimum(overlap.rarest_of_first, overlap.rarest_of_second) > 0)
        found[0] += size * apart
        found[2] += size * sides.known
        total += size * np.mean(sides.known) if len(pairs) else 0
    return np.array([*(found[:2] / found[2].clip(1e-9)), found[2] / total])
