"""Contrastive: a linear map for frozen embeddings, trained on mini-batches."""

from itertools import islice
from typing import Any, ClassVar

import numpy as np

from nearfar.arrays import Floats, Integers
from nearfar.learners.base import IterativeLearner, Task
from nearfar.learners.closed_form import ordered_rows
from nearfar.learners.contrastive_loss import ContrastiveLoss
from nearfar.learners.contrastive_training import Training
from nearfar.learners.parameters import AUTO, COUNT, FLAG, POSITIVE, SHARE, Rule, one_of
from nearfar.learners.rca import chunk_members, within_covariance
from nearfar.linalg import whitener
from nearfar.solvers.monitor import Monitor, Solution, Stop
from nearfar.supervision.constraints import Chunks

_PATIENCE, _LEVEL, _MOST_REFERENCE_ROWS = 3, 0.01, 10_000


class Contrastive(IterativeLearner):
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
    _square_arrays = 20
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
    unlabeled: Any = None
    scale: str | None = "global"

    def _solve(self, task: Task, monitor: Monitor, start: Floats | None) -> Solution:
        members, classes, class_weights = chunk_members(task.supervision)
        if len(np.unique(classes)) < 2:
            raise ValueError("The similar pairs join all their rows into only one class.")
        X, everything = task.X[members], np.arange(len(members))
        loss = ContrastiveLoss(self.positives == "all", self.normalize, task.workers)
        training = Training(
            X.astype(np.float32), classes, class_weights[classes], loss, self.batch_size, task.rng
        )

        def begin(rows: Integers) -> tuple[Floats, Floats]:
            """The start and the origin, from these rows alone."""
            present, numbers = np.unique(classes[rows], return_inverse=True)
            origin = self._origin(task, X[rows], numbers, class_weights[present])
            return start if start is not None and start.shape == origin.shape else origin, origin

        held_out = training.validation_rows()
        kept = np.setdiff1d(everything, held_out)
        searched = np.append(held_out, task.rng.permutation(kept)[:_MOST_REFERENCE_ROWS])
        best, origin = begin(kept)
        self.temperature_ = temperature = (
            training.best_temperature(
                origin, searched[: max(self.batch_size, 2 * len(held_out))], len(held_out)
            )
            if self.temperature == "auto"
            else float(self.temperature)
        )

        lowest, n_best, stop = np.inf, 0, None
        trial = training.iterates(best, origin, temperature, kept)
        while not stop:
            factor = next(trial)
            value = training.evaluate(factor, temperature, searched, len(held_out))[0]
            stop = monitor.record(value)
            if value < lowest * (1 - monitor.tol) or n_best == 0:
                best, lowest, n_best = factor, value, len(monitor.history)
            elif len(monitor.history) >= n_best + _PATIENCE:
                stop = Stop.CONVERGED

        # Neighbours still improve while the loss is level, so go on to the end of that stretch.
        length = 1 + np.flatnonzero(np.array(monitor.history) <= lowest * (1 + _LEVEL))[-1]
        for factor in islice(
            training.iterates(*begin(everything), temperature, everything), length
        ):
            if monitor.out_of_time():
                return monitor.finish(best, lowest, None, Stop.MAX_TIME)
            final = factor
        return monitor.finish(final, lowest, None, stop)

    def _gives_unit_length(self) -> bool:
        return self.normalize

    def _origin(self, task: Task, X: Floats, classes: Integers, weights: Floats) -> Floats:
        """The shrunk whitener's most discriminative directions."""
        within = within_covariance(X, classes, weights + 1e-12)
        variance = np.trace(within) / len(within) or task.mean_variance
        shrunk = (1 - self.shrinkage) * within + self.shrinkage * variance * np.eye(len(within))
        return ordered_rows(whitener(shrunk), np.atleast_2d(np.cov(X.T)), X)[0][: self.n_components]
