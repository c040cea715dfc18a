"""Choosing the distance below which a pair counts as the same."""

import numpy as np

from nearfar.base.arrays import Booleans, Floats
from nearfar.base.parameters import POSITIVE, SHARE, check, one_of
from nearfar.neighbors.ties import TIE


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

    order = np.argsort(squared_distances)
    rising, similar = squared_distances[order], similar[order]
    # A cut between two distances that only rounding parts would not hold on other pairs.
    gaps = np.flatnonzero(np.diff(rising) > 2 * TIE * np.abs(rising[:-1]))
    n_accepted = np.concatenate([[0], gaps + 1, [len(rising)]])
    matches = np.append(0, np.cumsum(similar))[n_accepted]
    false_matches = n_accepted - matches
    if strategy == "accuracy":
        scores = matches - false_matches
    elif strategy == "f_beta":
        scores = matches / (beta**2 * matches[-1] + matches + false_matches)
    else:
        scores = np.where(false_matches / false_matches[-1] <= max_false_match_rate, matches, -1)
    above = np.nextafter(rising, np.inf)
    middles = np.maximum((rising[gaps] + rising[gaps + 1]) / 2, above[gaps])
    none, every = rising[0] - abs(rising[0]) / 2, above[-1] + 2 * TIE * abs(above[-1])
    return float(np.concatenate([[none], middles, [every]])[np.argmax(scores)])
