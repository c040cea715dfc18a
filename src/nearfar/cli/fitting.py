"""The fit and demo commands: say what was read, measure the gain, save the metric, report."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from nearfar.cli.methods import make_learners, name_of, suit, take_unlabeled
from nearfar.cli.outputs import check_outputs
from nearfar.cli.terminal import progress, say
from nearfar.cli.training import Sources, Training
from nearfar.files import replacing
from nearfar.fitting import Learner
from nearfar.report.assessment import Assessment, assess
from nearfar.tables.table import Table
from nearfar.tables.wording import count

_DEMO_MARK = "\n<!-- Written by nearfar demo, which may replace it. -->\n"
_SCORES = "scoring", "plain", "standardised", "learned", "gain", "low", "high"
_ACCOUNT = "n_held_out", "n_repeated", "method", "verdict"


def fit(
    sources: Sources, method: str, settings: list[str], output: Path | None, report: Path | None
) -> dict[str, Any]:
    [learner] = make_learners([method], settings)
    check_outputs([output, report], sources.files)
    name = name_of(learner)
    sources = replace(sources, continuous=sources.continuous or name == "MLKR")
    training = sources.read(take_unlabeled([learner]), optional=name == "Covariance")
    result = _run(training, learner, output, report)
    if output:
        model = shlex.quote(str(output))
        say(f"To use it: nearfar neighbors {model} DATA (or transform, or export)")
    else:
        say("No model was saved; add -o MODEL.npz to save one.")
    return result


def demo(method: str, settings: list[str], output: Path | None, report: Path) -> dict[str, Any]:
    from sklearn.datasets import load_wine

    [learner] = make_learners([method], settings)
    check_outputs([output, report], [])
    if report.exists() and not report.read_bytes().endswith(_DEMO_MARK.encode()):
        raise ValueError(f"{report} exists and is not the demo's; give --report another name.")
    data = load_wine()
    columns = dict(zip(data.feature_names, data.data.T, strict=True))
    table = Table(columns, "cultivar", data.target_names.astype(object)[data.target], {})
    result = _run(Training(table, "scikit-learn's wine data"), learner, output, report, _DEMO_MARK)
    say("For your own table: nearfar fit DATA --label COLUMN -o MODEL.npz --report FILE.html")
    return result


def _run(
    training: Training, learner: Learner, output: Path | None, report: Path | None, mark: str = ""
) -> dict[str, Any]:
    table, name = training.table, name_of(learner)
    data = training.describe()
    suit(learner, training.kind)
    assessment = None
    if training.kind != "nothing":
        with progress("Measuring on held-out rows"):
            assessment = assess(table, learner, training.constraints)
    say()
    _describe(assessment, name)
    say()
    result = {
        "data": data,
        "method": name,
        "assessment": assessment and {key: getattr(assessment, key) for key in _SCORES + _ACCOUNT},
        "choice": None,
        "dimensions": None,
        "model": output and str(output),
        "report": report and str(report),
    }
    if not (output or report or name == "AutoMetric"):
        return result

    encoding, X = table.encode()
    with progress("Fitting on all rows"):
        learner.fit(X, table.labels, constraints=training.constraints)
    metric = replace(learner.metric_, encoding=encoding, feature_names=encoding.outputs)
    if choice := getattr(learner, "choice_", None):
        say(f"On all rows, {name} chose: {choice}.")
    # The model comes first, so that a failure in the report does not lose the fit.
    if output:
        metric.save(output)
        say(
            f"Saved {output}: fitted on all {count(len(X), 'row')}, it maps "
            f"{count(len(table.columns), 'column')} to "
            f"{count(len(metric.components), 'dimension')}."
        )
    if report:
        with progress("Drawing the report"):
            from nearfar.report.page import render

            method = f"{name} ({choice})" if choice else name
            page = render(
                assessment,
                table,
                metric,
                source=training.source,
                method=method,
                notes=training.notes(),
            )
        with replacing(report) as stream:
            stream.write((page + mark).encode(errors="backslashreplace"))
        say(f"Wrote the report to {report}; open it in a browser.")
    return result | {"choice": choice, "dimensions": len(metric.components)}


def _describe(assessment: Assessment | None, method: str) -> None:
    if assessment is None:
        say("No gain was measured, because there is nothing that can be held out and scored.")
        return
    say(f"Held-out {assessment.score_name}:", "bold")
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
