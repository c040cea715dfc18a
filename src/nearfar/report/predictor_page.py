"""A predictor's report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nearfar.base.wording import listed, show_value
from nearfar.encoding.columns.text import TextColumn
from nearfar.encoding.table import Table
from nearfar.plot import checks, drawing, measures
from nearfar.plot.stretch import Stretch, stretches
from nearfar.predictors.predictor import Predictor
from nearfar.report.examples import doubtful_examples, examples
from nearfar.report.predictor_assessment import PredictorAssessment
from nearfar.report.rendering import Section, fill, picture

_MOST_CURVES, _MOST_CLASSES = 6, 4
_MOST_AUDITED = 50_000  # rows; a search for each of more would outlast the fits


def render_predictor(
    assessment: PredictorAssessment | None,
    table: Table,
    model: Predictor,
    *,
    source: str,
    method: str,
    notes: Sequence[str],
) -> str:
    """The whole page, for a predictor that was fitted on all of `table`."""
    metric, doubts = model.metric_, model.audit() if len(table) <= _MOST_AUDITED else None
    found = stretches(metric, table, _MOST_CURVES)
    return fill(
        "predictor.html",
        show=show_value,
        source=source,
        method=method,
        notes=notes,
        has_text=any(isinstance(column, TextColumn) for column in table.encoding.columns),
        label=table.encoding.label,
        n_rows=len(table),
        n_columns=len(metric.encoding.sources[0] if metric.encoding else metric.center),
        stretches=[(each, None if each.named else _curve(each)) for each in found],
        assessment=assessment,
        calibration=assessment and (_classes if assessment.names else _targets)(assessment),
        examples=assessment and examples(assessment, table),
        doubtful=doubts and doubtful_examples(doubts, table, metric),
        unusual=doubts and listed(map(str, doubts.unusual + 1)),
    )


def _curve(stretch: Stretch) -> str:
    return picture(2.0, drawing.draw_stretch, stretch.values, stretch.distances, width=3.4)


def _classes(assessment: PredictorAssessment) -> Section:
    def one(number: int) -> dict[str, Any]:
        chances, hits = assessment.predicted[:, number], assessment.actual == number
        return {
            "name": (assessment.names or [])[number],
            "picture": picture(3.1, drawing.draw_reliability, checks.reliability(chances, hits)),
            "n_rows": int(hits.sum()),
            "expected": float(chances.sum()),
            "n_found": int(np.sum(assessment.predicted[hits].argmax(axis=1) == number)),
            "chances": (chances[hits].mean(), chances[~hits].mean() if not hits.all() else 0.0),
        }

    return {"classes": list(map(one, checks.classes_to_check(assessment.actual, _MOST_CLASSES)))}


def _targets(assessment: PredictorAssessment) -> Section:
    actual, marked = assessment.actual, 0.9 in assessment.intervals
    inside = assessment.inside(0.9) if marked else np.ones(len(actual), bool)
    rows = measures.sample(np.arange(len(actual)))

    def draw(ax: Axes) -> None:
        drawing.draw_predictions(ax, assessment.predicted[rows], actual[rows], inside[rows])

    coverages = [
        (coverage, assessment.held(coverage), np.median(np.diff(limits)))
        for coverage, limits in assessment.intervals.items()
    ]
    return {"picture": picture(3.3, draw), "marked": marked, "n_rows": len(rows), "held": coverages}
