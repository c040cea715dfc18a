"""partial_fit: each chunk joins a bounded sample of the stream, which is then learned."""

import time
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import column_or_1d
from sklearn.utils.validation import validate_data

from nearfar.arrays import Floats, Matrix, Rows
from nearfar.learners.iterative import IterativeLearner
from nearfar.learners.memory import Memory
from nearfar.learners.parameters import generator
from nearfar.learners.preparation import read_rows, require_one_for_each_row
from nearfar.learners.space import comparable
from nearfar.learners.task import Task
from nearfar.linalg import principal_outputs
from nearfar.metric import Metric
from nearfar.supervision.constraints import Chunks, Constraints, Pairs
from nearfar.supervision.conversion import convert, pairs_from_chunks, warn_of_contradictions
from nearfar.supervision.labels import Labels, TooLittleSupervision, read_labels, require_classes
from nearfar.warning import warn


class _Batch(NamedTuple):
    """What `fit` leaves for a later `partial_fit`, which is none of its rows."""

    metric: Metric
    n_rows: int
    deviations: Floats


class StreamingLearner(IterativeLearner):
    unlabeled: Any = None

    def partial_fit(
        self, X: Rows, y: Any = None, *, constraints: Constraints | None = None
    ) -> Self:
        """Learn from one more chunk of labelled rows, or of constraints among its rows.

        The learner keeps a random sample of 10,000 of the rows or pairs that it has been given
        this way, so chunks may come in any order, also sorted by class. After `fit`, which keeps
        no rows, the result is the mean of that metric and the stream's, weighted by their rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), optional
        constraints : Pairs, Triplets or Chunks, optional
            With row numbers into this chunk.

        Returns
        -------
        self
        """
        started = time.monotonic()
        self._check_parameters()
        rows = read_rows(X, self._needs(), fewest=1)
        earlier: Memory | None = getattr(self, "_memory", None)
        fresh = earlier is None and not self.__sklearn_is_fitted__()
        validate_data(self, X, reset=fresh, skip_check_array=True)
        seen = earlier.n_seen if earlier else 0
        chunk = self._read_chunk(rows, y if constraints is None else constraints, seen)
        memory = (earlier.joined(chunk) if earlier else chunk).trimmed()
        self._needs().require_room(memory.X.shape, issparse(memory.X))
        stream = {
            "n_new": chunk.n_seen,
            "n_given": memory.n_seen,
            "class_sizes": memory.class_sizes,
        }
        try:
            if isinstance(memory.supervision, Labels):
                require_classes(memory.supervision[np.arange(len(memory.supervision))])
            self._fit_rows(X, memory.X, memory.supervision, started, **stream)
        except TooLittleSupervision as reason:
            message = f"partial_fit has kept these rows, but cannot learn from them yet. {reason}"
            warn(message)
        else:
            if batch := getattr(self, "_batch", None):
                self.metric_, self.duality_gap_ = self._blend(batch, memory), None
        self._memory: Memory | None = memory
        return self

    def _fit_task(self, X: Rows, task: Task) -> Self:
        super()._fit_task(X, task)
        if task.n_new is None:
            self._memory = None
            self._batch = _Batch(self.metric_, task.n_given, task.space.columns.deviation)
        return self

    def _read_chunk(self, rows: Matrix, given: Any, seen: int) -> Memory:
        name = type(self).__name__
        if given is None:
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        rng = np.random.default_rng([int(generator(self.random_state).integers(2**31)), seen])
        if isinstance(given, Constraints):
            require_one_for_each_row(rows, given)
            warn_of_contradictions(comparable(rows), given)
            if isinstance(given, Chunks) and Chunks in self._constraint_kinds:
                given = pairs_from_chunks(given)
            pairs = convert(given, (Pairs,), name)
            assert isinstance(pairs, Pairs)
            return Memory(rows, pairs, rng.random(len(pairs.indices)), {}, len(pairs))
        values = column_or_1d(np.asarray(given, dtype=object), warn=True)
        require_one_for_each_row(rows, values)
        known = read_labels(values, self.unlabeled).labeled
        numbers = {label: number for number, label in enumerate(dict.fromkeys(values[known]))}
        labels = read_labels(values[known]) if len(known) else Labels(known)
        return Memory(
            rows[known], labels, rng.random(len(known)), numbers, len(known), labels.class_sizes
        )

    def _blend(self, batch: _Batch, memory: Memory) -> Metric:
        old, new = batch.metric, self.metric_
        share = batch.n_rows / (batch.n_rows + memory.n_seen)
        stacked = np.vstack([np.sqrt(share) * old.components, np.sqrt(1 - share) * new.components])
        # The stream may be too short to say which directions matter, so cut by the batch's scales.
        rank = min(self.n_components or len(stacked), stacked.shape[1])
        kept = np.linalg.svd(stacked * batch.deviations, full_matrices=False).U.T[:rank] @ stacked
        threshold = new.squared_threshold
        if threshold is not None and old.squared_threshold is not None:
            threshold = share * old.squared_threshold + (1 - share) * threshold
            self._fitted_threshold = threshold
        components = principal_outputs(kept, memory.X @ kept.T)[0]
        return replace(new, components=components, center=old.center, squared_threshold=threshold)
