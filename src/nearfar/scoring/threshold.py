"""Choosing the distance below which a pair counts as the same."""

import numpy as np

from nearfar.arrays import Booleans, Floats
from nearfar.parameters import POSITIVE, SHARE, check, one_of


def choose_threshold(
    squared_distances: Floats,
    similar: Booleans,
    strategy: str,
    beta: float,
    max_false_match_rate: float,
) -> float:
    """Try every cut between two distinct distances, and return the middle of the best."""
    check("strategy", strategy, one_of("accuracy", "f_beta", "false_match_rate"))
    check("beta", beta, POSITIVE)
    check("max_false_match_rate", max_false_match_rate, SHARE)
    if similar.all() or not similar.any():
        raise ValueError("Calibration needs both similar and dissimilar pairs.")

    levels, places = np.unique(squared_distances, return_inverse=True)
    # Cut k accepts the k smallest levels.
    matches, false_matches = (
        np.append(0, np.cumsum(np.bincount(places, kind))) for kind in (similar, ~similar)
    )
    if strategy == "accuracy":
        scores = matches - false_matches
    elif strategy == "f_beta":
        scores = matches / (beta**2 * matches[-1] + matches + false_matches)
    else:
        scores = np.where(false_matches / false_matches[-1] <= max_false_match_rate, matches, -1)
    above = np.nextafter(levels, np.inf)
    middles = np.maximum((levels[:-1] + levels[1:]) / 2, above[:-1])
    cuts = np.concatenate([[levels[0] / 2], middles, [above[-1] * (1 + 1e-9)]])
    return float(cuts[np.argmax(scores)])
