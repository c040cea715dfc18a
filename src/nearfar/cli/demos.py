"""The demo command."""

from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

from nearfar.cli import fitting, fitting_predictor
from nearfar.cli.methods import make_learners
from nearfar.cli.outputs import check_outputs
from nearfar.cli.terminal import say
from nearfar.cli.training import Training
from nearfar.encoding.cells import Cells
from nearfar.encoding.table import Table
from nearfar.tables.options import FileOptions
from nearfar.tables.training_file import TrainingFile, read_table

_FOLDER = resources.files("nearfar") / "data"
_MARK = "\n<!-- Written by nearfar demo, which may replace it. -->\n"


def run(
    example: str, method: str | None, settings: list[str], output: Path | None, report: Path
) -> dict[str, Any]:
    check_outputs([report], [], output)
    if report.exists() and not report.read_bytes().endswith(_MARK.encode()):
        raise ValueError(f"{report} exists and is not the demo's; give --report another name.")
    if example == "match":
        return _match(output, report)
    if example == "wine":
        [learner] = make_learners([method or "autometric"], settings)
        result, flag = fitting.run(wine(), learner, output, report, _MARK), ""
    else:
        chosen, flag = fitting_predictor.choose_learner(method, settings), " --predictor"
        result = fitting_predictor.run(bikes(), chosen, output, report, _MARK, with_example=True)
    say(
        f"For your own table: nearfar fit DATA --label COLUMN{flag} -o MODEL.npz --report FILE.html"
    )
    return result


def wine() -> Training:
    from sklearn.datasets import load_wine

    data = load_wine()
    columns = map(Cells, data.feature_names, data.data.T)
    table = Table.read(columns, ".", FileOptions(), {}, label="cultivar")
    file = TrainingFile(table, data.target_names.astype(object)[data.target])
    return Training(file, "UCI wine data")


def bikes() -> Training:
    with resources.as_file(_FOLDER / "bikeshare.csv.gz") as path:
        file = read_table(path, FileOptions(), continuous=True)
    # The file calls its target "value", which would tell a reader nothing.
    encoding = file.table.encoding
    encoding = replace(encoding, label="bikes", file_columns=(*encoding.file_columns[:-1], "bikes"))
    file = replace(file, table=replace(file.table, encoding=encoding), notes=())
    return Training(file, "UCI bike-sharing data", credit=_credit("bikeshare.csv.gz"))


def _match(save: Path | None, report: Path) -> dict[str, Any]:
    from nearfar.cli import matching
    from nearfar.tables.record_file import read_records

    with resources.as_file(_FOLDER / "fake_1000.csv.gz") as path:
        file = replace(read_records(path, FileOptions(None)), name="Splink's made-up people")
    request, credit = matching.Request(report=report, save=save), _credit("fake_1000.csv.gz")
    result = matching.match([file], [], request, credit=credit, mark=_MARK)
    say(credit, "dim")
    say("For your own table: nearfar match DATA -o OUT.csv --report FILE.html")
    return result


def _credit(name: str) -> str:
    lines = (_FOLDER / "NOTICE.txt").read_text("utf-8").splitlines()
    return next(line for line in lines if line.startswith(name))
