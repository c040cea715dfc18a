"""The page of predict --report: a few rows, each with its reasons and its cases."""

from collections.abc import Mapping, Sequence
from typing import Any

from nearfar.report.rendering import fill
from nearfar.search.account import Account
from nearfar.search.explanation import Explanation, counted_from_one
from nearfar.search.page import Sheet, sheets_as_html
from nearfar.search.reasons import Reason

_NAMING_COLUMNS = 2


def explanation_page(
    why: Explanation,
    carried: Mapping[str, Sequence[Any]],
    source: str,
    label: str,
    coverage: float | None,
) -> str:
    """The first of the `carried` columns, which the model does not read, name the rows."""
    names, sheets = [name for name in carried if name != label][:_NAMING_COLUMNS], []
    for row in range(len(why)):
        account = Account(why[row], coverage or 0.9)
        cells = (str(Reason(name, carried[name][row], 0)) for name in names if carried[name][row])
        title = " · ".join([f"Row {row + 1}", *cells])
        sheets.append(Sheet(account, list(map(counted_from_one, account.cases)), title))
    body = sheets_as_html(sheets, label)
    return fill("explanation.html", source=source, n_rows=len(why), sheets=body)
