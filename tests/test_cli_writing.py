"""The tables that commands write, read back by other libraries."""

import csv
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from nearfar.tables import writing
from nearfar.tables.writing import WRITERS, beside, write_table

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(1)", "-1+1", " =1", "\t=1", '=HYPERLINK("a","b")']


def text(*cells):
    return np.array(cells, dtype=object)


@pytest.mark.parametrize("ending", WRITERS)
def test_every_format_keeps_every_piece(tmp_path, rng, ending):
    ids, numbers = text("007", 'a,"b"', "c\td\ne", "żółw"), rng.normal(size=4)
    numbers[2], path = np.nan, tmp_path / f"OUT{ending.upper()}"
    pieces = [{"id": ids[rows], "x": numbers[rows]} for rows in (slice(3), slice(3, 4))]
    written = write_table(path, pieces)
    assert written.n_rows == 4
    if ending == ".npy":
        assert written.left_out == ["id"]
        assert_allclose(np.load(path), numbers[:, None], rtol=0)
        return
    excel = partial(pd.read_excel, engine="openpyxl")
    reader = {".parquet": pd.read_parquet, ".xlsx": excel}.get(ending)
    table = reader(path) if reader else pd.read_csv(path, sep="\t" if "tsv" in ending else ",")
    assert list(table.id) == list(ids)
    assert_allclose(table.x, numbers, rtol=1e-14)


def test_formulas_stay_text_in_csv_and_negative_numbers_stay_numbers(tmp_path):
    harmless = ["-3", "-1.5e-3", "-1,5", "+4", "-", "<script>", "$x^$", "a\r=1"]
    written = write_table(tmp_path / "out.csv", [{"=name": text(*FORMULAS, *harmless)}])
    with (tmp_path / "out.csv").open(newline="") as stream:
        cells = [cell for [cell] in csv.reader(stream)]
    assert cells == ["'=name", *("'" + formula for formula in FORMULAS), *harmless]
    assert written.n_guarded == 1 + len(FORMULAS)


def test_formulas_stay_text_in_xlsx_and_negative_numbers_stay_numbers(tmp_path):
    words = [*FORMULAS, "#N/A", "007", "1e5", "12345678901234567890"]
    write_table(tmp_path / "out.xlsx", [{"=name": text(*words, "-3.50")}])
    *cells, number = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(w, "s") for w in ["=name", *words]]
    assert (number.value, number.number_format) == (-3.5, "0.00")


@pytest.mark.parametrize("cells", [["a\x1b"], ["a" * 40_000], ["a"] * 3])
def test_what_a_sheet_cannot_hold_is_refused(tmp_path, monkeypatch, cells):
    monkeypatch.setattr(writing, "_SHEET_ROWS", 2)
    with pytest.raises(ValueError, match="sheet cannot hold"):
        write_table(tmp_path / "out.xlsx", [{"x": text(*cells)}])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", WRITERS)
def test_an_interruption_leaves_the_old_file(tmp_path, ending):
    def pieces():
        yield {"x": np.ones(3)}
        raise KeyboardInterrupt

    path = tmp_path / f"out{ending}"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt):
        write_table(path, pieces())
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def test_our_names_give_way_to_the_users():
    ours = {"z1": 1, "z2": 2}
    assert list(beside({"id": 0}, ours)) == ["id", "z1", "z2"]
    assert list(beside({"Z2": 0}, ours)) == ["Z2", "nearfar_z1", "nearfar_z2"]
    assert len(beside({"z1": 0, "nearfar_z2": 0}, ours)) == 4
