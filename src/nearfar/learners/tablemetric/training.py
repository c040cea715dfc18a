"""Training the map by Adam on small batches."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.learners.tablemetric.batches import Batches
from nearfar.learners.tablemetric.loss import Goal
from nearfar.learners.tablemetric.model import Layout
from nearfar.neighbors.kriging import Kernel
from nearfar.solvers.adam import Adam
from nearfar.supervision import Labels, Targets

_STEP = 0.1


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
    y: Labels | Targets
    layout: Layout
    groups: Integers | None
    weights: Floats | None = None

    def usual_steps(self, n_rows: int) -> int:
        """A few passes' worth for a small table, and then ever more slowly."""
        return int(np.clip(4.5 * np.sqrt(n_rows), 40, 1400))

    def train(
        self, rows: Integers, recipe: Recipe, n_steps: int, seed: Any, start: Model | None = None
    ) -> Model:
        rng, layout = np.random.default_rng(seed), self.layout
        goal = Goal(isinstance(self.y, Labels), recipe.vote)
        sample = self.X[rows[:: -(-len(rows) // 3000)]]
        if start is None:
            parameters = layout.start(float(sample.var(axis=0).sum()) or 1.0, rng)
        else:
            parameters = start.parameters.copy()
        adam = Adam(parameters, floor=1e-6)

        def mapped(some: Integers) -> Floats:
            return layout.mapped(parameters, self.X[some])

        batches = Batches(rows, self.y, self.groups, mapped, rng, self.weights)
        stream = batches.stream(recipe.near, 0 if start else n_steps // 4)
        for step, batch in zip(range(1, n_steps + 1), stream, strict=False):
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
        # A direction that only a rare class uses must not be dropped as faint.
        rare = [rng.choice(each, len(sample) // 25) for each in batches.rare_classes[:25]]
        sample = np.vstack([sample, *(self.X[each] for each in rare)])
        return Model(parameters, layout.factor(parameters, sample), kernel)

    def _targets(self, batch: Integers) -> Floats:
        if isinstance(self.y, Targets):
            return self._standardised[batch, None]
        codes = self.y.codes[batch]
        return (codes[:, None] == np.unique(codes)).astype(np.float32)

    @cached_property
    def _standardised(self) -> Floats:
        values = self.y.values
        values = values / np.nanmax(np.abs(values))  # squares of huge targets would overflow
        return ((values - np.nanmean(values)) / np.nanstd(values)).astype(np.float32)
