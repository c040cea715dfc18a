"""Index.search beside FAISS's exact flat index, for 1,000 queries on every core."""

import faiss
import numpy as np
from common import mixed_frame, print_header, print_row, seconds

import nearfar as nf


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


def main() -> None:
    cases = {
        "Normal, 1,000,000 by 32": lambda: normal(1_000_000, 32),
        "Normal, 200,000 by 384": lambda: normal(200_000, 384),
        "Falling spreads, 1,000,000 by 32": falling,
        "TableMetric, 1,000,000 by 32": lambda: learned(nf.TableMetric(n_components=32)),
    }
    print_header("Rows", "k", "Seconds", "FAISS's", "Times as fast", "First search", "Same rows")
    for name, make in cases.items():
        metric, rows = make()
        queries, rows = rows[:1000], rows[1000:]
        index, flat = nf.Index(metric, rows), faiss.IndexFlatL2(rows.shape[1])
        flat.add(rows)
        first = seconds(index.search, queries[:1])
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
                f"{first:.1f}",
                f"{same:.1%}",
            )


if __name__ == "__main__":
    main()
