"""An exact fit on a Dask cluster: every worker holds all rows, and takes a share of the pairs.

The pairs are too many long before the rows are, so the rows also fit here, where the solver runs.
"""

from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import Any

import dask
from distributed import Client, get_client

from nearfar.base.arrays import Rows
from nearfar.base.resources import require_memory

_ATTEMPTS = 3


def gathered(X: Rows, y: Any) -> tuple[Any, Any, "Spread | None"]:
    """The rows and labels in memory, and the cluster if there is one."""
    n_rows, n_columns = dask.compute(*X.shape)
    if n_rows == n_rows:  # a Dask array may not know its length
        require_memory(
            48 * n_rows * n_columns,
            f"sampling='never' on a Dask collection of {n_rows:,} rows",
            "Leave sampling at 'auto', which keeps the rows on the workers.",
        )
    X, y = dask.compute(X, y, traverse=False)
    try:
        client = get_client()
    except ValueError:  # no cluster, so this process's own threads do the work
        return X, y, None
    return X, y, Spread(client, max(sum(client.nthreads().values()), 1))


@dataclass
class Spread:
    """Calls ``function(holder, (share, n_shares), *arguments)`` for every share."""

    client: Client
    n_shares: int  # fixed, so that losing a worker does not change the sums
    _holder: Any = None
    _copies: dict[str, Any] = field(default_factory=dict)  # of the holder, by worker

    def __call__(self, holder: Any, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        if holder is not self._holder:
            self._holder, self._copies = holder, {}
        for _ in range(_ATTEMPTS - 1):
            try:
                return self._run(function, arguments)
            except (CancelledError, OSError, KeyError):  # a worker died, and its copy with it
                self._copies = {}
        return self._run(function, arguments)

    def _run(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Any]:
        client, futures = self.client, []
        client.wait_for_workers(1)
        seats = [worker for worker, count in client.nthreads().items() for _ in range(count)]
        for share in range(self.n_shares):
            worker = seats[share % len(seats)]
            if worker not in self._copies:
                (self._copies[worker],) = client.scatter([self._holder], [worker], hash=False)
            given = self._copies[worker], (share, self.n_shares), *arguments
            futures.append(client.submit(function, *given, pure=False))
        return list(client.gather(futures))
