"""How many wrong labels `audit` puts first, beside 5-fold cross-validated LightGBM.

5% of a table's rows get another class, at random. Each side lists as many rows as were changed;
LightGBM, at its defaults, by its probability of the given class. Every side has one thread.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import parser, print_header, print_row
from lightgbm import LGBMClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from tables import text_columns
from threadpoolctl import threadpool_limits

import nearfar as nf


def flipped(path: Path, seed: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """A table, its classes, and the rows whose class was changed."""
    X, rng = pd.read_csv(path, keep_default_na=False, na_values=[""]), np.random.default_rng(seed)
    y = np.unique(X.pop("label"), return_inverse=True)[1]
    wrong, n_classes = rng.choice(len(y), len(y) // 20, replace=False), y.max() + 1
    y[wrong] = (y[wrong] + rng.integers(1, n_classes, len(wrong))) % n_classes
    return X, y, wrong


def by_lightgbm(X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    X = X.astype(dict.fromkeys(text_columns(X), "category")).set_axis(range(X.shape[1]), axis=1)
    model, folds = (
        LGBMClassifier(n_jobs=1, verbose=-1),
        StratifiedKFold(shuffle=True, random_state=0),
    )
    chances = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
    return np.argsort(chances[np.arange(len(y)), y], kind="stable")


def compare(path: Path, seed: int) -> list[float]:
    """The wrong rows, and those that each side finds; the CPU seconds of fit, audit and peer."""
    X, y, wrong = flipped(path, seed)
    clock = [time.process_time()]
    model = nf.NeighborClassifier(n_jobs=1).fit(X, y)
    clock.append(time.process_time())
    ours = model.audit().rows
    clock.append(time.process_time())
    theirs = by_lightgbm(X, y)
    clock.append(time.process_time())
    found = (np.isin(rows[: len(wrong)], wrong).sum() for rows in (ours, theirs))
    return [len(wrong), *found, *np.diff(clock)]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--tables", nargs="+", default=["churn", "credit", "hpc", "splice"])
    arguments.add_argument("--seeds", nargs="+", type=int, default=[101, 102, 103])
    options = arguments.parse_args()
    paths = [options.data / "tables" / f"{name}.csv.gz" for name in options.tables]
    X, y, _ = flipped(paths[0], 0)
    nf.NeighborClassifier().fit(X[:300], y[:300]).audit()  # to compile the kernels
    times = "Audit's time over the fit's", "Over LightGBM's"
    print_header("Table", "Wrong rows", "`audit` finds", "LightGBM finds", *times)
    for name, path in zip(options.tables, paths, strict=True):
        with threadpool_limits(1):
            runs = np.array([compare(path, seed) for seed in options.seeds])
        found = (", ".join(f"{n:.0f}" for n in each) for each in runs.T[1:3])
        fit, audit, peer = runs[:, 3:].sum(axis=0)
        print_row(name, f"{runs[0, 0]:.0f}", *found, f"{audit / fit:.2f}", f"{audit / peer:.1f}")


if __name__ == "__main__":
    main()
