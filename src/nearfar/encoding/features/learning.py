"""Which features a table gets."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.encoding.columns.category import CategoryColumn
from nearfar.encoding.copies import related_rows
from nearfar.encoding.encoded import Encoded
from nearfar.encoding.features.feature import N_FOLDS, Feature, Target
from nearfar.encoding.features.means import CategoryMeans
from nearfar.encoding.features.texts import TextModel

_MOST_PAIRS, _LEAST_KNOWN = 21, 0.1  # the latter is the share of rows whose pair is not rare
_FEWEST_ROWS = 20  # with an outcome


def with_features(
    rows: Encoded, outcomes: np.ndarray | None, weights: Floats | None, groups: Integers | None
) -> Encoded:
    """The rows, under an encoding that has learned its features from them."""
    named = {n: c for n, c in enumerate(rows.encoding.columns) if isinstance(c, CategoryColumn)}
    texts = [n for n, c in named.items() if c.worded and (rows.values[n].codes >= 0).any()]
    large = [place for place, column in named.items() if column.coded]
    target = _target(rows, outcomes, weights, groups) if texts or large else None
    learned: list[tuple[Feature, Floats]] = []
    columns = list(rows.encoding.columns)
    if target:
        for place in large:
            columns[place] = named[place].beside_means(rows.values[place])
        learned += [CategoryMeans.learned((place,), rows.values, target) for place in large]
        learned += _pairs(rows, large, target)
    if texts:
        learned.append(TextModel.learned(texts, rows.values, target))
    if not learned:
        return rows
    features, outputs = zip(*learned, strict=True)
    encoding = replace(rows.encoding, columns=tuple(columns), features=features)
    return Encoded(encoding, rows.values, derived=np.hstack(outputs, dtype=np.float32))


def means_of_all(
    rows: Encoded, outcomes: np.ndarray, weights: Floats, groups: Integers | None
) -> tuple[tuple[CategoryMeans, ...], Floats]:
    """The encoding's means, with the rare categories too, for a model that may hold single rows."""
    coarse = [each for each in rows.encoding.features if isinstance(each, CategoryMeans)]
    if not coarse or not (target := _target(rows, outcomes, weights, groups)):
        return (), np.empty((len(rows), 0))
    learned = (CategoryMeans.learned(each.columns, rows.values, target, 1) for each in coarse)
    features, outputs = zip(*learned, strict=True)
    return features, np.hstack(outputs, dtype=np.float32)


def _target(
    rows: Encoded, outcomes: np.ndarray | None, weights: Floats | None, groups: Integers | None
) -> Target | None:
    if outcomes is None:
        return None
    known = ~np.isnan(outcomes) if outcomes.dtype.kind == "f" else outcomes >= 0
    if known.sum() < _FEWEST_ROWS:
        return None
    # Folds and class numbers go by the rows' values, so that no order of the rows matters.
    marks = rows.fingerprints()
    if outcomes.dtype.kind != "f":
        outcomes = np.where(known, _ranked(outcomes + 1, marks, known), -1)
    order = np.argsort(rows.fingerprints(outcomes), kind="stable")
    related = _ranked(
        related_rows(rows, outcomes, groups), np.argsort(order), np.ones(len(rows), bool)
    )
    return Target(outcomes, known * (1.0 if weights is None else weights), related % N_FOLDS)


def _ranked(groups: Integers, marks: Integers, counted: np.ndarray) -> Integers:
    """Each row's group, renumbered by the lowest mark in it."""
    lowest = np.full(groups.max() + 1, np.iinfo(marks.dtype).max, marks.dtype)
    np.minimum.at(lowest, groups[counted], marks[counted])
    return np.argsort(np.argsort(lowest, kind="stable"))[groups]


def _pairs(rows: Encoded, large: list[int], target: Target) -> list[tuple[Feature, Floats]]:
    """Those that say most of the target, of the pairs that are more than either column alone."""
    sizes = {place: len(np.unique(rows.values[place].codes)) for place in large[:12]}
    found: list[tuple[Feature, Floats]] = []
    for pair in combinations(sizes, 2):
        first, second = (rows.values[place].codes.astype(np.int64) for place in pair)
        if len(np.unique(first << 32 | second + 1)) > 1.1 * max(sizes[place] for place in pair):
            feature, own = CategoryMeans.learned(pair, rows.values, target)
            if own.any(axis=1).mean() > _LEAST_KNOWN:
                found.append((feature, own))
    return sorted(found, key=lambda each: -each[1].var(axis=0).sum())[:_MOST_PAIRS]
