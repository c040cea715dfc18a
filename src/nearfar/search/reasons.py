"""Why an answer is as high or as low as it is."""

import math
import re
from typing import Any, NamedTuple, Protocol

from nearfar.base.arrays import Floats
from nearfar.base.wording import count, show_value

DIGITS = 6  # of a user's own value


class Ends(NamedTuple):
    """Where one query's contributions lead from, and to."""

    base_value: float
    answer: float
    explained_class: Any  # whose probability the answer is; None for a number


class Breakdowns(Protocol):
    """What a predictor gives its explanation, so that it can break answers down when asked."""

    @property
    def obstacle(self) -> str:
        """Why it cannot, or ""."""

    def ends(self, query: int) -> Ends: ...

    def contributions(self, query: int) -> Floats: ...


class Reason(NamedTuple):
    """A column's part in an answer."""

    column: str
    value: Any  # the query's; None for a gap, and an ellipsis for a vector
    contribution: float

    def __str__(self) -> str:
        return self.column if self.value is ... else f"{self.column} = {brief(self.value)}"


class Step(NamedTuple):
    """A line of a waterfall. The first and the last are levels, which start where they end."""

    label: str
    amount: str
    start: float
    end: float
    is_level: bool = False


def waterfall(ends: Ends, reasons: list[Reason], n_columns: int) -> list[Step]:
    """From the base value, by these reasons and then by all other columns, to the answer."""
    base, answer, name = ends
    moves = [(str(reason), reason.contribution) for reason in reasons]
    if n_others := n_columns - len(moves):
        rest = answer - base - sum(size for _, size in moves)
        moves.append((count(n_others, "other column"), rest))
    noun = "prediction" if name is None else f"probability of {brief(name)}"
    pattern = ".1%" if name is not None else _pattern(ends, abs(reasons[0].contribution))
    steps = [Step(f"average {noun}", f"{base:z{pattern}}", base, base, True)]
    for label, size in moves:
        steps.append(Step(label, f"{size:+z{pattern}}", steps[-1].end, steps[-1].end + size))
    return [*steps, Step(f"this row's {noun}", f"{answer:z{pattern}}", answer, answer, True)]


def brief(value: Any, longest: int = 40) -> str:
    text = show_value(value, DIGITS)
    return text if len(text) <= longest else f"{text[:longest]}..."


def grouped(text: str) -> str:
    """With the thousands of its numbers marked."""
    return re.sub(r"(?<![\d.])\d{4,}", lambda digits: f"{int(digits[0]):,}", text)


def _pattern(ends: Ends, largest: float) -> str:
    """The same decimals for all: 4 digits of the answer, and at least 2 of the largest reason."""
    level = max(abs(ends.base_value), abs(ends.answer))
    size = min(max(level, largest), 100 * largest) if largest > 1e-9 * level else level
    return f".{max(3 - math.floor(math.log10(size)), 0)}f" if 1e-6 < size < 1e15 else ".4g"
