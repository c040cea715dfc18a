"""The numbers that check predictions against the truth."""

from typing import Any, NamedTuple

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers

_MOST_BINS, _ROWS_FOR_A_BIN, _Z = 8, 6, 1.96


class Reliability(NamedTuple):
    """For bins of rows: a class's mean probability, and its real share with a 95% interval."""

    predicted: Floats
    observed: Floats
    low: Floats
    high: Floats


def squared_errors(predicted: Floats, actual: Any) -> Floats:
    """Of each row: from a target, or summed over the probabilities from a class's number."""
    if predicted.ndim == 1:
        return (predicted - actual) ** 2
    return np.sum((predicted - (actual[:, None] == np.arange(predicted.shape[1]))) ** 2, axis=1)


def chances_of(names: list[Any], classes: Any, chances: Floats) -> Floats:
    """From a column for each of a model's `classes` to one for each of `names`."""
    places = {name: place for place, name in enumerate(names)}
    spread = np.zeros((len(chances), len(names)))
    spread[:, [places[name] for name in classes.tolist()]] = chances
    return spread


def reliability(chances: Floats, hits: Booleans) -> Reliability:
    """Bins of equal size would put all of a rare class in the last, so likely rows count more."""
    values, places, sizes = np.unique(chances, return_inverse=True, return_counts=True)
    mass = sizes * (1 + 3 * values / (chances.mean() or 1))
    n_bins = np.clip(min(hits.sum(), (~hits).sum()) // _ROWS_FOR_A_BIN, 3, _MOST_BINS)
    middles = (np.cumsum(mass) - mass / 2) / mass.sum()
    bins = np.unique((n_bins * middles).astype(int), return_inverse=True)[1][places]
    n = np.bincount(bins)
    observed = np.bincount(bins, hits) / n
    # Wilson's interval, which keeps a width where a bin has no row of the class.
    center, shrink = observed + _Z**2 / (2 * n), 1 + _Z**2 / n
    reach = _Z * np.sqrt(observed * (1 - observed) / n + (_Z / (2 * n)) ** 2)
    low, high = (center - reach) / shrink, (center + reach) / shrink
    return Reliability(np.bincount(bins, chances) / n, observed, low, high)


def classes_to_check(classes: Integers, most: int) -> list[int]:
    """The rarest and the largest. Of two classes, the second would only mirror the first."""
    present, sizes = np.unique(classes, return_counts=True)
    rarest, *others = present[np.argsort(sizes, kind="stable")].tolist()
    return [rarest] if len(others) < 2 else [*others[::-1][: most - 1], rarest]
