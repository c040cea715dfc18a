"""Time, peak memory and test error beside scikit-learn, mlpack and metric-learn.

Installs the last two into .venv-peers, and writes the tables to docs/peer-results.md too.
"""

import json
import os
import platform
import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from common import parser, small_sets
from joblib import cpu_count
from peer_worker import CONTINUOUS_SETS

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv-peers"
PEER_PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PINS = {"metric-learn": "0.7.0", "scikit-learn": "1.5.2", "mlpack": "4.8.0"}
LIBRARIES = {
    "sklearn.neighbors": "scikit-learn",
    "mlpack": "mlpack",
    "metric_learn": "metric-learn",
}
LARGE_CAP, SMALL_CAP, SEEDS, REPEATS = 900, 10, (0, 1), 3


class Learner(NamedTuple):
    module: str
    name: str
    options: dict


def ours(name: str, **options: object) -> Learner:
    return Learner("nearfar", name, options)


def sklearn_nca(**options: object) -> Learner:
    return Learner("sklearn.neighbors", "NeighborhoodComponentsAnalysis", options)


def metric_learn(name: str) -> Learner:
    from_constraints = name in ("RCA", "ITML", "MMC", "LSML", "SCML", "SDML")
    return Learner("metric_learn", name + "_Supervised" * from_constraints, {})


MLPACK = Learner("mlpack", "lmnn", {"optimizer": "lbfgs", "k": 3, "max_iterations": 200})
LARGE = {"LMNN-letter": (ours("LMNN"), MLPACK, {"name": "letter", "rows": 16000})} | {
    f"NCA-{name}{'-32' * bool(width)}": (
        ours("NCA", n_components=width),
        sklearn_nca(n_components=width),
        {"name": name, "rows": 5000},
    )
    for name in ("letter", "shuttle", "usps", "isolet", "mnist_5k", "banking77")
    for width in ([None] if name in ("letter", "shuttle") else [None, 32])
}
SMALL = ["Covariance", "RCA", "LFDA", "ITML", "MMC", "LSML", "SCML", "SDML", "MLKR", "NCA", "LMNN"]

MEASURES = (
    "Our seconds | Peer's seconds | Speed-up | Our MB | Peer's MB | Our error | Peer's error | "
    "Euclidean error"
)
PAGE = f"""\
# Beside the peers

`python benchmarks/peers.py --data DIR` writes this page, and `--only NAME` rewrites one row.

{{setting}}

A time is that of `fit` alone, after imports and a warm-up: the best of {REPEATS} for nearfar, \
and one run for a peer. Memory is the peak of the whole process, imports included. Error is that \
of 3-NN on held-out rows. Both sides use their defaults, with a fixed seed, except as stated.

## Large sets

A row's name gives the method and the set, and "32" means `n_components=32` on both sides. LMNN \
learns from 16,000 rows, and NCA from the first 5,000. Each side has a process of its own, and \
{LARGE_CAP} s for a fit. Sets are tested on their usual test rows; mnist_5k has none, so a random \
1,000 test and 4,000 train. letter and shuttle are standardised, mnist_5k is divided by 255, and \
the others are as published. mlpack runs L-BFGS with k = 3 for at most 200 iterations.

| Name | Peer | {MEASURES} |
|{" --- |" * 10}
{{large}}
## Small sets, beside metric-learn

Each UCI set is split {len(SEEDS)} times into a standardised 70% for training, of at most 600 \
rows, and the rest. MLKR instead has scikit-learn's diabetes set and Friedman's three problems, \
and its error is the RMSE of 3-NN regression, in standard deviations of the target. Each side has \
one process for a method, and {SMALL_CAP} s for a fit. Times are totals and errors are means, \
over the splits where both finished; if there are none, ours cover every split. A crash is an \
exception from `fit`, or a metric that is not real and finite. After a time-out, that set's other \
splits are skipped.

| Name | Splits compared | {MEASURES} | Peer's crashes | Peer's time-outs | Our failures |
|{" --- |" * 13}
{{small}}"""


def install_peers() -> None:
    """Build the peers' environment, unless it already holds the pinned versions."""
    check = f"from importlib.metadata import version as v; assert {{n: v(n) for n in {PINS}}}"
    check += f" == {PINS}; v('pandas')"
    if not PEER_PYTHON.exists():
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
    if subprocess.run([PEER_PYTHON, "-c", check], capture_output=True).returncode:
        wanted = ["pandas", *(f"{name}=={pin}" for name, pin in PINS.items())]
        subprocess.run([PEER_PYTHON, "-m", "pip", "install", *wanted], check=True, stdout=2)


def start_worker(learner: Learner, folder: Path, repeats: int) -> subprocess.Popen:
    python = PEER_PYTHON if learner.module in ("mlpack", "metric_learn") else sys.executable
    setting = json.dumps(learner._asdict() | {"folder": str(folder), "repeats": repeats})
    command = [python, Path(__file__).with_name("peer_worker.py"), setting]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def request_fit(worker: subprocess.Popen, data: dict, cap: float) -> dict:
    """One fit's results. Killing the worker is the only way to stop compiled code."""
    with suppress(BrokenPipeError):
        print(json.dumps(data), file=worker.stdin, flush=True)
    if not worker.stdout.readline():
        raise SystemExit(f"The worker failed before it could fit {data['name']}: see above.")
    late = threading.Event()
    timer = threading.Timer(cap, lambda: (late.set(), worker.kill()))
    timer.start()
    try:
        line = worker.stdout.readline()
    finally:
        timer.cancel()
        timer.join()
    if line and json.loads(line)["status"] == "fitted":
        line = worker.stdout.readline()
    if line and not late.is_set():
        return json.loads(line)
    code = worker.wait()
    return {"status": "timed out" if late.is_set() else "crashed", "reason": f"exit code {code}"}


