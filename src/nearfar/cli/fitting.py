"""The fit command: say what was read, measure the gain, save the metric, report."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.base.parameters import check
from nearfar.base.wording import count
from nearfar.cli.methods import make_learners, name_of, suit, take_unlabeled
from nearfar.cli.outputs import check_outputs, write_report
from nearfar.cli.sources import Sources
from nearfar.cli.terminal import progress, say
from nearfar.cli.training import Training
from nearfar.fitting import Learner
from nearfar.report.assessment import Assessment, assess, fit_rows
from nearfar.scoring.criterion import SCORING
from nearfar.supervision import Pairs

_SCORES = "scoring", "guess", "plain", "standardised", "learned", "gain", "low", "high"
_ACCOUNT = "n_held_out", "n_repeated", "method", "verdict"


def fit(
    sources: Sources,
    method: str,
    settings: list[str],
    output: Path | None,
    report: Path | None,
    scoring: str,
) -> dict[str, Any]:
    [learner] = make_learners([method], settings)
    check("--scoring", scoring, SCORING)
    if getattr(learner, "scoring", None) == "auto":
        learner.set_params(scoring=scoring)
    check_outputs([], sources.files, output, report)
    name = name_of(learner)
    sources = replace(
        sources, continuous=sources.continuous or name == "MLKR" or scoring == "knn_r2"
    )
    sources = sources.with_curves() if name == "TableMetric" else sources
    training = sources.read(take_unlabeled([learner]), optional=name == "Covariance", sparse=True)
    result = run(training, learner, output, report, scoring=scoring)
    if output:
        model = shlex.quote(str(output))
        say(f"To use it: nearfar neighbors {model} DATA (or transform, or export)")
        if training.kind == "pairs" and result["threshold"] is not None:
            say(f"To list duplicates: nearfar neighbors {model} DATA --within")
        elif training.kind == "pairs":
            say("It has no threshold for --within: that takes autometric, and pairs of both kinds.")
        if training.kind == "pairs" and training.file.table.left_out:
            say(
                "To compare misspelt names, turn them into numbers: see 'Match records' in the "
                "manual."
            )
    else:
        say("No model was saved; add -o MODEL.npz to save one.")
    return result


def run(
    training: Training,
    learner: Learner,
    output: Path | None,
    report: Path | None,
    mark: str = "",
    scoring: str = "auto",
) -> dict[str, Any]:
    file, table, name = training.file, training.file.table, name_of(learner)
    data = training.describe()
    suit(learner, training.kind)
    assessment = None
    if training.kind != "nothing":
        with progress("Measuring on held-out rows"):
            assessment = assess(file, learner, training.constraints, scoring)
    say()
    _describe(assessment, name)
    say()
    result = {
        "data": data,
        "method": name,
        "assessment": assessment and {key: getattr(assessment, key) for key in _SCORES + _ACCOUNT},
        "choice": None,
        "dimensions": None,
        "threshold": None,
        "model": output and str(output),
        "report": report and str(report),
    }
    if not (output or report or name == "AutoMetric"):
        return result

    with progress("Fitting on all rows"):
        fitted = fit_rows(learner, file, training.constraints, np.arange(len(table)))
    if getattr(fitted, "diagonal", False) and isinstance(pairs := training.constraints, Pairs):
        # One weight a column is too little to learn the pairs by heart, so they can serve again.
        A, B = (file.rows[rows] for rows in pairs.indices.T)
        fitted.calibrate_threshold(A, B, pairs.similar, strategy="f_beta")
    metric = file.named(fitted.metric_)
    if choice := getattr(fitted, "choice_", None):
        say(f"On all rows, {name} chose: {choice}.")
    if isinstance(training.constraints, Pairs) and metric.squared_threshold is not None:
        _describe_threshold(fitted, file.rows, training.constraints)
    # The model comes first, so that a failure in the report does not lose the fit.
    if output:
        metric.save(output)
        say(
            f"Saved {output}: fitted on all {count(len(table), 'row')}, it maps "
            f"{count(file.n_columns, 'column')} to "
            f"{count(len(metric.components), 'dimension')}."
        )
    if report:
        with progress("Drawing the report"):
            from nearfar.report.page import render

            method = f"{name} ({choice})" if choice else name
            page = render(
                assessment,
                file,
                metric,
                source=training.source,
                method=method,
                notes=training.notes(),
            )
        write_report(page + mark, report)
    squared = metric.squared_threshold
    return result | {
        "choice": choice,
        "dimensions": len(metric.components),
        "threshold": None if squared is None else squared**0.5,
    }


def _describe(assessment: Assessment | None, method: str) -> None:
    if assessment is None:
        say("No gain was measured, because there is nothing that can be held out and scored.")
        return
    say(f"Held-out {assessment.score_name}:", "bold")
    if assessment.guess is not None:
        say(f"  {'Guessing the commonest class':<30}{assessment.as_score(assessment.guess):>7}")
    say(f"  {'Before, columns as given':<30}{assessment.as_score(assessment.plain):>7}")
    say(f"  {'Before, columns standardised':<30}{assessment.as_score(assessment.standardised):>7}")
    say(f"  {f'After, with {method}':<30}{assessment.as_score(assessment.learned):>7}", "bold")
    say(assessment.verdict)
    say(assessment.method, "dim")
    if assessment.n_repeated:
        say(
            f"Repeats of training rows among the held-out rows: {assessment.n_repeated:,}, so the "
            "score on new rows may be lower.",
            "yellow",
        )


def _describe_threshold(fitted: Learner, rows: Any, pairs: Pairs) -> None:
    A, B = (fitted.transform(rows[ends]) for ends in pairs.indices.T)
    limit = fitted.metric_.squared_threshold or 0.0
    under = np.sum((A - B) ** 2, axis=1) < limit
    right, wrong = np.sum(under & pairs.similar), np.sum(under & ~pairs.similar)
    say(
        f"Its threshold of {limit**0.5:.4g} takes in {right:,} of your "
        f"{count(int(pairs.similar.sum()), 'similar pair')}, and {wrong:,} of the others. It "
        "learned from these, so it may do worse on new pairs."
    )
