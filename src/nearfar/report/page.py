"""A metric's report: one HTML page that needs no other file."""

from collections.abc import Sequence
from typing import Any

from nearfar.metric import Metric
from nearfar.plot import measures
from nearfar.report import sections
from nearfar.report.assessment import Assessment
from nearfar.report.rendering import fill
from nearfar.tables.training_file import TrainingFile

_MOST_COLUMNS = 10


def render(
    assessment: Assessment | None,
    file: TrainingFile,
    metric: Metric,
    *,
    source: str,
    method: str,
    notes: Sequence[str],
) -> str:
    """The whole page, for the `metric` fitted on all of `file`."""
    shares = measures.column_shares(metric, file.rows) if metric.components.any() else []
    return fill(
        "page.html",
        source=source,
        method=method,
        notes=notes,
        label=file.label,
        n_rows=len(file.table),
        n_columns=file.n_columns,
        n_dimensions=len(metric.components),
        unit_length=metric.normalize,
        columns=shares[:_MOST_COLUMNS],
        other_columns=shares[_MOST_COLUMNS:],
        assessment=assessment,
        **(_held_out_sections(assessment) if assessment else {}),
    )


def _held_out_sections(assessment: Assessment) -> dict[str, Any]:
    names = assessment.class_names
    # Under a zero metric every row ties, so no class is the nearest.
    has_nearest = any(split.after.any() for split in assessment.splits)
    return {
        "has_classes": bool(names),
        "maps": sections.maps(assessment, names),
        "curve": sections.curve(assessment),
        "distances": sections.distances(assessment),
        "confusions": sections.confusions(assessment, names) if names and has_nearest else None,
    }
