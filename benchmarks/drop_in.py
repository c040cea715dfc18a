"""The same scripts under metric-learn and under nearfar.compat.metric_learn.

Installs metric-learn into .venv-peers. The score is on held-out rows: the estimator's own `score`
where it has one, and else the accuracy of 3-NN, or for MLKR its R^2. Times are totals and scores
are means, over the splits where both sides finished.
"""

import json
import subprocess
import sys
from pathlib import Path
from statistics import fmean, stdev

from common import parser, print_header, print_row
from peers import PEER_PYTHON, describe_setting, figure, install_peers

SETS = ["balance", "glass", "iris", "pima", "thyroid", "wine"]
SEEDS, CAP = [0, 1], 5
FROM_CONSTRAINTS = ["ITML", "LSML", "MMC", "RCA", "SCML", "SDML"]
NAMES = ["Covariance", "LFDA", "LMNN", "MLKR", "NCA"] + [
    name + ending for name in FROM_CONSTRAINTS for ending in ("", "_Supervised")
]


def fits(ours: bool, names: list[str], folder: Path, seeds: list[int]) -> list[dict]:
    settings = {"names": names, "folder": str(folder), "sets": SETS, "seeds": seeds, "cap": CAP}
    command = [
        sys.executable if ours else PEER_PYTHON,
        Path(__file__).with_name("drop_in_scripts.py"),
        "nearfar.compat.metric_learn" if ours else "metric_learn",
        json.dumps(settings),
    ]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def cells(mine: list[dict], theirs: list[dict]) -> list[object]:
    both = [
        (a, b) for a, b in zip(mine, theirs, strict=True) if a["status"] == b["status"] == "done"
    ]
    unfinished = [sum(fit["status"] != "done" for fit in side) for side in (mine, theirs)]
    if len(both) < 2:
        return [f"{len(both)} of {len(mine)}", *["-"] * 6, *unfinished]
    sides = list(zip(*both, strict=True))
    times = [sum(fit["seconds"] for fit in side) for side in sides]
    gains = [a["score"] - b["score"] for a, b in both]
    return [
        f"{len(both)} of {len(mine)}",
        *map(figure, [*times, times[1] / times[0]]),
        *(f"{fmean(fit['score'] for fit in side):.4f}" for side in sides),
        f"{fmean(gains):+.4f} ± {stdev(gains) / len(gains) ** 0.5:.4f}",
        *unfinished,
    ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=NAMES, metavar="NAME", default=NAMES)
    arguments.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    options = arguments.parse_args()
    install_peers()
    print(describe_setting())
    print_header(
        *["Estimator", "Splits compared", "Our seconds", "Peer's seconds", "Speed-up"],
        *["Our score", "Peer's score", "Gain ± standard error"],
        *[f"{side} failed or over {CAP} s" for side in ("Ours", "Peer's")],
    )
    sides = [fits(ours, options.only, options.data, options.seeds) for ours in (True, False)]
    for name in options.only:
        print_row(name, *cells(*([fit for fit in side if fit["name"] == name] for side in sides)))


if __name__ == "__main__":
    main()
