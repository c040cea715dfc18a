"""Looking for new rows in a fitted matcher's first table. No row's answer depends on another."""

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import Workers
from nearfar.base.wording import listed, quoted
from nearfar.encoding.categories import Categories
from nearfar.matching.evidence import Evidence
from nearfar.matching.grouping import untied
from nearfar.matching.model import Model
from nearfar.matching.problem import K_BETWEEN, Problem
from nearfar.matching.profiles import Profiles
from nearfar.matching.records import Records


def find_rows(model: Model, new: Records, workers: Workers) -> tuple[Integers, Floats]:
    """Each row's match or -1, and the probability of its likeliest candidate."""
    evidence, fitted = model.evidence, model.evidence.problem
    profiles = Profiles.of(_fields(evidence, new), fitted.first, joins=False)
    records, cosines = fitted.index.nearest(fitted.vectors(profiles), K_BETWEEN, workers)
    found = records >= 0
    pairs = np.c_[records[found], np.nonzero(found)[0]]
    best = evidence.nearest(workers)[2][0], cosines[:, 0]
    levels = Problem(fitted.first, profiles).levels(
        evidence.comparisons, pairs, cosines[found], best, workers, rivals=not fitted.within
    )
    odds, places = np.zeros(records.shape), np.arange(len(records))
    odds[found] = np.exp(model.distance.margins(levels).clip(-30, 30))
    likeliest = odds.argmax(axis=1)
    groups = records if model.verdicts.groups is None else model.verdicts.groups[records]
    rivals = np.where(groups == groups[places, likeliest, None], 0, odds).sum(axis=1)
    own = odds[places, likeliest]
    rivals *= fitted.within or model.exclusive[1]
    probabilities = untied(own / (1 + own + rivals), rivals / (1 + own + rivals))
    rows = np.where(probabilities > 0.5, fitted.first.firsts[records[places, likeliest]], -1)
    return rows[profiles.record_of], probabilities[profiles.record_of]


def _fields(evidence: Evidence, new: Records) -> list[Categories]:
    """By the columns of whichever table the rows are more like. A missing column is all gaps."""
    sides = [[each[side] for each in evidence.fields] for side in (0, 1)]
    wanted = [[name for names in side for name in names] for side in sides]
    shares = [np.isin(names, new.names).mean() for names in wanted]
    if not max(shares):
        names = listed(map(quoted, wanted[0]))
        raise ValueError(f"The rows have none of the columns that are compared: {names}.")
    present = ([name for name in names if name in new.names] for names in sides[np.argmax(shares)])
    gaps = Categories((), np.full(len(new), -1, np.int32))
    return [new.joined(names) if names else gaps for names in present]
