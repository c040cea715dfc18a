"""The predictors beside boosting, a forest and plain k-NN, on mixed-column tables.

The first two thirds of a table's rows train. The error is the RMSE, or the root Brier score.
Every side has one thread, and its time is the CPU time of fitting and predicting.
"""

import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from boards import board, long_texts, tables_of, timed, trees_alone
from common import (
    geometric_mean,
    load,
    mixed_frame,
    peak_megabytes,
    print_header,
    print_row,
    random_split,
    run_parts,
    seconds,
    small_sets,
)
from sklearn import ensemble, neighbors
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import nearfar as nf


def read_split(path: Path, n_test: int | None = None) -> tuple:
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
    y, cut = frame.pop(frame.columns[-1]), len(frame) - n_test if n_test else 2 * len(frame) // 3
    return frame[:cut], y[:cut], frame[cut:], y[cut:]


def text_columns(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame if frame[name].dtype.kind not in "biuf"]


def error(model: object, X: object, y: pd.Series) -> float:
    if y.name == "value":
        return float(np.sqrt(np.mean((model.predict(X) - y) ** 2)))
    truth = y.to_numpy()[:, None] == np.asarray(model.classes_)
    return float(np.sqrt(np.mean(np.sum((model.predict_proba(X) - truth) ** 2, axis=1))))


def ours(X: pd.DataFrame, y: pd.Series, new: pd.DataFrame, n_jobs: int = 1) -> tuple:
    kind = nf.NeighborRegressor if y.name == "value" else nf.NeighborClassifier
    return kind(n_jobs=n_jobs).fit(X, y), new


def catboost(
    X: pd.DataFrame, y: pd.Series, new: pd.DataFrame, n_jobs: int = 1, free: Sequence[str] = ()
) -> tuple:
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind, texts = CatBoostRegressor if y.name == "value" else CatBoostClassifier, text_columns(X)
    X, new = (
        rows.assign(**{c: rows[c].fillna("").astype(object) for c in texts}) for rows in (X, new)
    )
    options = {"verbose": 0, "thread_count": n_jobs, "allow_writing_files": False}
    categories = [name for name in texts if name not in free]
    return kind(cat_features=categories, text_features=list(free) or None, **options).fit(X, y), new


def lightgbm(X: pd.DataFrame, y: pd.Series, new: pd.DataFrame) -> tuple:
    from lightgbm import LGBMClassifier, LGBMRegressor

    both = pd.concat([X, new]).astype(dict.fromkeys(text_columns(X), "category"))
    both.columns = [f"column{place}" for place in range(X.shape[1])]
    kind = LGBMRegressor if y.name == "value" else LGBMClassifier
    return kind(n_jobs=1, verbose=-1).fit(both[: len(X)], y), both[len(X) :]


def forest(X: pd.DataFrame, y: pd.Series, new: pd.DataFrame) -> tuple:
    kind = ensemble.RandomForestRegressor if y.name == "value" else ensemble.RandomForestClassifier
    return make_pipeline(nf.Encoder(), kind(random_state=0)).fit(X, y), new


def plain_neighbors(y: pd.Series, **options: int) -> object:
    kind = neighbors.KNeighborsRegressor if y.name == "value" else neighbors.KNeighborsClassifier
    return kind(**options)


def tuned_knn(X: pd.DataFrame, y: pd.Series, new: pd.DataFrame) -> tuple:
    search = GridSearchCV(
        plain_neighbors(y),
        {"n_neighbors": [3, 5, 10, 20, 40], "weights": ["distance"]},
        scoring=lambda model, rows, truth: -error(model, rows, truth),
        cv=3,
    )
    return make_pipeline(nf.Encoder(), StandardScaler(), search).fit(X, y), new


SIDES: dict[str, Callable] = {
    "nearfar": ours,
    "CatBoost": catboost,
    "LightGBM": lightgbm,
    "Forest": forest,
    "k-NN": tuned_knn,
}


def describe_ours(
    model: object, X: pd.DataFrame, y: pd.Series, new: pd.DataFrame, truth: pd.Series
) -> list[float]:
    """Plain 20-NN's error in its metric, its coverage, and its share of atypical rows."""
    plain = plain_neighbors(y, n_neighbors=20).fit(model.metric_.transform(X), y)
    covered = np.nan
    if y.name == "value":
        low, high = model.predict_interval(new).T
        covered = np.mean((low <= truth) & (truth <= high))
    return [
        error(plain, model.metric_.transform(new), truth),
        covered,
        np.mean(model.typicality(new) < 0.05),
    ]


def large_tables(folder: Path) -> None:
    """With each set's usual test rows. Here the time is that of the fit alone."""
    warnings.filterwarnings("ignore", "X has")
    print_header("Table", "Error", "CatBoost's", "Ratio", "CPU seconds", "CatBoost's")
    for name, n_test in {"diamonds_all": 4000, "letter": 4000, "shuttle": 14500}.items():
        X, y, new, truth = read_split(folder / "large" / f"{name}.csv.gz", n_test)
        errors, times = [], []
        for fit in ours, catboost:
            with threadpool_limits(1):
                started = time.process_time()
                fitted = fit(X, y, new)
            times.append(f"{time.process_time() - started:.0f}")
            errors.append(error(*fitted, truth))
        print_row(name, *(f"{each:.4f}" for each in errors), f"{errors[0] / errors[1]:.2f}", *times)


