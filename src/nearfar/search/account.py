"""One query's explanation in words, for the terminal, the page and the plot alike."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from nearfar.base.threads import cached
from nearfar.base.wording import count, show_values
from nearfar.search.explanation import Case, Explanation
from nearfar.search.reasons import DIGITS, Step, waterfall

_MUCH_WEIGHT, _MAIN_COLUMNS, _COLUMNS_APART = 0.2, 10, 3


@dataclass(frozen=True)
class Account:
    why: Explanation  # of one query
    coverage: float = 0.9

    @property
    def predicts(self) -> bool:
        return self.why._shown.targets is not None

    @property
    def is_number(self) -> bool:
        answers = self.why._shown.answers
        return answers is not None and answers.classes is None

    @property
    def headline(self) -> str:
        return str(self.why._shown.headlines[self.why._numbers]) if self.predicts else ""

    @property
    def interval(self) -> list[str]:
        """Its two ends; or nothing, for classes and where the training rows were too few."""
        if self.is_number:
            with suppress(ValueError):
                answers = self.why._shown.answers._only(self.why._numbers)
                return show_values(answers.interval(self.coverage)[0].tolist())
        return []

    @property
    def split(self) -> str:
        answers = self.why._shown.answers
        return answers.split(self.why._numbers) if answers else ""

    @property
    def obstacle(self) -> str:
        """Why it has no reasons, or ""."""
        breakdowns = self.why._shown.breakdowns
        return "no predictor is behind it" if breakdowns is None else breakdowns.obstacle

    def steps(self, n_reasons: int) -> list[Step]:
        if self.obstacle:
            return []
        # A single other column might as well be named.
        n_columns = len(self.why.columns)
        reasons = self.why.reasons(n_reasons + (n_columns == n_reasons + 1))
        return waterfall(self.why._ends()[0], reasons, n_columns)

    @cached
    def cases(self) -> list[Case]:
        return self.why.cases()

    @property
    def dated(self) -> bool:
        return any(case.moved not in (None, case.target) for case in self.cases)

    @property
    def other_cases(self) -> str:
        if not self.predicts:
            return ""
        others = self.why.weights[len(self.cases) :]
        n_others, weight = int(np.count_nonzero(others)), others.sum()
        said = f"The other {count(n_others, 'case')} weigh {weight:z.0%} together." * (n_others > 0)
        if (negative := self.why.weights.clip(max=0).sum()) < -_MUCH_WEIGHT:
            said += f" Cases that lie behind nearer ones weigh less than 0, {negative:.0%} in all."
        return said

    def cells(self) -> dict[str, list[str]]:
        """The query's value and each case's, in the main columns and those that set cases apart."""
        why, shown = self.why, self.why._shown
        main = why.columns if len(why.columns) <= _MAIN_COLUMNS else ()
        if not self.obstacle:
            main = tuple(reason.column for reason in why.reasons(_MAIN_COLUMNS))
        apart = (each.column for case in self.cases for each in case.differences[:_COLUMNS_APART])
        query = shown.queries.cells[np.array([why._numbers])]
        if query.encoding.is_matrix != shown.cases.cells.encoding.is_matrix:
            return {}
        cases = shown.cases.cells[why._places[: len(self.cases)]]
        found = {n: query.cells(n) + cases.cells(n) for n in dict.fromkeys([*main, *apart])}
        return {name: show_values(row, DIGITS) for name, row in found.items() if ... not in row}
