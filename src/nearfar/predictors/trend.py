"""How the level of a target moves with the date."""

from dataclasses import dataclass

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.storage.parts import part


@part("trend")
@dataclass(frozen=True)
class Trend:
    """A straight line over the training dates, which levels off outside them."""

    column: int  # the place of the date
    first: float  # in days
    last: float
    slope: float = 0.0  # over the span of the dates
    relative: bool = False  # whether the slope is that of the logarithm
    reach: float = 1.0  # the spans of further growth that it levels off at

    def horizons(self, dates: Floats) -> Floats:
        """How far outside the training dates, in spans: below 0 before them, and 0 for a gap."""
        return np.nan_to_num(dates - dates.clip(self.first, self.last)) / (self.last - self.first)

    def level(self, dates: Floats) -> Floats:
        """It is 0 at the last training date, and for a gap as in the middle."""
        inside = (dates.clip(self.first, self.last) - self.last) / (self.last - self.first)
        beyond = self.horizons(dates)
        further = -np.sign(beyond) * self.reach * np.expm1(-np.abs(beyond) / self.reach)
        further = self.slope * further
        if self.relative:  # growth does not compound
            further = np.sign(further) * np.log1p(np.abs(further))
        return self.slope * np.nan_to_num(inside, nan=-0.5) + further

    def moved(self, targets: Floats, change: Floats) -> Floats:
        """By this change of `level`."""
        return targets * np.exp(change) if self.relative else targets + change
