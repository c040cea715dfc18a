"""fit --predictor: measure a predictor beside its rivals, save it, report."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.base.parameters import check
from nearfar.base.wording import count
from nearfar.cli.bar import Bar
from nearfar.cli.cases import say_cases
from nearfar.cli.methods import make_learners, name_of, suit, take_unlabeled
from nearfar.cli.outputs import check_outputs, write_report
from nearfar.cli.quantities import settle_label
from nearfar.cli.scores import say_details
from nearfar.cli.sources import Sources
from nearfar.cli.terminal import progress, say, say_table
from nearfar.cli.training import Training
from nearfar.fitting import Learner
from nearfar.predictors.classifier import NeighborClassifier
from nearfar.predictors.regressor import NeighborRegressor
from nearfar.predictors.training_set import curves_unless_embedding
from nearfar.report.examples import examples
from nearfar.report.hold_out import hold_out, labels_of
from nearfar.report.prediction_scores import Scores
from nearfar.report.predictor_assessment import (
    PredictorAssessment,
    Rival,
    assess_predictor,
    fit_predictor,
)
from nearfar.scoring.criterion import SCORING

_REPORT_COST = 0.5  # in fits


def choose_learner(method: str | None, settings: list[str]) -> Learner | None:
    """None leaves the choice to the predictor."""
    return make_learners([method or "tablemetric"], settings)[0] if method or settings else None


def fit(
    sources: Sources,
    method: str | None,
    settings: list[str],
    output: Path | None,
    report: Path | None,
    scoring: str,
    no_time: bool = False,
    no_trees: bool = False,
) -> dict[str, Any]:
    if sources.pairs or sources.triplets or sources.options.label is None:
        raise ValueError("--predictor needs --label COLUMN, and takes no --pairs or --triplets.")
    learner = choose_learner(method, settings)
    check("--scoring", scoring, SCORING)
    if learner and getattr(learner, "scoring", None) == "auto":
        learner.set_params(scoring=scoring)
    elif scoring != "auto":
        raise ValueError("With --predictor, --scoring is only for --method autometric to maximise.")
    check_outputs([], sources.files, output, report)
    if (learner and name_of(learner) == "MLKR") or scoring == "knn_r2":
        sources = replace(sources, continuous=True)
    automatic = learner is None and not sources.options.curves
    if learner is None or name_of(learner) == "TableMetric":
        sources = sources.with_curves()
    training = sources.read(take_unlabeled([learner] if learner else []))
    file = settle_label(training.file)
    file = replace(file, time=None) if no_time else file
    if automatic:
        file = replace(file, table=curves_unless_embedding(file.table))
    result = run(replace(training, file=file), learner, output, report, trees=not no_trees)
    if output:
        say(f"To use it: nearfar predict {shlex.quote(str(output))} NEW --explain")
    else:
        say("No model was saved; add -o MODEL.npz to save one.")
    return result


def run(
    training: Training,
    learner: Learner | None,
    output: Path | None,
    report: Path | None,
    mark: str = "",
    with_example: bool = False,
    trees: bool = True,
) -> dict[str, Any]:
    file, data = training.file, training.describe(at_random=False)
    kind = NeighborRegressor if file.continuous else NeighborClassifier
    model, method = kind(trees=trees and "auto", verbose=1), kind.__name__
    if learner:
        suit(learner, training.kind)
        model, method = model.set_params(metric=learner), f"{method} on {name_of(learner)}"
    held_out, assessment = hold_out(file), None
    if (
        held_out and not held_out.latest
    ):  # the latest rows have as many new groups as later ones will
        training.warn_of_related_rows()
    bar = Bar(
        len(held_out.folds if held_out else ())
        + bool(output or report)
        + _REPORT_COST * bool(report)
    )
    say()
    if held_out:
        with progress("Measuring on held-out rows", bar=bar):
            assessment = assess_predictor(file, model, held_out, bar.finish_fit)
        _describe(assessment)
    else:
        say("No error was measured, because too few rows can be held out.")
    if assessment and with_example:
        row = examples(assessment, file.table)[0]
        say()
        say(f"Held-out row {row.row}: predicted {row.prediction}, in truth {row.actual}.", "bold")
        if row.split:
            say(row.split)
        say_cases(row.cases, str(file.label))
    say()
    if output or report:
        with progress("Fitting on all rows", bar=bar):
            fitted = fit_predictor(model, file, np.arange(len(file.table)))
        bar.finish_fit()
    # The model comes first, so that a failure in the report does not lose the fit.
    if output:
        fitted.save(output)
        held = count(int(labels_of(file).known.sum()), "training row")
        say(f"Saved {output}. It holds the {held}, so share it as you would the data.")
    if report:
        with progress("Drawing the report", bar=bar):
            from nearfar.report.predictor_page import render_predictor

            notes = [*training.notes(), *filter(None, [training.credit])]
            about: Any = {"source": training.source, "method": method, "notes": notes}
            page = render_predictor(assessment, file.table, fitted, **about)
        write_report(page + mark, report)
    return {
        "data": data,
        "predictor": kind.__name__,
        "method": name_of(learner) if learner else "auto",
        "assessment": assessment and _account(assessment),
        "model": output and str(output),
        "report": report and str(report),
    }


def _describe(found: PredictorAssessment) -> None:
    forms: dict[str, Any] = {
        "mae": found.as_error,
        "accuracy": "{:.1%}".format,
        "auc": "{:.3f}".format,
    }
    titles = {"mae": "MAE", "accuracy": "right", "auc": "AUC"}
    keys = [key for key in titles if key in found.scores]

    def shown(scores: Scores) -> list[str]:
        return [found.as_error(scores["error"]), *(forms[key](scores[key]) for key in keys)]

    lines = [["", "error", "difference", "95% interval", *(titles[key] for key in keys)]]
    for rival in found.rivals.values():
        gap, (error, *others) = (
            (found.as_error(rival.difference, "+"), found.as_interval(rival)),
            shown(rival.scores),
        )
        lines.append([f"  {rival.title}", error, *gap, *others])
    error, *others = shown(found.scores)
    lines.append(["  This predictor", error, "", "", *others])
    meaning = "the error of the probabilities; " * bool(found.names)
    say(f"Held-out {found.error_name} ({meaning}lower is better):", "bold")
    say_table(lines, [False, *[True] * (len(lines[0]) - 1)])
    say(f"{found.headline}.", "bold")
    if 0.9 in found.intervals:
        say(f"Its 90% intervals held {found.held(0.9):.1%} of the true values.")
    say_details(found.scores, found.as_error)
    say(found.method)


def _account(found: PredictorAssessment) -> dict[str, Any]:
    def rival(own: Rival) -> dict[str, Any]:
        gap = {key: getattr(own, key) for key in ("difference", "low", "high", "outcome")}
        return {"name": own.name, "accuracy": None, **own.scores, **gap}

    return {
        "error_name": found.error_name,
        "accuracy": None,
        **found.scores,
        "rivals": {key: rival(each) for key, each in found.rivals.items()},
        "coverage": {str(share): found.held(share) for share in found.intervals},
        "n_held_out": len(found.actual),
        "latest": found.held_out.latest,
        "method": found.method,
        "verdict": found.headline,
    }
