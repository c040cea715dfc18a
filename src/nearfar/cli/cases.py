"""The cases behind a prediction, in words."""

from nearfar.cli.terminal import say_table
from nearfar.search.explanation import Case, show_value

_COLUMNS = 3


def differences(case: Case) -> str:
    return "; ".join(map(str, case.differences[:_COLUMNS])) or "nothing"


def say_cases(cases: list[Case], label: str) -> None:
    """Their rows must already count from 1."""
    lines = [["  case in row", "weight", label, "differs most in"]]
    for case in cases:
        row = f"{case.row}" + f" (x{case.copies})" * (case.copies > 1)
        lines.append([row, f"{case.weight:z.0%}", show_value(case.target), differences(case)])
    say_table(lines, [True, True, True, False], whole_last=True)
