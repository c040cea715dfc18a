"""One fit, as a method sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from nearfar.arrays import Floats, Integers, Matrix
from nearfar.learners.space import WorkingSpace
from nearfar.linalg import principal_outputs, principal_rows
from nearfar.resources import Workers

Part = TypeVar("Part")


@dataclass(kw_only=True)
class Task:
    """Centred rows in a canonical order, and their supervision.

    On the factored path, `wide` holds the scaled rows in all their columns, and the method's factor
    acts on those. `X` is then a sketch, their leading principal coordinates, which serves to find
    a start and neighbours.
    """

    X: Floats
    space: WorkingSpace
    supervision: Any  # Labels, or one of the learner's `_constraint_kinds`
    order: Integers  # row i here is the user's row order[i]
    n_given: int  # the user's rows, of which these may be a sample
    class_sizes: Integers | None = None  # among all the user's rows
    n_new: int | None = None  # in partial_fit: the rows that this call brought
    wide: Matrix | None = None
    axes: Any = None  # of the sketch, as orthonormal columns
    rng: np.random.Generator
    workers: Workers
    started: float

    @cached_property
    def covariance(self) -> Floats:
        return self.X.T @ self.X / len(self.X)

    @property
    def mean_variance(self) -> float:
        """Of the scaled columns: 1, unless `scale` is None."""
        return self.space.mean_variance

    @property
    def rows(self) -> Matrix:
        """What the method's factor acts on."""
        return self.X if self.wide is None else self.wide

    @property
    def n_shards(self) -> int:
        """The parts that `share` builds on other machines."""
        return 0

    def lift(self, factor: Floats) -> Floats:
        """A factor on `X`, as one on `rows`."""
        return factor if self.wide is None else np.ascontiguousarray((self.axes @ factor.T).T)

    def principal_rows(self, factor: Floats) -> Floats:
        """The same metric, with uncorrelated outputs by falling variance."""
        if self.wide is None and (self.n_shards or len(self.X) >= self.X.shape[1]):
            return principal_rows(factor, self.covariance)[0]
        return principal_outputs(factor, self.rows @ factor.T)[0]

    def share(self, build: Callable[["Task"], Part]) -> Part:
        """Build the part of a method that holds rows, wherever the rows are."""
        return build(self)
