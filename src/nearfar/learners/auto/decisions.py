"""AutoMetric's threshold and probabilities, from pairs that its folds' metrics had not seen."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.base.warning import ThresholdWarning, warn
from nearfar.encoding.encoded import Encoded
from nearfar.learners.auto.contest import Contest
from nearfar.metric import Metric
from nearfar.pairwise.listed import squared_distances
from nearfar.supervision import Labels, Pairs
from nearfar.supervision.drawing import ClassSampler

_DRAWN, _ENOUGH_OF_A_KIND, _SPREAD_ROWS = 20_000, 100, 2000


def pair_decisions(
    contest: Contest, models: list[Metric], final: Metric
) -> tuple[float, tuple[float, float]] | None:
    """The squared threshold, and (a, b) of the probability ``expit(a - b * distance)``."""
    if (pairs := _known_pairs(contest.supervision)) is None:
        return None
    distances, both_new = np.full(len(pairs.indices), np.nan), np.zeros(len(pairs.indices), bool)
    for metric, (training, held_out) in zip(models, contest.folds, strict=False):
        unseen = np.isin(pairs.indices, training).sum(axis=1) == 0
        mine = np.isin(pairs.indices, held_out).any(axis=1) & ~both_new
        distances[mine], both_new[mine] = (
            _distances(contest, metric, pairs.indices[mine]),
            unseen[mine],
        )
    # A pair with one training row is a little too near, so those serve only if they must.
    enough = np.bincount(pairs.similar[both_new], minlength=2).min() >= _ENOUGH_OF_A_KIND
    used = both_new if enough else ~np.isnan(distances)
    if len(set(pairs.similar[used])) < 2:
        warn(
            "There are too few pairs to hold some out, so AutoMetric's threshold comes from its "
            "training pairs. Call calibrate_threshold on others.",
            ThresholdWarning,
        )
        used = np.ones(len(distances), bool)
        distances = _distances(contest, final, pairs.indices)
    distances, similar, weights = distances[used], pairs.similar[used], pairs.weights[used]
    for kind in True, False:  # each kind keeps its share of all the pairs
        weights[similar == kind] *= (
            pairs.weights[pairs.similar == kind].sum() / weights[similar == kind].sum()
        )
    offset, slope = _logistic(distances, similar, weights / weights.sum())
    unit = _spread(contest, final)
    cut = _best_cut(distances, expit(offset - slope * distances), weights)
    return (cut * unit) ** 2, (offset, slope / unit)


def _known_pairs(given: Any) -> Pairs | None:
    """From labels, weighted so that similar pairs are as common as among all pairs."""
    if isinstance(given, Pairs):
        pairs = given._where(given.weights > 0)
        return None if pairs.similar.all() else pairs
    if not isinstance(given, Labels):
        return None
    pairs, sizes = ClassSampler(given, np.random.default_rng(0)).pairs(_DRAWN), given.class_sizes
    share = sizes @ (sizes - 1) / (sizes.sum() * (sizes.sum() - 1))
    pairs.weights = np.where(pairs.similar, share, 1 - share)
    return pairs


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


def _logistic(distances: Floats, similar: Booleans, weights: Floats) -> tuple[float, float]:
    """With Platt's softened truths, so that a few separable pairs do not give certainty."""
    doubt = weights @ similar * (weights @ ~similar) / (np.bincount(similar).min() + 2)
    truths = np.where(similar, 1 - doubt, doubt)
    design = np.column_stack([np.ones(len(distances)), -distances])

    def loss(line: Floats) -> tuple[float, Floats]:
        logits = design @ line
        value = weights @ (np.logaddexp(0, logits) - truths * logits)
        return value, design.T @ (weights * (expit(logits) - truths))

    bounds = [(None, None), (0, None)]
    offset, slope = minimize(loss, np.ones(2), jac=True, bounds=bounds, tol=1e-10).x
    return float(offset), float(slope)


def _best_cut(distances: Floats, chances: Floats, weights: Floats) -> float:
    """The highest expected F1, which is steadier than that of the pairs themselves."""
    order = np.argsort(distances)
    found = np.cumsum((weights * chances)[order])
    best = np.argmax(found / (found[-1] + np.cumsum(weights[order])))
    return float(distances[order[best : best + 2]].mean() * (1 + 1e-9) + 1e-12)
