"""Contrastive: a linear map for frozen embeddings, trained on mini-batches."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import ClassVar

import numpy as np

from nearfar.arrays import Floats
from nearfar.learners.contrastive_training import (
    STEPS_PER_ITERATION,
    Training,
    best_temperature,
    iterates,
)
from nearfar.learners.parameters import AUTO, COUNT, FLAG, POSITIVE, SHARE, Rule, one_of
from nearfar.learners.sampled import SampleSizes
from nearfar.learners.scalable import ScalableLearner
from nearfar.learners.task import Task
from nearfar.linalg import aligned, principal_rows, whitener
from nearfar.solvers.monitor import Monitor, Solution, Stop
from nearfar.supervision.constraints import Chunks

_PATIENCE, _LOSS_FLOOR, _LEVEL, _ENOUGH_HELD_OUT = 3, 0.3, 0.01, 300
_PASSES_OVER_A_CHUNK, _MOST_ITERATIONS_A_CHUNK = 20, 10


class Contrastive(ScalableLearner):
    """A linear map for frozen embeddings, from labels or matching pairs.

    Each row of a mini-batch picks another by a softmax of ``-d**2 / temperature``, and should pick
    its own class. Training stops when the loss of some held-out rows stops falling, and is then
    repeated for as long on all rows. From similar pairs, rows that no chain of pairs joins are
    taken to be different.

    Parameters
    ----------
    positives : {"nearest", "all"}, default="nearest"
        Whether any near classmate will do, which suits nearest-neighbour classification, or all
        classmates should be near, which suits retrieval and clustering.
    temperature : float or "auto", default="auto"
        By default, the one with the lowest held-out loss at the start.
    shrinkage : float, default=0.5
        Training starts from, and is drawn back to, the inverse covariance within classes, shrunk
        this far towards the identity. Above 0; at 1 it is plain distance.
    normalize : bool, default=False
        Give unit-length output, for cosine or inner-product search.
    batch_size : int, default=2048
    {shared parameters}

    Attributes
    ----------
    {shared attributes}
    temperature_ : float
        The temperature that was used.

    Examples
    --------
    >>> import nearfar as nf
    >>> import numpy as np
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> Z = nf.Contrastive(n_components=16, normalize=True).fit(X[:500], y[:500]).transform(X)
    >>> Z.shape, np.allclose(np.linalg.norm(Z, axis=1), 1)
    ((1797, 16), True)
    """

    _constraint_kinds = (Chunks,)
    _square_arrays, _sizes = 20, SampleSizes(most=200_000)
    _rules: ClassVar[dict[str, Rule]] = {
        "positives": one_of("nearest", "all"),
        "temperature": POSITIVE | AUTO,
        "shrinkage": Rule("above 0 and at most 1", lambda value: SHARE.allows(value) and value > 0),
        "normalize": FLAG,
        "batch_size": Rule("a whole number >= 8", lambda value: COUNT.allows(value) and value >= 8),
    }

    positives: str = "nearest"
    temperature: float | str = "auto"
    shrinkage: float = 0.5
    normalize: bool = False
    batch_size: int = 2048
    scale: str | None = "global"

    def _factored_beyond(self) -> float:
        return 2048  # its only d-by-d work is the start

    def _gives_unit_length(self) -> bool:
        return self.normalize

    def _solve(self, task: Task, monitor: Monitor, start: Floats | None) -> Solution:
        training = task.share(
            partial(Training, self.positives == "all", self.normalize, self.batch_size)
        )
        self._n_blocks = max(task.n_shards, 1)
        origin, spread = self._origin(task, training, final=False)
        self.temperature_ = (
            best_temperature(training, origin, 2.0 if self.normalize else 2 * spread or 1.0)
            if self.temperature == "auto"
            else float(self.temperature)
        )
        start = start if start is not None and start.shape == origin.shape else None
        n_rows, n_held_out = training.sizes()

        def run(origin: Floats, final: bool) -> Iterator[Floats]:
            first = origin if start is None else aligned(start, origin)
            return iterates(training, first, origin, self.temperature_, final)

        if task.n_new and start is not None:
            # The start has seen the held-out rows, so they cannot say when to stop.
            steps = _PASSES_OVER_A_CHUNK * task.n_new / min(self.batch_size, n_rows)
            length = 1 + min(int(np.ceil(steps / STEPS_PER_ITERATION)), _MOST_ITERATIONS_A_CHUNK)
            best, stop = start, Stop.CONVERGED
            monitor.record(training.held_out_loss(start, self.temperature_))
        else:
            best, length, stop = self._stop_early(training, run(origin, False), monitor)
            if n_held_out >= _ENOUGH_HELD_OUT:
                # Neighbours still improve while the loss is level, so go to that stretch's end.
                losses = np.array(monitor.history)
                length = 1 + int(np.flatnonzero(losses <= losses.min() * (1 + _LEVEL))[-1])

        lowest = min(monitor.history)
        for factor in islice(run(self._origin(task, training, final=True)[0], True), length):
            if monitor.out_of_time():
                return monitor.finish(best, lowest, None, Stop.MAX_TIME)
            final = factor
        return monitor.finish(final, lowest, None, stop)

    def _stop_early(
        self, training: Training, trial: Iterator[Floats], monitor: Monitor
    ) -> tuple[Floats, int, Stop]:
        """The factor with the lowest held-out loss, its iteration, and why the search ended."""
        lowest, n_best, stop = np.inf, 0, None
        while not stop:
            factor = next(trial)
            value = training.held_out_loss(factor, self.temperature_)
            stop = monitor.record(value)
            # On separable rows the loss keeps falling by large shares of nothing.
            if n_best == 0 or lowest - value > monitor.tol * (lowest + _LOSS_FLOOR):
                best, lowest, n_best = factor, value, len(monitor.history)
            elif len(monitor.history) >= n_best + _PATIENCE:
                stop = Stop.CONVERGED
        return best, n_best, stop

    def _origin(self, task: Task, training: Training, final: bool) -> tuple[Floats, float]:
        """The shrunk whitener's most discriminative directions, and the variance of its output."""
        within, total = training.covariances(final)
        variance = np.trace(within) / len(within) or task.mean_variance
        shrunk = (1 - self.shrinkage) * within + self.shrinkage * variance * np.eye(len(within))
        rows, variances = principal_rows(whitener(shrunk), total)
        return task.lift(rows[: self.n_components]), float(variances[: self.n_components].sum())
