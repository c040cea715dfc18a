"""AutoMetric on tables beside its peers, on embeddings and text, and against its time limit."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from common import load, peak_megabytes, print_header, print_row, run_parts, seconds, small_sets
from peer_worker import OTHER_SETS
from peers import ours, run, sklearn_nca
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_union

import nearfar as nf
from nearfar.evaluation import ClassKFold, map_at_r, precision_at_1, precision_at_k

SEEDS, CAP = range(5), 120


def tables(folder: Path, names: Iterable[str]) -> None:
    sides = sklearn_nca(), ours("AutoMetric")
    print_header("Set", "Euclidean", "scikit-learn's NCA", "AutoMetric", "Its seconds a fit")
    rows = []
    for name in names:
        splits = [{"name": name, "seed": seed, "sort_classes": False} for seed in SEEDS]
        theirs, mine = (run(side, folder, splits, CAP, repeats=1) for side in sides)
        columns = (mine, "euclidean"), (theirs, "error"), (mine, "error"), (mine, "seconds")
        rows.append([np.mean([fit[key] for fit in fits]) for fits, key in columns])
        print_row(name, *(f"{value:.2f}" for value in rows[-1]))
    print_row("mean", *(f"{value:.2f}" for value in np.mean(rows, axis=0)))


def embeddings(folder: Path) -> None:
    archive = np.load(folder / "large" / "banking77_minilm.npz")
    X, y, X_test, y_test = (archive[name] for name in ("X_train", "y_train", "X_test", "y_test"))
    print_header("Banking77", "Precision@1", "MAP@R", "Seconds")

    def report(title: str, learner: nf.AutoMetric | None, tasks: list[tuple]) -> None:
        """A task is the rows to learn from, the rows to search, and the queries."""
        runs = []
        for learned, searched, queries in tasks:
            time = seconds(learner.fit, X[learned], y[learned]) if learner else 0
            transform = learner.transform if learner else np.asarray
            sides = transform(X_test[queries]), y_test[queries], transform(X[searched]), y[searched]
            runs.append([100 * precision_at_1(*sides), 100 * map_at_r(*sides), time])
        print_row(title, *(f"{value:.1f}" for value in np.mean(runs, axis=0)))

    everything = [(slice(None),) * 3]
    report("Raw vectors", None, everything)
    for scoring in "precision_at_1", "map_at_r":
        learner = nf.AutoMetric(n_components=64, scoring=scoring)
        report(f"64 dimensions, scoring {scoring}", learner, everything)

    few = []
    for seed in SEEDS:
        order = np.random.default_rng(seed).permutation(len(y))
        rows = np.concatenate([order[y[order] == label][:10] for label in np.unique(y)])
        few.append((rows, rows, slice(None)))
    unseen = [
        (training, held_out, np.isin(y_test, y[held_out]))
        for training, held_out in ClassKFold(2).split(X, y)
    ]
    for title, tasks in ("10 rows a class", few), ("Classes unseen in training", unseen):
        report(f"{title}, raw", None, tasks)
        report(f"{title}, AutoMetric()", nf.AutoMetric(), tasks)
    print(f"\nPeak memory: {peak_megabytes():.0f} MB")


def sparse_text(folder: Path) -> None:
    """Beside one Contrastive fit to as many dimensions."""
    train, test = (pd.read_csv(folder / f"large/banking77_{p}.csv.gz") for p in ("train", "test"))
    grams = (
        TfidfVectorizer(ngram_range=(1, 2)),
        TfidfVectorizer(analyzer="char", ngram_range=(2, 5)),
    )
    print_header("Columns", "Dimensions", "Learner", "Precision@1", "@5", "Seconds", "Ratio")
    for features in TfidfVectorizer(), make_union(*grams):
        X, X_test = features.fit_transform(train.text), features.transform(test.text)
        nf.AutoMetric().fit(X[::20], train.label[::20])  # so that no timed fit compiles
        auto = nf.AutoMetric()
        times = [seconds(auto.fit, X, train.label)]
        single = nf.Contrastive(n_components=len(auto.components_))
        times.append(seconds(single.fit, X, train.label))
        for learner, time in zip((auto, single), times, strict=True):
            sides = learner.transform(X_test), test.label, learner.transform(X), train.label
            scores = (f"{100 * score(*sides):.1f}" for score in (precision_at_1, precision_at_k))
            cells = f"{X.shape[1]:,}", single.n_components, type(learner).__name__, *scores
            print_row(*cells, f"{time:.1f}", f"{time / times[1]:.1f}")


def time_limits(folder: Path) -> None:
    limits = 0.5, 2, 6
    print_header("Seconds taken, max_time =", *limits)
    for name in "soybean_large", "letter", "banking77":
        X, y = load(folder, name)
        print_row(name, *(f"{seconds(nf.AutoMetric(max_time=t).fit, X, y):.2f}" for t in limits))


def main() -> None:
    parts = {
        "embeddings": embeddings,
        "sparse-text": sparse_text,
        "tables": lambda folder: tables(folder, small_sets(folder)),
        "other-tables": lambda folder: tables(folder, OTHER_SETS),
        "time-limits": time_limits,
    }
    run_parts(__doc__, parts)


if __name__ == "__main__":
    main()
