"""A user's own function as a score."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from nearfar.base.arrays import Floats, Integers
from nearfar.neighbors.search import Neighbors
from nearfar.neighbors.vote import mean_vote, winning_class
from nearfar.scoring.held_out import HeldOut
from nearfar.supervision import Labels

_GROUPS = 10


class _Voter(BaseEstimator):
    """What a scikit-learn scorer takes for a fitted estimator. Its rows are mapped already."""

    def __init__(self, held: HeldOut) -> None:
        self.held = held

    def transform(self, X: Floats) -> Floats:
        return X


class _ClassVoter(ClassifierMixin, _Voter):
    @property
    def classes_(self) -> Any:
        return np.sort(_names(self.held))

    def predict_proba(self, X: Floats) -> Floats:
        return self.held.shares()[:, np.argsort(_names(self.held))]

    def predict(self, X: Floats) -> Any:
        def winners(near: Neighbors, found: Floats, own: Floats) -> Any:
            return winning_class(near, found.astype(int), len(names))

        names = _names(self.held)
        return names[self.held.measure(winners).astype(int)]


class _MeanVoter(RegressorMixin, _Voter):
    def predict(self, X: Floats) -> Floats:
        return self.held.measure(lambda near, found, _: mean_vote(near, found))


def callable_items(function: Callable[..., float], held: HeldOut) -> Floats:
    """One number has no standard error, so these are its jackknife over groups of the queries."""
    queries = held.asked if held.supervision.per_row else held.queries
    if len(queries) < 2:
        return np.empty(0)
    groups = np.argsort(np.argsort(held.supervision.values[queries], kind="stable")) % _GROUPS
    parts = [queries, *(queries[groups != group] for group in np.unique(groups))]
    whole, *others = (_call(function, replace(held, queries=rows)) for rows in parts)
    if not np.isfinite(whole):
        return np.empty(0)
    return whole + (len(others) - 1) * np.nan_to_num(np.nanmean(others) - np.array(others))


def _call(function: Callable[..., float], held: HeldOut) -> float:
    """As a scorer, as a score of this package, or as a metric of scikit-learn."""
    supervision, Z = held.supervision, held.place(held.queries)
    voter = _ClassVoter(held) if isinstance(supervision, Labels) else _MeanVoter(held)

    def y_of(rows: Integers) -> Any:
        if isinstance(supervision, Labels):
            return _names(held)[supervision.codes[rows]]
        return held.values[rows] if supervision.per_row else supervision[rows]

    parameters = inspect.signature(function).parameters.values()
    placed = [
        each
        for each in parameters
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
    ]
    if sum(each.default is each.empty for each in placed) == 3:
        return float(function(voter, Z, y_of(held.queries)))
    if placed and placed[0].name.startswith("y"):
        return float(function(y_of(held.queries), voter.predict(Z)))
    reference = held.reference[supervision.known[held.reference]]
    searched = (
        (held.place(reference), y_of(reference)) if len(placed) >= 4 and len(reference) else ()
    )
    return float(function(Z, y_of(held.queries), *searched))


def _names(held: HeldOut) -> Any:
    labels = cast(Labels, held.supervision)
    return np.array(labels.names or range(labels.codes.max() + 1))
