"""Figure 1 of Bian and Tao: 1-NN error after training on a fifth of the rows."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from nearfar.base.arrays import Integers
from nearfar.learners.llml import LLML, SHLML
from nearfar.learners.lmnn import LMNN
from nearfar.learners.mmc import MMC
from nearfar.learners.nca import NCA
from nearfar.learners.rca import RCA
from nearfar.reproduce.results import Estimate, Results, Row, claims, table
from nearfar.reproduce.study import Data, Study, filled, on_one_thread

SETS = ("balance", "flare", "glass", "iris", "soybean_small", "soybean_large", "wine")
# The baselines solve their papers' problems, without this library's added penalties. RCA keeps a
# trace of one, since it has no answer when a class does not vary in some direction.
LEARNERS = {
    "MMC": MMC(regularization=0),
    "RCA": RCA(regularization=1e-3),
    "NCA": NCA(regularization=0),
    "LMNN": LMNN(regularization=1e-4),
    "LLML": LLML(),
    "sHLML": SHLML(),
}
PROPOSED, PAPERS_BASELINES = ("LLML", "sHLML"), ("MMC", "NCA", "LMNN")
CLAIMED_WINS = ("balance", "soybean_small", "soybean_large", "wine")


def split(y: Integers, rng: np.random.Generator) -> tuple[Integers, Integers]:
    """A random fifth and the rest, drawn again if the fifth lacks a kind of pair."""
    while True:
        training, test = np.split(rng.permutation(len(y)), [round(0.2 * len(y))])
        if 1 < len(np.unique(y[training])) < len(training):
            return training, test


def run(data: Data, rng: np.random.Generator) -> list[Row]:
    X, y = data
    training, test = split(y, rng)
    X = filled(X, training)
    models = {"Euclidean": StandardScaler()} | {n: on_one_thread(m) for n, m in LEARNERS.items()}
    rows = []
    for method, model in models.items():
        Z = model.fit(X[training], y[training]).transform(X)
        # Plain 1-NN, in which one row decides; nearfar's own vote is shared among ties.
        accuracy = KNeighborsClassifier(1).fit(Z[training], y[training]).score(Z[test], y[test])
        converged = getattr(model, "converged_", True)
        rows.append({"method": method, "error": 100 * (1 - accuracy), "converged": converged})
    return rows


def report(results: Results) -> tuple[str, dict[str, Figure]]:
    sets, methods = results.distinct("set"), results.distinct("method")

    def excess(name: str, method: str, baseline: str) -> Estimate:
        ours, theirs = (results.values("error", set=name, method=m) for m in (method, baseline))
        return Estimate.of(ours - theirs)

    verdicts = []
    for method in PROPOSED:
        losses = [
            f"{name} ({', '.join(winners)})"
            for name in sets
            if (
                winners := [b for b in PAPERS_BASELINES if excess(name, method, b).clearly_positive]
            )
        ]
        evidence = "Clearly behind on " + ", ".join(losses) if losses else "Never clearly behind"
        verdicts.append((f"{method} is competitive on every set", not losses, evidence))
        for name in (name for name in CLAIMED_WINS if name in sets):
            gaps = {baseline: excess(name, method, baseline) for baseline in PAPERS_BASELINES}
            verdicts.append(
                (
                    f"{method} is clearly better on {name}",
                    all(gap.clearly_negative for gap in gaps.values()),
                    ", ".join(f"{gap:+.1f} against {baseline}" for baseline, gap in gaps.items()),
                )
            )
    errors = [
        [
            name,
            *(f"{Estimate.of(results.values('error', set=name, method=m)):.1f}" for m in methods),
        ]
        for name in sets
    ]
    summary = (
        f"1-NN error in percent: mean ± standard error of {len(results.distinct('run'))} runs.\n\n"
        + table(["Set", *methods], errors)
        + '\n"Clearly" means by more than two standard errors of the paired difference from the '
        "paper's baselines: MMC, NCA and LMNN.\n\n" + claims(verdicts)
    )
    return summary, {"empirical-loss": box_plots(results)}


def box_plots(results: Results) -> Figure:
    sets, methods = results.distinct("set"), results.distinct("method")
    n_columns = min(len(sets), 4)
    n_rows = -(-len(sets) // n_columns)
    figure = Figure(figsize=(3 * n_columns, 3.2 * n_rows), layout="constrained")
    for place, name in enumerate(sets, start=1):
        ax = figure.add_subplot(n_rows, n_columns, place, title=name)
        drawn = ax.boxplot(
            [results.values("error", set=name, method=method) for method in methods],
            patch_artist=True,
            medianprops={"color": "black"},
            flierprops={"markersize": 3},
        )
        for box, method in zip(drawn["boxes"], methods, strict=True):
            box.set_facecolor("#7db4e0" if method in PROPOSED else "#e4e4e4")
        ax.set_xticks(range(1, len(methods) + 1), methods, rotation=45, ha="right")
    figure.supylabel("1-NN test error, %")
    return figure


STUDY = Study(SETS, run, report)
