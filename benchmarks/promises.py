"""How often 90% intervals hold on the rows that really come, in generated situations."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_header, print_row, run_parts

import nearfar as nf


def draw(situation: str, n: int, rng: np.random.Generator, m: int = 300) -> tuple:
    """`n` training rows with their targets, and `m` new ones that are in the situation."""
    X = pd.DataFrame(rng.normal(size=(n + m, 4)), columns=list("abcd"))
    noise, own = 0.5 * rng.normal(size=n + m), np.zeros(n + m)
    if situation == "groups":
        who = np.r_[np.arange(n) // 5, n + np.arange(m)]
        X[["a", "b"]] = X[["a", "b"]].to_numpy()[who]
        X["customer"], own = [f"C{each}" for each in who], rng.normal(size=n + m)[who]
    if situation in ("trend", "dates"):
        years = np.r_[np.sort(rng.uniform(0, 3, n)), rng.uniform(3, 4, m)]
        X["sold"] = pd.Timestamp("2020-01-01") + pd.to_timedelta((365 * years).round(), "D")
        own = years * (situation == "trend")
    y = 2 * X.a + np.sin(2 * X.b) + own + noise
    y = np.exp(10 + y / 2) if situation == "skew" else y
    rows = np.arange(n) // 2 if situation == "copies" else np.arange(n)
    new = X[n:].assign(a=np.nan) if situation == "gaps" else X[n:]
    return X.iloc[rows], y.iloc[rows], new, y[n:]


def coverage(situation: str, n: int, seed: int) -> float:
    X, y, new, actual = draw(situation, n, np.random.default_rng(seed))
    return actual.between(*nf.NeighborRegressor().fit(X, y).predict_interval(new).T).mean()


def situations(_: Path) -> None:
    warnings.filterwarnings("ignore", "X has")
    draws = {20: 30, 60: 20, 200: 8, 2000: 2}
    print_header("Covered, by training rows", *map(str, draws))
    for name in "plain", "copies", "groups", "dates", "trend", "gaps", "skew":
        means = (np.mean([coverage(name, n, seed) for seed in range(k)]) for n, k in draws.items())
        print_row(name, *(f"{each:.1%}" for each in means))


def needless_trend(_: Path) -> None:
    ratios = []
    for seed in range(12):
        X, y, new, actual = draw("dates", 500, np.random.default_rng(seed))
        fits = (nf.NeighborRegressor(time=time).fit(X, y) for time in ("auto", None))
        ratios.append(np.divide(*(np.linalg.norm(fit.predict(new) - actual) for fit in fits)))
    print(f"Without a trend, the error is {np.mean(ratios):.3f} times that with time=None.")


if __name__ == "__main__":
    run_parts(__doc__, {"situations": situations, "trend": needless_trend})
