"""adapt: fit a query adapter, measure it on held-out queries, save it, report."""

import shlex
from itertools import count
from pathlib import Path
from typing import Any

from nearfar.adapter.estimator import QueryAdapter
from nearfar.cli.bar import Bar
from nearfar.cli.outputs import check_outputs, write_report
from nearfar.cli.terminal import progress, say
from nearfar.report.search_assessment import N_FOLDS, SearchAssessment, assess_adapter
from nearfar.tables.options import FileOptions
from nearfar.tables.search_files import read_search

_REPORT_COST = 0.2  # in fits


def run(
    queries: Path,
    documents: Path,
    judgements: Path,
    options: FileOptions,
    ids: tuple[str | None, str | None],
    from_zero: bool,
    output: Path | None,
    report: Path | None,
) -> dict[str, Any]:
    check_outputs([], [queries, documents, judgements, *ids], output, report)
    with progress("Reading"):
        files = read_search(queries, documents, judgements, options, ids, 0 if from_zero else 1)
    for note in files.notes:
        say(note)
    say()
    bar, folds = Bar(1 + N_FOLDS + _REPORT_COST * bool(report)), count(1)
    with progress("Fitting on all queries", bar=bar):
        adapter = QueryAdapter().fit(*files.arrays)
    bar.finish_fit()
    with progress("Measuring on held-out queries", bar=bar) as show:

        def after_fit() -> None:
            bar.finish_fit()
            show(f"fold {next(folds)} of {N_FOLDS}")

        assessment = assess_adapter(adapter, files.arrays, after_fit)
    _describe(assessment)
    say()
    say(f"Fitted on all queries: {adapter.choice_}.")
    # The adapter comes first, so that a failure in the report does not lose the fit.
    if output:
        adapter.save(output)
        private = " It holds training queries' vectors, so share it as you would those."
        say(f"Saved {output}.{private * ('local' in adapter.choice_)}")
    if report:
        with progress("Drawing the report", bar=bar):
            from nearfar.report.search_page import render_search

            about = {"source": judgements.name, "counts": files.counts, "notes": files.notes}
            page = render_search(assessment, adapter, **about)
        write_report(page, report)
    if adapter.choice_ != "unchanged" and output:
        name = shlex.quote(str(output))
        say(f"To use it: nearfar transform {name} NEW_QUERIES -o ADAPTED.npy", wrap=False)
    elif adapter.choice_ != "unchanged":
        say("No adapter was saved; add -o ADAPTER.npz to save one.")
    return {
        "data": files.counts | {"notes": files.notes},
        "assessment": assessment and _account(assessment),
        "choice": adapter.choice_,
        "tried": adapter.results_,
        "model": output and str(output),
        "report": report and str(report),
    }


def _describe(found: SearchAssessment | None) -> None:
    if found is None:
        say("No gain was measured, because too few queries can be held out.")
        return
    say(f"{found.headline}.", "bold")
    for sentence in found.sentences:
        say(f"  {sentence}")
    for caution in found.cautions:
        say(caution, "yellow")
    say(found.method, "dim")


def _account(found: SearchAssessment) -> dict[str, Any]:
    return {
        "k": found.comparison.k,
        "counts": found.comparison.counts,
        "results": found.comparison.results,
        "outcome": found.outcome,
        "cautions": found.cautions,
        "method": found.method,
        "verdict": found.headline,
    }
