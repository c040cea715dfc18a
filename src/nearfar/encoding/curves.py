"""A number as several, so that a linear map of them can bend it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.storage.parts import part

_RAMPS, _RAMP_HEIGHT, _CLIP = 16, 0.5, 3.0
_LONG_TAIL, _FEWEST_BEYOND = 4, 5  # in spans of the other ramps; in rows


@part("curve")
@dataclass(frozen=True)
class Curve:
    """The scaled value, softly clipped; a ramp between each two knots; and a flag for gaps."""

    scale: float
    knots: tuple[float, ...]
    flag: bool

    def __post_init__(self) -> None:
        vars(self)["knots"] = tuple(map(float, self.knots))
        if not (0 < self.scale < np.inf and (np.diff([-np.inf, *self.knots, np.inf]) > 0).all()):
            raise ValueError("A curve needs a scale above 0, and finite knots that rise.")

    @classmethod
    def of(cls, values: Floats, has_gaps: bool) -> "Curve":
        """From a column's ordinary values."""
        if len(values) == 0:
            return cls(1.0, (), has_gaps)
        quantiles = np.quantile(values, np.linspace(0, 1, _RAMPS + 1), method="nearest")
        # The middle half of a normal distribution is 1.35 deviations wide.
        scale = (quantiles[3 * _RAMPS // 4] - quantiles[_RAMPS // 4]) / 1.35
        if scale == 0:  # most values are one number, so the others set the scale
            others = np.abs(values - quantiles[_RAMPS // 2])
            scale = np.median(others[others > 0]) / 2 if others.any() else 1.0
        knots = np.unique([*quantiles, *_tail_knots(values, quantiles)])
        return cls(float(scale), tuple(knots) if len(knots) > 2 else (), has_gaps)

    def outputs(self, name: str) -> tuple[str, ...]:
        ramps = (f"{name}:ramp{number}" for number in range(1, len(self.knots)))
        return (name, *ramps, *[f"{name}:missing"] * self.flag)


class Curves:
    """Those of several columns, written together. `starts` are the places of their outputs."""

    def __init__(
        self, curves: Sequence[Curve], fills: Sequence[float], starts: Sequence[int]
    ) -> None:
        self._fills, self._starts = np.array(fills), np.array(starts)
        self._scales = np.array([curve.scale for curve in curves])
        sizes = np.array([max(len(curve.knots) - 1, 0) for curve in curves])
        self._owners = np.repeat(np.arange(len(curves)), sizes)
        firsts = self._starts + 1 - (np.cumsum(sizes) - sizes)
        self._ramps = firsts[self._owners] + np.arange(sizes.sum())
        self._knots = np.concatenate([curve.knots[:-1] for curve in curves])
        self._slopes = _RAMP_HEIGHT / np.concatenate([np.diff(curve.knots) for curve in curves])
        self._flagged = np.flatnonzero([curve.flag for curve in curves])
        self._flags = (self._starts + 1 + sizes)[self._flagged]

    def write(self, values: Floats, out: Floats) -> None:
        """`values` has a column for each curve."""
        gaps = np.isnan(values)
        values = np.where(gaps, self._fills, values)
        scaled = (values - self._fills) / self._scales
        out[:, self._starts] = scaled / np.hypot(1, scaled / _CLIP)
        ramps = values.take(self._owners, axis=1)
        ramps -= self._knots
        ramps *= self._slopes
        out[:, self._ramps] = np.minimum(np.maximum(ramps, 0, out=ramps), _RAMP_HEIGHT, out=ramps)
        out[:, self._flags] = gaps[:, self._flagged]


def _tail_knots(values: Floats, quantiles: Floats) -> Floats:
    """One ramp over a very long tail would be flat where most of that tail's rows are."""
    shares = 0.25 ** np.arange(1, 5) / _RAMPS
    shares, reach = shares[shares * len(values) >= _FEWEST_BEYOND], quantiles[-2] - quantiles[1]
    low, high = np.diff(quantiles)[[0, -1]] > _LONG_TAIL * reach
    wanted = np.append(shares if low else [], 1 - shares if high else [])
    return np.quantile(values, wanted, method="nearest") if len(wanted) else wanted
