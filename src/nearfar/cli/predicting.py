"""The predict command."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from nearfar.base.arrays import blocks
from nearfar.base.wording import count, show_value, show_values
from nearfar.cli.cases import differences, say_cases
from nearfar.cli.mapped_file import MappedFile
from nearfar.cli.new_file_score import NewFileScore
from nearfar.cli.outputs import (
    PRINTED,
    check_outputs,
    describe_written,
    table_target,
    write_report,
)
from nearfar.cli.reasons import reason_columns
from nearfar.cli.terminal import inform, no_progress, progress, say, say_table
from nearfar.predictors.answers import Answers
from nearfar.predictors.predictor import Predictor
from nearfar.search.account import Account
from nearfar.search.explanation import Case, Explanation, counted_from_one
from nearfar.search.printing import reason_lines
from nearfar.storage.loading import load
from nearfar.tables.batches import Batch
from nearfar.tables.options import FileOptions
from nearfar.tables.writing import Piece, beside, write_table

_CASES, _SHOWN_ROWS, _SHOWN_EXPLAINED = 3, 10, 3
_MOST_QUERIES = 2048  # at a time, so Ctrl-C is prompt and memory small
_SHORT_FILE = 1000  # rows, which all get reasons; each costs as much as predicting hundreds


class _Predicted(NamedTuple):
    """A run of rows."""

    first: int  # its data row, from 1
    carried: Piece
    added: Piece
    cases: list[list[Case]]  # for each row, with --explain
    answers: Answers


def run(
    path: Path,
    data: Path,
    options: FileOptions,
    output: Path | None,
    explain: bool,
    coverage: float | None,
    n_reasoned: int | None,
    report: Path | None,
) -> dict[str, Any]:
    check_outputs([None if output == PRINTED else output], [path, data], report=report)
    limit = _SHORT_FILE if n_reasoned is None else n_reasoned
    pages: list[str] = []
    with table_target(output, [path, data]) as target:
        model = load_predictor(path)
        coverage = _checked_coverage(model, coverage)
        metric = model.metric_
        source, score = MappedFile(data, metric, options), NewFileScore(model, options, coverage)

        def reasons(answers: Answers, done: int, show: Callable[[str], None]) -> Piece:
            def show_row(n_rows: int) -> None:
                show(f"reasons for {count(done + n_rows, 'row')}")

            why, of_classes = cast(Explanation, answers.explanation), answers.classes is not None
            piece = reason_columns(why, of_classes, limit - done, show_row)
            if piece and n_reasoned is None and done <= limit < done + len(answers):
                inform(
                    f"Only the first {limit:,} rows have reasons, which take long to work out; "
                    "--reasons ROWS gives them for more."
                )
            return piece

        def predictions(show: Callable[[str], None], lead: int) -> Iterator[_Predicted]:
            """The first `lead` rows come alone, so that a preview waits for no others."""
            nonlocal limit
            done = 0
            for batch, _ in source.pieces():
                rows = batch.rows
                if n_reasoned is None and not done and len(rows) > _SHORT_FILE:
                    limit = _SHOWN_EXPLAINED
                if report and not pages and len(rows):
                    pages.append(_page(model, batch, data.name, coverage))
                start = 0 if done else min(lead, len(rows))
                parts = blocks(0, start, lead or 1) + blocks(start, len(rows), _MOST_QUERIES)
                for part in parts:
                    carried = {name: cells[part] for name, cells in batch.others.items()}
                    answers = model.answer(rows[part], _CASES * explain)
                    found = answers.explanation.cases(_CASES) if answers.explanation else []
                    cases = [list(map(counted_from_one, each)) for each in found]
                    added = _columns(answers, coverage) | (_parts(answers) if explain else {})
                    if answers.explanation and limit:
                        added |= reasons(answers, done, show)
                    score.add(carried, answers, added)
                    yield _Predicted(done + 1, carried, added, cases, answers)
                    done += len(answers)
                    show(count(done, "row"))

        result = {"predictor": type(model).__name__, "coverage": coverage}
        if target:
            with progress("Predicting", shown=output != PRINTED) as show:
                pieces = (
                    beside(p.carried, p.added | _case_columns(p)) for p in predictions(show, 0)
                )
                written = write_table(target, pieces)
            told = {"data": source.describe(), "output": describe_written(written, target)}
            if report:
                write_report(pages[0], report)
            return result | told | {"score": score.describe()}

        n_shown = _SHOWN_EXPLAINED if explain else _SHOWN_ROWS
        show_news: Callable[[str], None] = no_progress  # until the preview is printed
        parts = predictions(lambda line: show_news(line), n_shown)
        first = next(parts)
        _preview(model, first, coverage, limit)
        if source.n_rows > n_shown:
            say("These are the first; -o FILE.csv or --json gives every row.")
        if report:
            write_report(pages[0], report)
        source.warn_of_unusual_cells()

        def records() -> Iterator[dict[str, Any]]:
            nonlocal show_news
            with progress("Predicting", shown=explain) as show_news:
                yield from chain.from_iterable(map(_records, chain([first], parts)))
            source.warn_of_unusual_cells()

        def scored() -> dict[str, Any] | None:
            """Without --json, no row has been read beyond the preview."""
            nonlocal explain
            explain = False
            if score.has_label:
                with progress("Scoring") as show:
                    for part in parts:
                        show(count(part.first, "row"))
            return score.describe()

        return result | {"results": records(), "score": scored}


def _page(model: Predictor, batch: Batch, source: str, coverage: float | None) -> str:
    from nearfar.report.explanation_page import explanation_page  # it needs matplotlib

    encoding, why = model.metric_.encoding, model.explain(batch.rows[:_SHOWN_ROWS])
    label = (encoding and encoding.label) or ""
    return explanation_page(why, batch.others, source, label, coverage)


def load_predictor(path: Path) -> Predictor:
    if isinstance(model := load(path), Predictor):
        return model
    raise ValueError(
        f"{path} holds a nearfar.{type(model).__name__}, which does not predict; make a model "
        "with nearfar fit --predictor."
    )


def _checked_coverage(model: Predictor, coverage: float | None) -> float | None:
    if hasattr(model, "classes_"):
        if coverage is not None:
            raise ValueError(
                "--coverage is for a quantity's interval; this model predicts classes."
            )
        return None
    if coverage is not None and not 0 < coverage < 1:
        raise ValueError(f"--coverage must be above 0 and below 1, such as 0.9; got {coverage:g}.")
    return coverage or 0.9


def _columns(answers: Answers, coverage: float | None) -> Piece:
    added = {"prediction": _cells(answers.predictions.tolist())}
    if answers.classes is not None:
        pairs = zip(answers.classes.tolist(), answers.probabilities.T, strict=True)
        added |= {f"probability_{name}": chances for name, chances in pairs}
    elif coverage:
        try:
            added["lower"], added["upper"] = answers.interval(coverage).T
        except ValueError as error:
            raise ValueError(f"{error} Give a lower --coverage.") from None
    return added | {"typicality": answers.typicality}


def _parts(answers: Answers) -> Piece:
    """The cases' and the trees' own answers; for classes, the predicted one's probability."""
    parts = {"from_cases": answers.from_cases, "from_trees": answers.from_trees}
    if answers.classes is not None:
        predicted = np.arange(len(answers)), answers.probabilities.argmax(axis=1)
        parts = {name: chances[predicted] for name, chances in parts.items()}
    return parts | {"case_share": answers.case_share}


