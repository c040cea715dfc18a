"""A few boosted models, each without one fold, grown in step until held-out rows stop gaining."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_softmax, softmax

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import Workers
from nearfar.base.threads import cached
from nearfar.storage.parts import part
from nearfar.trees import kernels

_TREES_A_ROUND, _PATIENCE, _LEAST_GAIN = 20, 3, 3e-4  # the second in rounds
_COLUMNS_A_LEVEL, _JITTER, _MOST_VIEWS = 0.4, 0.1, 3
_ENOUGH_ROWS, _MOST_THINNED = 250_000, 4  # of more rows, a smaller share chooses the splits


class Recipe(NamedTuple):
    depth: int
    rate: float
    most_trees: int
    n_bins: int

    @classmethod
    def usual(cls, n_rows: int, classes: bool) -> "Recipe":
        size = (n_rows >= 2000) + (n_rows >= 20_000)
        rate, most_trees = (0.08, 2000) if classes else (0.15, 1000)
        return cls(
            4 + 2 * size,
            rate * (1 + (size == 2)),
            most_trees // (1 + (size == 2)),
            (64, 128, 255)[size],
        )


@part("forest")
@dataclass(frozen=True, eq=False)
class Forest:
    """Its answer is the mean of its models' numbers, or of their probabilities."""

    edges: tuple[Floats, ...]  # between the bins of each column
    splits: Integers  # (models, trees, levels, 2): a column, and the last bin that goes left
    values: Floats  # (models, trees, outputs, leaves)
    start: Floats  # the scores before any tree
    unit: float  # of a number; 0 for classes

    def __call__(self, X: Floats) -> Floats:
        """With the shape (rows,) or (rows, classes)."""
        scores = np.zeros((len(self.splits), len(self.start), len(X)))
        if len(X) == 1:  # all the columns at once
            bins = (self._padded_edges < X.T).sum(axis=1, dtype=np.uint8, keepdims=True)
        else:
            bins = binned(X, self.edges)
        for splits, values, own in zip(self.splits, self.values, scores, strict=True):
            kernels.add_scores(bins, splits, values, own)
        answers = self.answers(np.concatenate(scores, axis=1))
        return np.asarray(answers.reshape(len(scores), len(X), *answers.shape[1:]).mean(axis=0))

    @cached
    def _padded_edges(self) -> Floats:
        padded = np.full((len(self.edges), max(map(len, self.edges))), np.inf)
        for line, edges in zip(padded, self.edges, strict=True):
            line[: len(edges)] = edges
        return padded

    def answers(self, scores: Floats) -> Floats:
        if self.unit:
            return self.start[0] + self.unit * scores[0].astype(float)
        logits = scores.T + self.start
        return softmax(logits, axis=1) if len(scores) > 1 else expit(logits * [-1, 1])


def bin_edges(sample: Floats, n_bins: int) -> tuple[Floats, ...]:
    """Halfway between values, so that no edge is a row's own cell."""
    edges = []
    for column in sample.T:
        values, sizes = np.unique(column, return_counts=True)
        cuts = np.arange(len(values) - 1)
        if len(values) > n_bins:
            # A common value counts for less than its rows, or it would use up the bins.
            ranks = np.cumsum(np.minimum(sizes, len(column) / n_bins))
            cuts = np.unique(np.searchsorted(ranks, np.arange(1, n_bins) * ranks[-1] / n_bins))
            cuts = cuts[cuts < len(values) - 1]
        edges.append(values[cuts] / 2 + values[cuts + 1] / 2)
    return tuple(edges)


def binned(X: Floats, edges: Sequence[Floats]) -> Integers:
    """With the shape (columns, rows)."""
    return np.array([np.searchsorted(*pair) for pair in zip(edges, X.T, strict=True)], np.uint8)


