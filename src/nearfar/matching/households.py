"""Two people of one home, told by what the fields hold, so that a single such pair is enough."""

import re
from collections.abc import Iterator
from itertools import product

import numpy as np
from rapidfuzz.distance import OSA, Prefix

from nearfar.base.arrays import Booleans, Integers
from nearfar.matching.agreement import Agreement, coincidences
from nearfar.matching.comparisons import Sides
from nearfar.matching.problem import Problem
from nearfar.matching.profiles import Column

_KINDS = {  # a field is of the first kind that most of its values have
    "date": re.compile(r"\d{4}-\d\d-\d\d"),
    "email": re.compile(r"[^@ ]+@[^@ ]+"),
    "name": re.compile(r"[^\d ]+( [^\d ]+){0,3}"),
    "address": re.compile(r"(?=.*\d).*[^\W\d].*"),
}
_MOST_SAMPLED, _MANY_NAMES = 500, 100
_MOST_SLIPS = 2  # edits of a date or an email, that careless typing may account for
_TIMES_CHANCE, _BENEFIT = 2, 4  # the latter in pairs, as a wrong merge is worse than a doubt


def housemates(problem: Problem, pairs: Integers, found: Agreement, among: Booleans) -> Booleans:
    """Those `among` the pairs that have another name, and another birth date or email.

    None do, if the table changes those fields so often that chance explains such pairs.
    """
    kinds, flagged = np.array(list(map(_kind, problem.first.fields))), np.zeros(len(pairs), bool)
    names, dates, emails = (
        [problem.sides(place, pairs[among]) for place in np.flatnonzero(kinds == kind).tolist()]
        for kind in ("name", "date", "email")
    )
    if not (among.any() and (dates or emails)):
        return flagged
    alike, at_home = found.odds[among] > 0, ~found.apart[kinds == "address"].any(axis=0)[among]
    edits = [sides.distance(OSA.distance) for sides in dates + emails]
    # With the same birth date, a nickname and a new email are likelier than twins.
    births = np.fmax.reduce(edits[: len(dates)], initial=-1)
    for name, renamed in zip(names, _renamed(names), strict=True):
        suspects, others = renamed & at_home, np.zeros(len(alike), bool)
        for own, slips in product(edits, range(_MOST_SLIPS + 1)):
            known = alike & name.known & ~np.isnan(own)
            both, by_chance = coincidences(renamed[known], own[known] > slips)
            if both + _BENEFIT > _TIMES_CHANCE * by_chance:
                others |= suspects & (own > slips) & (births != 0)
        # Without birth dates, it goes by what another initial usually means in this table.
        suspects &= name.distance(Prefix.similarity) == 0
        told = alike & suspects & (others | (births >= 0))
        if dates and np.sum(told & others) > told.sum() / 2:
            others |= suspects & (births < 0)
        flagged[among] |= others
    return flagged


def _renamed(names: list[Sides]) -> Iterator[Booleans]:
    """Beyond a slip, an initial, or a first name and a surname that have changed places."""
    for sides in names:
        own = sides.first.hashes[sides.rows]
        kept = np.any([own == each.second.hashes[each.others] for each in names], axis=0)
        yield (sides.strays()[0] > 0) & (sides.distance(OSA.distance) > 1) & ~kept


def _kind(column: Column) -> str:
    values = column.cells.names
    sample = values[:: len(values) // _MOST_SAMPLED + 1]
    counts = {kind: sum(map(bool, map(form.fullmatch, sample))) for kind, form in _KINDS.items()}
    kind = next((kind for kind in counts if 2 * counts[kind] > len(sample)), "")
    few = len(values) < min(np.sqrt(len(column.cells)), _MANY_NAMES)  # such as a status
    return "" if kind == "name" and few else kind
