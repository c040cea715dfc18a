"""Index.search beside FAISS's exact flat index, for 1,000 queries on every core."""

import faiss
import numpy as np
from common import mixed_frame, print_header, print_row, seconds

import nearfar as nf
from nearfar.base.resources import start_workers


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
        "First search",
        "Same rows",
    )
    approximate = []
    for name, make in cases.items():
        metric, rows = make()
        queries, rows = rows[:1000], rows[1000:]
        index, flat = nf.Index(metric, rows), faiss.IndexFlatL2(rows.shape[1])
        flat.add(rows)
        first = seconds(index.search, queries[:1])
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
                f"{first:.1f}",
                f"{same:.1%}",
            )
    print_header(
        "With recall=0.95 and k = 10", "Seconds", "Its own measure", "Recall of the queries"
    )
    for row in approximate:
        print_row(*row)


if __name__ == "__main__":
    main()
