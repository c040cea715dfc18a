"""The predictors on the arena, text and time boards, for `tables.py`.

A folder's index.csv says how many rows train, and gives the peers' errors. The error is 1 - AUC for
two classes, the log loss for more, and the RMSE for a number. Every side has one thread.
"""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from common import geometric_mean, peak_megabytes, print_header, print_row, seconds
from sklearn.metrics import log_loss, roc_auc_score
from threadpoolctl import threadpool_limits

import nearfar as nf
from nearfar.base.resources import SERIAL
from nearfar.trees import boosting


def tables_of(folder: Path) -> Iterator[tuple]:
    """Each table's line of the index, its training rows and targets, and its test ones."""
    warnings.filterwarnings("ignore", "X has")
    for line in pd.read_csv(folder / "index.csv").itertuples():
        X = pd.read_csv(folder / f"{line.name}.csv.gz", keep_default_na=False, na_values=[""])
        y, n = X.pop(X.columns[-1]), line.n_train
        yield line, X[:n], y[:n], X[n:], y[n:]


def error(answers: np.ndarray, y: np.ndarray, classes: np.ndarray | None) -> float:
    if classes is None:
        return float(np.sqrt(np.mean((answers - y) ** 2)))
    if len(classes) == 2:
        return 1 - roc_auc_score(y == classes[1], answers[:, 1])
    return log_loss(y, answers, labels=classes)


def timed(fit: object, *arguments: object) -> tuple:
    with threadpool_limits(1):
        started = time.process_time()
        return fit(*arguments), time.process_time() - started


def board(folder: Path, peer: str) -> None:
    """The cases' own answer is what `trees=False` gives."""
    nf.NeighborClassifier().fit(np.eye(200, 3), np.arange(200) % 2)  # to load the kernels
    print_header(folder.name, f"Over {peer}", "Cases alone", "Share", "CPU s", "Covered", "Width")
    rows = []
    for line, X, y, new, actual in tables_of(folder):
        kind = nf.NeighborRegressor if y.name == "value" else nf.NeighborClassifier
        model, cost = timed(kind(n_jobs=1).fit, X, y)
        found, intervals = model.answer(new), ["", ""]
        both = found.predictions if found.classes is None else found.probabilities
        errors = [
            error(each, actual.to_numpy(), found.classes) for each in (both, found.from_cases)
        ]
        if found.classes is None:
            low, high = found.interval().T
            inside = actual.between(low, high)
            fifths = inside.groupby(found.predictions.argsort().argsort() * 5 // len(new)).mean()
            covered = f"{inside.mean():.1%} (worst fifth {fifths.min():.1%})"
            intervals = [covered, f"{np.mean(high - low) / errors[0]:.1f} RMSE"]
        rows.append([*np.divide(errors, getattr(line, peer)), cost])
        share = f"{np.median(found.case_share):.2f}"
        print_row(line.name, *(f"{r:.3f}" for r in rows[-1][:2]), share, f"{cost:.0f}", *intervals)
    *ratios, costs = np.transpose(rows)
    print_row(
        "all", *(f"{geometric_mean(r):.3f}" for r in ratios), "", f"{costs.sum():.0f}", "", ""
    )


def trees_alone(folder: Path) -> None:
    """Beside five LightGBM models on the same folds and inputs, each stopped early."""
    import lightgbm

    def ours(X: np.ndarray, y: np.ndarray, folds: np.ndarray, new: np.ndarray) -> np.ndarray:
        recipe = boosting.Recipe.usual(len(y), y.dtype.kind != "f")
        edges = boosting.bin_edges(X, recipe.n_bins)
        bins, weights = boosting.binned(X, edges), np.ones(len(y))
        return boosting.grow(bins, edges, y, weights, folds, recipe, 0, SERIAL)[0](new)

    def theirs(X: np.ndarray, y: np.ndarray, folds: np.ndarray, new: np.ndarray) -> np.ndarray:
        kind = lightgbm.LGBMRegressor if y.dtype.kind == "f" else lightgbm.LGBMClassifier
        answers = []
        for held_out in (folds == k for k in range(5)):
            model = kind(n_estimators=2000, n_jobs=1, verbose=-1, early_stopping_round=50)
            model.fit(X[~held_out], y[~held_out], eval_set=[(X[held_out], y[held_out])])
            answers.append(getattr(model, "predict_proba", model.predict)(new))
        return np.mean(answers, axis=0)

    warnings.simplefilter("ignore")
    ours(np.eye(20), np.arange(20) % 2, np.arange(20) % 5, np.eye(20))
    print_header("Trees alone", "Error over LightGBM's", "CPU s", "LightGBM's")
    rows = []
    for line, X, y, new, actual in tables_of(folder / "arena"):
        encoder, classes, values = nf.Encoder().fit(X), None, np.r_[y, actual]
        if y.name != "value":
            names, values = np.unique(values, return_inverse=True)
            classes = np.arange(len(names))
        y, actual = np.split(values if classes is not None else values.astype(float), [len(y)])
        given = (
            encoder.transform(X),
            y,
            np.argsort(np.argsort(y, kind="stable")) % 5,
            encoder.transform(new),
        )
        (a, own), (b, other) = (timed(side, *given) for side in (ours, theirs))
        rows.append([error(a, actual, classes) / error(b, actual, classes), own, other])
        print_row(line.name, f"{rows[-1][0]:.3f}", f"{own:.1f}", f"{other:.1f}")
    ratios, own, other = np.transpose(rows)
    print_row("all", f"{geometric_mean(ratios):.3f}", f"{own.sum():.0f}", f"{other.sum():.0f}")


def long_texts(_: Path) -> None:
    """Generated texts of 100 words, on every core."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list("abcdefghijklmnop"), 6)) for _ in range(30_000)])
    effects = rng.normal(size=len(words))
    print_header("Rows of 100 words", "Seconds to fit", "Peak MB")
    for n_rows in 20_000, 200_000:
        chosen = (len(words) ** rng.random((n_rows, 100))).astype(np.int32) - 1
        X = pd.DataFrame(
            {"text": [" ".join(words[row]) for row in chosen], "x": rng.normal(size=n_rows)}
        )
        cost = seconds(nf.NeighborRegressor().fit, X, effects[chosen].mean(axis=1) + 0.1 * X.x)
        print_row(f"{n_rows:,}", f"{cost:.0f}", f"{peak_megabytes():,.0f}")
