"""The trees beside a predictor's cases, and the share of the answer that each gets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Floats, Integers, Matrix, row_batches
from nearfar.base.resources import Workers
from nearfar.encoding.columns.column import Role
from nearfar.encoding.encoded import Encoded
from nearfar.encoding.features.learning import means_of_all
from nearfar.encoding.features.means import CategoryMeans
from nearfar.predictors.training_set import TrainingSet
from nearfar.scoring.folds import deal_groups
from nearfar.storage.parts import part
from nearfar.trees.boosting import Forest, Recipe, bin_edges, binned, grow

_FEWEST_ROWS, _MOST_CLASSES, _MOST_SAMPLED, _SORTED_BY = 100, 30, 100_000, 12
_N_FOLDS, _MANY_ROWS, _FOLDS_OF_MANY, _MODELS_OF_MANY = 5, 50_000, 10, 2
_USUAL_SHARE, _SHARE_DOUBT, _HANDICAP, _LEAST_CHANCE = 0.4, 0.2, 0.07, 0.01
_LEAST_SHARE, MOST_SHARE = 0.05, 0.9  # past the latter, the trees are not worth having


@part("trees")
@dataclass(frozen=True, eq=False)
class Trees:
    forest: Forest
    inputs: Integers  # the encoded columns that it reads
    n_fitted: int  # rows; it knows nothing of later ones
    classes: Integers | None  # the place of each of its own among the predictor's, or -1
    means: tuple[CategoryMeans, ...] = ()  # further inputs

    def __call__(self, rows: Encoded, numbers: Matrix, n_classes: int) -> Floats:
        """`numbers` are those of the rows."""
        X = numbers[:, self.inputs]
        means = (each(rows.values) for each in self.means)
        answers = self.forest(np.hstack([X.toarray() if issparse(X) else X, *means]))
        if self.classes is None:
            return answers
        chances, known = np.zeros((len(rows), n_classes)), self.classes >= 0
        chances[:, self.classes[known]] = answers[:, known]
        return chances / chances.sum(axis=1, keepdims=True)

    def forgetting(self, gone: Encoded, kept: Encoded) -> "Trees":
        """Without the means of the categories that no row has any more."""
        return replace(
            self, means=tuple(m.forgetting(gone.values, kept.values) for m in self.means)
        )

    def among(self, earlier: Any, classes: Any) -> "Trees | None":
        """After the predictor's classes have changed."""
        if self.classes is None:
            return self
        places = {name: place for place, name in enumerate(classes.tolist())}
        moved = np.array([*(places.get(name, -1) for name in earlier.tolist()), -1])[self.classes]
        return replace(self, classes=moved) if (moved >= 0).any() else None


def grow_trees(
    training: TrainingSet, judged: Integers, rng: np.random.Generator, workers: Workers
) -> tuple[Trees, Floats] | None:
    """With the answer for each case, which for the `judged` rows is by trees that left it out."""
    rows = training.taught[training.y.known[training.taught]]
    y: np.ndarray = training.y.outcomes[rows]
    classes, cells = None, training.rows[rows]
    if training.classes is not None:
        classes, y = np.unique(y, return_inverse=True)
    if (
        len(rows) < _FEWEST_ROWS
        or not np.ptp(y)
        or (classes is not None and len(classes) > _MOST_CLASSES)
    ):
        return None
    weights, groups = (
        training.taught_weights[rows],
        None if training.groups is None else training.groups[rows],
    )
    means, own = means_of_all(cells, y, weights, groups)
    # Ramps repeat their column's value, a category's code has no order, and `means` know more.
    inputs = np.flatnonzero(~np.isin(cells.encoding.roles, [Role.RAMP, Role.CODE]))
    first = cells.encoding.spans[-1].stop
    inputs = inputs[(inputs < first) | (inputs >= first + own.shape[1])]

    def batches(step: int) -> Iterator[Floats]:
        some = cells[::step]
        return (np.c_[some[b].numbers()[:, inputs], own[::step][b]] for b in row_batches(some))

    recipe = Recipe.usual(len(rows), classes is not None)
    edges = bin_edges(np.vstack(list(batches(-(-len(rows) // _MOST_SAMPLED)))), recipe.n_bins)
    if not any(map(len, edges)):
        return None
    bins = np.hstack([binned(X, edges) for X in batches(1)])
    # By their bins, which no change of units alters, so that it alters no fold either.
    order = np.lexsort((y, *bins[:_SORTED_BY]))
    rows, y, weights, bins = rows[order], y[order], weights[order], np.take(bins, order, axis=1)
    folds = _folds(training, rows, y, judged, rng)
    forest, answers = grow(
        bins, edges, y, weights, folds, recipe, int(rng.integers(2**31)), workers
    )
    trees = Trees(forest, inputs, training.ids.n_given, classes, means)
    if training.classes is not None:
        answers = answers @ np.eye(len(training.classes))[classes]
    by_case = np.zeros((len(training.firsts), *answers.shape[1:]))
    by_case[training.case_of[rows]] = answers
    return trees, by_case


def case_share(from_cases: Floats, from_trees: Floats, wanted: Floats, weights: Floats) -> float:
    """By least squares on held-out rows, drawn to the usual share as far as they leave doubt."""
    apart, missed = (
        np.reshape(each - from_trees, (len(weights), -1)) for each in (from_cases, wanted)
    )
    apart, missed = (each / (np.abs(missed).max() or 1) for each in (apart, missed))
    if from_trees.ndim == 2:  # as the log loss would count them, so that small chances matter too
        sizes = np.sqrt((from_cases + from_trees) / 2 + _LEAST_CHANCE)
        apart, missed = apart / sizes, missed / sizes
    products, squares = (weights * np.sum(apart * each, axis=1) for each in (missed, apart))
    if not squares.any():
        return 1.0
    share = products.sum() / squares.sum()
    variance = np.sum((products - share * squares) ** 2) / squares.sum() ** 2
    trust = _SHARE_DOUBT**2 / (_SHARE_DOUBT**2 + variance)
    # One model without a fifth of the rows was judged, and the mean of all will answer.
    share = (
        trust * (share - _HANDICAP * 4 * share.clip(0, 1) * (1 - share.clip(0, 1)))
        + (1 - trust) * _USUAL_SHARE
    )
    return 1.0 if share > MOST_SHARE else max(float(share), _LEAST_SHARE)


def _folds(
    training: TrainingSet, rows: Integers, y: np.ndarray, judged: Integers, rng: np.random.Generator
) -> Integers:
    many = len(rows) > _MANY_ROWS
    n_folds = _FOLDS_OF_MANY if many else _N_FOLDS
    if training.related is None:
        order = rng.permutation(len(rows))
        folds: Integers = np.argsort(order[np.argsort(y[order], kind="stable")]) % n_folds
    else:
        groups = np.unique(training.related[rows], return_inverse=True)[1]
        # Numbered as the cases are, so that the order of the user's rows plays no part.
        groups = np.argsort(np.argsort(np.unique(groups, return_index=True)[1]))[groups]
        folds = deal_groups(groups, min(n_folds, groups.max() + 1), rng)
    if not many:
        return folds
    kin = training.case_of if training.related is None else training.related
    folds = np.where(np.isin(kin[rows], kin[judged]), folds % _MODELS_OF_MANY, folds)
    return np.where(folds < _MODELS_OF_MANY, folds, -1)
