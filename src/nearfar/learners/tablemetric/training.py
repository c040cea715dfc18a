"""Adam on small batches: of random rows, and of rows that are near one another."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from nearfar.arrays import Floats, Integers
from nearfar.learners.tablemetric.loss import Goal
from nearfar.learners.tablemetric.model import Layout
from nearfar.neighbors.kriging import Kernel
from nearfar.solvers.adam import Adam
from nearfar.supervision import Labels, Targets

_BATCH, _FEWEST_GROUPS, _STEP = 192, 16, 0.1
_PURE = 0.8
_RARE_CLASSES, _RARE_ROWS = 6, 8  # added to a batch
_POOL, _STEPS_PER_POOL = 12_000, 60  # the rows that near batches are found among


class Recipe(NamedTuple):
    regularization: float = 1.0
    vote: float = 0.3  # its share of the loss
    near: float = 0.3  # the share of batches that are of near rows


class Model(NamedTuple):
    parameters: Floats
    factor: Floats
    kernel: Kernel


@dataclass(frozen=True)
class Trainer:
    X: Floats  # in float32
    truth: Labels | Targets
    layout: Layout
    groups: Integers | None

    def usual_steps(self, n_rows: int) -> int:
        """A few passes' worth for a small table, and then ever more slowly."""
        return int(np.clip(4.5 * np.sqrt(n_rows), 40, 700))

    def train(
        self, rows: Integers, recipe: Recipe, n_steps: int, seed: Any, start: Model | None = None
    ) -> Model:
        rng, layout = np.random.default_rng(seed), self.layout
        goal = Goal(isinstance(self.truth, Labels), recipe.vote)
        sample = self.X[rows[:: -(-len(rows) // 3000)]]
        if start is None:
            parameters = layout.start(float(sample.var(axis=0).sum()) or 1.0, rng)
        else:
            parameters = start.parameters.copy()
        adam = Adam(parameters, floor=1e-6)
        batches = self._batches(rows, recipe.near, 0 if start else n_steps // 4, parameters, rng)
        rare = self._rare_classes(rows)
        for step, batch in zip(range(1, n_steps + 1), batches, strict=False):
            for number in rng.permutation(len(rare))[:_RARE_CLASSES] if rare else ():
                batch = np.union1d(batch, rng.choice(rare[number], _RARE_ROWS))
            batch = self._unrelated(batch, rng)
            penalty = recipe.regularization / len(rows)
            try:
                gradient = layout.loss(
                    parameters, self.X[batch], self._targets(batch), goal, penalty
                )[1]
            except np.linalg.LinAlgError:  # in float32, copies of a row need more noise
                parameters[-2] += 0.5
                continue
            squares = gradient**2
            squares[layout.mixing] = squares[layout.mixing].mean()  # so weak entries stay small
            size = _STEP * min(1, 2 * (1 - step / (n_steps + 1)))
            parameters -= size * layout.steps * adam.direction(step, gradient, squares)
        # The rows that trained the map agree with their neighbours better than new rows will.
        kernel = goal.kernel(parameters[-3:])
        kernel = kernel._replace(noise=2 * kernel.noise)
        return Model(parameters, layout.factor(parameters, sample), kernel)

    def _batches(
        self, rows: Integers, near: float, delay: int, parameters: Floats, rng: np.random.Generator
    ) -> Iterator[Integers]:
        """`parameters` change as training goes on, and with them which rows are near."""
        if len(rows) <= _BATCH:
            yield from repeat(rows)
        for _ in range(delay if len(rows) > 2 * _BATCH else 2**62):
            yield rng.choice(rows, _BATCH, replace=False)
        while True:
            pool = rng.permutation(rows)[:_POOL]
            Z = self.layout.mapped(parameters, self.X[pool])
            norms = np.einsum("ij,ij->i", Z, Z)
            for _ in range(_STEPS_PER_POOL):
                if rng.random() < near:
                    distances = norms - 2 * (Z @ Z[rng.integers(len(Z))])
                    batch = pool[np.argpartition(distances, _BATCH)[:_BATCH]]
                    # Rows that nearly all agree would only pull the map towards one point.
                    if np.unique(self._values[batch], return_counts=True)[1].max() < _PURE * _BATCH:
                        yield batch
                        continue
                yield rng.choice(rows, _BATCH, replace=False)

    def _rare_classes(self, rows: Integers) -> list[Integers]:
        """The rows of each class that would seldom have two in a batch, and so would be lost."""
        if not isinstance(self.truth, Labels):
            return []
        codes = self.truth.codes[rows]
        sizes = np.bincount(codes)
        rare = (sizes > 1) & (sizes < min(0.01 * len(rows), 0.1 * sizes.max()))
        return [rows[codes == number] for number in np.flatnonzero(rare)]

    def _unrelated(self, batch: Integers, rng: np.random.Generator) -> Integers:
        """One row of a group, if that leaves enough, or the metric would learn the groups."""
        if self.groups is None:
            return batch
        batch = rng.permutation(batch)
        firsts = np.unique(self.groups[batch], return_index=True)[1]
        return batch[firsts] if len(firsts) >= _FEWEST_GROUPS else batch

    @cached_property
    def _values(self) -> Floats:
        return self.truth.values

    def _targets(self, batch: Integers) -> Floats:
        if isinstance(self.truth, Targets):
            return self._standardised[batch, None]
        codes = self.truth.codes[batch]
        return (codes[:, None] == np.unique(codes)).astype(np.float32)

    @cached_property
    def _standardised(self) -> Floats:
        values = self._values
        return ((values - np.nanmean(values)) / np.nanstd(values)).astype(np.float32)