def _cells(values: list[Any]) -> Any:
    """Numbers or text, as a table's column has them."""
    cells = np.array(values)
    return cells if cells.dtype.kind in "iuf" else np.array(list(map(str, values)), dtype=object)


def _case_columns(part: _Predicted) -> Piece:
    piece = {}
    for place, cases in enumerate(zip(*part.cases, strict=True), start=1):
        for name in ("row", "id", "weight", "target", *["moved"] * (cases[0].moved is not None)):
            piece[f"case{place}_{name}"] = _cells([getattr(case, name) for case in cases])
        piece[f"case{place}_differs"] = _cells(list(map(differences, cases)))
    return piece


def _records(part: _Predicted) -> Iterator[dict[str, Any]]:
    def described(case: Case) -> dict[str, Any]:
        # A column of vectors has no one value.
        apart = [
            {k: None if v is ... else v for k, v in d._asdict().items()} for d in case.differences
        ]
        kept = "row", "id", "weight", "distance", "target", "moved", "copies"
        return {name: getattr(case, name) for name in kept} | {"differences": apart}

    for place in range(len(part.added["prediction"])):
        record = {
            "row": part.first + place,
            "columns": {name: cells[place] for name, cells in part.carried.items()},
            **{name: cells[place] for name, cells in part.added.items()},
        }
        yield record | ({"cases": list(map(described, part.cases[place]))} if part.cases else {})


def _preview(model: Predictor, part: _Predicted, coverage: float | None, n_reasoned: int) -> None:
    names, encoding = list(part.carried)[:2], model.metric_.encoding
    doubt = f"{100 * coverage:g}% interval" if coverage else "probability"
    lines = [["row", *names, "prediction", doubt, "typicality"]]
    for record in _records(part):
        if coverage:
            spread = " to ".join(show_values([float(record["lower"]), float(record["upper"])]))
        else:
            spread = f"{max(v for k, v in record.items() if k.startswith('probability_')):.0%}"
        said = show_value(record["prediction"]), spread, f"{record['typicality']:.2f}"
        lines.append([str(record["row"]), *map(record["columns"].get, names), *said])
    say_table(lines, [True, *[False] * len(names), bool(coverage), True, True])
    for row, cases in enumerate(part.cases, start=1):
        say()
        account = Account(cast(Explanation, part.answers.explanation)[row - 1])
        if row <= n_reasoned and (reasons := reason_lines(account)):
            say(f"Row {row}: its main reasons.")
            for line in reasons:
                say(line, wrap=False)
        weight = sum(case.weight for case in cases)
        say(f"Row {row}: its heaviest cases, with {weight:z.0%} of the weight. The rest count too.")
        say_cases(cases, (encoding and encoding.label) or "target")
        if not coverage:
            answer, share = part.added["prediction"][row - 1], part.answers.shares[row - 1].max()
            say(f"  Over all its cases, {show_value(answer)} has {share:.0%} of the weight.")
        say(f"  {part.answers.split(row - 1) or 'The cases alone give this answer.'}")
