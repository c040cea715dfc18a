"""LRMLMR: its solvers against each other and cvxpy, a large fit, and the gain from few labels."""

import warnings
from pathlib import Path

import cvxpy as cp
import numpy as np
from common import (
    TRAINING_ROWS,
    error_percent,
    geometric_mean,
    load,
    parser,
    peak_megabytes,
    print_header,
    print_row,
    seconds,
    small_sets,
    standardised,
)
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import nearfar as nf
from nearfar.supervision import Labels
from nearfar.supervision.drawing import ClassSampler

NOT_IN_TABLE_I = {"flare", "soybean_large"}
PAPER = nf.LRMLMR(scale=None, rank_penalty=1, similarity_weight=1, manifold_weight=1)


def large_fit() -> None:
    rng = np.random.default_rng(0)
    y = rng.integers(20, size=50_000)
    X = rng.normal(size=(50_000, 64)) + 0.4 * rng.normal(size=(20, 64))[y]
    learner = nf.LRMLMR(n_triplets=100_000)
    time = seconds(learner.fit, X, y)
    assert learner.converged_
    print_header("Rows", "Columns", "Triplets", "Seconds", "Peak MB")
    print_row(*X.shape, learner.n_triplets, f"{time:.1f}", f"{peak_megabytes():.0f}")


def solve_with_cvxpy(X: np.ndarray, triplets: nf.Triplets, fitted: nf.LRMLMR) -> None:
    """Problem (10) for the fitted reconstruction weights, which cvxpy gets for nothing."""
    anchor, near, far = triplets.indices.T
    left, right = np.unique(np.sort(triplets.indices[:, :2]), axis=0).T
    similar, residuals = X[left] - X[right], X - fitted.reconstruction_weights_ @ X
    cost = np.eye(X.shape[1]) + similar.T @ similar / len(anchor) + residuals.T @ residuals / len(X)
    p, q = X[anchor] - X[near], X[anchor] - X[far]
    terms = (p[:, :, None] * p[:, None] - q[:, :, None] * q[:, None]).reshape(len(p), -1)
    A = cp.Variable(cost.shape, PSD=True)
    objective = cp.trace(cost @ A) + cp.sum(cp.pos(1 + terms @ cp.vec(A, order="C")))
    best = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL, tol_gap_rel=1e-3)
    assert abs(fitted.objective_ - best) <= 3e-3 * best


def solvers(folder: Path) -> None:
    print_header("Set", "Default, s", "Fixed point", "Its excess", "cvxpy", "Alternating")
    ratios = []
    for name in sorted(set(small_sets(folder)) - NOT_IN_TABLE_I):
        X, y = load(folder, name)
        X = 2 * (X - X.min(axis=0)) / np.maximum(np.ptp(X, axis=0), 1e-12) - 1
        drawn = ClassSampler(Labels(y), np.random.default_rng(0)).triplets(1500)
        triplets = nf.Triplets(drawn, n_samples=len(X))
        default = clone(PAPER)
        fixed_point = clone(PAPER).set_params(solver="fixed_point", max_iter=10_000, tol=0)
        alternating = clone(PAPER).set_params(manifold="alternating")
        ours = min(seconds(default.fit, X, constraints=triplets) for _ in range(3))
        assert default.converged_
        others = [
            seconds(fixed_point.fit, X, constraints=triplets),
            seconds(solve_with_cvxpy, X, triplets, default),
            seconds(alternating.fit, X, constraints=triplets),
        ]
        ratios.append(np.divide(others, ours))
        cells = [f"{ratio:.1f}x" for ratio in ratios[-1]]
        excess = f"{fixed_point.objective_ / default.objective_ - 1:.1%}"
        print_row(name, f"{ours:.3f}", cells[0], excess, *cells[1:])
    means = [f"{geometric_mean(column):.1f}x" for column in np.transpose(ratios)]
    print_row("geometric mean", "", means[0], "", *means[1:])


def few_labels(folder: Path, names: list[str], n_runs: int) -> None:
    """Five labels a class; 1-NN error on the other rows, which the fit saw without labels."""
    print_header("Set", "Euclidean", "manifold_weight=0", "Labelled rows only", "Default")
    table = []
    for name in names:
        X, y = (array[: TRAINING_ROWS.get(name)][:6000] for array in load(folder, name))
        X = standardised(X, X)[0]
        runs = []
        for seed in range(n_runs):
            order = np.random.default_rng(seed).permutation(len(y))
            known = np.concatenate([order[y[order] == label][:5] for label in np.unique(y)])
            hidden = np.setdiff1d(order, known)
            partial = y.copy()
            partial[hidden] = -1
            fits = [
                nf.LRMLMR(unlabeled=-1, manifold_weight=0).fit(X, partial),
                nf.LRMLMR().fit(X[known], y[known]),
                nf.LRMLMR(unlabeled=-1).fit(X, partial),
            ]
            split = X[known], X[hidden], y[known], y[hidden]
            maps = [np.asarray, *(fit.transform for fit in fits)]
            runs.append([error_percent(transform, split, 1) for transform in maps])
        table.append(runs)
        print_row(name, *np.mean(runs, axis=0).round(1))
    by_run = np.mean(table, axis=0)
    print_row("mean", *by_run.mean(axis=0).round(2))
    errors = (by_run - by_run[:, -1:]).std(axis=0, ddof=1) / n_runs**0.5
    print_row("standard error of the difference", *errors[:-1].round(2), "")


def main() -> None:
    folder = parser(__doc__).parse_args().data
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.filterwarnings("ignore", ".*(identical rows|may be inaccurate)")
    large_fit()  # first, so that the peak memory is its own
    solvers(folder)
    few_labels(folder, small_sets(folder), n_runs=10)


if __name__ == "__main__":
    main()
