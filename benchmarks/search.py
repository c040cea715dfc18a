"""Index.search beside FAISS's exact flat index, for 1,000 queries, in CPU seconds."""

import time
from collections.abc import Callable

import faiss
import numpy as np
from common import mixed_frame, print_header, print_row

import nearfar as nf
from nearfar.base.resources import start_workers


def seconds(function: Callable, *arguments: object, **options: object) -> float:
    started = time.process_time()
    function(*arguments, **options)
    return time.process_time() - started


def normal(n_rows: int, width: int) -> tuple:
    rows = np.random.default_rng(0).standard_normal((n_rows + 1000, width), np.float32)
    return nf.Metric(np.eye(width)), rows


def learned(learner: object) -> tuple:
    """The metric comes from 5,000 rows of a generated table, and maps a million."""
    frame, y = mixed_frame(1_001_000)
    metric = learner.fit(frame[:5000], y[:5000]).metric_
    return nf.Metric(np.eye(len(metric.components))), metric.transform(frame).astype(np.float32)


def falling() -> tuple:
    """Each of 32 directions has 0.8 times the spread of the one before."""
    metric, rows = normal(1_000_000, 32)
    return metric, rows * np.float32(0.8) ** np.arange(32, dtype=np.float32)


def products(queries: np.ndarray, rows: np.ndarray) -> None:
    """Every inner product in float32, a tile at a time, which bounds a search that skips none."""

    def stripe(part: np.ndarray) -> None:
        tile = np.empty((len(part), 1000), np.float32)
        for start in range(0, len(rows), 1000):
            np.matmul(part, rows[start : start + 1000].T, out=tile)

    with start_workers(None) as workers:
        list(workers.map(stripe, np.split(queries, 4)))


def crowds() -> None:
    """100,000 rows around the 8 corners of a cube, beside the same with noise of 1."""
    rng = np.random.default_rng(0)
    corners, noise = rng.integers(2, size=(100_000, 3)), rng.normal(size=(100_000, 3))
    spent = {}
    for name, size, shift in (
        ("Distinct", 1, 0),
        ("Copies", 0, 0),
        ("Near copies", 1e-9, 0),
        ("Near copies, from afar", 1e-9, 0.3),
    ):
        index, queries = (
            nf.Index(nf.Metric(np.eye(3)), corners + size * noise),
            corners[:1000] + shift,
        )
        spent[name] = min(seconds(index.search, queries, 5) for _ in range(3))
    print_header("Rows", "Seconds", "Over distinct rows")
    for name, each in spent.items():
        print_row(name, f"{each:.3f}", f"{each / spent['Distinct']:.1f}")


def main() -> None:
    cases = {
        "Normal, 1,000,000 by 32": lambda: normal(1_000_000, 32),
        "Normal, 200,000 by 384": lambda: normal(200_000, 384),
        "Falling spreads, 1,000,000 by 32": falling,
        "TableMetric, 1,000,000 by up to 32": lambda: learned(nf.TableMetric(n_components=32)),
    }
    print_header(
        "Rows",
        "k",
        "Seconds",
        "FAISS's",
        "Times as fast",
        "Over the products",
        "Same rows",
    )
    approximate = []
    for name, make in cases.items():
        metric, rows = make()
        queries, rows = rows[:1000], rows[1000:]
        index, flat = nf.Index(metric, rows), faiss.IndexFlatL2(rows.shape[1])
        flat.add(rows)
        index.search(queries[:1])
        bare = min(seconds(products, queries, rows) for _ in range(2))
        index.search(queries[:1], recall=0.95)
        rough = seconds(index.search, queries, recall=0.95)
        own, other = (index.search(queries, recall=each)[1] for each in (None, 0.95))
        found = (own[:, :, None] == other[:, None]).any(axis=2).mean()
        approximate.append((name, f"{rough:.2f}", f"{index.recall_:.1%}", f"{found:.1%}"))
        for k in 10, 128:
            ours, theirs = (
                min(seconds(each.search, queries, k) for _ in range(2)) for each in (index, flat)
            )
            own, other = (each.search(queries[:50], k)[1] for each in (index, flat))
            same = (own[:, :, None] == other[:, None]).any(axis=2).mean()
            print_row(
                name,
                k,
                f"{ours:.2f}",
                f"{theirs:.2f}",
                f"{theirs / ours:.1f}",
                f"{ours / bare:.2f}",
                f"{same:.1%}",
            )
    print_header(
        "With recall=0.95 and k = 10", "Seconds", "Its own measure", "Recall of the queries"
    )
    for row in approximate:
        print_row(*row)


if __name__ == "__main__":
    main()
    crowds()
