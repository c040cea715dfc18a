"""Which of a table's dates says when each row came."""

import numpy as np

from nearfar.base.wording import quoted, suggestion
from nearfar.encoding.columns.date import DateColumn
from nearfar.encoding.columns.number import NumberColumn
from nearfar.encoding.encoded import Encoded
from nearfar.encoding.text import matching_names, tidy

_IN_ORDER = 0.95  # the correlation of the dates' ranks with the rows' positions


def find_time(rows: Encoded, time: str | None, in_order: bool = False) -> int | None:
    """The place of the column that `time` names, which may also be one of numbers.

    For "auto" it is the date that orders the rows; or else, unless they must be `in_order`, the
    one that reaches latest.
    """
    if time is None:
        return None
    if time != "auto":
        names = [c.name if isinstance(c, NumberColumn) else "" for c in rows.encoding.columns]
        if len(matches := matching_names(tidy(time), names)) != 1:
            hint = suggestion(time, filter(None, names)) if any(names) else "X has none."
            raise ValueError(
                f"time is {quoted(time)}, but no such column of dates or numbers is used; {hint}"
            )
        return names.index(matches[0])
    found = {}
    for place, (column, values) in enumerate(rows.items()):
        if isinstance(column, DateColumn) and np.mean(known := ~np.isnan(values)) > 0.5:
            ranks = np.searchsorted(np.sort(values[known]), values[known])
            order = abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) if ranks.any() else 0
            if order > _IN_ORDER or (ranks.any() and not in_order):
                found[place] = order * (order > _IN_ORDER), np.median(values[known])
    return max(found, key=found.__getitem__, default=None)
