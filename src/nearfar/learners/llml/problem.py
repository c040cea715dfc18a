"""Bian and Tao's problem (7): the mean loss of c - d(x, x')^2 over pairs, with M and c bounded."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from nearfar.base.arrays import Floats, Integers, Matrix
from nearfar.base.linalg import psd_factor
from nearfar.base.resources import Workers
from nearfar.fitting import Task
from nearfar.pairwise.listed import PairList, squared_distances
from nearfar.pairwise.losses import Loss
from nearfar.pairwise.risk import AllPairsRisk, ListedPairsRisk, MappedRisk, Risk
from nearfar.solvers.box import BoxProblem, Method, solve_in_box
from nearfar.solvers.box_factored import factored_lbfgs
from nearfar.solvers.box_guided import Guided
from nearfar.solvers.box_newton import ProjectedQuasiNewton
from nearfar.solvers.monitor import Monitor, Solution
from nearfar.solvers.narrow import minimize_in_box
from nearfar.solvers.nesterov import solve_by_nesterov
from nearfar.supervision import Labels, Pairs
from nearfar.supervision.blocks import BlockSizes
from nearfar.supervision.drawing import ClassSampler

_MANY_ROWS, _ROUGH_BLOCKS = 8000, 16
_FEW_ROWS = 600  # below this, a pass is too quick for float32 or a subsample to matter


@dataclass
class PairRiskProblem:
    """The risk over given pairs, or over all pairs of labelled rows that share a block."""

    X: Floats
    supervision: Labels | Pairs
    loss: Loss
    bound: float
    balance: bool
    rng: np.random.Generator
    workers: Workers
    block_sizes: BlockSizes = BlockSizes()  # noqa: RUF009 (immutable)
    class_sizes: Integers | None = None  # of the rows that these stand for

    @classmethod
    def of(
        cls, loss: Loss, bound: float, balance: bool, block_sizes: BlockSizes, task: Task
    ) -> Self:
        given, sizes = task.supervision, task.class_sizes
        return cls(task.X, given, loss, bound, balance, task.rng, task.workers, block_sizes, sizes)

    @cached_property
    def risk(self) -> AllPairsRisk | ListedPairsRisk:
        if isinstance(self.supervision, Pairs):
            pairs = PairList(self.X, self.supervision.indices, self.workers)
            similar, weights = self.supervision.similar, self.supervision.weights
            return ListedPairsRisk(pairs, similar, weights, self.loss, self.balance)
        rows = self.supervision.labeled
        codes = self.supervision.codes[rows]
        blocks = self.block_sizes.deal(codes, self.rng)
        # Sampling changes how common similar pairs are, and their weight makes up for that.
        sizes = self.supervision.class_sizes if self.class_sizes is None else self.class_sizes
        share = np.sum(sizes * (sizes - 1.0)) / (sizes.sum() * (sizes.sum() - 1.0))
        share = 0.5 if self.balance else share
        return AllPairsRisk(self.X[rows], codes, self.loss, share, self.workers, blocks)

    def solve(self, monitor: Monitor, start: tuple[Floats, float] | None) -> Solution:
        """By whichever method is quicker for this shape of data."""
        n_rows = self._n_rows if isinstance(self.supervision, Labels) else 0
        return self._solve_by(box_method(n_rows, self.X.shape[1]), monitor, start)

    def solve_narrow(self, wide: Matrix, start: tuple[Floats, float], monitor: Monitor) -> Solution:
        """Over a factor of the start's shape, on the rows that `X` is a sketch of."""
        rows, dtype = self.risk.rows, np.float64
        if isinstance(self.supervision, Labels):
            rows, dtype = self.supervision.labeled[rows], np.float32  # type: ignore[assignment]

        def risk(Z: Floats, threshold: float) -> MappedRisk:
            return self.risk.mapped(Z.astype(dtype), threshold)

        return minimize_in_box(risk, wide[rows], self.bound, start, monitor, self.workers)

    def plain_start(self, n_components: int | None = None) -> tuple[Floats, float]:
        """The leading columns, each with the same share in a typical distance of about c."""
        threshold, variances = min(self.bound / 2, 4), self.X[:, :n_components].var(axis=0)
        weights = np.minimum(threshold / (2 * len(variances) * variances + 1e-300), self.bound / 2)
        return np.sqrt(weights)[:, None] * np.eye(len(weights), self.X.shape[1]), threshold

    def rough_solution(self, seconds: float) -> tuple[Floats, float]:
        """M and c, for a mean over shards."""
        _ = self._sampled_risk  # drawn first, as on a shard that is rebuilt after this step
        rough = self.solve(Monitor(0.03, 100, time.monotonic() + seconds), None)
        return rough.factor.T @ rough.factor, rough.offset

    def evaluate(self, factor: Floats, threshold: float, precise: bool) -> Risk:
        return self.risk(factor, threshold, precise)

    def curvature(self, factor: Floats, threshold: float) -> tuple[float, Floats]:
        # The loss's mean curvature over a unit range: smooth, and any Loss can give it.
        sample, covariance = self._sampled_risk, self._covariance
        margins = sample.margins(factor, threshold)
        bends = self.loss.derivative(margins + 0.5) - self.loss.derivative(margins - 0.5)
        weights = sample.weights * (bends.clip(0) + 1e-9)
        scatter = sample.pairs.scatter(weights / weights.sum())
        # A sample misses rare directions, which would then seem to have no curvature.
        floor = 0.05 * np.mean(np.diag(scatter) / np.diag(covariance).clip(1e-300))
        return weights.sum(), scatter + floor * covariance

    def n_blocks(self) -> int:
        return len(self.risk.blocks) if isinstance(self.risk, AllPairsRisk) else 1

    def solve_by_algorithm_1(
        self, monitor: Monitor, start: tuple[Floats, float] | None
    ) -> Solution:
        factor, threshold = feasible(*start, self.bound) if start else (self.X[:0], 0.0)
        return solve_by_nesterov(self._box(), self.lipschitz_constant(), factor, threshold, monitor)

    def lipschitz_constant(self) -> float:
        """The paper's L: the loss's curvature bound times the mean of |x - x'|^4 + 1."""
        risk = self.risk
        if isinstance(risk, ListedPairsRisk):
            mean = risk.weights @ squared_distances(risk.pairs.X, risk.pairs.indices) ** 2
        else:
            classes = np.split(risk.X, np.flatnonzero(np.diff(risk.labels)) + 1)
            similar = sum(map(_sum_of_fourth_powers, classes))
            dissimilar = sum(_sum_of_fourth_powers(risk.X[b]) for b in risk.blocks) - similar
            mean = risk.weights @ [similar, dissimilar] / risk.n_pairs
        return self.loss.curvature_bound * (mean + 1)

    @property
    def _n_rows(self) -> int:
        labels = self.supervision
        return len(labels.labeled if isinstance(labels, Labels) else self.X)

    def _solve_by(
        self,
        method: Method,
        monitor: Monitor,
        start: tuple[Floats, float] | None,
        certified: bool = True,
    ) -> Solution:
        in_blocks = self._in_blocks()
        if start is not None:
            start = feasible(*start, self.bound)
        elif smaller := in_blocks or self._subsample():
            title = "in blocks" if in_blocks else f"{len(smaller.X):,} rows"
            # The start of a start need only be about right.
            stage = monitor.stage(title, tol=0.03 if certified else 0.2, max_iter=100)
            rough = smaller._solve_by(method, stage, None, certified=False)
            start = rough.factor, rough.offset
        else:
            start = self.plain_start()
        if in_blocks:
            method = Guided(in_blocks._box(), method, monitor)
        return solve_in_box(self._box(), method, *start, monitor, certified)

    def _in_blocks(self) -> "PairRiskProblem | None":
        """The same rows with fewer pairs, which give a close start and guide each step."""
        if isinstance(self.supervision, Pairs) or self._n_rows < _MANY_ROWS or self.n_blocks() > 1:
            return None
        return replace(self, block_sizes=BlockSizes(-(-self._n_rows // _ROUGH_BLOCKS), 0))

    def _subsample(self) -> "PairRiskProblem | None":
        """A third of the rows, if they say enough about the whole to give a start."""
        size = self._n_rows // 3
        if isinstance(self.supervision, Pairs) or size < max(_FEW_ROWS, 15 * self.X.shape[1]):
            return None
        rows = self.rng.choice(self.supervision.labeled, size, replace=False)
        labels = self.supervision[rows]
        if not 2 <= labels.class_sizes.max() < size or not np.ptp(self.X[rows], axis=0).all():
            return None
        # Rows that are too many for one block must not become one by being fewer.
        block_sizes = (
            self.block_sizes if self.n_blocks() == 1 else self.block_sizes._replace(limit=0)
        )
        return replace(self, X=self.X[rows], supervision=labels, block_sizes=block_sizes)

    def _box(self) -> BoxProblem:
        has_fast_form = isinstance(self.supervision, Labels) and self._n_rows > _FEW_ROWS
        return BoxProblem(self.risk, self.curvature, self._covariance, self.bound, has_fast_form)

    @cached_property
    def _covariance(self) -> Floats:
        return self.X.T @ self.X / len(self.X)

    @cached_property
    def _sampled_risk(self) -> ListedPairsRisk:
        if isinstance(self.risk, ListedPairsRisk):
            return self.risk
        assert isinstance(self.supervision, Labels)
        count = min(max(2000, 200 * self.X.shape[1]), self.risk.n_pairs)
        sampler = ClassSampler(self.supervision, self.rng)
        indices = np.vstack([sampler.similar_pairs(count), sampler.dissimilar_pairs(count)])
        return ListedPairsRisk(
            PairList(self.X, indices, self.workers),
            np.repeat([True, False], count),
            np.repeat(self.risk.weights * self.risk.counts, count),
            self.loss,
            balance=False,
        )


def feasible(factor: Floats, threshold: float, bound: float) -> tuple[Floats, float]:
    return psd_factor(factor.T @ factor, bound), min(threshold, bound)


def box_method(n_rows: int, n_columns: int) -> Method:
    # Eigendecompositions cost d^3, and a pass over all pairs n^2 d.
    passes_dominate = n_rows >= 60 * n_columns
    return ProjectedQuasiNewton() if n_columns <= 40 or passes_dominate else factored_lbfgs


def _sum_of_fourth_powers(X: Floats) -> float:
    """The sum over i < j of |x_i - x_j|^4, from moments."""
    centred = X - X.mean(axis=0)
    norms = np.sum(centred**2, axis=1)
    return len(X) * norms @ norms + norms.sum() ** 2 + 2 * np.sum((centred.T @ centred) ** 2)
