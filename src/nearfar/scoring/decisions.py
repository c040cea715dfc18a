"""What held-out pairs say of the distance at which two rows stop being the same."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.scoring.folds import Fold
from nearfar.supervision import Labels, Pairs, Supervision
from nearfar.supervision.drawing import ClassSampler

_DRAWN, _ENOUGH_OF_A_KIND = 20_000, 100


class JudgedPairs(NamedTuple):
    """Pairs of both kinds, with weights that sum to 1."""

    distances: Floats
    similar: Booleans
    weights: Floats

    @classmethod
    def of(cls, pairs: Pairs, distances: Floats) -> "JudgedPairs | None":
        """Those whose distance is not NaN. Each kind keeps its share of all the pairs."""
        used = ~np.isnan(distances)
        similar, weights = pairs.similar[used], pairs.weights[used]
        if similar.all() or not similar.any():
            return None
        shares = np.bincount(pairs.similar, pairs.weights) / np.bincount(similar, weights)
        weights = weights * shares[similar.astype(int)]
        return cls(distances[used], similar, weights / weights.sum())

    def logistic(self) -> tuple[float, float]:
        """(a, b) of the probability ``expit(a - b * distance)``.

        With Platt's softened truths, so that a few separable pairs do not give certainty.
        """
        distances, similar, weights = self
        doubt = weights @ similar * (weights @ ~similar) / (np.bincount(similar).min() + 2)
        truths, unit = np.where(similar, 1 - doubt, doubt), distances.mean() or 1.0
        design = np.column_stack([np.ones(len(distances)), -distances / unit])

        def loss(line: Floats) -> tuple[float, Floats]:
            logits = design @ line
            value = weights @ (np.logaddexp(0, logits) - truths * logits)
            return value, design.T @ (weights * (expit(logits) - truths))

        bounds = [(None, None), (0, None)]
        offset, slope = minimize(loss, np.ones(2), jac=True, bounds=bounds, tol=1e-10).x
        return float(offset), float(slope / unit)

    def best_f1_cut(self, offset: float, slope: float) -> float:
        """The highest expected F1, which is steadier than that of the pairs themselves."""
        order = np.argsort(self.distances)
        rising, weights = self.distances[order], self.weights[order]
        found = np.cumsum(weights * expit(offset - slope * rising))
        best = np.argmax(found / (found[-1] + np.cumsum(weights)))
        return float(rising[best : best + 2].mean() * (1 + 1e-9) + 1e-12)

    def recall(self, cut: float) -> float:
        return float(np.average(self.distances < cut, weights=self.weights * self.similar))

    def gain(self, cut: float, rival: float) -> tuple[float, float]:
        """How much more accurate `cut` is than `rival`, and the standard error of that."""
        first, second = ((self.distances < each) == self.similar for each in (cut, rival))
        gains = self.weights * (1.0 * first - second)
        return float(gains.sum()), float(np.linalg.norm(gains - self.weights * gains.sum()))


def known_pairs(given: Supervision, n_drawn: int = _DRAWN) -> Pairs | None:
    """From labels, weighted so that similar pairs are as common as among all pairs."""
    if isinstance(given, Pairs):
        pairs = given._where(given.weights > 0)
        return None if pairs.similar.all() else pairs
    if not isinstance(given, Labels):
        return None
    pairs, sizes = ClassSampler(given, np.random.default_rng(0)).pairs(n_drawn), given.class_sizes
    share = sizes @ (sizes - 1) / (sizes.sum() * (sizes.sum() - 1))
    pairs.weights = np.where(pairs.similar, share, 1 - share)
    return pairs


def held_out_pairs(
    pairs: Pairs, folds: Sequence[Fold], measure: Callable[[int, Integers], Floats]
) -> JudgedPairs | None:
    """`measure` gives the distances of some pairs under one fold's metric, or NaN."""
    distances, both_new = np.full(len(pairs.indices), np.nan), np.zeros(len(pairs.indices), bool)
    for number, (training, held_out) in enumerate(folds):
        mine = np.isin(pairs.indices, held_out).any(axis=1) & ~both_new
        distances[mine] = measure(number, pairs.indices[mine])
        both_new[mine] = ~np.isin(pairs.indices[mine], training).any(axis=1)
    # A pair with one training row is a little too near, so those serve only if they must.
    if np.bincount(pairs.similar[both_new], minlength=2).min() >= _ENOUGH_OF_A_KIND:
        distances[~both_new] = np.nan
    return JudgedPairs.of(pairs, distances)
