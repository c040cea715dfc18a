"""The all-pairs pass and LLML's fit against their floor, Algorithm 1, and the start-up time."""

import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from common import load, parser, peak_megabytes, print_header, print_row, seconds
from joblib import cpu_count
from sklearn.exceptions import ConvergenceWarning

import nearfar as nf
from nearfar.base.arrays import blocks
from nearfar.base.resources import start_workers
from nearfar.pairwise.losses import LogLoss, SmoothedHinge
from nearfar.pairwise.risk import AllPairsRisk
from nearfar.pairwise.tiles import tile_in, tile_shape

REPEATS = 5


def two_products(X: np.ndarray, height: int, width: int) -> None:
    buffer = np.empty(height * width, np.float32)
    for rows in blocks(0, len(X), height):
        left = X[rows].copy()
        for columns in blocks(rows.start, len(X), width):
            np.matmul(left, X[columns].T, out=tile_in(buffer, rows, columns)) @ X[columns]


def floor_seconds(X: np.ndarray) -> float:
    """Both products of every tile on one thread, over the cores; the better of two tile shapes."""
    single = X.astype(np.float32)
    with start_workers(1):
        times = [
            seconds(two_products, single, *shape) for shape in [(384, 384), tile_shape(len(X))]
        ]
    return min(times) / cpu_count()


def time_letter(X: np.ndarray, y: np.ndarray) -> None:
    print_header("Fit on letter", "Seconds", "Floor", "Ratio", "Iterations", "Peak MB")
    for learner in nf.LLML(), nf.SHLML():
        runs = [(seconds(learner.fit, X, y), floor_seconds(X)) for _ in range(5)]
        assert learner.converged_
        fit, floor = np.min(runs, axis=0)
        cells = f"{fit:.2f}", f"{floor:.3f}", f"{fit / floor:.0f}"
        print_row(type(learner).__name__, *cells, learner.n_iter_, f"{peak_megabytes():.0f}")


def time_passes() -> None:
    print_header("Pass, 20,000 rows", "Floor", "Log loss", "Ratio", "Smoothed hinge", "Ratio")
    rng = np.random.default_rng(0)
    for width in 16, 64, 384:
        X, labels = rng.normal(size=(20000, width)), rng.integers(26, size=20000)
        factor = rng.normal(size=(width, width)) / width  # full rank: the slowest case
        with start_workers(None) as workers:
            losses = LogLoss(), SmoothedHinge()
            risks = [AllPairsRisk(X, labels, loss, None, workers) for loss in losses]
            runs = [
                [floor_seconds(X), *(seconds(risk, factor, 2.0, False) for risk in risks)]
                for _ in range(REPEATS)
            ]
        floor, *passes = np.min(runs, axis=0)
        cells = [cell for time in passes for cell in (f"{time:.3f}", f"{time / floor:.2f}")]
        print_row(f"{width} columns", f"{floor:.3f}", *cells)


def time_algorithm_1(X: np.ndarray, y: np.ndarray) -> None:
    """Each solver runs until its risk is within 0.1% of the optimum."""
    print_header("1,000 rows of letter", "Default", "Algorithm 1", "Its steps", "Ratio")
    for learner in nf.LLML, nf.SHLML:
        target = 1.001 * learner(tol=1e-6).fit(X, y).objective_
        times = []
        for solver in "auto", "nesterov":
            risks = learner(solver=solver, max_iter=2000).fit(X, y).history_
            steps = np.flatnonzero(risks <= target)[0] + 1
            timed = learner(solver=solver, max_iter=steps)
            times.append(seconds(timed.fit, X, y))
        # Ours spends a second pass a step on the certificate, which the paper's does not.
        times[1] /= 2
        cells = [f"{time:.2f}" for time in times]
        print_row(learner.__name__, *cells, steps, f"{times[1] / times[0]:.0f}")


def time_start_up(folder: Path) -> None:
    fit = (
        "import nearfar, numpy; "
        f"T = numpy.loadtxt({str(folder / 'uci' / 'wine.csv')!r}, delimiter=',', skiprows=1); "
        "nearfar.LLML().fit(T[:, :-1], T[:, -1])"
    )
    run = partial(subprocess.run, check=True)
    programs = [[sys.executable, "-c", code] for code in ("import sklearn.neighbors", fit)]
    peer, ours = np.min([[seconds(run, p) for p in programs] for _ in range(REPEATS)], axis=0)
    print_header("import sklearn.neighbors", "Import and fit wine", "Ratio")
    print_row(f"{peer:.2f}", f"{ours:.2f}", f"{ours / peer:.2f}")


def main() -> None:
    folder = parser(__doc__).parse_args().data
    warnings.simplefilter("ignore", ConvergenceWarning)
    X, y = load(folder, "letter")
    time_letter(X[:16000], y[:16000])  # first, so that the peak memory is its own
    time_passes()
    time_algorithm_1(X[:1000], y[:1000])
    time_start_up(folder)


if __name__ == "__main__":
    main()
