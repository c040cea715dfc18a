"""A new Index's first search beside FAISS's add and search, and the cost of adding one row.

Each figure is the best of a few new processes, which have imported the library but not yet
searched. With --before, a folder that holds an earlier nearfar package, adding is timed there too.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

SIZES = (1_000_000, 32), (200_000, 384)


def timed(function: Callable, *arguments: object) -> list[float]:
    """CPU seconds of all threads, and seconds by the clock."""
    cpu, clock = time.process_time(), time.perf_counter()
    function(*arguments)
    return [time.process_time() - cpu, time.perf_counter() - clock]


def work(job: str, n_rows: int, width: int, mapped: bool) -> list[float]:
    rng = np.random.default_rng(0)
    queries, rows = np.split(rng.standard_normal((n_rows + 1000, width), np.float32), [1000])
    matrix = np.linalg.qr(rng.normal(size=(width, width))).Q if mapped else np.eye(width)
    if job == "faiss":
        import faiss

        def place(X: np.ndarray) -> np.ndarray:
            return X @ matrix.T.astype(np.float32) if mapped else X

        flat = faiss.IndexFlatL2(width)
        return timed(lambda: (flat.add(place(rows)), flat.search(place(queries), 10)))

    from nearfar import Index, Metric

    if job == "first":
        return timed(lambda: Index(Metric(matrix), rows).search(queries))
    index, adding, both = Index(Metric(matrix), rows), [], []
    index.search(queries[0])
    for row in queries[: 8 if job == "add before" else 600]:  # enough to join some runs
        adding.append(timed(index.add, row)[0])
        if job == "add before" or len(adding) % 20 == 0:
            both.append(adding[-1] + timed(index.search, row)[0])
    return [float(np.mean(adding)), float(np.mean(both))]


def apart(*arguments: object, path: str | None = None) -> np.ndarray:
    command = [sys.executable, __file__, "--work", json.dumps(arguments)]
    environment = os.environ | ({"PYTHONPATH": path} if path else {})
    return np.array(json.loads(subprocess.check_output(command, env=environment)))


def main(before: str | None) -> None:
    from common import print_header, print_row

    for _, width in SIZES:  # fills the cache of kernels
        apart("first", 20_000, width, False)
    print_header("Rows", "Metric", "CPU seconds", "FAISS's", "Ratio", "Ratio by the clock")
    for mapped in False, True:
        for size in SIZES:
            turns = [[apart(job, *size, mapped) for job in ("first", "faiss")] for _ in range(3)]
            ours, theirs = np.min(turns, axis=0)
            cells = (f"{each:.2f}" for each in (ours[0], theirs[0], *(ours / theirs)))
            print_row("{:,} by {}".format(*size), "Dense" if mapped else "Plain", *cells)
    now = apart("add", *SIZES[1], False)
    then = apart("add before", *SIZES[1], False, path=before) if before else now * np.nan
    print_header("To 200,000 by 384", "CPU milliseconds", "Before", "Times as fast")
    for name, ours, theirs in zip(("Add a row", "Add it and search"), now, then, strict=True):
        print_row(name, f"{1000 * ours:.1f}", f"{1000 * theirs:.0f}", f"{theirs / ours:.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--before")
    parser.add_argument("--work", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        print(json.dumps(work(*json.loads(options.work))))
    else:
        main(options.before)
