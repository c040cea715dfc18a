"""The paper's threshold c, or another where c fails on pairs that the fit has not seen."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.fitting import Task
from nearfar.fitting.inputs import Input
from nearfar.fitting.preparation import make_task
from nearfar.learners.llml.spread import new_rows_variance
from nearfar.pairwise.listed import squared_distances
from nearfar.scoring.decisions import JudgedPairs, held_out_pairs, known_pairs
from nearfar.scoring.folds import choose_folds
from nearfar.supervision import Labels, Pairs, TooLittleSupervision

# A fit can learn its pairs by heart if it has fewer than these for each column.
_PAIRS_PER_COLUMN, _ROWS_PER_COLUMN, _FEWEST_COLUMNS = 30, 10, 10
_RARE, _FEW_MATCHES, _LEAST_GAIN, _LOG_FLOOR = 0.15, 0.1, 0.01, 0.05
_DRAWN, _ENOUGH_ROWS, _SPREAD_ROWS, _ROUGH_TOL = 5000, 2000, 2000, 0.01

PairTask = Task[Labels | Pairs]


class Decision(NamedTuple):
    """In squared distance. The probability is ``expit(offset - slope * distance**2)``."""

    threshold: float
    offset: float
    slope: float


def decide(
    task: PairTask,
    outputs: Floats,
    fitted: float,
    balance: bool,
    refit: Callable[[PairTask], Floats] | None,
) -> Decision:
    """`fitted` is c for these `outputs`, and `refit` gives the outputs for another task."""
    own = Decision(fitted, fitted, 1.0)
    if not task.plan.decides or not outputs.any():
        return own
    if task.n_shards:  # whose rows are too many to be learned by heart
        return Decision(*map(float, task.share(copy).mean(decide)(outputs, fitted, balance, None)))
    if not (pairs := known_pairs(task.supervision, _DRAWN)):
        return own
    if balance:
        pairs.weights = pairs.weights / np.bincount(pairs.similar, pairs.weights)[1 * pairs.similar]
    judged = _held_out(task, pairs, outputs, refit) if refit and _may_overfit(task, pairs) else None
    held_out = judged is not None
    judged = judged or JudgedPairs.of(pairs, _squares(task, outputs, pairs.indices))
    if judged is None or not (held_out or _finds_no_rare_match(judged, fitted)):
        return own
    # In logarithms, the two kinds of pair spread more alike, as a logistic curve assumes.
    floor = _LOG_FLOOR * judged.distances.mean() or 1.0
    logs = judged._replace(distances=np.log1p(judged.distances / floor))
    offset, slope = logs.logistic()
    if slope == 0:  # the distance says nothing, so no threshold is better
        return own
    even = floor * float(np.expm1(np.clip(offset / slope, 0, logs.distances.max() + 1)))
    gain, error = judged.gain(even, fitted)
    steepness = slope / (floor + even)
    chosen = Decision(even, steepness * even, steepness) if gain > max(error, _LEAST_GAIN) else own
    if _finds_no_rare_match(judged, chosen.threshold):
        return chosen._replace(threshold=floor * float(np.expm1(logs.best_f1_cut(offset, slope))))
    return chosen


def _finds_no_rare_match(judged: JudgedPairs, threshold: float) -> bool:
    """Where matches are rare, the most accurate threshold may be one that finds next to none."""
    return bool(judged.weights @ judged.similar < _RARE and judged.recall(threshold) < _FEW_MATCHES)


def _may_overfit(task: PairTask, pairs: Pairs) -> bool:
    n_rows, width = int(pairs.known.sum()), task.rows.shape[1]
    few_pairs = (
        isinstance(task.supervision, Pairs) and len(pairs.indices) < _PAIRS_PER_COLUMN * width
    )
    return width >= _FEWEST_COLUMNS and (few_pairs or n_rows < _ROWS_PER_COLUMN * width)


def _held_out(
    task: PairTask, pairs: Pairs, outputs: Floats, refit: Callable[[PairTask], Floats]
) -> JudgedPairs | None:
    """Each fold's distances, rescaled so that new rows spread as they will under `outputs`."""
    folds = choose_folds(task.supervision, task.groups, task.rng, 4, _ENOUGH_ROWS)
    plan = replace(
        task.plan, scale=None, tol=max(task.plan.tol, _ROUGH_TOL), verbose=0, decides=False
    )
    known = task.supervision.known
    seen = np.flatnonzero(known)

    def variance(factor: Floats, rows: Integers) -> float:
        some = task.rows[rows[:: -(-len(rows) // _SPREAD_ROWS)]]
        return float((some @ factor.T).var(axis=0).sum())

    wanted = None if task.wide is not None else new_rows_variance(task.X[seen], outputs, task.rng)

    def measure(fold: int, indices: Integers) -> Floats:
        (training, held_out), unknown = folds[fold], np.full(len(indices), np.nan)
        if task.monitor.out_of_time():
            return unknown
        try:
            (given := task.supervision[training]).require_enough()
            smaller = make_task(Input(task.rows[training]), given, None, plan, task.workers)
            factor = refit(smaller)
        except TooLittleSupervision:
            return unknown
        if not factor.any():
            return unknown
        factor = smaller.space.components(factor)
        if wanted is None:  # of very wide rows, only the training rows' spreads can be compared
            ours, theirs = variance(outputs, seen), variance(factor, training[known[training]])
        else:
            ours, theirs = wanted, variance(factor, held_out)
        return _squares(task, factor, indices) * ours / theirs if theirs else unknown

    return held_out_pairs(pairs, folds, measure)


def _squares(task: PairTask, factor: Floats, indices: Integers) -> Floats:
    rows, places = np.unique(indices, return_inverse=True)
    mapped = np.ascontiguousarray(task.rows[rows] @ factor.T)
    return squared_distances(mapped, places.reshape(-1, 2))
