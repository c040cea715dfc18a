"""Data, clocks and tables that the benchmarks share."""

import argparse
import resource
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

Split = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # X_train, X_test, y_train, y_test

# Sets whose publishers keep the rows after these for testing.
TRAINING_ROWS = {"letter": 16000, "usps": 7291, "isolet": 6238, "shuttle": 43500}


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--data", type=Path, required=True, help="holds uci/ and large/")
    return arguments


def run_parts(description: str | None, parts: dict[str, Callable[[Path], None]]) -> None:
    """Run each part on the data folder, or only those that --only names."""
    arguments = parser(description)
    arguments.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = arguments.parse_args()
    for name in options.only:
        parts[name](options.data)


def small_sets(folder: Path) -> list[str]:
    return sorted(path.stem for path in (folder / "uci").glob("*.csv"))


def load(folder: Path, name: str, sort_classes: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Rows, with column means for missing cells, and classes numbered by name or first row."""
    if name == "banking77":
        archive = np.load(folder / "large" / "banking77_minilm.npz")
        return archive["X_train"].astype(float), archive["y_train"]
    small = folder / "uci" / f"{name}.csv"
    table = pd.read_csv(small if small.exists() else folder / "large" / f"{name}.csv.gz")
    labels = pd.factorize(table.pop("label"), sort=sort_classes)[0]
    return table.fillna(table.mean()).to_numpy(float), labels


def mixed_frame(n_rows: int, seed: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """14 numbers, some with gaps, and 6 columns of text; and a target that a few of them decide."""
    rng = np.random.default_rng(seed)
    X, sizes = rng.normal(size=(14, n_rows)), (2, 3, 5, 8, 12, 20)
    codes = [rng.integers(size, size=n_rows) for size in sizes]
    y = np.sin(2 * X[0]) + X[1] * X[2] + np.abs(X[3]) + 0.5 * X[4] * (codes[0] - 0.5)
    y += np.cos(np.arange(12))[codes[4]] + 0.3 * rng.normal(size=n_rows)
    X[3:6] = np.exp(X[3:6])
    X[10:][rng.random((4, n_rows)) < 0.05] = np.nan
    words = np.array([f"kind {number}" for number in range(20)], dtype=object)
    columns = {f"number{place}": values for place, values in enumerate(X)}
    return pd.DataFrame(columns | {f"text{n}": words[each] for n, each in enumerate(codes)}), y


def standardised(X_train: np.ndarray, X_test: np.ndarray, *labels: np.ndarray) -> Split:
    mean, deviation = X_train.mean(axis=0), X_train.std(axis=0)
    deviation[deviation == 0] = 1
    return (X_train - mean) / deviation, (X_test - mean) / deviation, *labels


def random_split(X: np.ndarray, y: np.ndarray, seed: int, most_rows: int = 600) -> Split:
    """A standardised, stratified 70% for training, among the classes of 8 rows or more."""
    kept = np.bincount(y)[y] >= 8
    X, y = X[kept], y[kept]
    size = min(int(0.7 * len(X)), most_rows)
    return standardised(*train_test_split(X, y, train_size=size, stratify=y, random_state=seed))


def error_percent(transform: Callable, split: Split, n_neighbors: int = 3) -> float:
    X_train, X_test, y_train, y_test = split
    classifier = KNeighborsClassifier(n_neighbors).fit(transform(X_train), y_train)
    return 100 * (1 - classifier.score(transform(X_test), y_test))


def seconds(function: Callable, *arguments: object, **options: object) -> float:
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def peak_megabytes() -> float:
    """The most memory that this process has held."""
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage would count the parent's memory before the fork
        return float(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def print_header(*names: object) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