def million_rows(folder: Path) -> None:
    """On every core, beside scikit-learn's brute-force search of the same mapped rows."""
    frame, y = mixed_frame(1_010_000)
    X, new, model = frame[:1_000_000], frame[1_000_000:], nf.NeighborRegressor()
    fitting, peak = seconds(model.fit, X, y[:1_000_000]), peak_megabytes()
    brute, Z = neighbors.KNeighborsRegressor(algorithm="brute"), model.metric_.transform(new)
    brute.fit(model.metric_.transform(X), y[:1_000_000])
    started = time.perf_counter()
    rival = catboost(X, pd.Series(y[:1_000_000], name="value"), new, n_jobs=-1)
    times, truth = (fitting, time.perf_counter() - started), pd.Series(y[1_000_000:], name="value")
    print(f"After nearfar's fit, the process had peaked at {peak:,.0f} MB.")
    print_header("A million rows", "nearfar", "CatBoost")
    print_row("Seconds to fit", *(f"{each:.0f}" for each in times))
    print_row("Error", *(f"{error(*side, truth):.3f}" for side in ((model, new), rival)))
    print_header("Seconds to predict", "nearfar", "Brute force")
    for count, repeats in (10_000, 1), (1, 9):
        sides = (model.predict, new[:count]), (brute.predict, Z[:count])
        print_row(
            f"{count:,} rows",
            *(f"{min(seconds(*side) for _ in range(repeats)):.3f}" for side in sides),
        )


def mixed_tables(folder: Path) -> None:
    paths = sorted((folder / "tables").glob("*.csv.gz"))
    warnings.filterwarnings("ignore", "X has categories")
    X, y, new, truth = read_split(paths[0])
    error(*ours(X[:200], y[:200], new), truth)  # to compile the kernels
    errors, times, own = {}, {}, []
    for side, fit in SIDES.items():
        for path in paths:
            X, y, new, truth = read_split(path)
            with threadpool_limits(1):
                started = time.process_time()
                model, rows = fit(X, y, new)
                errors[side, path] = error(model, rows, truth)
                times[side, path] = time.process_time() - started
            own += [describe_ours(model, X, y, new, truth)] if side == "nearfar" else []
        if side == "nearfar":
            print(f"nearfar's peak memory: {peak_megabytes():.0f} MB")

    others = [side for side in SIDES if side != "CatBoost"]
    print_header("Error over CatBoost's", *others, "20-NN in our metric", "Covered", "Atypical")
    ratios = []
    for path, (plain, covered, atypical) in zip(paths, own, strict=True):
        found = np.array([*(errors[side, path] for side in others), plain])
        ratios.append(found / errors["CatBoost", path])
        shares = ("" if np.isnan(share) else f"{share:.1%}" for share in (covered, atypical))
        print_row(path.name.split(".")[0], *(f"{ratio:.3f}" for ratio in ratios[-1]), *shares)
    print_row(
        "geometric mean", *(f"{geometric_mean(each):.3f}" for each in np.transpose(ratios)), "", ""
    )
    print_header("CPU seconds", *SIDES)
    print_row("all tables", *(f"{sum(times[side, path] for path in paths):.0f}" for side in SIDES))


def small_tables(folder: Path) -> None:
    """Five splits of each UCI set, with at most 600 training rows; and one with shuffled labels."""
    print_header("Set", "Error %", "Shuffled labels: Brier score over the constant guess's")
    rows = []
    for name in small_sets(folder):
        splits = [random_split(*load(folder, name, False), seed) for seed in range(5)]
        model = nf.NeighborClassifier()
        scores = [model.fit(X, y).score(new, truth) for X, new, y, truth in splits]
        X, new, y, truth = splits[0]
        y, truth = map(np.random.default_rng(0).permutation, (y, truth))
        chances, wanted = model.fit(X, y).predict_proba(new), truth[:, None] == model.classes_
        shares = np.mean(y[:, None] == model.classes_, axis=0)
        ratio = np.sum((chances - wanted) ** 2) / np.sum((shares - wanted) ** 2)
        rows.append([100 * (1 - np.mean(scores)), ratio])
        print_row(name, f"{rows[-1][0]:.2f}", f"{ratio:.3f}")
    print_row("mean", *(f"{value:.3f}" for value in np.mean(rows, axis=0)))


def peer_times(folder: Path) -> None:
    """CatBoost's CPU time to fit: plain on the arena, and with its text features on two tables."""
    print_header("Table", "CatBoost's CPU seconds")
    for line, X, y, new, _ in tables_of(folder / "text"):
        if line.name in ("clothing", "salaries"):
            texts = line.text_columns.split("|")
            print_row(line.name, f"{timed(catboost, X, y, new, 1, texts)[1]:.0f}")
    for line, X, y, new, _ in tables_of(folder / "arena"):
        print_row(line.name, f"{timed(catboost, X, y, new)[1]:.0f}")


if __name__ == "__main__":
    run_parts(
        __doc__,
        {
            "mixed": mixed_tables,
            "large": large_tables,
            "million": million_rows,
            "small": small_tables,
            "arena": lambda folder: board(folder / "arena", "catboost"),
            "text": lambda folder: board(folder / "text", "best"),
            "time": lambda folder: board(folder / "time", "best"),
            "peer-times": peer_times,
            "trees": trees_alone,
            "long-texts": long_texts,
        },
    )
