"""The pairs most worth judging: those nearest the threshold, of different records."""

import numpy as np

from nearfar.base.arrays import Integers
from nearfar.matching.evidence import Compared
from nearfar.matching.grouping import Consistent
from nearfar.matching.problem import Problem


def choose_questions(
    problem: Problem, found: Compared, consistent: Consistent, known: Integers, n: int
) -> Integers:
    """Pairs of records, and none from the places that are `known`."""
    chances = consistent.probabilities
    order = np.argsort(-np.minimum(chances, 1 - chances), kind="stable")
    order = order[~np.isin(order, known)][: 50 * n]
    ends = found.pairs[order]
    ends = (
        ends + np.array([0, len(problem.first)])
        if consistent.groups is None
        else consistent.groups[ends]
    )
    # Two questions about one record or group teach much the same, so the second waits.
    seen: set[int] = set()
    repeats = []
    for pair in ends.tolist():
        repeats.append(not seen.isdisjoint(pair))
        seen.update(() if repeats[-1] else pair)
    return found.pairs[order[np.argsort(repeats, kind="stable")[:n]]]