def grow(
    bins: Integers,
    edges: tuple[Floats, ...],
    y: np.ndarray,
    weights: Floats,
    folds: Integers,
    recipe: Recipe,
    seed: int,
    workers: Workers,
) -> tuple[Forest, Floats]:
    """With each row's answer from the model that left it out. Rows of fold -1 teach all."""
    if classes := y.dtype.kind != "f":
        shares = (np.bincount(y, weights) + 0.5) / weights.sum()
        start, unit = np.log(shares[1:] / shares[0] if len(shares) == 2 else shares), 0.0
        wanted = (y == np.arange(len(shares))[-len(start) :, None]).astype(np.float32)
    else:
        start, top = np.average(y, weights=weights, keepdims=True), np.abs(y).max()
        unit = float(top * np.sqrt(np.average(((y - start) / top) ** 2, weights=weights)))
        wanted = ((y - start) / unit).astype(np.float32)[None]
    n_bins = np.array([len(each) + 1 for each in edges])
    models = [
        _Model(
            bins, n_bins, wanted, weights, folds == k, start * classes, classes, recipe, (seed, k)
        )
        for k in range(folds.max() + 1)
    ]
    losses = [sum(model.loss() for model in models)]
    best, kept = 0, [model.held_out_scores() for model in models]
    while (
        len(losses) - best <= _PATIENCE + best // 10
        and len(losses) * _TREES_A_ROUND <= recipe.most_trees
    ):
        losses.append(sum(workers.map(_Model.grow, models)))
        if losses[-1] < losses[best] * (1 - _LEAST_GAIN):
            best, kept = len(losses) - 1, [model.held_out_scores() for model in models]
    splits, values = (
        np.array(
            [np.concatenate(getattr(model, name))[: best * _TREES_A_ROUND] for model in models]
        )
        for name in ("splits", "values")
    )
    forest, scores = Forest(edges, splits, values, start, unit), np.zeros(wanted.shape)
    for model, own in zip(models, kept, strict=True):
        scores[:, model.held_out] = own - (start * classes)[:, None]
    return forest, forest.answers(scores)


class _Model:
    def __init__(
        self,
        bins: Integers,
        n_bins: Integers,
        wanted: Floats,
        weights: Floats,
        held_out: np.ndarray,
        start: Floats,
        classes: bool,
        recipe: Recipe,
        seed: tuple[int, int],
    ) -> None:
        self.bins, self.n_bins, self.wanted, self.classes, self.recipe = (
            bins,
            n_bins,
            wanted,
            classes,
            recipe,
        )
        self.held_out, self.rng = np.flatnonzero(held_out), np.random.default_rng(seed)
        self.weights, self.judged = (weights * ~held_out).astype(np.float32), weights[held_out]
        self.scores = np.repeat(start.astype(np.float32)[:, None], len(weights), axis=1)
        self.draws = self.rng.random(2 * len(weights), np.float32)
        self.draws *= np.clip(len(weights) / _ENOUGH_ROWS, 1, _MOST_THINNED)
        self.splits: list[Integers] = []
        self.values: list[Floats] = []

    def grow(self) -> float:
        """One more round of trees, and the held-out loss after it."""
        (n_outputs, n_rows), depth, rng = self.scores.shape, self.recipe.depth, self.rng
        splits = np.zeros((_TREES_A_ROUND, depth, 2), np.int32)
        values = np.zeros((_TREES_A_ROUND, n_outputs, 2**depth), np.float32)
        slopes, curves = np.empty_like(self.scores), np.empty_like(self.scores)
        usable = np.flatnonzero(self.n_bins > 1)
        n_tried = max(round(_COLUMNS_A_LEVEL * len(usable)), min(len(usable), 3))
        tried = usable[rng.random((_TREES_A_ROUND, depth, len(usable))).argsort()[..., :n_tried]]
        jitter = np.exp(_JITTER * rng.normal(size=tried.shape))
        for tree, first in enumerate(rng.integers(n_rows, size=_TREES_A_ROUND)):
            kernels.gradients(self.scores, self.wanted, self.classes, slopes, curves)
            views, curve = slopes, curves[0] if n_outputs == 1 else curves.mean(axis=0)
            if n_outputs > _MOST_VIEWS:  # a few mixtures of the classes choose the splits
                views = rng.standard_normal((_MOST_VIEWS, n_outputs), np.float32) @ slopes
            draws = self.draws[first : first + n_rows]
            kernels.choose_splits(
                self.bins,
                self.n_bins,
                views,
                curve,
                self.weights,
                draws,
                tried[tree],
                jitter[tree],
                splits[tree],
            )
            kernels.fill_leaves(
                self.bins,
                splits[tree],
                slopes,
                curves,
                self.weights,
                self.recipe.rate,
                values[tree],
                self.scores,
            )
        self.splits.append(splits)
        self.values.append(values)
        return self.loss()

    def held_out_scores(self) -> Floats:
        return self.scores[:, self.held_out]

    def loss(self) -> float:
        scores, wanted = self.held_out_scores().astype(float), self.wanted[:, self.held_out]
        if not self.classes:
            return float((scores - wanted)[0] ** 2 @ self.judged)
        if len(scores) == 1:
            return float((np.logaddexp(0, scores) - wanted * scores)[0] @ self.judged)
        return float(-(wanted * log_softmax(scores, axis=0)).sum(axis=0) @ self.judged)
