"""The audit command."""

from pathlib import Path
from typing import Any

import numpy as np

from nearfar.base.wording import count, listed
from nearfar.cli.cases import say_cases
from nearfar.cli.outputs import PRINTED, describe_written, table_target
from nearfar.cli.predicting import load_predictor
from nearfar.cli.terminal import progress, say, say_table
from nearfar.predictors.audit import Doubts
from nearfar.search.explanation import counted_from_one
from nearfar.tables.writing import Piece, write_table

_SHOWN_ROWS, _SHOWN_EXPLAINED = 10, 3


def run(path: Path, output: Path | None) -> dict[str, Any]:
    with table_target(output, [path]) as target:
        model = load_predictor(path)
        with progress("Judging each row by the others", shown=output != PRINTED):
            doubts = model.audit()
        columns, encoding = _columns(doubts), model.metric_.encoding
        _preview(doubts, columns, (encoding and encoding.label) or "target", not target)
        result = {"predictor": type(model).__name__, "unusual": (doubts.unusual + 1).tolist()}
        if target:
            return result | {"output": describe_written(write_table(target, [columns]), target)}
        say("-o FILE.csv or --json gives every row.")
        rows = zip(*columns.values(), strict=True)
        return result | {"results": (dict(zip(columns, row, strict=True)) for row in rows)}


def _columns(doubts: Doubts) -> Piece:
    why, named = doubts.explanation, doubts.ids.tolist() != doubts.rows.tolist()
    columns = {
        "row": doubts.rows + 1,
        "id": doubts.ids if named else doubts.rows + 1,
        "given": doubts.given,
        "expected": doubts.expected,
        "score": doubts.scores,
        "isolation": doubts.isolations,
        "unusual": np.where(np.isin(doubts.rows, doubts.unusual), "yes", "no"),
    }
    cases: Piece = {
        "row": why.rows + 1,
        "id": why.ids if named else why.rows + 1,
        "weight": why.weights,
        "target": why.targets,
    }
    for place in range(why.rows.shape[1]):
        columns |= {f"case{place + 1}_{name}": cells[:, place] for name, cells in cases.items()}
    return {
        name: cells if cells.dtype.kind in "iuf" else np.array(list(map(str, cells)), object)
        for name, cells in columns.items()
    }


def _preview(doubts: Doubts, columns: Piece, label: str, with_cases: bool) -> None:
    names = ["row", "id"] if columns["id"].tolist() != columns["row"].tolist() else ["row"]
    shown = range(min(len(doubts), _SHOWN_ROWS))
    say(f"The {len(shown)} most doubtful of {count(len(doubts), 'row')}:", "bold")
    lines = [[*(str(columns[name][n]) for name in names), *doubts.described(n)] for n in shown]
    say_table([[*names, "given", "expected", doubts.score_name], *lines], [True] * len(lines[0]))
    for place in shown[: _SHOWN_EXPLAINED * with_cases]:
        say()
        say(f"Row {columns['row'][place]}: its heaviest cases.")
        cases = doubts.explanation[place].cases()
        say_cases([counted_from_one(case) for case in cases if case.weight], label)
    say()
    far = listed(map(str, doubts.unusual + 1), _SHOWN_ROWS)
    say(f"Rows that are unlike all others: {far or 'none'}.")
