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
    lines = [["  case" if named else "  case in row", "weight", label, "differs most in"]]
    for case in cases:
        row = f"{case.id}" + f" (x{case.copies})" * (case.copies > 1)
        lines.append([row, f"{case.weight:z.0%}", show_value(case.target), differences(case)])
    say_table(lines, [True, True, True, False], whole_last=True)
