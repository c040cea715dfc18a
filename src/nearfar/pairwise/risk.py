"""The mean loss over pairs, and its gradient: over all pairs of labelled rows, or over a list."""

from copy import copy
from functools import cached_property
from math import comb
from typing import NamedTuple, Self

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers, blocks, runs
from nearfar.base.resources import SERIAL, Workers
from nearfar.pairwise.listed import PairList
from nearfar.pairwise.loss_kernels import (
    Stripe,
    Sums,
    fuses,
    margin_scale,
    stripe_height,
    stripe_sums,
)
from nearfar.pairwise.losses import Loss
from nearfar.pairwise.on_device import risk_sums
from nearfar.pairwise.tiles import cross_product, project

_ALL = 0, 1  # as a share of the stripes: which one, of how many
_WORTH_SPREADING = 10**8  # pairs


class Risk(NamedTuple):
    """The risk at (M, c), and its derivatives with respect to each."""

    value: float
    matrix_gradient: Floats
    threshold_gradient: float


class MappedRisk(NamedTuple):
    """The risk of mapped rows Z at c, and its derivatives with respect to each."""

    value: float
    row_gradient: Floats
    threshold_gradient: float


class AllPairsRisk:
    """The risk over every pair of rows that share a block, where equal labels are similar.

    With `similar_share`, the similar pairs together have that share of the weight.
    """

    def __init__(
        self,
        X: Floats,
        labels: Integers,
        loss: Loss,
        similar_share: float | None = None,
        workers: Workers = SERIAL,
        blocks: Integers | None = None,
    ) -> None:
        blocks = np.zeros_like(labels) if blocks is None else blocks
        # Sorted by class within its block, each row's similar partners are one run of columns.
        keys = blocks * (labels.max() + 1) + labels
        self.rows = np.argsort(keys, kind="stable")
        self.X = X[self.rows]
        self.X -= self.X.mean(axis=0)
        self.labels, self.blocks = keys[self.rows], runs(blocks[self.rows])
        self.loss, self.workers = loss, workers
        self._single = self.X.astype(np.float32)
        self._class_ends = np.searchsorted(self.labels, self.labels, side="right")

        self.n_pairs = sum(comb(block.stop - block.start, 2) for block in self.blocks)
        n_similar = int(np.sum(self._class_ends - np.arange(len(X)) - 1))
        self.counts = np.array([n_similar, self.n_pairs - n_similar])
        # Of a similar and of a dissimilar pair; the mean over all pairs is 1.
        self.weights = np.ones(2)
        if similar_share is not None and self.counts.all():
            self.weights = np.array([similar_share, 1 - similar_share]) * self.n_pairs / self.counts

    def __call__(self, factor: Floats, threshold: float, precise: bool = True) -> Risk:
        """Evaluate at M = factor.T @ factor, in float64 if `precise` and else in float32."""
        if self.workers.spread and self.n_pairs > _WORTH_SPREADING:
            shares = self.workers.spread(
                self._portable, AllPairsRisk._share, factor, threshold, precise
            )
        else:
            shares = [self._share(_ALL, factor, threshold, precise)]
        total, gradient, slope = (
            np.sum(each, axis=0) / self.n_pairs for each in zip(*shares, strict=True)
        )
        return Risk(total, (gradient + gradient.T) / 2, -slope)

    def _share(
        self, share: tuple[int, int], factor: Floats, threshold: float, precise: bool
    ) -> tuple[float, Floats, float]:
        X = self.X if precise else self._single
        Z = project(X, factor, self.workers)
        total, slope, pulled = self._sums(Z, X, threshold, False, share)
        # The sum over i < j of W_ij (x_i - x_j)(x_i - x_j)^T is X^T (diag(W 1) - W) X.
        return total, cross_product(X, pulled, self.workers), slope

    @cached_property
    def _portable(self) -> Self:
        portable = copy(self)
        portable.workers = SERIAL
        return portable

    def mapped(self, Z: Floats, threshold: float) -> MappedRisk:
        """Evaluate on rows that are mapped already, in the order of `rows` and in their dtype."""
        total, slope, pulled = self._sums(Z, Z, threshold, True)
        return MappedRisk(total / self.n_pairs, 2 * pulled / self.n_pairs, -slope / self.n_pairs)

    def _sums(
        self,
        Z: Floats,
        carried: Floats,
        threshold: float,
        symmetric: bool,
        share: tuple[int, int] = _ALL,
    ) -> tuple[float, float, Floats]:
        """The loss, the sum of its slopes W by squared distance, and their Laplacian @ `carried`.

        Unless `symmetric`, W's upper triangle may count twice and its lower one not at all.
        """
        if device := self.workers.device:
            totals, slopes, pulls = zip(
                *(
                    risk_sums(
                        device, self.loss, Z[b], carried[b], threshold, self.labels[b], self.weights
                    )
                    for b in self.blocks
                ),
                strict=True,
            )
            return sum(totals), sum(slopes), np.vstack(pulls)

        # Only the fused pass skips the pairs under a stripe's diagonal, so only it can afford
        # stripes that are high beside their blocks.
        height = stripe_height(len(Z) // (1 if fuses(self.loss, symmetric) else len(self.blocks)))
        stripes = [(r, b.stop) for b in self.blocks for r in blocks(b.start, b.stop, height)]
        stripes = stripes[share[0] :: share[1]]
        scale = margin_scale(self.loss)
        Z, threshold = scale**0.5 * Z, scale * threshold
        norms, (similar, unit) = np.einsum("ij,ij->i", Z, Z), self.weights.tolist()

        def reduce_stripe(stripe: tuple[slice, int]) -> Sums:
            rows, end = stripe
            later, ends = slice(rows.start, end), self._class_ends[rows] - rows.start
            given = Stripe.of(
                Z[later], norms[later], carried[later], ends, threshold, similar / unit
            )
            return stripe_sums(self.loss, given, symmetric)

        total, degrees, pulled = 0.0, np.zeros(len(Z)), np.zeros_like(carried)
        for (rows, end), part in zip(
            stripes, self.workers.map(reduce_stripe, stripes), strict=True
        ):
            count = rows.stop - rows.start
            total += part.loss
            degrees[rows] += part.own_degrees[:count]
            degrees[rows.start : end] += part.degrees
            pulled[rows] -= (1 if symmetric else 2) * part.ahead[:count]
            if part.behind is not None:
                pulled[rows.start : end] -= part.behind
        pulled += degrees[:, None].astype(Z.dtype) * carried
        return unit * total, -unit * degrees.sum() / 2, -unit * pulled


class ListedPairsRisk:
    """The weighted mean loss over a list of pairs."""

    def __init__(
        self, pairs: PairList, similar: Booleans, weights: Floats, loss: Loss, balance: bool
    ) -> None:
        self.pairs, self.rows, self.loss = pairs, pairs.rows, loss
        self.signs = np.where(similar, 1.0, -1.0)
        if balance:
            weights = weights / np.where(similar, weights[similar].sum(), weights[~similar].sum())
        self.weights = weights / weights.sum()

    def margins(self, factor: Floats, threshold: float) -> Floats:
        return self.signs * (threshold - self.pairs.squared_distances(factor))

    def __call__(self, factor: Floats, threshold: float, precise: bool = True) -> Risk:
        """Evaluate at M = factor.T @ factor, always in float64."""
        value, slopes = self._slopes(self.margins(factor, threshold))
        return Risk(value, self.pairs.scatter(slopes), -slopes.sum())

    def mapped(self, Z: Floats, threshold: float) -> MappedRisk:
        """Evaluate on rows that are mapped already, in the order of `rows`."""
        value, slopes = self._slopes(self.signs * (threshold - self.pairs.projected_distances(Z)))
        return MappedRisk(value, 2 * self.pairs.pulls(Z, slopes), -slopes.sum())

    def _slopes(self, margins: Floats) -> tuple[float, Floats]:
        slopes = -self.signs * self.weights * self.loss.derivative(margins)
        return float(self.weights @ self.loss.value(margins)), slopes
