"""An explanation as HTML that needs no script or picture, for a notebook or a report."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from jinja2 import Template

from nearfar.base.templates import templates_of
from nearfar.base.wording import show_value
from nearfar.search.account import Account
from nearfar.search.explanation import Case, Explanation
from nearfar.search.printing import first_accounts
from nearfar.search.reasons import Step, brief, grouped

_REASONS, _LONGEST_CELL = 8, 120


class Sheet(NamedTuple):
    """One query's part of the page."""

    account: Account
    cases: list[Case]  # the account's, as the reader counts them
    title: str = ""


def as_html(why: Explanation) -> str:
    accounts, others = first_accounts(why)
    return sheets_as_html([Sheet(each, each.cases) for each in accounts], "", others)


def sheets_as_html(sheets: Sequence[Sheet], label: str, ending: str = "") -> str:
    """`label` is what the targets are called, if that is known. Every value is escaped."""
    return _template().render(sheets=sheets, label=label, ending=ending, n_reasons=_REASONS)


@cache
def _template() -> Template:
    environment = templates_of("nearfar.search")
    environment.filters.update(
        value=show_value, bars=_bars, grouped=grouped, brief=lambda v: brief(v, _LONGEST_CELL)
    )
    return environment.get_template("page.html")


def _bars(steps: list[Step]) -> list[tuple[Step, float, float]]:
    """Each with its left end and its length, in percent of the picture's width."""
    low, high = min(step.end for step in steps), max(step.end for step in steps)
    span = high - low if high - low > 1e-9 * abs(high) else float("inf")
    return [
        (
            step,
            100 * (min(step.start, step.end) - low) / span,
            100 * abs(step.end - step.start) / span,
        )
        for step in steps
    ]
