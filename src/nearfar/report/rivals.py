"""What a predictor is measured against.

Each is fitted on a fold's training rows, and gives the held-out rows' targets or probabilities.
All the training rows have a target, and a weight above 0.
"""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from threadpoolctl import threadpool_limits

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import start_workers
from nearfar.encoding.columns.text import TextColumn
from nearfar.encoding.table import Table
from nearfar.evaluation.plain import plain_metric
from nearfar.neighbors.search import Neighbors, Search
from nearfar.neighbors.vote import mean_vote
from nearfar.plot.checks import squared_errors
from nearfar.plot.measures import sample
from nearfar.scoring.folds import Fold
from nearfar.supervision import Labels, Targets

_KS, _MOST_TUNED = (1, 3, 5, 10, 20, 40), 1000
_MOST_CATEGORIES = 255  # that boosting takes in a column
_FEW_CELLS = 100_000  # up to which boosting's threads only wait for one another
_MOST_WORDS, _TEXT_DIRECTIONS = 20_000, 30


def constant_guess(y: Labels | Targets, weights: Floats, fold: Fold) -> Floats:
    training, held_out = fold
    if isinstance(y, Targets):
        return np.full(len(held_out), np.average(y.values[training], weights=weights[training]))
    sizes = np.bincount(y.codes[training], weights[training], minlength=len(y.names))
    return np.tile(sizes / sizes.sum(), (len(held_out), 1))


def plain_neighbors(
    table: Table, y: Labels | Targets, weights: Floats, groups: Integers | None, fold: Fold
) -> Floats:
    """On standardised columns, with the k that predicts training rows best from the others."""
    training, held_out = fold
    metric = plain_metric(table[training], True)
    search = Search(metric.transform(table[training]))
    known: Any = y.outcomes[training]
    related: Integers = np.arange(len(training))
    if groups is not None and np.ptp(groups[training]):
        related = groups[training]
    asked = sample(np.arange(len(training)), _MOST_TUNED)

    def vote(near: Neighbors) -> Floats:
        counts, answers = weights[training[near.rows]], known[near.rows]
        if isinstance(y, Targets):
            return mean_vote(near, counts * answers) / mean_vote(near, counts)
        votes = np.zeros((near.n_queries, len(y.names)))
        np.add.at(votes, (near.owners, answers), near.shares * counts)
        return votes / votes.sum(axis=1, keepdims=True)

    with start_workers(None) as workers:

        def error(k: int) -> float:
            parts = search.summarise(
                search.rows[asked], k, vote, workers, (related[asked], related)
            )
            return float(
                squared_errors(np.concatenate(parts), known[asked]) @ weights[training[asked]]
            )

        queries = metric.transform(table[held_out])
        return np.concatenate(search.summarise(queries, min(_KS, key=error), vote, workers))


def boosting(table: Table, y: Labels | Targets, weights: Floats, fold: Fold) -> Floats:
    """At scikit-learn's defaults, told which columns are categories, and with gaps left as gaps."""
    training, held_out = fold
    X, categories = table.plain(), table.categories()
    categorical = [column.name in categories for column in table.encoding.columns]
    for place, codes in zip(np.flatnonzero(categorical), categories.values(), strict=True):
        X[:, place] = _commonest(codes, training)
    for number, column in enumerate(table.encoding.columns):
        if isinstance(column, TextColumn):  # whose code is only its place in the alphabet
            X[:, number] = 0
            X = np.hstack([X, _text_directions(table.cells(column.name), training)])
    categorical += [False] * (X.shape[1] - len(categorical))
    counts = weights[training] / weights[training].mean() if np.ptp(weights[training]) else None
    X[:, np.isnan(X[training]).all(axis=0)] = 0  # a column of gaps alone cannot be binned
    options: dict[str, Any] = {"categorical_features": categorical, "random_state": 0}
    with threadpool_limits(1 if X.size <= _FEW_CELLS else None, "openmp"):
        if isinstance(y, Targets):
            model = HistGradientBoostingRegressor(**options)
            return np.asarray(
                model.fit(X[training], y.values[training], counts).predict(X[held_out])
            )
        if 1 in np.bincount(y.codes[training]):  # its own stratified split would fail
            options["early_stopping"] = False
        model = HistGradientBoostingClassifier(**options).fit(
            X[training], y.codes[training], counts
        )
        chances = np.zeros((len(held_out), len(y.names)))
        chances[:, model.classes_] = model.predict_proba(X[held_out])
    return chances


def _text_directions(cells: list[str | None], training: Integers) -> Floats:
    """The leading directions of the words' TF-IDF, as the training rows have them."""
    texts = np.array([cell or "" for cell in cells], dtype=object)
    words = TfidfVectorizer(min_df=2, max_features=_MOST_WORDS, sublinear_tf=True)
    with suppress(ValueError):  # too few words recur
        X = words.fit(texts[training]).transform(texts)
        svd = TruncatedSVD(min(_TEXT_DIRECTIONS, X.shape[1] - 1), random_state=0)
        return np.asarray(svd.fit(X[training]).transform(X))
    return np.empty((len(texts), 0))


def _commonest(codes: Integers, training: Integers) -> Floats:
    sizes = np.bincount(codes[training] + 1, minlength=codes.max() + 2)[1:]
    common = np.argsort(-sizes, kind="stable")[:_MOST_CATEGORIES]
    numbers = np.full(len(sizes) + 1, np.nan)
    numbers[common] = np.arange(len(common))
    return numbers[codes]
