"""match: find the duplicates in a file, or link two; ask, write, save, report."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nearfar.base.wording import count
from nearfar.cli.judging import SETTLED, Judging, refuse_to_lose_answers
from nearfar.cli.matched_rows import matched_rows
from nearfar.cli.outputs import check_outputs, describe_written, table_target, write_report
from nearfar.cli.terminal import progress, say, say_table
from nearfar.matching.matcher import Matcher
from nearfar.report.match_summary import MatchSummary
from nearfar.tables.options import FileOptions
from nearfar.tables.record_file import RecordFile, find_columns, read_records
from nearfar.tables.writing import write_table, writer_for

_QUESTIONS, _SHOWN_ROWS, _SHOWN_COLUMNS = 50, 8, 3


@dataclass(frozen=True)
class Request:
    """Each field is the command's option of the same name."""

    output: Path | None = None
    one_to_one: bool | None = None
    ask: int | None = None
    judged: Path | None = None
    questions: Path | None = None
    report: Path | None = None
    save: Path | None = None

    @property
    def in_terminal(self) -> bool:
        return bool(self.ask and not self.questions)


def run(
    data: Path, other: Path | None, other_sheet: str | None, options: FileOptions, request: Request
) -> dict[str, Any]:
    sources = [(data, options)]
    if other or other_sheet:
        sources.append((other or data, replace(options, sheet=other_sheet)))
    if request.in_terminal and not request.judged:
        request = replace(request, judged=Path(f"{data.name.split('.')[0]}-judged.csv"))
    with table_target(request.output, [data, other, request.judged]) as target:
        _check(request, [data, other], isinstance(target, Path))
        files = []
        for path, own in sources:
            with progress(f"Reading {path}"):
                files.append(read_records(path, own))
        result = match(files, find_columns(options.ignore, files), request, target)
        if not target:
            say("No table was written; add -o FILE.csv for every row.")
        if result["doubtful"] and not (request.judged or request.questions):
            say("To judge the hardest pairs, add --ask 50, or --questions FILE.csv for a sheet.")
        return result


def _check(request: Request, data: list[Path | None], table_is_file: bool) -> None:
    tables = [request.questions, *[request.output] * table_is_file]
    check_outputs(tables, [*data, request.judged], request.save, request.report)
    sheet = request.judged if request.in_terminal else request.questions
    if sheet:
        check_outputs([sheet], data)
        writer_for(sheet)
        if sheet.suffix.lower() == ".npy":
            raise ValueError(f"{sheet} could hold no text; end its name in .csv or .xlsx.")
    if request.questions:
        refuse_to_lose_answers(request.questions)


def match(
    files: Sequence[RecordFile],
    ignored: list[str],
    request: Request,
    target: Any = None,
    credit: str = "",
    mark: str = "",
) -> dict[str, Any]:
    """`credit` is for data that nearfar brings, and `mark` ends the report."""
    for file in files:
        say(f"Read {count(len(file), 'row')} from {file.name}.", "bold")
        for note in file.notes:
            say(f"  {note}")
    judging = Judging(files, request.judged, request.in_terminal)
    one_to_one: Any = "auto" if request.one_to_one is None else request.one_to_one
    with progress("Matching"):
        other = files[1].records if len(files) > 1 else None
        matcher = Matcher(ignore=ignored, one_to_one=one_to_one).fit(files[0].records, other=other)
    summary = MatchSummary(matcher, files, ignored)
    for sentence in summary.columns():
        say(f"  {sentence}")
    judging.teach(matcher)
    say()
    if request.in_terminal:
        judging.ask(matcher, request.ask or 0)
    _describe(summary, len(judging), request)

    result = summary.account() | {"answers": len(judging), "settled": matcher.settled_}
    if target:
        with progress("Writing"):
            written = write_table(target, matched_rows(matcher, files))
        result["output"] = describe_written(written, target)
    else:
        _preview(matcher, files)
        result["results"] = (
            dict(zip(piece, row, strict=True))
            for piece in matched_rows(matcher, files)
            for row in zip(*piece.values(), strict=True)
        )
    if request.save:
        matcher.save(request.save)
        say(f"Saved {request.save}. It holds the compared columns, so share it as you would those.")
    result["questions"] = request.questions and _write_questions(judging, matcher, request)
    if request.report:
        with progress("Drawing the report"):
            from nearfar.report.match_page import render_matches

            page = render_matches(summary, len(judging), credit)
        write_report(page + mark, request.report)
    paths = {"judged": request.judged, "model": request.save, "report": request.report}
    return result | {name: path and str(path) for name, path in paths.items()}


def _describe(summary: MatchSummary, n_answers: int, request: Request) -> None:
    say(f"{summary.headline()}.", "bold")
    for sentence in summary.sentences():
        say(f"  {sentence}")
    settled = summary.matcher.settled_
    if n_answers:
        more = SETTLED if settled else "More may still change the result."
        say(f"  Learned from {count(n_answers, 'answer')} in {request.judged}. {more}")
    elif request.judged:
        say(f"  {request.judged} has no answers yet.")


def _write_questions(judging: Judging, matcher: Matcher, request: Request) -> dict[str, Any] | None:
    assert request.questions
    path = request.questions
    if not (done := judging.write_questions(matcher, request.ask or _QUESTIONS, path)):
        say(f"There are no pairs left to ask about, so {path} was not written.")
        return None
    written, n = done
    earlier = ", below your earlier answers" * (written.n_rows > n)
    say(f"Wrote {count(n, 'question')} to {path}{earlier}.")
    say(f"  Put yes or no under 'same', and run again with --judged {shlex.quote(str(path))}")
    return {"path": str(path), "pairs": n}


def _preview(matcher: Matcher, files: Sequence[RecordFile]) -> None:
    """The first groups, or the first links with one row above the other."""
    if len(files) == 1:
        groups = matcher.groups_
        repeated = MatchSummary.repeated_rows(groups)[:_SHOWN_ROWS]
        shown = [(groups[row] + 1, 0, row) for row in repeated]
    else:
        pairs = enumerate(matcher.pairs_[: _SHOWN_ROWS // 2], start=1)
        shown = [(number, side, pair[side]) for number, pair in pairs for side in (0, 1)]
    if shown:
        fields = matcher.columns_[:_SHOWN_COLUMNS]
        lines = [["group" if len(files) == 1 else "link", "row"]]
        lines[0] += [" + ".join(field[0]) for field in fields]
        for number, side, row in shown:
            name = f"{'AB'[side]} " * (len(files) > 1) + str(row + 1)
            lines.append([str(number), name, *(files[side].shown(f[side], row) for f in fields)])
        say()
        say_table(lines, [True, len(files) == 1, *[False] * len(fields)])
        say()
