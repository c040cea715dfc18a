"""Scripts written for metric-learn, which drop_in.py runs under it and under nearfar.

The arguments are the module to import and the settings as JSON. Each fit prints one JSON line.
"""

import importlib
import json
import signal
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import numpy as np
import sklearn.covariance
from common import Split, error_percent, load, random_split, seconds
from peer_worker import CONTINUOUS_SETS, read_split
from sklearn.neighbors import KNeighborsRegressor

ROWS, CONSTRAINTS, REPEATS = 200, 150, 20
MLKR_ROWS = 80  # on more, the peer often runs past the cap
OPTIONS = {
    "ITML_Supervised": {"n_constraints": CONSTRAINTS},
    "MMC_Supervised": {"n_constraints": CONSTRAINTS},
    "RCA_Supervised": {"n_chunks": 40},
    # At the default of 0.5 the objective has no minimum on these sets, and the peer refuses.
    "SDML": {"balance_param": 1e-4},
    "SDML_Supervised": {"balance_param": 1e-4, "n_constraints": CONSTRAINTS},
}


class OverCap(BaseException):
    """Not an Exception, which the fit might catch."""


def import_library(module: str) -> ModuleType:
    if module == "metric_learn":
        # Its SDML passes a keyword that scikit-learn 1.5 has dropped, and would never finish.
        solve = sklearn.covariance.graphical_lasso
        sklearn.covariance.graphical_lasso = lambda *a, cov_init=None, **k: solve(*a, **k)
    return importlib.import_module(module)


def supervision(name: str, X: np.ndarray, y: np.ndarray, seed: int, count: int) -> tuple:
    """The arguments of `fit` or `score`. NumPy draws them, so both sides get the same."""
    rng = np.random.RandomState(seed)
    anchors, others = rng.randint(len(X), size=(2, count))
    near = np.array([rng.choice(np.flatnonzero(y == y[a])) for a in anchors])
    far, other_far = (
        np.array([rng.choice(np.flatnonzero(y != y[a])) for a in rows])
        for rows in (anchors, others)
    )
    table = np.column_stack([anchors, near, far, others, other_far])[anchors != near]
    if name in ("ITML", "MMC", "SDML"):
        return X[np.vstack([table[:, :2], table[:, 3:]])], np.repeat([1, -1], len(table))
    if name in ("SCML", "LSML"):
        return (X[table[:, [0, 1, 2] if name == "SCML" else [0, 1, 3, 4]]],)
    if name == "RCA":
        return X, np.where(rng.rand(len(y)) < 0.7, 5 * y + rng.randint(5, size=len(y)), -1)
    return X, y


def held_out_score(name: str, learner: object, split: Split, seed: int) -> float:
    X_train, X_test, y_train, y_test = split
    if hasattr(learner, "score"):
        return learner.score(*supervision(name, X_test, y_test, seed, 1000))
    if name == "MLKR":
        regressor = KNeighborsRegressor(3).fit(learner.transform(X_train), y_train)
        return regressor.score(learner.transform(X_test), y_test)
    return 1 - error_percent(learner.transform, split) / 100


def splits(name: str, folder: Path, sets: list[str], seeds: list[int]) -> Iterator[tuple]:
    for data in CONTINUOUS_SETS if name == "MLKR" else sets:
        for seed in seeds:
            if name == "MLKR":
                X_train, X_test, y_train, y_test = read_split(folder, data, seed)
                yield data, seed, (X_train[:MLKR_ROWS], X_test, y_train[:MLKR_ROWS], y_test)
            else:
                yield data, seed, random_split(*load(folder, data), seed, ROWS)


def measure(library: ModuleType, name: str, split: Split, seed: int, cap: float) -> dict:
    learner = getattr(library, name)(**OPTIONS.get(name, {}))
    if "random_state" in learner.get_params():
        learner.set_params(random_state=seed)
    X, y = split[0], split[2]
    arguments = (X, y) if name == "MLKR" else supervision(name, X, y, seed, CONSTRAINTS)
    try:
        times: list[float] = []
        while len(times) < REPEATS and sum(times) < 0.05:  # a short fit is hard to time
            signal.setitimer(signal.ITIMER_REAL, cap)
            try:
                times.append(seconds(learner.fit, *arguments))
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        if not np.isrealobj(learner.components_):
            return {"status": "failed", "reason": "complex components"}
        score = float(held_out_score(name, learner, split, seed))
    except OverCap:
        return {"status": "over the cap"}
    except Exception as error:
        return {"status": "failed", "reason": repr(error)[:100]}
    return {"status": "done", "seconds": min(times), "score": score}


def interrupt(*_: object) -> None:
    raise OverCap


def run(module: str, names: list, folder: str, sets: list, seeds: list, cap: float) -> None:
    library = import_library(module)
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, interrupt)
    for name in names:
        cases = list(splits(name, Path(folder), sets, seeds))
        # Loads lazy imports, and compiles nearfar's kernels if this is their first use.
        measure(library, name, cases[0][2], 0, 0.2 if module == "metric_learn" else 120)
        for data, seed, split in cases:
            print(
                json.dumps(
                    {"name": name, "set": data, "seed": seed}
                    | measure(library, name, split, seed, cap)
                )
            )


if __name__ == "__main__":
    settings = json.loads(sys.argv[2])
    run(sys.argv[1], **settings)
