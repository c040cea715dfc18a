"""An explanation as plain text."""

from nearfar.base.wording import count, show_value, visible
from nearfar.search.account import Account
from nearfar.search.explanation import Explanation

_QUERIES, _REASONS, _COLUMNS = 3, 5, 3


def as_text(why: Explanation) -> str:
    accounts, others = first_accounts(why)
    return "\n\n".join(filter(None, [*map(_one, accounts), others]))


def first_accounts(why: Explanation) -> tuple[list[Account], str]:
    """Of the queries that are shown; and a sentence about any others."""
    if why.rows.ndim == 1:
        return [Account(why)], ""
    accounts = [Account(why[query]) for query in range(min(len(why), _QUERIES))]
    n_others = len(why) - len(accounts)
    return accounts, f"And {count(n_others, 'more query', 'more queries')}." * (n_others > 0)


def reason_lines(account: Account) -> list[str]:
    return _table([["", step.amount, step.label] for step in account.steps(_REASONS)])


def _one(account: Account) -> str:
    title = f"Prediction: {account.headline}" * account.predicts
    lines = [visible(title), *reason_lines(account), visible(account.split)]
    return "\n".join(filter(None, [*lines, *_table(_cases(account)), account.other_cases]))


def _cases(account: Account) -> list[list[str]]:
    predicts, dated = account.predicts, account.dated
    title = "row" if all(case.id == case.row for case in account.cases) else "id"
    titles = [title, *["weight", "target"] * predicts, *["at this date"] * dated]
    lines = [[*titles, "distance", "differs most in"]]
    for case in account.cases:
        name = str(case.id) + f" (x{case.copies})" * (case.copies > 1)
        apart = ", ".join(map(str, case.differences[:_COLUMNS])) or "nothing"
        vote = [f"{case.weight:.0%}", show_value(case.target)] * predicts
        moved = [show_value(case.moved)] * dated
        lines.append([name, *vote, *moved, f"{case.distance:.3g}", apart])
    return lines


def _table(lines: list[list[str]]) -> list[str]:
    """All columns but the last are set to the right."""
    lines = [[visible(cell) for cell in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)][:-1]
    return ["  ".join([*map(str.rjust, line, widths), line[-1]]) for line in lines]
