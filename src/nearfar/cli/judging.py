"""A user's answers about pairs: from a file, in the terminal, or on a sheet to fill in."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

from nearfar.base.wording import count
from nearfar.cli.terminal import progress, prompt, say, say_side_by_side
from nearfar.matching.fields import Field
from nearfar.matching.matcher import Matcher, model_of
from nearfar.tables.answer_sheet import (
    UNSURE,
    Answer,
    Pair,
    find_answers,
    is_answered,
    line_for,
    read_sheet,
    write_sheet,
)
from nearfar.tables.record_file import RecordFile
from nearfar.tables.writing import Written

ROUND = 10
SETTLED = "The last answers have hardly changed the result, so more are unlikely to."
_RECENT = 2 * ROUND  # the answers by which a matcher judges whether it has settled
_REPLIES = {"yes": True, "no": False, UNSURE: None}


class Judging:
    """The answers so far, and the file that keeps them."""

    def __init__(self, files: Sequence[RecordFile], path: Path | None, new: bool) -> None:
        """If `new` answers are to come, the file need not exist yet."""
        lines = read_sheet(path) if path and (path.exists() or not new) else {}
        self._files, self._path, self._lines = files, path, list(lines.values())
        self._answers = find_answers(lines, files)

    def __len__(self) -> int:
        """How many pairs are judged the same or different."""
        latest = {self._ordered(each.pair): each.same for each in self._answers}
        return sum(same is not None for same in latest.values())

    def teach(self, matcher: Matcher) -> None:
        """The answers that were read. The last go by themselves, to show if they still matter."""
        for answers in self._answers[:-_RECENT], self._answers[-_RECENT:]:
            _teach(matcher, answers)

    def ask(self, matcher: Matcher, n: int) -> None:
        # Standard output may be taken by the table or by JSON.
        with redirect_stdout(sys.stderr):
            say(f"Each answer is saved at once to {self._path}.")
            done = 0
            while done < n:
                pairs = self._questions(matcher, min(ROUND, n - done))
                if not pairs:
                    say("There are no more pairs to ask about.")
                    break
                answers = self._ask_round(matcher, pairs, done, n)
                _teach(matcher, answers)
                done += len(answers)
                if len(answers) < len(pairs):
                    break
                if matcher.settled_ and done < n:
                    say()
                    say(f"{SETTLED} Type q to finish.", "green")
            say()

    def write_questions(self, matcher: Matcher, n: int, path: Path) -> tuple[Written, int] | None:
        """The earlier answers come along, so that the new sheet can replace the old one."""
        fields = _fields(matcher)
        new = [line_for(pair, "", self._files, fields) for pair in self._questions(matcher, n)]
        if not new:
            return None
        return write_sheet(path, [*filter(is_answered, self._lines), *new]), len(new)

    def _ask_round(self, matcher: Matcher, pairs: list[Pair], done: int, n: int) -> list[Answer]:
        assert self._path
        fields, answers = _fields(matcher), []
        first, second = self._files[0], self._files[-1]
        for number, (i, j) in enumerate(pairs, start=done + 1):
            say()
            say(f"Question {number} of {n}", "bold")
            tables = ("", "") if first is second else (" of A", " of B")
            say_side_by_side(
                (f"row {i + 1:,}{tables[0]}", f"row {j + 1:,}{tables[1]}"),
                [(f.name, first.shown(f.first, i), second.shown(f.second, j)) for f in fields],
            )
            reply = prompt("The same?", [*_REPLIES, "quit"])
            if reply is None or reply == "quit":
                break
            self._lines.append(line_for((i, j), reply, self._files, fields))
            write_sheet(self._path, self._lines)
            answers.append(Answer((i, j), _REPLIES[reply], f"Question {number}"))
        self._answers += answers
        return answers

    def _questions(self, matcher: Matcher, n: int) -> list[Pair]:
        """The matcher does not know of the pairs that the user could not judge on earlier runs."""
        seen = {self._ordered(each.pair) for each in self._answers}
        found: list[Pair] = []
        with progress("Choosing questions"):
            while len(found) < n and len(pairs := matcher.ask(n - len(found))):
                found += [(i, j) for i, j in pairs.tolist() if self._ordered((i, j)) not in seen]
        return found

    def _ordered(self, pair: Pair) -> Pair:
        return (min(pair), max(pair)) if len(self._files) == 1 else pair


def refuse_to_lose_answers(path: Path) -> None:
    try:
        lines = read_sheet(path) if path.exists() else {}
    except ValueError:  # some other file, which is replaced as any output is
        return
    if n := sum(map(is_answered, lines.values())):
        raise ValueError(
            f"{path} holds {count(n, 'answer')}; pass it as --judged, and give --questions "
            "another name."
        )


def _fields(matcher: Matcher) -> list[Field]:
    return [Field(*names) for names in matcher.columns_]


def _teach(matcher: Matcher, answers: Sequence[Answer]) -> None:
    if not (answers := [each for each in answers if each.same is not None]):
        return
    pairs, evidence = np.array([each.pair for each in answers]), model_of(matcher).evidence
    for answer, (a, b) in zip(answers, evidence.records(pairs), strict=True):
        if a == b and len(evidence.tables) == 1 and not answer.same:
            i, j = answer.pair
            raise ValueError(
                f"{answer.place} calls rows {i + 1:,} and {j + 1:,} different, but they are equal "
                "in every column that is compared; add a column that tells them apart."
            )
    with progress(f"Learning from {count(len(answers), 'answer')}"):
        matcher.teach(pairs, [bool(each.same) for each in answers])
