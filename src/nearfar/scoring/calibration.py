"""From classes' shares of the weight to probabilities in the same order."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from nearfar.base.arrays import Floats, Integers


class Calibration(NamedTuple):
    """Probabilities go as a power of the shares, which are first lifted smoothly above 0."""

    power: float = 1.0
    softness: float = 0.02

    def __call__(self, shares: Floats) -> Floats:
        scaled = shares / self.softness
        lifted = np.log(np.logaddexp(0, scaled.clip(-30))) + (scaled + 30).clip(max=0)
        return softmax(self.power * lifted, axis=-1)

    @classmethod
    def fitted(cls, shares: Floats, classes: Integers, weights: Floats) -> "Calibration":
        """The least Brier score on held-out rows, with a pull to the default that few rows feel."""
        usual = np.log(cls())

        def score(logs: Floats) -> float:
            errors = _brier_errors(cls(*np.exp(logs))(shares), classes)
            return float(errors @ weights / weights.mean() + 0.1 * np.sum((logs - usual) ** 2))

        return cls(
            *np.exp(minimize(score, usual, bounds=[(-4, 2.5), (-7, 0)], tol=1e-4).x).tolist()
        )


def _brier_errors(shares: Floats, classes: Integers) -> Floats:
    return np.sum(shares**2, axis=-1) - 2 * shares[..., np.arange(len(classes)), classes] + 1


def calibrated_errors(shares: Floats, classes: Integers) -> Floats:
    """Shares are judged as they will be used, so that timid ones lose nothing."""
    return _brier_errors(
        Calibration.fitted(shares, classes, np.ones(len(classes)))(shares), classes
    )
