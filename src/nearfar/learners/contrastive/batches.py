"""Contrastive's batches, temperature and steps."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from nearfar.base.arrays import Floats, Integers
from nearfar.base.compiled import bare_kernel
from nearfar.fitting import Shared, Task
from nearfar.fitting.parts.scatter import chunk_members, within_covariance
from nearfar.pairwise.contrastive import ContrastiveLoss
from nearfar.solvers.monitor import Monitor, Stop
from nearfar.supervision import TooLittleSupervision

STEPS_PER_ITERATION = 10
MOST_VALIDATION_ROWS, _MOST_REFERENCE_ROWS = 1000, 10_000
_PATIENCE, _LOSS_FLOOR, _LARGE_BATCH = 3, 0.3, 2000


class Pace(NamedTuple):
    stride: float  # as a share of the origin
    momentum: float
    pull_back: float = 0.02  # of the way to the origin
    smoothing: float = 0.8  # of the running mean


def pace_for(task: Task, all_classmates: bool) -> Pace:
    if task.n_new:  # a stream must forget slowly
        return Pace(0.05, 0.9, 0.01, 0.9)
    if not all_classmates:
        return Pace(0.1, 0.8)
    # All classmates pull steadily. A map of full width has more to lose by going far.
    return Pace(0.2, 0.85) if task.plan.n_components else Pace(0.14, 0.85, 0.025)


class Batches:
    """Rows in float32, some of them held out. A `final` step may use those too.

    On a cluster each shard has one, so every public method returns numbers that can be averaged.
    """

    def __init__(self, all_classmates: bool, normalize: bool, batch_size: int, task: Task) -> None:
        members = self._read(task.supervision)
        self._sketch, rows = task.X[members], task.rows[members]
        if normalize and not issparse(rows):  # a length depends on where the origin is
            rows += task.space.offset
        self._X = rows.astype(np.float32)
        self._loss = ContrastiveLoss(all_classmates, normalize, task.workers)
        self._batch_size, self._rng = batch_size, task.rng

        held_out = self._validation_rows()
        everything = np.arange(len(members))
        self._rows = {False: np.setdiff1d(everything, held_out), True: everything}
        self._epochs: dict[bool, tuple[int, list[Integers]]] = {}
        reference = self._rng.permutation(self._rows[False])[:_MOST_REFERENCE_ROWS]
        self._searched, self._n_held_out = np.append(held_out, reference), len(held_out)
        self._seed = int(self._rng.integers(2**31))

    def _read(self, given: Any) -> Integers:
        """Note what is known, and return the rows that it concerns."""
        members, self._classes, self._class_weights = chunk_members(given)
        if len(np.unique(self._classes)) < 2:
            raise TooLittleSupervision("The similar pairs join all their rows into only one class.")
        return members

    def sizes(self) -> tuple[int, int]:
        """The rows in all, and those held out."""
        return len(self._sketch), self._n_held_out

    def covariances(self, final: bool) -> tuple[Floats, Floats]:
        """Within the classes and in all, on the sketch."""
        rows = self._rows[final]
        return self._within(rows), np.atleast_2d(np.cov(self._sketch[rows].T))

    def held_out_loss(self, factor: Floats, temperature: float, quick: bool = False) -> float:
        size = max(self._batch_size, 2 * self._n_held_out) if quick else None
        return self._evaluate(factor, temperature, self._searched[:size], self._n_held_out)[0]

    def next_gradient(self, factor: Floats, temperature: float, final: bool, step: int) -> Floats:
        """The step alone decides the batch, so a shard that is rebuilt goes on as it would have."""
        rows, size = self._rows[final], self._batch_size
        if not final and len(rows) > size >= _LARGE_BATCH:
            size //= 2  # a third of the work, and enough to learn how long to train
        while True:
            number, batches = self._epochs.get(final, (-1, []))
            wanted, place = divmod(step, len(batches) or step + 1)
            if wanted == number:
                return self._evaluate(factor, temperature, batches[place])[1]
            rng = np.random.default_rng([self._seed, final, wanted])
            self._epochs[final] = wanted, self._epoch(rows, size, rng)

    def _within(self, rows: Integers) -> Floats:
        present, numbers = np.unique(self._classes[rows], return_inverse=True)
        return within_covariance(self._sketch[rows], numbers, self._class_weights[present] + 1e-12)

    def _evaluate(
        self, factor: Floats, temperature: float, rows: Integers, n_anchors: int | None = None
    ) -> tuple[float, Floats]:
        classes = self._classes[rows]
        weights = self._class_weights[classes[:n_anchors]]
        return self._loss(factor, temperature, self._X[rows], classes, weights, n_anchors is None)

    def _epoch(self, rows: Integers, size: int, rng: np.random.Generator) -> list[Integers]:
        """Shuffled in runs of four classmates, so that an anchor finds its class in the batch."""
        order = rng.permutation(rows)
        order = order[np.argsort(self._classes[order], kind="stable")]
        classes = self._classes[order]
        runs = np.cumsum((np.arange(len(order)) - np.searchsorted(classes, classes)) % 4 == 0)
        order = order[np.argsort(rng.random(runs[-1] + 1)[runs], kind="stable")]
        return np.array_split(order, -(-len(order) // size))

    def _validation_rows(self) -> Integers:
        """About a seventh: single rows, or whole classes where those are only a few rows each."""
        classes = self._classes
        sizes = np.bincount(classes)
        units = np.arange(len(classes)) if np.median(sizes) >= 4 else classes
        order = np.argsort(self._rng.random(units.max() + 1)[units], kind="stable")
        return order[sizes[classes[order]] > 1][: np.clip(len(order) // 7, 1, MOST_VALIDATION_ROWS)]


def best_temperature(batches: Shared[Batches], factor: Floats, highest: float) -> float:
    """Lower it for as long as the held-out loss falls."""
    temperature, lowest = highest, np.inf
    for _ in range(20):
        value = batches.mean(Batches.held_out_loss)(factor, temperature / 1.5, True)
        if value > lowest - 1e-3:
            break
        temperature, lowest = temperature / 1.5, value
    return float(temperature)


def iterates(
    batches: Shared[Batches],
    start: Floats,
    origin: Floats,
    temperature: float,
    final: bool,
    pace: Pace,
) -> Iterator[Floats]:
    """Momentum steps of a steady length, drawn back to `origin`. Yields their running mean."""
    yield start
    size, energy = float(np.linalg.norm(origin)), 0.0
    # A map of wide rows has millions of entries, so it is changed in place, in the precision of
    # its gradient and in the order that sparse products take and give.
    factor, mean, velocity, origin = (
        np.array(each, np.float32, order="F") for each in (start, start, 0 * start, origin)
    )
    for step in count():
        gradient = batches.mean(Batches.next_gradient)(factor, temperature, final, step)
        arrays = np.asfortranarray(gradient, np.float32), origin, velocity, factor, mean
        flat = [each.ravel("F") for each in arrays]
        energy += (_sum_of_squares(flat[0]) - energy) / min(step + 1, 100)
        _take_step(pace._replace(stride=pace.stride * size / (energy**0.5 + 1e-6 / size)), *flat)
        if (step + 1) % STEPS_PER_ITERATION == 0:
            yield mean.astype(np.float64)


@bare_kernel
def _sum_of_squares(values: Floats) -> float:
    """In float64, where the squares neither vanish nor overflow."""
    total = 0.0
    for place in range(len(values)):
        total += np.float64(values[place]) * values[place]
    return total


@bare_kernel
def _take_step(
    pace: Pace, gradient: Floats, origin: Floats, velocity: Floats, factor: Floats, mean: Floats
) -> None:
    stride, momentum, pull_back, smoothing = pace
    for place in range(len(factor)):
        speed = momentum * velocity[place] + (1 - momentum) * gradient[place]
        moved = factor[place] - stride * speed
        moved -= pull_back * (moved - origin[place])
        velocity[place], factor[place] = speed, moved
        mean[place] = smoothing * mean[place] + (1 - smoothing) * moved


def stop_early(
    loss: Callable[[Floats, float], float],
    temperature: float,
    trial: Iterator[Floats],
    monitor: Monitor,
) -> tuple[Floats, int, Stop]:
    """The factor with the lowest held-out loss, its iteration, and why the search ended."""
    lowest, n_best, stop = np.inf, 0, None
    while not stop:
        factor = next(trial)
        value = loss(factor, temperature)
        stop = monitor.record(value)
        # On separable rows the loss keeps falling by large shares of nothing.
        if n_best == 0 or lowest - value > monitor.tol * (lowest + _LOSS_FLOOR):
            best, lowest, n_best = factor, value, len(monitor.history)
        elif len(monitor.history) >= n_best + _PATIENCE:
            stop = Stop.CONVERGED
    return best, n_best, stop
