"""partial_fit: each chunk joins a bounded sample of the stream, which is then learned."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import validate_data

from nearfar.base.arrays import Matrix, Rows, comparable
from nearfar.base.linalg import principal_outputs
from nearfar.base.parameters import generator
from nearfar.base.resources import start_workers
from nearfar.base.warning import warn
from nearfar.encoding.frames import as_numbers, column_names, needs_encoding
from nearfar.fitting.inputs import read_input
from nearfar.fitting.learner import IterativeLearner
from nearfar.fitting.plan import Plan
from nearfar.fitting.preparation import make_task
from nearfar.fitting.reservoir import Batch, Reservoir
from nearfar.fitting.result import run_method
from nearfar.metric import Metric
from nearfar.supervision import Chunks, Constraints, Labels, Pairs, TooLittleSupervision
from nearfar.supervision.conversion import pairs_from_chunks, warn_of_contradictions
from nearfar.supervision.converting import convert
from nearfar.supervision.joining import with_y
from nearfar.supervision.reading import one_for_each_row, read_y


class ScalableLearner(IterativeLearner):
    """The parameters, and `partial_fit`, of a method that `Needs.scalable` holds for."""

    unlabeled: Any = None
    sampling: str = "auto"
    device: str | None = None

    def partial_fit(
        self, X: Rows, y: Any = None, *, constraints: Constraints | None = None
    ) -> Self:
        """Learn from one more chunk of labelled rows, or of constraints among its rows.

        The learner keeps a random sample of 10,000 of the rows or pairs that it has been given
        this way, so chunks may come in any order, also sorted by class. After `fit`, which keeps
        no rows, the result is the mean of that metric and the stream's, weighted by their rows.
        An encoding is learned from the first rows, and then kept.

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
        plan, last = self._plan(), vars(self)
        earlier, encoding = last.get("_memory"), getattr(last.get("encoder_"), "_encoding", None)
        started = "n_features_in_" in last
        if started and not encoding and needs_encoding(X):  # then only the Metric's columns will do
            X = as_numbers(X)
        data = read_input(X, replace(plan, encoder=None) if started else plan, encoding, fewest=1)
        rows, columns = data.numbers(), (data.n_columns, column_names(X))
        if started and not encoding:
            validate_data(self, X, reset=False, skip_check_array=True)
        seen = earlier.n_seen if earlier else 0
        chunk = _read_chunk(rows, y, constraints, seen, plan)
        kept = (earlier.joined(chunk) if earlier else chunk).trimmed()
        plan.require_room(kept.X.shape, issparse(kept.X))
        memory = {"_memory": kept, "encoder_": data.encoder or last.get("encoder_")}
        try:
            kept.supervision.require_enough()
            with start_workers(plan.n_jobs, plan.device) as workers:
                task = make_task(
                    data._replace(rows=kept.X, screen=False), kept.supervision, None, plan, workers
                )
                task.n_new, task.n_given = chunk.n_seen, kept.n_seen
                task.class_sizes = kept.class_sizes
                state = run_method(self._learn, task, last)
        except TooLittleSupervision as reason:
            warn(f"partial_fit has kept these rows, but cannot learn from them yet. {reason}")
            return self._commit(memory, *columns)
        if batch := last.get("_batch"):
            state |= _blend(batch, state["metric_"], kept, plan.n_components)
        return self._commit(state | memory, *columns)


def _read_chunk(rows: Matrix, y: Any, constraints: Any, seen: int, plan: Plan) -> Reservoir:
    given = y if constraints is None else constraints
    if y is not None and isinstance(constraints, Constraints):
        given = with_y(one_for_each_row(constraints, rows.shape[0]), y, plan.unlabeled, plan.target)
    if given is None:
        raise ValueError(f"{plan.name} requires y to be passed, but the target y is None.")
    rng = np.random.default_rng([int(generator(plan.random_state).integers(2**31)), seen])
    given = one_for_each_row(read_y(given, (Labels,), plan.unlabeled), rows.shape[0])
    if isinstance(given, Labels):
        known = given.labeled
        return Reservoir(
            rows[known], given[known], rng.random(len(known)), len(known), given.class_sizes
        )
    warn_of_contradictions(comparable(rows), given)
    if isinstance(given, Chunks) and Chunks in plan.needs.kinds:
        given = pairs_from_chunks(given)
    pairs = convert(given, (Labels, Pairs), plan.name)
    return Reservoir(rows, pairs, rng.random(len(pairs.indices)), len(pairs))


def _blend(batch: Batch, new: Metric, kept: Reservoir, n_components: int | None) -> dict[str, Any]:
    """The mean of an earlier fit's metric and the stream's, weighted by their rows."""
    old, share = batch.metric, batch.n_rows / (batch.n_rows + kept.n_seen)
    stacked = np.vstack([np.sqrt(share) * old.components, np.sqrt(1 - share) * new.components])
    # The stream may be too short to say which directions matter, so cut by the batch's scales.
    rank = min(n_components or len(stacked), stacked.shape[1])
    factor = np.linalg.svd(stacked * batch.deviations, full_matrices=False).U.T[:rank] @ stacked
    threshold = new.squared_threshold
    if threshold is not None and old.squared_threshold is not None:
        threshold = share * old.squared_threshold + (1 - share) * threshold
    components = principal_outputs(factor, kept.X @ factor.T)[0]
    metric = replace(new, components=components, center=old.center, squared_threshold=threshold)
    return {"metric_": metric, "duality_gap_": None} | (
        {} if threshold is None else {"_pair_line": (threshold, 1.0)}
    )
