"""From classes' shares of the weight to probabilities in the same order."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from nearfar.base.arrays import Floats, Integers
from nearfar.storage.parts import part


@part("calibration")
class Calibration(NamedTuple):
    """Probabilities go as a power of the shares, which are first lifted smoothly above 0.

    Shares are sparse, since a row has few cases however many classes there are.
    """

    power: float = 1.0
    softness: float = 0.02

    def __call__(self, shares: csr_array) -> Floats:
        listed, others = self.sparse(shares)
        chances = np.repeat(others[:, None], shares.shape[1], axis=1)
        chances[_owners(shares), shares.indices] = listed
        return chances

    def sparse(self, shares: csr_array) -> tuple[Floats, Floats]:
        """The probability for each of `shares.data`, and each row's for any other class."""
        scaled = np.append(shares.data, 0) / self.softness
        logs = self.power * (np.log(np.logaddexp(0, scaled.clip(-30))) + (scaled + 30).clip(max=0))
        owners, n_rows = _owners(shares), shares.shape[0]
        tops = np.maximum.reduceat(logs[:-1], shares.indptr[:-1])
        listed, others = np.exp(logs[:-1] - tops[owners]), np.exp(logs[-1] - tops)
        totals = np.bincount(owners, listed, n_rows) + others * _n_others(shares)
        return listed / totals[owners], others / totals

    def errors(self, shares: csr_array, classes: Integers) -> Floats:
        """Each row's Brier score."""
        (listed, others), owners = self.sparse(shares), _owners(shares)
        right, hits = others.copy(), shares.indices == classes[owners]
        right[owners[hits]] = listed[hits]
        return np.bincount(owners, listed**2) + others**2 * _n_others(shares) - 2 * right + 1

    @classmethod
    def fitted(cls, shares: csr_array, classes: Integers, weights: Floats) -> "Calibration":
        """The least Brier score on held-out rows, with a pull to the default that few rows feel."""
        usual = np.log(cls())

        def score(logs: Floats) -> float:
            errors = cls(*np.exp(logs)).errors(shares, classes)
            return float(errors @ weights / weights.mean() + 0.1 * np.sum((logs - usual) ** 2))

        best = minimize(score, usual, bounds=[(-4, 2.5), (-7, 0)], tol=1e-4).x
        return cls(*np.exp(best).tolist())


def held_out_errors(answers: Floats | csr_array, targets: np.ndarray) -> Floats:
    """Squared errors. Shares are judged as they will be used, so that timid ones lose nothing."""
    if isinstance(answers, np.ndarray):
        return (answers - targets) ** 2
    return Calibration.fitted(answers, targets, np.ones(len(targets))).errors(answers, targets)


def _owners(shares: csr_array) -> Integers:
    return np.repeat(np.arange(shares.shape[0]), np.diff(shares.indptr))


def _n_others(shares: csr_array) -> Integers:
    return shares.shape[1] - np.diff(shares.indptr)
