"""Routing from a few examples a class, beside logistic regression and raw class centroids.

Figures are percentages, and means over three draws of the examples. "Turned away" is the share of
out-of-scope rows under the cut that keeps 95% of the in-scope test rows. Every side has one thread.
"""

from pathlib import Path

import numpy as np
from common import print_header, print_row, run_parts, seconds
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

import nearfar as nf


def draw(y: np.ndarray, n_examples: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    rows = (np.flatnonzero(y == each) for each in np.unique(y))
    return np.concatenate([rng.choice(each, n_examples, replace=False) for each in rows])


def methods(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> dict[str, tuple]:
    """Each one's classes for the new rows, its scores of being in scope, and its time to fit."""
    model = nf.NeighborClassifier(n_jobs=1)
    took = seconds(model.fit, X, y)
    answers = {"NeighborClassifier": (model.predict(new), model.typicality(new), took)}
    for C in (1, 10, 100):
        model = LogisticRegression(C=C, max_iter=1000)
        took = seconds(model.fit, X, y)
        chance = model.predict_proba(new).max(axis=1)
        answers[f"Logistic regression, C={C}"] = model.predict(new), chance, took
    classes = np.unique(y)
    cosines = normalize(new) @ normalize([X[y == each].mean(axis=0) for each in classes]).T
    return answers | {"Raw centroids": (classes[cosines.argmax(axis=1)], cosines.max(axis=1), 0)}


def compare(
    X: np.ndarray, y: np.ndarray, inside: np.ndarray, truth: np.ndarray, outside: np.ndarray
) -> None:
    print_header("Examples", "Method", "Accuracy", "Turned away", "Fit, s")
    new, n = np.vstack([inside, outside]).astype(float), len(inside)
    for n_examples in (5, 10):
        figures, low = {}, []
        for seed in range(3):
            rows = draw(y, n_examples, seed)
            with threadpool_limits(1):
                answers = methods(X[rows].astype(float), y[rows], new)
            for name, (classes, scores, took) in answers.items():
                away = np.mean(scores[n:] < np.quantile(scores[:n], 0.05))
                right = np.mean(classes[:n] == truth)
                figures.setdefault(name, []).append([100 * right, 100 * away, took])
            under = answers["NeighborClassifier"][1] < 0.05
            low.append([100 * under[:n].mean(), 100 * under[n:].mean()])
        for name, each in figures.items():
            print_row(n_examples, name, *(f"{value:.1f}" for value in np.mean(each, axis=0)))
        shares = "{:.1f} in scope, {:.1f} out".format(*np.mean(low, axis=0))
        print_row(n_examples, "Typicality under 0.05", "", shares, "")


def clinc(folder: Path) -> None:
    data = np.load(folder / "search" / "clinc_minilm.npz")
    compare(*(data[name] for name in ("X_train", "y_train", "X_test", "y_test", "X_oos_test")))


def banking(folder: Path) -> None:
    """Every fifth class is out of scope. Those rows are on the same subject, so this is hard."""
    data = np.load(folder / "large" / "banking77_minilm.npz")
    X, y, new, truth = (data[name] for name in ("X_train", "y_train", "X_test", "y_test"))
    known, inside = y % 5 > 0, truth % 5 > 0
    compare(X[known], y[known], new[inside], truth[inside], new[~inside])


if __name__ == "__main__":
    run_parts(__doc__, {"clinc": clinc, "banking": banking})
