"""Margins of error on held-out rows. Each is half of a 95% interval."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from nearfar.base.arrays import Floats, Integers
from nearfar.scoring.criterion import Criterion
from nearfar.scoring.folds import Fold

_JACKKNIFE_GROUPS = 20


class Split(NamedTuple):
    """One fold, with every row of the table as its baseline and its metric place it."""

    fold: Fold
    before: Floats
    after: Floats
    unit_length: bool


def margin_over_folds(gains: Floats, folds: list[Fold]) -> float:
    """Of the folds' mean gain, with Nadeau and Bengio's correction."""
    overlap = np.mean([len(held_out) / len(training) for training, held_out in folds])
    spread = stdtrit(len(folds) - 1, 0.975) * np.sqrt(1 / len(folds) + overlap)
    return float(spread * gains.std(ddof=1))


def gain_margin(
    criterion: Criterion, splits: tuple[Split, ...], scores: list[Floats], groups: Integers | None
) -> float:
    """Of a metric's gain in score: paired by row, or by fold if that is wider."""
    gains = [after - before for before, after in scores]
    n_scores = sum(map(len, gains))
    if groups is not None or not criterion.score.reads.per_row:
        variance = sum(_jackknife(criterion, split, groups) for split in splits) / len(splits) ** 2
        freedom = min(n_scores, _JACKKNIFE_GROUPS * len(splits)) - 1
    else:
        variance, freedom = np.concatenate(gains).var(ddof=1) / n_scores, n_scores - 1
    # One more disagreement than was seen, or a few rows that all agree would look like certainty.
    margin = float(stdtrit(freedom, 0.975) * np.sqrt(variance + 1 / n_scores**2))
    if len(splits) == 1:
        return margin
    by_fold = np.array([each.mean() for each in gains])
    return max(margin, margin_over_folds(by_fold, [split.fold for split in splits]))


def _jackknife(criterion: Criterion, split: Split, related: Integers | None) -> float:
    """The variance of the gain. Constraints that share a row are related, as a group's rows are."""
    training, held_out = split.fold
    units = np.unique(held_out if related is None else related[held_out], return_inverse=True)[1]
    groups = np.random.default_rng(0).permutation(units.max() + 1)[units] % _JACKKNIFE_GROUPS
    gains = []
    for group in np.unique(groups):
        if len(kept := held_out[groups != group]):
            before, after = (
                criterion.scores(Z.__getitem__, (training, kept))
                for Z in (split.before, split.after)
            )
            gains += [np.mean(after - before)] if len(before) else []
    return float((len(gains) - 1) * np.var(gains)) if gains else 1.0


def paired_margin(
    ours: Floats, theirs: Floats, *, spread: float, folds: list[Fold], groups: Integers | None
) -> float:
    """Of the difference between the roots of two mean squared errors.

    It is paired by row or by group, or by fold if that is wider. `spread` is a guess's error².
    """
    # By the delta method: each row's pull on the difference of the roots.
    first, second = (each / (2 * np.sqrt(each.mean()) or 1) for each in (ours, theirs))
    pulls, held_out = first - second, np.concatenate([rows for _, rows in folds])
    units = np.unique(held_out if groups is None else groups[held_out], return_inverse=True)[1]
    sums = np.bincount(units, pulls - pulls.mean()) / len(pulls)
    if len(sums) < 2:
        return np.inf
    # One more bad miss than was seen, or a few easy rows would look like certainty.
    worse = max(ours.mean(), theirs.mean())
    unseen = np.sqrt(worse + spread / len(pulls)) - np.sqrt(worse)
    variance = np.sum(sums**2) * len(sums) / (len(sums) - 1) + unseen**2
    margin = float(stdtrit(len(sums) - 1, 0.975) * np.sqrt(variance))
    if len(folds) == 1:
        return margin
    parts = np.split(pulls, np.cumsum([len(rows) for _, rows in folds])[:-1])
    return max(margin, margin_over_folds(np.array([part.mean() for part in parts]), folds))
