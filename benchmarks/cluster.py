"""LLML on a Dask cluster beside a local fit: the risk, the bytes sent, and the time of a pass."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import dask
import dask.array as da
import numpy as np
import psutil
from common import load, parser, print_header, print_row, seconds
from distributed import Client, LocalCluster
from scale import generated

import nearfar as nf
from nearfar.fitting import cluster as shards
from nearfar.pairwise.risk import AllPairsRisk
from nearfar.resources import start_workers
from nearfar.solvers.monitor import Monitor


def sorted_by_class(X: np.ndarray, y: np.ndarray, folder: str) -> tuple[da.Array, np.ndarray]:
    """As files that the workers read for themselves."""
    order, stack = np.argsort(y, kind="stable"), tempfile.mkdtemp(dir=folder)
    with dask.config.set(scheduler="synchronous"):
        da.to_npy_stack(stack, da.from_array(X[order], chunks=(len(X) // 8, -1)))
    return da.from_npy_stack(stack), y[order]


def risks(client: Client, data: Path, folder: str) -> None:
    X, y = load(data, "letter")
    lazy, record, killed = sorted_by_class(X, y, folder), Monitor.record, []
    local = nf.LLML(sampling="never").fit(X, y)

    def kill_a_worker_once(monitor: Monitor, *arguments: object) -> object:
        if len(monitor.history) == 1 and not killed:
            held = client.has_what()
            killed.append(max(held, key=lambda worker: len(held[worker])))
            os.kill(client.run(os.getpid)[killed[0]], 9)
        return record(monitor, *arguments)

    print_header("letter, sorted by class", "Risk over all pairs, against the local fit's")
    for title, step in ("Two workers", record), ("One killed mid-fit", kill_a_worker_once):
        with mock.patch.object(Monitor, "record", step):
            learner = nf.LLML().fit(*lazy)
        with start_workers(None) as workers:
            risk = AllPairsRisk(X, y, learner._loss(), None, workers)
            value = risk(learner.components_, learner.squared_threshold_).value
        print_row(title, f"{value / local.objective_ - 1:+.3%}")
    if not killed:
        raise SystemExit("The fit ended before a worker was killed.")
    client.wait_for_workers(2)


def passes(folder: str) -> None:
    print_header("Rows", "Shards", "kB a pass", "Seconds a pass", "Locally", "Whole fit", "Locally")
    ask, evaluate = shards._Mean.__getattr__, AllPairsRisk.__call__
    for n in 10_000, 30_000, 100_000, 200_000:
        X, y = generated(n)
        on_cluster, in_memory = [], []

        def timed_on_cluster(mean: object, name: str, log: list = on_cluster) -> object:
            return logged(ask(mean, name), log) if name == "evaluate" else ask(mean, name)

        with mock.patch.object(shards._Mean, "__getattr__", timed_on_cluster):
            whole = seconds(nf.LLML().fit, *sorted_by_class(X, y, folder))
        with mock.patch.object(AllPairsRisk, "__call__", logged(evaluate, in_memory)):
            whole_locally = seconds(nf.LLML(sampling="always").fit, X, y)
        # The last calls are on all the rows, and the very last is in float64.
        (time, sent), (local_time, _) = np.median(on_cluster[:-1], axis=0), in_memory[-2]
        figures = (f"{value:.3f}" for value in (time, local_time))
        count = max(2, -(-n // shards._ROWS_PER_SHARD))
        print_row(
            f"{n:,}", count, f"{sent / 1e3:.0f}", *figures, f"{whole:.1f}", f"{whole_locally:.1f}"
        )


def logged(function: Callable, log: list) -> Callable:
    """Note each call's seconds, and the bytes that crossed any network interface meanwhile."""

    def call(*arguments: object) -> object:
        results, before = [], psutil.net_io_counters().bytes_sent
        time = seconds(lambda: results.append(function(*arguments)))
        log.append((time, psutil.net_io_counters().bytes_sent - before))
        return results[0]

    return call


def main() -> None:
    data = parser(__doc__).parse_args().data
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster) as client,
    ):
        risks(client, data, folder)
        nf.LLML().fit(*sorted_by_class(*generated(2000), folder))  # warms the new worker up
        passes(folder)


if __name__ == "__main__":
    main()
