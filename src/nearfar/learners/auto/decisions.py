"""AutoMetric's threshold and probabilities, from pairs that its folds' metrics had not seen."""

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.warning import warn
from nearfar.encoding.encoded import Encoded
from nearfar.learners.auto.contest import Contest
from nearfar.metric import Metric
from nearfar.pairwise.listed import squared_distances
from nearfar.scoring.decisions import JudgedPairs, held_out_pairs, known_pairs

_SPREAD_ROWS = 2000


def pair_decisions(
    contest: Contest, models: list[Metric], final: Metric
) -> tuple[float, tuple[float, float]] | None:
    """The squared threshold, and (a, b) of the probability ``expit(a - b * distance)``."""
    if (pairs := known_pairs(contest.supervision)) is None:
        return None
    folds = contest.folds[: len(models)]
    judged = held_out_pairs(
        pairs, folds, lambda fold, some: _distances(contest, models[fold], some)
    )
    if judged is None:
        warn(
            "There are too few pairs to hold some out, so AutoMetric's threshold comes from its "
            "training pairs."
        )
        judged = JudgedPairs.of(pairs, _distances(contest, final, pairs.indices))
    assert judged
    (offset, slope), unit = judged.logistic(), _spread(contest, final)
    return (judged.best_f1_cut(offset, slope) * unit) ** 2, (offset, slope / unit)


def _distances(contest: Contest, metric: Metric, indices: Integers) -> Floats:
    rows, places = np.unique(indices, return_inverse=True)
    squares = squared_distances(
        metric.transform(Encoded.of_matrix(contest.X[rows])), places.reshape(-1, 2)
    )
    return np.sqrt(squares) / _spread(contest, metric)


def _spread(contest: Contest, metric: Metric) -> float:
    """Each fit has a scale of its own, which this takes out."""
    step = -(-contest.X.shape[0] // _SPREAD_ROWS)
    return (
        float(np.sqrt(metric.transform(Encoded.of_matrix(contest.X[::step])).var(axis=0).sum()))
        or 1.0
    )
