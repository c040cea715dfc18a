"""The first matches and non-matches, found without labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.matching.agreement import agreement, relatives
from nearfar.matching.comparisons import Comparison
from nearfar.matching.evidence import Compared
from nearfar.matching.households import housemates
from nearfar.matching.problem import Problem

_LEAST_COSINE, _LEAST_COSINE_WITHIN, _LEAST_LEAD, _CLEAR_ODDS = 0.3, 0.5, 0.1, 2.0
_LITTLE, _MOST = 0.15, 0.65  # of what two records say, that may be contradicted
_CROWDED = 3  # times as many variants as plain matches
_MANY_REPEATS = 0.05  # of the clear matches


class Seeds(NamedTuple):
    same: Booleans
    different: Booleans
    variants: Booleans  # of those, the ones that the distance is never believed about
    doubtful: Booleans  # whatever the distance makes of them
    housemates: Booleans  # which must stay apart, however few they are
    exclusive: tuple[bool, bool]  # whether a record of each table has at most one partner


def find_seeds(
    problem: Problem, comparisons: Sequence[Comparison], found: Compared, one_to_one: bool | None
) -> Seeds:
    pairs, cosines, _ = found
    agreed = agreement(problem, comparisons, pairs)
    doubtful = relatives(agreed)
    by_chance = (agreed.odds < -_CLEAR_ODDS) & ~agreed.respelled
    at_home = housemates(problem, pairs, agreed, ~by_chance)
    unopposed = (agreed.contradicted <= _LITTLE) & (agreed.conflicts == 0)
    plain = unopposed & ((agreed.odds > _CLEAR_ODDS) | agreed.respelled)
    plain &= ~doubtful & ~at_home & (cosines > _LEAST_COSINE_WITHIN)
    if problem.within:
        # Two flats or two models are alike but for a number, and no rival shows them up.
        variants = agreed.conflicts > 2 * _LITTLE
        different = variants | by_chance | (agreed.contradicted > _MOST)
        if np.sum(variants & (cosines > _LEAST_COSINE_WITHIN)) > _CROWDED * plain.sum():
            # Among so many variants, words such as "black" and "silver" mark others.
            doubtful |= agreed.reworded.any(axis=0)
        same, doubtful = plain & ~doubtful, doubtful & ~different
        return Seeds(same, different, variants, doubtful, at_home, (False, False))
    leads = np.array([_leads(side, cosines) for side in pairs.T])
    clear = leads > _LEAST_LEAD
    same = clear.all(axis=0) & (cosines > _LEAST_COSINE) & ((agreed.odds > 0) | agreed.respelled)
    same |= agreed.respelled & (leads > 0).all(axis=0)
    # A record has several partners if others, that want it alone, plainly agree with it too.
    plain &= cosines >= np.quantile(cosines[same], 0.25) if same.any() else True
    repeats = [plain & clear[1 - side] & (leads[side] <= 0) for side in (0, 1)]
    few = (bool(each.sum() <= _MANY_REPEATS * same.sum() + 2) for each in repeats)
    first, second = few if one_to_one is None else (one_to_one, one_to_one)
    if not (first and second):
        same |= plain & (clear[0] | (not first)) & (clear[1] | (not second))
    none = np.zeros_like(same)
    return Seeds(same & ~at_home, by_chance, none, none, at_home, (first, second))


def _leads(records: Integers, scores: Floats) -> Floats:
    """Each pair's score, less the best of the other pairs of its record."""
    order = np.lexsort((-scores, records))
    tops, ends = (np.diff(records[order], **{end: -1}) != 0 for end in ("prepend", "append"))
    ranked, leads = scores[order], np.empty(len(order))
    following = np.where(ends, 0, np.roll(ranked, -1))
    leads[order] = ranked - np.where(tops, following, ranked[tops][np.cumsum(tops) - 1])
    return leads
