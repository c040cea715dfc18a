"""The scores of some predictions, for held-out rows and for a new file alike."""

from typing import Any

import numpy as np

from nearfar.base.arrays import Booleans, Floats
from nearfar.plot.checks import squared_errors

Scores = dict[str, Any]
THRESHOLDS, TOP_SHARES = (0.1, 0.25, 0.5, 0.75, 0.9), (0.01, 0.05, 0.1, 0.25)
_FEWEST_AT_TOP = 5  # rows


def row_results(predicted: Floats, actual: Any) -> Floats:
    """Four numbers for each row, however many classes there are: all that `scores_of` needs."""
    if predicted.ndim == 1:
        said = predicted, predicted
    else:
        said = predicted.argmax(axis=1), predicted[:, min(1, predicted.shape[1] - 1)]
    return np.column_stack([squared_errors(predicted, actual), actual, *said])


def scores_of(
    results: Floats, names: list[str] | None, weights: Floats | None = None, ranks: bool = True
) -> Scores:
    """`names` are those of the classes. A score that these rows cannot give is None.

    Unless the model `ranks` rows, they all tie at its mean probability.
    """
    squares, actual, answers, chances = results.T
    weights = np.ones(len(results)) if weights is None else weights
    scores: Scores = {"error": float(np.sqrt(np.average(squares, weights=weights)))}
    if not names:
        misses, sized = np.abs(answers - actual), actual != 0
        return scores | {
            "mae": float(np.average(misses, weights=weights)),
            "median_percentage_error": _median(
                100 * misses[sized] / np.abs(actual[sized]), weights[sized]
            ),
        }
    scores["accuracy"] = float(np.average(answers == actual, weights=weights))
    sizes = [weights[actual == number].sum() for number in range(2)]
    if len(names) != 2 or not all(sizes):
        return scores
    if not ranks:
        chances = np.full(len(chances), np.average(chances, weights=weights))
    rarer = int((sizes[1], names[0]) < (sizes[0], names[1]))
    ranking = _ranking(chances if rarer else (1 - chances).round(14), actual == rarer, weights)
    return scores | {"positive": names[rarer], **ranking}


def _median(values: Floats, weights: Floats) -> float | None:
    if not len(values):
        return None
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    middle = [np.searchsorted(totals, totals[-1] / 2, side) for side in ("left", "right")]
    return float(values[order[middle]].mean())


def _ranking(chances: Floats, hits: Booleans, weights: Floats) -> Scores:
    """How well the probability of one class finds its rows. Rows that tie share their places."""
    values, places = np.unique(-chances, return_inverse=True)
    taken, found = (
        np.append(0, np.bincount(places, w).cumsum()) for w in (weights, weights * hits)
    )
    recalls, alarms = found / found[-1], (taken - found) / (taken - found)[-1]

    def at(threshold: float) -> Scores:
        n = np.searchsorted(values, -threshold, "right")
        precision = float(found[n] / taken[n]) if n else None
        return {"threshold": threshold, "precision": precision, "recall": float(recalls[n])}

    return {
        "auc": float(np.diff(alarms) @ (recalls[1:] + recalls[:-1]) / 2),
        "base_rate": float(found[-1] / taken[-1]),
        "thresholds": list(map(at, THRESHOLDS)),
        "lift": [
            {"top": top, "lift": float(np.interp(top, taken / taken[-1], recalls) / top)}
            for top in TOP_SHARES
            if top * len(hits) >= _FEWEST_AT_TOP
        ],
    }
