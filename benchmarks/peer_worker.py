"""Fits one library's learner for peers.py, in whichever environment that library needs.

Its argument is a JSON object that names the learner. For each line of standard input, which
names some data, it writes one JSON line when the fit starts, one when it ends, and one of results.
"""

import importlib
import json
import os
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from common import (
    TRAINING_ROWS,
    Split,
    error_percent,
    load,
    peak_megabytes,
    random_split,
    seconds,
    standardised,
)
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils import shuffle

CONTINUOUS_SETS = {
    "diabetes": partial(datasets.load_diabetes, return_X_y=True),
    "friedman1": partial(datasets.make_friedman1, 500, noise=1.0, random_state=0),
    "friedman2": partial(datasets.make_friedman2, 500, noise=125.0, random_state=0),
    "friedman3": partial(datasets.make_friedman3, 500, noise=0.1, random_state=0),
}
# These played no part in choosing AutoMetric's candidates or rules.
OTHER_SETS = {
    "breast cancer": lambda _: datasets.load_breast_cancer(return_X_y=True),
    "generated": lambda _: datasets.make_classification(
        1500, 20, n_informative=5, n_classes=3, n_clusters_per_class=2, random_state=0
    ),
    "letter, 3,000 rows": lambda folder: [part[:3000] for part in load(folder, "letter")],
    "shuttle, 3,000 rows": lambda folder: [part[:3000] for part in load(folder, "shuttle")],
}


class MlpackLMNN:
    """mlpack's function as an estimator."""

    def __init__(self, **options: object) -> None:
        self._fit = partial(importlib.import_module("mlpack").lmnn, **options)

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        # Its matrices are stored by column, so this is the transpose of the map.
        self._map = self._fit(input_=X, labels=y, copy_all_inputs=True)["output"]

    def transform(self, X: np.ndarray) -> np.ndarray:
        return X @ self._map


def make_learner(module: str, name: str, options: dict) -> object:
    if module == "mlpack":
        return MlpackLMNN(**options)
    learner = getattr(importlib.import_module(module), name)(**options)
    if hasattr(learner, "random_state"):
        learner.random_state = 0
    return learner


def read_split(
    folder: Path,
    name: str,
    seed: int | None = None,
    rows: int | None = None,
    sort_classes: bool = True,
) -> Split:
    if name in OTHER_SETS:
        return random_split(*OTHER_SETS[name](folder), seed)
    if name in CONTINUOUS_SETS:
        X, y = CONTINUOUS_SETS[name]()
        # In standard deviations of the target, so that errors on different sets can be averaged.
        return standardised(*train_test_split(X, y / y.std(), train_size=0.7, random_state=seed))
    if name == "banking77":  # its rows are grouped by class
        data = np.load(folder / "large" / "banking77_minilm.npz")
        X, y = shuffle(data["X_train"], data["y_train"], random_state=0, n_samples=rows)
        return X.astype(float), data["X_test"].astype(float), y, data["y_test"]
    X, y = load(folder, name, sort_classes)
    if name == "mnist_5k":
        training, test = np.split(np.random.default_rng(0).permutation(len(y)), [4000])
        return X[training] / 255, X[test] / 255, y[training], y[test]
    if name not in TRAINING_ROWS:
        return random_split(X, y, seed)
    split = X[:rows], X[TRAINING_ROWS[name] :], y[:rows], y[TRAINING_ROWS[name] :]
    return split if name in ("usps", "isolet") else standardised(*split)


def held_out_error(transform: Callable, name: str, split: Split) -> float:
    if name not in CONTINUOUS_SETS:
        return error_percent(transform, split)
    X_train, X_test, y_train, y_test = split
    predicted = KNeighborsRegressor(3).fit(transform(X_train), y_train).predict(transform(X_test))
    return float(np.sqrt(np.mean((predicted - y_test) ** 2)))


def warm_up(learner: object) -> None:
    """Load lazy imports and compiled code."""
    y = np.arange(240) % 3
    X = np.random.default_rng(0).normal(size=(240, getattr(learner, "n_components", 0) or 4))
    with warnings.catch_warnings(action="ignore"), suppress(Exception):  # real failures count
        learner.fit(X + y[:, None], y)


def serve(folder: str, module: str, name: str, options: dict, repeats: int) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a library prints must not pass for a reply

    def reply(**fields: object) -> None:
        print(json.dumps(fields), file=replies, flush=True)

    if module != "nearfar":
        warnings.simplefilter("ignore")
    warm_up(make_learner(module, name, options))
    for line in sys.stdin:
        data = json.loads(line)
        split, times = read_split(Path(folder), **data), []
        reply(status="started")
        try:
            for _ in range(repeats):
                learner = make_learner(module, name, options)
                times.append(seconds(learner.fit, split[0], split[2]))
            megabytes = peak_megabytes()
            reply(status="fitted")
            error = held_out_error(learner.transform, data["name"], split)
        except Exception as failure:
            reply(status="crashed", reason=f"{type(failure).__name__}: {failure}"[:100])
            continue
        euclidean = held_out_error(np.asarray, data["name"], split)
        reply(status="done", seconds=min(times), peak=megabytes, error=error, euclidean=euclidean)


if __name__ == "__main__":
    serve(**json.loads(sys.argv[1]))
