"""Precision@10 of Banking77's test rows among its training rows, by the size of a vector."""

from pathlib import Path

import numpy as np
from common import parser, print_header, print_row
from sklearn.metrics import pairwise_distances_chunked

import nearfar as nf

K = 10


def precision(documents: np.ndarray, queries: np.ndarray, data: dict) -> float:
    """Rows that tie for the last place share it, since the file is sorted by class."""

    def share_right(distances: np.ndarray, start: int) -> np.ndarray:
        last = np.partition(distances, K - 1)[:, [K - 1]]
        nearer, tied = distances < last, distances == last
        right = data["y_test"][start : start + len(distances), None] == data["y_train"]
        tied_right = (tied & right).sum(axis=1) / tied.sum(axis=1)
        return ((nearer & right).sum(axis=1) + (K - nearer.sum(axis=1)) * tied_right) / K

    # Between rows of 0 and 1, Euclidean distance ranks as Hamming distance does.
    shares = pairwise_distances_chunked(
        queries.astype(float), documents.astype(float), reduce_func=share_right, working_memory=64
    )
    return 100 * np.concatenate(list(shares)).mean()


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--metric", type=Path, help="keeps the fitted metric between runs")
    options = arguments.parse_args()
    data = dict(np.load(options.data / "large" / "banking77_minilm.npz"))
    raw = [data[name].astype(np.float32) for name in ("X_train", "X_test")]
    if options.metric and options.metric.exists():
        metric = nf.load(options.metric)
    else:
        metric = nf.AutoMetric(n_components=64, random_state=0).fit(raw[0], data["y_train"]).metric_
        if options.metric:
            metric.save(options.metric)

    def report(name: str, size: int, vectors: list[np.ndarray]) -> None:
        print_row(name, size, f"{precision(*vectors, data):.1f}")

    mapped = [metric.transform(X).astype(np.float32) for X in raw]
    print_header("Vectors", "Bytes a row", "Precision@10")
    report("Raw, 384 float32", 1536, raw)
    report("Learned, 64 float32", 256, mapped)
    report("64 int8", 64, list(map(nf.Quantizer(metric, raw[0], "int8").transform, raw)))
    report("64 signs, without a rotation", 8, [Z > 0 for Z in mapped])
    for seed in range(3):
        quantizer = nf.Quantizer(metric, raw[0], random_state=seed)
        bits = [np.unpackbits(quantizer.transform(X), axis=1) for X in raw]
        report(f"64 bits, random_state={seed}", 8, bits)


if __name__ == "__main__":
    main()
