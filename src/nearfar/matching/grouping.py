"""Making pairs agree with one another: one to one between two tables, or in groups within one."""

import heapq
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from nearfar.base.arrays import Floats, Integers
from nearfar.matching.problem import K_WITHIN, Problem

CERTAIN = 1e3  # the margin of a pair that was taught
_ROUNDS, _LEAST_LINK = 30, 0.02


class Consistent(NamedTuple):
    probabilities: Floats  # over a half for exactly the pairs that are the same
    groups: Integers | None = None  # in one table, each record's
    floors: Floats | None = None  # by group: the probability of its weakest merge


def make_consistent(
    problem: Problem,
    pairs: Integers,
    margins: Floats,
    leeway: tuple[float, float],
    grouped: tuple[Integers, Floats] | None = None,
) -> Consistent:
    taught, chances = np.abs(margins) == CERTAIN, expit(margins)
    if not problem.within:
        links = one_to_one(pairs, margins, leeway)
        totals = [np.bincount(pairs[:, s], links)[pairs[:, s]] for s in (0, 1) if not leeway[s]]
        links = untied(links, np.max([links, *totals], axis=0) - links)
        return Consistent(np.where(taught, chances, links))
    # Answers outweigh any number of guesses, and one that parts two records outweighs the rest.
    links = np.where(taught, np.where(margins > 0, 1e9, -1e18), chances)
    groups, floors = grouped or average_linkage(pairs, links, len(problem.first))
    own, other = np.sort(groups[pairs.T], axis=0)
    sizes, between = (
        np.bincount(groups),
        np.unique(own * len(groups) + other, return_inverse=True)[1],
    )
    means = np.bincount(between, chances)[between] / _room(sizes[own], sizes[other])
    apart = np.minimum(chances, means).clip(max=0.5)
    return Consistent(
        np.where(own == other, np.maximum(chances, floors[own]), apart), groups, floors
    )


def untied(probabilities: Floats, rivals: Floats) -> Floats:
    """A link with a close rival is doubtful, though it is a little the likelier."""
    return np.where(2 * rivals > probabilities, probabilities.clip(max=0.5), probabilities)


def _room(m: Any, n: Any) -> Any:
    """How many pairs between groups of these sizes can be candidates."""
    return m * n * np.minimum(1, K_WITHIN / (m + n))


def one_to_one(pairs: Integers, margins: Floats, leeway: tuple[float, float]) -> Floats:
    """Each pair's probability, if a second partner keeps only its table's `leeway` of the odds."""
    return expit(margins.clip(-30, 30) + np.log(room_for(pairs, margins, leeway)))


def room_for(pairs: Integers, margins: Floats, leeway: tuple[float, float]) -> Floats:
    """The share of each pair's odds that its rivals at both ends leave, by belief propagation."""
    odds, room = np.exp(margins.clip(-30, 30)), np.ones((2, len(pairs)))
    for _ in range(_ROUNDS if max(leeway) < 1 else 1):
        for side, least in enumerate(leeway):
            claims = odds * room[1 - side]
            rivals = np.bincount(pairs[:, side], claims)[pairs[:, side]] - claims
            room[side] = least + (1 - least) / (1 + rivals.clip(0))
    return room[0] * room[1]


def average_linkage(pairs: Integers, chances: Floats, n_records: int) -> tuple[Integers, Floats]:
    """Groups merge while their mean probability is over a half.

    A pair that is no candidate counts as 0, unless its records' candidates had no room for it.
    """
    links: dict[int, dict[int, float]] = {}
    strong = np.abs(chances) > _LEAST_LINK
    for (a, b), chance in zip(pairs[strong].tolist(), chances[strong].tolist(), strict=True):
        links.setdefault(a, {})[b] = links.setdefault(b, {})[a] = chance
    members, floors = {record: [record] for record in links}, np.ones(n_records)

    room = cache(lambda m, n: float(_room(m, n)))

    def mean(a: int, b: int) -> float:
        return links[a][b] / room(len(members[a]), len(members[b]))

    queue = [
        (-chance, a, b) for a in links for b, chance in links[a].items() if a < b and chance > 0.5
    ]
    heapq.heapify(queue)
    while queue:
        score, a, b = heapq.heappop(queue)
        if a not in members or b not in members or mean(a, b) != -score:
            continue
        members[a] += members.pop(b)
        floors[a] = min(floors[a], floors[b], -score)
        del links[a][b], links[b][a]
        for other, total in links.pop(b).items():
            links[a][other] = links[other][a] = links[a].get(other, 0) + total
            del links[other][b]
        for other in links[a]:
            if (score := mean(a, other)) > 0.5:
                heapq.heappush(queue, (-score, min(a, other), max(a, other)))
    groups = np.arange(n_records)
    for first, records in members.items():
        groups[records] = first
    return groups, floors
