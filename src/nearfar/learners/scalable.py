"""Learners that also fit a stream of chunks, on a GPU, or on a Dask cluster."""

import time
from typing import Any, Self

from nearfar.arrays import Rows
from nearfar.lazy import is_lazy
from nearfar.learners.parameters import generator
from nearfar.learners.sampled import SamplingLearner
from nearfar.learners.streaming import StreamingLearner
from nearfar.resources import start_workers
from nearfar.supervision.constraints import Constraints


class ScalableLearner(SamplingLearner, StreamingLearner):
    """Its `_solve` reaches rows only through `Task.share`, so they may be on other machines."""

    device: str | None = None

    def _fit(self, X: Rows, y: Any, constraints: Constraints | None) -> Self:
        if not is_lazy(X):
            return super()._fit(X, y, constraints)
        from nearfar.learners.shards import cluster_task  # which imports Dask

        if y is None or constraints is not None:
            raise ValueError(
                "A fit on a Dask collection needs labels as y. For constraints, compute the rows "
                "that they name, or pass them to partial_fit in chunks."
            )
        if self.sampling == "never":
            raise ValueError(
                "On a cluster, rows are compared only within shards, which sampling='never' "
                "forbids. Pass X.compute() for the exact path."
            )
        rng, started = generator(self.random_state), time.monotonic()
        with start_workers(1, self.device) as workers:
            task = cluster_task(X, y, self.unlabeled, self._needs(), rng, workers, started)
            return self._fit_task(X._meta if hasattr(X, "columns") else X, task)
