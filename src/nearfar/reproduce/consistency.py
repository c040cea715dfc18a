"""Bian and Tao's theory, measured on a distribution whose expected risk can be integrated."""

from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import SERIAL
from nearfar.learners.llml import LLML, SHLML
from nearfar.learners.llml.problem import PairRiskProblem
from nearfar.reproduce.results import Estimate, Results, Row, claims, table
from nearfar.reproduce.study import Study
from nearfar.supervision import Labels, Pairs

# Three equally likely Gaussian classes with one covariance, ROOT.T @ ROOT.
MEANS = np.array([[0.0, 0.0], [2.5, 0.0], [1.0, 2.0]])
ROOT = np.array([[1.0, 0.3], [0.0, 0.7]])
BOUND = 10.0
SIZES = (50, 100, 200, 400, 800, 1600, 3200)
SAMPLES_PER_RUN = 5
STEPS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
LEARNERS = {"LLML": LLML, "sHLML": SHLML}
QUANTITIES = {
    "risk_error": "Error of the empirical risk at the best (M, c)",
    "distance": "Distance of the learned (M, c) from the best",
}


def draw(n: int, rng: np.random.Generator) -> tuple[Floats, Integers]:
    y = rng.integers(len(MEANS), size=n)
    return MEANS[y] + rng.normal(size=(n, 2)) @ ROOT, y


def fit(method: str, X: Floats, y: Any = None, pairs: Pairs | None = None, **more: Any) -> Any:
    options: dict[str, Any] = {"bound": BOUND, "scale": None, "tol": 1e-6, "n_jobs": 1} | more
    return LEARNERS[method](**options).fit(X, y, constraints=pairs)


@cache
def best(method: str) -> Any:
    """The minimiser of the expected risk: a pair's difference is Gaussian, so a grid sums it."""
    nodes = np.array(list(product(np.linspace(-6.5, 6.5, 131), repeat=2)))
    density = np.exp(-np.sum(nodes**2, axis=1) / 2)
    classes = list(product(range(len(MEANS)), repeat=2))
    differences = [MEANS[a] - MEANS[b] + np.sqrt(2) * nodes @ ROOT for a, b in classes]
    X = np.vstack([np.zeros(2), *differences])
    others = np.arange(1, len(X))
    pairs = Pairs(
        np.column_stack([0 * others, others]),
        np.repeat([a == b for a, b in classes], len(nodes)),
        n_samples=len(X),
        weights=np.tile(density, len(classes)),
    )
    return fit(method, X, pairs=pairs, tol=1e-8)


def point(learner: Any) -> Floats:
    return np.append(learner.get_mahalanobis_matrix(), learner.squared_threshold_)


def run(_: None, rng: np.random.Generator) -> list[Row]:
    rows: list[Row] = []
    for method in LEARNERS:
        optimum = best(method)

        def problem(X: Floats, y: Integers, optimum: Any = optimum) -> PairRiskProblem:
            return PairRiskProblem(X, Labels(y), optimum._loss(), BOUND, False, rng, SERIAL)

        for n in SIZES * SAMPLES_PER_RUN:
            X, y = draw(n, rng)
            risk = problem(X, y).risk(optimum.components_, optimum.squared_threshold_).value
            learned = fit(method, X, y)
            rows.append(
                {
                    "method": method,
                    "n": n,
                    "risk_error": abs(risk - optimum.objective_),
                    "distance": float(np.linalg.norm(point(learned) - point(optimum))),
                    "converged": learned.converged_,
                }
            )

        X, y = draw(100, rng)
        optimum = fit(method, X, y, tol=1e-10)
        errors = fit(method, X, y, solver="nesterov", max_iter=STEPS[-1], tol=0).history_
        errors = errors - optimum.objective_
        k = np.arange(len(errors))
        size = np.sum(point(optimum) ** 2)
        bounds = 2 * problem(X, y).lipschitz_constant() * size / ((k + 1) * (k + 2))
        shares = np.maximum.accumulate(errors / bounds)
        rows += [
            {
                "method": f"Algorithm 1, {method}",
                "step": step,
                "error": errors[step - 1],
                "bound": bounds[step - 1],
                "largest_share_of_bound": shares[step - 1],
            }
            for step in STEPS
            if step <= len(errors)
        ]
    return rows


def rate(results: Results, method: str, quantity: str) -> tuple[Floats, Estimate]:
    """The root mean square at each size, and the slope of its logarithm against log n."""
    squares = np.array([results.values(quantity, method=method, n=n) ** 2 for n in SIZES])
    means = squares.mean(axis=1)
    log_errors = squares.std(axis=1, ddof=1) / np.sqrt(squares.shape[1]) / (2 * means)
    logs = np.log(SIZES) - np.mean(np.log(SIZES))
    leverage = logs / (logs @ logs)
    slope = Estimate(leverage @ np.log(means) / 2, float(np.linalg.norm(leverage * log_errors)))
    return np.sqrt(means), slope


def report(results: Results) -> tuple[str, dict[str, Figure]]:
    figure = Figure(figsize=(12.5, 3.8), layout="constrained")
    *rate_axes, step_ax = figure.subplots(1, 3)
    verdicts, sizes = [], []
    for color, method in zip(("C0", "C1"), LEARNERS, strict=True):
        slopes = []
        for ax, (quantity, title) in zip(rate_axes, QUANTITIES.items(), strict=True):
            values, slope = rate(results, method, quantity)
            logs = np.log(SIZES)
            line = np.exp(np.log(values).mean() + slope.mean * (logs - logs.mean()))
            ax.loglog(SIZES, values, "o", color=color, label=f"{method}: slope {slope:.2f}")
            ax.loglog(SIZES, line, color=color, linewidth=1)
            ax.set(title=title, xlabel="Rows, n", ylabel="Root mean square")
            sizes.append([f"{method}, {quantity}", *(f"{value:.4f}" for value in values)])
            slopes.append(slope)

        name = f"Algorithm 1, {method}"
        steps = results.distinct("step", method=name)
        for column, style in ("error", "-"), ("bound", "--"):
            means = [results.values(column, method=name, step=step).mean() for step in steps]
            step_ax.loglog(steps, means, style, color=color, label=f"{method}: {column}")
        share = results.values("largest_share_of_bound", method=name).max()
        verdicts += [
            (
                f"{method}: the empirical risk converges at rate 1/√n (Corollary 3.2)",
                slopes[0].mean <= -0.5 + 2 * slopes[0].error,
                f"Slope {slopes[0]:.2f}",
            ),
            (
                f"{method}: the learned (M, c) converges to the best (Theorem 3.3)",
                slopes[1].clearly_negative,
                f"Slope {slopes[1]:.2f}",
            ),
            (
                f"{method}: Algorithm 1 stays under its O(1/k²) bound",
                share <= 1,
                f"At most {share:.2f} of the bound, over all steps and runs",
            ),
        ]
    step_ax.set(title="Algorithm 1 on 100 rows", xlabel="Steps", ylabel="Mean excess risk")
    for ax in figure.axes:
        ax.legend(frameon=False)
    count = SAMPLES_PER_RUN * len(results.distinct("run"))
    summary = (
        f"Root mean square over {count} samples of each size.\n\n"
        + table(["n", *map(str, SIZES)], sizes)
        + "\n"
        + claims(verdicts)
    )
    return summary, {"consistency": figure}


def no_data(name: str, folder: Path | None) -> None:
    """The rows are drawn afresh in each run."""


STUDY = Study(("gaussians",), run, report, no_data)
