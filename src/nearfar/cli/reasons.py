"""The main reasons for each prediction, as columns of predict's output."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearfar.base.wording import show_value
from nearfar.search.account import Account
from nearfar.search.explanation import Explanation
from nearfar.tables.writing import Piece

_REASONS, _DIGITS = 3, 15


def reason_columns(
    why: Explanation, of_classes: bool, n_rows: int, show: Callable[[int], None]
) -> Piece:
    """They are empty after the first `n_rows`. `show` is told how many of those are done."""
    if Account(why[0]).obstacle:
        return {}

    def texts() -> Any:
        return np.full(len(why), "", dtype=object)

    def numbers() -> Any:
        return np.full(len(why), np.nan)

    piece = ({"explained_class": texts()} if of_classes else {}) | {"base_value": numbers()}
    for place in range(1, min(_REASONS, len(why.columns)) + 1):
        piece |= {f"reason{place}_column": texts(), f"reason{place}_value": texts()}
        piece[f"reason{place}_contribution"] = numbers()
    piece["other_contributions"] = numbers()
    for row in range(min(n_rows, len(why))):
        one = why[row]
        reasons = one.reasons(len(why.columns))
        cells: list[Any] = [*[str(one.explained_class)] * of_classes, one.base_value]
        for column, value, size in reasons[:_REASONS]:
            cells += [column, "" if value in (None, ...) else show_value(value, _DIGITS), size]
        cells.append(sum(each.contribution for each in reasons[_REASONS:]))
        for column, cell in zip(piece.values(), cells, strict=True):
            column[row] = cell
        show(row + 1)
    return piece
