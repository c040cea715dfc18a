"""Time and memory against the rows; the sampled path, streams and sparse text against baselines."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import (
    TRAINING_ROWS,
    error_percent,
    load,
    peak_megabytes,
    print_header,
    print_row,
    run_parts,
    seconds,
    standardised,
)

import nearfar as nf

METHODS = "LLML", "NCA", "LMNN", "LRMLMR"
ROWS = 10_000, 100_000, 1_000_000


def generated(n: int, width: int = 32) -> tuple[np.ndarray, np.ndarray]:
    """Ten overlapping classes in a quarter of the directions, as float32."""
    rng = np.random.default_rng(0)
    means = 1.5 * rng.normal(size=(10, width)) * (np.arange(width) < width // 4)
    mixing = (np.eye(width) + 0.1 * rng.normal(size=(width, width))).astype(np.float32)
    y, X = rng.integers(10, size=n), rng.standard_normal((n, width), dtype=np.float32)
    for rows in np.array_split(np.arange(n), 10):
        X[rows] = (X[rows] + means[y[rows]]) @ mixing
    return X, y


def in_a_process(*arguments: object) -> list[float]:
    """So that each fit has a peak memory of its own."""
    command = [sys.executable, __file__, "--child", json.dumps(arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def fit_generated(method: str, n: int) -> list[float]:
    X, y = generated(n)
    getattr(nf, method)().fit(X[:1200], y[:1200])  # loads the compiled code
    return [seconds(getattr(nf, method)().fit, X, y), peak_megabytes()]


def rows(_: Path) -> None:
    import matplotlib.pyplot as plt

    print_header("Method", *(f"{n:,} rows" for n in ROWS), "Last step")
    figure, (by_time, by_memory) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    for method in METHODS:
        times, peaks = np.transpose([in_a_process("fit_generated", method, n) for n in ROWS])
        cells = [f"{time:.1f} s, {peak:.0f} MB" for time, peak in zip(times, peaks, strict=True)]
        print_row(method, *cells, f"{times[2] / times[1]:.1f}x")
        by_time.semilogx(ROWS, times, marker="o", label=method)
        by_memory.semilogx(ROWS, peaks, marker="o")
    by_time.set(xlabel="Rows of 32 columns", ylabel="Seconds to fit", ylim=0)
    by_memory.set(xlabel="Rows of 32 columns", ylabel="Peak of the process, MB", ylim=0)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "scale.png", dpi=100)


def sampled(folder: Path) -> None:
    print_header("On letter", "Exact error", "Sampled error", "Exact s", "Sampled s", "Sampled")
    (X, y), n = load(folder, "letter"), TRAINING_ROWS["letter"]
    split = standardised(X[:n], X[n:], y[:n], y[n:])
    for method in METHODS:
        fits = [getattr(nf, method)(sampling=way) for way in ("never", "always")]
        times = [f"{seconds(fit.fit, split[0], split[2]):.1f}" for fit in fits]
        errors = [f"{error_percent(fit.transform, split):.2f}" for fit in fits]
        print_row(method, *errors, *times, fits[1].problem_)


def streams(folder: Path) -> None:
    from nearfar.base.resources import start_workers
    from nearfar.pairwise.risk import AllPairsRisk

    X, y = load(folder, "letter")
    print_header("Method", "Chunks of 1,000 rows", "Risk over the batch fit's", "Seconds a chunk")
    for method in nf.LLML, nf.SHLML:
        batch = method(sampling="never").fit(X, y)
        for title, order in ("as published", np.arange(len(y))), ("sorted by class", y.argsort()):
            learner, chunks = method(), np.split(order, 20)
            time = np.mean([seconds(learner.partial_fit, X[rows], y[rows]) for rows in chunks])
            with start_workers(None) as workers:
                risk = AllPairsRisk(X, y, learner._loss(), None, workers)
                excess = risk(learner.components_, learner.squared_threshold_).value
            print_row(
                method.__name__, title, f"{excess / batch.objective_ - 1:+.2%}", f"{time:.2f}"
            )


def fit_text(method: str, folder: str) -> list[float]:
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_union
    from sklearn.preprocessing import normalize

    train, test = (
        pd.read_csv(Path(folder, "large", f"banking77_{part}.csv.gz")) for part in ("train", "test")
    )
    features = make_union(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True),
    )
    X, X_test = features.fit_transform(train.text), features.transform(test.text)
    learner = (
        TruncatedSVD(64, random_state=0)
        if method == "TruncatedSVD"
        else getattr(nf, method)(n_components=64, scale="global")
    )
    if method == "Contrastive":
        learner.set_params(normalize=True)
    time = seconds(learner.fit, X, train.label)
    peak, Z, Z_test = peak_megabytes(), learner.transform(X), learner.transform(X_test)
    scores = [
        100 * nf.evaluation.precision_at_1(scale(Z_test), test.label, scale(Z), train.label)
        for scale in (np.asarray, normalize)
    ]
    return [X.shape[1], *scores, time, peak]


def text(folder: Path) -> None:
    print_header("To 64 dimensions", "Columns", "Precision@1", "At unit length", "Seconds", "MB")
    for method in "TruncatedSVD", "Contrastive", "NCA", "LLML":
        width, *figures, peak = in_a_process("fit_text", method, str(folder))
        print_row(method, f"{width:,}", *(f"{value:.1f}" for value in figures), f"{peak:,.0f}")


def main() -> None:
    if sys.argv[1:2] == ["--child"]:
        name, *arguments = json.loads(sys.argv[2])
        print(json.dumps({f.__name__: f for f in (fit_generated, fit_text)}[name](*arguments)))
        return
    run_parts(__doc__, {part.__name__: part for part in (rows, sampled, streams, text)})


if __name__ == "__main__":
    main()
