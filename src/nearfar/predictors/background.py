"""A few cases that stand for all of them, against which an answer is explained."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse
from scipy.sparse.linalg import lsqr

from nearfar.base.arrays import Floats, Integers
from nearfar.predictors.cases import Cases

_FEWEST_CANDIDATES, _MOST_CANDIDATES, _MOST_CELLS = 512, 2048, 2**19
_MOST_CLASSES, _SWEEPS = 4, 4
_RIDGE, _RIDGE_STEPS = 0.003, 20


class Background(NamedTuple):
    cases: Integers
    spreads: Floats  # for each of the user's columns, roughly the deviation of its effect
    typical: Integers  # for each column, a case whose cell has about the mean effect


def choose_background(cases: Cases, size: int) -> Background:
    """One case from each of `size` equally heavy ranges of the target.

    In so few random rows, each column would be off its mean, and every contribution off with it.
    So they are chosen for each column's effect in an additive model to average as over all cases.
    """
    order = np.argsort(cases.targets, kind="stable")
    n = min(max(_MOST_CELLS // cases.rows.cells.shape[1], _FEWEST_CANDIDATES), _MOST_CANDIDATES)
    ends, n = np.cumsum(cases.weights[order]), n // size * size
    candidates = order[np.searchsorted(ends, (np.arange(n) + 0.5) / n * ends[-1])]
    effects = _additive_effects(cases, candidates)
    with_total = np.hstack([effects.reshape(n, -1), effects.sum(axis=1)])
    strata = with_total.reshape(size, n // size, -1)
    chosen = np.full(size, n // size // 2)
    excess = strata[np.arange(size), chosen].sum(axis=0)
    for stratum in list(range(size)) * _SWEEPS:
        excesses = excess - strata[stratum, chosen[stratum]] + strata[stratum]
        chosen[stratum] = np.sum(excesses**2, axis=1).argmin()
        excess = excesses[chosen[stratum]]
    spreads = np.sqrt(np.mean(effects**2, axis=(0, 2)))
    typical = candidates[np.sum(effects**2, axis=2).argmin(axis=0)]
    return Background(candidates.reshape(size, -1)[np.arange(size), chosen], spreads, typical)


def _additive_effects(cases: Cases, rows: Integers) -> Floats:
    """Centred, of shape (rows, columns, responses), by a ridge regression in the metric's units.

    The responses are the target, in units of its largest deviation, or the commonest classes.
    """
    cells, Y = cases.rows.cells[rows], cases.targets[rows, None]
    if cases.classes is not None:
        n_responses = min(len(cases.classes) - 1, _MOST_CLASSES) or 1
        Y = Y == np.argsort(-cases.overall, kind="stable")[:n_responses]
    X = numbers.toarray() if issparse(numbers := cells.numbers()) else numbers
    X = (X - X.mean(axis=0)) * np.linalg.norm(cases.rows.metric.components, axis=0)
    X /= np.linalg.norm(X) or 1
    Y = Y - Y.mean(axis=0)
    Y /= np.abs(Y).max() or 1
    (names, owners), origins = cells.encoding.sources, cells.encoding.origins
    # An output that several columns make together is shared among them.
    shares = np.array([[(n in each) / len(each) for n in names] for each in origins])[owners]
    fits = (lsqr(X, y, np.sqrt(_RIDGE), iter_lim=_RIDGE_STEPS)[0] for y in Y.T)
    return np.stack([X @ (slopes[:, None] * shares) for slopes in fits], axis=2)
