"""Contrastive: a linear map for frozen embeddings, trained on mini-batches."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.linalg import aligned
from nearfar.base.parameters import (
    AUTO,
    COUNT,
    FLAG,
    POSITIVE,
    POSITIVE_SHARE,
    Rule,
    one_of,
    parameter,
)
from nearfar.fitting import Needs, Result, SampleSizes, ScalableLearner, Shared, Task, start_from
from nearfar.fitting.parts.scatter import discriminants
from nearfar.learners.contrastive.batches import (
    STEPS_PER_ITERATION,
    Batches,
    best_temperature,
    iterates,
    pace_for,
    stop_early,
)
from nearfar.learners.contrastive.matches import batches_of
from nearfar.solvers.monitor import Solution, Stop
from nearfar.supervision import Chunks, Labels, Pairs

_MEMORY = 5  # iterations in which the pull to the origin undoes most of a step
_LEVEL, _ENOUGH_HELD_OUT = 0.01, 300
_PASSES_OVER_A_CHUNK, _MOST_ITERATIONS_A_CHUNK = 20, 10
_NOISE = 0.5  # of one held-out row's loss, between two maps


class _Start(NamedTuple):
    shrinkage: float
    origin: Floats
    temperature: float


class Contrastive(ScalableLearner):
    """A linear map for frozen embeddings, from labels or matching pairs.

    Each row of a mini-batch picks another by a softmax of ``-d**2 / temperature``, and should pick
    its own class. Training stops when the loss of some held-out rows stops falling, and then takes
    those rows in too. From pairs, only the listed similar ones are matches, unless they are
    `transitive`.

    Parameters
    ----------
    positives : {"nearest", "all"}, default="nearest"
        Whether any near classmate will do, which suits nearest-neighbour classification, or all
        classmates should be near, which suits retrieval and clustering.
    temperature : float or "auto", default="auto"
        By default, the one with the lowest held-out loss at the start.
    shrinkage : float, default=0.5
        Training starts from, and is drawn back to, the inverse covariance within classes, shrunk
        this far towards the identity. Above 0; at 1 it is plain distance. If the result loses to
        plain distance on the held-out rows, training starts again from that.
    normalize : bool, default=False
        Give unit-length output, for cosine or inner-product search.
    batch_size : int, default=2048

    Attributes
    ----------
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

    _needs = Needs(
        (Labels, Chunks, Pairs),
        factored_beyond=2048,  # its only d-by-d work is the start
        square_arrays=20,
        sample=SampleSizes(most=200_000),
        scalable=True,
    )

    positives: str = parameter("nearest", one_of("nearest", "all"))
    temperature: float | str = parameter("auto", POSITIVE | AUTO)
    shrinkage: float = parameter(0.5, POSITIVE_SHARE)
    normalize: bool = parameter(False, FLAG)
    batch_size: int = parameter(
        2048, Rule("a whole number >= 8", lambda value: COUNT.allows(value) and value >= 8)
    )
    scale: str | None = "global"

    _rough = False  # for a fit that is only compared with others, and can spare its held-out rows

    def _learn(self, task: Task[Labels | Chunks | Pairs], previous: Result | None) -> Result:
        batches = task.share(
            partial(batches_of, self.positives == "all", self.normalize, self.batch_size)
        )
        start = self._start(task, batches, self.shrinkage)
        solution = self._train(task, batches, start, start_from(previous))
        if self.shrinkage < 1 and not (task.n_new and previous) and solution.stop is Stop.CONVERGED:
            # Where classmates differ most in what matters, whitening amplifies the noise.
            plain, n_held_out = self._start(task, batches, 1.0), batches.mean(Batches.sizes)()[1]
            loss = batches.mean(Batches.held_out_loss)(plain.origin, plain.temperature)
            if loss < solution.objective - _NOISE / np.sqrt(max(n_held_out, 1)):
                task.monitor.history.clear()
                start, solution = plain, self._train(task, batches, plain, None)
        return Result.of(
            solution,
            unit_length=self.normalize,
            n_blocks=max(task.n_shards, 1),
            attributes={"temperature_": start.temperature},
        )

    def _train(
        self,
        task: Task,
        batches: Shared[Batches],
        setting: _Start,
        start: Floats | None,
    ) -> Solution:
        shrinkage, origin, temperature = setting
        monitor, held_out_loss = task.monitor, batches.mean(Batches.held_out_loss)
        start = start if start is not None and start.shape == origin.shape else None
        n_rows, n_held_out = batches.mean(Batches.sizes)()

        def run(origin: Floats, final: bool) -> Iterator[Floats]:
            first = origin if start is None else aligned(start, origin)
            return iterates(
                batches,
                first,
                origin,
                temperature,
                final,
                pace_for(task, self.positives == "all"),
            )

        if task.n_new and start is not None:
            # The start has seen the held-out rows, so they cannot say when to stop.
            steps = _PASSES_OVER_A_CHUNK * task.n_new / min(self.batch_size, n_rows)
            length = 1 + min(int(np.ceil(steps / STEPS_PER_ITERATION)), _MOST_ITERATIONS_A_CHUNK)
            best, stop = start, Stop.CONVERGED
            monitor.record(held_out_loss(start, temperature))
        else:
            best, length, stop = stop_early(held_out_loss, temperature, run(origin, False), monitor)
            if n_held_out >= _ENOUGH_HELD_OUT:
                # Neighbours still improve while the loss is level, so go to that stretch's end.
                losses = np.array(monitor.history)
                length = 1 + int(np.flatnonzero(losses <= losses.min() * (1 + _LEVEL))[-1])
            # So long a run has forgotten its start, and can just go on.
            if length > 2 * _MEMORY and not task.n_new:
                start, length = best, 1 + _MEMORY

        lowest = min(monitor.history)
        if self._rough and n_held_out >= _ENOUGH_HELD_OUT:
            return monitor.finish(best, lowest, None, stop)
        for factor in islice(
            run(self._origin(task, batches, shrinkage, final=True)[0], True), length
        ):
            if monitor.out_of_time():
                return monitor.finish(best, lowest, None, Stop.MAX_TIME)
            final = factor
        return monitor.finish(final, lowest, None, stop)

    def _start(self, task: Task, batches: Shared[Batches], shrinkage: float) -> _Start:
        origin, spread = self._origin(task, batches, shrinkage, final=False)
        if self.temperature != "auto":
            return _Start(shrinkage, origin, float(self.temperature))
        highest = 2.0 if self.normalize else 2 * spread or 1.0
        return _Start(shrinkage, origin, best_temperature(batches, origin, highest))

    def _origin(
        self, task: Task, batches: Shared[Batches], shrinkage: float, final: bool
    ) -> tuple[Floats, float]:
        """The shrunk whitener's most discriminative directions, and the variance of its output."""
        within, total = batches.mean(Batches.covariances)(final)
        rows, variances = discriminants(within, total, shrinkage, task.mean_variance)
        kept = slice(task.plan.n_components)
        return task.lift(rows[kept]), float(variances[kept].sum())