def run(
    learner: Learner, folder: Path, splits: list[dict], cap: float, repeats: int = REPEATS
) -> list[dict]:
    """Fit each split in one worker, which is replaced only if it dies."""
    repeats = repeats if learner.module == "nearfar" else 1
    results: list[dict] = []
    while len(results) < len(splits):
        with start_worker(learner, folder, repeats) as worker:
            try:
                while len(results) < len(splits) and worker.poll() is None:
                    data = splits[len(results)]
                    results.append(result := request_fit(worker, data, repeats * cap))
                    if result["status"] != "done":
                        print(learner.module, learner.name, data, result, file=sys.stderr)
                    if result["status"] == "timed out":  # a set's splits are consecutive
                        rest = [s for s in splits[len(results) :] if s["name"] == data["name"]]
                        results += [{"status": "skipped"}] * len(rest)
            finally:
                worker.kill()
    return results


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def measures(mine: list[dict], theirs: list[dict], error_format: str = "{:.2f}%") -> list[str]:
    """The cells under `MEASURES`. A side with no finished fits gets dashes."""
    times, peaks, errors = ["-"] * 2, ["-"] * 2, ["-"] * 3
    totals = [sum(fit["seconds"] for fit in fits) for fits in (mine, theirs)]
    for side, fits in enumerate([mine, theirs]):
        if fits:
            times[side] = figure(totals[side])
            peaks[side] = f"{max(fit['peak'] for fit in fits):,.0f}"
            errors[side] = error_format.format(fmean(fit["error"] for fit in fits))
            errors[2] = error_format.format(fmean(fit["euclidean"] for fit in fits))
    return [*times, figure(totals[1] / totals[0]) if all(totals) else "-", *peaks, *errors]


def large_row(name: str, folder: Path) -> list[object]:
    learner, peer, data = LARGE[name]
    fits = [run(side, folder, [data], LARGE_CAP)[0] for side in (learner, peer)]
    cells = measures(*([fit] if fit["status"] == "done" else [] for fit in fits))
    for side, fit in enumerate(fits):
        if fit["status"] != "done":
            cells[side] = fit["status"]
    return [name, LIBRARIES[peer.module], *cells]


def small_row(name: str, folder: Path) -> list[object]:
    sets = CONTINUOUS_SETS if name == "MLKR" else small_sets(folder)
    splits = [{"name": data, "seed": seed} for data in sets for seed in SEEDS]
    mine, theirs = (
        run(side, folder, splits, SMALL_CAP) for side in (ours(name), metric_learn(name))
    )
    both = [i for i in range(len(splits)) if mine[i]["status"] == theirs[i]["status"] == "done"]
    finished = [fit for fit in mine if fit["status"] == "done"]
    compared = [mine[i] for i in both] or finished, [theirs[i] for i in both]
    endings = Counter(fit["status"] for fit in theirs)
    return [
        name,
        f"{len(both)} of {len(splits)}",
        *measures(*compared, "{:.3f}" if name == "MLKR" else "{:.2f}%"),
        endings["crashed"],
        f"{endings['timed out']}" + (f" ({n} skipped)" if (n := endings["skipped"]) else ""),
        len(mine) - len(finished),
    ]


def describe_setting() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return (
        f"Measured on {cpu_count()} cores ({models[0] if models else platform.machine()}) with "
        f"Python {platform.python_version()}, scikit-learn {version('scikit-learn')}, mlpack "
        f"{PINS['mlpack']}, and metric-learn {PINS['metric-learn']} on scikit-learn "
        f"{PINS['scikit-learn']}."
    )


def with_row(page: str, cells: list[object]) -> str:
    """The page with this row new or replaced, and the other rows as they were."""
    lines = [*page.splitlines(), "| " + " | ".join(map(str, cells)) + " |"]
    rows = {line.split("|")[1].strip(): line + "\n" for line in lines if line.startswith("| ")}
    large, small = ("".join(rows.get(name, "") for name in names) for names in (LARGE, SMALL))
    return PAGE.format(setting=describe_setting(), large=large, small=small)


def main() -> None:
    names = [*LARGE, *SMALL]
    arguments = parser(__doc__)
    arguments.add_argument(
        "--only",
        nargs="+",
        action="extend",
        choices=names,
        metavar="NAME",
        help=f"run and rewrite only these rows: {', '.join(names)}",
    )
    arguments.add_argument("--output", type=Path, default=ROOT / "docs" / "peer-results.md")
    options = arguments.parse_args()
    if not small_sets(options.data):
        arguments.error(f"{options.data} holds no uci/*.csv")
    install_peers()
    for name in options.only or names:
        cells = (large_row if name in LARGE else small_row)(name, options.data)
        print(*cells, sep=" | ", file=sys.stderr)
        # Saved after each row, so that an interrupted run keeps what it has measured.
        page = options.output.read_text("utf-8") if options.output.exists() else ""
        options.output.write_text(with_row(page, cells), "utf-8")
    print(options.output.read_text("utf-8"), end="")


if __name__ == "__main__":
    main()
