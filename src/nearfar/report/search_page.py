"""An adapter's report."""

from typing import Any

from nearfar.adapter.estimator import QueryAdapter
from nearfar.base.arrays import Floats
from nearfar.plot.gains import draw_gains
from nearfar.report.rendering import Section, fill, picture
from nearfar.report.search_assessment import SearchAssessment, interval


def render_search(assessment: SearchAssessment | None, adapter: QueryAdapter, **about: Any) -> str:
    """The whole page. `about` has the `source`, and the `counts` and `notes` of its reading."""
    gains = assessment.comparison.query_gains if assessment else {}
    moved = any(each.any() for each in gains.values())
    return fill(
        "search.html",
        assessment=assessment,
        interval=interval,
        gains={name: _gains(each) for name, each in gains.items()} if moved else {},
        tried=adapter.results_,
        choice=adapter.choice_,
        **about,
    )


def _gains(gains: Floats) -> Section:
    counts = {"better": gains > 0, "same": gains == 0, "worse": gains < 0}
    return {"picture": picture(2.6, draw_gains, gains)} | {
        name: int(rows.sum()) for name, rows in counts.items()
    }
