"""Two one-thread Dask workers: fits beside two local threads, and Parquet to Parquet."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from common import peak_megabytes, print_header, print_row, run_parts, seconds
from distributed import Client, LocalCluster
from scale import generated

import nearfar as nf
from nearfar.solvers.monitor import Monitor

N_ROWS, ROWS_PER_FILE, N_CASES = 10_000_000, 250_000, 2000


@contextmanager
def two_workers() -> Iterator[tuple[Client, Path]]:
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client, Path(folder)


def sorted_by_class(X: np.ndarray, y: np.ndarray, folder: Path) -> tuple[da.Array, np.ndarray]:
    """As files that the workers read for themselves."""
    order, stack = np.argsort(y, kind="stable"), tempfile.mkdtemp(dir=folder)
    with dask.config.set(scheduler="synchronous"):
        da.to_npy_stack(stack, da.from_array(X[order], chunks=(len(X) // 8, -1)))
    return da.from_npy_stack(stack), y[order]


def fit_through_a_death(client: Client, learner: nf.LLML, lazy: tuple) -> nf.LLML:
    record, killed = Monitor.record, []

    def kill_a_worker_once(monitor: Monitor, *arguments: object) -> object:
        if monitor.title == "LLML" and not killed:
            killed.append(next(iter(client.run(os.getpid).values())))
            os.kill(killed[0], 9)
        return record(monitor, *arguments)

    with mock.patch.object(Monitor, "record", kill_a_worker_once):
        learner.fit(*lazy)
    assert killed
    client.wait_for_workers(2)
    return learner


def fits(_: Path) -> None:
    print_header("LLML", "Two workers", "Two threads", "Ratio", "Change if a worker is killed")
    with two_workers() as (client, folder):
        for n_rows, sampling in (60_000, "never"), (200_000, "auto"):
            X, y = generated(n_rows)
            lazy, learner = sorted_by_class(X, y, folder), nf.LLML(sampling=sampling)
            small = sorted_by_class(X[:16_000], y[:16_000], folder)
            learner.fit(*small).fit(X[:2000], y[:2000])  # every process loads its kernels
            locally, remotely = seconds(learner.fit, X, y), seconds(learner.fit, *lazy)
            whole = learner.components_
            change = np.abs(fit_through_a_death(client, learner, lazy).components_ - whole).max()
            cells = f"{remotely:.1f}", f"{locally:.1f}", f"{remotely / locally:.2f}", f"{change:g}"
            print_row(f"{n_rows:,} rows, sampling={sampling!r}", *cells)


def table(n_rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 9)), columns=list("abcdefghi"))
    return frame.assign(kind=rng.choice(["red", "green", "blue"], n_rows))


def parquet(_: Path) -> None:
    cases = table(N_CASES, 0)
    model = nf.NeighborRegressor().fit(cases, np.sin(cases.a) + cases.b * (cases.kind == "red"))
    index = nf.Index(model, cases)
    jobs = {
        "transform": model.metric_.transform,
        "Index.search, k = 10": lambda rows: index.search(rows)[1],
        "predict": lambda rows: model.predict(rows).to_frame(),
    }
    print_header("Parquet to Parquet", "Rows", "Seconds", "A worker's peak MB")
    with two_workers() as (client, folder):
        files = [folder / f"{number}.parquet" for number in range(N_ROWS // ROWS_PER_FILE)]
        for seed, path in enumerate(files, start=1):
            table(ROWS_PER_FILE, seed).to_parquet(path)
        for name, job in jobs.items():
            client.restart()
            answers = job(dd.read_parquet(files))
            time = seconds(answers.to_parquet, folder / "out", overwrite=True)
            peak = max(client.run(peak_megabytes).values())
            assert len(dd.read_parquet(folder / "out")) == N_ROWS
            print_row(name, f"{N_ROWS:,}", f"{time:.0f}", f"{peak:,.0f}")


if __name__ == "__main__":
    run_parts(__doc__, {"fits": fits, "parquet": parquet})
