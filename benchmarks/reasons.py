"""What a row's contributions cost, and how near they come to the truth."""

import time
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import print_header, print_row, run_parts

import nearfar as nf
from nearfar.predictors import contributions

SHAPES = [np.positive, lambda x: np.sin(1.5 * x), np.abs, np.tanh, np.square, np.sign]
N_TRAINING, N_PREDICTED, N_EXPLAINED = 3000, 500, 30


def additive(n_columns: int, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rows, and each column's centred part. A category and up to 7 numbers matter."""
    n, n_used = N_TRAINING + N_PREDICTED, min(2 * (n_columns - 1) // 3, 7)
    X = pd.DataFrame(rng.normal(size=(n, n_columns - 1))).add_prefix("x")
    parts = pd.DataFrame({name: SHAPES[place % 6](X[name]) for place, name in enumerate(X)})
    codes = rng.integers(5, size=n)
    X["kind"], parts["kind"] = np.array(list("abcde"))[codes], rng.normal(size=5)[codes]
    used = np.append(np.arange(n_columns - 1) < n_used, True)
    return X, (parts - parts.mean()) / parts.std() * rng.uniform(2, 3, n_columns) * used


def costs(model: nf.NeighborRegressor, new: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """The contributions; and the CPU time of the first row and of each other, in predicted rows."""
    model.predict(new)
    times = [time.process_time()]
    model.predict(new)
    times.append(time.process_time())
    found = []
    for rows in new[:1], new[1:N_EXPLAINED]:
        found.append(model.explain(rows).contributions)
        times.append(time.process_time())
    ratios = np.diff(times)[1:] / [1, N_EXPLAINED - 1] / (times[1] - times[0]) * len(new)
    return np.vstack(found), [f"{each:.0f}" for each in ratios]


def generated(_: Path) -> None:
    print_header("Columns", "Error, used", "Error, useless", "First row", "Each other row")
    for n_columns in 5, 8, 12, 30, 70:
        X, parts = additive(n_columns, rng := np.random.default_rng(100 + n_columns))
        y = parts.sum(axis=1) + rng.normal(0, 0.5, len(X))
        model = nf.NeighborRegressor(n_jobs=1).fit(X[:N_TRAINING], y[:N_TRAINING])
        found, ratios = costs(model, X[N_TRAINING:])
        errors, used = np.abs(found - parts[N_TRAINING:][:N_EXPLAINED]).mean(), parts.any()
        print_row(n_columns, f"{errors[used].mean():.2f}", f"{errors[~used].mean():.2f}", *ratios)


def real(folder: Path) -> None:
    """The error is the summed distance from an estimate with 20 times the steps, over its size."""
    warnings.filterwarnings("ignore", "X has")
    print_header("Table", "Columns", "Error", "Same main reason", "First row", "Each other row")
    for name in "tables/credit", "time/melbourne", "tables/ames":
        X = pd.read_csv(folder / f"{name}.csv.gz").sample(frac=1, random_state=0)
        kind = nf.NeighborClassifier if "label" in X else nf.NeighborRegressor
        y, rows = X.pop("label" if "label" in X else "value"), slice(N_PREDICTED, N_TRAINING)
        model = kind(n_jobs=1).fit(X[rows], y[rows])
        found, ratios = costs(model, X[:N_PREDICTED])
        del vars(model._fitted)["shapley"]
        with patch.multiple(contributions, _STEPS=7200, _MOST_WALKS=512, _MAIN_COLUMNS=100):
            exact = model.explain(X[:10]).contributions
        error = np.abs(found[:10] - exact).sum() / np.abs(exact).sum()
        same = np.sum(np.abs(found[:10]).argmax(axis=1) == np.abs(exact).argmax(axis=1))
        print_row(name, found.shape[1], f"{error:.0%}", f"{same} of 10", *ratios)


if __name__ == "__main__":
    run_parts(__doc__, {"generated": generated, "real": real})
