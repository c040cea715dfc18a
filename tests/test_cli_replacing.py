"""No output destroys a file of another kind."""

from pathlib import Path

import numpy as np
import openpyxl
import pytest

import nearfar as nf
from nearfar.cli import main

TABLE = "a,b,y\n" + "".join(f"{n % 7},{n**2 % 11},{n % 2}\n" for n in range(30))
FIT = "fit data.csv --label y --method rca"
METRIC = nf.Metric(np.eye(2), feature_names=("a", "b"))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "data.csv", "mine.csv", "mine.onnx", "mine.index":
        Path(name).write_text(TABLE)
    Path("mine.html").write_text("<!doctype html><p>My notes on nearfar")
    np.savez("mine.npz", X=np.eye(3))
    book = openpyxl.Workbook()
    book.create_sheet("notes")
    book.save("mine.xlsx")
    METRIC.save("model.npz")


@pytest.mark.parametrize(
    "command",
    [
        f"{FIT} -o mine.csv",
        f"{FIT} -o mine.npz",
        f"{FIT} --predictor -o mine.csv",
        f"{FIT} --report mine.csv",
        f"{FIT} --report mine.html",
        f"{FIT} --predictor --report model.npz",
        "demo -o mine.csv",
        "quantize model.npz data.csv -o mine.csv",
        "adapt data.csv data.csv data.csv -o mine.npz",
        "adapt data.csv data.csv data.csv --report mine.csv",
        "match data.csv --save mine.csv",
        "match data.csv --report mine.csv",
        "match data.csv --ask 3 --judged mine.xlsx",
        "transform model.npz data.csv -o mine.xlsx",
        "export model.npz -o mine.onnx",
        "export model.npz -o mine.index",
        "export model.npz --format onnx -o mine.npz",
    ],
)
def test_a_command_keeps_a_file_of_another_kind(capsys, command):
    path = Path(command.split()[-1])
    before = path.read_bytes()
    assert main(command.split()) == 1
    output, errors = capsys.readouterr()
    assert not output
    assert f"{path} exists and is not" in errors or f"{path} would lose its sheets" in errors
    assert path.read_bytes() == before


def test_save_replaces_only_a_model_or_an_empty_file():
    for name in "mine.csv", "mine.npz":
        with pytest.raises(FileExistsError, match="not a nearfar model"):
            METRIC.save(name)
    assert Path("mine.csv").read_text() == TABLE
    with np.load("model.npz") as entries:
        np.savez_compressed("packed.npz", **entries)
    Path("cut.npz").write_bytes(Path("model.npz").read_bytes()[:400])
    Path("empty").touch()
    for name in "model.npz", "packed.npz", "cut.npz", "empty":
        nf.Metric(np.eye(3)).save(name)
        assert nf.load(name).components.shape == (3, 3)


@pytest.mark.parametrize("name", ["out.onnx", "out.faiss", "out.xlsx"])
def test_an_export_replaces_an_earlier_one(name):
    assert [main(["export", "model.npz", "-o", name]) for _ in range(2)] == [0, 0]


def test_an_export_keeps_an_index_that_was_filled(capsys):
    faiss = pytest.importorskip("faiss")
    main(["export", "model.npz", "-o", "out.faiss"])
    index = faiss.read_index("out.faiss")
    index.add(np.eye(2, dtype=np.float32))
    faiss.write_index(index, "out.faiss")
    assert main(["export", "model.npz", "-o", "out.faiss"]) == 1
    assert faiss.read_index("out.faiss").ntotal == 2


def test_a_report_replaces_an_earlier_one():
    Path("names.csv").write_text(
        "name,town\n" + "Jon Tarn,Corby\nAna Brell,Deal\nKim Orr,Rye\n" * 2
    )
    assert [main(["match", "names.csv", "--report", "r.html"]) for _ in range(2)] == [0, 0]
