"""One fit, as a method sees it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import numpy as np

from nearfar.base.arrays import Floats, Integers, Matrix
from nearfar.base.linalg import principal_outputs, principal_rows
from nearfar.base.resources import Workers
from nearfar.fitting.plan import Plan
from nearfar.fitting.space import WorkingSpace
from nearfar.pairwise.tiles import cross_product
from nearfar.solvers.monitor import Monitor
from nearfar.supervision import Supervision

Given = TypeVar("Given", bound=Supervision, covariant=True)
Part = TypeVar("Part")
P = ParamSpec("P")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Shared(Generic[Part]):
    """The part of a method that holds rows. On a cluster, each shard has one."""

    part: Any

    def mean(self, method: Callable[Concatenate[Part, P], Value]) -> Callable[P, Value]:
        """`method` averaged over the parts. It gives a number, an array, or a tuple of those."""
        return partial(method, self.part)


@dataclass(kw_only=True)
class Task(Generic[Given]):
    """Centred rows in a canonical order, and their supervision.

    On the factored path, `wide` holds the scaled rows in all their columns, and the method's factor
    acts on those. `X` is then a sketch, their leading principal coordinates, which serves to find
    a start and neighbours.
    """

    X: Floats
    space: WorkingSpace
    supervision: Given  # one of the method's `Needs.kinds`
    groups: Integers | None = None  # rows that a fold must keep together
    weights: Floats | None = None  # of the rows, for a method that heeds them
    related: Integers | None = None  # as `groups`, with copies of a row joined too
    order: Integers  # row i here is the user's row order[i]
    n_given: int  # the user's rows, of which these may be a sample
    class_sizes: Integers | None = None  # among all the user's rows
    n_new: int | None = None  # in partial_fit: the rows that this call brought
    wide: Matrix | None = None
    axes: Any = None  # of the sketch, as orthonormal columns
    rng: np.random.Generator
    workers: Workers
    plan: Plan
    described: dict[str, Any] = field(default_factory=dict)  # what the Metric keeps of the columns

    @cached_property
    def monitor(self) -> Monitor:
        """For the method's solver: the learner's limits, and its progress."""
        plan = self.plan
        deadline = plan.started + (plan.max_time or np.inf)
        return Monitor(plan.tol, plan.max_iter, deadline, plan.verbose, plan.name)

    @cached_property
    def covariance(self) -> Floats:
        return cross_product(self.X, self.X, self.workers) / len(self.X)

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

    def blocks(self, classes: Integers) -> Integers:
        """Deal rows of these classes into the blocks within which they are compared."""
        block_sizes = self.plan.block_sizes
        if self.n_given > len(classes) >= self.plan.most_rows:  # a full sample stands for more rows
            block_sizes = block_sizes._replace(limit=0)
        return block_sizes.deal(classes, self.rng)

    def cut(self, factor: Floats) -> Floats:
        """The metric's leading `n_components` outputs, uncorrelated and by falling variance."""
        if self.wide is None and (self.n_shards or len(self.X) >= self.X.shape[1]):
            return self.leading(principal_rows(factor, self.covariance)[0])
        return self.leading(principal_outputs(factor, self.rows @ factor.T)[0])

    def leading(self, outputs: Floats) -> Floats:
        """The first `n_components`, or the first that hold the wanted share of the variance."""
        if (share := self.plan.variance_share) is None or not len(outputs):
            return outputs[: self.plan.n_components]
        variances = (
            np.einsum("ij,ij->i", outputs @ self.covariance, outputs)
            if self.wide is None
            else np.var(self.wide @ outputs.T, axis=0)
        )
        return outputs[: np.searchsorted(np.cumsum(variances), share * variances.sum()) + 1]

    def share(self, build: Callable[["Task[Any]"], Part]) -> Shared[Part]:
        """Build the part of a method that holds rows, wherever the rows are."""
        return Shared(build(self))
