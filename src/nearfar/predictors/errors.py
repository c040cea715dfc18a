"""Held-out errors of a number, each over the size that one would expect for its row."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize

from nearfar.base.arrays import Floats
from nearfar.storage.parts import part

_USUAL_POWERS, _PULL = (1.0, 0.0, 0.0), 4.0  # towards which few rows are drawn


@part("guesses")
class Guesses(NamedTuple):
    """The cases' answers for some rows, and what tells how far to trust each."""

    means: Any  # for classes, their shares as a sparse matrix
    spreads: Floats  # the error that the cases' targets lead one to expect
    horizons: Floats  # how far past the training dates, as a share of their span


@part("errors")
@dataclass(frozen=True)
class Errors:
    """A row's expected error is a product of powers of its spread, its size and its horizon."""

    ordered: Floats = field(default_factory=lambda: np.empty(0))
    least_spread: float = 1.0
    least_size: float = 0.0  # 0 unless targets have sizes, as prices and counts do
    powers: tuple[float, ...] = _USUAL_POWERS

    @classmethod
    def fitted(cls, guesses: Guesses, targets: Floats, weights: Floats, sized: bool) -> Self:
        misses, shares = np.abs(guesses.means - targets), weights / weights.sum()
        least = 0.2 * float(shares @ guesses.spreads or shares @ misses) or 1.0
        self = cls(least_spread=least, least_size=0.1 * float(shares @ np.abs(targets)) * sized)
        n_rows, logs = 1 / (shares @ shares), self._logs(guesses)
        logs -= shares @ logs
        # As ranks would be, this is not led by a few very large errors.
        sizes = np.minimum(misses, np.quantile(misses, 0.98)) / least + 1e-9

        def loss(powers: Floats) -> float:
            fit = np.log(shares @ (sizes * np.exp(-logs @ powers)))
            return float(n_rows * fit + _PULL * np.sum((powers - _USUAL_POWERS) ** 2))

        powers = minimize(loss, _USUAL_POWERS, bounds=[(0, 1.3), (0, 1), (0, 1.5)], tol=1e-4).x
        self = replace(self, powers=tuple(powers.tolist()))
        return replace(self, ordered=resampled(misses / self.scales(guesses), weights))

    def scales(self, guesses: Guesses) -> Floats:
        return np.exp(self._logs(guesses) @ self.powers) * self.least_spread

    def quantile(self, coverage: float) -> float:
        """The conformal one. Too few errors give their largest."""
        return float(conformal(self.ordered, coverage))

    def require_enough(self, coverage: float) -> None:
        if math.ceil(coverage * ((n := len(self.ordered)) + 1)) > n:
            raise ValueError(
                f"The {n:,} held-out errors are too few for a coverage of "
                f"{coverage:g}; the most is {math.floor(1e4 * n / (n + 1)) / 1e4}."
            )

    def _logs(self, guesses: Guesses) -> Floats:
        sizes = guesses.means.clip(0) / (self.least_size or np.inf)
        return np.log1p(
            np.column_stack([guesses.spreads / self.least_spread, sizes, 8 * guesses.horizons])
        )


def conformal(ordered: Floats, coverage: float) -> Floats:
    """Along the last axis."""
    n = ordered.shape[-1]
    return ordered[..., min(math.ceil(coverage * (n + 1)), n) - 1]


def resampled(values: Floats, weights: Floats) -> Floats:
    """Sorted, and as many again, each about as often as its weight says."""
    order = np.argsort(values, kind="stable")
    totals = np.cumsum(weights[order])
    return values[order][
        np.searchsorted(totals, (np.arange(len(values)) + 0.5) / len(values) * totals[-1])
    ]
