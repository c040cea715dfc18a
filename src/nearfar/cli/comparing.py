"""The compare command."""

from pathlib import Path
from typing import Any

import numpy as np

from nearfar.base.parameters import check
from nearfar.cli.errors import describe, was_interrupted
from nearfar.cli.methods import make_learners, methods, name_of, suit, take_unlabeled
from nearfar.cli.outputs import describe_written, table_target
from nearfar.cli.sources import Sources
from nearfar.cli.terminal import progress, say, say_table
from nearfar.cli.training import Training
from nearfar.evaluation import compare
from nearfar.evaluation.comparison import Comparison
from nearfar.fitting import Learner
from nearfar.report.folds import related_in
from nearfar.report.hold_out import labels_of
from nearfar.scoring.criterion import SCORING
from nearfar.tables.writing import Piece, write_table

_USUAL = {
    "classes": ["autometric", "llml", "nca", "lmnn", "lfda"],
    "target": ["autometric", "mlkr"],
    "pairs": ["autometric", "llml", "itml", "mmc", "rca"],
    "ratings": ["autometric", "ratingmetric", "lsml"],
    "triplets": ["autometric", "lrmlmr", "lmnn", "scml", "lsml"],
}
_NUMBERS = "score", "gain", "low", "high", "seconds"


def run(
    sources: Sources,
    names: list[str],
    settings: list[str],
    scoring: str,
    n_folds: int,
    output: Path | None,
) -> dict[str, Any]:
    names = [name for text in names for name in text.lower().replace(",", " ").split()]
    everything = "all" in names
    # The usual methods depend on the table, but a slip should be refused before it is read.
    candidates = make_learners(list(methods()) if everything or not names else names, settings)
    with table_target(output, sources.files) as target:
        training = sources.read(take_unlabeled(candidates), sparse=True)
        data = training.describe()
        if not names:
            candidates = make_learners(_USUAL[training.kind], settings)
            take_unlabeled(candidates)
        check("--scoring", scoring, SCORING)
        comparison, failures = _compare_each(candidates, training, scoring, n_folds)
        if len(failures) == len(candidates):
            raise ValueError(f"No method could be fitted: {next(iter(failures.values()))}")
        rows = _rows(comparison, failures)
        written = target and describe_written(write_table(target, [_columns(rows)]), target)
    return {
        "data": data,
        "scoring": comparison.scoring,
        "guess": comparison.guess,
        "folds": n_folds,
        "baseline": comparison.baseline,
        "results": rows,
        "output": written,
    }


def _compare_each(
    learners: list[Learner], training: Training, scoring: str, n_folds: int
) -> tuple[Comparison, dict[str, str]]:
    """One at a time, on the same folds, so that a failure or Ctrl-C keeps what is finished."""
    file, target = training.file, "continuous" if training.kind == "target" else "auto"
    groups = (
        related_in(file, labels_of(file)) if training.kind in ("classes", "target") else file.groups
    )

    def beside_plain(named: dict[str, Learner]) -> Comparison:
        return compare(
            named,
            file.rows,
            file.labels if training.constraints is None else None,
            constraints=training.constraints,
            groups=groups,
            scoring=scoring,
            target=target,
            cv=n_folds,
        )

    with progress("Scoring plain distance"):
        comparison = beside_plain({})
    failures = {}
    try:
        for number, learner in enumerate(learners, start=1):
            name = name_of(learner)
            try:
                suit(learner, training.kind)
                with progress(f"Method {number} of {len(learners)}, {name}"):
                    comparison.results[name] = beside_plain({name: learner}).results[name]
            except Exception as error:
                if was_interrupted(error):
                    raise
                failures[name] = describe(error)
    finally:
        _show(comparison, failures, n_folds)
    return comparison, failures


def _rows(comparison: Comparison, failures: dict[str, str]) -> list[dict[str, Any]]:
    ranked = sorted(comparison.results.items(), key=lambda item: -item[1]["score"])
    nothing = dict.fromkeys(_NUMBERS, np.nan) | {"better": False}
    return [{"method": name, **row, "failure": None} for name, row in ranked] + [
        {"method": name, **nothing, "failure": failure} for name, failure in failures.items()
    ]


def _columns(rows: list[dict[str, Any]]) -> Piece:
    return {
        "method": np.array([row["method"] for row in rows], dtype=object),
        **{name: np.array([row[name] for row in rows]) for name in (*_NUMBERS, "better")},
        "failure": np.array([row["failure"] or "" for row in rows], dtype=object),
    }


def _show(comparison: Comparison, failures: dict[str, str], n_folds: int) -> None:
    lines = [["method", comparison.scoring, "gain", "95% interval", "seconds", ""]]
    for row in _rows(comparison, {}):
        gain = [f"{row['gain']:+.3f}", f"{row['low']:+.3f} to {row['high']:+.3f}"]
        lines.append(
            [
                row["method"],
                f"{row['score']:.3f}",
                *(["", "baseline"] if row["method"] == comparison.baseline else gain),
                f"{row['seconds']:.2f}",
                "better" if row["better"] else "worse" if row["high"] < -1e-12 else "",
            ]
        )
    say()
    say_table(lines, [False, True, True, True, True, False])
    if comparison.guess is not None:
        say(f"Guessing the commonest class scores {comparison.guess:.3f}.")
    say(f"Means of {n_folds} folds. A gain whose interval includes 0 may be chance.", "dim")
    for name, failure in failures.items():
        say(f"{name} failed: {failure}", "yellow")
