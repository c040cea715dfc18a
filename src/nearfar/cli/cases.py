"""The cases behind a prediction, in words."""

from nearfar.base.wording import show_value
from nearfar.cli.terminal import say_table
from nearfar.search.explanation import Case

_COLUMNS = 3


def differences(case: Case) -> str:
    return "; ".join(map(str, case.differences[:_COLUMNS])) or "nothing"


def say_cases(cases: list[Case], label: str) -> None:
    """Their rows must already count from 1."""
    named = any(case.id != case.row for case in cases)
    dated = any(case.moved not in (None, case.target) for case in cases)
    titles = ["  case" if named else "  case in row", "weight", label, *["at this date"] * dated]
    lines = [[*titles, "differs most in"]]
    for case in cases:
        row = f"{case.id}" + f" (x{case.copies})" * (case.copies > 1)
        targets = map(show_value, [case.target, case.moved][: 1 + dated])
        lines.append([row, f"{case.weight:z.0%}", *targets, differences(case)])
    say_table(lines, [*[True] * len(titles), False], whole_last=True)
