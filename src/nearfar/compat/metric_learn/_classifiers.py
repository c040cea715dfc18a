"""Deciding whether pairs are similar, and whether triplets and quadruplets are in order."""

from contextlib import suppress
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.metrics import roc_auc_score
from sklearn.utils.validation import check_is_fitted

from nearfar.base.arrays import Floats, Integers
from nearfar.base.parameters import NON_NEGATIVE, SHARE, Rule, check, one_of
from nearfar.compat.metric_learn._inputs import distinct_points, read_pair_labels, read_setting
from nearfar.compat.metric_learn.base_metric import MahalanobisMixin
from nearfar.scoring.threshold import choose_threshold

_NUMBER = Rule("a number", lambda value: isinstance(value, Real) and value == value)


def _read_calibration(strategy: str = "accuracy", min_rate: Any = None, beta: Any = 1.0) -> Any:
    """The number that the strategy uses, if any."""
    check("strategy", strategy, one_of("accuracy", "f_beta", "max_tpr", "max_tnr"))
    if strategy == "f_beta":
        return read_setting("beta", beta, NON_NEGATIVE)
    return None if strategy == "accuracy" else read_setting("min_rate", min_rate, SHARE)


class TupleClassifier(ClassifierMixin, MahalanobisMixin):
    classes_ = np.array([-1, 1])


class PairClassifier(TupleClassifier):
    def decision_function(self, pairs: ArrayLike) -> Floats:
        """Minus each pair's distance."""
        return self.pair_score(pairs)

    def predict(self, pairs: ArrayLike) -> Integers:
        """1 for each pair whose distance is at most `threshold_`, and -1 for the others."""
        return np.where(self.pair_distance(pairs) <= self.threshold_, 1, -1)

    def score(self, pairs: ArrayLike, y: ArrayLike) -> float:
        """The area under the ROC curve, which needs no threshold."""
        return float(roc_auc_score(y, self.decision_function(pairs)))

    def set_threshold(self, threshold: float) -> Self:
        """Set `threshold_`, a plain distance."""
        check_is_fitted(self, "components_")
        with suppress(TypeError, ValueError):  # whatever `float` reads is a number here
            threshold = float(threshold)
        check("threshold", threshold, _NUMBER)
        self.threshold_ = threshold
        return self

    def calibrate_threshold(
        self,
        pairs_valid: ArrayLike,
        y_valid: ArrayLike,
        strategy: str = "accuracy",
        min_rate: float | None = None,
        beta: float = 1.0,
    ) -> Self:
        """Choose `threshold_` on labelled pairs.

        Parameters
        ----------
        pairs_valid : array-like of shape (n_pairs, 2, n_features) or (n_pairs, 2)
        y_valid : array-like of shape (n_pairs,)
            1 for a similar pair, and -1 for a dissimilar one.
        strategy : {"accuracy", "f_beta", "max_tpr", "max_tnr"}, default="accuracy"
            What to maximise. The last two are the true positive and the true negative rate.
        min_rate : float, optional
            With one of those rates, the least that the other may be.
        beta : float, default=1.0
            For ``"f_beta"``: above 1 favours recall.

        Returns
        -------
        self
        """
        number = _read_calibration(strategy, min_rate, beta)
        distances = self.pair_distance(pairs_valid)
        similar = read_pair_labels(y_valid, len(distances))
        if similar.all():
            return self.set_threshold(distances.max())
        if not similar.any():
            return self.set_threshold(np.nextafter(distances.min() / 2, -np.inf))
        if strategy in ("accuracy", "f_beta"):
            weight = max(number, 1e-9) if strategy == "f_beta" else 1
            cut = choose_threshold(distances, similar, strategy, weight, 0)
        else:
            allowed = min(1 - number + 1e-12, 1)  # 1 - 0.9 rounds to less than 0.1
            if strategy == "max_tnr":  # max_tpr, with near and far exchanged
                cut = choose_threshold(-distances, ~similar, "false_match_rate", 1, allowed)
                return self.set_threshold(-cut)
            cut = choose_threshold(distances, similar, "false_match_rate", 1, allowed)
        return self.set_threshold(np.nextafter(cut, -np.inf))  # a pair at the cut is dissimilar

    def _fit_pairs(self, pairs: ArrayLike, y: ArrayLike, calibration: Any, **options: Any) -> Self:
        _read_calibration(**(calibration or {}))
        points = self._read(pairs, 2)
        X, indices = distinct_points(points)
        self._learn(X, indices, read_pair_labels(y, len(points)), **options)
        return self.calibrate_threshold(points, y, **(calibration or {}))


class TripletClassifier(TupleClassifier):
    def decision_function(self, triplets: ArrayLike) -> Floats:
        """For each (a, b, c), the distance from a to c less that from a to b."""
        near, far = self._distances(triplets, 3, (0, 1), (0, 2))
        return far - near

    def predict(self, triplets: ArrayLike) -> Integers:
        """1 for each (a, b, c) where a is nearer to b than to c, and -1 for the others."""
        return np.where(self.decision_function(triplets) > 0, 1, -1)

    def score(self, triplets: ArrayLike) -> float:
        """The share of the triplets that are in order."""
        return float(self.predict(triplets).mean() + 1) / 2


class QuadrupletClassifier(TupleClassifier):
    def decision_function(self, quadruplets: ArrayLike) -> Floats:
        """For each (a, b, c, d), the distance from c to d less that from a to b."""
        near, far = self._distances(quadruplets, 4, (0, 1), (2, 3))
        return far - near

    def predict(self, quadruplets: ArrayLike) -> Floats:
        """1 where the first pair is the nearer, -1 where the second is, and 0 for a tie."""
        return np.sign(self.decision_function(quadruplets))

    def score(self, quadruplets: ArrayLike) -> float:
        """The share of the quadruplets that are in order. A tie counts as half."""
        return float(self.predict(quadruplets).mean() + 1) / 2
